"""Put a post to the vote: when it is needed, which words count, and what their variants are."""

import math

import numpy as np
from numpy.typing import NDArray

from moderation.detect.classify.classifier import Assessment, to_scores
from moderation.detect.decide import ThresholdTable
from moderation.detect.model import Model
from moderation.detect.restore.readings import DELETE, JOIN, KEEP
from moderation.detect.restore.restoration import SUSPECT, Restoration
from moderation.detect.runtime import sigmoid
from moderation.detect.vote.variants import as_keys
from moderation.detect.vote.votetrans import vote
from moderation.domain.policy import VoteSettings
from moderation.domain.verdicts import WordVote
from moderation.text.words import is_latin

_PLAUSIBLE = 0.05
_NEGLIGIBLE = 0.05
_UNKNOWN_WORD = 0.25
_OVERTURNED = "varying one word changes the label: it may be crafted to slip past"
_NEAR = "it looks disguised and scores near a threshold: it may be crafted to slip past"


class EvasionCheck:
    def __init__(self, model: Model, bars: ThresholdTable, settings: VoteSettings) -> None:
        self._model = model
        self._bars = bars
        # A flagged post is caught already, so it gets no more than one word's predictions.
        brief = {"budget": min(settings.budget, settings.variants)}
        self._settings = {False: settings, True: settings.model_copy(update=brief)}

    def run(
        self,
        restoration: Restoration,
        window: Assessment,
        score: float,
        *,
        flagged: bool,
        disguised: bool,
    ) -> tuple[tuple[WordVote, ...], str | None]:
        """The votes on a post's worst window, and why the post is adversarial, if it is.

        Ungated, the vote would flag about a fifth of short clean texts. So it is held for a flagged
        post only if that looks disguised, and for an allowed one only if it is in doubt.
        """
        settings, first = self._settings[flagged], window.places.start
        if not settings.enabled:
            return (), None
        disguised = disguised or any(restoration.disguised[window.places])
        suspicion = 1 - restoration.chances[restoration.sources[window.places], KEEP]
        near = not flagged and self._is_near(
            window, 1 if disguised else self._oddness(restoration, window, suspicion)
        )
        if not (disguised if flagged else near or score >= settings.doubt):
            return (), None

        def target(texts: list[list[str]]) -> list[bool]:
            # Only the fast network reads the variants; a second opinion stands as it was given.
            logits = window.logits + self._model.classifier.read(texts)[0] - window.fast
            return list(map(bool, self._bars.severity(to_scores(logits))))

        def variants(place: int) -> list[list[str]]:
            # A flagged post is not asked what else it could mean: few readings of an insult insult.
            readings = [] if flagged else self._other_readings(restoration, first + place)
            return readings or self._model.auxiliary(window.keys, place)

        supports = [
            each for each in self._model.supports if each.language in (None, window.language)
        ]
        tallies = vote(
            window.keys,
            flagged,
            importance=(sigmoid(window.evidence) + suspicion).tolist(),
            variants=variants,
            voters=[target, *supports],
            settings=settings,
        )
        votes = []
        for place, dissent, total, _ in tallies:
            word = restoration.words[first + place]
            start, end = restoration.folded.origin(word.start, word.end)
            votes.append(
                WordVote(word=word.key, start=start, end=end, dissent=dissent, total=total)
            )
        if any(tally.overturns for tally in tallies):
            return tuple(votes), _OVERTURNED
        return tuple(votes), _NEAR if near else None

    def _oddness(
        self, restoration: Restoration, window: Assessment, suspicion: NDArray[np.float32]
    ) -> float:
        """From 0 to 1: how near the window comes to looking disguised."""
        known, words = self._model.vocabulary.ids, restoration.words[window.places]
        prose = (word.key for word in words if not (word.titled or word.literal))
        unknown = any(key not in known and is_latin(key) for key in prose)
        return max(float(suspicion.max()) / SUSPECT, _UNKNOWN_WORD * unknown)

    def _is_near(self, window: Assessment, oddness: float) -> bool:
        """An attacker respells until the score is low enough, so a disguise counts as evidence."""
        if oddness < _NEGLIGIBLE:
            return False
        odds = getattr(self._settings[False].disguise_odds, window.language)
        raised = window.logits.copy()
        raised[0] += math.log1p((odds - 1) * oddness)
        return bool(self._bars.severity(to_scores(raised)))

    def _other_readings(self, restoration: Restoration, place: int) -> list[list[str]]:
        """What else the writer may have meant by a word that looks disguised."""
        if not restoration.disguised[place]:
            return []
        key, source = restoration.words[place].key, restoration.sources[place]
        readings, chances = restoration.readings[source], restoration.chances[source]
        slots = [slot for slot in np.argsort(-chances, kind="stable") if slot not in (DELETE, JOIN)]
        words = (self._model.readings.word(readings[s]) for s in slots if chances[s] >= _PLAUSIBLE)
        return as_keys(word for word in dict.fromkeys(words) if word and key not in (word, *word))
