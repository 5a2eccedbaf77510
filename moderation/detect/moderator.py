"""The detector as a library: texts in, verdicts out."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Self

from moderation.detect.bundle.folder import Bundle
from moderation.detect.model import Model
from moderation.detect.pipeline import Pipeline
from moderation.detect.runtime import in_threads, thread_count
from moderation.detect.windows import by_length
from moderation.domain.errors import InputError
from moderation.domain.policy import Place, Policy
from moderation.domain.posts import MAX_POST_CHARACTERS, storable
from moderation.domain.verdicts import Verdict
from moderation.settings import Settings, load_settings

_CHARACTERS_AT_ONCE = 131_072
_TEXTS_AT_ONCE = 1024
_CHARACTERS_A_JOB = 2048  # small enough to keep every thread busy to the end of a batch


class Moderator:
    """Loads the model once; safe to share between threads, but make it after any fork."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or load_settings()
        self._model = Model(Bundle(settings.model), settings.detector)
        self._detector = settings.detector
        self._threads = thread_count(settings.threads)
        self._pipelines: dict[Place, Pipeline] = {}
        self.policy = settings.policy
        self.model_version = self._model.version

    def under(self, policy: Policy) -> Self:
        """The same loaded model with another policy."""
        other = copy(self)
        other.policy, other._pipelines = policy, {}
        return other

    def using(self, bundle: Bundle) -> Self:
        """The same policy and settings with another model."""
        other = self.under(self.policy)
        other._model, other.model_version = Model(bundle, self._detector), bundle.version
        return other

    def check(
        self, texts: Iterable[str], *, community: str = "", channel: str = ""
    ) -> list[Verdict]:
        """One verdict a text, in order. None depends on the other texts."""
        # All are vetted first, so that a bad one is refused before any time is spent.
        return self._check(list(_vetted(texts)), self.policy.place(community, channel))

    def stream(
        self, texts: Iterable[str], *, community: str = "", channel: str = ""
    ) -> Iterator[Verdict]:
        """Like `check`, a batch at a time, for more texts than fit in memory."""
        place = self.policy.place(community, channel)
        batch: list[str] = []
        characters = 0
        for text in _vetted(texts):
            batch.append(text)
            characters += len(text)
            if characters >= _CHARACTERS_AT_ONCE or len(batch) == _TEXTS_AT_ONCE:
                yield from self._check(batch, place)
                batch, characters = [], 0
        yield from self._check(batch, place)

    def restore(self, texts: Iterable[str]) -> list[str]:
        """Only undo the disguises, for a classifier of your own."""
        return [each.text() for each in self._model.restorer.restore(list(_vetted(texts)))]

    def _check(self, texts: list[str], place: Place) -> list[Verdict]:
        if place not in self._pipelines:
            self._pipelines[place] = Pipeline(self._model, self.policy, place)
        pipeline = self._pipelines[place]

        def judge(job: list[int]) -> dict[int, Verdict]:
            return dict(zip(job, pipeline.verdicts([texts[at] for at in job]), strict=True))

        jobs = list(by_length([len(text) + 1 for text in texts], _CHARACTERS_A_JOB))
        verdicts: dict[int, Verdict] = {}
        for judged in in_threads(judge, reversed(jobs), self._threads):
            verdicts |= judged
        return [verdicts[at] for at in range(len(texts))]


def _vetted(texts: Iterable[object]) -> Iterator[str]:
    if isinstance(texts, str | bytes):
        raise InputError("give a list of texts, as in check([text])")
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"texts[{index}] should be a str, not {type(text).__name__}")
        if len(text) > MAX_POST_CHARACTERS:
            raise InputError(
                f"texts[{index}] has {len(text):,} characters; the limit is {MAX_POST_CHARACTERS:,}"
            )
        yield storable(text)
