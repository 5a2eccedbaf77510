"""A decision carries over to later copies of the post."""

from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from moderation import Category
from moderation.domain.policy import Policy
from moderation.lab.reviews import reviewed_rows
from moderation.service.policy.backtest import backtest
from moderation.service.policy.suggest import Goal
from moderation.store import schema
from moderation.text.copies import fingerprint, near_fingerprints, sound
from tests.support.acts import count, decide, drain, file, read, reviewer, revision_id, send
from tests.support.attachments import pretend, settle
from tests.support.samples import HARMLESS, INSULT

OFFER = "Come and see the garden behind the old library on Sunday"
CHINESE_OFFER = "星期天来老图书馆后面的花园看看吧"
COPIES = [
    OFFER,
    "come and see the garden behind the old library on monday!!! 🌼 42",
    "C0me and s3e the g4rden beh1nd the 0ld l1brary on Sunday",
    "Cоme and sее the g a r d e n bе\u200bhind the old ｌｉｂｒａｒｙ on Sunday",
    "星期天來老圖書館後面的花園看看吧",
    "星*期*天来老图书管后面的hua园看看吧",
]
# Under it the model flags nothing, so only the memory can.
BLIND = Policy(
    thresholds={category: {"review": "never", "block": "never"} for category in Category}
)


@pytest.fixture
def judged(database, lenient):
    def send_and_judge(*texts, moderator=lenient, community="games", **fields):
        ids = send(database, *texts, community=community, **fields)
        drain(database, moderator)
        return [read(database, post_id) for post_id in ids]

    return send_and_judge


def test_copies_of_a_removed_post_go_to_review_there_until_it_is_undone(
    database, judged, moderator
):
    review, blind = reviewer(database, "mo"), moderator.under(BLIND)
    originals = judged(CHINESE_OFFER, OFFER, moderator=blind)
    for post in originals:
        decide(review, database, post.id, "remove")
    for copy in judged(*COPIES, moderator=blind):
        assert (copy.verdict.action, copy.verdict.precedent) == ("review", "removed"), copy.text
        assert copy.case_id
    others = [
        *judged(HARMLESS, "Come and see me", "", "星期天去花园吧", moderator=blind),
        *judged(OFFER, community="books", moderator=blind),
        *judged(OFFER, author="ann", moderator=moderator.under(Policy(exempt_authors=["ann"]))),
    ]
    review.undo(revision_id(database, originals[1].id))
    others += judged(OFFER, moderator=blind)
    assert {(post.verdict.action, post.case_id) for post in others} == {("allow", None)}


@pytest.mark.parametrize(
    ("removed", "copy", "innocent"),
    [
        ("lol 🖕", "LOL 🖕🖕", "lol"),
        ("8===D", "8=====D", ":D"),
        ("找他 138123", "找他139", "找他？"),
    ],
)
def test_a_short_text_is_no_copy_without_its_signs(database, judged, removed, copy, innocent):
    decide(reviewer(database, "mo"), database, judged(removed)[0].id, "remove")
    assert [post.verdict.precedent for post in judged(copy, innocent)] == ["removed", None]


@pytest.mark.parametrize(("line", "precedent"), [("gg", None), (OFFER, "removed")])
def test_a_removed_flood_is_remembered_only_if_it_says_something(database, judged, line, precedent):
    last = judged(*[line] * 10, author="ann")[-1]
    assert last.verdict.category == "flood"
    decide(reviewer(database, "mo"), database, last.id, "remove")
    assert judged(line, author="bob")[0].verdict.precedent == precedent


def test_an_approved_text_is_not_queued_again_there(database, judged, moderator):
    review = reviewer(database, "mo")
    [first] = judged(INSULT)
    decide(review, database, first.id, "approve")
    everything = Policy(thresholds={c: {"block": "never"} for c in Category}, sample=1)
    [again] = judged(f" {INSULT}\n", moderator=moderator.under(everything))
    assert (again.verdict.action, again.verdict.precedent) == ("allow", "approved")
    assert again.case_id is None
    assert all(post.case_id for post in judged(f"{INSULT} 2") + judged(INSULT, community="books"))

    decide(review, database, again.id, "remove")
    assert judged(INSULT)[0].case_id, "the latest decision counts"


def test_an_undo_does_not_make_an_old_decision_the_latest(database, judged):
    review, (first, second) = reviewer(database, "mo"), judged(INSULT, INSULT)
    for post, outcome in ((first, "approve"), (second, "remove"), (first, "remove")):
        decide(review, database, post.id, outcome)
    review.undo(revision_id(database, first.id))
    assert judged(INSULT)[0].verdict.action == "review"


def test_an_approval_lifts_a_block_only_if_it_overturned_one(database, judged, moderator):
    review = reviewer(database, "mo")
    strict = moderator.under(Policy(thresholds={"abuse": {"review": 0, "block": 0}}))
    denying = moderator.under(Policy(denied_phrases=["lunch"]))
    decide(review, database, judged(HARMLESS)[0].id, "approve")
    [blocked] = judged(HARMLESS, moderator=strict)
    assert (blocked.verdict.action, blocked.case_id) == ("block", None)
    decide(review, database, blocked.id, "approve")
    assert judged(HARMLESS, moderator=strict)[0].verdict.action == "allow"
    assert judged(HARMLESS, moderator=denying)[0].verdict.action == "block"


