"""A case follows its post: what gathers on it, and what an edit or an erasure does to it."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from moderation.domain.errors import ConflictError
from moderation.domain.policy import Policy
from moderation.domain.review.audit import AuditFilters
from moderation.domain.review.cases import NO_CASE
from moderation.domain.review.listings import Filters
from moderation.lab.reviews import reviewed_rows
from moderation.service.erase import erase_author
from moderation.service.reports.dashboard import dashboard
from moderation.service.review import listings
from tests.support.acts import (
    APPROVE,
    REMOVE,
    caller,
    decide,
    drain,
    file,
    in_queue,
    read,
    reviewer,
    revision_id,
    seen,
    send,
)
from tests.support.samples import CHINESE_INSULT, HARMLESS, INSULT


@pytest.mark.parametrize("ground", ["report", "appeal", "sample", "escalation"])
def test_an_edit_closes_no_case_that_a_person_or_a_sample_opened(database, moderator, ground):
    [post_id] = send(database, HARMLESS, external_id="1")
    drain(database, moderator.under(Policy(sample=float(ground == "sample"))))
    if ground == "escalation":
        reviewer(database, "mo").escalate(seen(database, post_id))
    elif ground != "sample":
        file(database, post_id, ground, reason="why")
    case_id = read(database, post_id).case_id
    send(database, HARMLESS + ".", external_id="1")
    drain(database, moderator)
    case = reviewer(database, "boss", "admin").claim()
    assert (case.id, case.text) == (case_id, HARMLESS + ".")
    filed = [(each.kind, each.revision, each.reason) for each in case.complaints]
    assert filed == ([(ground, 1, "why")] if ground in ("report", "appeal") else [])


def test_a_case_that_only_a_verdict_opened_waits_for_the_verdict_on_the_edit(database, lenient):
    [post_id] = send(database, INSULT, external_id="1")
    drain(database, lenient)
    review = reviewer(database, "mo")
    case = review.claim()
    send(database, CHINESE_INSULT, external_id="1")
    with pytest.raises(ConflictError, match="edited"):
        review.decide_case(case.id, APPROVE)
    drain(database, lenient)
    assert (review.claim().id, read(database, post_id).case_id) == (case.id, case.id)
    send(database, HARMLESS, external_id="1")
    assert len(in_queue(database)) == 1
    drain(database, lenient)
    assert in_queue(database) == []
    with pytest.raises(ConflictError, match="edited"):
        review.decide_case(case.id, APPROVE)


@pytest.mark.parametrize("is_behind", [True, False])
@pytest.mark.parametrize("is_timed", [True, False])
def test_what_may_be_a_late_retry_closes_no_case(database, lenient, is_timed, is_behind):
    for text in (HARMLESS, INSULT, HARMLESS):
        send(database, text, external_id="1", sent_at=datetime.now(UTC) if is_timed else None)
        if not is_behind:
            drain(database, lenient)
    drain(database, lenient)
    assert len(in_queue(database)) == (not is_timed)


@pytest.mark.parametrize(
    ("outcomes", "reopens"),
    [
        ("approve remove", True),
        ("remove approve remove", True),
        ("remove remove", False),
        ("approve", False),
    ],
)
def test_a_removal_that_reverses_an_approval_can_be_appealed_anew(database, outcomes, reopens):
    [post_id], review = send(database, INSULT), reviewer(database, "mo")
    file(database, post_id, "appeal")
    for outcome in outcomes.split():
        decide(review, database, post_id, outcome)
    for _ in range(2):
        file(database, post_id, "appeal")
    case = review.claim()
    assert (case and len(case.complaints)) == (2 if reopens else None)
    decide(review, database, post_id, "remove" if reopens else "approve")
    file(database, post_id, "appeal")
    assert in_queue(database) == []


def test_an_edit_after_approval_is_judged_again(database, lenient):
    [post_id] = send(database, INSULT, external_id="1")
    drain(database, lenient)
    review = reviewer(database, "mo")
    review.decide_case(review.claim().id, APPROVE)
    send(database, CHINESE_INSULT, external_id="1")
    drain(database, lenient)
    post = read(database, post_id)
    assert (post.decision, post.earlier[0].decision.decision) == (None, "approve")
    assert review.claim().text == CHINESE_INSULT


def test_a_report_hides_neither_an_appeal_nor_a_sample(database, moderator):
    [post_id] = send(database, HARMLESS)
    drain(database, moderator.under(Policy(sample=1)))
    file(database, post_id, "appeal")
    file(database, post_id, "report")
    found = [len(in_queue(database, kind=kind)) for kind in ("appeal", "report", "sample", "mute")]
    assert found == [1, 1, 1, 0]
    review = reviewer(database, "mo")
    assert review.claim().kind == "appeal"
    for outcome, missed in (("remove", 1), ("approve", 0)):
        decide(review, database, post_id, outcome)
        assert dashboard(database, None, 1).missed == (missed, 1)


def test_a_report_reopens_a_case_once_for_each_reporter_or_nameless_reason(database, moderator):
    [post_id] = send(database, HARMLESS)
    drain(database, moderator)
    review = reviewer(database, "mo")
    for report in ({"reporter": "bo"}, {"reporter": "cy"}, {"reason": "spam"}, {"reason": "rude"}):
        case_id = file(database, post_id, "report", **report)
        review.decide_case(review.claim().id, APPROVE)
        assert file(database, post_id, "report", **report) == case_id
        assert review.claim() is None


def test_a_first_report_stops_a_decision_and_a_later_one_outlasts_it(database, moderator):
    [post_id] = send(database, HARMLESS)
    drain(database, moderator)
    review, page = reviewer(database, "mo"), seen(database, post_id)
    assert list(page.values()) == [NO_CASE]
    file(database, post_id, "report", reporter="bo")
    with pytest.raises(ConflictError, match="changed since"):
        review.decide(page, APPROVE)
    page = seen(database, post_id)
    file(database, post_id, "report", reporter="cy")
    review.decide(page, APPROVE)
    assert read(database, post_id).decision.decision == "approve"
    assert [each.reporter for each in review.claim().complaints if each.waiting] == ["cy"]


def test_a_saved_note_and_an_escalated_category_reach_the_decision_and_the_lists(database, lenient):
    [post_id] = send(database, INSULT)
    drain(database, lenient)
    reviewer(database, "mo").escalate(seen(database, post_id), "unsure", "gambling")
    assert [case.corrected_to for case in in_queue(database, category="gambling")] == ["gambling"]
    boss, reader = reviewer(database, "boss", "admin"), caller(database, "reader")
    for _ in range(2):
        boss.note([revision_id(database, post_id)], "a known tout")
    decide(boss, database, post_id, "remove", "spam")
    assert read(database, post_id).decision.note == "a known tout"
    log = listings.audit_page(database, reader, None, AuditFilters(post_id=post_id)).values()
    assert [(each.event, each.note, each.facts.get("category")) for each in log] == [
        ("remove", "", "spam"),
        ("note", "a known tout", None),
        ("escalate", "unsure", "gambling"),
    ]
    lists = [
        listings.browse(database, reader, Filters(category=c), None) for c in ("spam", "abuse")
    ]
    assert [len(lines) for lines, _ in lists] == [1, 0]
    decide(boss, database, post_id, "approve")
    assert read(database, post_id).decision.note is None


def test_a_corrected_category_stays_with_the_text_that_it_was_made_on(database, lenient):
    [post_id] = send(database, INSULT, external_id="1")
    decide(reviewer(database, "mo"), database, post_id, "approve", "self_harm")
    send(database, CHINESE_INSULT, external_id="1")
    drain(database, lenient)
    assert [case.corrected_to for case in in_queue(database, category="abuse")] == [None]
    assert read(database, post_id).earlier[0].decision.category == "self_harm"


def test_an_erased_post_keeps_its_appeal_and_takes_no_more_words(database, lenient):
    decided, appealed, flagged = send(database, INSULT, CHINESE_INSULT, INSULT * 2, author="ann")
    drain(database, lenient)
    review = reviewer(database, "mo")
    review.decide(seen(database, decided), replace(REMOVE, note=INSULT))
    file(database, appealed, "appeal", reason=CHINESE_INSULT)
    erase_author(database, "ann", None)
    assert read(database, decided).decision.note is None
    log = listings.audit_page(database, caller(database, "reader"), None)
    assert not any(entry.note for entry in log.values())
    for refused in (
        lambda: file(database, flagged, "report", reason=INSULT),
        lambda: review.note([revision_id(database, appealed)], INSULT),
        lambda: review.undo(revision_id(database, decided)),
    ):
        with pytest.raises(ConflictError):
            refused()
    [case] = iter(review.claim, None)
    assert (case.post_id, case.text, case.complaints[0].reason) == (appealed, "", "")


def test_a_removal_for_what_was_reported_teaches_nothing_of_a_harmless_edit(database, lenient):
    [post_id] = send(database, INSULT, external_id="1")
    file(database, post_id, "report")
    send(database, HARMLESS, external_id="1")
    drain(database, lenient)
    decide(reviewer(database, "mo"), database, post_id, "remove")
    [later] = send(database, HARMLESS)
    drain(database, lenient)
    assert read(database, later).verdict.action == "allow"
    assert list(reviewed_rows(database, None)) == []


def test_a_claim_does_not_decide_a_case_that_was_closed_and_opened_again(database, lenient):
    [post_id] = send(database, INSULT, external_id="1")
    drain(database, lenient)
    case = (review := reviewer(database, "mo")).claim()
    send(database, HARMLESS, external_id="1")
    drain(database, lenient)
    file(database, post_id, "report")
    with pytest.raises(ConflictError, match="changed since"):
        review.decide_case(case.id, REMOVE)
    assert reviewer(database, "other").claim().id == case.id


def test_a_case_that_changes_under_a_claim_is_refused_and_handed_out_again(database, lenient):
    [post_id] = send(database, INSULT)
    drain(database, lenient)
    review = reviewer(database, "mo")
    case = review.claim()
    file(database, post_id, "appeal", reason="a quotation")
    with pytest.raises(ConflictError, match="changed since"):
        review.decide_case(case.id, REMOVE)
    assert reviewer(database, "other").claim() is None
    assert [each.reason for each in review.claim().complaints] == ["a quotation"]
    assert review.decide_case(case.id, APPROVE).decision == "approve"
