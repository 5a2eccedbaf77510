"""Measure texts: take them through every stage, with the phrases of one community or channel."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from moderation.detect.classify.classifier import SCORE_DECIMALS, Assessment, to_scores
from moderation.detect.language import language_of
from moderation.detect.model import Model
from moderation.detect.resolved import ResolvedPolicy
from moderation.detect.restore.restoration import Restoration
from moderation.detect.rules.phrases import Found, Phrases
from moderation.detect.spans import evidence_in, spans_of
from moderation.detect.vote.poll import oddness, take_poll
from moderation.detect.vote.question import question
from moderation.domain.findings import Findings
from moderation.domain.policy import LocalPolicy, digest
from moderation.domain.verdicts import Language, SpanKind

_DOUBTFUL = 0.3
_TELLING = 0.5  # the score from which a window is pointed at, beside the worst one


def basis_of(model: Model, local: LocalPolicy) -> str:
    """It covers all that findings rest on: with the same basis, stored ones need no measuring."""
    phrases = {"allowed": local.allowed_phrases, "denied": local.denied_phrases}
    return digest({"model": model.version, "detector": model.settings.model_dump(), **phrases})


class Pipeline:
    """The thresholds tell it only which posts to measure further, and change no value."""

    def __init__(self, model: Model, policy: ResolvedPolicy) -> None:
        self._model = model
        self._policy = policy
        self._basis = basis_of(model, policy.local)
        self._allowed = Phrases(policy.local.allowed_phrases, model.vocabulary, model.word_pairs)
        self._denied = Phrases(policy.local.denied_phrases, model.vocabulary, model.word_pairs)

    def measure(self, texts: list[str]) -> Iterator[Findings]:
        posts = list(map(self._with_phrases, self._model.restorer.restore(texts)))
        assessed = self._model.classifier.assess([restoration for restoration, _ in posts])
        logits = np.array([window.logits for windows in assessed for window in windows])
        scores = to_scores(logits.reshape(-1, 1 + len(self._model.categories)))
        by_window = iter(scores.round(SCORE_DECIMALS).tolist())
        for post, windows in zip(posts, assessed, strict=True):
            yield self._findings(*post, windows, list(islice(by_window, len(windows))))

    def _with_phrases(self, restoration: Restoration) -> tuple[Restoration, list[Found]]:
        """The post without its allowed phrases, and the denied ones that stand outside those."""
        denied = self._denied.find(restoration)
        if not (allowed := self._allowed.find(restoration)):
            return restoration, denied
        spared = {at for found in allowed for at in range(found.start, found.end)}
        outside = [each for each in denied if not spared.issuperset(range(each.start, each.end))]
        return restoration.without(spared), outside

    def _findings(
        self,
        restoration: Restoration,
        denied: list[Found],
        windows: list[Assessment],
        by_window: list[list[float]],
    ) -> Findings:
        model, folded = self._model, restoration.folded
        score, *by_category = _highest(by_window, 1 + len(model.categories))
        worst = windows[[each[0] for each in by_window].index(score)] if windows else None
        language = language_of(folded.text, restoration.words, model.vocabulary.ids)
        # Another language's spelling is no disguise, but respelled words can pass for one.
        left_alone = language is Language.OTHER and score < _DOUBTFUL and not denied
        disguises = [] if left_alone else restoration.disguises()
        if worst is None or left_alone:
            odd = 0.0
        else:
            odd = 1.0 if disguises else oddness(model, restoration, worst)
        findings = Findings(
            score=score,
            scores=dict(zip(model.categories, by_category, strict=True)),
            language=language,
            oddness=odd,
            denied_phrases=tuple(dict.fromkeys([found.phrase for found in denied])),
            model_version=model.version,
            basis=self._basis,
            restored=folded.original if left_alone else restoration.text(),
            disguises=spans_of(folded, disguises, SpanKind.DISGUISE) if disguises else (),
        )
        if self._policy.is_calm(findings):
            return findings

        # Where a phrase is the cause, the worst window may be harmless.
        least = _TELLING if denied else min(_TELLING, score)
        telling = [each for each, own in zip(windows, by_window, strict=True) if own[0] >= least]
        evidence = evidence_in(restoration, telling) + [(each.start, each.end) for each in denied]
        asked = question(findings, self._policy)
        return findings._replace(
            evidence=spans_of(folded, evidence, SpanKind.EVIDENCE),
            poll=take_poll(model, restoration, worst, asked.plan) if asked and worst else None,
        )


def _highest(by_window: list[list[float]], heads: int) -> list[float]:
    if len(by_window) == 1:
        return by_window[0]
    return list(map(max, zip(*by_window, strict=True))) or [0.0] * heads
