"""Fill an empty database with two weeks of a small platform's life. Every verdict is real."""

import tomllib
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from random import Random
from typing import Any

from moderation.detect.moderator import Moderator
from moderation.domain.callers import Grant, Role
from moderation.domain.policy import Policy
from moderation.domain.posts import Submission
from moderation.domain.review.cases import CaseKind, Choice, Complaint, Outcome
from moderation.service.accounts.access import create_key, identify
from moderation.service.judge.record import record
from moderation.service.judge.steps import judge
from moderation.service.review.actions import Review
from moderation.service.review.complaints import complain
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.store.review import history
from moderation.store.submit.posts import add_posts

_DAYS = 14


def fill_demo(database: Database, moderator: Moderator, settings: Settings) -> None:
    samples = tomllib.loads(files(__package__).joinpath("demo.toml").read_text("utf-8"))
    caller = identify(database, create_key(database, "demo", Grant(role=Role.ADMIN)))
    assert caller
    rng, now, review = (
        Random(0),
        datetime.now(UTC),
        Review(database, caller, settings, moderator.categories, moderator.policy.strikes),
    )
    sampling = moderator.under(Policy(sample=0.15))
    # So that there is a wave to review, however sure the model is of it.
    never = {"thresholds": {name: {"block": "never"} for name in moderator.categories}}
    holding = moderator.under(Policy.model_validate(never))

    def post(community: str, text: str, at: datetime, judging: Moderator, **fields: Any) -> str:
        own = samples[community]
        fields = {"author": rng.choice(own["authors"]), "channel": own["channel"], **fields}
        with database.writing() as db:
            [post_id] = add_posts(db, [Submission(text=text, community=community, **fields)], at)
            stored = history.latest_revision(db, post_id)
        assert stored
        [judged] = judge(database, judging, [stored])
        with database.writing() as db:
            record(db, {stored: judged}, judging.policy, at, settings)
        return post_id

    for days_ago in range(_DAYS - 1, 0, -1):
        for community, own in samples.items():
            texts = rng.sample(own["harmless"], rng.randint(4, 10)) + rng.sample(own["rude"], 2)
            rng.shuffle(texts)
            for minutes, text in enumerate(texts):
                post(
                    community, text, now - timedelta(days=days_ago, minutes=60 - minutes), sampling
                )
    while case := review.claim():
        rude = case.text in samples[case.community]["rude"] and rng.random() < 0.8
        review.decide_case(case.id, Choice(outcome=Outcome.REMOVE if rude else Outcome.APPROVE))

    today = [(community, each) for community, own in samples.items() for each in own["today"]]
    for left, (community, each) in zip(range(len(today), 0, -1), today, strict=True):
        fields = {name: each[name] for name in ("author", "external_id") if name in each}
        at = now - timedelta(minutes=15 * left)
        judging = holding if each.get("held") else moderator
        post_id = post(community, each["text"], at, judging, **fields)
        for kind in each.keys() & {CaseKind.REPORT, CaseKind.APPEAL}:
            complaint = Complaint(kind=CaseKind(kind), reason=each[kind])
            complain(database, caller, post_id, complaint, settings)
