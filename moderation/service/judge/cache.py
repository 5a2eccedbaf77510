"""Verdicts for stored posts. A text that comes again and again meets the model once."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache

from moderation.detect.moderator import Moderator
from moderation.domain.policy import Place
from moderation.domain.posts import StoredRevision
from moderation.domain.verdicts import Action, Verdict

_KEPT_CHARACTERS = 1 << 20
_OVERHEAD = 200  # what a verdict counts for beside its text


class RecentVerdicts:
    """It holds for one model under one policy."""

    def __init__(self, moderator: Moderator) -> None:
        self.moderator = moderator
        self._known: LRUCache[tuple[Place, bytes], Verdict] = LRUCache(
            _KEPT_CHARACTERS, lambda verdict: _OVERHEAD + len(verdict.restored)
        )

    def verdicts_for(self, posts: Sequence[StoredRevision]) -> dict[StoredRevision, Verdict]:
        policy = self.moderator.policy
        by_place: defaultdict[Place, list[StoredRevision]] = defaultdict(list)
        for post in posts:
            by_place[policy.place(post.community, post.channel)].append(post)
        verdicts = {}
        for place, group in by_place.items():
            found, exempt = self._by_text(place, group), policy.rules[place].exempt
            for post in group:
                verdict = found[post.text]
                verdicts[post] = _exempted(verdict) if post.author in exempt else verdict
        return verdicts

    def _by_text(self, place: Place, group: list[StoredRevision]) -> dict[str, Verdict]:
        keys = {post.text: (place, hashlib.sha256(post.text.encode()).digest()) for post in group}
        found = {text: self._known[key] for text, key in keys.items() if key in self._known}
        new = [text for text in keys if text not in found]
        checked = self.moderator.check(new, community=group[0].community, channel=group[0].channel)
        for text, verdict in zip(new, checked, strict=True):
            found[text] = verdict
            if len(verdict.restored) < _KEPT_CHARACTERS // 8:
                self._known[keys[text]] = verdict
        return found


def _exempted(verdict: Verdict) -> Verdict:
    reasons = ("its author is exempt",)
    return replace(verdict, action=Action.ALLOW, adversarial=False, reasons=reasons)
