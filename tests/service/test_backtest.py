"""A backtest counts what sending the same posts again would give."""

import tomllib
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import pytest
import sqlalchemy as sa

from moderation import Category, Moderator
from moderation.domain.policy import Policy
from moderation.domain.rules.built_in import BUILT_IN
from moderation.service.policy import replay
from moderation.service.policy.backtest import backtest
from moderation.service.policy.suggest import Goal
from moderation.settings import Settings
from moderation.store import schema
from moderation.store.database import Database
from tests.support import chat
from tests.support.acts import count, decide, drain, reviewer, send, submit
from tests.support.bundles import keyword_bundle

ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def tried(database, current, candidate, *goal, communities=None):
    return backtest(
        database, current, candidate, communities=communities, days=30, goal=Goal(*goal)
    )


def sent_again(posts, moderator):
    """The actions, and the number of cases."""
    path = Path(f"again-{len(list(Path().iterdir()))}.db")
    with closing(Database(Settings(database_url=f"sqlite:///{path}"))) as fresh:
        submit(fresh, posts)
        drain(fresh, moderator)
        with fresh.reading() as db:
            return Counter(db.scalars(sa.select(schema.verdicts.c.action))), count(
                fresh, schema.cases
            )


def backdate(database, **ago):
    with database.writing() as db:
        db.execute(
            schema.revisions.update().values(received_at=datetime.now(UTC) - timedelta(**ago))
        )


def with_phrases_of(other, values):
    """So that the stored findings hold, and only thresholds, the vote and built-in rules differ."""
    if not (isinstance(values, dict) and isinstance(other, dict)):
        return values
    own = {key: with_phrases_of(other.get(key), value) for key, value in values.items()}
    if "rules" in other:
        built_in = {name: rule for name, rule in values["rules"].items() if name in BUILT_IN}
        own["rules"] = other["rules"] | built_in
    return own | {key: value for key, value in other.items() if key.endswith("_phrases")}


def test_its_counts_are_those_of_sending_the_posts_again(database, moderator):
    rng = Random(0)
    posts, first = chat.posts(rng, 150), chat.policy(rng)
    current = moderator.under(Policy(**first))
    submit(database, posts)
    drain(database, current)
    same = tried(database, current, current.policy)
    assert (same.posts, same.changes, same.candidate, same.reread) == (150, {}, same.stored, 0)
    for values in [chat.policy(rng) for _ in range(3)]:
        for candidate in (Policy(**values), Policy(**with_phrases_of(first, values))):
            found = tried(database, current, candidate)
            actions, cases = sent_again(posts, moderator.under(candidate))
            assert (+Counter(found.candidate.actions), found.candidate.cases) == (actions, cases)
            assert found.margin == 0
        assert found.reread < len(posts) / 2


@ON_SQLITE
def test_it_follows_the_model_in_force_and_the_moderators(database, moderator):
    keywords = Moderator(Settings(model=keyword_bundle(Path("nine"))))
    ids = send(database, "you are silly", "it is odd", "her address", community="games")
    send(database, "her address", community="books")
    drain(
        database,
        moderator.under(
            Policy(thresholds={name: {"review": "never", "block": "never"} for name in Category})
        ),
    )
    for post_id, outcome in zip(ids, ("approve", "remove", "remove"), strict=True):
        decide(reviewer(database, post_id), database, post_id, outcome)
    found = tried(database, keywords, Policy(), communities=("games",))
    assert (found.posts, found.changes) == (3, {"allow to review": 2})
    assert (found.removed, found.candidate.removed_caught) == (2, 1)
    assert (found.approved, found.candidate.approved_flagged) == (1, 1)


@ON_SQLITE
def test_a_sample_gives_a_margin_that_holds_the_truth(database, moderator, monkeypatch):
    posts = chat.posts(Random(1), 1000)
    submit(database, posts)
    drain(database, moderator, batch_size=1000)
    candidate = Policy(denied_phrases=["pineapple"], thresholds={"abuse": {"review": 0.8}})
    exact = tried(database, moderator, candidate)
    monkeypatch.setattr(replay, "MOST_DECIDED", 200)
    monkeypatch.setattr(replay, "MOST_MEASURED", 30_000)
    sampled = tried(database, moderator, candidate)
    assert (exact.margin, exact.reread) == (0, len(posts))
    assert (0 < sampled.margin < len(posts) / 5, sampled.reread < len(posts) / 2) == (True, True)
    assert sampled.candidate.actions == pytest.approx(exact.candidate.actions, abs=sampled.margin)


@ON_SQLITE
def test_a_day_is_as_long_as_the_posts_span(database):
    keywords = Moderator(Settings(model=keyword_bundle(Path("nine"))))
    send(database, "you are silly", "lunch", author="ann", author_name="Ann")
    drain(database, keywords)
    backdate(database, hours=6)
    found = tried(database, keywords, Policy(sample=1))
    assert (found.days, found.stored.reviews_a_day, found.candidate.reviews_a_day) == (0.25, 4, 8)


@ON_SQLITE
def test_a_suggestion_can_be_pasted_and_gives_what_it_promised(database, lenient):
    posts = chat.posts(Random(2), 150)
    submit(database, posts)
    drain(database, lenient)
    backdate(database, days=1)
    budget = tried(database, lenient, lenient.policy).stored.cases + 10
    suggestion = tried(database, lenient, lenient.policy, None, budget).suggestion
    pasted = Policy(**tomllib.loads(suggestion.as_toml())["policy"])
    actions, cases = sent_again(posts, lenient.under(pasted))
    assert (suggestion.reached, suggestion.reviews_a_day, actions["block"]) == (True, cases, 0)
    assert budget / 2 < cases <= budget
    kids = {"channels": {"kids": {"thresholds": {"sexual": {"review": 0.01, "block": 0.01}}}}}
    strict = {"thresholds": {"gambling": {"block": 0.01}}}
    policy = Policy(**lenient.policy.written(), communities={"elsewhere": kids | strict})
    capped = tried(database, lenient, policy, None, budget).suggestion.thresholds
    assert capped["gambling"].review is None
    assert capped["abuse"].review == capped["sexual"].review > 0.01
