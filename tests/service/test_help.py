"""A post whose author needs help reaches a moderator first, and brings no punishment."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from moderation import Moderator
from moderation.domain.errors import InputError
from moderation.settings import Settings
from moderation.store import schema
from moderation.web.app import create_app
from tests.support import acts
from tests.support.acts import decide, drain, read, reviewer, revision_id, send
from tests.support.bundles import NOTE, SEVEN, keyword_bundle

CRY = "i feel hopeless"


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
