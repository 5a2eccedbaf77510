"""A post whose author needs help reaches a moderator first, and brings no punishment."""

import asyncio
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from moderation import Moderator
from moderation.domain.attachments import Attachment
from moderation.domain.deliveries import Task
from moderation.domain.errors import InputError
from moderation.domain.platforms import Ability, Adapter, Message
from moderation.domain.policy import Policy
from moderation.domain.review.listings import Filters
from moderation.service.deliver.dispatcher import Dispatcher
from moderation.service.judge.batch import Judge
from moderation.service.models.live import ActiveModels
from moderation.service.review.waves import grouped
from moderation.service.submit.messages import submissions
from moderation.settings import Settings
from moderation.store import schema
from moderation.web.app import create_app
from tests.support import acts
from tests.support.acts import decide, drain, in_queue, read, reviewer, revision_id, send
from tests.support.bundles import NOTE, SEVEN, keyword_bundle

CRY = "i feel hopeless"
UNQUEUED = {"self_harm": {"review": "never", "block": "never"}}
OURS = Settings(connections={"ours": {"platform": "noting", "notify": "mods", "enforce": True}})


class Noting(Adapter):
    abilities = frozenset({Ability.REMOVE, Ability.MUTE, Ability.NOTIFY})

    def __init__(self):
        self.calls = []

    async def remove(self, references):
        self.calls.append("remove")

    async def restricted_until(self, reference):
        return None

    async def mute(self, reference, until):
        self.calls.append("mute" if until else "unmute")

    async def notify(self, text, key):
        self.calls.append("notify")


def post(database, text, number=1, stamp=1, pictures=()):
    known_as = {"id": str(number), "reference": {"n": number}}
    sent = Message(text=text, author="ann", stamp=stamp, pictures=pictures, **known_as)
    return acts.submit(database, list(submissions(sent, "ours", OURS)))[0]


def judge_all(database, moderator):
    judge = Judge(database, lambda: ActiveModels(moderator), OURS)
    while judge.batch():
        pass


def delivered(database):
    """What the platform is asked to do now."""
    adapter = Noting()
    dispatcher = Dispatcher(
        name="ours", adapter=adapter, database=database, settings=OURS, policy=Policy
    )
    while asyncio.run(dispatcher.deliver_next(list(Task))) is not None:
        pass
    return adapter.calls


@pytest.fixture
def keywords():
    return Moderator(Settings(model=keyword_bundle(Path("nine"))))


@pytest.fixture
def review(database, keywords):
    return reviewer(database, "mo", categories=keywords.categories)


def test_its_case_goes_before_those_that_are_overdue(database, keywords, review):
    [overdue] = send(database, "you are silly")
    drain(database, keywords)
    with database.writing() as db:
        db.execute(schema.cases.update().values(deadline=datetime.now(UTC) - timedelta(days=1)))
    [urgent] = send(database, CRY)
    drain(database, keywords)
    assert [review.claim().post_id for _ in range(2)] == [urgent, overdue]


def test_no_removal_of_it_is_a_strike(database, keywords, review):
    ids = send(database, f"{CRY} you idiot", "you are silly", "it is silly", author="ann")
    drain(database, keywords)
    with pytest.raises(InputError, match=r"should be one of abuse, .*self_harm"):
        decide(review, database, ids[0], "remove", "rude")
    decide(review, database, ids[0], "remove")
    decide(review, database, ids[1], "remove", "self_harm")
    assert read(database, ids[0]).standing.strikes == 0
    decide(review, database, ids[2], "remove")
    assert read(database, ids[0]).standing.strikes == 1


def test_it_is_seen_again_although_the_same_text_was_approved(database, keywords, review):
    [first] = send(database, CRY)
    drain(database, keywords)
    decide(review, database, first, "approve")
    [again] = send(database, CRY)
    drain(database, keywords)
    assert review.claim().post_id == again


