from datetime import UTC, datetime, timedelta

import pytest

from moderation.domain.review.cases import CaseKind, Complaint
from moderation.lab.reviews import reviewed_rows
from moderation.service.erase import erase_author
from moderation.service.review import listings
from moderation.service.review.complaints import complain
from moderation.settings import Settings
from moderation.store import schema
from tests.support import acts
from tests.support.acts import bearer, caller, count, decide, drain, read, reviewer, send, watched
from tests.support.samples import HARMLESS, INSULT
from tests.support.servers import eventually
from tests.support.stand_in import serving

SECRET = "quokka"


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
    assert answer.json() == {"erased": 3}
    assert "Its text has been erased." in page
    after = read(database, edited)
    assert (after.status, after.text, after.decision) == ("erased", "", before.decision)
    assert (after.verdict.scores, after.standing.strikes) == (before.verdict.scores, 1)
    assert [read(database, each).text for each in others] == [HARMLESS] * 2
    assert [case.kind for case in iter(reviewer(database, "another").claim, None)] == ["appeal"]
    assert (list(reviewed_rows(database, None)), count(database, schema.precedents)) == ([], 0)
    entries = listings.audit_page(database, admin, None)
    assert trail.items() < entries.items()
    assert ("erase", "ann") in [(entry.event, entry.detail) for entry in entries.values()]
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
    assert run("erase", "ann") == run("erase", "ann", "--community", "a") == "Texts erased: 1.\n"
    assert "--community" in run("erase", "ann")
    assert run("erase", "ann", "--all-communities") == "Texts erased: 2.\n"


def test_old_texts_expire_unless_a_moderator_is_still_to_see_them(database, lenient):
    old, waiting = send(database, HARMLESS, INSULT)
    with database.writing() as db:
        long_ago = datetime.now(UTC) - timedelta(days=31)
        db.execute(schema.revisions.update().values(received_at=long_ago))
    [recent] = send(database, HARMLESS)
    drain(database, lenient)
    with serving(Settings(retention_days=30), database, lenient):
        eventually(lambda: read(database, old).status == "erased")
    assert [read(database, each).text for each in (old, waiting, recent)] == ["", INSULT, HARMLESS]
