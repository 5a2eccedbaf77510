"""Measure for the vote: how odd a window looks, and how its variants score."""

from itertools import islice

import numpy as np

from moderation.detect.classify.classifier import SCORE_DECIMALS, Assessment
from moderation.detect.model import Model
from moderation.detect.restore.readings import DELETE, JOIN, KEEP
from moderation.detect.restore.restoration import SUSPECT, Restoration
from moderation.detect.runtime import sigmoid
from moderation.detect.vote.variants import as_keys
from moderation.detect.vote.votetrans import proposals
from moderation.domain.findings import Poll, PollPlan, WordPoll
from moderation.text.words import is_latin

_PLAUSIBLE = 0.05
_NEGLIGIBLE = 0.05
_UNKNOWN_WORD = 0.25


def oddness(model: Model, restoration: Restoration, window: Assessment) -> float:
    """From 0 to 1: how near the window comes to looking disguised."""
    if any(restoration.disguised[window.places]):
        return 1.0
    kept = restoration.chances[:, KEEP].tolist()
    found: float = (1 - min([kept[at] for at in restoration.sources[window.places]])) / SUSPECT
    if found < _UNKNOWN_WORD:
        known = model.vocabulary.ids
        for word in restoration.words[window.places]:
            if word.key not in known and not (word.titled or word.literal) and is_latin(word.key):
                return _UNKNOWN_WORD
    return round(min(found, 1.0), SCORE_DECIMALS) if found >= _NEGLIGIBLE else 0.0


def take_poll(model: Model, restoration: Restoration, window: Assessment, plan: PollPlan) -> Poll:
    first = window.places.start

    def variants(place: int) -> list[list[str]]:
        # A flagged post is not asked what else it could mean: few readings of an insult insult.
        readings = [] if plan.flagged else _other_readings(model, restoration, first + place)
        return readings or model.auxiliary(window.keys, place)

    supports = [each for each in model.supports if each.language in (None, window.language)]
    suspicion = 1 - restoration.chances[restoration.sources[window.places], KEEP]
    importance = (sigmoid(window.evidence) + suspicion).tolist()
    proposed = list(proposals(window.keys, importance, variants, 1 + len(supports), plan))
    logits = model.classifier.variant_logits(window, [t for _, texts in proposed for t in texts])
    scores = iter(sigmoid(logits).round(SCORE_DECIMALS).tolist())
    words = []
    for place, texts in proposed:
        word = restoration.words[first + place]
        start, end = restoration.folded.origin(word.start, word.end)
        flags = tuple(flag for support in supports for flag in support(texts))
        words.append(WordPoll(word.key, start, end, tuple(islice(scores, len(texts))), flags))
    return Poll(plan, tuple(words))


def _other_readings(model: Model, restoration: Restoration, place: int) -> list[list[str]]:
    """What else the writer may have meant by a word that looks disguised."""
    if not restoration.disguised[place]:
        return []
    key, source = restoration.words[place].key, restoration.sources[place]
    readings, chances = restoration.readings[source], restoration.chances[source]
    slots = [slot for slot in np.argsort(-chances, kind="stable") if slot not in (DELETE, JOIN)]
    words = (model.readings.word(readings[s]) for s in slots if chances[s] >= _PLAUSIBLE)
    return as_keys(word for word in dict.fromkeys(words) if word and key not in (word, *word))
