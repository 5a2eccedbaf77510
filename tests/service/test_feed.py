"""The feed of events."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from moderation.domain.callers import Grant, Role
from moderation.domain.errors import InputError
from moderation.domain.policy import Policy
from moderation.service.deliver.feed import events_after
from moderation.store import schema
from moderation.store.deliver import events
from moderation.store.review import history
from tests.support import acts
from tests.support.platforms import BAD, FINE
from tests.support.servers import eventually
from tests.support.stand_in import serving

ON_POSTGRESQL = pytest.mark.parametrize("settings", ["postgresql"], indirect=True)


@pytest.fixture(scope="module")
def strict(moderator):
    return moderator.under(Policy(denied_phrases=[BAD]))


def follow(database, after=0, caller=acts.ANYWHERE, limit=2):
    """The events until `next` stands still, and that cursor."""
    found = []
    while int((page := events_after(database, caller, after, limit)).next) != after:
        found, after = found + page.events, int(page.next)
    return found, after


def test_verdicts_decisions_undos_and_mutes_come_in_order(database, strict):
    first, *_ = acts.send(database, *(f"{BAD} {n}" for n in range(3)), author="ann")
    acts.drain(database, strict)
    review = acts.reviewer(database, "mo")
    acts.decide(review, database, first, "approve")
    review.undo(acts.revision_id(database, first))
    found, end = follow(database)
    assert [(e.type, e.decision and e.decision.decision, bool(e.muted_until)) for e in found] == [
        *[("post.judged", None, False)] * 3,
        ("author.muted", None, True),
        ("post.decided", "approve", False),
        ("author.unmuted", None, False),
        ("decision.undone", None, False),
        ("author.muted", None, True),
    ]
    assert (found[0].post_id, found[0].verdict) == (first, acts.read(database, first).verdict)
    assert follow(database, int(found[4].cursor), limit=100) == (found[5:], end)
    with pytest.raises(InputError, match=f"the feed ends at {end}"):
        follow(database, end + 1)


def test_a_key_sees_its_own_communities_events(database, strict):
    for community in "abbba":
        acts.send(database, FINE, community=community)
    acts.drain(database, strict)
    found, end = follow(database, caller=Grant(role=Role.PLATFORM, communities=("a",)))
    assert ([each.community for each in found], end) == (["a", "a"], 5)


@ON_POSTGRESQL
def test_an_event_that_commits_after_a_later_one_is_not_skipped(database):
    ids, now = acts.send(database, "slow", "quick"), datetime.now(UTC)
    with database.writing() as slow:
        events.add_verdicts(slow, {history.latest_revision(slow, ids[0]): None}, now)
        with database.writing() as quick:
            events.add_verdicts(quick, {history.latest_revision(quick, ids[1]): None}, now)
        early, cursor = follow(database)
    late, _ = follow(database, cursor)
    assert [each.post_id for each in (*early, *late)] == ids[::-1]


@ON_POSTGRESQL
def test_readers_miss_nothing_among_concurrent_writers(database, strict, settings):
    def write(writer):
        review = acts.reviewer(database, f"mo {writer}")
        for number in range(10):
            text = f"{BAD if number % 2 else FINE} {writer} {number}"
            acts.send(database, text, text + "!", author=f"author {number % 3}")
            acts.drain(database, strict, batch_size=3)
        for post_id in acts.send(database, f"decided by {writer}", f"also by {writer}"):
            acts.decide(review, database, post_id, "approve")
        acts.drain(database, strict)

    def read():
        seen, after = [], "0"
        while True:
            last_round = written.is_set()
            page = client.get("/v1/events", params={"after": after, "limit": 7}).json()
            if last_round and page["next"] == after:
                return seen
            seen, after = seen + page["events"], page["next"]

    written = threading.Event()
    with ThreadPoolExecutor(6) as pool, serving(settings, database, strict) as client:
        client.headers.update(acts.bearer(database, "platform"))
        readers = [pool.submit(read) for _ in range(2)]
        try:
            list(pool.map(write, range(4)))
            eventually(lambda: acts.count(database, schema.verdicts) == 88)
        finally:
            written.set()
        one, other = ([(e["cursor"], e["type"], e["post_id"]) for e in r.result()] for r in readers)
    assert one == other
    assert len(set(one)) == len(one) == acts.count(database, schema.events)
    assert len({post for _, kind, post in one if kind == "post.judged"}) == 88
    assert sum(kind == "post.decided" for _, kind, _ in one) == 8
