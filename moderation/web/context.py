"""What a route is given: the running service, and a caller with the right role."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from moderation.detect.moderator import Moderator
from moderation.domain.callers import Caller, Grant, Role
from moderation.domain.verdicts import Verdict
from moderation.service.accounts.sign_in import signed_in
from moderation.service.judge.steps import judge_at_once
from moderation.service.policy.live import LivePolicy
from moderation.service.review.actions import Review
from moderation.service.submit.intake import Intake, Sent
from moderation.service.submit.limits import RateLimiter
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.web.admission import admission_of
from moderation.web.keys import Keys
from moderation.web.waiting import Waiter
from moderation.worker.batcher import Batcher
from moderation.worker.connections import PlatformConnection
from moderation.worker.picture_reader import ReaderProcess

Lane = tuple[int, bool]  # a key's id, and whether its posts have pictures
_CHECKED_AT_ONCE = 64


@dataclass(frozen=True, kw_only=True)
class AppState:
    settings: Settings
    database: Database
    live: LivePolicy
    connections: Mapping[str, PlatformConnection]
    intake: Intake
    picture_reader: ReaderProcess  # for the routes that judge at once
    rate_limiter: RateLimiter

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.database)

    @cached_property
    def identify_user(self) -> Batcher[str, Caller | None]:
        return Batcher(lambda sessions: [signed_in(self.database, each) for each in sessions])

    @cached_property
    def submitters(self) -> Mapping[Lane, Batcher[Sent, list[str]]]:
        """Here and in the waiters, no key stands before another, nor a picture before a text."""
        return defaultdict(partial(Batcher, self.intake.submit_each))

    @cached_property
    def waiters(self) -> Mapping[Lane, Waiter]:
        return defaultdict(partial(Waiter, self.database, self.intake, self.live, self.settings))

    @cached_property
    def checkers(self) -> Mapping[int, Batcher[tuple[Grant, str], tuple[Moderator, Verdict]]]:
        """By the key's id, for the short texts that come one to a request."""

        def check(asked: Sequence[tuple[Grant, str]]) -> list[tuple[Moderator, Verdict]]:
            moderator, texts = self.live.moderator(), [text for _, text in asked]
            verdicts = judge_at_once(self.database, moderator, asked[0][0], texts)
            return [(moderator, verdict) for verdict in verdicts]

        return defaultdict(partial(Batcher, check, _CHECKED_AT_ONCE))

    def count_texts(self, caller: Caller, texts: Sized) -> None:
        """The request itself has counted as the first."""
        self.rate_limiter.charge(caller, max(len(texts) - 1, 0))

    def review(self, moderator: Caller) -> Review:
        judging = self.live.moderator()
        return Review(
            self.database, moderator, self.settings, judging.categories, judging.policy.strikes
        )


async def service_of(request: HTTPConnection) -> AppState:
    running: AppState = request.scope["state"]["running"]
    return running


Service = Annotated[AppState, Depends(service_of)]


async def authenticate(request: HTTPConnection, key: str | None, how: str, *roles: Role) -> Caller:
    """The key's holder, who must be an admin or have one of `roles`."""
    admission = admission_of(request)
    admission.require_admitted()
    found, allowed = admission.keys.get(key or ""), (*roles, Role.ADMIN)
    if found is None:
        detail = f"send {how}, with a key from `moderation keys create`"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    if found.role not in allowed:
        needed = " or ".join(allowed)
        raise HTTPException(403, f"this key's role is {found.role}; this needs {needed}")
    (await service_of(request)).rate_limiter.charge(found, 1)
    return found


class _Requiring(HTTPBearer):
    """The scheme and the check as one dependency, since each costs a tenth of a single post."""

    def __init__(self, *roles: Role) -> None:
        super().__init__(scheme_name="HTTPBearer", auto_error=False)
        self._roles = roles

    async def __call__(self, request: HTTPConnection) -> Any:
        bearer = await super().__call__(request)
        key = bearer.credentials if bearer else None
        return await authenticate(request, key, "`Authorization: Bearer KEY`", *self._roles)


as_platform = _Requiring(Role.PLATFORM)
AsPlatform = Annotated[Caller, Depends(as_platform)]
AsModerator = Annotated[Caller, Depends(_Requiring(Role.MODERATOR))]
AsAdmin = Annotated[Caller, Depends(_Requiring())]
AsAnyone = Annotated[Caller, Depends(_Requiring(Role.PLATFORM, Role.MODERATOR))]
