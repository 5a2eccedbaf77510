from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moderation.text.fold import fold
from moderation.text.respell import respell
from moderation.text.words import split_words

TRICKY = st.text(
    st.sampled_from("ab1 .*|_~`<>&;#傻廢ｆ𝗮оΙ\u200d\u202e\u0301\0\n👍🇩") | st.characters()
)
RANKS = {word: rank for rank, word in enumerate(["you", "a", "are", "an", "clown", "idiot"])}


@pytest.mark.parametrize(
    ("written", "folded"),
    [
        ("cl\u200bo\u00adw\u2060n", "clown"),
        ("cl\u200do\ufe0fw\0n", "clown"),
        ("ｃｌｏｗｎ 𝓬𝓵𝓸𝔀𝓷 ⓒⓛⓞⓦⓝ ᴄʟᴏᴡɴ", "clown clown clown clown"),
        ("c̸̛l̸̛ơ̸w̸̛n̸̛", "clown"),
        ("🇨\u200b🇴\u200d🇼", "COW"),
        ("сlоwn", "clown"),
        ("you сор", "you cop"),
        ("a \u202enwolc\u202c here", "a clown here"),
        ("\u202eab\u2029clown", "ba\u2029clown"),
        ("what ʇoᴉpᴉ uɐ ǝɹɐ noʎ then", "what you are an idiot then"),
        ("cl||ow||n cl**ow**n cl~~~~own `cl`own", "clown clown clown clown"),
        ("<b>cl</b>own &#99;lown", "clown clown"),
        ("**big deal** <@123><:clown:456>", "big deal :clown:"),
        ("cl" + "o" * 99 + "wn", "cloooooooown"),
        ("[b]cl[i]ow[/i][/b]n [color=#ff0000]cl[/color]own", "clown clown"),
        ('cl<font color="red">ow</font>n <color=red>clown</color>', "clown clown"),
        ("\x1b[2;31mclown\x1b[0m", "clown"),
        ("§cyou §care §c§lcl§6own§r", "you are clown"),
        ("🇦🇳 🇪🇻🇮🇱 🇨🇱🇴🇼🇳", "AN EVIL CLOWN"),
        ("ωнαт α ¢ℓσωη", "what a clown"),
        ("ฬђคՇ ค ςɭ๏ฬภ", "what a clown"),
        ("山卄卂ㄒ 卂 匚ㄥㄖ山几", "what a clown"),
        ("ᗯᕼᗩT ᗩ ᑕᒪOᗯᑎ", "what a clown"),
        ("₩Ⱨ₳₮ ₳ ₵ⱠØ₩₦", "what a clown"),
        ("you are a гат", "you are a rat"),
        ("這個東西", "这个东西"),
        ("小 丑 东 西", "小丑东西"),
    ],
)
def test_tricks_are_folded(written, folded):
    assert fold(written).text == folded


@pytest.mark.parametrize(
    "text",
    [
        "f**k this sh** now",
        "<you are hiding in a tag>",
        "Chúc mừng năm mới",
        "привет, как дела? ok",
        "👩‍👩‍👦 ❤️ 🇫🇷 👍🏽",
        "می\u200cخواهم",
        "สวัสดีครับ ทำอะไร",
        '[color=clown] <font color="clown"> [size=13800138000] <size>',
        "[b][i][t][e] sh[i]p a[i]",
        "§clown §d§e§a§d §230",
        "🇩🇪🇦🇷 🇨🇦🇸🇪 🇺🇸🇬🇧🇨🇳",
        "внук тут",
        "ναι, χαρα",
        "山, 几千尺 🙂",
        "เคย รอ",
        "ᐃᓄᒃᑎᑐᑦ ᑭᑎᑕ ᑕᑯᔪᖅ",
        "у вас есть Steam",
        "он в Discord",
        "你好，世界！",
        "say /ˈwɔːtǝɹ/ slowly",
        "2 * 3 * 4 m² 50 ㎡",
    ],
)
def test_honest_text_is_left_alone(text):
    assert fold(text).text == text


