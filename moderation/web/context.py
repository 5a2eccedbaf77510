"""What a route is given: the running service, and a caller with the right role."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from moderation.domain.callers import Caller, Role
from moderation.service.access import identify
from moderation.service.live_policy import LivePolicy
from moderation.service.review import Review
from moderation.settings import Settings
from moderation.store.database import Database
from moderation.worker.plugs import Plug


@dataclass(frozen=True, kw_only=True)
class Running:
    settings: Settings
    database: Database
    live: LivePolicy
    connections: Mapping[str, Plug]
    wake: Callable[[], None]

    def review(self, moderator: Caller) -> Review:
        return Review(self.database, moderator, self.settings)


async def _running(request: Request) -> Running:
    running: Running = request.state.running
    return running


Service = Annotated[Running, Depends(_running)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def holder(service: Running, key: str | None, how: str, *roles: Role) -> Caller:
    """The key's holder, who must be an admin or have one of `roles`."""
    found, allowed = identify(service.database, key) if key else None, (*roles, Role.ADMIN)
    if found is None:
        detail = f"send {how}, with a key from `moderation keys create`"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    if found.role not in allowed:
        needed = " or ".join(allowed)
        raise HTTPException(403, f"this key's role is {found.role}; this needs {needed}")
    return found


def _requiring(*roles: Role) -> Any:
    def caller(service: Service, bearer: _Bearer) -> Caller:
        key = bearer.credentials if bearer else None
        return holder(service, key, "`Authorization: Bearer KEY`", *roles)

    return Depends(caller)


AsPlatform = Annotated[Caller, _requiring(Role.PLATFORM)]
AsModerator = Annotated[Caller, _requiring(Role.MODERATOR)]
AsAnyone = Annotated[Caller, _requiring(Role.PLATFORM, Role.MODERATOR)]
