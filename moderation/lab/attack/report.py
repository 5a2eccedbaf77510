"""Attack a moderator on a file's harmful posts, and sum up."""

from collections.abc import Iterable
from itertools import islice
from random import Random
from statistics import fmean

from pydantic import BaseModel
from tqdm import tqdm

from moderation.detect.bundle.folder import Bundle
from moderation.detect.moderator import Moderator
from moderation.domain.errors import InputError
from moderation.domain.posts import MAX_POST_CHARACTERS
from moderation.files.rows import Row
from moderation.lab.attack.attacks import Attempt, attempts, build, target_of
from moderation.settings import Settings


class Report(BaseModel):
    recipe: str
    attacked: int
    succeeded: int
    success_rate: float
    words_changed: float | None  # the mean over the successes
    queries: float
    successes: list[Attempt]


def attack_rows(
    rows: Iterable[Row], settings: Settings, recipe: str, *, limit: int, queries: int, words: int
) -> Report:
    # A disguise makes a post longer, and it must still fit.
    fitting = (row for row in rows if len(row.text) < MAX_POST_CHARACTERS // 2)
    texts = list(dict.fromkeys(row.text for row in fitting if row.harmful is not False))
    Random(0).shuffle(texts)
    target, readings = target_of(Moderator(settings)), Bundle(settings.model).readings()
    attack = build(recipe, target, readings, queries=queries, words=words)
    made = islice(attempts(attack, ((text, 1) for text in texts)), limit)
    tried = list(tqdm(made, recipe, min(limit, len(texts)), leave=False, disable=None))
    if not tried:
        raise InputError(
            "the model catches none of the harmful posts, so there is nothing to attack"
        )
    successes = [attempt for attempt in tried if attempt.succeeded]
    return Report(
        recipe=recipe,
        attacked=len(tried),
        succeeded=len(successes),
        success_rate=len(successes) / len(tried),
        words_changed=fmean(each.words_changed for each in successes) if successes else None,
        queries=fmean(each.queries for each in tried),
        successes=successes,
    )
