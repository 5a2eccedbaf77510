"""Build the table of what each character, syllable and slang spelling might stand for."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from pypinyin import lazy_pinyin
from torch import Tensor

from moderation.detect.bundle.vocabulary import Vocabulary
from moderation.detect.restore.readings import LISTED
from moderation.detect.restore.relations import RELATIONS, SHAPE_GRADES, Relation
from moderation.lab.training.data.material import Lexicon, keys_of
from moderation.lab.training.data.tables import Tables
from moderation.lab.training.data.word_counts import pronunciations
from moderation.text.spelling import blur_accent
from moderation.text.words import is_han

_SHAPE_STEPS = torch.tensor([0.3, 0.5, 0.65])  # where one grade of likeness ends
_CHUNK = 1024
_SYNONYMS = 4
_COMMON = 8000
_CLOSE = 0.5  # the cosine


def build_readings(
    vocabulary: Vocabulary, counts: Counter[str], shapes: Tensor, lexicon: Lexicon, tables: Tables
) -> dict[str, NDArray[np.generic]]:
    """The arrays that `Readings` loads."""
    common = [word for word in vocabulary.ids if is_han(word) and len(word) == 1]
    listed: defaultdict[str, dict[str, int]] = defaultdict(dict)
    joins: dict[str, str] = {}

    def add(written: str, word: str, relation: int) -> None:
        keys = keys_of(written)
        if word not in vocabulary.ids or keys == [word]:
            return
        if len(keys) == 1:
            listed[keys[0]].setdefault(word, relation)
        elif len(keys) == 2:
            joins.setdefault("".join(keys), word)

    for word, respellings in lexicon.respellings.items():
        for written, meant in (pair for text in respellings for pair in aligned(text, word)):
            add(written, meant, Relation.SLANG)
    for character, written in tables.martian():
        add(written, character, Relation.SLANG)
    for character, written in sorted(tables.splits(), key=lambda split: -counts[split[0]]):
        if character in vocabulary.ids and all(map(is_han, written)):
            joins.setdefault(written, character)
    for word in filter(is_han, lexicon.categories):
        if len(word) > 1:
            add("".join(lazy_pinyin(word)), word, Relation.PINYIN)
    for character in common:
        for syllable in pronunciations(character)[:1]:
            add(syllable, character, Relation.PINYIN)
    in_lexicon = Counter(character for word in lexicon.categories for character in word)
    for character, _ in in_lexicon.most_common():
        for syllable in pronunciations(character)[:1]:
            add(syllable[0], character, Relation.INITIAL)
    for glyph, word, relation in _look_and_sound_alikes(vocabulary, common, counts, shapes, tables):
        listed[glyph].setdefault(word, relation)

    table = np.zeros((len(listed), LISTED), np.int32)
    for row, readings in enumerate(listed.values()):
        packed = [
            vocabulary.ids[word] * RELATIONS + relation for word, relation in readings.items()
        ][:LISTED]
        table[row, : len(packed)] = packed
    return {
        "keys": np.array(list(listed)),
        "table": table,
        "join_keys": np.array(list(joins)),
        "join_words": np.array([vocabulary.ids[word] for word in joins.values()], np.int32),
    }


def nearest_words(vocabulary: Vocabulary, meanings: Tensor) -> NDArray[np.int32]:
    """For each word, the ids of the common words that are closest in meaning; 0 pads them."""
    words = vocabulary.words
    # A vector of several Han characters, or of a rare word, is only the mean of its pieces'.
    scripts = torch.tensor([w.isalpha() * (2 if w.isascii() else len(w) == 1) for w in words])
    vectors = torch.nn.functional.normalize(meanings) * (scripts > 0)[:, None]
    found = np.zeros((len(words), _SYNONYMS), np.int32)
    for chunk in torch.arange(len(words)).split(_CHUNK):
        likeness = (
            vectors[chunk] @ vectors[:_COMMON].T * (scripts[chunk, None] == scripts[:_COMMON])
        )
        best = likeness.topk(min(3 * _SYNONYMS, len(words)))
        for row, ids in zip(
            chunk.tolist(), (best.indices * (best.values >= _CLOSE)).tolist(), strict=True
        ):
            apart = [
                at for at in ids if words[at] not in words[row] and words[row] not in words[at]
            ]
            found[row, : len(apart)] = apart[:_SYNONYMS]
    return found


def aligned(respelling: str, word: str) -> list[tuple[str, str]]:
    """Pieces of a respelling beside what each means: 煞笔 gives (煞, 傻) and (笔, 逼)."""
    written = keys_of(respelling)
    if is_han(word) and len(written) == len(word):
        return list(zip(written, word, strict=True))
    return [(respelling, word)]


def _look_and_sound_alikes(
    vocabulary: Vocabulary, common: list[str], counts: Counter[str], shapes: Tensor, tables: Tables
) -> Iterator[tuple[str, str, int]]:
    """For every readable glyph, the common characters that it most plausibly stands for."""
    glyphs = vocabulary.content.glyphs
    rows = {glyph: row for row, glyph in enumerate(glyphs)}
    columns = [rows[character] for character in common]
    parts = _part_vectors(glyphs, common, tables.components())
    looks = torch.nn.functional.normalize(shapes)
    sounds = [
        [vocabulary.pinyin.get(glyph, glyph), *pronunciations(glyph)[1:2]] for glyph in glyphs
    ]
    usual, other = _codes([[sound[0] for sound in sounds], [sound[-1] for sound in sounds]])
    [blurred] = _codes([[blur_accent(sound[0]) for sound in sounds]])
    prior = torch.tensor([0.7 * math.log(counts[character] or 1) for character in common])
    readable = torch.tensor([rows[glyph] for glyph in vocabulary.pinyin])
    for chunk in readable.split(_CHUNK):
        by_pixels = (looks[chunk] @ looks[columns].T - 0.6) * 2
        shape = torch.maximum(parts[chunk] @ parts[columns].T, by_pixels)
        same = usual[chunk, None] == usual[columns]
        near = blurred[chunk, None] == blurred[columns]
        near |= (other[chunk, None] == usual[columns]) | (usual[chunk, None] == other[columns])
        grade = SHAPE_GRADES * (same.long() + near.long()) + torch.bucketize(shape, _SHAPE_STEPS)
        plausible = (prior + 2.0 * same + 1.5 * near + 7 * shape).masked_fill(grade == 0, -math.inf)
        best = plausible.topk(min(LISTED + 1, len(common))).indices
        found = zip(chunk.tolist(), best.tolist(), grade.gather(1, best).tolist(), strict=True)
        for row, choices, grades in found:
            for choice, likeness in zip(choices, grades, strict=True):
                if likeness and common[choice] != glyphs[row]:
                    yield glyphs[row], common[choice], Relation.CHARACTER + likeness


def _codes(lists: Sequence[Sequence[str]]) -> Tensor:
    """The strings as numbers, equal where they are."""
    return torch.from_numpy(np.unique(lists, return_inverse=True)[1])


def _part_vectors(glyphs: str, common: list[str], components: Mapping[str, list[str]]) -> Tensor:
    """Unit vectors over components. Rare ones weigh most: a shared radical means little."""

    def parts_of(glyph: str) -> dict[str, float]:
        direct = components.get(glyph, [])
        nested = {part: 0.4 for whole in direct for part in components.get(whole, [])}
        return nested | dict.fromkeys([*direct, glyph], 1.0)

    parts = [parts_of(glyph) for glyph in glyphs]
    uses = Counter(part for found in parts for part in found)
    shared = dict.fromkeys(part for glyph in common for part in parts_of(glyph) if uses[part] > 1)
    columns = {part: column for column, part in enumerate(shared)}
    vectors = np.zeros((len(glyphs), len(columns)), np.float32)
    for row, found in enumerate(parts):
        weights = {p: w * math.log(len(glyphs) / uses[p]) for p, w in found.items() if uses[p] > 1}
        length = math.hypot(*weights.values())
        for part in weights.keys() & columns.keys():
            vectors[row, columns[part]] = weights[part] / length
    return torch.from_numpy(vectors)
