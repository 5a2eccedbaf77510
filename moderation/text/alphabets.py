"""Alphabets that people borrow to write English in, told from their honest uses."""

import re
from functools import partial
from string import ascii_lowercase, ascii_uppercase

import regex

from moderation.text.markup import Rewrite
from moderation.text.spelling import english_words

REGIONAL_RUN = regex.compile(r"\p{RI}+")
_FROM_REGIONAL = dict(enumerate(ascii_uppercase, ord("🇦")))
# The pairs that show as a flag. Any other pair shows as its letters.
_FLAGS = re.compile(
    "(?:A[C-GILMOQ-UWXZ]|B[ABD-JL-OQ-TVWYZ]|C[ACDF-IK-RU-Z]|D[EGJKMOZ]|E[ACEGHR-U]|F[I-KMOR]"
    "|G[ABD-IL-NP-UWY]|H[KMNRTU]|I[C-EL-OQ-T]|J[EMOP]|K[EG-IMNPRWYZ]|L[A-CIKR-VY]|M[AC-HK-Z]"
    "|N[ACE-GILOPRUZ]|OM|P[AE-HK-NR-TWY]|QA|R[EOSUW]|S[A-EG-OR-TVX-Z]|T[ACDF-HJ-ORTVWZ]"
    "|U[AGMNSYZ]|V[ACEGINU]|W[FS]|XK|Y[ET]|Z[AMW])+"
)


def unless_flags(run: regex.Match[str]) -> str:
    letters = run[0].translate(_FROM_REGIONAL)
    return run[0] if _FLAGS.fullmatch(letters) else letters


# From a to z, as "fancy text" generators write them.
_FONTS = (
    "αв¢∂єƒgнιנкℓмησρqяѕтυνωχуz",
    "ค๒ς๔єŦﻮђเןкɭ๓ภ๏קợгรՇยשฬאץչ",
    "卂乃匚ᗪ乇千Ꮆ卄丨ﾌҜㄥ爪几ㄖ卩Ɋ尺丂ㄒㄩᐯ山乂ㄚ乙",
    "ᗩᗷᑕᗪEᖴGᕼIᒍKᒪᗰᑎOᑭᑫᖇᔕTᑌᐯᗯ᙭Yᘔ",
    "₳฿₵ĐɆ₣₲ⱧłJ₭Ⱡ₥₦Ø₱QⱤ₴₮ɄV₩ӾɎⱫ",
)
_FEWEST_BORROWED = 3
_ONE_SCRIPT = regex.compile(r"\p{Cyrillic}+|\p{Greek}+|\p{Thai}+")
_LETTERS = re.compile("[a-z]+")


def _if_english(font: dict[int, int], run: regex.Match[str]) -> str:
    """The fonts borrow from living scripts, whose own words spell no English."""
    borrowed = "".join(sign for sign in set(run[0]) if not sign.isascii())
    if len(borrowed) < _FEWEST_BORROWED or _ONE_SCRIPT.fullmatch(borrowed):
        return run[0]
    plain = run[0].translate(font)
    words = _LETTERS.findall(plain)
    known = sum(len(word) for word in words if word[2:] and word in english_words())
    return plain if 3 * known >= sum(map(len, words)) else run[0]


FONTS_HINT = re.compile(f"[{''.join(_FONTS)}](?<![a-zA-Z])")
FONTS: list[tuple[regex.Pattern[str], Rewrite]] = [
    (
        regex.compile(rf"(?<![\p{{L}}{font}])(?:[{font}]++(?!\p{{L}})[ ,.!?']{{0,3}})+"),
        partial(_if_english, str.maketrans(font, ascii_lowercase)),
    )
    for font in _FONTS
]
