from hypothesis import given, settings
from hypothesis import strategies as st

from moderation.text.words import split_words

RANKS = {word: rank for rank, word in enumerate(["you", "idiot", "a", "are", "moron"])}
PIECES = ["you", "id.i.ot", "i", "ot", "a", "are", "(mo)(ron)", "3", "你", *" .-_/()[]「」,'*@"]


@settings(max_examples=400, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=24).map("".join))
def test_words_do_not_overlap_and_lose_no_letter(text):
    places = [at for word in split_words(text, RANKS) for at in range(word.start, word.end)]
    assert places == sorted(set(places))
    assert {at for at, sign in enumerate(text) if sign.isalpha()} <= set(places)
