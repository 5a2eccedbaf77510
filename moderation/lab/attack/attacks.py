"""Build an attack within an attacker's limits, and run it on the posts that a model catches."""

import logging
import random
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from moderation.detect.moderator import Moderator
from moderation.detect.restore.readings import Readings
from moderation.detect.vote.attacks import Segmented, Target, recipe, textattack
from moderation.lab.attack.bugs import Bugs, UnseenBugs

logging.getLogger("jieba").setLevel(logging.WARNING)

_OWN = {"textbugger": Bugs, "unseen": UnseenBugs}
_RANKING_SHARE = 0.45  # of the queries, at most, for finding the important words
_limits = textattack.constraints.pre_transformation


@dataclass(frozen=True, kw_only=True)
class Attempt:
    original: str
    text: str  # the best that the attacker found
    succeeded: bool
    words_changed: int
    queries: int


class _Bugging(textattack.transformations.WordSwap):  # type: ignore[misc]
    def __init__(self, bugs: Bugs, count: int) -> None:
        super().__init__()
        self._get_replacement_words: Callable[[str], list[str]] = lambda word: bugs.of(word, count)


class _NoOtherWord(textattack.constraints.Constraint):  # type: ignore[misc]
    """A bug that makes "shot" of a swear word has changed the meaning, not hidden it."""

    def __init__(self, ordinary: Container[str]) -> None:
        super().__init__(compare_against_original=False)
        self._ordinary = ordinary

    def _check_constraint(self, text: Segmented, _: Segmented) -> bool:
        changed = (text.words[at].lower() for at in text.attack_attrs["newly_modified_indices"])
        return not any(word.isascii() and word in self._ordinary for word in changed)


def target_of(moderator: Moderator) -> Target:
    """The attacker sees the score, and has won when the post is allowed."""

    def chances(texts: list[str]) -> list[list[float]]:
        caught = [(0.02 + 0.96 * v.score + v.flagged) / 2 for v in moderator.check(texts)]
        return [[1 - chance, chance] for chance in caught]

    return Target(chances)


def build(name: str, target: Target, readings: Readings, *, queries: int, words: int) -> Any:
    if name in _OWN:
        ranked = max(1, int(_RANKING_SHARE * queries))
        attack = textattack.Attack(
            textattack.goal_functions.UntargetedClassification(target),
            [_limits.RepeatModification()],
            _Bugging(_OWN[name](readings), max(1, (queries - ranked) // words)),
            textattack.search_methods.GreedyWordSwapWIR("delete", truncate_words_to=ranked),
        )
    else:
        attack = recipe(name, target)
    attack.goal_function.query_budget = queries
    attack.pre_transformation_constraints.append(_limits.MaxNumWordsModified(words))
    if name != "pwws":
        attack.constraints.append(_NoOtherWord(readings.vocabulary.ids))
    return attack


def attempts(attack: Any, labelled: Iterable[tuple[str, int]]) -> Iterator[Attempt]:
    """One for each text that the target labels rightly. The same texts give the same attempts."""
    random.seed(0)
    np.random.seed(0)
    for text, label in labelled:
        result = attack.attack(Segmented.of(text), label)
        if not isinstance(result, textattack.attack_results.SkippedAttackResult):
            best = result.perturbed_result.attacked_text
            yield Attempt(
                original=text,
                text=best.text,
                succeeded=isinstance(result, textattack.attack_results.SuccessfulAttackResult),
                words_changed=len(best.attack_attrs["modified_indices"]),
                queries=result.num_queries,
            )
