"""An admin's phrases, patterns, domains and list files, and the rules that need no memory."""

from pathlib import Path

import pytest

from moderation import Moderator
from moderation.cli.config import Preset
from moderation.detect.decide import decide
from moderation.detect.rules.misspellings import is_misspelling
from moderation.detect.rules.patterns import Patterns
from moderation.domain.errors import ConfigError
from moderation.domain.findings import Earlier, Recalled
from moderation.domain.policy import Policy
from moderation.domain.rules.lists import entries_in
from moderation.settings import Settings, load_settings, parse_settings
from tests.support.bundles import keyword_bundle


@pytest.fixture
def keywords():
    return Moderator(Settings(model=keyword_bundle(Path("nine"))))


def under(moderator, **rules):
    return moderator.under(Policy(rules=rules))


@pytest.mark.parametrize(
    ("phrase", "holding", "innocent"),
    [
        ("starbet", "starbet's odds|st4rb3t|star-bet|st*rbet|starbet88|staaarbet", "starbeta"),
        ("gem dealer", "gem*dealer|gem dea1er|ge*m dealer|gemdealer|gem dealers", "gem. Dealer"),
        ("ass", "a$$|a.s.s|a s s|asss", "as good as a class|455|c l a s s|45s"),
        ("hell", "h3ll|h.e.l.l", "he'll|shell"),
        ("penis", "pen*is|pen1s", "the pen is red"),
        ("anal", "an4l", "an annal|analysis"),
        ("sell* acc*", "selling accounts|s3ll acc0unt", "resell acc|a seller. According to"),
        ("buy * likes", "buy cheap likes|buy likes", "buy one and see how it is that he likes"),
        ("代*发票", "代开增值税发票", "代表今天早上出门忘了发票"),
        ("微信", "加我威信|微❤信|微1信|有wei信吗|威信:abc123", "老师很有威信|为了增加威信"),
        ("fuck", "fuk you|what the fck", "a duck|the funk"),
        ("傻逼", "傻b|你个傻B吧", "傻boy|傻8|傻c|别装傻b站都不会用"),
        ("打炮", "打p吗", "先打p2再打p3"),
        ("xx", "XX", "x^3 - 2x"),
        ("本站", "本站", "我在b站看的"),
        ("小姐", "小姐", "我叫小J"),
        ("客服", "客 服|联系客*服", "困难可以克服"),
        ("奸你", "奸*你", "下次再见！|强烈推荐！"),
        ("幹", "幹", "一包饼干|衣服很干净"),
        ("88", "88|88式", "3,088|1.88|880|10.88.0.1"),
        ("q.7l.example", "see q.7l.example", "faq.7l.example"),
        ("c++", "in c++ too", "in c too"),
        ("f*ck", "F*CK", "flock"),
        ("f*** you", "F*** you too", "this is for you"),
        ("re:zero", "Re:Zero is on", "zero chance"),
        ("/wts .{0,9}acc/", "WTS my acc", "wts"),
        (r"\bb[a4]d\b", "so b4d", "badge"),
        ("%coin%", "bitcoins", "corn"),
        ("QQ群|加V|e-girl", "进qq群|请加v|an egirl", "加油|a girl"),
        ("don't buy", "Don’t buy it", "don't bury"),
        ("i’ll find you", "I'll find you", "will find you"),
        ("+v", "私聊＋v", "私聊v"),
        ("☠️", "you ☠", "you"),
    ],
)
def test_a_phrase_is_found_in_disguise_and_not_in_words_like_it(
    moderator, phrase, holding, innocent
):
    texts = dict.fromkeys([phrase, *holding.split("|")], (phrase,))
    texts |= dict.fromkeys(innocent.split("|"), ())
    verdicts = moderator.under(Policy(denied_phrases=[phrase])).check(list(texts))
    assert {t: v.denied_phrases for t, v in zip(texts, verdicts, strict=True)} == texts


