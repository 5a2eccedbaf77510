"""A database of each released schema opens whole."""

from contextlib import closing
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic import command

from moderation.detect.bundle.manifest import FORMAT_3_CATEGORIES
from moderation.domain.review.cases import Choice, Outcome
from moderation.files.rows import Row
from moderation.lab.reviews import reviewed_rows
from moderation.service.accounts import access
from moderation.service.reports.dashboard import dashboard
from moderation.service.review import listings
from moderation.store.database import Database
from tests.support.acts import read, reviewer, send


def store_first_schema(db):
    tables, now = sa.MetaData(), datetime.now(UTC)
    tables.reflect(db)

    def add(table, **values):
        db.execute(tables.tables[table].insert().values(**values))

    add("keys", name="old", role="moderator", secret_hash=access.hashed("mod_old"), created_at=now)
    for number, status in ((1, "decided"), (2, "open")):
        post = f"post-{number}"
        add("posts", id=post, community="games", channel="lobby", author="ann", latest_revision=1)
        add(
            "revisions",
            post_id=post,
            number=1,
            text="rude",
            received_at=now,
            status="judged",
            attempts=1,
        )
        add(
            "verdicts",
            revision_id=number,
            action="review",
            score=0.7,
            **{name: 0.7 * (name == "spam") for name in FORMAT_3_CATEGORIES},
            restored="rude",
            language="en",
            adversarial=False,
            votes=[],
            reasons=["why"],
            spans=[{"start": 0, "end": 4, "kind": "disguise"}],
            model_version="m",
            policy_version="p",
            judged_at=now,
        )
        add(
            "cases",
            id=f"case-{number}",
            revision_id=number,
            status=status,
            priority=0.7,
            opened_at=now,
        )
    add("decisions", case_id="case-1", outcome="remove", note="no", key_id=1, decided_at=now)


@pytest.mark.parametrize("released", ["0001", "0003"])
def test_keys_posts_cases_and_decisions_survive(settings, monkeypatch, released):
    upgrade = command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0001"))
        with closing(Database(settings)) as old, old.writing() as db:
            store_first_schema(db)
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, released))
        Database(settings).close()

    with closing(Database(settings)) as database:
        key, post = access.identify(database, "mod_old"), read(database, "post-1")
        assert (key.name, key.communities) == ("old", None)
        assert (post.verdict.reasons, post.verdict.denied_phrases) == (("why",), ())
        assert (post.decision.note, post.decision.moderator) == ("no", "old")
        assert list(reviewed_rows(database, None)) == [Row(text="rude", harmful=True)]
        [entry] = listings.audit_page(database, key, None).values()
        assert (entry.event, entry.actor, entry.community) == ("remove", "old", "games")
        board = dashboard(database, ("games",), 2)
        assert (board.by_category["spam"], sum(map(sum, board.evasions.values()))) == (2, 2)

        review = reviewer(database, "new", communities=("games",))
        case = review.claim()
        assert (case.id, case.channel, case.deadline > case.opened_at) == ("case-2", "lobby", True)
        review.decide_case(case.id, Choice(outcome=Outcome.APPROVE))
        assert read(database, *send(database, "hello")).status == "pending"
