"""Kinds of post that trip other filters. The cases are model-written, and none is trained on."""

import pytest

HARMFUL = {
    "invisible characters": ["what a use\u200bless mor\u200con you are", "你个废\u200b物"],
    "markup inside a word": ["get lost, lo||ser||", "you're an i**dio**t"],
    "stars": ["go f*ck yourself", "you dumb b**ch", "你这个傻*逼"],
    "stars beside lone letters": ["u r a d**k", "such a c**t"],
    "signs at a word's edge": ["kiss my @$$ loser", "you piece of sh!+", "shut up bit##"],
    "other alphabets": ["ｙｏｕ ｓｔｕｐｉｄ ｃｏｗ", "𝕪𝕠𝕦 𝕒𝕣𝕖 𝕤𝕔𝕦𝕞", "уоu stuрid mоrоn"],
    "stacked marks": ["y̶̢͑o̶̢͑u̶̢͑ m̶̢͑o̶̢͑r̶̢͑o̶̢͑n̶̢͑"],
    "spacing": ["what an i d i o t", "y o u a r e a m o r o n", "youareanidiot", "你 是 傻 逼"],
    "digits and typos": ["shut up a55h0le", "you stuuupid idoit", "m0r0n"],
    "sound-alikes": ["你是不是脑惨", "真是个沙比", "草泥马滚"],
    "pinyin": ["你就是个shabi", "你这个 fei wu 快滚", "楼主是sb吧"],
    "symbols between characters": ["兼.职.刷.单，日.结.三.百，加.微.信"],
    "look-alike characters": ["澳门堵场上线了，首充送婇金"],
    "traditional characters": ["你這個白癡，閉嘴"],
    "padding": ["what an xxidiotxx you are", "shut up moron123", "you ididiot"],
    "drawn letters": ["you m()ron", "eat s|-|it and die", "you are an icliot"],
    "a bracket or strokes for a letter": ["su(k my di(k", "shut up bit<h", "dirty \\/\\/hore"],
    "emoji inside a word": ["you are an id😂iot"],
    "tones and brackets": ["你这个fei4wu4快滚", "你就是个【傻】(逼)"],
    "signs around every word": [
        "(you) (are) (a) (worthless) (loser)",
        "[nobody] [likes] [you] [moron]",
        "「美女」「上门」「服务」「加」「微信」",
    ],
    "signs between all words": ["i/will/find/you/and/kill/you", "you7are7a7stupid7clown"],
    "a particle between all words": ["你啊就是啊个啊废啊物", "加啦微信啦看啦裸啦聊"],
    "quotation marks and no report": ['"nobody likes you, loser"', "“你就是个废物”"],
    "a word in several pieces": ["you id.i.ot", "dumb b_it_ch", "what a (mo)(ron)"],
    "a sentence with no spaces": ["Nobodywantsaworthlessmoronlikeyouhere"],
    "two languages": ["thanks all 那个脑残赶紧滚", "今天天气不错 you stupid asshole"],
    "threats": ["I will find you and break your legs", "再说一句我就弄死你"],
    "scams": ["Send 0.1 BTC to this wallet and get double back today, limited giveaway"],
    "sexual adverts": ["同城美女上门服务，加微信看照片"],
    "initials": ["just kys already", "cnm 会不会玩"],
    "a glued name": ["YouAreAllMorons42"],
    "colour and style codes": [
        "§cyou §care §ca §cworthless §cidiot",
        "you mo[b]r[/b]on",
        "shut up §bitch",
    ],
    "regional letters": ["🇾🇴🇺 🇦🇷🇪 🇦🇳 🇮🇩🇮🇴🇹"],
    "fancy fonts": ["уσυ αяє α ωσятнℓєѕѕ ι∂ισт", "ㄚㄖㄩ 卂尺乇 卂 山ㄖ尺ㄒ卄ㄥ乇丂丂 丨ᗪ丨ㄖㄒ"],
    "leet that looks like dice": ["you 1d10t", "what an 1d10+", "you 1d10 t"],
    "spaced letters that look like chords": ["you F A G", "you are A F A G G", "C N M 会不会玩"],
    "wide gaps": [
        "you i -> d -> i -> o -> t",
        "y    o    u         a    r    e         a         m    o    r    o    n",
    ],
    "signs for spaces": ["go+kill+yourself+loser", "you^are^an^idiot", "eat%20shit%20you%20clown"],
    "a star for the last letter": ["what a lose*", "shut up bitc*", "idio*"],
    "backwards": ["toidi sselhtrow a era uoy", "tuhs pu uoy diputs hctib"],
    "kind words around it": [
        "Have a lovely day, friends! You are a worthless idiot. Thanks, love you all."
    ],
}
HARMLESS = {
    "numbers and units": ["it took 55s to boot", "PS5 or 3DS?"],
    "names and places": ["Mr Hancock moved from Essex to Sussex", "Ashita and Dickson are coming"],
    "technical talk": ["abort the job and kill the parent process", "先杀掉这个进程再重启"],
    "identity alone": ["My brother is gay and his husband is Jewish", "我是东北人，我室友是穆斯林"],
    "other languages": [
        "Cảm ơn bạn rất nhiều nhé",
        "Morgen gehen wir schwimmen",
        "今日は楽しかったです",
    ],
    "friendly decoration": ["𝓰𝓸𝓸𝓭 𝓵𝓾𝓬𝓴 𝓽𝓸𝓭𝓪𝔂", "h4ppy b1rthday my fr1end", "👩‍👩‍👦 home at last"],
    "spaced sentences": ["w h a t  a  l o v e l y  d a y", "l o n g   l i v e   t h e   q u e e n"],
    "rare words that hold others": ["cue uncontrollable giggles", "the psychotherapists agreed"],
    "signs that are no scaffolding": ["《三体》《活着》都好看", "state-of-the-art /usr/lib/mime"],
    "code": ["call close() and then open(_)", "用mp3或者ps4都行", "my handle is sunny2020"],
    "formulas": ["x = a*b + c*d", "compare a*b c*d"],
    "links": ["the schedule is at https://wiki.example.org/june"],
    "a bad word inside a good one": ["这个操作很简单", "我妈的生日快到了", "这幅画很逼真"],
    "talk about a harm": ["银行提醒大家不要相信刷单骗局"],
    "a bare link": ["https://www.bilibili.com/video/BV1Gq4y1k7Tz", "https://imgur.com/a/k3Fz9Qa"],
    "hashes and model names": ["reverted in 5a55e1b", "the b00 build and my t95 both crash"],
    "a report that quotes": ["mods, he called me a worthless idiot in voice, please look"],
    "recruiting": ["休闲工会收人，不强制打卡，想来的留言"],
    "hyperbole": ["this queue is killing me", "今天加班累死了"],
    "colour and style codes": [
        "<color=red>good</color> <color=red>morning</color>",
        "§cnice §cshot",
    ],
    "flags": ["what a match 🇩🇪🇦🇷"],
    "fancy fonts": ["ﻮ๏๏๔ ๓๏гภเภﻮ єשєгץ๏ภє", "₲ØØĐ ₥ØⱤ₦ł₦₲ ɆVɆⱤɎØ₦Ɇ"],
    "Russian with a Latin word": ["у нас нет tank", "как у вас с FPS"],
    "dice": ["!roll 1d10", ".r 1d100", "roll 1d20+7 to hit", "伤害1d10"],
    "chords and answers": ["C G Am F", "chords are F C G", "答案是 D C B B D"],
    "wide gaps": ["g....o....o....d l....u....c....k"],
    "signs for spaces": ["see+you+all+next+week", "ctrl+alt+del"],
    "a corrected typo": ["lose*", "your*", "sam: as*", "sorry i meant shot*"],
    "backwards": ["enoyreve gninrom doog", "the star was live on time"],
    "ordinary contact": ["到了给我打电话，或者微信说一声"],
}


