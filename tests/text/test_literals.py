import pytest

from moderation.text.literals import find_literals
from moderation.text.words import split_words

RANKS = {"asshole": 1, "idiot": 2}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("see (https://a.example/b?c=1).", [("link", "https://a.example/b?c=1")]),
        ("打开k7q2.top看看", [("link", "k7q2.top")]),
        ("t.me/+Ab3dE9快来", [("link", "t.me/+Ab3dE9")]),
        ("ask @sam_2: or sam@example.org", [("mention", "@sam_2"), ("email", "sam@example.org")]),
        ("@小明 你好", [("mention", "@小明")]),
        ("fixed in 9b1e77c, see 0x80070005", [("code", "9b1e77c"), ("code", "0x80070005")]),
        ("好[偷笑]/捂脸", [("emoticon", "[偷笑]"), ("emoticon", "/捂脸")]),
        ("好[em]e12[/em]", [("code", "[em]e12[/em]")]),
        ("use #0a55ff, not #faded", [("code", "#0a55ff")]),
        ("key K3Q9-77AB-X0Z1, WELL-DONE-TEAM", [("code", "K3Q9-77AB-X0Z1")]),
        ("rooms A5-A55, not A5-S1", [("code", "A5-A55")]),
        ("!roll 1d10 or 2d6+1d4-1", [("dice", "1d10"), ("dice", "2d6+1d4-1")]),
        ("1d10t 1d10+ 1d107 1d10.t", []),
        ("play C - G - Am - F#m7 now", [("notes", "C - G - Am - F#m7")]),
        ("答案是A、C、D", [("notes", "A、C、D")]),
        ("B A D G E R 和S C A B", []),
        ("done.then home, 3.50 each", []),
        ("s.u.c.k.me b@stard b!tch.com", []),
        ("加我 a1234567 或 13800138000", []),
    ],
)
def test_literals_are_told_from_prose(text, found):
    assert [(each.kind, text[each.start : each.end]) for each in find_literals(text)] == found


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("https://www.example.org/watch?v=Zk4xQ9pLm2w", "example . org / watch"),
        ("https://example.org/you-are-an-1d10t", "example . org / you are 1d10t"),
        ("https://example.org/IdiotIdiotIdiot", "example . org / idiot idiot idiot"),
        ("see commit 5e1f0c9", "see commit"),
        ("YOUR-1D10T-X0Z1", "your 1d10t"),
        ("you @sshole", "you @sshole"),
    ],
)
def test_only_what_means_something_is_read(text, read):
    assert " ".join(word.key for word in split_words(text, RANKS) if not word.noise) == read


@pytest.mark.parametrize(
    "text", ["https://example.org/5h1t/fuk9a55", "reverted a55b0b5 today", "thanks @b1tz_99"]
)
def test_a_literal_is_never_read_as_a_disguise(moderator, text):
    [verdict] = moderator.check([text])
    assert verdict.restored == text
    assert not [span for span in verdict.spans if span.kind == "disguise"]
