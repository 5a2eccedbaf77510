"""Find where a run of letters divides into words. `ranks` has the known ones, commonest first."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import regex

from moderation.text.spelling import english_words, leet_readings

Cuts = list[tuple[int, int]]  # where each word starts and ends
_LONGEST_WORD = 20
_KNOWN_WORD, _UNKNOWN_WORD, _UNKNOWN_LETTER = 3, 12, 3  # their costs in `cheapest_cuts`
# Only long runs of common words are cut apart, since names hide short and rare ones by chance.
_SHORTEST_RUN_ON = 9
_COMMON_RANK = 4000
_WITH_RARE_WORDS, _WITH_UNKNOWN_WORDS = 14, 22  # letters from which a run may hold those too
# What people put around a word to hide it: xxidiotxx, idiot123, ididiot.
_PADDED = re.compile(r"(x{2,}|z{2,}|(..)(?=\2)|)([a-z]{3,}?)(x{2,}|z{2,}|\d{2,}|)")
_CAMEL_CASE = regex.compile(r"(?<word>[A-Z]?[a-z]+)(?<word>[A-Z][a-z]+)+(?<number>\d*)")
_PARTED_BY_A_DIGIT = regex.compile(r"(?<word>[a-z']+)(\d)(?:(?<word>[a-z']+)\2)+(?<word>[a-z']+)")
_SEPARATOR = re.compile(r"%20|[*@$!#%^&+|]+|['x]")
# A syllable that starts with a vowel would let in too many other languages.
_PINYIN = regex.compile(
    r"""(?x) (?<syllable>
        [jqx] (?: i (?: ang? | ao? | ong | ng? | [eu] )? | u (?: an | [en] )? )
      | [bpm] (?: i (?: an | ao | e | ng? )? | [ae] (?: ng? | i )? | ao | ou? | u )
      | [dtnl] (?: i (?: ang? | ao | ng? | [eu] )? | v )
      | (?: [zcs]h? | [dtnlgkhr] ) (?: [ae] (?: ng? | i )? | ao | o (?: u | ng ) )
      | (?: [zcs]h? | [dtnlgkhr] ) u (?: ang? | ai? | [ino] )?
      | (?: [zcs]h? | r ) i
      | [fw] (?: [ae] (?: ng? | i )? | ou? | u )
      | y (?: [ai] (?: ng? )? | ao | e | o (?: u | ng ) | u (?: an | [en] )? )
    ){4,}"""
)
_ONLY_IN_PINYIN = re.compile("[xq]|zh|ao|uo|ian|ong")


def cuts_of(written: str, key: str, ranks: Mapping[str, int]) -> Cuts:
    """For `youareaclown`, `YouClown7`, pinyin and padding; none for one word. Some are empty."""
    if cuts := _cuts_at_separators(key, ranks):
        return cuts
    if written.istitle() and len(written) < _WITH_UNKNOWN_WORDS:
        return []
    camel = _CAMEL_CASE.fullmatch(written)
    if camel and all(word.lower() in ranks for word in camel.captures("word")):
        return camel.spans("word") + camel.spans("number")
    if (padded := _PADDED.fullmatch(key)) and padded[3] in ranks:
        return list(map(padded.span, (1, 3, 4)))
    letters = key.rstrip("0123456789")
    if len(letters) < _SHORTEST_RUN_ON or letters in english_words():
        return []
    cuts = _english_cuts(letters, ranks)
    if syllables := _syllables(letters):
        is_english = cuts and all(ranks.get(letters[a:b], math.inf) < _COMMON_RANK for a, b in cuts)
        cuts = cuts if is_english and len(cuts) < len(syllables) else syllables
    return [*cuts, (len(letters), len(key))] if cuts else []


def _cuts_at_separators(key: str, ranks: Mapping[str, int]) -> Cuts:
    """A sign that could stand for a letter is a space if it repeats between words: go+to+bed."""
    for sign in _SEPARATOR.findall(key):
        words = key.split(sign)
        known = [word for word in words if word[2:] and word in ranks]
        is_prose = len(known) > 1 and 5 * len("".join(known)) >= 3 * len("".join(words))
        if is_prose and words[2:] and key not in english_words():
            starts = accumulate((len(word + sign) for word in words), initial=0)
            return [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
    return []


def _syllables(letters: str) -> Cuts:
    """Four different syllables can be any language's word, as "fukushima" is."""
    found = _PINYIN.fullmatch(letters)
    different = len(set(found.captures("syllable"))) if found else 0
    is_pinyin = different > 4 or (different == 4 and _ONLY_IN_PINYIN.search(letters))
    return found.spans("syllable") if found and is_pinyin else []


def _english_cuts(letters: str, ranks: Mapping[str, int]) -> Cuts:
    if letters.replace("'", "").isalpha():
        cuts = cheapest_cuts(letters, ranks)
    elif not any(word in ranks for word in leet_readings(letters)):
        parted = _PARTED_BY_A_DIGIT.fullmatch(letters)
        cuts = parted.spans("word") if parted else []
    else:
        return []
    return cuts if _read_well([letters[start:end] for start, end in cuts], ranks) else []


def _read_well(words: list[str], ranks: Mapping[str, int]) -> bool:
    """The longer a run, the less likely it is to fall into known words by chance."""
    letters = sum(map(len, words))
    if letters < _WITH_RARE_WORDS:
        return all(ranks.get(word, _COMMON_RANK) < _COMMON_RANK for word in words)
    unknown = sum(len(word) for word in words if word not in ranks)
    return unknown <= (letters // 2 if letters >= _WITH_UNKNOWN_WORDS else 0)


def is_mostly_words(letters: str, ranks: Mapping[str, int]) -> bool:
    """Only the dictionary's words count: the networks also know initials such as "cdg"."""
    words = (letters[start:end] for start, end in cheapest_cuts(letters, ranks))
    known = sum(len(word) for word in words if word[2:] and word in english_words())
    return 3 * known >= 2 * len(letters)


def cuts_at_wide_gaps(letters: str, gaps: Sequence[int], ranks: Mapping[str, int]) -> Cuts:
    """`w h a t  a  d a y` shows its words. If few are known, the gaps only mislead."""
    narrow = min(gaps)
    wide = [at for at, gap in enumerate(gaps, 1) if gap > narrow]
    cuts = list(pairwise([0, *wide, len(letters)]))
    known = sum(len(w) for start, end in cuts if (w := letters[start:end]) in ranks and w[2:])
    return cuts if letters not in ranks and 2 * known >= len(letters) else []


def cheapest_cuts(letters: str, ranks: Mapping[str, int]) -> Cuts:
    """Viterbi over Zipf's law: a known word costs the log of its rank, any other far more."""
    best = [(0.0, 0)]
    # Each cost less that of as many unknown letters. An unknown word starts best at the least.
    savings = [0.0]
    for end in range(1, len(letters) + 1):
        first = max(0, end - _LONGEST_WORD)
        start = savings.index(min(savings[first:]), first)
        cheapest = best[start][0] + (_UNKNOWN_WORD + _UNKNOWN_LETTER * (end - start)), start
        for start in range(first, end if letters[end - 1] in "aiur" else end - 1):
            if (word := letters[start:end]) in ranks:
                known = best[start][0] + (_KNOWN_WORD + math.log(1 + ranks[word])), start
                if known < cheapest:
                    cheapest = known
        best.append(cheapest)
        savings.append(cheapest[0] - _UNKNOWN_LETTER * end)
    cuts = []
    end = len(letters)
    while end:
        cuts.append((best[end][1], end))
        end = best[end][1]
    return cuts[::-1]
