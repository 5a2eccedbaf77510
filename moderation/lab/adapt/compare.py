"""Hold an adapted model against the one that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from moderation.domain.verdicts import Verdict
from moderation.files.rows import Row
from moderation.lab.evaluate import Figures, Scored, figures_of, roc_auc

_LEAST_TO_TELL = 20  # held-back posts of each kind
_RESAMPLES = 400
_FORGOTTEN = 0.01  # of AUC


class Conclusion(StrEnum):
    BETTER = "The new model is better on the held-back rows."
    UNSURE = "The new model may be no better: its gain is within the noise. More rows would tell."
    NO_BETTER = "The new model is no better on the held-back rows. Keep the old one."
    TOO_FEW = (
        "There are too few rows to tell whether the new model is better: "
        f"that takes about {5 * _LEAST_TO_TELL} harmful posts and as many harmless ones."
    )


class Judged(NamedTuple):
    row: Row
    old: Verdict
    new: Verdict


@dataclass(frozen=True, kw_only=True)
class Comparison:
    posts: Sequence[Judged]
    old: Figures
    new: Figures

    @property
    def gain(self) -> float:
        return (self.new.auc or 0) - (self.old.auc or 0)

    @property
    def changed(self) -> list[Judged]:
        """The posts whose action changed, those whose score moved most first."""
        changed = [each for each in self.posts if each.old.action is not each.new.action]
        return sorted(changed, key=lambda each: -abs(each.new.score - each.old.score))

    def table(self) -> list[tuple[str, str, str]]:
        names = {
            "ROC AUC": ("auc", ".3f"),
            "Harmful posts caught": ("caught", ".1%"),
            "Harmless posts flagged": ("wrongly_flagged", ".1%"),
            "Harmless posts blocked": ("wrongly_blocked", ".1%"),
        }
        return [
            (title, format(getattr(self.old, name), style), format(getattr(self.new, name), style))
            for title, (name, style) in names.items()
        ]


@dataclass(frozen=True, kw_only=True)
class Report:
    old_version: str
    new_version: str
    taught: int
    left_out: dict[str, int]
    unassessed: list[str]  # labelled categories that the bundle does not have
    held_back: Comparison
    general: Comparison  # on the project's own material, apart from what was replayed
    conclusion: Conclusion
    interval: tuple[float, float]  # holds the gain in AUC nine times in ten

    def notes(self) -> list[str]:
        low, high = self.interval
        notes = [
            f"It learned from {self.taught:,} rows, and {len(self.held_back.posts):,} were held "
            f"back. On those, AUC changes by {self.held_back.gain:+.3f} "
            f"(90% interval {low:+.3f} to {high:+.3f}).",
            *(f"Rows left out, as {why}: {count:,}." for why, count in self.left_out.items()),
        ]
        if self.unassessed:
            names = ", ".join(self.unassessed)
            notes.append(f"The model has no category {names}: such labels count only as harmful.")
        if self.general.gain < -_FORGOTTEN:
            notes.append("It has become worse on general posts: check your labels for mistakes.")
        return notes


def compare(posts: Sequence[Judged]) -> Comparison:
    def figures(verdicts: Sequence[Verdict]) -> Figures:
        pairs = zip(posts, verdicts, strict=True)
        return figures_of([Scored(bool(each.row.harmful), v.score, v.action) for each, v in pairs])

    old, new = figures([each.old for each in posts]), figures([each.new for each in posts])
    return Comparison(posts=posts, old=old, new=new)


def weigh(comparison: Comparison) -> tuple[Conclusion, tuple[float, float]]:
    """A paired bootstrap of the gain, within each kind of post."""
    rng = np.random.default_rng(0)
    kinds = [
        np.array([(p.old.score, p.new.score) for p in comparison.posts if p.row.harmful is kind])
        for kind in (True, False)
    ]

    def resampled_gain() -> float:
        harmful, harmless = (rng.choice(scores, len(scores)).T.tolist() for scores in kinds)
        old, new = map(roc_auc, harmful, harmless)
        return (new or 0) - (old or 0)

    low, high = np.quantile([resampled_gain() for _ in range(_RESAMPLES)], [0.05, 0.95]).tolist()
    if min(map(len, kinds)) < _LEAST_TO_TELL:
        return Conclusion.TOO_FEW, (low, high)
    if comparison.gain <= 0:
        return Conclusion.NO_BETTER, (low, high)
    return Conclusion.BETTER if low > 0 else Conclusion.UNSURE, (low, high)
