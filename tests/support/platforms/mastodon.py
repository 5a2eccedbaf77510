import hmac
import json
from datetime import UTC, datetime

from . import SECRET


class Mastodon:
    remove, mute, notify = "/api/v1/reports", None, None
    edits, ann, lacking = True, "7", "write:reports"
    limited = (429, {"error": "Too many requests"}, {"Retry-After": "1"})
    forbidden = (403, {"error": "not enough rights"})

    def answers(self):
        return {self.remove: {"id": "1"}, "/apps/verify_credentials": {"scopes": ["read"]}}

    def options(self, server):
        return {"server": server.url, "secret": SECRET, "token": "t"}

    def event(self, number, fields, edit=0, admin=False):
        account = {"id": "8" if admin else "7", "username": "ann", "display_name": "Ann"}
        account["roles"] = [{"name": "Moderator" if admin else "Supporter"}]
        status = {"id": str(number), "account": account, "visibility": "public", "content": ""}
        status["created_at"] = "1970-01-01T00:00:01.000Z"
        status["edited_at"] = datetime.fromtimestamp(edit, UTC).isoformat() if edit else None
        status |= {"content": f"<p>{fields}</p>"} if isinstance(fields, str) else fields
        return {"event": "status.updated" if edit else "status.created", "object": status}

    def broken(self):
        return {"event": "status.created", "object": {"id": "9"}}

    def send(self, client, event, secret=SECRET):
        body = json.dumps(event).encode()
        signature = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
        return client.post("/hooks/ours", content=body, headers={"X-Hub-Signature": signature})

    def hiding_places(self):
        mention = '<a href="https://b.example/@bob" class="u-url mention">@<span>bob</span></a>'
        link = '<a href="https://a.example"><span class="invisible">https://</span>a.example</a>'
        poll, picture = {"options": [{"title": "option"}]}, {"description": "a picture"}
        bobs = self.event(1, "Bob's", admin=True)["object"]
        return [
            (f"{mention} a &amp; b<br>{link}", "@bob a & b\nhttps://a.example"),
            ({"spoiler_text": "warning", "poll": poll}, "warning\noption"),
            ({"media_attachments": [picture]}, "a picture"),
            ({"content": "see", "card": {"title": "a headline"}, "quote": bobs}, "see"),
            ({"content": "Bob's", "reblog": bobs}, None),
            ({"content": "between us", "visibility": "direct"}, None),
        ]
