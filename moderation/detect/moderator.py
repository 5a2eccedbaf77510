"""The detector as a library: texts in, verdicts out."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, compress

import numpy as np

from moderation.detect.bundle import HEADS, Bundle
from moderation.detect.classify import Assessment, Classifier, to_scores
from moderation.detect.decide import ACTIONS, Bars
from moderation.detect.evasion import EvasionCheck
from moderation.detect.language import language_of
from moderation.detect.restore import Restoration, Restorer
from moderation.detect.runtime import Floats, in_threads, thread_count
from moderation.detect.spans import evidence_in, spans_of
from moderation.detect.windows import by_length
from moderation.domain.errors import InputError
from moderation.domain.posts import MAX_POST_CHARACTERS, storable
from moderation.domain.verdicts import Action, Language, SpanKind, Verdict, WordVote
from moderation.settings import Settings, load_settings

_CHARACTERS_AT_ONCE = 131_072
_TEXTS_AT_ONCE = 1024
_CHARACTERS_A_JOB = 2048  # small enough to keep every thread busy to the end of a batch
_DECIMALS = 5


class Moderator:
    """Loads the model once; safe to share between threads, but make it after any fork."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or load_settings()
        model = Bundle(settings.model)
        readings = model.readings()
        self.policy = settings.policy
        self.model_version = model.version
        self._threads = thread_count(settings.threads)
        self._bars = Bars(self.policy)
        self._ranks = readings.vocabulary.ids
        self._restorer = Restorer(model, readings)
        self._classifier = Classifier(model, readings.vocabulary)
        self._evasion = EvasionCheck(self._classifier, readings, self.policy)

    def check(self, texts: Iterable[str]) -> list[Verdict]:
        """One verdict a text, in order. None depends on the other texts."""
        if isinstance(texts, str | bytes):
            raise InputError("check() takes a list of texts: write check([text])")
        # All are vetted first, so that a bad one is refused before any time is spent.
        return self._check(list(_vetted(texts)))

    def stream(self, texts: Iterable[str]) -> Iterator[Verdict]:
        """Like `check`, a batch at a time, for more texts than fit in memory."""
        batch: list[str] = []
        characters = 0
        for text in _vetted(texts):
            batch.append(text)
            characters += len(text)
            if characters >= _CHARACTERS_AT_ONCE or len(batch) == _TEXTS_AT_ONCE:
                yield from self._check(batch)
                batch, characters = [], 0
        yield from self._check(batch)

    def _check(self, texts: list[str]) -> list[Verdict]:
        def judge(job: list[int]) -> dict[int, Verdict]:
            return dict(zip(job, self._verdicts([texts[at] for at in job]), strict=True))

        jobs = list(by_length([len(text) + 1 for text in texts], _CHARACTERS_A_JOB))
        verdicts: dict[int, Verdict] = {}
        for judged in in_threads(judge, reversed(jobs), self._threads):
            verdicts |= judged
        return [verdicts[at] for at in range(len(texts))]

    def _verdicts(self, texts: list[str]) -> Iterator[Verdict]:
        restorations = self._restorer.restore(texts)
        assessed = self._classifier.assess(restorations)
        logits = np.array([window.logits for windows in assessed for window in windows])
        scores = to_scores(logits.reshape(-1, len(HEADS))).round(_DECIMALS)
        severities = self._bars.severity(scores).tolist()
        ends = accumulate(map(len, assessed))
        for restoration, windows, end in zip(restorations, assessed, ends, strict=True):
            rows = slice(end - len(windows), end)
            yield self._verdict(restoration, windows, scores[rows], severities[rows])

    def _verdict(
        self,
        restoration: Restoration,
        windows: list[Assessment],
        by_window: Floats,
        severities: list[int],
    ) -> Verdict:
        folded = restoration.folded
        score, *by_category = scores = by_window.max(0, initial=0).tolist()
        action = ACTIONS[max(severities, default=0)]
        flagged = action is not Action.ALLOW
        reasons = list(self._bars.reasons(scores)) if flagged else []

        language = language_of(folded.text, restoration.words, self._ranks)
        # Another language's spelling is no disguise.
        left_alone = language is Language.OTHER and not flagged
        disguises = [] if left_alone else restoration.disguises()
        spans = spans_of(folded, disguises, SpanKind.DISGUISE)
        if flagged:
            guilty = list(compress(windows, severities))
            spans += spans_of(folded, evidence_in(restoration, guilty), SpanKind.EVIDENCE)

        votes: tuple[WordVote, ...] = ()
        adversarial = False
        if windows and not left_alone:
            worst = windows[by_window[:, 0].argmax()]
            votes, adversarial = self._evasion.run(
                restoration, worst, score, flagged=flagged, disguised=bool(disguises)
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
