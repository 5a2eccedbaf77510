"""Each route as a value, so that both clients share it. Every one is safe to send twice."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, Generic, TypeVar
from urllib.parse import quote
from uuid import uuid4

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from moderation.domain.errors import InputError
from moderation.domain.events import Events
from moderation.domain.posts import Post, Standing
from moderation.domain.review.cases import Decision
from moderation.domain.verdicts import Verdict

Answer = TypeVar("Answer")
Id = str | int
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """The post is stored. The rest is None unless it was waited for, and judged in time."""

    id: str
    verdict: Verdict | None = None
    decision: Decision | None = None
    standing: Standing | None = None


@dataclass(frozen=True)
class Call(Generic[Answer]):
    method: str
    path: str
    read: Callable[[Any], Answer]
    params: dict[str, Any] | None = None
    json: dict[str, Any] | None = None


def submit(
    text: str = "",
    *,
    attachments: Sequence[bytes] | None = None,
    wait: bool = False,
    external_id: Id | None = None,
    community: Id | None = None,
    channel: Id | None = None,
    author: Id | None = None,
    author_name: str | None = None,
    sent_at: datetime | None = None,
    metadata: dict[str, Any] | None = None,
) -> Call[Receipt]:
    """Store a post or its edit. With `wait`, the verdict comes too if it takes under 2 seconds.

    `attachments` are the files of its pictures. An edit without them keeps the post's own.
    """
    post = _given(
        text=text,
        attachments=_encoded(attachments),
        # With these two fixed, a retry neither stores the post twice nor undoes a later edit.
        external_id=uuid4().hex if external_id in (None, "") else external_id,
        sent_at=(sent_at or datetime.now(UTC)).astimezone(UTC),
        community=community,
        channel=channel,
        author=author,
        author_name=author_name,
        metadata=metadata,
    )
    return Call("POST", "/v1/posts", _as(Receipt), {"wait": wait}, post)


def check(
    texts: Sequence[str] = (),
    *,
    attachments: Sequence[bytes] | None = None,
    community: Id | None = None,
    channel: Id | None = None,
    author: Id | None = None,
) -> Call[list[Verdict]]:
    """The texts' verdicts in order, or one for a post with `attachments`. Nothing is stored."""
    sent = _given(
        texts=texts,
        attachments=_encoded(attachments),
        community=community,
        channel=channel,
        author=author,
    )
    return Call("POST", "/v1/check", lambda got: _as(list[Verdict])(got["verdicts"]), json=sent)


def get(post_id: str) -> Call[Post]:
    return Call("GET", _post(post_id), _as(Post))


def find(external_id: Id, *, community: Id | None = None, channel: Id | None = None) -> Call[Post]:
    """A post, by your own id for it."""
    asked = _given(external_id=external_id, community=community, channel=channel)
    return Call("GET", "/v1/posts", _as(Post), asked)


def events(after: str | None = None, *, limit: int | None = None) -> Call[Events]:
    """What has happened since the cursor `after`, oldest first."""
    return Call("GET", "/v1/events", _as(Events), _given(after=after, limit=limit))


def report(post_id: str, *, reporter: Id | None = None, reason: str | None = None) -> Call[str]:
    """Returns the case's id."""
    sent = _given(reporter=reporter, reason=reason)
    return Call("POST", f"{_post(post_id)}/report", lambda got: str(got["id"]), json=sent)


def appeal(post_id: str, *, reason: str | None = None) -> Call[str]:
    """Returns the case's id."""
    sent = _given(reason=reason)
    return Call("POST", f"{_post(post_id)}/appeal", lambda got: str(got["id"]), json=sent)


def _post(post_id: str) -> str:
    return f"/v1/posts/{quote(post_id, safe='')}"


def _encoded(files: Sequence[bytes] | None) -> list[dict[str, str]] | None:
    if isinstance(files, str | bytes):
        raise InputError("attachments: give a list of files' bytes, as in [path.read_bytes()]")
    return None if files is None else [{"data": b64encode(each).decode()} for each in files]


def _given(**values: Any) -> dict[str, Any]:
    return {
        key: value if isinstance(value, str) else to_jsonable_python(value)
        for key, value in values.items()
        if value is not None
    }


def _as(kind: type[Answer]) -> Callable[[Any], Answer]:
    return _adapter(kind).validate_python
