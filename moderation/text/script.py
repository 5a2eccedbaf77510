"""Chinese in its two scripts. Conversion keeps every character's position."""

from functools import cache, lru_cache
from itertools import compress
from operator import ne

import opencc
import regex

HAN_RUN = regex.compile(r"\p{Han}+")
_MIXED = 4  # honest writers have more traditional characters than this for each simplified one


def simplified(text: str) -> str:
    return _converted(text, "t2s")


def traditional(text: str) -> str:
    return _converted(text, "s2t")


def is_traditional(text: str, *, disguised: bool) -> bool:
    """Whether that is the writer's script. A few traditional characters are a disguise instead.

    Beside other disguises, so are many, if they mix with simplified ones that Taiwan never uses.
    """
    count = sum(map(ne, text, simplified(text)))
    simple = list(compress(text, map(ne, text, traditional(text))))
    foreign = sum(not each.encode("big5", "ignore") for each in simple) if disguised else 0
    return count > max(len(simple), _MIXED * foreign)


def _converted(text: str, direction: str) -> str:
    def convert(run: regex.Match[str]) -> str:
        return (_converted_run if len(run[0]) > 2 else _converted_short_run)(run[0], direction)

    return HAN_RUN.sub(convert, text)


def _converted_run(run: str, direction: str) -> str:
    other = str(_converter(direction).convert(run))
    if len(other) != len(run):
        return run
    if max(other) <= "\uffff":
        return other
    # Some rare characters have twins that few fonts, and none of our tables, hold.
    return "".join(new if new <= "\uffff" else old for old, new in zip(run, other, strict=True))


# A call to OpenCC costs much the same for one character as for ten.
_converted_short_run = lru_cache(maxsize=1 << 14)(_converted_run)


@cache
def _converter(direction: str) -> opencc.OpenCC:
    return opencc.OpenCC(direction)
