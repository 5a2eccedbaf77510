"""TextBugger's bugs (Li et al., 2019) in Chinese and English: one trick a word, so it reads."""

from collections import Counter
from collections.abc import Callable, Iterator
from random import Random

from pypinyin import Style, lazy_pinyin

from moderation.detect.restore.readings import Readings
from moderation.lab.stand_ins import FILLERS, stand_ins
from moderation.lab.training.data.material import Lexicon
from moderation.text.respell import SHORTEST_RESPELLED, respell
from moderation.text.words import is_han

_TRIES = 4  # for each bug that is wanted
_SOUND_OR_SHAPE = 6  # a reader recognises only the likeliest stand-ins
_DRAWN = {
    "m": "rn",
    "d": "cl",
    "o": "()",
    "k": "|<",
    "h": "|-|",
    "w": "uu",
    "n": "/\\/",
    "u": "(_)",
}
_CYRILLIC = dict(zip("aceiopsxy", "асеіорѕху", strict=True))
_ACCENTED = dict(zip("aceinosuy", "àçéïñöšüý", strict=True))


class Bugs:
    """The kinds of disguise that training also generates."""

    def __init__(self, readings: Readings) -> None:
        # A bundle ranks its words, and by Zipf's law that is enough to weigh them.
        counts = Counter({word: 100_000 // rank for word, rank in readings.vocabulary.ids.items()})
        self._stand_ins = stand_ins(readings, counts)
        self._slang = Lexicon().respellings

    def of(self, word: str, count: int) -> list[str]:
        rng = Random(word)
        if not is_han(word) and not (word.isascii() and len(word) >= SHORTEST_RESPELLED):
            return []
        trick = self.chinese if is_han(word) else self.english
        tried = dict.fromkeys(trick(word.lower(), rng) for _ in range(_TRIES * count))
        return [bug for bug in tried if bug != word.lower()][:count]

    def english(self, word: str, rng: Random) -> str:
        return respell(word, rng)

    def chinese(self, word: str, rng: Random) -> str:
        place = rng.randrange(len(word))
        ways = [
            [
                word[:place] + other + word[place + 1 :]
                for other, _ in Counter(found).most_common(_SOUND_OR_SHAPE)
            ]
            for found in self._stand_ins.get(word[place], {}).values()
        ]
        ways += [self._slang.get(word, []), [rng.choice(FILLERS).join(word)]]
        return rng.choice(rng.choice([way for way in ways if way]))


class UnseenBugs(Bugs):
    """Kinds that training never generates. Keep it so: they stand for tomorrow's disguises."""

    def english(self, word: str, rng: Random) -> str:
        place = rng.randrange(1, len(word))
        return rng.choice(
            [
                *(
                    rng.choice(list(_swapped(word, table)) or [word])
                    for table in (_DRAWN, _CYRILLIC, _ACCENTED)
                ),
                word[:2] + word,
                rng.choice(["xx{}xx", "{}zz", "{}123", "_{}_"]).format(word),
                word[:place] + rng.choice("\u200b\u00ad😂💩") + word[place:],
            ]
        )

    def chinese(self, word: str, rng: Random) -> str:
        place = rng.randrange(len(word))
        ways: list[Callable[[str], str]] = [
            lambda sign: lazy_pinyin(sign, Style.TONE)[0],
            lambda sign: lazy_pinyin(sign, Style.TONE3)[0],
            lambda sign: lazy_pinyin(sign, Style.BOPOMOFO)[0],
            lambda sign: sign * 2,
            lambda sign: sign + rng.choice("啊呃哈"),
            lambda sign: rng.choice(["【{}】", "({})"]).format(sign),
        ]
        changed = word[:place] + rng.choice(ways)(word[place]) + word[place + 1 :]
        return rng.choice([changed] * len(ways) + [word[1::-1] + word[2:]])


def _swapped(word: str, table: dict[str, str]) -> Iterator[str]:
    return (
        word[:at] + table[sign] + word[at + 1 :] for at, sign in enumerate(word) if sign in table
    )
