"""The rules that hold unless they are switched off. They send to review, and never block.

Their windows of time are fixed, so that what was recalled about a post holds under any policy.
"""

from typing import Literal

from pydantic import BaseModel, Field

from moderation.domain.rules.own import Domain
from moderation.domain.validation import Section

FLOOD, RAID, MENTIONS, SPLIT = "flood", "raid", "mentions", "split"
RETRY, LOOKALIKE_LINK = "retry", "lookalike-link"

# Smaller counts and slower paces are not even stored.
FEWEST_COPIES, FEWEST_AUTHORS, FEWEST_NEWCOMERS, SLOWEST_PACE = 3, 3, 10, 60


class BuiltIn(Section, frozen=True):
    enabled: bool = True
    action: Literal["review", "allow"] = "review"

    @property
    def is_on(self) -> bool:
        return self.enabled and self.action == "review"


class Flood(BuiltIn, frozen=True):
    copies: int = Field(5, ge=FEWEST_COPIES, le=12)
    seconds: float = Field(15, ge=0, le=SLOWEST_PACE)  # for a dozen posts of any kind


class Raid(BuiltIn, frozen=True):
    authors: int = Field(10, ge=FEWEST_AUTHORS, le=80)
    newcomers: int = Field(25, ge=FEWEST_NEWCOMERS, le=200)


class Mentions(BuiltIn, frozen=True):
    people: int = Field(10, ge=2, le=1000)


class LookalikeLink(BuiltIn, frozen=True):
    domains: tuple[Domain, ...] = ()  # guarded beside the well-known ones


class BuiltIns(BaseModel, frozen=True, extra="forbid"):
    flood: Flood = Flood()
    raid: Raid = Raid()
    mentions: Mentions = Mentions()
    split: BuiltIn = BuiltIn()
    retry: BuiltIn = BuiltIn()
    lookalike_link: LookalikeLink = Field(LookalikeLink(), alias=LOOKALIKE_LINK)


BUILT_IN: dict[str, type[BuiltIn]] = {
    field.alias or name: type(field.default) for name, field in BuiltIns.model_fields.items()
}
