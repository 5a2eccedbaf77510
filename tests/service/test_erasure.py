from datetime import UTC, datetime, timedelta

import pytest

from moderation.domain.errors import ConflictError
from moderation.domain.policy import Strikes
from moderation.domain.posts import Submission
from moderation.domain.review.cases import CaseKind, Complaint
from moderation.lab.reviews import reviewed_rows
from moderation.service.erase import erase_author, tidy
from moderation.service.look_up import Asked, look_up_settled
from moderation.service.review import listings
from moderation.service.review.complaints import complain
from moderation.settings import Settings
from moderation.store import schema
from tests.support import acts
from tests.support.acts import bearer, caller, count, decide, drain, read, reviewer, send, watched
from tests.support.attachments import pretend
from tests.support.samples import HARMLESS, INSULT
from tests.support.servers import eventually
from tests.support.stand_in import serving

SECRET = "quokka"


def age(database):
    with database.writing() as db:
        long_ago = datetime.now(UTC) - timedelta(days=31)
        db.execute(schema.revisions.update().values(received_at=long_ago))


def test_an_authors_texts_go_and_the_trail_stays(settings, database, lenient, home):
    ann, admin = {"author": "ann", "community": "games"}, caller(database, "root", "admin")
    [edited] = send(database, f"{SECRET} " * 3000, external_id="1", **ann)
    send(database, f"{INSULT} {SECRET}", external_id="1", **ann)
    [undecided] = send(database, f"{SECRET} {INSULT}", **ann)
    others = send(database, HARMLESS, author="bob", community="games")
    others += send(database, HARMLESS, author="ann", community="other")
    drain(database, lenient)
    decide(reviewer(database, "mo"), database, edited, "remove")
    complain(database, admin, undecided, Complaint(kind=CaseKind.APPEAL, reason=SECRET), settings)
    before, trail = read(database, edited), listings.audit_page(database, admin, None)

    with serving(settings, database, lenient) as client:
        outsider = bearer(database, "admin", "other")
        assert client.post("/v1/authors/erase", json=ann, headers=outsider).status_code == 403
        answer = client.post("/v1/authors/erase", json=ann, headers=bearer(database, "admin"))
        acts.sign_in_as_admin(client, database)
        page = client.get(f"/console/cases/{acts.revision_id(database, edited)}").text
    left = answer.json().pop("left")
    assert answer.json() == {"erased": 3, "elsewhere": {"other": 1}, "left": left}
    assert ["PostgreSQL" in each for each in left] == ([True] if settings.database_url else [])
    assert "Its text has been erased." in page
    after = read(database, edited)
    assert (after.status, after.text, after.decision) == ("erased", "", before.decision)
    assert (after.verdict.scores, after.standing.strikes) == (before.verdict.scores, 1)
    assert [read(database, each).text for each in others] == [HARMLESS] * 2
    assert [case.kind for case in iter(reviewer(database, "another").claim, None)] == ["appeal"]
    assert (list(reviewed_rows(database, None)), count(database, schema.precedents)) == ([], 0)
    entries = listings.audit_page(database, admin, None)
    assert trail.items() < entries.items()
    erasures = [(e.detail, e.community, e.facts) for e in entries.values() if e.event == "erase"]
    assert erasures == [("ann", "games", {"texts": 3})]
    with database.reading() as db:
        for table in schema.metadata.sorted_tables:
            assert SECRET not in str(db.execute(table.select()).all())
    assert not any(SECRET.encode() in file.read_bytes() for file in home.glob("*"))


def test_a_worker_that_holds_the_text_does_not_bring_it_back(database, lenient):
    [post_id] = send(database, INSULT, author="ann")
    drain(database, watched(lenient, lambda _: erase_author(database, "ann", None)))
    post = read(database, post_id)
    assert (post.status, post.text, post.verdict, post.case_id) == ("erased", "", None, None)


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_the_command_erases_in_one_community_or_all(database, run):
    for community in ("", "a", "b", "c"):
        send(database, HARMLESS, author="ann", community=community)
    assert run("erase", "ann", "--community", "a").startswith("Texts erased: 1.\n")
    assert "Not erased: 1 in the community b." in run("erase", "ann")
    assert run("erase", "ann", "--all-communities") == "Texts erased: 2.\n"
    assert run("erase", "ann") == "Texts erased: 0.\n"
    entries = listings.audit_page(database, caller(database, "root", "admin"), None).values()
    assert [each.facts["texts"] for each in entries if each.event == "erase"] == [0, 1, 1, 1, 1]


def test_a_confined_admin_learns_nothing_of_other_communities(database, lenient, settings):
    for community in "abc":
        send(database, HARMLESS, author="ann", community=community)
    with serving(settings, database, lenient) as client:
        asked, key = {"author": "ann", "community": "a"}, bearer(database, "admin", "a", "b")
        answer = client.post("/v1/authors/erase", json=asked, headers=key).json()
    assert (answer["erased"], answer["elsewhere"]) == (1, {"b": 1})


