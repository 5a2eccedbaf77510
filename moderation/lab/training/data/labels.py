"""Training targets: what a source says, with its gaps filled by a teacher and the lexicon."""

import math
from collections.abc import Mapping, Set

from moderation.detect.bundle.manifest import HEADS
from moderation.domain.verdicts import Category
from moderation.files.rows import Row

UNKNOWN = math.nan
_PRESUMED_HARMLESS = 0.02
_ALSO_SPAM = 0.3  # an advert is named by what it offers, where there is a category for that
_UNFRIENDLY = {Category.ABUSE, Category.HATE, Category.THREAT, Category.PROFANITY}


def targets(
    row: Row,
    *,
    telling: Set[Category],
    implied: Mapping[Category, float],
    teacher: Mapping[str, float],
) -> tuple[float, ...]:
    """One value for each of HEADS. `telling` holds the categories of the row's lexicon words."""
    harmful = _harmful(row, telling, teacher)
    given: dict[str, float] = {category: float(value) for category, value in row.labels.items()}
    if row.harmful is False or (harmful <= _PRESUMED_HARMLESS and not teacher):
        return (harmful,) + (0.0,) * (len(HEADS) - 1)
    if row.harmful and not any(given.values()):
        given = {str(category): value for category, value in implied.items()} | given
    if given.get(Category.SPAM) and (given.get(Category.SEXUAL) or given.get(Category.GAMBLING)):
        given[Category.SPAM] = _ALSO_SPAM
    explained = any(given.values())

    def category_target(category: Category) -> float:
        if category in given:
            return given[category]
        if category in teacher:
            return teacher[category]
        if category in telling:
            return 1.0 if row.harmful and category is Category.PROFANITY else UNKNOWN
        # Abuse and hate need no telling word, so they stay open until a label explains the harm.
        return UNKNOWN if category in (Category.ABUSE, Category.HATE) and not explained else 0.0

    return (harmful, *map(category_target, Category))


def _harmful(row: Row, telling: Set[Category], teacher: Mapping[str, float]) -> float:
    if row.harmful is not None:
        return float(row.harmful)
    if any(row.labels.values()):
        return 1.0
    if not teacher:
        return UNKNOWN if telling & _UNFRIENDLY else _PRESUMED_HARMLESS
    if Category.HATE in row.labels:
        # People found no hate here, and the teacher's overall score rises with any identity word.
        return max(teacher[category] for category in _UNFRIENDLY - {Category.HATE})
    return teacher["harmful"]
