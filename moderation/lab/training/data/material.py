"""The project's own model-written messages and lexicon; see `lab/material/README.md`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from moderation.lab.training.data.labels import RUDE
from moderation.lab.training.data.placeholders import MATERIAL, PLACEHOLDERS, listed
from moderation.text.fold import fold
from moderation.text.words import Word, has_han, is_han, split_words

_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
_PLACEHOLDER = re.compile(f"<({'|'.join(PLACEHOLDERS)})>")
_LONGEST_ENTRY = 6  # words


@dataclass(frozen=True, kw_only=True)
class Template:
    template: str
    category: str | None
    foreign: bool

    @property
    def harmful(self) -> bool:
        return self.category not in (None, RUDE)

    def expand(self, rng: Random) -> str:
        text = _ALTERNATIVES.sub(lambda group: rng.choice(group[1].split("|")), self.template)
        text = _PLACEHOLDER.sub(lambda name: PLACEHOLDERS[name[1]](rng), text)
        groups = listed(f"groups/{'zh' if has_han(text) else 'en'}.tsv")
        group, _, member = rng.choice(groups).partition("\t")
        return text.replace("<group>", group).replace("<member>", member or group)


def read_messages() -> Iterator[Template]:
    return _templates("messages/*/*/*.txt")


def read_phrases() -> Iterator[Template]:
    """Those that make nearly any post harmful, and harmless ones that only look as if they did."""
    return _templates("phrases/*/*.txt")


def _templates(pattern: str) -> Iterator[Template]:
    for path in sorted(MATERIAL.glob(pattern)):
        _, language, label, *_ = path.relative_to(MATERIAL).with_suffix("").parts
        category = None if label == "harmless" else label
        for line in path.read_text(encoding="utf-8").splitlines():
            yield Template(template=line, category=category, foreign=language == "other")


def decoration(chinese: bool, rng: Random) -> tuple[str, str]:
    """What people put before and after any post, whatever it says."""
    template = rng.choice(listed(f"decorations/{'zh' if chinese else 'en'}.txt"))
    text = Template(template=template, category=None, foreign=False).expand(rng)
    before, _, after = text.partition("<post>")
    return before, after


class Lexicon:
    """Words that are telling of a category, and how people respell them."""

    def __init__(self) -> None:
        self.categories: dict[str, set[str]] = {}
        self.respellings: dict[str, list[str]] = {}
        for path in sorted(MATERIAL.glob("lexicon/*/*.txt")):
            for line in path.read_text(encoding="utf-8").lower().splitlines():
                word, _, respellings = line.partition("\t")
                self.categories.setdefault(word, set()).add(path.stem)
                self.respellings.setdefault(word, []).extend(filter(None, respellings.split("|")))
        self._by_keys = {tuple(keys_of(word)): word for word in self.categories}
        self._first_keys = {keys[0] for keys in self._by_keys}
        # One character alone, or a respelling that is an entry too, says too little.
        self._plain = {
            written: word
            for word, respellings in self.respellings.items()
            for written in respellings
            if len(written) == len(word) > 1
            and all(map(is_han, written + word))
            and written not in self.categories
        }

    def undisguised(self, words: list[Word]) -> list[Word]:
        """A harmful text with the listed Chinese respellings put right."""
        signs = "".join(word.key if len(word.key) == 1 else " " for word in words)
        plain = list(words)
        for start in range(len(signs)):
            for end in range(start + 2, min(len(signs), start + 4) + 1):
                for place, key in enumerate(self._plain.get(signs[start:end], ""), start):
                    plain[place] = words[place]._replace(key=key)
        return plain

    def find(self, words: Sequence[Word]) -> Iterator[tuple[range, str]]:
        """The places and entries of the longest matches, from left to right."""
        keys = tuple(word.key for word in words)
        done = 0
        for start, key in enumerate(keys):
            if start < done or key not in self._first_keys:
                continue
            for end in range(min(len(keys), start + _LONGEST_ENTRY), start, -1):
                if entry := self._by_keys.get(keys[start:end]):
                    yield range(start, end), entry
                    done = end
                    break


def keys_of(text: str) -> list[str]:
    return [word.key for word in split_words(fold(text).text, {})]
