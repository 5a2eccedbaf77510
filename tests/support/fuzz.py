"""Search for texts that crash their reader or cost it far more than prose. See `benchmarks.fuzz`.

A text is a few runs of repeated pieces, since that is what makes a pattern backtrack or a loop
nest. The costliest recipes so far are mutated further.
"""

import gc
import string
import time
from random import Random
from typing import NamedTuple

from moderation.detect.bundle.folder import Bundle
from moderation.detect.model import Model
from moderation.settings import DetectorSettings
from moderation.text.fold import fold
from moderation.text.words import key_of, split_words

MOST_TIMES_PLAIN = 5
PLAIN = {
    "English": "We met at the old station, and then it was too late to get a bus back to town. ",
    "Chinese": "我们在老车站见了面，那时候已经太晚，赶不上回城里的最后一班公交车了。",
}
# These three stand for any letter, digit and Han character, so that no cache can help.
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
    *["you", "idiot", "theyare", "st*pid"],
]
_KEPT = 12


class Finding(NamedTuple):
    times_plain: float
    recipe: tuple  # of runs: each is its pieces, and whether they repeat


def text_of(recipe, length):
    rng, share = Random(0), length // max(sum(repeats for _, repeats in recipe), 1)
    runs = ["".join(pieces) for pieces, _ in recipe]
    text = "".join(
        (run * share)[:share] if repeats else run
        for run, (_, repeats) in zip(runs, recipe, strict=True)
    )
    return "".join(rng.choice(_ANY[c]) if c in _ANY else c for c in text[:length])


def folding_and_splitting():
    ranks = Model(Bundle(None), DetectorSettings()).vocabulary.ids

    def read(text):
        folded = fold(text)
        for word in split_words(folded.text, ranks):
            assert word.key
            assert 0 <= word.start < word.end <= len(folded.text)
            folded.was_disguised(word.start, word.end)

    return read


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


def plain_seconds(read, length):
    return {name: seconds(read, (text * length)[:length], 3) for name, text in PLAIN.items()}


def recipes(seed):
    rng = Random(seed)
    while True:
        yield tuple(_run(rng) for _ in range(rng.choice([1, 1, 2, 3])))


def search(read, length, budget_seconds, seed=0):
    """How many texts it tried, and the costliest, against prose in the costlier language."""
    rng, fresh, worst, tried = Random(seed), recipes(seed), [], set()
    plain, until = max(plain_seconds(read, length).values()), time.thread_time() + budget_seconds
    while time.thread_time() < until:
        bred = len(worst) == _KEPT and rng.random() < 0.4
        recipe = _mutated(rng.choice(worst).recipe, rng) if bred else next(fresh)
        if recipe not in tried:
            tried.add(recipe)
            times = seconds(read, text_of(recipe, length)) / plain
            worst = sorted([*worst, Finding(times, recipe)], reverse=True)[:_KEPT]
    confirmed = (Finding(times_plain(read, each.recipe, length), each.recipe) for each in worst)
    return len(tried), sorted(confirmed, reverse=True)


def times_plain(read, recipe, length):
    return seconds(read, text_of(recipe, length), 3) / max(plain_seconds(read, length).values())


def _run(rng):
    return tuple(rng.choices(_PIECES, k=rng.randint(1, 4))), rng.random() < 0.85


def _mutated(recipe, rng):
    runs, at = list(recipe), rng.randrange(len(recipe))
    pieces, repeats = list(runs[at][0]), runs[at][1]
    place = rng.randint(0, len(pieces))
    pieces[place : place + rng.randint(0, 1)] = rng.choices(_PIECES, k=rng.randint(0, 1))
    runs[at : at + 1] = [(tuple(pieces), repeats)] if pieces else []
    return tuple(runs) or recipe
