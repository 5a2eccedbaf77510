"""Report on a stored post. One outside the caller's communities does not exist for them."""

from dataclasses import replace
from datetime import UTC, datetime

from moderation.domain.callers import Grant
from moderation.domain.errors import NotFoundError
from moderation.domain.messages import Message
from moderation.domain.policy import Strikes
from moderation.domain.posts import Post, StoredRevision
from moderation.store.database import Database, Transaction
from moderation.store.review import strikes
from moderation.store.review.history import find_post

_NO_POST = Message("no post has this id")


def look_up(database: Database, caller: Grant, post_id: str, settings: Strikes) -> Post:
    with database.reading() as db:
        return look_up_in(db, caller, post_id, settings)


def look_up_in(db: Transaction, caller: Grant, post_id: str, settings: Strikes) -> Post:
    post = find_post(db, post_id)
    if post is None or not caller.sees(post.community):
        raise NotFoundError(_NO_POST)
    if not post.author:
        return post
    now = datetime.now(UTC)
    return replace(post, standing=strikes.standing(db, post.community, post.author, settings, now))


def visible(
    revision: StoredRevision | None, caller: Grant, missing: str = _NO_POST
) -> StoredRevision:
    if revision is None or not caller.sees(revision.community):
        raise NotFoundError(missing)
    return revision
