"""The same post gets the same verdict by every way in."""

import base64
import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import pytest
import redis
import tomli_w
from fastapi.testclient import TestClient
from pydantic import TypeAdapter
from standardwebhooks import Webhook

from moderation import Verdict
from moderation.domain.policy import Policy
from moderation.settings import Settings
from moderation.store.submit.posts import id_of
from moderation.web.app import create_app
from moderation.worker.inlet import Inlet
from tests.support import acts, chat, servers
from tests.support.samples import HARMLESS

SECRET = "whsec_" + base64.b64encode(bytes(24)).decode()
ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
as_json = TypeAdapter(Verdict).dump_json


@pytest.fixture
def client(settings, database, moderator):
    communities = {community for community, _ in chat.PLACES}
    hooks = {
        f"to-{c}": {"platform": "webhook", "secret": SECRET, "community": c} for c in communities
    }
    app = create_app(Settings(connections=hooks), database, moderator)
    with TestClient(app, "https://testserver", headers=acts.bearer(database, "admin")) as opened:
        acts.sign_in_as_admin(opened, database)
        yield opened


class Ways:
    """Each method takes a post, and gives its verdict as JSON values."""

    def __init__(self, client, database, broker):
        self.client, self.database, self.broker = client, database, broker
        self.numbers = map(str, range(10**6))

    def check(self, post):
        body = {"texts": [post.text], **place_of(post)}
        return self.client.post("/v1/check", json=body).json()["verdicts"][0]

    def posts(self, post):
        accepted = self.client.post("/v1/posts", json={"text": post.text, **place_of(post)})
        return self._verdict(accepted.json()["id"])

    def hook(self, post):
        number, now = next(self.numbers), datetime.now(UTC)
        body = json.dumps({"text": post.text, "channel": post.channel, "author": post.author})
        headers = {"webhook-id": number, "webhook-timestamp": str(int(now.timestamp()))}
        headers["webhook-signature"] = Webhook(SECRET).sign(number, now, body)
        self.client.post(f"/hooks/to-{post.community}", content=body, headers=headers)
        return self._sent_as(number, post)

    def inlet(self, post):
        number = next(self.numbers)
        self.broker.lpush(
            "posts", json.dumps({"text": post.text, "external_id": number, **place_of(post)})
        )
        return self._sent_as(number, post)

    def try_page(self, post):
        token = re.search(r'name="token" value="(\w+)"', self.client.get("/console/try").text)[1]
        form = {"token": token, "text": post.text, **place_of(post)}
        page = self.client.post("/console/try", data=form).text
        return re.search(r'<h2>Verdict <span class="chip (\w+)', page)[1]

    def _sent_as(self, external_id, post):
        post_id = id_of(replace(post, external_id=external_id))
        servers.eventually(lambda: self.client.get(f"/v1/posts/{post_id}").is_success)
        return self._verdict(post_id)

    def _verdict(self, post_id):
        return servers.judged(self.client, post_id)["verdict"]


def place_of(post):
    return {"community": post.community, "channel": post.channel, "author": post.author}


@ON_SQLITE
def test_every_way_in_gives_the_same_verdict(client, database, moderator, run):
    actions = set()
    with servers.redis() as url, redis.Redis.from_url(url) as broker:
        inlet, ways = Inlet(Settings(broker_url=url, inlet="posts")), Ways(client, database, broker)
        with inlet.open(client.app_state["running"].intake):
            for rng in map(Random, range(5)):
                values = chat.policy(rng)
                # The library has no memory, and each post is sent again and again.
                for table in (
                    values,
                    games := values["communities"]["games"],
                    *games["channels"].values(),
                ):
                    table["rules"] |= {
                        name: {"enabled": False} for name in ("flood", "split", "retry")
                    }
                Path("moderation.toml").write_text(tomli_w.dumps({"policy": values}), "utf-8")
                library = moderator.under(Policy(**values))
                for post in filter(lambda post: post.text, chat.posts(rng, 8)):
                    [verdict] = library.check([post.text], **place_of(post))
                    found = [way(post) for way in (ways.check, ways.posts, ways.hook, ways.inlet)]
                    assert found == [json.loads(as_json(verdict))] * 4
                    assert ways.try_page(post) == verdict.action
                    actions.add(verdict.action)
                texts = [post.text for post in chat.posts(rng, 20)]
                results = client.post("/v1/moderations", json={"input": texts}).json()["results"]
                assert [each["flagged"] for each in results] == [
                    v.flagged for v in library.check(texts)
                ]
    options = [f"--{name}={value or ''}" for name, value in place_of(post).items()]
    assert json.loads(run("check", "--json", *options, post.text)) == found[0]
    assert actions == {"allow", "review", "block"}


@ON_SQLITE
def test_judging_at_once_heeds_the_keys_community_and_earlier_decisions(client, database):
    policy = {"communities": {"games": {"thresholds": {"abuse": {"review": 0, "block": 0}}}}}
    Path("moderation.toml").write_text(tomli_w.dumps({"policy": policy}))
    own, several = (acts.bearer(database, "platform", "games", *more) for more in ([], ["books"]))

    def answers(key):
        [verdict] = client.post("/v1/check", json={"texts": [HARMLESS]}, headers=key).json()[
            "verdicts"
        ]
        [result] = client.post("/v1/moderations", json={"input": HARMLESS}, headers=key).json()[
            "results"
        ]
        return verdict["action"], verdict["precedent"], result["flagged"]

    assert answers(own) == ("block", None, True)
    review = acts.reviewer(database, "mo")
    for community, outcome in (("games", "approve"), ("", "remove")):
        post_id = client.post("/v1/posts", json={"text": HARMLESS, "community": community}).json()[
            "id"
        ]
        servers.judged(client, post_id)
        acts.decide(review, database, post_id, outcome)
    assert answers(own) == ("allow", "approved", False)
    assert answers(client.headers) == ("review", "removed", True)
    assert answers(several) == ("allow", None, False)


@ON_SQLITE
def test_the_largest_request_can_be_checked(client):
    texts = [f"{HARMLESS} {chr(0x4E00 + n) * 3}" for n in range(1000)]
    assert len(client.post("/v1/check", json={"texts": texts}).json()["verdicts"]) == 1000