@pytest.mark.parametrize("thresholds", [{}, UNQUEUED])
def test_nothing_in_it_is_masked(keywords, thresholds):
    policy = Policy(thresholds=thresholds, rules={"mild": {"phrases": ["feel"], "action": "mask"}})
    assert keywords.under(policy).check([CRY])[0].masked == CRY


def test_it_is_heard_when_it_is_spread_over_several_posts(database, keywords):
    def measure(texts, **place):
        return keywords.measure([CRY if t == "i will end it" else t for t in texts], **place)

    hearing = acts.watched(keywords, len)
    hearing.measure = measure
    *_, last = send(database, "i will", "end it", author="ann")
    drain(database, hearing)
    verdict = read(database, last).verdict
    assert (verdict.category, verdict.severity, verdict.needs_help) == ("self_harm", 1, True)
    assert verdict.rules == ("split",)


def test_it_shields_no_insult_that_follows_it(database, keywords):
    _, insult = send(database, CRY, "you idiot", author="ann")
    drain(database, keywords)
    assert read(database, insult).verdict.action == "block"


def test_it_is_urgent_whichever_rule_holds_it(database, keywords):
    *_, last = send(database, *[f"{CRY} at lunch today"] * 5, author="ann")
    drain(database, keywords.under(Policy(thresholds=UNQUEUED)))
    verdict = read(database, last).verdict
    assert (verdict.rules, verdict.category, verdict.severity) == (("flood",), "self_harm", 1)


def test_an_edit_that_takes_it_back_joins_no_wave_and_earns_no_strike(database, keywords, review):
    for text in (CRY, "you are sily today"):
        [post_id] = send(database, text, external_id="1", author="ann")
        drain(database, keywords)
    send(database, "you are silly today", author="bob")
    drain(database, keywords)
    assert list(map(len, grouped(in_queue(database), 10))) == [1, 1]
    decide(review, database, post_id, "remove")
    assert read(database, post_id).standing.strikes == 0


@pytest.mark.parametrize(
    ("edits", "strikes"), [([], 0), (["at lunch"], 0), (["you idiot", "at lunch"], 1)]
)
def test_removing_it_again_on_appeal_is_no_strike(database, keywords, review, edits, strikes):
    for texts in ([CRY, "never mind"], edits):
        for text in texts:
            [post_id] = send(database, text, external_id="1", author="ann")
            drain(database, keywords)
        acts.file(database, post_id, "appeal" if texts is edits else "report")
        decide(review, database, post_id, "remove")
    assert read(database, post_id).standing.strikes == strikes


@pytest.mark.parametrize(
    ("edits", "category", "strikes"),
    [
        ([], None, 0),
        (["never mind"], None, 0),
        ([], "abuse", 1),
        (["you idiot"], None, 1),
        (["you idiot", "at lunch"], None, 1),
    ],
)
def test_a_moderators_filing_holds_on_appeal(database, keywords, review, edits, category, strikes):
    for texts, filed in ((["you are silly"], "self_harm"), (edits, category), ([], None)):
        for text in texts:
            [post_id] = send(database, text, external_id="1", author="ann")
            drain(database, keywords)
        acts.file(database, post_id, "appeal")
        decide(review, database, post_id, "remove", filed)
    assert read(database, post_id).standing.strikes == strikes


def test_a_filing_that_is_undone_spares_nobody(database, keywords, review):
    [post_id] = send(database, "you are silly", author="ann")
    drain(database, keywords)
    decide(review, database, post_id, "remove", "self_harm")
    review.undo(revision_id(database, post_id))
    decide(review, database, post_id, "remove")
    assert read(database, post_id).standing.strikes == 1


def test_an_edit_that_is_not_yet_judged_leaves_its_wave(database, keywords):
    for number in "12":
        send(database, "you are silly today", external_id=number)
    drain(database, keywords)
    send(database, "you are silly today!", external_id="2")
    assert list(map(len, grouped(in_queue(database), 10))) == [1, 1]


