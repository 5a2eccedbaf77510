"""Categories as a page names them, from the bundle in force."""

from collections.abc import Callable
from functools import cached_property

from moderation.detect.moderator import Moderator
from moderation.domain.callers import Grant
from moderation.domain.categories import Categories
from moderation.domain.messages import N_
from moderation.domain.rules.built_in import FLOOD, LOOKALIKE_LINK, MENTIONS, RAID, RETRY, SPLIT
from moderation.domain.rules.own import FLAGGING
from moderation.domain.verdicts import DENIED_PHRASE, NEAR_COPY

_OTHER_CAUSES = {
    DENIED_PHRASE: N_("denied phrase"),
    NEAR_COPY: N_("copy of a removed post"),
    FLOOD: N_("flood"),
    RAID: N_("raid"),
    MENTIONS: N_("mass mentions"),
    SPLIT: N_("split over posts"),
    RETRY: N_("respelling"),
    LOOKALIKE_LINK: N_("look-alike link"),
}


class CategoryNames:
    """The bundle is asked only if the page names one, since a refusal must need no database."""

    def __init__(
        self,
        in_force: Callable[[], Moderator],
        viewer: Grant | None,
        language: str,
        say: Callable[[str], str],
    ) -> None:
        self._in_force = in_force
        self._viewer = viewer
        self._language = language
        self._say = say

    @cached_property
    def assessed(self) -> Categories:
        return self._in_force().categories

    @property
    def causes(self) -> list[str]:
        """All that a verdict can be filed under."""
        own = (
            name
            for (community, _), local in self._in_force().policy.local.items()
            if community is None or (self._viewer and self._viewer.sees(community))
            for name, rule in local.own.items()
            if rule.action in FLAGGING
        )
        return list(dict.fromkeys([*self.assessed, *own, *_OTHER_CAUSES]))

    def title(self, name: str) -> str:
        """An admin's rule, or a category that only an earlier model had, goes by its name."""
        if name in self.assessed:
            return str(getattr(self.assessed[name].title, self._language))
        return self._say(_OTHER_CAUSES[name]) if name in _OTHER_CAUSES else name

    def note(self, name: str | None) -> str | None:
        traits = self.assessed.get(name or "")
        return getattr(traits.note, self._language) if traits and traits.note else None