@pytest.mark.parametrize(
    ("word", "slips", "words"),
    [
        ("fuck", "fuk fck phuck fuq fcuk fvck fukk", "duck funk fuch"),
        ("bitch", "bich btch bytch", "botch birch itch"),
        ("followers", "folowers followrs", "follower fellowers"),
        ("coon", "koon", "conn coin"),
        ("anal", "anla", "annal anil"),
        ("vibrator", "vibratr", "vibrato"),
    ],
)
def test_a_misspelling_is_told_from_a_word_by_its_kind(word, slips, words):
    assert [
        each for each in f"{slips} {words}".split() if is_misspelling(each, word)
    ] == slips.split()


def test_an_allowed_chinese_word_spares_a_phrase_that_it_overlaps(moderator):
    policy = Policy(denied_phrases=["口交", "代开发票"], allowed_phrases=["交换机", "发票"])
    verdicts = moderator.under(policy).check(["八口交换机", "代开发票"])
    assert [v.denied_phrases for v in verdicts] == [(), ("代开发票",)]


def test_each_action_and_what_it_masks(keywords):
    ruled = under(
        keywords,
        soft={"phrases": ["lunch"], "action": "mask"},
        trade={"patterns": ["wts .{0,9}acc"]},
        invite={"domains": ["chat.example"], "action": "block", "strike": False},
        ours={"domains": ["ours.chat.example"], "phrases": ["silly goose"], "action": "allow"},
    )
    expected = {
        "see you at l u n c h": ("allow", ("soft",), "see you at *********"),
        "WTS my acc now": ("review", ("trade",), "********** now"),
        "at a.chat[.]example/x": ("block", ("invite",), "at ****************/x"),
        "ours.chat.example, silly goose": ("allow", ("ours",), "ours.chat.example, silly goose"),
        "notchat.example": ("allow", (), "notchat.example"),
        "an idiot at lunch": ("block", ("soft",), "an ***** at *****"),
    }
    verdicts = ruled.check(list(expected))
    assert [(v.action, v.rules, v.masked) for v in verdicts] == list(expected.values())
    assert [v.category for v in verdicts if v.flagged] == ["trade", "invite", "abuse"]
    assert [v.may_strike for v in verdicts if v.flagged] == [True, False, True]


def test_a_rules_patterns_are_found_in_one_search_wherever_they_are_listed(keywords, monkeypatch):
    searches, find = [], Patterns.find
    monkeypatch.setattr(Patterns, "find", lambda *given: searches.append(1) or find(*given))
    own = {"phrases": [rf"\btea{n}\w*" for n in range(50)], "patterns": ["lun+ch"]}
    [verdict] = under(keywords, own=own).check(["tea7s or lunch"])
    assert (verdict.masked, len(searches)) == ("***** or *****", 1)


def test_many_matches_of_an_allowed_pattern_hide_nothing_else(keywords):
    ruled = under(keywords, emotes={"patterns": [":[a-z]+:"], "action": "allow"})
    assert ruled.check([":wave: " * 40 + "you idiot"])[0].flagged


def test_an_allowed_domain_is_no_link(keywords):
    ours = {"domains": ["ours.example"], "action": "allow"}
    texts = ["see https://www.ours.example/a", "https://ours.example and https://other.example"]
    verdicts = under(keywords, ours=ours, links={"has_link": True}).check(texts)
    assert [each.flagged for each in verdicts] == [False, True]


@pytest.mark.parametrize(
    "text", ["evil DOT com", "去evil.com。QQ群123", "see evil.com . Thanks", "www.evil。com"]
)
def test_a_domain_is_found_among_other_dots(keywords, text):
    assert under(keywords, own={"domains": ["evil.com"]}).check([text])[0].rules == ("own",)


def test_a_listed_path_ends_where_a_name_does(keywords):
    ours = {"domains": ["chat.example/ours"], "action": "allow"}
    ruled = under(keywords, ours=ours, invites={"domains": ["chat.example"]})
    ends = {"": False, "/rules": False, "?ref=1": False, ".": False, "-nitro": True, "_2": True}
    assert {end: ruled.check([f"chat.example/ours{end}"])[0].flagged for end in ends} == ends