def test_positions_lead_back_to_the_original():
    original = "&amp; ||𝗰𝗹\u200bown|| here"
    folded = fold(original)
    start = folded.text.index("clown")
    assert original[slice(*folded.origin(start, start + 5))] == "𝗰𝗹\u200bown"
    assert folded.was_disguised(start, start + 5)
    assert not folded.was_disguised(start + 6, start + 10)


def test_script_and_decomposed_accents_are_no_disguise():
    folded = fold("這個cafe\u0301")
    assert folded.text == "这个café"
    assert not folded.was_disguised(0, len(folded.text))


@given(TRICKY)
def test_every_word_has_a_place_in_the_original(text):
    folded = fold(text)
    assert len(folded.starts) == len(folded.ends) == len(folded.text)
    done = 0
    for word in split_words(folded.text, RANKS):
        start, end = folded.origin(word.start, word.end)
        assert word.key
        assert done <= word.start < word.end
        assert 0 <= start < end <= len(text)
        done = word.end


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Don’t cl*wn a$$ 1d!ot!!!", ["don't", "cl*wn", "a$$", "1d!ot", "!"]),
        ("你好ok吗，Café", ["你", "好", "ok", "吗", ",", "cafe"]),
        ("a c l o w n", ["a", "clown"]),
        ("y.o.u a r e a n 1-d-1-0-t", ["you", "are", "an", "idiot"]),
        ("youareaclown Youareaclown", ["you", "are", "a", "clown", "youareaclown"]),
        ("YouAreClown7 McClown", ["you", "are", "clown", "7", "mcclown"]),
        ("youareaclown24", ["you", "are", "a", "clown", "24"]),
        ("u r a star", ["u", "r", "a", "star"]),
        ("1.2.3", ["1", "2", "3"]),
        ("1.a 2.b 3.c", ["1", "a", "2", "b", "3", "c"]),
        ("xiexieniguanzhu fukushima", ["xie", "xie", "ni", "guan", "zhu", "fukushima"]),
        ("u r a c**n", ["u", "r", "a", "c**n"]),
        ("c*l*o*w*n", ["clown"]),
        ("a clo## in C# 50%", ["a", "clo**", "in", "c", "#", "50", "%"]),
        ("c....l....o....w....n", ["clown"]),
        ("a         c    l    o    w    n", ["a", "clown"]),
        ("You+Are+A+Clown", ["you", "are", "a", "clown"]),
        ("you%20are%20an%20idiot", ["you", "are", "an", "idiot"]),
        ("cl*w*n a+b+c1", ["cl*w*n", "a+b+c1"]),
        ("are*", ["are", "*"]),
        ("you are*", ["you", "are*"]),
        ("clow*", ["clow*"]),
        ("uoy era a nwolc!", ["you", "are", "a", "clown", "!"]),
        ("you are a nwolc", ["you", "are", "a", "nwolc"]),
        ("you !dio+!", ["you", "idiot", "!"]),
        ("80+ +you i++", ["80", "+", "+", "you", "i", "+"]),
    ],
)
def test_words(text, keys):
    assert [word.key for word in split_words(text, RANKS)] == keys


def test_respellings_vary_and_keep_something_of_the_word():
    rng = Random(0)
    spellings = {respell("nonsense", rng) for _ in range(200)}
    assert len(spellings) > 50
    assert all(len(set(spelling) & set("nonsense")) >= 2 for spelling in spellings)


def test_a_character_is_not_simplified_into_one_that_no_table_holds():
    assert fold("這個屩").text == "这个屩"


@pytest.mark.parametrize("pair", ["()", "「」", "«»", "〖〗", "⟦⟧", "［］"])
def test_any_brackets_around_word_after_word_are_hidden(pair):
    text = " ".join(word.join(pair) for word in ("you", "are", "clown"))
    assert [w.key for w in split_words(text, RANKS) if not w.noise] == ["you", "are", "clown"]
