import hmac
import json
from datetime import UTC, datetime, timedelta

from . import SECRET


def ok(data=None):
    return {"status": "ok", "retcode": 0, "data": data}


class Qq:
    remove, mute, notify = "/delete_msg", "/set_group_ban", "/send_group_msg"
    edits, ann, lacking = False, "7", "an admin of group"
    limited = (429, {}, {"Retry-After": "1"})
    forbidden = (200, {"status": "failed", "retcode": 102})
    until = None

    def answers(self):
        self.history = []
        return {
            **dict.fromkeys((self.remove, self.notify), ok()),
            "/get_forward_msg": ok({"message": [{"type": "node", "data": {"content": "转发的"}}]}),
            "/get_group_msg_history": self.messages,
            "/get_login_info": ok({"user_id": 1}),
            "/get_status": ok({"online": True}),
            "/get_group_member_info": self.member,
            self.mute: self.ban,
        }

    async def member(self, request):
        role = "admin" if (await request.json())["user_id"] == 8 else "member"
        return ok({"role": role, "shut_up_timestamp": self.until and self.until.timestamp()})

    async def messages(self, request):
        asked = await request.json()
        assert asked.get("reverseOrder", False) == ("message_seq" in asked)
        page = self.history[: asked.get("message_seq")][-asked["count"] :]
        return ok({"messages": page}) if page else {"status": "failed", "retcode": 200}

    def write(self, text, at, admin=False):
        """Into the history. It returns the event, which nobody has been sent."""
        event = self.event(len(self.history) + 1, text, admin=admin) | {"time": int(at.timestamp())}
        self.history.append(event | {"sender": {"nickname": "ann", "card": "Ann"}})
        return event

    async def ban(self, request):
        seconds = (await request.json())["duration"]
        self.until = datetime.now(UTC) + timedelta(seconds=seconds) if seconds else None
        return ok()

    def options(self, server):
        return {"secret": SECRET, "server": server.url, "groups": [5]}

    def event(self, number, fields, edit=0, admin=False):
        sent = {"post_type": "message", "message_type": "group", "time": 1, "self_id": 1}
        sent |= {"message_id": number, "group_id": 5, "user_id": 8 if admin else 7}
        sent["sender"] = {"nickname": "ann", "card": "Ann", "role": "admin" if admin else "member"}
        return sent | (fields if isinstance(fields, dict) else {"message": fields})

    def broken(self):
        return self.event(9, [5])

    def send(self, client, event, secret=SECRET):
        body = json.dumps(event).encode()
        signature = f"sha1={hmac.new(secret.encode(), body, 'sha1').hexdigest()}"
        answer = client.post("/hooks/ours", content=body, headers={"X-Signature": signature})
        assert answer.status_code != 200  # JSON would be taken for a command
        return answer

    def hiding_places(self):
        card = {"type": "json", "data": {"data": json.dumps({"meta": {"news": {"desc": "卡片"}}})}}
        upload = {"post_type": "notice", "notice_type": "group_upload"}
        return [
            ("[CQ:at,qq=3]菠[CQ:face,id=1]萝&#91;1&#93;", "菠萝[1]"),
            ("看图[CQ:image,file=a.jpg]", "看图"),
            ([{"type": "forward", "data": {"id": "f"}}], "转发的"),
            ([card], "卡片"),
            ([{"type": "file", "data": {"file": "文件.zip"}}], "文件.zip"),
            (upload | {"file": {"id": "a", "name": "文件.zip"}}, None),
            (upload | {"file": {"id": "b", "name": "另一个.zip"}}, "另一个.zip"),
            ({"message": "匿名", "anonymous": {"id": 3}}, "匿名", "anonymous 3"),
            ({"message": "私聊", "message_type": "private", "sub_type": "group"}, None),
            ({"message": "our own", "user_id": 1}, None),
        ]
