"""Recall what an author and a crowd were doing when each post was sent.

Only posts that were stored before it count, judged or not, so the answer is the same whichever
worker asks, and in whatever batch.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from moderation.detect.rules import floods, retries, splits
from moderation.domain.conduct import COMPARED_CHARACTERS, Conduct, Glimpse, Said
from moderation.domain.findings import Findings
from moderation.domain.posts import Posted, StoredRevision, Submission
from moderation.service.judge.measure import RecentFindings
from moderation.store.database import Transaction
from moderation.store.judge import recent
from moderation.store.judge.recent import Before, Chatters
from moderation.text.words import joined

_NEW_FOR = timedelta(days=1).total_seconds()
_NOTHING = Conduct()


class _Post(NamedTuple):
    place: int  # in the batch
    said: Said
    key: Before
    findings: Findings
    is_edit: bool


class Recollection:
    """For one batch. A post with no author has no conduct, and neither has a display name."""

    def __init__(
        self,
        db: Transaction,
        measurer: RecentFindings,
        posts: Sequence[Posted],
        found: Sequence[Findings],
        chatters: Chatters | None = None,
    ) -> None:
        self._chatters = chatters or Chatters()
        self._db = db
        self._measurer = measurer
        self._size = len(posts)
        self._judged_at: dict[int, datetime] = {}  # by place, for a backtest
        self._posts = [
            _as_said(place, post, post.author, findings)
            for place, (post, findings) in enumerate(zip(posts, found, strict=True))
            if post.author and not post.is_name
        ]
        self._calm = [post.said.id for post in self._posts if not post.findings.is_notable]
        self._known = recent.first_posts(db, {post.key[:2] for post in self._posts})
        # Of the posts that are not their authors' first.
        self._firsts = {
            post.key: first
            for post in self._posts
            if (first := self._known.get(post.key[:2])) and first[0] < post.key.id
        }

    def new_authors(self) -> list[bool]:
        found = [False] * self._size
        for post in self._posts:
            first = self._firsts.get(post.key)
            found[post.place] = first is None or post.said.at - first[1] < _NEW_FOR
        return found

    def conduct(self) -> list[Conduct | None]:
        found = [_NOTHING] * self._size
        for place, conduct in self._in_crowds():
            found[place] = conduct
        for place, conduct in self._after_their_own("notable", found):
            found[place] = conduct
        return [None if each == _NOTHING else each for each in found]

    def measured_again(
        self, stored: Sequence[Conduct | None], judged_at: Sequence[datetime]
    ) -> list[Conduct | None]:
        """For a backtest: other lists, or another model, may find other posts notable."""
        self._judged_at = dict(enumerate(judged_at))
        found = [(each or _NOTHING)._replace(joined=None, parts=(), respelt=()) for each in stored]
        for place, conduct in self._after_their_own("any", found):
            found[place] = conduct
        return list(found)

    def _in_crowds(self) -> Iterator[tuple[int, Conduct]]:
        new = [post for post in self._posts if not post.is_edit]
        self._chatters.begin_batch(post.said for post in new)
        telling = (post for post in new if floods.is_telling(post.said.text))
        runs: list[list[_Post]] = []
        for post in sorted(telling, key=lambda post: (post.key.community, post.said.id)):
            last = runs[-1][-1] if runs else None
            # Senders take turns, so a whole backlog can lie between two posts of a batch.
            is_near = last and post.said.id - last.said.id <= floods.CROWD_POSTS
            if last and is_near and last.key.community == post.key.community:
                runs[-1].append(post)
            else:
                runs.append([post])
        for posts in runs:
            community = posts[0].key.community
            ids = [post.said.id for post in posts]
            said = self._chatters.of(self._db, community, min(ids), max(ids), floods.CROWD_POSTS)
            crowd = floods.Crowd(said, partial(self._first_posts, community))
            arrived = [self._firsts.get(post.key, (0, None))[1] for post in posts]
            around = crowd.around([post.said for post in posts], arrived)
            yield from zip((post.place for post in posts), around, strict=True)

    def _first_posts(self, community: str, authors: Collection[str]) -> floods.Firsts:
        theirs = {(community, author) for author in authors}
        self._known |= recent.first_posts(self._db, theirs - self._known.keys())
        return {key[1]: self._known[key] for key in theirs if key in self._known}

    def _after_their_own(self, kind: str, known: list[Conduct]) -> list[tuple[int, Conduct]]:
        posts = [post for post in self._posts if post.key in self._firsts]
        new = [post for post in posts if not post.is_edit]
        latest = self._earlier(new, "new", floods.OWN_POSTS, 2 * floods.WINDOW)
        changes: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        runs = {}
        for post in new:
            if earlier := latest.get(post.key):
                flood = floods.own_flood(post.said, earlier)
                if flood != _NOTHING:
                    changes[post.place].update(copies=flood.copies, pace=flood.pace)
                if texts := splits.fragments(post.said, earlier):
                    runs[post.place] = post, texts
        for place, whole, parts in self._read_together(list(runs.values())):
            changes[place].update(joined=whole, parts=parts)
        for place, respelt in self._respellings(posts, kind):
            changes[place].update(respelt=respelt)
        return [(place, known[place]._replace(**own)) for place, own in changes.items()]

    def _read_together(
        self, runs: Sequence[tuple[_Post, list[str]]]
    ) -> Iterator[tuple[int, Glimpse, tuple[Glimpse, ...]]]:
        wholes = self._measure([(post, joined(texts)) for post, texts in runs])
        for (post, texts), whole in zip(runs, wholes, strict=True):
            if splits.may_say_more(whole):
                pieces = [joined(texts[:-1]), *dict.fromkeys(texts)]
                before, *parts = self._measure([(post, text) for text in pieces])
                if splits.says_more(whole.glimpse, before.glimpse, [p.glimpse for p in parts]):
                    notable = tuple(part.glimpse for part in parts if part.is_notable)
                    yield post.place, whole.glimpse, notable

    def _respellings(
        self, posts: Sequence[_Post], kind: str
    ) -> Iterator[tuple[int, tuple[Glimpse, ...]]]:
        earlier = self._earlier(posts, kind, retries.EARLIER_POSTS, retries.WINDOW)
        posts = [post for post in posts if post.key in earlier]
        alike = [retries.alike(post.said, post.findings, earlier[post.key]) for post in posts]
        if not (ids := set().union(*alike)):
            return
        stored = recent.judged(self._db, ids)
        for post, likeness in zip(posts, alike, strict=True):
            at = self._judged_at.get(post.place)
            standing = (n for n in likeness if n in stored and not stored[n].was_approved(at))
            found = {n: self._findings(post, stored[n].text, stored[n].findings) for n in standing}
            notable = [
                retries.Earlier(stored[n].text, likeness[n], each.glimpse)
                for n, each in found.items()
                if each.is_notable
            ]
            if respelt := retries.respelt(post.findings, notable):
                yield post.place, respelt

    def _findings(self, post: _Post, text: str, stored: Findings | None) -> Findings:
        if stored and stored.basis == post.findings.basis:
            return stored
        return self._measure([(post, text)])[0]

    def _earlier(
        self, posts: Sequence[_Post], kind: str, most: int, seconds: float
    ) -> dict[Before, list[Said]]:
        if not posts:
            return {}
        since = datetime.fromtimestamp(max(0, min(p.said.at for p in posts) - seconds - 1), UTC)
        return recent.by_author(
            self._db, {post.key for post in posts}, kind, most, since, self._calm
        )

    def _measure(self, texts: Sequence[tuple[_Post, str]]) -> list[Findings]:
        """Each as if it stood where its post does."""
        return self._measurer.measure(
            [
                Submission(text=text, community=post.key.community, channel=post.said.channel)
                for post, text in texts
            ]
        )


def _as_said(place: int, post: Posted, author: str, findings: Findings) -> _Post:
    number, revision = (
        (post.id, post.number) if isinstance(post, StoredRevision) else (recent.NOW, 1)
    )
    at = round((post.sent_at or datetime.now(UTC)).timestamp(), 3)  # as the store gives it
    said = Said(
        number, at, author, post.channel, post.text[:COMPARED_CHARACTERS], post.picture_keys
    )
    return _Post(place, said, Before(post.community, author, number), findings, revision > 1)
