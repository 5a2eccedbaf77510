import asyncio
import json
from datetime import UTC, datetime
from itertools import count

from aiogram.types import ChatMemberRestricted, Update

from . import SECRET

UPDATES = count(1)
CHAT = {"id": -(2**40), "type": "supergroup", "title": "our group"}
ANN = {"id": 7, "is_bot": False, "first_name": "Ann"}
BOB = {"id": 8, "is_bot": False, "first_name": "Bob"}
BOT = {"id": 1, "is_bot": True, "first_name": "b"}
EVERYONES = {"can_send_messages": True, "can_send_photos": True, "can_pin_messages": False}


def ok(result):
    return {"ok": True, "result": result}


class Telegram:
    remove, mute, notify = "/deleteMessage", "/restrictChatMember", "/sendMessage"
    edits, ann, lacking = True, "7", "delete messages"
    limited = (
        429,
        {"ok": False, "error_code": 429, "description": "slow", "parameters": {"retry_after": 1}},
    )
    forbidden = (400, {"ok": False, "error_code": 400, "description": "not enough rights"})
    until = member = None

    def __init__(self):
        self.waiting = []

    def answers(self):
        hook = {"url": "http://127.0.0.1:8000/hooks/ours", "has_custom_certificate": False}
        results = {
            **dict.fromkeys(
                (self.remove, "/setWebhook", "/deleteWebhook", "/editForumTopic"), True
            ),
            self.notify: {"message_id": 1, "date": 1, "chat": CHAT},
            "/getMe": BOT,
            "/getChat": CHAT | {"permissions": EVERYONES, "linked_chat_id": -4, "is_forum": True},
            "/getWebhookInfo": hook | {"pending_update_count": 0},
            "/getChatAdministrators": [{"status": "creator", "user": BOB, "is_anonymous": False}],
        }
        return {end: ok(result) for end, result in results.items()} | {
            "/getUpdates": self.poll,
            "/getChatMember": self.status,
            self.mute: self.restrict,
        }

    def options(self, server):
        return {"token": "1:a", "server": server.url, "groups": [CHAT["id"]], "secret": SECRET}

    def event(self, number, fields, edit=0, admin=False):
        sent = {"message_id": number, "date": 1, "chat": CHAT, "from": BOB if admin else ANN}
        sent |= {"text": fields} if isinstance(fields, str) else fields
        sent |= {"edit_date": edit} if edit else {}
        update = {"update_id": next(UPDATES), "edited_message" if edit else "message": sent}
        Update.model_validate(update)
        return update

    def broken(self):
        return {"update_id": next(UPDATES), "message": {"chat": CHAT, "text": 5}}

    def send(self, client, event, secret=SECRET):
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret}
        return client.post("/hooks/ours", json=event, headers=headers)

    async def poll(self, request):
        await asyncio.sleep(0.05)
        offset = int((await request.post()).get("offset", 0))
        return ok([each for each in self.waiting if each["update_id"] >= offset])

    async def status(self, request):
        member = self.member or (self.until and restricted(int(self.until.timestamp())))
        return ok(member or {"status": "member", "user": ANN})

    async def restrict(self, request):
        sent = await request.post()
        lifts = json.loads(sent["permissions"])["can_send_messages"]
        self.until = None if lifts else datetime.fromtimestamp(int(sent["until_date"]), UTC)
        return ok(True)

    def hiding_places(self):
        origin = {"type": "hidden_user", "date": 1, "sender_user_name": "x"}
        quote = {"quote": {"text": "quoted", "position": 0}}
        link = {"type": "text_link", "offset": 3, "length": 9, "url": "https://a.example"}
        rich = [{"type": "paragraph", "text": ["pine", {"type": "bold", "text": "apple"}]}]
        tasks = {"title": "list", "tasks": [{"id": 1, "text": "task", "completed_by_user": BOB}]}
        bobs = self.event(1, {"text": "Bob's", "checklist": tasks}, admin=True)["message"]
        added = {"option_persistent_id": "a", "option_text": "option", "poll_message": bobs}
        more = {"checklist_message": bobs, "tasks": [{"id": 2, "text": "added"}]}
        channel = {"id": -3, "type": "channel", "title": "a channel"}
        contact = {"phone_number": "555", "first_name": "Casino", "last_name": "Bonus"}
        photo = {"file_id": "a", "file_unique_id": "a", "width": 1, "height": 1}
        topic = {"external_reply": {"origin": origin, "chat": CHAT, "photo": [photo]}}
        return [
            (
                {"caption": "😀 b.example", "caption_entities": [link]},
                "😀 b.example\n[b.example](https://a.example)",
            ),
            ({"text": "forwarded", "forward_origin": origin}, "forwarded"),
            ({"text": "see", "external_reply": {"origin": origin}, **quote}, "see\nquoted"),
            ({"text": "stop it", "reply_to_message": bobs, **quote}, "stop it"),
            ({"text": "from another topic", **topic, **quote}, "from another topic"),
            ({"dice": {"emoji": "🎲", "value": 1}, **topic}, None),
            ({"checklist": tasks}, "list\ntask"),
            ({"rich_message": {"blocks": rich}}, "pineapple"),
            ({"contact": contact}, "555\nCasino\nBonus"),
            ({"forum_topic_created": {"name": "topic", "icon_color": 1}}, "topic"),
            ({"poll_option_added": added}, "option"),
            ({"checklist_tasks_added": more}, "added"),
            ({"checklist_tasks_done": {"checklist_message": bobs}}, None),
            ({"text": "called for", "from": BOT, "guest_bot_caller_user": ANN}, "called for"),
            ({"text": "as a channel", "from": BOT, "sender_chat": channel}, "as a channel", "-3"),
            ({"text": "the group's own channel", "is_automatic_forward": True}, None),
            ({"text": "a stranger's group", "chat": {"id": -5, "type": "group"}}, None),
        ]


def restricted(until, **rights):
    denied = {name: False for name in ChatMemberRestricted.model_fields if name.startswith("can_")}
    member = {"status": "restricted", "user": ANN, "is_member": True, "until_date": until}
    return member | denied | rights
