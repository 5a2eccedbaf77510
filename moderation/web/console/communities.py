"""The communities that one user can pick from."""

from functools import cached_property
from typing import Annotated

from fastapi import Depends

from moderation.domain.callers import Caller
from moderation.service.accounts.communities import MOST_LISTED, KnownCommunities, known_communities
from moderation.web.console.visitors import User
from moderation.web.context import AppState, Service


class CommunityChoice:
    def __init__(self, user: Caller, service: AppState) -> None:
        self._user = user
        self._service = service

    @cached_property
    def known(self) -> KnownCommunities:
        service = self._service
        return known_communities(service.database, service.settings, service.live.policy())

    @property
    def offered(self) -> list[str]:
        return list(self._user.communities or self.known.listed)

    @property
    def too_many(self) -> bool:
        """To list, so that a name has to be typed."""
        return len(self.offered) >= MOST_LISTED - 1

    @property
    def unknown(self) -> list[str]:
        """Among those to which the user is confined."""
        return [name for name in self._user.communities or () if name not in self.known]

    def check(self, name: str | None) -> None:
        self._user.narrowed_to(name)
        if name and self._user.communities is None:
            self.known.require([name])


async def _choice(user: User, service: Service) -> CommunityChoice:
    return CommunityChoice(user, service)


Communities = Annotated[CommunityChoice, Depends(_choice)]
