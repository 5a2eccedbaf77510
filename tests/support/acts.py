"""A platform and its moderators, through the service layer."""

from datetime import UTC, datetime
from types import SimpleNamespace

import sqlalchemy as sa

from moderation.detect.bundle.folder import shipped_categories
from moderation.domain.callers import Caller, CallerKind, Grant, Role
from moderation.domain.policy import Strikes
from moderation.domain.posts import Submission
from moderation.domain.review.cases import NO_CASE, CaseKind, Choice, Complaint, Outcome
from moderation.domain.review.listings import Filters
from moderation.service.accounts import access, invitations
from moderation.service.judge.batch import Judge
from moderation.service.look_up import look_up
from moderation.service.models.live import ActiveModels
from moderation.service.review.actions import Review
from moderation.service.review.complaints import complain
from moderation.service.submit.intake import Intake
from moderation.settings import Settings
from moderation.store.review import cases, history, review_queue

ANYWHERE = Grant(role=Role.ADMIN)
APPROVE, REMOVE = Choice(outcome=Outcome.APPROVE), Choice(outcome=Outcome.REMOVE)


def send(database, *texts, **fields):
    return submit(database, [Submission(text=text, **fields) for text in texts])


def submit(database, posts):
    return Intake(database, Settings(), lambda: None).submit(ANYWHERE, posts)


def drain(database, moderator, **queue):
    judge = Judge(database, lambda: ActiveModels(moderator), Settings(queue=queue))
    while judge.batch():
        pass


def watched(moderator, look):
    """A moderator that shows each batch to `look` first."""

    def measure(texts, **place):
        look(texts)
        return moderator.measure(texts, **place)

    watching = SimpleNamespace(policy=moderator.policy, resolved=moderator.resolved)
    watching.measure, watching.among = measure, lambda _: watching
    return watching


def read(database, post_id, strikes=None):
    return look_up(database, ANYWHERE, post_id, strikes or Strikes())


def revision_id(database, post_id):
    with database.reading() as db:
        return history.latest_revision(db, post_id).id


def caller(database, name, role="moderator", communities=None):
    grant = Grant(role=Role(role), communities=communities)
    return access.identify(database, access.create_key(database, name, grant))


def bearer(database, role, *communities):
    grant = Grant(role=Role(role), communities=communities or None)
    key = access.create_key(database, " ".join([role, *communities]), grant)
    return {"Authorization": f"Bearer {key}"}


def review_as(database, moderator, categories=None, **settings):
    known = categories or shipped_categories()
    return Review(database, moderator, Settings(review=settings), known, Strikes())


def reviewer(database, name, role="moderator", communities=None, categories=None, **settings):
    return review_as(database, caller(database, name, role, communities), categories, **settings)


def seen(database, *post_ids):
    """The posts as a moderator who looks at them now would see them."""
    with database.reading() as db:
        found = cases.find_cases(db, post_ids, datetime.now(UTC))
    versions = {each: found[each].version if each in found else NO_CASE for each in post_ids}
    return {revision_id(database, each): version for each, version in versions.items()}


def decide(review, database, post_id, outcome, category=None):
    review.decide(seen(database, post_id), Choice(outcome=Outcome(outcome), category=category))


def file(database, post_id, kind, **fields):
    platform = Caller(id=0, kind=CallerKind.KEY, name="platform", role=Role.PLATFORM)
    complaint = Complaint(kind=CaseKind(kind), **fields)
    return complain(database, platform, post_id, complaint, Settings())


def in_queue(database, **filters):
    with database.reading() as db:
        return review_queue.waiting(db, ANYWHERE, Filters(**filters), 1000)


def sign_in_as_admin(client, database):
    session = invitations.join(
        database, invitations.invite(database, ANYWHERE), "boss", "a long password"
    )
    client.cookies.set("moderation_session", session)


def count(database, table):
    with database.reading() as db:
        return db.scalar(sa.select(sa.func.count()).select_from(table))
