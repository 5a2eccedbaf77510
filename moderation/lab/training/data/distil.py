"""Pass on what the teachers know.

On the labelled rows a teacher only repeats the labels. Its pretrained knowledge shows on text that
it was not trained on, so rows are cut and recombined (after Tang et al., 2019), and words from a
dictionary are put into them.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from moderation.lab.training.data.examples import Example, draw, targets_of
from moderation.lab.training.data.material import Lexicon
from moderation.lab.training.networks.losses import TEMPERATURE
from moderation.lab.training.recipe import UNLISTED
from moderation.text.words import Word, split_words

_LENGTHS = (6, 9, 12, 16, 20, 28, 44)  # words
_WITH_NEW_WORD = 0.3
_NEW_WEIGHT = 1.3  # of all the new texts, against all the rows
_CALM = -1.0  # a logit below which unlabelled chat is taken to be harmless
_PRESUMED = 0.25  # how much of a source's trust goes to the guess that its chat is harmless
_SETTLED = 0.12  # the weight of a row that is known already; a wrong one has up to 1 more
_DISMISSED, _SELDOM = -4.0, 0.2  # a fast logit, and the least weight of a row far below it
_SUREST = 6.0  # a logit: telling surer texts apart would only use up a small network


def new_texts(
    examples: Sequence[Example],
    dictionary: Mapping[str, int],
    lexicon: Lexicon,
    count: int,
    rng: Random,
) -> list[Example]:
    """They have no labels yet."""
    weights = [example.weight for example in examples]
    drawn, weight = draw(examples, weights, count, rng), _NEW_WEIGHT * sum(weights) / count
    # Flattened counts reach rare words without drowning in them.
    entries = rng.choices(list(dictionary), [uses**0.35 for uses in dictionary.values()], k=count)
    unknown = (np.nan,) * len(drawn[0].targets)
    texts = []
    for example, entry in zip(drawn, entries, strict=True):
        words = _stretch(example.words, rng.choice(_LENGTHS), rng)
        if rng.random() < _WITH_NEW_WORD:
            words = with_word(words, split_words(entry, {}), lexicon, rng)
        elif len(words) == len(example.words) or rng.random() < 0.4:
            words = _recombined(words, rng.choice(drawn).words, rng)
        texts.append(replace(example, words=words, targets=unknown, weight=weight, source=UNLISTED))
    return texts


def words_of(examples: Sequence[Example]) -> Counter[str]:
    return Counter(word.key for e in examples for word in e.words if word.key.isalpha())


def taught(
    examples: Sequence[Example],
    opinions: Sequence[NDArray[np.float32]],
    known: NDArray[np.float32] | None = None,
    weights: Sequence[float] | None = None,
) -> list[Example]:
    """The examples with the teachers' mean logits, drawn towards the labels that they have.

    Unlabelled chat is kept only where the teachers are calm: their flags on it are mostly wrong.
    A row weighs more the further it is from the logits that the learner has `known`, or else from
    the teachers'.
    """
    mean = np.ma.average(np.ma.masked_invalid(opinions), 0, weights)
    teachers = np.ma.filled(mean, np.nan).clip(-_SUREST, _SUREST)
    labelled = np.array([example.labelled for example in examples])
    chat = np.array([example.source.chat for example in examples]) & ~labelled
    labels = logit(targets_of(examples)).clip(-_SUREST, _SUREST)
    labels[chat] = -_SUREST
    trust = np.array([example.source.trust for example in examples]) * (labelled + chat * _PRESUMED)
    mixed = teachers + trust[:, None] * np.nan_to_num(labels - teachers)
    targets = np.where(np.isnan(teachers), labels, mixed)
    before = teachers if known is None else known.clip(-_SUREST, _SUREST)
    errors = expit(targets / TEMPERATURE) - expit(before / TEMPERATURE)
    surprise = np.nan_to_num(abs(errors)).max(1)
    kept = ~chat | (teachers[:, 0] < _CALM)
    return [
        replace(example, targets=tuple(row), weight=example.weight * (_SETTLED + more))
        for example, row, more, keep in zip(
            examples, expit(targets).tolist(), surprise.tolist(), kept, strict=True
        )
        if keep
    ]


def in_doubt(examples: Sequence[Example], fast: NDArray[np.float32]) -> list[Example]:
    """Weighted for a second opinion, which is never asked about what the fast network dismisses."""
    chances = expit(fast[:, 0] - _DISMISSED).clip(_SELDOM).tolist()
    return [
        example if example.harmful else replace(example, weight=example.weight * chance)
        for example, chance in zip(examples, chances, strict=True)
    ]


def unsettled(fast: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The rows that are worth a slow teacher's time, by the fast network's logits."""
    return abs(fast[:, 0]) < -_DISMISSED


def with_word(words: list[Word], new: list[Word], lexicon: Lexicon, rng: Random) -> list[Word]:
    """A word shows best what it means in a short text, in the place of a telling word."""
    words = _stretch(words, rng.choice([0, 4, 8, 12, 16]), rng)
    start = rng.randint(0, len(words))
    places = [found for found, _ in lexicon.find(words)] or [range(start, start + len(new))]
    place = rng.choice(places)
    return _spliced(words[: place.start], new, words[place.stop :])


def _recombined(words: list[Word], other: list[Word], rng: Random) -> list[Word]:
    """With a few words, or the whole end, taken from `other`."""
    cut, length = rng.randint(0, len(words)), rng.randint(1, 4)
    if rng.random() < 0.4:
        return _spliced(words[:cut], other[-rng.randint(2, 12) :])
    return _spliced(words[:cut], _stretch(other, length, rng), words[cut + length :])


def _spliced(*parts: list[Word]) -> list[Word]:
    """Words in letters stand apart where two parts meet, and all others touch."""
    words: list[Word] = []
    for first, *rest in filter(None, parts):
        apart = bool(words) and words[-1].key.isascii() and first.key.isascii()
        words += [first._replace(start=words[-1].end + apart) if words else first, *rest]
    return words


def _stretch(words: list[Word], length: int, rng: Random) -> list[Word]:
    start = rng.randint(0, max(0, len(words) - length))
    return words[start : start + length]