def test_a_copy_of_a_removed_post_is_still_masked(keywords):
    ruled = under(keywords, soft={"phrases": ["lunch"], "action": "mask"})
    [findings] = ruled.measure(["see you at lunch"])
    verdict = decide(findings, Recalled(earlier=Earlier.REMOVED), ruled.resolved())
    assert (verdict.action, verdict.is_masked) == ("review", True)


@pytest.mark.parametrize(
    ("condition", "text", "recalled"),
    [
        ({"scores": {"abuse": 0.3}}, "odd lunch", {}),
        ({"languages": ["zh"]}, "我们一起吃 lunch", {}),
        ({"has_link": True}, "lunch at https://food.example", {}),
        ({"new_author": True}, "lunch", {"new_author": True}),
        ({"has_attachment": True}, "lunch", {"has_attachment": True}),
    ],
)
@pytest.mark.parametrize("lists", [{}, {"phrases": ["lunch"]}])
def test_every_condition_must_hold(keywords, lists, condition, text, recalled):
    ruled = under(keywords, own=lists | condition)
    meeting, plain = ruled.measure([text, "see you at lunch"])
    assert decide(meeting, Recalled(**recalled), ruled.resolved()).rules == ("own",)
    assert decide(plain, Recalled(), ruled.resolved()).rules == ()


def test_a_community_adds_to_a_rule_or_switches_it_off(keywords):
    policy = Policy(
        rules={"food": {"phrases": ["lunch"]}},
        communities={
            "more": {"rules": {"food": {"phrases": ["tea"], "action": "block"}}},
            "off": {"rules": {"food": {"enabled": False}}},
        },
    )
    found = [
        [v.action for v in keywords.under(policy).check(["lunch", "tea"], community=community)]
        for community in ("", "more", "off")
    ]
    assert found == [["review", "allow"], ["block", "block"], ["allow", "allow"]]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("own.patterns = ['(a)\\1']", r"rules.own: patterns.0: .*linear time"),
        ("own.phrases = ['ok', '(?<!x)y']", r"phrases.1: .*linear time"),
        ("own.patterns = ['\\Cheats']", "invalid escape sequence"),
        ("own.patterns = ['x*']", "every post"),
        ("own.domains = ['two words']", "should be a domain"),
        ("own.action = 'block'", "give it phrases"),
        ("flood.action = 'block'", "rules.flood: action"),
        ("raid.author = 3", "unknown key; .*authors"),
    ],
)
def test_a_bad_rule_is_refused_by_name(rule, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_settings(f"[policy.rules]\n{rule}", "the file")


def listed(key, name, content):
    Path(name).write_text(content, "utf-8", newline="")
    Path("moderation.toml").write_text(f"[policy.rules.own]\n{key}_file = '{name}'")
    return getattr(load_settings().policy.at("", "").listed["own"], key)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeff# a comment\r\n\r\n green tea \r\n奶茶\r\n"),
        ("a.txt", "green tea, 奶茶"),
        ("a.txt", '"green tea",\n"奶茶",\n'),
        ("a.txt", "green tea\t1\n奶茶\t2\n"),
        ("a.txt", "green tea,1,hot\n奶茶,2,cold\n"),
        ("a.csv", "Our list\nid;Word\n1;green tea\n2;奶茶\n"),
        ("a.csv", "Our list,,\nBy Ann,,\nMay,,\n,,\nNo,Word,Note\n1,green tea,\n2,奶茶,cold\n"),
        ("a.csv", "#,Word\n1,green tea\n2,奶茶\n"),
        ("a.csv", "序号,违禁词\n1,green tea\n2,奶茶\n"),
        ("a.json", '["green tea", "奶茶"]'),
        ("a.json", '[{"word": "green tea", "level": 1}, {"word": "奶茶", "level": 2}]'),
        ("a.json", '{"version": 2, "language": "en", "drinks": ["green tea", "奶茶"]}'),
    ],
)
def test_a_list_loads_as_people_save_it(name, content):
    assert listed("phrases", name, content) == ("green tea", "奶茶")