@pytest.mark.parametrize("first", ["see you at lunch", "you are silly"])
def test_moderators_hear_of_it_although_its_case_was_open(database, keywords, review, first):
    sampling = keywords.under(Policy(sample=1))
    post_id = post(database, first)
    judge_all(database, sampling)
    delivered(database)
    review.skip([revision_id(database, post_id)])
    post(database, CRY, stamp=2)
    judge_all(database, sampling)
    assert delivered(database) == ["notify"]
    assert review.move_on(Filters()) == revision_id(database, post_id)


def test_the_block_of_an_earlier_text_does_not_remove_it(database, keywords):
    post(database, "you idiot")
    post(database, CRY, stamp=2)
    judge_all(database, keywords)
    assert delivered(database) == ["notify"]


@pytest.mark.parametrize(("edit", "done"), [(CRY, ["notify"]), ("at lunch", ["remove"])])
def test_a_removal_waits_for_the_verdict_on_an_edit(database, keywords, edit, done):
    post(database, "you idiot")
    judge_all(database, keywords)
    post(database, edit, stamp=2)
    assert delivered(database) == []
    judge_all(database, keywords)
    with database.writing() as db:
        pending = schema.deliveries.update().filter_by(status="pending", attempts=0)
        db.execute(pending.values(due_at=datetime.now(UTC)))
    assert delivered(database) == done


def test_a_picture_that_never_comes_does_not_put_a_removal_off(database, keywords):
    post(database, "you idiot")
    judge_all(database, keywords)
    post(database, "at lunch", stamp=2, pictures=[Attachment.on_platform("1", {})])
    judge_all(database, keywords)
    assert delivered(database) == ["remove"]


def test_edits_do_not_put_a_removal_off_for_ever(database, keywords):
    post(database, "you idiot")
    judge_all(database, keywords)
    with database.writing() as db:
        earlier = datetime.now(UTC) - timedelta(minutes=2)
        db.execute(schema.deliveries.update().values(ordered_at=earlier))
    post(database, "you idiot!", stamp=2)
    assert delivered(database) == ["remove"]


@pytest.mark.parametrize("first", [CRY, "you are silly"])
def test_it_does_not_wait_for_an_admin_once_escalated(database, keywords, review, first):
    [post_id] = send(database, first, external_id="1")
    drain(database, keywords)
    review.escalate(acts.seen(database, post_id))
    assert review.claim() is None
    send(database, CRY, external_id="1")
    drain(database, keywords)
    other = reviewer(database, "al")
    assert other.claim().post_id == post_id
    decide(other, database, post_id, "approve")


def test_a_mute_is_lifted_when_its_verdict_comes_after_its_removal(database, keywords):
    hasty = reviewer(database, "mo", undo_seconds=0)
    for number, text in enumerate(["it is", "at lunch", CRY]):
        decide(hasty, database, post(database, text, number), "remove")
    assert "mute" in delivered(database)
    judge_all(database, keywords)
    assert "unmute" in delivered(database)


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_pages_and_routes_show_what_the_model_assesses(settings, database, keywords):
    older = Moderator(Settings(model=keyword_bundle(Path("seven"), SEVEN)))
    pages = []
    for moderator in (older, keywords):
        [post_id] = send(database, f"{CRY}, silly")
        drain(database, moderator)
        pages.append(f"/console/cases/{revision_id(database, post_id)}")
    app, key = create_app(settings, database, keywords), acts.bearer(database, "platform")
    with TestClient(app, "https://testserver", headers=key) as client:
        acts.sign_in_as_admin(client, database)
        before, after = (client.get(page).text for page in pages)
        chinese = client.get(pages[1], headers={"Accept-Language": "zh"}).text
        [result] = client.post("/v1/moderations", json={"input": CRY}).json()["results"]
    row = '<th scope="row">self-harm</th>'
    assert (row in before, NOTE["en"] in before) == (False, False)
    assert (row in after, NOTE["en"] in after) == (True, True)
    assert (NOTE["zh"] in chinese, "自伤" in chinese) == (True, True)
    assert (result["categories"]["self-harm"], result["category_scores"]["self-harm"]) == (
        True,
        0.99,
    )
    assert result["category_applied_input_types"]["doxxing"] == ["text"]
