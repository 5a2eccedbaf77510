"""What an adapter is: the one interface between a chat platform and the service."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, HttpUrl

from moderation.domain.attachments import Attachment, Location
from moderation.domain.errors import ModerationError, NotFoundError

Reference = dict[str, Any]  # JSON by which an adapter finds a message and its author again
FOREVER = datetime.max.replace(tzinfo=UTC)


class Ability(StrEnum):
    REMOVE = "remove"
    RESTORE = "restore"
    MUTE = "mute"
    NOTIFY = "notify"
    CALL_BACK = "call back"


class RefusedError(ModerationError):
    """The platform will not do it, however often it is asked."""


class BusyError(ModerationError):
    """The platform did not do it, and may later. With `alone`, other calls need not wait."""

    def __init__(self, message: str, seconds: float | None = None, *, alone: bool = False) -> None:
        super().__init__(message)
        self.seconds = seconds
        self.alone = alone


@dataclass(frozen=True, kw_only=True, slots=True)
class Message:
    """One state of a message. With no text and no picture it is only counted, as unread."""

    text: str
    id: str | None = None
    channel: str = ""
    author: str | None = None  # whoever wrote this text; None if the platform does not tell
    author_name: str | None = None
    by_admin: bool = False  # of the platform itself
    sent_at: datetime | None = None
    mentions: int = 0  # how many people it pings
    has_attachment: bool = False  # of any kind
    pictures: Sequence[Attachment] | None = ()  # with None, an edit keeps the message's own
    metadata: dict[str, Any] | None = None
    # It rises with each edit, so that a late event cannot bring an old text back. With None,
    # `sent_at` orders the edits, and an event whose reference was seen before is a repeat.
    stamp: float | None = 0
    # A message with no author is erased with the texts of whoever is its reference's "user".
    reference: Reference = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, slots=True)
class Hook:
    """A request to `/hooks/NAME`, or to a `path` under it."""

    path: str
    headers: Mapping[str, str]  # by their names in lower case
    body: bytes


class Reply(NamedTuple):
    """An HTTP answer."""

    status: int
    body: Any  # JSON


class ConnectionSettings(BaseModel, frozen=True, extra="allow", coerce_numbers_to_str=True):
    """The keys of every `[connections.NAME]`. The others are the adapter's `Options`."""

    platform: str
    community: str | None = None  # the connection's name by default
    enforce: bool = False
    exempt_admins: bool = True
    notify: str | None = None  # the moderators' channel
    callback_url: HttpUrl | None = None

    def __repr_args__(self) -> Any:
        return [("platform", self.platform)]  # the adapter's keys hold its secrets


class Options(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    pass


Own = TypeVar("Own", bound=Options)


@dataclass(frozen=True, kw_only=True)
class Link:
    """The service, as an adapter sees it."""

    # Stores them, or raises StoreError or TooSoonError. It also shows that the platform is heard.
    accept: Callable[[Sequence[Message]], Awaitable[None]]
    # Whether to refuse a message that nobody has seen yet. Only one that is refused is stored.
    refuses: Callable[[Message], Awaitable[bool]]
    lost: Callable[[str], None]  # says why nothing is heard, until the next `accept`
    # A time of the adapter's own that outlasts a restart, such as how far it has read.
    bookmark: Callable[[], Awaitable[datetime | None]]
    set_bookmark: Callable[[datetime], Awaitable[None]]
    hook_url: str
    notify: str | None
    callback_url: str | None


class Adapter(Generic[Own]):
    """The messages of its `RefusedError` and `BusyError` are shown and logged: no secrets."""

    options_type: ClassVar[type[Options]]
    abilities: frozenset[Ability] = frozenset()
    largest_hook: ClassVar[int] = 8 << 20  # bytes
    mute_precision: ClassVar[timedelta] = timedelta(seconds=1)  # of `restricted_until`

    def __init__(self, options: Own, link: Link) -> None:
        self.options = options
        self.link = link

    def admit(self, headers: Mapping[str, str]) -> bool:
        """Whether the headers alone prove a request to be the platform's, before its body is read.

        Raise ForbiddenError if they prove that it is not.
        """
        return False

    async def receive(self, hook: Hook) -> dict[str, Any] | Reply | None:
        """Verify a request or raise ForbiddenError, accept its messages, and return any answer."""
        raise NotFoundError("this connection has no webhook")

    async def listen(self) -> None:
        """Fetch and accept messages for as long as the service runs, if they are not pushed."""

    async def probe(self) -> None:
        """Raise if the platform is out of reach. Once `listen` has returned, it runs repeatedly."""

    async def fetch_picture(self, location: Location) -> bytes:
        """Download no more than a byte past MAX_PICTURE_BYTES. The service limits the time."""
        raise RefusedError("this connection fetches no pictures")

    async def remove(self, references: Sequence[Reference]) -> None:
        """Those of a message and of its edits, oldest first. One that is gone counts as removed."""
        raise NotImplementedError

    async def restore(self, references: Sequence[Reference]) -> None:
        """Bring a message back, unless it was someone else who removed it."""
        raise NotImplementedError

    async def restricted_until(self, reference: Reference) -> datetime | None:
        """When the author's mute or ban ends, whoever made it: FOREVER, or None without one.

        `mute` is called only if this finds nothing, or a mute of our own. A mute that was
        delivered and is not found has been lifted by an admin, so it is not shortened.
        """
        return None

    async def mute(self, reference: Reference, until: datetime | None) -> datetime | None:
        """None lifts the mute. Returns the end that was set, where the platform has limits."""
        raise NotImplementedError

    async def notify(self, text: str, key: str) -> None:
        """Write to `link.notify`. A repeat has the same `key`."""
        raise NotImplementedError

    async def call_back(self, event: str, key: str) -> None:
        """Send JSON to `link.callback_url`."""
        raise NotImplementedError

    async def check(self) -> list[str]:
        """What the admin must fix, of the token and its permissions."""
        return []

    async def close(self) -> None:
        pass
