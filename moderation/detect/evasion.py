"""Put a post to the vote: when it is needed, which words count, and what their variants are."""

from random import Random

import numpy as np

from moderation.detect.classify import Assessment, Classifier, to_scores
from moderation.detect.decide import Bars
from moderation.detect.readings import DELETE, JOIN, KEEP, Readings
from moderation.detect.restore import Restoration
from moderation.detect.runtime import sigmoid
from moderation.detect.vote import vote
from moderation.domain.policy import VoteSettings
from moderation.domain.verdicts import WordVote
from moderation.text.respell import respell
from moderation.text.words import is_han, is_latin

_PLAUSIBLE = 0.05


class EvasionCheck:
    def __init__(
        self, classifier: Classifier, readings: Readings, bars: Bars, settings: VoteSettings
    ) -> None:
        self._classifier = classifier
        self._readings = readings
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
    ) -> tuple[tuple[WordVote, ...], bool]:
        """The votes on a post's worst window, and whether they find it adversarial.

        Ungated, the vote would flag about a fifth of short clean texts. So it is held only for a
        post that looks disguised, or that is allowed with some doubt.
        """
        settings, first = self._settings[flagged], window.places.start
        doubtful = not flagged and score >= settings.doubt
        if not settings.enabled or not (
            disguised or doubtful or any(restoration.disguised[window.places])
        ):
            return (), False
        suspicion = 1 - restoration.chances[restoration.sources[window.places], KEEP]

        def target(texts: list[list[str]]) -> list[bool]:
            # Only the fast network reads the variants; a second opinion stands as it was given.
            logits = window.logits + self._classifier.read(texts)[0] - window.fast
            return list(map(bool, self._bars.severity(to_scores(logits))))

        tallies = vote(
            window.keys,
            flagged,
            importance=(sigmoid(window.evidence) + suspicion).tolist(),
            variants=lambda place: self._variants(restoration, first + place, flagged),
            voters=[target],
            settings=settings,
        )
        votes = []
        for place, dissent, total, _ in tallies:
            word = restoration.words[first + place]
            start, end = restoration.folded.origin(word.start, word.end)
            votes.append(
                WordVote(word=word.key, start=start, end=end, dissent=dissent, total=total)
            )
        return tuple(votes), any(tally.overturns for tally in tallies)

    def _variants(self, restoration: Restoration, place: int, flagged: bool) -> list[list[str]]:
        """What else the writer may have meant by a word, or else other spellings of it."""
        key, source = restoration.words[place].key, restoration.sources[place]
        readings, chances = restoration.readings[source], restoration.chances[source]
        slots = [slot for slot in np.argsort(-chances, kind="stable") if slot not in (DELETE, JOIN)]
        others = {self._readings.word(readings[slot]): chances[slot] for slot in slots}
        alike = [word for word in others if word and key not in (word, *word)]
        # A flagged post is not asked what else it could mean: few readings of an insult insult.
        suspect = not flagged and restoration.disguised[place]
        plausible = [word for word in alike if suspect and others[word] >= _PLAUSIBLE]
        if plausible or not is_latin(key):
            return [list(word) if is_han(word) else [word] for word in plausible or alike]
        rng = Random(key)
        spellings = dict.fromkeys(
            respell(key, rng) for _ in range(2 * self._settings[flagged].variants)
        )
        return [[spelling] for spelling in spellings if spelling != key and spelling.isalnum()]
