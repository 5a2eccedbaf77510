"""The communities that the service knows of, so that a mistyped name is noticed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from moderation.domain.callers import CallerKind, Role
from moderation.domain.errors import InputError
from moderation.domain.messages import Message
from moderation.domain.policy import Policy
from moderation.settings import Settings
from moderation.store.accounts import callers, communities
from moderation.store.database import Database

MOST_LISTED = 500


@dataclass(frozen=True)
class KnownCommunities:
    """Those that have posts, a policy of their own, a connection, or a key that sends posts."""

    database: Database
    listed: list[str]  # it stops at about MOST_LISTED

    def __contains__(self, name: str) -> bool:
        if name in self.listed:
            return True
        with self.database.reading() as db:
            return communities.has_posts(db, name)

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self:
                self.refuse_slip(name)
                raise InputError(Message("no community is named %(name)s", name=repr(name)))

    def refuse_slip(self, name: str) -> None:
        """A new name may be given, unless it is a known one misspelt, or several run together."""
        parts = {part.strip().casefold() for part in (name, *re.split("[,，、;]", name))}
        meant = [known for known in self.listed if known.casefold() in parts]
        if meant and name not in self:
            raise InputError(
                Message(
                    "no community is named %(name)s; name each by itself, exactly: %(meant)s",
                    name=repr(name),
                    meant=", ".join(map(repr, meant)),
                )
            )


def known_communities(database: Database, settings: Settings, policy: Policy) -> KnownCommunities:
    names = {*policy.communities, *map(settings.community_of, settings.connections)}
    with database.reading() as db:
        names.update(communities.with_posts(db, MOST_LISTED))
        for each in callers.live_callers(db):
            if each.kind is CallerKind.KEY and each.role is not Role.MODERATOR:
                names.update(each.communities or ())
    return KnownCommunities(database, sorted(names - {""}, key=lambda n: (n.casefold(), n)))
