"""Links that make a user or reset a password. Only their tokens' hashes are stored."""

from datetime import datetime

import sqlalchemy as sa

from moderation.domain.callers import Caller, CallerKind, Grant, Invitation, Role
from moderation.store.accounts.callers import IS_LIVE, to_grant
from moderation.store.schema import invitations, keys

_HAS_ADMIN = sa.exists().where(
    keys.c.kind == CallerKind.USER, keys.c.role == Role.ADMIN, keys.c.communities.is_(None), IS_LIVE
)
_inviter, _user = keys.alias("inviter"), keys.alias("invitee")
_USABLE = (
    sa.select(invitations, _inviter.c.name.label("inviter"), _user.c.name.label("user"))
    .outerjoin(_inviter, _inviter.c.id == invitations.c.invited_by)
    .outerjoin(_user, _user.c.id == invitations.c.user_id)
    .where(_inviter.c.revoked_at.is_(None), _user.c.revoked_at.is_(None))
    .where(~sa.and_(invitations.c.only_as_first_admin, _HAS_ADMIN))
    .order_by(invitations.c.expires_at)
)


def has_admin(db: sa.Connection) -> bool:
    """One of every community, who can invite others."""
    return bool(db.scalar(sa.select(_HAS_ADMIN)))


def add(
    db: sa.Connection,
    token_hash: str,
    grant: Grant,
    until: datetime,
    *,
    by: Caller | None,
    user: Caller | None,
    only_as_first_admin: bool,
) -> None:
    db.execute(
        invitations.insert().values(
            token_hash=token_hash,
            role=grant.role,
            communities=grant.communities,
            invited_by=by and by.id,
            user_id=user and user.id,
            only_as_first_admin=only_as_first_admin,
            expires_at=until,
        )
    )


def live(db: sa.Connection, now: datetime, *which: sa.ColumnElement[bool]) -> list[Invitation]:
    return [
        Invitation(
            id=row.token_hash,
            grant=to_grant(row),
            invited_by=row.inviter,
            user=row.user,
            expires_at=row.expires_at,
        )
        for row in db.execute(_USABLE.where(invitations.c.expires_at > now, *which))
    ]


def find(db: sa.Connection, token_hash: str, now: datetime) -> Invitation | None:
    return next(iter(live(db, now, invitations.c.token_hash == token_hash)), None)


def take(db: sa.Connection, token_hash: str, now: datetime) -> Invitation | None:
    found = find(db, token_hash, now)
    used = db.execute(invitations.delete().filter_by(token_hash=token_hash))
    return found if used.rowcount else None


def remove_resets(db: sa.Connection, user: Caller) -> None:
    db.execute(invitations.delete().filter_by(user_id=user.id))


def remove_made_by(db: sa.Connection, inviter: Caller) -> None:
    db.execute(invitations.delete().filter_by(invited_by=inviter.id))


def remove_spent(db: sa.Connection) -> None:
    """The first admin's spare links, which would work again once no admin is left."""
    db.execute(invitations.delete().where(invitations.c.only_as_first_admin, _HAS_ADMIN))
