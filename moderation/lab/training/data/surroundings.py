"""What can stand around a post, or between its words, and leave its meaning as it is."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from moderation.detect.windows import WINDOW_WORDS
from moderation.domain.verdicts import Language
from moderation.lab.training.data.examples import Example, words_in
from moderation.lab.training.data.material import decoration
from moderation.text.words import Word

_DECORATED, _PADDED, _INTERRUPTED = 0.16, 0.09, 0.04  # shares of the rows
_INTERRUPTIONS = [
    *map(words_in, "!!??..,。。，-/_~|+=*;:👏👏😂🔥💀😊🌹👍❤✨"),
    *map(words_in, ["[微笑]", "/玫瑰", "[doge]", ":)"]),
]


def surrounded(examples: Sequence[Example], rng: Random) -> list[Example]:
    """Some get harmless words, quotation marks, mentions or emoticons around or among their own."""
    padding: dict[Language, list[Example]] = {language: [] for language in Language}
    for example in examples:
        if example.harmless and len(example.words) < WINDOW_WORDS // 3:
            padding[example.language].append(example)

    def surround(example: Example) -> Example:
        others, chinese = padding[example.language], example.language is Language.CHINESE
        if rng.random() < _DECORATED:
            before, after = map(words_in, decoration(chinese, rng))
            parts = [before, example.words, after]
        elif others and rng.random() < _PADDED:
            parts = [each.words for each in (example, *rng.choices(others, k=rng.randint(1, 3)))]
            rng.shuffle(parts)
        elif rng.random() < _INTERRUPTED:
            # A Chinese word is mostly two of ours.
            parts = _interrupted(example.words, 0.5 if chinese else 0.9, rng)
        else:
            return example
        words = [word for part in parts for word in part]
        return replace(example, words=words) if len(words) <= WINDOW_WORDS else example

    return [surround(example) for example in examples]


def _interrupted(words: list[Word], chance: float, rng: Random) -> list[list[Word]]:
    signs = rng.choices(_INTERRUPTIONS, k=rng.choice([1, 1, 5]))
    return [[word, *(rng.choice(signs) if rng.random() < chance else ())] for word in words]
