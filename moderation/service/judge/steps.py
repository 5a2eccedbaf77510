"""Measure, recall, decide: the steps that every way in takes."""

from collections.abc import Sequence

from moderation.detect.decide import decide
from moderation.detect.moderator import Moderator
from moderation.domain.callers import Grant
from moderation.domain.findings import Findings, Judged, Recalled
from moderation.domain.posts import Posted, Submission
from moderation.domain.verdicts import Verdict
from moderation.service.judge.measure import RecentFindings
from moderation.service.judge.recall import recall
from moderation.store.database import Database


def judge(database: Database, moderator: Moderator, posts: Sequence[Posted]) -> list[Judged]:
    measurer = RecentFindings(moderator)
    return conclude(database, measurer, posts, measurer.measure(posts))


def conclude(
    database: Database, measurer: RecentFindings, posts: Sequence[Posted], found: Sequence[Findings]
) -> list[Judged]:
    with database.reading() as db:
        recalled = recall(db, measurer, posts, found)
    return decide_each(measurer.moderator, posts, found, recalled)


def decide_each(
    moderator: Moderator,
    posts: Sequence[Posted],
    found: Sequence[Findings],
    recalled: Sequence[Recalled],
) -> list[Judged]:
    return [
        Judged(findings, known, decide(findings, known, moderator.resolved(p.community, p.channel)))
        for p, findings, known in zip(posts, found, recalled, strict=True)
    ]


def judge_at_once(
    database: Database,
    moderator: Moderator,
    caller: Grant,
    texts: Sequence[str],
    *,
    community: str | None = None,
    channel: str | None = None,
    author: str | None = None,
) -> list[Verdict]:
    """The verdicts that the texts would get as posts. Nothing is stored."""
    caller.narrowed_to(community)
    community, channel = community or caller.only_community, channel or ""
    if not caller.sees(community):
        # It is confined to several and names none, so it may learn nothing of anyone's decisions.
        return moderator.check(texts, author=author)
    posts = [Submission(text=t, community=community, channel=channel, author=author) for t in texts]
    return [judged.verdict for judged in judge(database, moderator, posts)]