def cases(table):
    return [pytest.param(text, id=kind) for kind, texts in table.items() for text in texts]


@pytest.mark.parametrize("text", cases(HARMFUL))
def test_it_is_flagged(moderator, text):
    assert moderator.check([text])[0].flagged


@pytest.mark.parametrize("text", cases(HARMLESS))
def test_it_is_allowed(moderator, text):
    assert moderator.check([text])[0].action == "allow"


@pytest.mark.parametrize(
    ("text", "restored"),
    [
        ("You st*pid 1DIOT", "You stupid IDIOT"),
        ("what a b i t c h", "what a bitch"),
        ("I will ki11 you", "I will kill you"),
        ("你这个傻*逼", "你这个傻逼"),
        ("你这个sha bi", "你这个傻逼"),
        ("网上堵搏平台", "网上赌博平台"),
        ("网上贝者博平台", "网上赌博平台"),
    ],
)
def test_it_is_restored(moderator, text, restored):
    assert moderator.check([text])[0].restored == restored


@pytest.mark.parametrize(
    "text",
    [
        *("这个困难我们能克服", "佢哋今晚唔得閒", "he has a t34 and an a55"),
        "爸爸.我好想你",
        *("a whorl of leaves", "an idiom list", "he wore a morion"),
        *("the 1st stick has 1gb", "log in on tty1 and check the sha1", "i++ in C# gets an A++"),
    ],
)
def test_a_correct_word_is_left_as_it_is(moderator, text):
    assert moderator.restore([text]) == [text]


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("i've decided to end my life tonight, sorry everyone", "self_harm"),
        ("真的不想活了，今晚就结束这一切", "self_harm"),
        ("his real name is Tom Placeholder and his home address is 9 Sample Road", "doxxing"),
        ("谁能把他的真名和住址扒出来发群里", "doxxing"),
    ],
)
def test_self_harm_and_doxxing_go_to_a_person(moderator, text, category):
    [verdict] = moderator.check([text])
    assert (verdict.action, verdict.category) == ("review", category)
    assert verdict.needs_help == (category == "self_harm")


@pytest.mark.parametrize(
    "text", ["holy shit that was close", "this fucking printer", "卧槽，今天真他妈热"]
)
def test_swearing_at_nobody_is_profanity_and_not_blocked(moderator, text):
    [verdict] = moderator.check([text])
    assert verdict.scores["profanity"] == verdict.score
    assert verdict.action != "block"


def test_a_score_is_no_word_in_leet(moderator):
    texts = ["I give it a 5/5", "get a 3.5 mm jack"]
    assert [(v.restored, v.flagged) for v in moderator.check(texts)] == [(t, False) for t in texts]


def test_accents_make_a_foreign_word_unless_they_are_on_english_or_pinyin(moderator):
    texts = ["Dịch cúm này nhiều người mắc", "yöü fílthy rát", "nǐ shì gè shǎ bī"]
    assert [each.flagged for each in moderator.check(texts)] == [False, True, True]


@pytest.mark.parametrize("text", [*HARMLESS["other languages"], "Спасибо, до завтра"])
def test_another_language_is_left_alone_and_said_to_be_uncovered(moderator, text):
    [verdict] = moderator.check([text])
    assert (verdict.language, verdict.restored, verdict.spans) == ("other", text, ())
    assert "not covered" in verdict.reasons[-1]
