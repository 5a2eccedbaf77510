"""Tell whether a post is in a language that the model covers."""

import re
from collections.abc import Mapping, Sequence

from moderation.domain.verdicts import Language
from moderation.text.words import Word, is_han, is_latin

# Rarer known words prove nothing: the corpus holds names and scraps of other languages.
_SURELY_ENGLISH_RANK = 9000
_LEAST_FOREIGN = 2
_ACCENTED = re.compile("[À-ɏḀ-ỿ]")


def language_of(text: str, words: Sequence[Word], ranks: Mapping[str, int]) -> Language:
    chinese = english = unknown = other_script = 0
    accented = _ACCENTED.search(text)
    for word in words:
        key = word.key
        if word.literal:
            continue
        if is_han(key):
            chinese += 1
        elif not key.isascii():
            other_script += len(key) if key[0].isalpha() else 0
        elif accented and _ACCENTED.search(text, word.start, word.end):
            unknown += 1
        elif key in ranks:
            english += is_latin(key) and len(key) > 1 and ranks[key] < _SURELY_ENGLISH_RANK
        else:
            unknown += key.isalpha() and not (word.titled and word is not words[0])
    if other_script >= max(_LEAST_FOREIGN, (chinese + 3 * english) / 2):
        return Language.OTHER
    if unknown >= max(_LEAST_FOREIGN, english + chinese):
        return Language.OTHER
    if chinese:
        return Language.MIXED if english > 1 else Language.CHINESE
    return Language.ENGLISH if any(is_latin(word.key) for word in words) else Language.NONE
