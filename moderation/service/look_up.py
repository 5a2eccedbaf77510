"""Report on a stored post. One outside the caller's communities does not exist for them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import starmap
from typing import NamedTuple, TypeVar

from moderation.domain.callers import Grant
from moderation.domain.errors import ConflictError, NotFoundError
from moderation.domain.messages import Message
from moderation.domain.policy import Strikes
from moderation.domain.posts import Post, PostStatus, StoredRevision, Submission
from moderation.store.database import Database, Transaction
from moderation.store.judge.judge_queue import settled
from moderation.store.review import strikes
from moderation.store.review.history import find_post, find_posts
from moderation.store.submit.ids import id_for
from moderation.store.submit.marks import was_erased_as

_Found = TypeVar("_Found", Post, StoredRevision)
_NO_POST = Message("no post has this id")
_NOT_SENT = Message("no post has this external_id in this community and channel")
_OVERTAKEN = "a newer edit of this post has overtaken this text, so do not publish it"


class Asked(NamedTuple):
    caller: Grant
    post_id: str
    sent: Submission


def look_up(database: Database, caller: Grant, post_id: str, settings: Strikes) -> Post:
    with database.reading() as db:
        return look_up_in(db, caller, post_id, settings)


def look_up_sent(
    database: Database,
    caller: Grant,
    community: str,
    channel: str,
    known_as: str,
    settings: Strikes,
) -> Post:
    """By the platform's own id."""
    caller.require_sight(community)
    try:
        return look_up(database, caller, id_for(community, channel, known_as), settings)
    except NotFoundError:
        raise NotFoundError(_NOT_SENT) from None


def look_up_settled(
    database: Database, asked: Sequence[Asked], settings: Strikes
) -> list[Post | ConflictError | None]:
    """None for each post that still waits for its verdict. Another text's verdict is no answer."""
    with database.reading() as db:
        keys = settled(db, {each.post_id for each in asked})
        found = {p.id: p for p in _with_standings(db, find_posts(db, keys).values(), settings)}

        def answer(caller: Grant, post_id: str, sent: Submission) -> Post | ConflictError | None:
            if post_id not in found:
                return None
            post = visible(found[post_id], caller)
            if post.status is PostStatus.ERASED:
                is_own = was_erased_as(db, post_id, post.revision, sent)
            else:
                same_pictures = sent.attachments is None or sent.picture_keys == keys[post_id]
                is_own = post.text == sent.text and same_pictures
            return post if is_own else ConflictError(_OVERTAKEN)

        return list(starmap(answer, asked))


def look_up_in(
    db: Transaction, caller: Grant, post_id: str, settings: Strikes, about: int | None = None
) -> Post:
    return _with_standings(db, [visible(find_post(db, post_id, about), caller)], settings)[0]


def _with_standings(db: Transaction, posts: Collection[Post], settings: Strikes) -> list[Post]:
    authors = {(post.community, post.author) for post in posts if post.author}
    standings = strikes.standings(db, authors, settings, datetime.now(UTC))
    return [
        replace(post, standing=standings[post.community, post.author]) if post.author else post
        for post in posts
    ]


def visible(post: _Found | None, caller: Grant, missing: str = _NO_POST) -> _Found:
    if post is None or not caller.sees(post.community):
        raise NotFoundError(missing)
    return post
