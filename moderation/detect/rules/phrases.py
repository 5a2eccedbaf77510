"""Find the operator's phrases in a post: as whole words, however they are disguised."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from moderation.detect.bundle.vocabulary import Vocabulary
from moderation.detect.restore.restoration import Restoration
from moderation.detect.restore.word_pairs import WordPairs
from moderation.text.fold import fold
from moderation.text.spelling import outline
from moderation.text.words import Word, is_han, is_latin, split_words

_PAUSES = set(",，。;；:：、?？!！")


class Found(NamedTuple):
    phrase: str
    start: int  # in the folded text
    end: int


class Phrases:
    def __init__(self, phrases: Sequence[str], vocabulary: Vocabulary, pairs: WordPairs) -> None:
        self._vocabulary = vocabulary
        self._pairs = pairs
        self._by_sound: defaultdict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        self._beginnings: set[str] = set()
        self._longest = 0
        for phrase in phrases:
            keys = [word.key for word in split_words(fold(phrase).text, vocabulary.ids)]
            sound = outline("".join(map(self._sound, keys)))
            self._by_sound[sound].append((phrase, keys))
            self._beginnings.update(accumulate(sound))
            self._longest = max(self._longest, 3 * len("".join(keys)))

    def find(self, post: Restoration) -> list[Found]:
        if not self._beginnings:
            return []
        readings = [post.written, post.words] if post.edits else [post.written]
        return list(dict.fromkeys(found for words in readings for found in self._in(words)))

    def _in(self, words: Sequence[Word]) -> Iterator[Found]:
        sounds = [outline(self._sound(word.key)) for word in words]
        for first, beginning in enumerate(sounds):
            if beginning not in self._beginnings:
                continue
            heard, run = "", []
            for place in range(first, min(len(words), first + self._longest)):
                longer = heard + sounds[place].removeprefix(heard[-1:])
                if longer in self._beginnings:
                    heard = longer
                    run.append(words[place])
                    for phrase, keys in self._by_sound.get(heard, ()):
                        if self._stands_for(run, keys, padded=len(run) <= place - first):
                            yield Found(phrase, run[0].start, run[-1].end)
                elif not _is_filler(words, place):
                    break

    def _sound(self, key: str) -> str:
        return self._vocabulary.pinyin.get(key, key) if is_han(key) else key

    def _stands_for(self, run: Sequence[Word], keys: list[str], *, padded: bool) -> bool:
        """Words that only sound like a phrase must be no ordinary text: "as" is not "ass"."""
        written = [word.key for word in run]
        if written == keys:
            return True
        ids = [self._vocabulary.ids.get(key, 0) for key in written]
        if all(map(is_han, written)):
            # Two syllables are so often shared that one character must be right as well.
            anchored = len(keys) > 2 or any(map(str.__eq__, written, keys))
            alike = len(written) == len(keys) and all(map(is_han, keys))
            return alike and anchored and not self._pairs.are_usual(ids)
        if any(map(is_han, written)):
            return len(written) > 1 and any(map(is_han, keys))
        letters = "".join(written)
        spaced = len(written) == len(letters) > 1 or any(w.end - w.start > len(w.key) for w in run)
        # Numbers are in the vocabulary, and "455" is more often one than a word.
        odd = padded or spaced or not all(ids)
        return odd and is_latin(letters) and len(letters) >= len("".join(keys))


def _is_filler(words: Sequence[Word], place: int) -> bool:
    """A symbol wedged between two words, other than a pause in a sentence."""
    word = words[place]
    wedged = place + 1 < len(words) and words[place + 1].start == word.end
    return wedged and not word.key.isalnum() and word.key not in _PAUSES
