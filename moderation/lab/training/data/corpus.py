"""Gather labelled files and the project's material into one weighted list of examples."""

import gc
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray

from moderation.detect.windows import WINDOW_WORDS
from moderation.domain.verdicts import Category, Language
from moderation.files.rows import Row
from moderation.lab.training.data import labels
from moderation.lab.training.data.material import Lexicon, read_messages
from moderation.lab.training.data.tables import Tables
from moderation.lab.training.recipe import Recipe
from moderation.text.fold import fold
from moderation.text.words import Word, is_han, split_words

Sources = Sequence[tuple[str, Sequence[Row]]]  # each file's name, and its rows
_EXPANSIONS = 5
_INSERTIONS = 4
_LONGEST = WINDOW_WORDS * 3 // 2
_SCARCE = {Category.GAMBLING, Category.SEXUAL, Category.THREAT}
_SCARCE_BOOST = 5
_SHORT = 40  # characters
_MASK = re.compile(r"x+|CELLPHONE|PHONE|DIGIT|BANK|HOTLINE|URL|[A-Z]{4,}")
# Mentions, links and retweet marks tell which source a row is from, not what it means.
_SOURCE_MARKS = re.compile(r"\bRT @\w+:?|https?://t\.co/\w+|\[(?:NAME|RELIGION|URL|USER)\]|\bURL\b")


@dataclass(frozen=True, kw_only=True, slots=True)
class Example:
    words: list[Word]
    targets: tuple[float, ...]  # NaN where unknown
    language: Language
    source: str
    weight: float
    held_out: bool
    artificial: bool  # disguised or pieced together, so its words are not in their natural company

    @property
    def harmful(self) -> bool:
        return self.targets[0] >= 0.5

    @property
    def harmless(self) -> bool:
        return self.targets[0] < 0.1


@dataclass(frozen=True, kw_only=True, slots=True)
class _Draft:
    row: Row
    source: str
    family: str  # rows of one family are held out together
    share: float = 1
    foreign: bool = False
    inserted: bool = False


def source_name(path: Path) -> str:
    return path.name.split(".")[0]


def gather(
    sources: Sources,
    recipe: Recipe,
    lexicon: Lexicon,
    tables: Tables,
    teacher: Mapping[str, Mapping[str, float]],
) -> list[Example]:
    rng = Random(recipe.seed)
    drafts = [
        _Draft(row=row, source=name, family=row.original or row.text)
        for name, rows in sources
        for row in rows
    ]
    drafts += _from_messages(rng)
    drafts += _insertions(drafts, lexicon, tables, rng)
    examples = []
    for draft in drafts:
        row, source = draft.row, recipe.source(draft.source)
        text = _unmasked(row.text, rng) if source.placeholders else row.text
        words = split_words(fold(_SOURCE_MARKS.sub(" ", text)).text, {})
        telling = {kind for _, entry in lexicon.find(words) for kind in lexicon.categories[entry]}
        targets = labels.targets(
            row, telling=telling, implied=source.implied, teacher=teacher.get(row.text, {})
        )
        # A part of a harmless text is harmless, but a small part of a harmful one may be either.
        too_long = len(words) > _LONGEST and not targets[0] < 0.1 and not source.placeholders
        fragment = source.placeholders and row.harmful and len(words) < 10
        if not words or too_long or fragment:
            continue
        scarce = draft.source != "material" and any(row.labels.get(kind) for kind in _SCARCE)
        examples.append(
            Example(
                words=words[:WINDOW_WORDS],
                targets=targets,
                language=Language.OTHER if draft.foreign else _language(words),
                source=draft.source,
                weight=source.weight * draft.share * (_SCARCE_BOOST if scarce else 1),
                held_out=zlib.crc32(draft.family.encode()) / 2**32 < recipe.held_out,
                artificial=draft.inserted or row.original is not None,
            )
        )
    return examples


