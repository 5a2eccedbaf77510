"""The detector as a library: texts in, verdicts out."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cache
from pathlib import Path
from typing import Self

from moderation.detect.bundle.folder import Bundle
from moderation.detect.decide import decide
from moderation.detect.model import Model
from moderation.detect.pictures.joining import joined
from moderation.detect.pipeline import Pipeline, basis_of
from moderation.detect.resolved import ResolvedPolicy
from moderation.detect.runtime import in_threads, in_turns, thread_count
from moderation.detect.windows import by_length
from moderation.domain.categories import Categories
from moderation.domain.errors import InputError
from moderation.domain.findings import Findings, Recalled
from moderation.domain.pictures import MAX_PICTURES, Reading, Unread
from moderation.domain.policy import Place, Policy
from moderation.domain.posts import MAX_POST_CHARACTERS, storable
from moderation.domain.verdicts import Verdict
from moderation.settings import Settings, load_settings, with_list_files

_CHARACTERS_AT_ONCE = 131_072
_TEXTS_AT_ONCE = 1024
_CHARACTERS_A_JOB = (2048, 8192)  # a larger job wastes less time between the networks
_A_TEXTS_COST = 9  # however short it is, it takes as long as this many more characters
_JOBS_A_THREAD = 3  # enough to keep every thread busy to the end of a batch


class Moderator:
    """Loads the model once; safe to share between threads, but make it after any fork."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or load_settings()
        self._configured = Bundle(settings.model)
        self.vet(settings.policy)
        self._model = Model(self._configured, settings.detector)
        self._threads = thread_count(settings.threads)
        self._resolved: dict[Place, ResolvedPolicy] = {}
        self._pipelines: dict[ResolvedPolicy, Pipeline] = {}
        self.policy = with_list_files(settings.policy, Path())

    @property
    def model_version(self) -> str:
        return self._model.version

    @property
    def categories(self) -> Categories:
        return self._model.categories

    def vet(self, policy: Policy) -> None:
        """Refuse a policy that the service would not start with."""
        self._configured.vet(policy)

    def under(self, policy: Policy) -> Self:
        """The same loaded model with another policy."""
        other = copy(self)
        other.policy, other._resolved, other._pipelines = with_list_files(policy, Path()), {}, {}
        return other

    def using(self, bundle: Bundle) -> Self:
        """The same policy and settings with another model."""
        other = self.under(self.policy)
        other._model = Model(bundle, self._model.settings)
        return other

    def among(self, callers: int) -> Self:
        """The same, with its share of the threads, for one of several callers that are all busy."""
        other = copy(self)
        other._threads = max(1, self._threads // callers)
        return other

    def check(
        self,
        texts: Iterable[str],
        *,
        community: str = "",
        channel: str = "",
        author: str | int | None = None,
    ) -> list[Verdict]:
        """One verdict a text, in order. None depends on the other texts."""
        policy, recalled = self.resolved(community, channel), Recalled(_id_of(author))
        measured = self.measure(texts, community=community, channel=channel)
        return [decide(findings, recalled, policy) for findings in measured]

    def check_pictures(
        self,
        pictures: Iterable[bytes],
        text: str = "",
        *,
        community: str = "",
        channel: str = "",
        author: str | int | None = None,
    ) -> Verdict:
        """The verdict of one post: the bytes of its pictures' files, and its text if it has any."""
        [own] = self.measure([text], community=community, channel=channel)
        readings = self.read_pictures(pictures)
        findings = self.with_pictures(own, readings, community=community, channel=channel)
        recalled = Recalled(_id_of(author), has_attachment=bool(readings))
        return decide(findings, recalled, self.resolved(community, channel))

    def stream(
        self,
        texts: Iterable[str],
        *,
        community: str = "",
        channel: str = "",
        author: str | int | None = None,
    ) -> Iterator[Verdict]:
        """Like `check`, a batch at a time, for more texts than fit in memory."""
        for batch in batches(_vetted(texts), _CHARACTERS_AT_ONCE):
            yield from self.check(batch, community=community, channel=channel, author=author)

    def restore(self, texts: Iterable[str]) -> list[str]:
        """Only undo the disguises, for a classifier of your own."""
        return [each.text() for each in self._model.restorer.restore(list(_vetted(texts)))]

    def measure(
        self, texts: Iterable[str], *, community: str = "", channel: str = ""
    ) -> list[Findings]:
        """The first half of `check`, for a caller that has more to recall before it decides."""
        # All are vetted first, so that a bad one is refused before any time is spent.
        vetted, policy = list(_vetted(texts)), self.resolved(community, channel)
        if policy not in self._pipelines:
            self._pipelines[policy] = Pipeline(self._model, policy)
        pipeline = self._pipelines[policy]

        def measure(job: list[int]) -> dict[int, Findings]:
            return dict(zip(job, pipeline.measure([vetted[at] for at in job]), strict=True))

        lengths, (least, most) = [len(text) + _A_TEXTS_COST for text in vetted], _CHARACTERS_A_JOB
        share = sum(lengths) // (_JOBS_A_THREAD * self._threads)
        size = min(max(share, least), most) if sum(lengths) > least else sys.maxsize
        jobs = list(by_length(lengths, size))
        found: dict[int, Findings] = {}
        for measured in in_turns(measure, reversed(jobs), self._threads):
            found |= measured
        return [found[at] for at in range(len(vetted))]

    def read_pictures(self, pictures: Iterable[bytes]) -> list[Reading]:
        """One reading for each picture of a post. One that cannot be read says why."""
        files = list(_vetted_pictures(pictures))
        read = in_threads(picture_reader(), files[:MAX_PICTURES], self._threads) if files else []
        return read + [Reading(unread=Unread.TOO_MANY_PICTURES)] * (len(files) - len(read))

    def with_pictures(
        self, own: Findings, readings: Sequence[Reading], *, community: str = "", channel: str = ""
    ) -> Findings:
        """The findings of a post's text, with what its pictures say measured and added."""
        if not readings:
            return own
        seen = self.measure([each.text for each in readings], community=community, channel=channel)
        return joined(own, readings, seen, self.resolved(community, channel))

    def resolved(self, community: str = "", channel: str = "") -> ResolvedPolicy:
        place = self.policy.place(community, channel)
        if place not in self._resolved:
            self._resolved.setdefault(place, ResolvedPolicy(self.policy, place, self.categories))
        return self._resolved[place]

    def basis(self, place: Place) -> str:
        return basis_of(self._model, self.policy.local[place])


def batches(texts: Iterable[str], most_characters: int) -> Iterator[list[str]]:
    batch: list[str] = []
    characters = 0
    for text in texts:
        batch.append(text)
        characters += len(text)
        if characters >= most_characters or len(batch) == _TEXTS_AT_ONCE:
            yield batch
            batch, characters = [], 0
    yield batch


@cache
def picture_reader() -> Callable[[bytes], Reading]:
    """A process that meets no picture never pays for the networks."""
    try:
        from moderation.detect.pictures.reader import PictureReader

        return PictureReader().read
    except ModuleNotFoundError:
        return lambda _: Reading(unread=Unread.NO_EXTRA)


def _id_of(author: str | int | None) -> str | None:
    """Platforms number their users, and a policy keeps every id as text."""
    return None if author is None else str(author)


def _vetted_pictures(pictures: Iterable[object]) -> Iterator[bytes]:
    if isinstance(pictures, str | bytes | Path):
        raise InputError("give a list of pictures, as in check_pictures([path.read_bytes()])")
    for index, data in enumerate(pictures):
        if not isinstance(data, bytes | bytearray | memoryview):
            raise InputError(f"pictures[{index}] should be bytes, not {type(data).__name__}")
        yield bytes(data)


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
