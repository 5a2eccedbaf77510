"""Tell whether a post is in a language that the model covers."""

import re
from collections.abc import Mapping, Sequence

from moderation.domain.verdicts import Language
from moderation.text.words import Word, is_han, is_latin

# Rarer known words prove nothing: the corpus holds names and scraps of other languages.
_SURELY_ENGLISH_RANK = 9000
_LEAST_FOREIGN = 2
_LONGEST_BY_CHANCE = 3  # letters
_ACCENTED = re.compile("[À-ɏḀ-ỿ]")
_TONED_PINYIN = re.compile("(?i)[āáǎàēéěèīíǐìōóǒòūúǔùǖǘǚǜü]")


def language_of(text: str, words: Sequence[Word], ranks: Mapping[str, int]) -> Language:
    chinese = english = unknown = other_script = 0
    accented = not text.isascii() and _ACCENTED.search(text)
    for word in words:
        key = word.key
        if word.literal:
            continue
        if not key.isascii():
            if is_han(key):
                chinese += 1
            elif key[0].isalpha():
                other_script += len(key)
        elif accented and _ACCENTED.search(text, word.start, word.end):
            unknown += 1
        elif rank := ranks.get(key):
            english += rank < _SURELY_ENGLISH_RANK and len(key) > 1 and key.islower()
        else:
            unknown += key.isalpha() and not (word.titled and word is not words[0])
    if other_script >= max(_LEAST_FOREIGN, (chinese + 3 * english) / 2):
        return Language.OTHER
    if unknown >= max(_LEAST_FOREIGN, english + chinese):
        return Language.OTHER
    if chinese:
        return Language.MIXED if english > 1 else Language.CHINESE
    return Language.ENGLISH if english or any(is_latin(w.key) for w in words) else Language.NONE


def false_friends(text: str, words: Sequence[Word], ranks: Mapping[str, int]) -> set[int]:
    """Where a post in another language has short words that only their accents tell from English.

    Vietnamese "rất" is no rat. But accents on English words or on pinyin may be a disguise.
    """
    accented = [word for word in words if _ACCENTED.search(text, word.start, word.end)]
    rare = (ranks.get(w.key, _SURELY_ENGLISH_RANK) >= _SURELY_ENGLISH_RANK for w in accented)
    if sum(rare) < _LEAST_FOREIGN or not _ACCENTED.search(_TONED_PINYIN.sub("", text)):
        return set()
    return {w.start for w in accented if w.key in ranks and len(w.key) <= _LONGEST_BY_CHANCE}
