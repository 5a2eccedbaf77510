"""Our ids for posts and cases."""

import hashlib
import json
import secrets
import time

from moderation.domain.posts import Submission


def new_id() -> str:
    """Random, behind the time, so that new rows are neighbours in an index."""
    return f"{time.time_ns() // 10**6:012x}{secrets.token_hex(10)}"


def id_of(post: Submission) -> str:
    if post.is_name:
        return _hashed(post.community, post.author)
    if post.external_id is None:
        return new_id()
    return id_for(post.community, post.channel, post.external_id)


def id_for(community: str, channel: str, external_id: str) -> str:
    """A platform's own id always maps to the same id of ours, so repeats meet in one row."""
    return _hashed(community, channel, external_id)


def _hashed(*identity: str | None) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
