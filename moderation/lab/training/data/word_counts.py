"""Choose the vocabulary from how often the corpus uses each word."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pypinyin import Style, pinyin

from moderation.detect.bundle.vocabulary import VocabularyFile, number_form
from moderation.domain.verdicts import Language
from moderation.lab.training.data.examples import Example
from moderation.lab.training.data.material import Lexicon, keys_of
from moderation.lab.training.recipe import Recipe
from moderation.text.words import is_han, is_latin

_SYMBOLS_AND_NUMBERS = 600
_LEXICON_BOOST = 10
_INNOCENT_USES = 3
_USES_OF_A_NEW_WORD = 6
_DIGIT_NAMES = dict(zip("0123456789", "零一二三四五六七八九", strict=True))
# Unicode's main block of Han characters, where disguises find their rare look-alikes.
_HAN_BLOCK = [chr(point) for point in range(0x4E00, 0x9FA6)]


@dataclass(frozen=True, kw_only=True)
class WordCounts:
    counts: Counter[str]  # raised for lexicon words, which are the ones that people disguise
    telling: frozenset[str]  # words used mostly in harmful texts
    disguises: frozenset[str]  # spellings that the corpus holds only as stand-ins for others


def count_words(examples: Sequence[Example], lexicon: Lexicon) -> WordCounts:
    counts: Counter[str] = Counter()
    in_harmful: Counter[str] = Counter()
    for example in examples:
        if example.language is not Language.OTHER:
            keys = list(dict.fromkeys(number_form(word.key) for word in example.words))
            counts.update(keys)
            in_harmful.update(keys if example.harmful else ())
    telling = frozenset(key for key, uses in in_harmful.items() if uses > 0.7 * (counts[key] + 5))
    entries = [
        key for word in lexicon.categories for key in (word.replace(" ", ""), *keys_of(word))
    ]
    respellings = {text for texts in lexicon.respellings.values() for text in texts}
    disguises = frozenset(
        key
        for key in counts.keys() - entries
        if (is_han(key) or key in respellings) and counts[key] - in_harmful[key] < _INNOCENT_USES
    )
    for key in dict.fromkeys(entries):
        counts[key] = (counts[key] + _LEXICON_BOOST) * (2 if is_han(key) else _LEXICON_BOOST)
    return WordCounts(counts=counts, telling=telling, disguises=disguises)


def choose_vocabulary(counted: WordCounts, lexicon: Lexicon, recipe: Recipe) -> VocabularyFile:
    ranked = [key for key, _ in counted.counts.most_common() if key not in counted.disguises]
    english = [key for key in ranked if is_latin(key) and key.replace("'", "").isalpha()]
    han = [key for key in ranked if is_han(key) and len(key) == 1]
    others = [key for key in ranked if key.isdigit() or (len(key) == 1 and not key.isalpha())]
    chosen = {
        *english[: recipe.english_words],
        *han[: recipe.han_characters],
        *others[:_SYMBOLS_AND_NUMBERS],
        *lexicon.categories,
    }
    words = [key for key in ranked if key in chosen]
    printable = [chr(point) for point in range(0x21, 0x7F)]
    glyphs = dict.fromkeys([*printable, *_HAN_BLOCK, *(key for key in words if len(key) == 1)])
    syllables: dict[str, str] = {}
    for glyph in glyphs:
        for syllable in pronunciations(_DIGIT_NAMES.get(glyph, glyph))[:1]:
            syllables[syllable] = syllables.get(syllable, "") + glyph
    return VocabularyFile(words=words, glyphs="".join(glyphs), syllables=syllables)


def extend_vocabulary(
    known: VocabularyFile, examples: Sequence[Example], counted: WordCounts, lexicon: Lexicon
) -> VocabularyFile:
    """Known words keep their ids. A spelling that only harmful posts use may be a disguise."""
    honest = Counter(
        key
        for example in examples
        if example.harmless and not example.artificial and example.language is not Language.OTHER
        for key in {word.key for word in example.words if not word.literal}
    )
    glyphs, old = set(known.glyphs), set(known.words)
    new = [
        key
        for key, _ in counted.counts.most_common()
        if key not in old and key not in counted.disguises
        if key in lexicon.categories or honest[key] >= _USES_OF_A_NEW_WORD
        if (key.isalpha() and is_latin(key)) or (is_han(key) and glyphs.issuperset(key))
    ]
    return known.model_copy(update={"words": known.words + new})


def pronunciations(character: str) -> list[str]:
    """Toneless pinyin, the usual reading first; none for a sign that is not Chinese."""
    found = pinyin(character, style=Style.NORMAL, heteronym=True, errors="ignore")
    return [syllable for syllable in found[0] if syllable] if found else []
