"""Floods, raids, split insults and retries."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from string import ascii_lowercase

import pytest
import sqlalchemy as sa

from moderation import Moderator
from moderation.domain.policy import Policy
from moderation.domain.posts import Submission
from moderation.lab.reviews import reviewed_rows
from moderation.service.erase import erase_author
from moderation.service.judge.batch import Judge
from moderation.service.models.live import ActiveModels
from moderation.service.policy.backtest import backtest
from moderation.service.policy.suggest import Goal
from moderation.settings import Settings
from moderation.store import schema
from moderation.store.judge import recent
from tests.support.acts import decide, drain, read, reviewer, submit
from tests.support.bundles import keyword_bundle

START = datetime.now(UTC) - timedelta(hours=3)
LINES = ["this channel is over, everyone leave", "这个直播间完蛋了大家快跑"]


@pytest.fixture
def keywords():
    policy = {"denied_phrases": ["jump off a cliff", "滚出这个群"]}
    return Moderator(Settings(model=keyword_bundle(Path("nine")), policy=policy))


def at(seconds, author, text, **more):
    return Submission(text=text, author=author, sent_at=START + timedelta(seconds=seconds), **more)


def rules_of(database, moderator, posts, **queue):
    ids = submit(database, posts)
    drain(database, moderator, **queue)
    with database.reading() as db:
        query = sa.select(schema.revisions.c.post_id, schema.verdicts.c.rules).join(schema.verdicts)
        found = dict(db.execute(query).all())
    return [" ".join(found[post_id]) for post_id in ids]


def waves(database):
    with database.reading() as db:
        return set(db.scalars(sa.select(schema.cases.c.wave)))


def remark(rng):
    return " ".join("".join(rng.choices(ascii_lowercase, k=5)) for _ in range(4))


@pytest.mark.parametrize("line", LINES)
def test_a_flood_is_one_wave_and_costs_others_nothing(database, keywords, line):
    flood = [at(3 * n, "ann", f"{line} {n}") for n in range(8)]
    others = [at(30, "bob", line), at(31, "ann", "see you at lunch"), at(900, "ann", line)]
    assert rules_of(database, keywords, flood + others) == [""] * 4 + ["flood"] * 4 + [""] * 3
    assert waves(database) == {"flood ann"}


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("line", "last"),
    [
        ("https://forum.example.org/topics/{}", ""),
        ("this one https://video.example.org/watch?v={}", ""),
        ("看这个 https://video.example.org/av{}", ""),
        ("https://forum.example.org/topics/1#{}", "flood"),
        ("https://shop{}.example.org/offer", "flood"),
        ("come and see my channel https://video.example.org/{}", "flood"),
    ],
)
def test_other_pages_make_no_flood_unless_the_words_beside_them_do(database, keywords, line, last):
    posts = [at(20 * n, "ann", line.format(n)) for n in range(5)]
    assert rules_of(database, keywords, posts) == [""] * 4 + [last]


@pytest.mark.parametrize("line", LINES)
def test_a_raid_is_one_wave_and_a_cheer_is_none(database, keywords, line):
    cheer = [at(n / 4, f"fan{n}", "666") for n in range(40)]
    raid = [at(10 + n, f"raider{n}", line + "!" * n) for n in range(12)]
    assert rules_of(database, keywords, cheer + raid) == [""] * 49 + ["raid"] * 3
    assert waves(database) == {"raid"}


def test_judges_that_take_turns_each_see_the_whole_raid(database, keywords):
    judges = [Judge(database, lambda: ActiveModels(keywords), Settings()) for _ in range(2)]
    ids = []
    for n in range(12):
        ids += submit(database, [at(n, f"raider{n}", LINES[0])])
        judges[n % 2].batch()
    assert [read(database, each).verdict.rules for each in ids] == [()] * 9 + [("raid",)] * 3


def test_what_a_judge_has_read_of_a_crowd_is_soon_read_again(database, keywords, monkeypatch):
    monkeypatch.setattr(recent, "_KEPT_SECONDS", -1)
    judge = Judge(database, lambda: ActiveModels(keywords), Settings())
    submit(database, [at(n, f"raider{n}", LINES[0]) for n in range(9)])
    judge.batch()
    erase_author(database, "raider0", None, "admin", None)
    [tenth] = submit(database, [at(9, "raider9", LINES[0])])
    judge.batch()
    assert read(database, tenth).verdict.rules == ()


def test_a_surge_of_newcomers_is_a_raid_unless_everyone_is_new(database, keywords):
    rng = Random(0)
    first_day = [at(n, f"a{n}", remark(rng), community="new") for n in range(150)]
    assert not any(rules_of(database, keywords, first_day))
    usual = [at(10 * n, f"a{n % 8}", remark(rng)) for n in range(50)]
    surge = [at(600 + n, f"b{n}", remark(rng)) for n in range(30)]
    assert rules_of(database, keywords, usual + surge) == [""] * 74 + ["raid"] * 6


@pytest.mark.parametrize("parts", [["jump", "off a", "cliff"], ["滚", "出这", "个群"]])
def test_an_authors_consecutive_posts_are_read_together(database, keywords, parts):
    split = [at(3 * n, "ann", text) for n, text in enumerate([*parts, "lol"])]
    apart = [at(60 * n, "bob", text) for n, text in enumerate(parts)]
    shared = [at(n, f"c{n}", text) for n, text in enumerate(parts)]
    assert rules_of(database, keywords, split + apart + shared) == ["", "", "split"] + [""] * 7


def test_a_respelling_is_held_for_an_hour_and_only_its_authors(database, keywords):
    posts = [
        at(0, "ann", "you are an idiot"),
        at(30, "ann", "you are an idyot"),
        at(60, "bob", "you are an idyot"),
        at(90, "ann", "see you at lunch"),
        at(3000, "ann", "yuo are an 1d10d"),
        at(9000, "ann", "you are an idyot"),
    ]
    assert rules_of(database, keywords, posts) == ["", "retry", "", "", "retry", ""]


def test_the_same_letters_in_another_order_are_a_respelling(database, keywords):
    posts = [at(0, "ann", "idiot"), at(30, "ann", "toidi"), at(60, "ann", "toast")]
    assert rules_of(database, keywords, posts) == ["", "retry", ""]


def test_a_long_post_that_holds_most_of_a_short_insult_is_no_respelling(database, keywords):
    posts = [at(0, "ann", "idiot"), at(30, "ann", "I don't believe you can pass it a directory")]
    assert rules_of(database, keywords, posts) == ["", ""]


@pytest.mark.parametrize(
    ("first", "second", "rules"),
    [
        ("what the fuck is going on with the server", "what is going on with the server", ""),
        ("这个游戏真他妈好玩", "这个游戏真好玩", ""),
        ("这里可以代开发票", "这里可以代发票", "retry"),
    ],
)
def test_taking_the_words_out_is_no_respelling(database, moderator, first, second, rules):
    strict = moderator.under(Policy(denied_phrases=["fuck", "他妈", "代开发票"]))
    posts = [at(0, "ann", first), at(30, "ann", second)]
    assert rules_of(database, strict, posts) == ["", rules]


def test_an_animated_emote_is_a_cheer(database, keywords):
    cheers = [at(n, f"fan{n}", "<a:catJAM:739512384712938471>") for n in range(12)]
    assert rules_of(database, keywords, cheers) == [""] * 12


def test_no_retry_follows_an_approved_post_or_a_cry_for_help(database, keywords):
    [silly, _] = submit(database, [at(0, "ann", "you are silly"), at(0, "bob", "i feel hopeless")])
    drain(database, keywords)
    decide(reviewer(database, "mo"), database, silly, "approve")
    again = [at(30, "ann", "you are sily"), at(30, "bob", "i feel hopeles")]
    assert rules_of(database, keywords, again) == ["", ""]


@pytest.mark.parametrize(
    ("before", "after"), [([], ["approve"]), (["approve"], []), (["approve"], ["remove"])]
)
def test_a_backtest_knows_only_the_decisions_before_each_verdict(database, keywords, before, after):
    [silly] = submit(database, [at(0, "ann", "you are silly")])
    drain(database, keywords)
    review = reviewer(database, "boss", "admin")
    for outcome in before:
        decide(review, database, silly, outcome)
    rules = rules_of(database, keywords, [at(30, "ann", "you are sily")])
    for outcome in after:
        decide(review, database, silly, outcome)
    candidate = Policy(denied_phrases=["pineapple"])
    found = backtest(database, keywords, candidate, communities=None, days=1, goal=Goal())
    assert (rules, found.reread, found.changes) == (["" if before else "retry"], 2, {})


def evening(community):
    posts = [at(n, "ann", LINES[0], community=community) for n in range(6)]
    posts += [at(n, f"r{n}", LINES[1], community=community) for n in range(11)]
    texts = ["you are an idiot", "you are an idyot", "well now, that is all", "jump off", "a cliff"]
    return posts + [at(9 * n, "bob", text, community=community) for n, text in enumerate(texts)]


def test_the_order_of_judging_and_a_backtest_change_nothing(database, keywords):
    in_order = rules_of(database, keywords, evening("one"))
    assert set(in_order) == {"", "flood", "raid", "retry", "split"}
    ids = submit(database, evening("two"))
    for post_id in reversed(ids):
        Judge(database, lambda: ActiveModels(keywords), Settings()).batch(only=[post_id])
    assert [" ".join(read(database, each).verdict.rules) for each in ids] == in_order

    def changes(**rules):
        candidate = Policy(**keywords.policy.written(), rules=rules)
        return backtest(
            database, keywords, candidate, communities=("one",), days=1, goal=Goal()
        ).changes

    assert changes() == {}
    assert changes(flood={"copies": 3}) == {"allow to review": 2}
    assert changes(retry={"enabled": False}, split={"enabled": False}) == {"review to allow": 2}


def test_neither_a_flood_nor_a_spared_cry_for_help_is_a_training_row(database, keywords):
    posts = [at(n, "ann", LINES[0]) for n in range(5)]
    posts += [at(0, "bob", "i feel hopeless"), at(0, "cyd", "you are silly")]
    *_, flood, cry, insult = submit(database, posts)
    drain(database, keywords)
    review = reviewer(database, "mo")
    for post_id, outcome in ((flood, "remove"), (cry, "approve"), (insult, "remove")):
        decide(review, database, post_id, outcome)
    assert [row.text for row in reviewed_rows(database, None)] == ["you are silly"]


def test_a_rule_that_does_not_strike_and_an_author_who_is_new(database, keywords):
    rule = {"phrases": ["lunch"], "new_author": True, "action": "block", "strike": False}
    posts = [at(-200_000, "old", "it is"), at(0, "old", "lunch"), at(0, "new", "lunch")]
    ids = submit(database, posts)
    drain(database, keywords.under(Policy(rules={"food": rule})))
    found = [read(database, each) for each in ids[1:]]
    assert [(p.verdict.action, p.standing.strikes) for p in found] == [("allow", 0), ("block", 0)]
    assert found[1].verdict.masked == "*****"


def test_what_a_judge_keeps_of_a_crowd_equals_a_fresh_reading(database):
    rng, kept = Random(0), recent.Chatters()
    submit(database, [at(n, f"a{n}", remark(rng), community=rng.choice("xy")) for n in range(60)])
    with database.reading() as db:
        for _ in range(80):
            first = rng.randint(1, 60)
            asked = db, rng.choice("xyz"), first, first + rng.randint(0, 9), rng.randint(4, 6)
            assert kept.of(*asked) == recent.Chatters().of(*asked)
