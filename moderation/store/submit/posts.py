"""Store posts and their edits."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from moderation.domain.posts import PostStatus, Submission
from moderation.store.bulk import among, as_columns, insert_missing, insert_rows
from moderation.store.clauses import copy_search_keys
from moderation.store.deliver.outbox import repeat_removal
from moderation.store.pictures.files import add_pictures
from moderation.store.schema import AWAITS_PICTURES, NOTABLE, cases, posts, revisions
from moderation.store.submit.ids import id_of
from moderation.store.submit.marks import was_erased, was_erased_as
from moderation.store.submit.names import new_names
from moderation.store.submit.origins import without_outdated
from moderation.text.search import search_key

_AS_SENT = (
    *("text", "community", "channel", "author_name"),
    *("mentions", "exempt", "is_name"),
)
_LOCK = as_columns(
    sa.select(posts.c.id, posts.c.latest_revision)
    .where(among(posts.c.id, "ids"))
    .order_by(posts.c.id)
    .with_for_update(key_share=True)
)

_Name = tuple[str, str | None, str | None]  # a community, an author and their display name


class _Latest(NamedTuple):
    """Of a post's latest revision."""

    number: int
    text: str
    author: str | None
    metadata: dict[str, Any] | None
    sent_at: datetime
    received_at: datetime  # `sent_at` is the same if the text came with no time of its own
    picture_keys: str
    has_attachment: bool
    status: str = PostStatus.PENDING


def add_posts(
    db: sa.Connection,
    batch: Sequence[Submission],
    now: datetime,
    sender: str = "",
    key_of: Callable[[str], str] = search_key,
) -> list[str]:
    """The posts' ids. A post's latest text and pictures add nothing; any others are an edit."""
    ids = [id_of(post) for post in batch]
    current = without_outdated(db, list(zip(ids, batch, strict=True)))
    current += new_names(db, current)
    known = _create_missing(db, dict(reversed(current)))
    latest = _lock_latest(db, known) if known else {}
    added: list[dict[str, Any]] = []
    edited, with_pictures = {}, []
    names: set[_Name] = set()  # those that new texts come with
    pending = {"attempts": 0, "sender": sender}
    for post_id, post in current:
        last = latest.get(post_id)
        if last and last.received_at == now:  # the queries below must see this batch's texts
            insert_rows(db, revisions, added)
            added.clear()
        if last and post.author and not last.author:
            last = latest[post_id] = last._replace(author=post.author)
            _name_author(db, post_id, post.author)
        if last and _repeats(db, post_id, post, last, names):
            if post.sent_at and post.sent_at > last.sent_at:
                latest[post_id] = last._replace(sent_at=post.sent_at)
                db.execute(posts.update().where(posts.c.id == post_id), {"resent_at": post.sent_at})
                if post.origin:
                    # Discourse shows a hidden post again when its author edits it.
                    repeat_removal(db, post_id, last.number, now)
        elif not (last and _is_late(db, post_id, post, last)):
            latest[post_id] = new = _revised(last, post, now)
            as_sent = {name: getattr(post, name) for name in _AS_SENT}
            own = {"post_id": post_id, "search_key": key_of(post.text)}
            added.append({**own, **as_sent, **new._asdict(), **pending})
            names.add((post.community, post.author, post.author_name))
            if post.attachments:
                with_pictures.append((post_id, post))
            if last:
                edited[post_id] = new.number
    insert_rows(db, revisions, added)
    if with_pictures:
        add_pictures(db, with_pictures, now, sender)
    if edited:
        _note_edits(db, edited)
    return ids


def _repeats(
    db: sa.Connection, post_id: str, post: Submission, last: _Latest, in_use: Collection[_Name]
) -> bool:
    if last.status != PostStatus.ERASED:
        return last.text == post.text and last.picture_keys == _picture_keys(post, last)
    if post.is_name:
        is_in_use = (post.community, post.author, post.text) in in_use
        return not is_in_use and was_erased(db, post_id, post)
    if post.sent_at and post.sent_at > last.sent_at:  # an earlier text may be edited back in
        return was_erased_as(db, post_id, last.number, post)
    return was_erased(db, post_id, post)


def _picture_keys(post: Submission, last: _Latest) -> str:
    return last.picture_keys if post.attachments is None else post.picture_keys


