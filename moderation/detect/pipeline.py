"""Take texts through every stage, under the rules of one community or channel."""

from collections.abc import Iterator
from itertools import accumulate, compress

import numpy as np

from moderation.detect.bundle.manifest import HEADS
from moderation.detect.classify.classifier import Assessment, to_scores
from moderation.detect.decide import ACTIONS, ThresholdTable
from moderation.detect.language import language_of
from moderation.detect.model import Model
from moderation.detect.restore.restoration import Restoration
from moderation.detect.rules.phrases import Found, Phrases
from moderation.detect.runtime import Floats
from moderation.detect.spans import evidence_in, spans_of
from moderation.detect.vote.evasion import EvasionCheck
from moderation.domain.policy import Place, Policy
from moderation.domain.verdicts import Action, Language, SpanKind, Verdict, WordVote

_DECIMALS = 5
_DOUBTFUL = 0.3


class Pipeline:
    def __init__(self, model: Model, policy: Policy, place: Place) -> None:
        rules = policy.rules[place]
        self._model = model
        self._policy_version = policy.version
        self._bars = ThresholdTable(rules)
        self._allowed = Phrases(rules.allowed_phrases, model.vocabulary, model.word_pairs)
        self._denied = Phrases(rules.denied_phrases, model.vocabulary, model.word_pairs)
        self._evasion = EvasionCheck(model, self._bars, policy.vote)

    def verdicts(self, texts: list[str]) -> Iterator[Verdict]:
        posts = list(map(self._with_phrases, self._model.restorer.restore(texts)))
        assessed = self._model.classifier.assess([restoration for restoration, _ in posts])
        logits = np.array([window.logits for windows in assessed for window in windows])
        scores = to_scores(logits.reshape(-1, len(HEADS))).round(_DECIMALS)
        severities = self._bars.severity(scores).tolist()
        ends = accumulate(map(len, assessed))
        for post, windows, end in zip(posts, assessed, ends, strict=True):
            rows = slice(end - len(windows), end)
            yield self._verdict(*post, windows, scores[rows], severities[rows])

    def _with_phrases(self, restoration: Restoration) -> tuple[Restoration, list[Found]]:
        """The post without its allowed phrases, and the denied ones that stand outside those."""
        denied = self._denied.find(restoration)
        if not (allowed := self._allowed.find(restoration)):
            return restoration, denied
        spared = {at for found in allowed for at in range(found.start, found.end)}
        outside = [each for each in denied if not spared.issuperset(range(each.start, each.end))]
        return restoration.without(spared), outside

    def _verdict(
        self,
        restoration: Restoration,
        denied: list[Found],
        windows: list[Assessment],
        by_window: Floats,
        severities: list[int],
    ) -> Verdict:
        folded = restoration.folded
        score, *by_category = scores = by_window.max(0, initial=0).tolist()
        action = Action.BLOCK if denied else ACTIONS[max(severities, default=0)]
        flagged = action is not Action.ALLOW
        reasons = ["it holds a denied phrase"] if denied else []
        reasons += self._bars.reasons(scores) if flagged else ()

        language = language_of(folded.text, restoration.words, self._model.vocabulary.ids)
        # Another language's spelling is no disguise, but respelled words can pass for one.
        left_alone = language is Language.OTHER and not flagged and score < _DOUBTFUL
        disguises = [] if left_alone else restoration.disguises()
        spans = spans_of(folded, disguises, SpanKind.DISGUISE)
        if flagged:
            evidence = evidence_in(restoration, list(compress(windows, severities)))
            evidence += [(found.start, found.end) for found in denied]
            spans += spans_of(folded, evidence, SpanKind.EVIDENCE)

        votes: tuple[WordVote, ...] = ()
        crafted = None
        if windows and not (left_alone or denied):
            worst = windows[by_window[:, 0].argmax()]
            votes, crafted = self._evasion.run(
                restoration, worst, score, flagged=flagged, disguised=bool(disguises)
            )
        if crafted:
            action = action if flagged else Action.REVIEW
            reasons.append(crafted)
        if language is Language.OTHER:
            reasons.append("the language is not covered: only Chinese and English are assessed")

        return Verdict(
            action=action,
            score=score,
            scores=dict(zip(HEADS[1:], by_category, strict=True)),
            restored=folded.original if left_alone else restoration.text(),
            language=language,
            vote_ratio=max((vote.dissent / vote.total for vote in votes), default=None),
            adversarial=crafted is not None,
            votes=votes,
            denied_phrases=tuple(dict.fromkeys(found.phrase for found in denied)),
            reasons=tuple(reasons),
            spans=tuple(spans),
            model_version=self._model.version,
            policy_version=self._policy_version,
        )
