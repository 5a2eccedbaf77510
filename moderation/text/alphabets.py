"""Alphabets that people borrow to write English in, told from their honest uses."""

import re
from string import ascii_uppercase

import regex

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
