"""VoteTRANS on any classifier's texts. The vote itself is the one that serving holds."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moderation.detect.vote.variants import Auxiliary
from moderation.detect.vote.votetrans import Tally, Voter, vote
from moderation.domain.policy import VoteSettings
from moderation.text.words import joined

# Texts in; for each, the chance of every class, or only a label.
Classifier = Callable[[list[str]], Sequence[Sequence[float]] | Sequence[int] | Sequence[str]]


class VoteResult(NamedTuple):
    adversarial: bool
    tallies: list[Tally]
    predictions: int


@dataclass(frozen=True, kw_only=True)
class VoteTrans:
    target: Classifier
    auxiliary: Auxiliary
    settings: VoteSettings
    supports: Sequence[Classifier] = ()

    def check(self, words: Sequence[str]) -> VoteResult:
        without = [joined([*words[:at], *words[at + 1 :]]) for at in range(len(words))]
        answers = np.array(self.target([joined(words), *without]))
        label, *others = _labels(answers)
        # A word is as important as the label is unlikely without it.
        held = answers[1:, label] if answers.ndim > 1 else np.array(others) == label
        tallies = vote(
            words,
            label,
            importance=(1 - held).tolist(),
            variants=lambda place: self.auxiliary(words, place),
            voters=[_voter(each) for each in (self.target, *self.supports)],
            settings=self.settings,
        )
        predictions = len(answers) + sum(tally.total for tally in tallies)
        return VoteResult(any(tally.overturns for tally in tallies), tallies, predictions)


def _voter(classifier: Classifier) -> Voter:
    def labels(texts: list[list[str]]) -> Sequence[Hashable]:
        return _labels(np.array(classifier(list(map(joined, texts)))))

    return labels


def _labels(answers: np.ndarray) -> list[int]:
    labels: list[int] = (answers.argmax(1) if answers.ndim > 1 else answers).tolist()
    return labels
