"""Links that work once: to make a user, or to give one a new password."""

import secrets
from datetime import UTC, datetime, timedelta

from moderation.domain.callers import Caller, CallerKind, Grant, Invitation, Role
from moderation.domain.errors import NotFoundError
from moderation.domain.messages import Message
from moderation.domain.review.audit import Event
from moderation.service.accounts import passwords
from moderation.service.accounts.access import admit, facts_of, hashed, log, named, require_for_user
from moderation.service.accounts.sign_in import start_session
from moderation.store.accounts import invitations
from moderation.store.database import Database, Transaction

_LENGTH = timedelta(days=2)
_LAPSED = Message("this link has been used, cancelled or has expired: ask an admin for another")


def invite(database: Database, grant: Grant, by: Caller | None = None) -> str:
    """The token of a link that makes one user."""
    require_for_user(grant)
    with database.writing() as db:
        log(db, by.name if by else "", Event.INVITE, facts=facts_of(grant))
        return _add(db, grant, by)


def invite_first_admin(database: Database) -> str | None:
    """None while some admin can manage people. One ends every such link that a start printed."""
    with database.writing() as db:
        if invitations.has_admin(db):
            return None
        return _add(db, Grant(role=Role.ADMIN), None, only_as_first_admin=True)


def reset_password(database: Database, name: str, by: Caller | None = None) -> str:
    """The token of a link at which the user chooses a new one. It replaces any earlier link."""
    with database.writing() as db:
        user = named(db, CallerKind.USER, name)
        invitations.remove_resets(db, user)
        log(db, by.name if by else "", Event.RESET_PASSWORD, user.name)
        return _add(db, user, by, user=user)


def find(database: Database, token: str) -> Invitation:
    with database.reading() as db:
        return _live(invitations.find(db, hashed(token), datetime.now(UTC)))


def join(database: Database, token: str, name: str, password: str) -> str:
    """Use up a link; returns a session token. A link that resets a password ignores `name`."""
    find(database, token)
    password_hash = passwords.hash_of(password)
    with database.writing() as db:
        invitation = _live(invitations.take(db, hashed(token), datetime.now(UTC)))
        if invitation.user:
            user = named(db, CallerKind.USER, invitation.user)
            passwords.replace(db, user, password_hash)
        else:
            user = admit(db, CallerKind.USER, name, invitation.grant, password_hash, name)
        return start_session(db, user)


def list_open(database: Database) -> list[Invitation]:
    with database.reading() as db:
        return invitations.live(db, datetime.now(UTC))


def cancel(database: Database, invitation_id: str, actor: str) -> None:
    with database.writing() as db:
        gone = invitations.take(db, invitation_id, datetime.now(UTC))
        if gone is None:
            raise NotFoundError(Message("this link has already been used or cancelled, or expired"))
        log(db, actor, Event.CANCEL_INVITATION, gone.user or "", facts_of(gone.grant))


def _live(invitation: Invitation | None) -> Invitation:
    if invitation is None:
        raise NotFoundError(_LAPSED)
    return invitation


def _add(
    db: Transaction,
    grant: Grant,
    by: Caller | None,
    *,
    user: Caller | None = None,
    only_as_first_admin: bool = False,
) -> str:
    token, until = secrets.token_urlsafe(32), datetime.now(UTC) + _LENGTH
    invitations.add(
        db, hashed(token), grant, until, by=by, user=user, only_as_first_admin=only_as_first_admin
    )
    return token
