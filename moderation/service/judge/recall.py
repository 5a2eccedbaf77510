"""Gather what bears on posts beside their texts."""

from collections.abc import Sequence

from moderation.domain.findings import Findings, Recalled
from moderation.domain.posts import Posted
from moderation.service.judge.precedents import earlier_decisions
from moderation.store.database import Transaction


def recall(db: Transaction, posts: Sequence[Posted], found: Sequence[Findings]) -> list[Recalled]:
    earlier = earlier_decisions(db, posts, [findings.restored for findings in found])
    return [
        Recalled(post.author, each, post.exempt, post.is_name)
        for post, each in zip(posts, earlier, strict=True)
    ]