def plain_example(text: str, targets: Sequence[float], source: str = "") -> Example:
    """A text as it stands, with its first targets and none of `gather`'s additions."""
    words = split_words(fold(text).text, {})[:WINDOW_WORDS]
    return Example(
        words=words,
        targets=tuple(targets),
        language=_language(words),
        source=source,
        weight=1,
        held_out=False,
        artificial=False,
    )


def as_text(words: Sequence[Word]) -> str:
    gaps = [False, *(before.end != word.start for before, word in pairwise(words))]
    return "".join(
        " " * gap + (word.key.capitalize() if word.titled else word.key)
        for gap, word in zip(gaps, words, strict=False)
    )


def targets_of(examples: Sequence[Example]) -> NDArray[np.float32]:
    return np.array([example.targets for example in examples], np.float32)


@contextmanager
def kept_for_good() -> Iterator[None]:
    """For making millions of objects, which the collector would walk again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _language(words: Sequence[Word]) -> Language:
    return Language.CHINESE if any(is_han(word.key) for word in words) else Language.ENGLISH


def draw(
    examples: Sequence[Example], weights: Sequence[float], count: int, rng: Random
) -> list[Example]:
    """Systematic sampling: no example is drawn twice until its weight calls for it."""
    step = sum(weights) / count
    order = list(range(len(examples)))
    rng.shuffle(order)
    drawn: list[Example] = []
    reached = 0.0
    for index in order:
        reached += weights[index]
        drawn += [examples[index]] * (round(reached / step) - len(drawn))
    rng.shuffle(drawn)
    return drawn


def _labelled(text: str, category: Category | None) -> Row:
    return Row(text=text, harmful=category is not None, labels={category: True} if category else {})


def _from_messages(rng: Random) -> list[_Draft]:
    drafts = []
    for message in read_messages():
        texts = dict.fromkeys(message.expand(rng) for _ in range(_EXPANSIONS))
        drafts += [
            _Draft(
                row=_labelled(text, message.category),
                source="material",
                family=message.template,
                share=len(texts) ** -0.75,
                foreign=message.foreign,
            )
            for text in texts
        ]
    return drafts


def _insertions(
    drafts: Sequence[_Draft], lexicon: Lexicon, tables: Tables, rng: Random
) -> list[_Draft]:
    """Short harmless lines with one more word: an insult, or an innocent look-alike of one."""
    hosts: dict[bool, list[str]] = {True: [], False: []}
    for draft in drafts:
        if draft.row.harmful is False and len(draft.row.text) < _SHORT and not draft.foreign:
            hosts[draft.row.text.isascii()].append(draft.row.text)

    def insert(word: str, category: Category | None, source: str) -> Iterator[_Draft]:
        for host in rng.choices(hosts[word.isascii()], k=_INSERTIONS if category else 1):
            parts = rng.choice([[word], [host, word], [host, word], [word, host]])
            text = rng.choice([" ", ", "] if word.isascii() else ["", "，", " "]).join(parts)
            yield _Draft(row=_labelled(text, category), source=source, family=word, inserted=True)

    inserted: list[_Draft] = []
    for word, categories in lexicon.categories.items():
        for category in sorted(categories & {Category.ABUSE, Category.HATE, Category.PROFANITY}):
            inserted += insert(word, category, "lexicon")
    innocent = [word for word in tables.innocent_words() if word not in lexicon.categories]
    for word in rng.sample(innocent, len(innocent) // 4):
        inserted += insert(rng.choice([word, word.title()]), None, "innocent-words")
    return inserted


def _unmasked(text: str, rng: Random) -> str:
    def fill(mask: re.Match[str]) -> str:
        if mask[0] == "URL":
            return f" {rng.randrange(10**5)}.{rng.choice(['com', 'cn', 'net', 'cc'])} "
        digits = {"DIGIT": 3, "PHONE": 8, "HOTLINE": 10, "CELLPHONE": 11, "BANK": 16}
        length = len(mask[0]) if mask[0][0] == "x" else digits.get(mask[0], 0)
        return "".join(rng.choices("0123456789", k=length))

    return _MASK.sub(fill, text)
