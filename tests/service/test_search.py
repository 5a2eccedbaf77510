import pytest

from moderation.domain.review.listings import Filters
from moderation.service.review import listings
from moderation.store.review import listings as stored_listings
from tests.support.acts import caller, drain, file, in_queue, send
from tests.support.samples import CHINESE_INSULT, INSULT


@pytest.fixture
def found(database):
    moderator = caller(database, "mo")
    return lambda **filters: listings.browse(database, moderator, Filters(**filters), None)[0]


def texts(lines):
    return [line.text for line in lines]


def test_lists_are_filtered_and_searched_through_disguises(database, lenient, found):
    send(database, INSULT, "100% sure", community="a", author="ann")
    send(database, CHINESE_INSULT, community="b")
    drain(database, lenient)
    assert texts(found(search="IDIOT")) == texts(found(author="ann", action="review")) == [INSULT]
    assert texts(in_queue(database, search="IDIOT")) == [INSULT]
    assert texts(found(search="%")) == texts(found(action="allow")) == ["100% sure"]
    assert texts(found(community="b", category="abuse")) == [CHINESE_INSULT]


def test_search_overlooks_spacing_case_accents_script_and_homophones(database, found):
    wanted = {
        "lunch ": "see you at lunch",
        "沙比": "真是个煞笔",
        "台湾": "我在臺灣",
        "crème": "CRÈME BRÛLÉE",
        "ＷＩＤＥ  gap": "a wide\ngap",
    }
    send(database, *wanted.values(), "吃沙冰", "shabi taiwan")
    assert {s: texts(found(search=s)) for s in wanted} == {s: [t] for s, t in wanted.items()}


def test_a_post_is_found_by_either_id_however_old_with_its_earlier_text_marked(
    database, found, monkeypatch
):
    monkeypatch.setattr(stored_listings, "SEARCHED_AT_ONCE", 2)
    [post_id, _] = send(database, "first", "second", external_id="msg-7")
    send(database, "later", "and later", "see msg-7")
    assert [(each.text, each.outdated) for each in found(search=post_id)] == [
        ("second", False),
        ("first", True),
    ]
    assert texts(found(search="msg-7")) == ["second", "first", "see msg-7"]


def test_the_queue_is_searched_by_each_posts_latest_text_as_restored(database, lenient):
    [post_id] = send(database, "good morning", external_id="1")
    file(database, post_id, "report")
    assert texts(in_queue(database, search="morning")) == ["good morning"]
    send(database, INSULT, external_id="1")
    assert in_queue(database, search="morning") == []
    drain(database, lenient)
    assert (
        texts(in_queue(database, search="idiot"))
        == texts(in_queue(database, search="1"))
        == [INSULT]
    )