def test_a_backtest_of_the_same_policy_changes_nothing(database, judged, lenient):
    review = reviewer(database, "mo")
    for post, outcome in zip(judged(OFFER, INSULT), ("remove", "approve"), strict=True):
        decide(review, database, post.id, outcome)
    assert [post.verdict.action for post in judged(OFFER, INSULT)] == ["review", "allow"]
    result = backtest(
        database, lenient, lenient.policy, communities=None, days=1, goal=Goal(None, None)
    )
    assert (result.posts, result.changes) == (4, {})


def test_a_batch_asks_the_memory_once(database, judged, lenient):
    decide(reviewer(database, "mo"), database, judged(OFFER)[0].id, "remove")
    send(database, *(f"{OFFER} {number}" for number in range(60)), community="games")
    statements = []
    sa.event.listen(database._engine, "before_cursor_execute", lambda *a: statements.append(a[2]))
    drain(database, lenient)
    assert sum("precedents" in statement for statement in statements) == 1
    assert count(database, schema.cases) == 61


def test_fingerprints_stay_as_they_are_stored():
    assert sound("H3llo, 世界 2024!") == "henosijie"
    assert fingerprint("hello", "games") == 5352008143832053824
    assert near_fingerprints("hello there", "games")[0] == -9160393031642501927


def test_a_short_text_that_only_sounds_like_a_removed_one_is_no_copy(database, judged, moderator):
    blind = moderator.under(BLIND)
    decide(reviewer(database, "mo"), database, judged("你妈", moderator=blind)[0].id, "remove")
    later = judged("立马", "你媽！", moderator=blind)
    assert [post.verdict.action for post in later] == ["allow", "review"]


def test_a_removal_is_forgotten_after_a_month(database, judged, moderator):
    blind = moderator.under(BLIND)
    decide(reviewer(database, "mo"), database, judged(OFFER, moderator=blind)[0].id, "remove")
    for days, action in ((29, "review"), (31, "allow")):
        with database.writing() as db:
            then = datetime.now(UTC) - timedelta(days=days)
            db.execute(schema.decisions.update().values(decided_at=then))
        assert judged(OFFER, moderator=blind)[0].verdict.action == action


def test_a_held_copy_stops_citing_a_removal_that_is_undone(database, judged, moderator):
    review, blind = reviewer(database, "mo"), moderator.under(BLIND)
    originals = judged(CHINESE_OFFER, OFFER, moderator=blind)
    for post in originals:
        decide(review, database, post.id, "remove")
    copies = judged(CHINESE_OFFER, OFFER, moderator=blind)
    review.undo(revision_id(database, originals[1].id))
    said = [read(database, copy.id).verdict.reasons for copy in copies]
    assert [["taken back" in reason for reason in each] for each in said] == [[False], [True]]


@pytest.mark.parametrize(
    ("steps", "is_learnt"),
    [
        ("block edit appeal", False),
        ("block edit", False),
        ("report edit remove appeal", False),
        ("remove edit appeal", False),
        ("approve report edit", False),
        ("block edit report", True),
        ("block report approve edit", True),
        ("edit", True),
    ],
)
def test_a_removal_teaches_only_of_the_text_that_it_was_for(
    database, judged, moderator, steps, is_learnt
):
    review, policy = (
        reviewer(database, "mo"),
        Policy(denied_phrases=["garden"] * ("block" in steps)),
    )
    [post] = judged(OFFER, external_id="1", moderator=moderator.under(policy))
    for step in (*steps.split(), "remove"):
        if step == "edit":
            judged(HARMLESS, external_id="1")
        elif step in ("report", "appeal"):
            file(database, post.id, step)
        elif step != "block":
            decide(review, database, post.id, step)
    assert judged(HARMLESS)[0].verdict.action == ("review" if is_learnt else "allow")
    assert (HARMLESS in [row.text for row in reviewed_rows(database, None)]) == is_learnt


@pytest.mark.parametrize(
    ("before", "after", "action"),
    [
        ((OFFER,), (f"{OFFER}.",), "review"),
        (("look", pretend(OFFER)), (HARMLESS, pretend(OFFER)), "review"),
        (("look", pretend(OFFER)), ("look", pretend(HARMLESS, 1)), "allow"),
        (("look", pretend(OFFER)), ("look",), "allow"),
    ],
)
def test_a_small_edit_does_not_keep_a_reported_post_out_of_the_memory(
    database, moderator, before, after, action
):
    def write(text, *pictures, **fields):
        [post_id] = send(database, text, attachments=pictures, **fields)
        settle(database, moderator.under(BLIND))
        return post_id

    file(database, write(*before, external_id="1"), "report")
    decide(reviewer(database, "mo"), database, write(*after, external_id="1"), "remove")
    assert {read(database, write(*each)).verdict.action for each in (before, after)} == {action}