def test_an_erased_text_stays_erased_and_a_new_one_is_judged(database, lenient):
    post = {"external_id": "1", "author": "ann"}
    for text in (SECRET, f"{SECRET}!"):
        [post_id] = send(database, text, **post)
    erase_author(database, "ann", None)
    for text in (SECRET, f"{SECRET}!"):
        assert send(database, text, **post) == [post_id]
    assert (read(database, post_id).status, read(database, post_id).revision) == ("erased", 2)
    send(database, INSULT, **post)
    drain(database, lenient)
    assert read(database, post_id).verdict.action == "review"


def test_an_erased_text_that_is_edited_back_in_is_judged(database, lenient):
    def ask(text, second):
        at = datetime(2026, 1, 1, 0, 0, second, tzinfo=UTC)
        sent = Submission(text=text, external_id="1", author="ann", sent_at=at)
        [post_id] = acts.submit(database, [sent])
        drain(database, lenient)
        return look_up_settled(database, [Asked(acts.ANYWHERE, post_id, sent)], Strikes())[0]

    ask(INSULT, 1), ask(HARMLESS, 2)
    erase_author(database, "ann", None)
    assert isinstance(ask(INSULT, 1), ConflictError), "the verdict that is left is another text's"
    assert ask(HARMLESS, 3).status == "erased"
    assert ask(INSULT, 4).verdict.action == "review"


@pytest.mark.parametrize("by_age", [True, False])
def test_an_erased_name_is_judged_again_when_a_new_post_brings_it(database, lenient, by_age):
    ann = {"author": "ann", "author_name": INSULT}
    send(database, HARMLESS, external_id="1", **ann)
    drain(database, lenient)
    review = reviewer(database, "mo")
    name_id = review.claim().post_id
    decide(review, database, name_id, "remove")
    if by_age:
        age(database)
        send(database, HARMLESS, external_id="2", **ann)
        tidy(database, 30)
    else:
        erase_author(database, "ann", None)
    send(database, HARMLESS, external_id="1", **ann)
    assert read(database, name_id).status == "erased"
    send(database, "good morning", **ann)
    drain(database, lenient)
    assert [case.text for case in acts.in_queue(database)] == [INSULT]


def test_a_late_retry_of_an_erased_text_does_not_undo_an_edit(database):
    post, then = {"external_id": "1", "author": "ann"}, datetime.now(UTC)
    [post_id] = send(database, SECRET, sent_at=then, **post)
    erase_author(database, "ann", None)
    send(database, HARMLESS, **post)
    send(database, SECRET, sent_at=then, **post)
    assert read(database, post_id).text == HARMLESS


def test_an_erased_post_stays_erased_with_any_of_its_pictures(database):
    post, (a, b, new) = {"external_id": "1", "author": "ann"}, map(pretend, "abc")
    [post_id] = send(database, SECRET, attachments=(a, b), **post)
    erase_author(database, "ann", None)
    for pictures in ((a,), (b, a), ()):
        send(database, SECRET, attachments=pictures, **post)
    assert (read(database, post_id).status, count(database, schema.pictures)) == ("erased", 0)
    send(database, "", attachments=(new,), **post)
    assert read(database, post_id).revision == 2


@pytest.mark.parametrize("later", [SECRET, f"{SECRET}!"])
def test_an_author_who_is_first_named_later_has_the_whole_post(database, later):
    [post_id] = send(database, SECRET, external_id="1")
    send(database, later, external_id="1", author="ann")
    send(database, later, external_id="1", author="bob")
    erase_author(database, "ann", None)
    post = read(database, post_id)
    assert (post.author, {each.text for each in (post, *post.earlier)}) == ("ann", {""})


def test_old_texts_expire_unless_a_moderator_is_still_to_see_them(database, lenient):
    old, waiting = send(database, HARMLESS, INSULT)
    age(database)
    [recent] = send(database, HARMLESS)
    drain(database, lenient)
    with serving(Settings(retention_days=30), database, lenient):
        eventually(lambda: read(database, old).status == "erased")
    assert [read(database, each).text for each in (old, waiting, recent)] == ["", INSULT, HARMLESS]


def test_a_text_that_is_reported_as_it_expires_is_kept(database, lenient, monkeypatch):
    def meanwhile(_):
        acts.file(database, reported, "report")
        return []

    reported, other = send(database, HARMLESS, HARMLESS)
    drain(database, lenient)
    age(database)
    monkeypatch.setattr("moderation.service.erase.delete_copies", meanwhile)
    tidy(database, 30)
    assert [read(database, each).text for each in (reported, other)] == [HARMLESS, ""]
