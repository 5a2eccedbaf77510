import pytest

from moderation.detect.vote.votetrans import Tally, vote
from moderation.domain.policy import VoteSettings

WORDS = ["a", "b", "c", "d"]


def by_last_letter(texts):
    """Labels a text by what was put into it: `b+` is "+", and so on."""
    return [next(word[-1] for word in text if len(word) > 1) for text in texts]


def tallies(labels, voters=(by_last_letter,), **settings):
    """`labels` gives, for each place, the label of each variant. The text's own label is "-"."""
    return vote(
        WORDS,
        "-",
        importance=[0.1, 0.9, 0.5, 0.3],
        variants=lambda place: [[WORDS[place] + label] for label in labels.get(place, "")],
        voters=voters,
        settings=VoteSettings(**{"word_ratio": 1, **settings}),
    )


@pytest.mark.parametrize(
    ("labels", "overturns"),
    [("--+", False), ("-++", True), ("--++", True), ("--+*", False), ("-+*", True)],
)
def test_a_majority_or_a_tie_overturns(labels, overturns):
    assert tallies({1: labels}) == [
        Tally(1, len(labels) - labels.count("-"), len(labels), overturns)
    ]


def test_words_go_by_importance_skip_those_without_variants_and_stop_early():
    assert [tally.place for tally in tallies({0: "+", 1: "-", 3: "+"})] == [1, 3]


def test_the_word_ratio_rounds_up():
    everywhere = dict.fromkeys(range(4), "-")
    assert [tally.place for tally in tallies(everywhere, word_ratio=0.3)] == [1, 2]


def test_the_budget_counts_every_voter():
    found = tallies(dict.fromkeys(range(4), "---"), [by_last_letter] * 2, budget=9)
    assert [tally.total for tally in found] == [6, 2]


def test_a_support_model_can_tie_the_vote():
    found = tallies({1: "--"}, [by_last_letter, lambda texts: ["+"] * len(texts)])
    assert found == [Tally(1, 2, 4, True)]
