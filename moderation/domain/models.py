"""The bundles that an operator has put to work, and how a candidate fares in the shadow."""

from dataclasses import dataclass
from datetime import datetime

from moderation.domain.review.listings import ListedPost
from moderation.domain.verdicts import Action


@dataclass(frozen=True, kw_only=True, slots=True)
class DeployedModel:
    version: str
    manifest: str
    since: datetime


@dataclass(frozen=True, kw_only=True, slots=True)
class Deployments:
    promoted: tuple[DeployedModel, ...]  # the one in force first; with none, the configured one is
    candidate: DeployedModel | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Disagreement:
    line: ListedPost
    did: Action
    would: Action
    score: float  # the candidate's


@dataclass(frozen=True, kw_only=True, slots=True)
class ShadowFigures:
    posts: int
    changes: dict[tuple[Action, Action], int]  # by what was done, and what would have been
    decided: int  # of the disagreements, those that a moderator has decided
    candidate_nearer: int  # of those, where the candidate was nearer to the decision
