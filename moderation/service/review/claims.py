"""Hand cases to a moderator, so that no two work on the same one."""

from datetime import UTC, datetime, timedelta

from moderation.domain.callers import Caller
from moderation.domain.posts import Case
from moderation.domain.review.cases import CaseKind
from moderation.domain.review.listings import Filters, Leftovers
from moderation.service.look_up import visible
from moderation.service.review.case_details import COMPLAINTS_SHOWN
from moderation.service.review.waves import copies_of
from moderation.settings import Settings
from moderation.store.database import Database, Transaction
from moderation.store.review import cases, claims, complaints, history, review_queue

_COMPARED = 250


class Claims:
    def __init__(self, database: Database, moderator: Caller, settings: Settings) -> None:
        self._database = database
        self._moderator = moderator
        self._settings = settings

    def claim(self) -> Case | None:
        """One more case, for a program, which decides each by itself."""
        with self._database.writing() as db:
            now, until = self._claim_time()
            revision_id = review_queue.next_for(db, self._moderator, Filters(), now)
            if revision_id is None:
                return None
            claims.claim(db, [revision_id], self._moderator, now, until)
            post = visible(history.find_revision(db, revision_id), self._moderator)
            case = cases.find_cases(db, [post.post_id], now)[post.post_id]
            return Case(
                id=case.id,
                post_id=post.post_id,
                community=post.community,
                channel=post.channel,
                author=post.author,
                text=post.text,
                verdict=history.find_verdict(db, post.id),
                kind=next(iter(case.kinds), CaseKind.REVIEW),
                complaints=tuple(complaints.complaints_of(db, case.id, COMPLAINTS_SHOWN)),
                version=case.version,
                opened_at=case.opened_at,
                deadline=case.deadline,
                claimed_until=until,
            )

    def move_on(self, filters: Filters) -> int | None:
        """Give up what is held, and claim the next case with its wave; returns its revision."""
        with self._database.writing() as db:
            claims.take_turn(db)
            claims.release(db, self._moderator)
            revision_id = review_queue.next_for(db, self._moderator, filters, datetime.now(UTC))
            if revision_id:
                self._claim_wave(db, revision_id)
        return revision_id

    def take_up(self, revision_id: int) -> None:
        """Claim a post's case, if it is open and free. A wave that is held stays as it is."""
        with self._database.reading() as db:
            post_id = visible(history.find_revision(db, revision_id), self._moderator).post_id
            case = cases.find_case(db, post_id, datetime.now(UTC))
        if not (case and case.is_open and case.holder in (None, self._moderator.id)):
            return
        with self._database.writing() as db:
            if case.holder == self._moderator.id:
                claims.renew(db, self._moderator, *self._claim_time())
            elif latest := history.latest_revision(db, post_id):
                claims.take_turn(db)
                self._claim_wave(db, latest.id)

    def leftovers(self, filters: Filters) -> Leftovers:
        with self._database.reading() as db:
            return review_queue.leftovers(db, self._moderator, filters, datetime.now(UTC))

    def forget_skips(self) -> None:
        with self._database.writing() as db:
            claims.forget_skips(db, self._moderator)

    def _claim_wave(self, db: Transaction, revision_id: int) -> None:
        now, until = self._claim_time()
        lead = review_queue.find(db, revision_id)
        if lead and claims.claim(db, [lead.id], self._moderator, now, until):
            near = review_queue.near(db, self._moderator, lead, now, _COMPARED)
            wave = [each.id for each in (lead, *copies_of(lead, near))]
            claims.release(db, self._moderator, but=wave)
            claims.claim(db, wave, self._moderator, now, until)

    def _claim_time(self) -> tuple[datetime, datetime]:
        now = datetime.now(UTC)
        return now, now + timedelta(seconds=self._settings.review.claim_seconds)
