"""No text crashes a reader. `benchmarks.fuzz` also times them."""

import unicodedata
from itertools import islice

import pytest

from moderation.text.fold import fold
from tests.support import fuzz


def test_every_reader_takes_whatever_is_sent():
    for name, parse in {"plain": str, **fuzz.parsers()}.items():
        texts = [fuzz.text_of(recipe, 200) for recipe in islice(fuzz.recipes(name), 100)]
        for text in (*texts, f"&#{'1' * 4400};"):
            fuzz.fold_and_split(parse(text))


def test_no_long_run_of_marks_is_normalised(monkeypatch):
    """That takes quadratic time."""
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata,
        "normalize",
        lambda form, text: lengths.append(len(text)) or normalize(form, text),
    )
    folded = fold("a" + "\u0344" * 3000 + "\u0f73" * 3000 + "b")
    assert (folded.text, folded.was_disguised(0, 2)) == ("ab", True)
    assert max(lengths) <= 5


@pytest.mark.parametrize("word", ["Việt", "ặ"])
def test_marks_that_make_a_letter_stay(word):
    folded = fold(unicodedata.normalize("NFD", word))
    assert (folded.text, folded.was_disguised(0, len(word))) == (word, False)