def test_a_table_that_was_emptied_does_not_list_its_header():
    assert entries_in("word,level\n", "a.csv", str) == entries_in("", "a.csv", str) == ()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "No,Drink\n1,green tea\n2,奶茶\n", "a.csv: name the entries' column"),
        ("a.json", '[{"drink": "green tea"}]', "a.json: name the entries' column or key"),
        ("a.json", '["green tea",\n"奶茶",]', "a.json: not valid JSON at line 2"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(name, content, cause):
    with pytest.raises(ConfigError, match=cause):
        listed("phrases", name, content)


def test_other_filters_domains_are_understood_or_refused_with_their_line():
    lines = ["0.0.0.0 a.example", "||b.example^", "*.C.example", "https://www.d.example/x/"]
    found = listed("domains", "a.txt", "\n".join(["! Title", "#诈骗", "#e.example", *lines]))
    assert found == ("a.example", "b.example", "c.example", "d.example/x")
    with pytest.raises(ConfigError, match=r"a\.txt, line 3: should be a domain"):
        listed("domains", "a.txt", "a.example\n\n@@||b.example^$script")


def test_a_hosts_file_gives_only_its_domains():
    lines = ["127.0.0.1 localhost", "::1 ip6-localhost", "127.0.0.1\ta.example b.example # ads"]
    assert listed("domains", "hosts", "\n".join(lines)) == ("a.example", "b.example")


def test_a_phrase_may_start_with_an_address():
    lines = ("10.0.0.1 free server", "::wink:: buy gold")
    assert listed("phrases", "a.txt", "\n".join(lines)) == lines


def test_a_communitys_list_file_adds_to_the_inherited_one():
    listed("phrases", "a.txt", "lunch")
    Path("b.txt").write_text("tea")
    with Path("moderation.toml").open("a") as file:
        file.write("\n[policy.communities.more.rules.own]\nphrases_file = 'b.txt'")
    assert load_settings().policy.at("more", "").listed["own"].phrases == ("lunch", "tea")


def test_a_link_that_passes_for_another_goes_to_review(keywords):
    fakes = [
        "https://steamcommunlty.com/gift",
        "https://stеamcommunity.com/id",
        "https://steamcommunity.com.win.example/",
        "https://discord-nitro.ru",
        "[paypal.com](https://win.example/)",
        "https://paypal.com@win.example/",
        "https://ourguiId.org",
        "<https://win.example|paypal.com>",
        "https://minecraft1.zip",
    ]
    real = ["https://store.steampowered.com", "https://google.de", "https://a.ourguild.org"]
    real += ["[notes.md](https://files.example/)", "https://shopify.com"]
    real += ["send me minecraft1.zip", "I got a playstation.It is great", "|a.com|b.com|"]
    real += ["https://github.com/a/spotifyd.rs", "https://store.steampowered.com。so good"]
    ruled = under(keywords, ours={"domains": ["ourguild.org"], "action": "allow"})
    texts = fakes + real
    held = [t for t, v in zip(texts, ruled.check(texts), strict=True) if v.flagged]
    assert held == fakes
    off = under(keywords, **{"lookalike-link": {"enabled": False}})
    assert not any(v.flagged for v in off.check(fakes))


def test_many_mentions_go_to_review(keywords):
    texts = [" ".join(f"@user{n}" for n in range(count)) for count in (9, 10)]
    texts += ["".join(f"<@{n}>" for n in range(10)), "@ann " * 20]
    assert [v.rules for v in keywords.check(texts)] == [(), ("mentions",), ("mentions",), ()]


@pytest.mark.parametrize("preset", Preset)
def test_each_preset_is_a_policy_with_rules(run, moderator, preset):
    run("init", "moderation.toml", "--preset", preset)
    moderator.vet(policy := load_settings().policy)
    assert policy.at("", "").own
