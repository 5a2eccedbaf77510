"""A moderator claims a case and decides it."""

from datetime import UTC, datetime, timedelta

from moderation.domain.cases import CaseStatus, Decision, Outcome
from moderation.domain.errors import ConflictError, NotFoundError
from moderation.domain.keys import Caller
from moderation.domain.posts import Case
from moderation.settings import ReviewSettings
from moderation.store import cases
from moderation.store.database import Database


def claim(database: Database, moderator: Caller, settings: ReviewSettings) -> Case | None:
    with database.writing() as connection:
        now = datetime.now(UTC)
        until = now + timedelta(seconds=settings.claim_seconds)
        return cases.claim_next(connection, moderator.key_id, now, until)


def decide(
    database: Database, moderator: Caller, case_id: str, outcome: Outcome, note: str | None
) -> Decision:
    with database.writing() as connection:
        now = datetime.now(UTC)
        state = cases.lock_case(connection, case_id, now)
        if state is None:
            raise NotFoundError("no case has this id")
        if state.status is CaseStatus.DECIDED:
            raise ConflictError("this case has been decided already")
        if state.status is CaseStatus.SUPERSEDED:
            raise ConflictError("the post has been edited since, and its new text is judged anew")
        if state.holder not in (None, moderator.key_id):
            raise ConflictError("another moderator has claimed this case")
        decision = Decision(
            case_id=case_id, decision=outcome, note=note, moderator=moderator.name, decided_at=now
        )
        cases.close_case(connection, decision, moderator.key_id)
    return decision
