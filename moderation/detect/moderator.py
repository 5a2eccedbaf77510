"""The detector as a library: texts in, verdicts out."""

from collections.abc import Iterable, Iterator

import numpy as np

from moderation.detect.bundle import HEADS, Bundle
from moderation.detect.classify import Assessment, Classifier, to_scores
from moderation.detect.decide import action_for, breaches
from moderation.detect.evasion import EvasionCheck
from moderation.detect.language import language_of
from moderation.detect.restore import Restoration, Restorer
from moderation.detect.spans import evidence_in, spans_of
from moderation.domain.errors import InputError
from moderation.domain.posts import MAX_POST_CHARACTERS, storable
from moderation.domain.verdicts import Action, Language, SpanKind, Verdict, WordVote
from moderation.settings import Settings, load_settings

_CHARACTERS_AT_ONCE = 32_768
_TEXTS_AT_ONCE = 512
_DECIMALS = 5


class Moderator:
    """Loads the model once; safe to share between threads, but make it after any fork."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or load_settings()
        model = Bundle(settings.model)
        readings = model.readings()
        self.policy = settings.policy
        self.model_version = model.version
        self._ranks = readings.vocabulary.ids
        self._restorer = Restorer(model, readings, settings.threads)
        self._classifier = Classifier(model, readings.vocabulary, settings.threads)
        self._evasion = EvasionCheck(self._classifier, readings, self.policy)

    def check(self, texts: Iterable[str]) -> list[Verdict]:
        """One verdict a text, in order. None depends on the other texts."""
        if isinstance(texts, str | bytes):
            raise InputError("check() takes a list of texts: write check([text])")
        # All are vetted first, so that a bad one is refused before any time is spent.
        return list(self.stream(list(_vetted(texts))))

    def stream(self, texts: Iterable[str]) -> Iterator[Verdict]:
        """Like `check`, a batch at a time, for more texts than fit in memory."""
        batch: list[str] = []
        characters = 0
        for text in _vetted(texts):
            batch.append(text)
            characters += len(text)
            if characters >= _CHARACTERS_AT_ONCE or len(batch) == _TEXTS_AT_ONCE:
                yield from self._check_batch(batch)
                batch, characters = [], 0
        yield from self._check_batch(batch)

    def _check_batch(self, texts: list[str]) -> Iterator[Verdict]:
        restorations = self._restorer.restore(texts)
        return map(self._verdict, restorations, self._classifier.assess(restorations))

    def _verdict(self, restoration: Restoration, windows: list[Assessment]) -> Verdict:
        folded = restoration.folded
        by_window = to_scores(np.array([w.logits for w in windows]).reshape(-1, len(HEADS)))
        by_window = by_window.round(_DECIMALS)
        score, *by_category = scores = by_window.max(0, initial=0).tolist()
        action = action_for(scores, self.policy)
        flagged = action is not Action.ALLOW
        reasons = [reason for _, reason in breaches(scores, self.policy)] if flagged else []

        language = language_of(folded.text, restoration.words, self._ranks)
        # Another language's spelling is no disguise.
        left_alone = language is Language.OTHER and not flagged
        disguises = [] if left_alone else restoration.disguises()
        spans = spans_of(folded, disguises, SpanKind.DISGUISE)
        if flagged:
            guilty = [
                window
                for window, row in zip(windows, by_window, strict=True)
                if action_for(row, self.policy) is not Action.ALLOW
            ]
            spans += spans_of(folded, evidence_in(restoration, guilty), SpanKind.EVIDENCE)

        votes: tuple[WordVote, ...] = ()
        adversarial = False
        if windows and not left_alone:
            worst = windows[by_window[:, 0].argmax()]
            votes, adversarial = self._evasion.run(
                restoration, worst, flagged=flagged, disguised=bool(disguises)
            )
        if adversarial:
            action = action if flagged else Action.REVIEW
            reasons.append("varying one word changes the label: it may be crafted to slip past")
        if language is Language.OTHER:
            reasons.append("the language is not covered: only Chinese and English are assessed")

        return Verdict(
            action=action,
            score=score,
            scores=dict(zip(HEADS[1:], by_category, strict=True)),
            restored=folded.original if left_alone else restoration.text(),
            language=language,
            vote_ratio=max((vote.dissent / vote.total for vote in votes), default=None),
            adversarial=adversarial,
            votes=votes,
            reasons=tuple(reasons),
            spans=tuple(spans),
            model_version=self.model_version,
            policy_version=self.policy.version,
        )


def _vetted(texts: Iterable[object]) -> Iterator[str]:
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"texts[{index}] should be a str, not {type(text).__name__}")
        if len(text) > MAX_POST_CHARACTERS:
            raise InputError(
                f"texts[{index}] has {len(text):,} characters; the limit is {MAX_POST_CHARACTERS:,}"
            )
        yield storable(text)
