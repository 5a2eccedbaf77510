"""Measure a model and its policy on a labelled file."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
from pydantic import BaseModel
from rapidfuzz.distance import Levenshtein

from moderation.detect.moderator import Moderator
from moderation.domain.errors import InputError
from moderation.domain.verdicts import Action
from moderation.files.records import Layout
from moderation.files.rows import read_rows

_HAN = regex.compile(r"\p{Han}")


class Figures(BaseModel):
    """A figure is None where the file has no rows of the class that it needs."""

    rows: int
    auc: float | None
    caught: float | None
    wrongly_flagged: float | None
    wrongly_blocked: float | None


class RestorationErrors(BaseModel):
    """Edit distances to `original`: over Han characters if it has any, else case-folded words."""

    before: int = 0
    after: int = 0


class Report(Figures):
    """Its own figures are those of the `harmful` label."""

    file: str
    categories: dict[str, Figures]
    unassessed: list[str]  # labelled categories that the model does not have
    restoration: RestorationErrors | None


class Scored(NamedTuple):
    label: bool
    score: float
    action: Action


def evaluate_file(moderator: Moderator, path: Path, layout: Layout) -> Report:
    rows, judged = tee(read_rows(path, layout, moderator.categories))
    overall: list[Scored] = []
    by_category: defaultdict[str, list[Scored]] = defaultdict(list)
    restoration = None
    levels, unassessed = moderator.resolved().levels, set[str]()
    for verdict, row in zip(moderator.stream(row.text for row in judged), rows, strict=True):
        if row.harmful is not None:
            overall.append(Scored(row.harmful, verdict.score, verdict.action))
        for name, label in row.labels.items():
            if (score := verdict.scores.get(name)) is None:
                unassessed.add(name)
            else:
                by_category[name].append(Scored(label, score, levels[name].action(score)))
        if row.original is not None:
            restoration = restoration or RestorationErrors()
            restoration.before += _errors(row.text, row.original)
            restoration.after += _errors(verdict.restored, row.original)
    if not (overall or by_category or unassessed or restoration):
        raise InputError(
            f"{path}: no row has `{layout.label_column}`, `labels` or `original` to measure against"
        )
    return Report(
        file=str(path),
        categories={name: figures_of(by_category[name]) for name in levels if name in by_category},
        unassessed=sorted(unassessed),
        restoration=restoration,
        **vars(figures_of(overall)),
    )


def roc_auc(positives: Sequence[float], negatives: Sequence[float]) -> float | None:
    """The chance that a positive outscores a negative, with ties as half."""
    if not (positives and negatives):
        return None
    ordered = np.sort(negatives)
    beaten = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(beaten.mean() / 2 / len(negatives))


def figures_of(outcomes: Sequence[Scored]) -> Figures:
    positives = [outcome for outcome in outcomes if outcome.label]
    negatives = [outcome for outcome in outcomes if not outcome.label]
    return Figures(
        rows=len(outcomes),
        auc=roc_auc([each.score for each in positives], [each.score for each in negatives]),
        caught=_share(positives, Action.REVIEW, Action.BLOCK),
        wrongly_flagged=_share(negatives, Action.REVIEW, Action.BLOCK),
        wrongly_blocked=_share(negatives, Action.BLOCK),
    )


def _share(outcomes: Sequence[Scored], *actions: Action) -> float | None:
    return sum(each.action in actions for each in outcomes) / len(outcomes) if outcomes else None


def _errors(text: str, original: str) -> int:
    if _HAN.search(original):
        return Levenshtein.distance(_HAN.findall(text), _HAN.findall(original))
    return Levenshtein.distance(text.casefold().split(), original.casefold().split())
