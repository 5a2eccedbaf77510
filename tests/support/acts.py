"""A platform and its moderators, through the service layer."""

from types import SimpleNamespace

import sqlalchemy as sa

from moderation.detect.bundle.folder import shipped_categories
from moderation.domain.callers import Grant, Role
from moderation.domain.policy import Strikes
from moderation.domain.posts import Submission
from moderation.domain.review.cases import Choice, Outcome
from moderation.service.accounts import access, sign_in
from moderation.service.judge.batch import Judge
from moderation.service.look_up import look_up
from moderation.service.models.live import ActiveModels
from moderation.service.review.actions import Review
from moderation.service.submit.intake import Intake
from moderation.settings import Settings
from moderation.store.review import history

ANYWHERE = Grant(role=Role.ADMIN)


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

    return SimpleNamespace(policy=moderator.policy, resolved=moderator.resolved, measure=measure)


def read(database, post_id):
    return look_up(database, ANYWHERE, post_id, Strikes())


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


def reviewer(database, name, role="moderator", communities=None, categories=None, **settings):
    moderator = caller(database, name, role, communities)
    return Review(
        database, moderator, Settings(review=settings), categories or shipped_categories()
    )


def decide(review, database, post_id, outcome, category=None, seen=1):
    choice = Choice(outcome=Outcome(outcome), category=category)
    review.decide(revision_id(database, post_id), seen, choice, {})


def sign_in_as_admin(client, database):
    session = sign_in.join(database, sign_in.invite(database, ANYWHERE), "boss", "a long password")
    client.cookies.set("moderation_session", session)


def count(database, table):
    with database.reading() as db:
        return db.scalar(sa.select(sa.func.count()).select_from(table))
