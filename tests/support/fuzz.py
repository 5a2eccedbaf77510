"""Search for texts that crash their reader or cost it far more than prose. See `benchmarks.fuzz`.

A text is a few runs of repeated pieces, since that is what makes a pattern backtrack or a loop
nest. The costliest recipes so far are mutated further.
"""

import gc
import string
import time
from functools import cache, reduce
from random import Random

from moderation.integrations.reading import discord, discourse, markup, matrix, qq, telegram

from moderation.detect.bundle.folder import Bundle
from moderation.detect.model import Model
from moderation.domain.bodies import NewPost
from moderation.domain.chat_text import one_text, slack_text
from moderation.settings import DetectorSettings
from moderation.text.fold import fold
from moderation.text.words import key_of, split_words

PLAIN = {
    "English": "We met at the old station, and then it was too late to get a bus back to town. ",
    "Chinese": "我们在老车站见了面，那时候已经太晚，赶不上回城里的最后一班公交车了。",
}
# These three stand for any letter, digit and Han character, so that a cache helps little.
_ANY = {
    "\U000f0000": string.ascii_lowercase,
    "\U000f0001": string.digits,
    "\U000f0002": [chr(point) for point in range(0x4E00, 0x9FA6)],
}
_LETTER, _DIGIT, _HAN = _ANY
_PIECES = [
    *[_LETTER, _LETTER * 3, _LETTER * 12, _DIGIT, _HAN, " "] * 6,
    *string.punctuation,
    *"aAex1 \n\t’。，《》【】（）",
    *"\u0301\u0344\u0f73\u0323\u05b0\u200b\u200d\u202e\u202c\ufe0f\ufffd\u00ad\U000e0061\x01",
    *"éаоαᏄａ𝐚ⓐ⒜🅐ᴀ㎒ﷺ㈱🇦😀🏽한ᄒ\u1161กا臺體\U00020000",
    *["**", "||", "__", "~~", "|-|", "/\\/", "()", "<b>", "</p>", "<br>", "<@1>", "<:a:1>"],
    *["&#", "&#x", "&amp;", "&#769;", "&lt;", "[CQ:at,qq=1]", "[CQ:a,", "<a href=", "> ", "[em]e1"],
    *["http://", "www.", ".com", "a.", "0x", "abcdef1", "/微笑", "[doge]", "ni3", "sha1", "xx"],
    *["[quote=", "[/quote]", "[b]", "![a|", "](upload://", "<a href=b>", "</a>", " alt=", "<!--"],
    *["<t:1", "<a:", "<#", "[CQ:json,data=", "[CQ:xml,data=", "[CQ:share,title=", "\n> "],
    *["you", "idiot", "theyare", "st*pid"],
]
_REPLY = {"m.in_reply_to": {}}
_VARIED = 1024  # characters, after which a run's random ones repeat too
_KEPT = 12


def text_of(recipe, length):
    """A recipe is a few runs. Each is its pieces, and whether they repeat."""
    rng, share = Random(0), length // max(sum(repeats for _, repeats in recipe), 1)

    def run(pieces, repeats):
        block = "".join(pieces) * (1 + _VARIED // len("".join(pieces)) if repeats else 1)
        block = "".join(rng.choice(_ANY[c]) if c in _ANY else c for c in block)
        return (block * (1 + share // len(block)))[:share] if repeats else block

    return "".join(run(*each) for each in recipe)[:length]


@cache
def _ranks():
    return Model(Bundle(None), DetectorSettings()).vocabulary.ids


def fold_and_split(text):
    folded = fold(text)
    for word in split_words(folded.text, _ranks()):
        assert word.key
        assert 0 <= word.start < word.end <= len(folded.text)
        folded.was_disguised(word.start, word.end)


def parsers():
    """Each takes a text as its platform would send it, and gives the text to be judged."""
    return {
        "telegram": _from_telegram,
        "discord": lambda text: discord.text_of({"content": text}),
        "slack": lambda text: slack_text({"text": text}),
        "matrix": lambda text: _from_matrix({"formatted_body": text}),
        "matrix reply": lambda text: _from_matrix({"body": text, "m.relates_to": _REPLY}),
        "matrix nested": lambda text: _from_matrix({"body": _nested(text)}),
        "qq": _from_qq,
        "discourse": _from_discourse,
        "mastodon": markup.html_text,
        "webhook": lambda text: NewPost.model_validate({"text": text}).text,
    }


def _from_telegram(text):
    link = {"type": "text_link", "offset": 0, "length": len(text), "url": "https://a.example"}
    return telegram.text_of({"text": text, "entities": [link]})


def _from_matrix(content):
    place = {"sender": "@a:b", "event_id": "$a", "room_id": "!a:b", "origin_server_ts": 1}
    return matrix.read({"type": "m.room.message", "content": content, **place}).text


def _nested(text):
    pieces = [{"text": text[at : at + 16], "url": None} for at in range(0, len(text), 16)]
    return reduce(lambda inner, _: [{"text": inner, "body": 0}], range(15), pieces)


def _from_qq(text):
    return one_text(
        piece
        for kind, data in qq.segments_of(text)
        for piece in ([data.get("text", "")] if kind == "text" else qq.card_texts(kind, data))
    )


def _from_discourse(text):
    list(discourse.quotes_in(text))
    discourse.mentions_in(text)
    return discourse.text_of(text)


def seconds(read, text, tries=1):
    """Of this thread's own processor time, so that a busy machine matters little."""

    def once():
        key_of.cache_clear()
        began = time.thread_time()
        read(text)
        return time.thread_time() - began

    gc.disable()
    try:
        return min(once() for _ in range(tries))
    finally:
        gc.enable()


def plain_seconds(length, tries=3):
    texts = {name: (text * length)[:length] for name, text in PLAIN.items()}
    return {name: seconds(fold_and_split, text, tries) for name, text in texts.items()}


def recipes(seed):
    rng = Random(seed)
    while True:
        yield tuple(_run(rng) for _ in range(rng.choice([1, 1, 2, 3])))


def search(read, length, budget_seconds, seed):
    """How many texts it tried, and the recipes of the costliest, the worst first."""
    rng, fresh, worst, tried = Random(seed), recipes(f"{seed} fresh"), [], set()
    until = time.thread_time() + budget_seconds
    while time.thread_time() < until:
        bred = len(worst) == _KEPT and rng.random() < 0.4
        recipe = _mutated(rng.choice(worst)[1], rng) if bred else next(fresh)
        if recipe not in tried:
            tried.add(recipe)
            found = seconds(read, text_of(recipe, length)), recipe
            worst = sorted([*worst, found], reverse=True)[:_KEPT]
    return len(tried), [recipe for _, recipe in worst]


def _run(rng):
    return tuple(rng.choices(_PIECES, k=rng.randint(1, 4))), rng.random() < 0.85


def _mutated(recipe, rng):
    runs, at = list(recipe), rng.randrange(len(recipe))
    pieces, repeats = list(runs[at][0]), runs[at][1]
    place = rng.randint(0, len(pieces))
    pieces[place : place + rng.randint(0, 1)] = rng.choices(_PIECES, k=rng.randint(0, 1))
    runs[at : at + 1] = [(tuple(pieces), repeats)] if pieces else []
    return tuple(runs) or recipe
