"""What a moderator does with cases: claim, decide, undo, skip, escalate and note."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from moderation.domain.callers import Caller, Role
from moderation.domain.categories import Categories
from moderation.domain.deliveries import Task
from moderation.domain.errors import ConflictError, ForbiddenError, InputError
from moderation.domain.messages import Message
from moderation.domain.posts import Case, StoredRevision, earns_strike, stands_against
from moderation.domain.review.audit import Entry, Event
from moderation.domain.review.cases import (
    CaseKind,
    CaseState,
    CaseStatus,
    Choice,
    Decision,
    Outcome,
)
from moderation.domain.review.listings import Filters
from moderation.service.deliver.schedule import announce, reconsider_mutes, sanction
from moderation.service.judge.precedents import remember
from moderation.service.look_up import visible
from moderation.settings import Settings
from moderation.store import audit
from moderation.store.database import Database, Transaction
from moderation.store.review import cases, history, review_queue, strikes
from moderation.store.review.cases import NewCase

_UNDO_WINDOW = timedelta(hours=1)


class Review:
    """One moderator's acts. `seen` is a case's version when they looked at it."""

    def __init__(
        self, database: Database, moderator: Caller, settings: Settings, categories: Categories
    ) -> None:
        self._database = database
        self._moderator = moderator
        self._settings = settings
        self._categories = categories

    def claim(self) -> Case | None:
        with self._database.writing() as db:
            claimed = review_queue.claim_next(db, self._moderator, Filters(), *self._claim_time())
        return claimed[1] if claimed else None

    def move_on(self, filters: Filters) -> int | None:
        """Give up what is held and claim the next case; returns its revision."""
        with self._database.writing() as db:
            review_queue.release_claims(db, self._moderator)
        with self._database.writing() as db:
            claimed = review_queue.claim_next(db, self._moderator, filters, *self._claim_time())
        return claimed[0] if claimed else None

    def decide_case(self, case_id: str, choice: Choice, seen: int | None = None) -> Decision:
        with self._database.writing() as db:
            now = datetime.now(UTC)
            post = visible(
                history.revision_of_case(db, case_id),
                self._moderator,
                Message("no case has this id"),
            )
            case = self._locked(db, [post], now)[post]
            self._require_current(case, seen)
            self._close(db, post, case, choice, now)
        return Decision(
            case_id=case_id,
            decision=choice.outcome,
            category=choice.category,
            note=choice.note,
            moderator=self._moderator.name,
            decided_at=now,
        )

    def decide(self, revision_id: int, seen: int, choice: Choice, wave: Mapping[int, int]) -> None:
        """Any post can be decided, with or without a case. Stale copies in `wave` are left out."""
        with self._database.writing() as db:
            now = datetime.now(UTC)
            post, *copies = (self._post(db, each) for each in {revision_id: seen, **wave})
            locked = self._locked(db, [post, *copies], now)
            self._require_current(locked[post], seen)
            self._close(db, post, locked[post], choice, now)
            for copy in copies:
                if not self._objection(locked[copy], wave[copy.id]):
                    self._close(db, copy, locked[copy], choice, now)

    def undoable(self) -> list[StoredRevision]:
        with self._database.reading() as db:
            since = datetime.now(UTC) - _UNDO_WINDOW
            return list(cases.last_decided(db, self._moderator, since).values())

    def undo(self, revision_id: int) -> None:
        """Take back the last decision, which must be on this revision, and hold its cases."""
        with self._database.writing() as db:
            self._post(db, revision_id)
            now, until = self._claim_time()
            decided = cases.last_decided(db, self._moderator, now - _UNDO_WINDOW)
            if revision_id not in (post.id for post in decided.values()):
                raise ConflictError(Message("this decision can no longer be undone"))
            locked = self._locked(db, list(decided.values()), now)
            for decision_id, post in decided.items():
                if locked[post].decision_id == decision_id:
                    earlier = cases.take_back(db, locked[post], self._moderator, until)
                    self._follow(db, post, earlier, now)
                    self._log(db, Event.UNDO, post, now)

    def skip(self, revision_id: int) -> None:
        with self._database.writing() as db:
            cases.skip(db, self._post(db, revision_id), self._moderator)

    def escalate(self, revision_id: int, seen: int, note: str) -> None:
        with self._database.writing() as db:
            now, post = datetime.now(UTC), self._post(db, revision_id)
            case = self._locked(db, [post], now)[post]
            self._require_current(case, seen)
            cases.escalate(db, case)
            self._log(db, Event.ESCALATE, post, now, note)

    def note(self, revision_id: int, note: str) -> None:
        with self._database.writing() as db:
            post = self._post(db, revision_id)
            if note:
                self._log(db, Event.NOTE, post, datetime.now(UTC), note)

    def _claim_time(self) -> tuple[datetime, datetime]:
        now = datetime.now(UTC)
        return now, now + timedelta(seconds=self._settings.review.claim_seconds)

    def _post(self, db: Transaction, revision_id: int) -> StoredRevision:
        return visible(history.find_revision(db, revision_id), self._moderator)

    def _locked(
        self, db: Transaction, posts: list[StoredRevision], now: datetime
    ) -> dict[StoredRevision, CaseState]:
        new = [NewCase(post, CaseKind.BROWSED, 0.5) for post in posts]
        return cases.lock_cases(db, new, now, self._settings.review.deadline_hours)

    def _require_current(self, case: CaseState, seen: int | None) -> None:
        if objection := self._objection(case, seen):
            raise objection

    def _objection(self, case: CaseState, seen: int | None) -> Exception | None:
        """A decided case can be decided again only by someone who has seen that it is."""
        if case.edited:
            return ConflictError(
                Message("the post has been edited since, and its new text is judged anew")
            )
        if case.status is CaseStatus.DECIDED and seen != case.version:
            return ConflictError(Message("this case has been decided already"))
        if case.holder not in (None, self._moderator.id):
            return ConflictError(Message("another moderator has claimed this case"))
        if seen is not None and seen != case.version:
            return ConflictError(Message("this case has changed since you opened it"))
        if case.escalated and self._moderator.role is not Role.ADMIN:
            return ForbiddenError(Message("this case has been escalated to the admins"))
        return None

    def _close(
        self, db: Transaction, post: StoredRevision, case: CaseState, choice: Choice, now: datetime
    ) -> None:
        if choice.category is not None and choice.category not in self._categories:
            known = ", ".join(self._categories)
            raise InputError(Message("the category should be one of %(known)s", known=known))
        cases.close(db, case, choice, self._moderator, now)
        self._follow(db, post, choice.outcome, now)
        detail = ": ".join(filter(None, (choice.category, choice.note)))
        self._log(db, Event(choice.outcome), post, now, detail)

    def _log(
        self, db: Transaction, event: Event, post: StoredRevision, now: datetime, detail: str = ""
    ) -> None:
        audit.record(db, Entry.about(post, now, self._moderator.name, event, detail))

    def _follow(
        self, db: Transaction, post: StoredRevision, outcome: Outcome | None, now: datetime
    ) -> None:
        """Bring the memory, strikes and platforms in line with the decision in force."""
        verdict = history.find_verdict(db, post.id)
        remember(db, post, verdict, outcome)
        corrected = self._categories.get(history.corrected_category(db, post.id) or "")
        if earns_strike(outcome, verdict, corrected):
            strikes.strike(db, [post], now)
        else:
            strikes.lift(db, post)
            reconsider_mutes(db, post, now)
        wait = self._settings.review.undo_seconds if stands_against(outcome, verdict) else 0
        sanction(db, [post], now + timedelta(seconds=wait))
        announce(db, self._settings, Task.DECISION, [post], now)
