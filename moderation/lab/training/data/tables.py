"""Readers of the public character and word tables; docs/model/training.md lists the sources."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from moderation.domain.errors import InputError
from moderation.text.words import is_han


@dataclass(frozen=True)
class Tables:
    folder: Path

    def components(self) -> dict[str, list[str]]:
        """The parts that each character is drawn from."""
        return {
            character: [part for part in descriptions[0].split(";")[0] if is_han(part)]
            for character, descriptions in self._columns("character-structure/ids_lv1.txt")
        }

    def splits(self) -> Iterator[tuple[str, str]]:
        """Characters beside the two characters that people write them as."""
        for character, ways in self._columns("character-splits/chaizi-jt.txt"):
            yield from ((character, way.replace(" ", "")) for way in ways if len(way.split()) == 2)

    def martian(self) -> Iterator[tuple[str, str]]:
        """Characters beside their Martian-script stand-ins."""
        table = json.loads(self._text("martian-script/spark-simple.json"))
        return zip(table["simple"], table["spark"], strict=True)

    def innocent_words(self) -> list[str]:
        lines = self._text("en-innocent-words/false_positives.txt").splitlines()
        return [line for line in lines if line.isalpha()]

    def _columns(self, name: str) -> Iterator[tuple[str, list[str]]]:
        for line in self._text(name).splitlines():
            first, *others = line.split("\t")
            if others:
                yield first, others

    def _text(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(encoding="utf-8-sig")
        except OSError as error:
            raise InputError(f"{self.folder / name}: {error.strerror}") from None