def _name_author(db: sa.Connection, post_id: str, author: str) -> None:
    """All of the post's texts are theirs, so that erasing the author finds them."""
    db.execute(posts.update().where(posts.c.id == post_id).values(author=author))
    db.execute(revisions.update().where(revisions.c.post_id == post_id).values(author=author))


def _revised(last: _Latest | None, post: Submission, now: datetime) -> _Latest:
    sent_at, keys = post.sent_at or now, _picture_keys(post, last) if last else post.picture_keys
    attached = keys, post.has_attachment or bool(keys)
    if last is None:
        first = _Latest(1, post.text, post.author, post.metadata, sent_at, now, *attached)
        # With no text to look at first, it need not pass through the texts' line.
        waits = not post.text and any(not each.unread for each in post.attachments or ())
        return first._replace(status=AWAITS_PICTURES) if waits else first
    metadata = last.metadata if post.metadata is None else post.metadata
    return _Latest(last.number + 1, post.text, last.author, metadata, sent_at, now, *attached)


def _is_late(db: sa.Connection, post_id: str, post: Submission, last: _Latest) -> bool:
    """Whether an edit has overtaken it. Where a connection's stamps order edits, they have."""
    if post.sent_at is None or (post.origin and post.origin.stamp is not None):
        return False
    if post.sent_at > last.sent_at:
        return False
    if post.sent_at < last.sent_at and last.sent_at != last.received_at:
        return True
    # The latest text's time cannot tell: it is only when that text came, or a clock of whole
    # seconds gave a quick edit the same one.
    keys, since = _picture_keys(post, last), revisions.c.sent_at >= post.sent_at
    same = (revisions.c.text == post.text) & (revisions.c.picture_keys == keys)
    newer = (revisions.c.sent_at > post.sent_at) & (revisions.c.sent_at != revisions.c.received_at)
    overtaken = sa.exists().where(revisions.c.post_id == post_id, since, same | newer)
    return db.scalar(sa.select(overtaken)) or was_erased(db, post_id, post, since)


def _create_missing(db: sa.Connection, batch: dict[str, Submission]) -> list[str]:
    """Returns the ids that were there already."""
    rows = [
        {
            "id": post_id,
            "external_id": post.external_id,
            "community": post.community,
            "channel": post.channel,
            "author": post.author,
            "latest_revision": 1,
        }
        # Every writer takes its rows in the same order, so that two cannot deadlock.
        for post_id, post in sorted(batch.items())
    ]
    return list(batch.keys() - {post_id for (post_id,) in insert_missing(db, posts, rows)})


def lock_posts(db: sa.Connection, ids: Collection[str]) -> dict[str, int]:
    """Hold off edits to these posts until the commit; returns their latest revisions' numbers."""
    return dict(zip(*db.execute(_LOCK, {"ids": ids}).one(), strict=True))


def _lock_latest(db: sa.Connection, ids: list[str]) -> dict[str, _Latest]:
    # Two statements: only one that starts after the lock sees the edit that it waited for.
    lock_posts(db, ids)
    query = (
        sa.select(*revisions.c["post_id", "number", "text", "author", "metadata", "sent_at"])
        .add_columns(posts.c.resent_at, revisions.c.received_at)
        .add_columns(*revisions.c["picture_keys", "has_attachment", "status"])
        .join(posts)
        .where(posts.c.id.in_(ids), revisions.c.number == posts.c.latest_revision)
    )
    return {
        post_id: _Latest(number, text, author, metadata, max(sent_at, resent_at or sent_at), *rest)
        for post_id, number, text, author, metadata, sent_at, resent_at, *rest in db.execute(query)
    }


def _note_edits(db: sa.Connection, numbers: dict[str, int]) -> None:
    db.execute(
        posts.update().where(posts.c.id == sa.bindparam("post")),
        [{"post": post_id, "latest_revision": number} for post_id, number in numbers.items()],
    )
    # Its case follows the post. A claim lapses, so that the new text is handed out afresh.
    # So does a corrected category, which was about the old text.
    latest = sa.select(sa.func.max(revisions.c.id)).where(revisions.c.post_id == cases.c.post_id)
    db.execute(
        cases.update()
        .where(cases.c.post_id.in_(numbers))
        .values(revision_id=latest.scalar_subquery(), claimed_until=None, category=None, **NOTABLE)
    )
    copy_search_keys(db, numbers)
