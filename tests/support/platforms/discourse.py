import hmac
import json
from datetime import UTC, datetime
from functools import partial

from . import SECRET


class Discourse:
    remove, mute, notify = "/post_actions", "/silence.json", None
    edits, ann, lacking = True, "7", "retry_web_hook_events"
    limited = (429, {"errors": ["slow"]}, {"Retry-After": "1"})
    forbidden = (403, {"errors": ["not enough rights"]})
    until = None

    def __init__(self):
        self.hidden = {}  # by whom

    def answers(self):
        retrying = {"setting": "retry_web_hook_events", "value": False}
        return {
            self.remove: self.flag,
            self.mute: self.silence,
            "/unsilence.json": self.unsilence,
            "/unhide": self.unhide,
            "/admin/users/7.json": self.user,
            "/session/current.json": {"current_user": {"admin": True}},
            "/admin/site_settings.json": {"site_settings": [retrying]},
            "/t/4.json": {"archetype": "regular"},
            "/posts/by_number/4/1.json": {
                "raw": "What **Bob** wrote, and more.",
                "username": "bob",
            },
            "/revisions/2.json": {"username": "ann"},
            "/revisions/3.json": {"username": "bob"},
            **{f"/posts/{number}.json": partial(self.post, number) for number in range(1, 5)},
        }

    async def post(self, number, request):
        flag = {"id": 4, "acted": self.hidden.get(number) == "us"}
        return {"id": number, "hidden": number in self.hidden, "actions_summary": [flag]}

    async def flag(self, request):
        sent = await request.json()
        assert (sent["take_action"], request.headers["Api-Key"]) == ("true", "a key")
        self.hidden[sent["id"]] = "us"
        return {}

    async def unhide(self, request):
        del self.hidden[int(request.path.split("/")[-2])]
        return {}

    async def user(self, request):
        return {"silenced_till": self.until and self.until.isoformat()}

    async def silence(self, request):
        if self.until and self.until > datetime.now(UTC):
            return 409, {"message": "already silenced"}
        self.until = datetime.fromisoformat((await request.json())["silenced_till"])
        return {}

    async def unsilence(self, request):
        self.until = None
        return {}

    def options(self, server):
        return {"server": server.url, "secret": SECRET, "token": "a key"}

    def event(self, number, fields, edit=0, admin=False):
        post = {"id": number, "post_type": 1, "post_number": 2, "version": 2 if edit else 1}
        post |= {"user_id": 8 if admin else 7, "username": "Ann", "name": "", "staff": admin}
        post |= {"topic_title": "a title", "topic_archetype": "regular", "category_id": 3}
        post["updated_at"] = datetime.fromtimestamp(edit or 1, UTC).isoformat()
        return {"post": post | ({"raw": fields} if isinstance(fields, str) else fields)}

    def broken(self):
        return {"post": {"id": 9}}

    def send(self, client, event, secret=SECRET, kind="post_created"):
        body = json.dumps(event).encode()
        signature = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
        headers = {"X-Discourse-Event-Signature": signature, "X-Discourse-Event": kind}
        return client.post("/hooks/ours", content=body, headers=headers)

    def hiding_places(self):
        quote = '[quote="bob, post:1, topic:4"]\n{}\n[/quote]\nstop it'
        return [
            ({"raw": "first", "post_number": 1}, "a title\nfirst"),
            (
                "pine<b></b>[spoiler]apple[/spoiler] `<a pizza>` 1 < 2 > 0",
                "pineapple `<a pizza>` 1 < 2 > 0",
            ),
            ("![a picture|690x388](upload://abc.png)", "a picture"),
            (quote.format("What Bob wrote"), "stop it"),
            (quote.format("hat Bob"), "bob\n\nhat Bob\n\nstop it", None),
            (quote.format("Bob 🖕"), "bob\n\nBob 🖕\n\nstop it", None),
            ('[quote="bob"]of no post[/quote]', "bob\nof no post"),
            ("[I hate you] [U too](/t/4) [i]p[/i]e[s]t", "[I hate you] [U too](/t/4) pe[s]t"),
            ('[details="a title"]more[/details] [a|b](upload://c)', "a title\nmore a|b"),
            ({"raw": "edited by Bob", "version": 3}, "edited by Bob", None),
            ({"raw": "by an unknown editor", "version": 4}, "by an unknown editor", None),
            ({"raw": "between us", "topic_archetype": "private_message"}, None),
            ({"raw": "a whisper", "post_type": 4}, None),
            ({"raw": "by the system", "user_id": -1}, None),
        ]
