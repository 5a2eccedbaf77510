"""What follows from a verdict or a decision: cases, strikes, and tasks for the platforms."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from moderation.domain.deliveries import Task
from moderation.domain.events import EventType
from moderation.domain.policy import Policy, Strikes
from moderation.domain.posts import StoredRevision
from moderation.domain.review.cases import CaseKind, Outcome
from moderation.domain.review.strikes import Ruling, strike_of
from moderation.domain.verdicts import Action, Verdict
from moderation.service.deliver.schedule import announce, reconsider_mutes, sanction
from moderation.service.judge.precedents import reconsider_copies, remember
from moderation.settings import Settings
from moderation.store.database import Transaction
from moderation.store.deliver import events
from moderation.store.review import cases, history, strikes
from moderation.store.review.cases import NewCase
from moderation.store.submit.posts import lock_posts

LEAST_SEVERITY = 0.5  # of a case that rests on a person's view, whatever the model saw
_MUTE_SEVERITY = 0.95  # the first mute is over in minutes


def follow_verdicts(
    db: Transaction,
    verdicts: Mapping[StoredRevision, Verdict | None],
    asked: Mapping[StoredRevision, NewCase],
    policy: Policy,
    now: datetime,
    settings: Settings,
) -> None:
    """For verdicts that have just been stored, and the cases that they ask for.

    None stands for a text on which the detector kept failing.
    """
    events.add_verdicts(db, verdicts, now)
    sanction(db, [post for post, v in verdicts.items() if v and v.is_masked], now)
    blocked = {post: v for post, v in verdicts.items() if v and v.action is Action.BLOCK}
    concerned = [post for post in verdicts if post in asked or post in blocked or post.number > 1]
    if not concerned:
        return
    latest = lock_posts(db, [post.post_id for post in concerned])
    current = [post for post in concerned if post.number == latest[post.post_id]]
    rulings = strikes.rulings_on(db, latest)
    edited = {p.post_id: latest[p.post_id] for p in concerned if p.number < latest[p.post_id]}
    retried = cases.perhaps_retried(db, edited)
    new = []
    for post in concerned:
        last = next(
            (each for each in reversed(rulings.get(post.post_id, ())) if each.outcome), None
        )
        is_outdated = post.number < latest[post.post_id] and post.post_id not in retried
        if post in asked and (verdict := verdicts[post]) and verdict.needs_help:
            new.append(asked[post])
        elif is_outdated or (last and last.revision.number >= post.number):
            continue  # its author or a moderator was quicker than the detector
        elif post in asked:
            new.append(asked[post])
        elif post in blocked and last and last.outcome is Outcome.APPROVE:
            new.append(NewCase(post, CaseKind.REVIEW, blocked[post].severity))
    # A verdict that comes after a removal can show that the post earns no strike.
    decided_early = [post for post in concerned if _outcome_on(post, rulings.get(post.post_id, ()))]
    struck = {post_id: strike_of(on) for post_id, on in rulings.items()}
    fresh = _set_strikes(db, struck, decided_early, policy.strikes, now)
    for post in decided_early:
        reconsider_mutes(db, post, now)
    new += _mutes(db, [post for post in blocked if post.post_id in fresh], policy.strikes, now)
    put_in_queue(db, new, now, settings)
    cases.withdraw_reviews(db, [post for post in current if post.number > 1])
    sanction(db, list(blocked), now, fresh)


def put_in_queue(
    db: Transaction, new: Sequence[NewCase], now: datetime, settings: Settings
) -> None:
    """Moderators get one notice for a whole wave."""
    noticed, pressing = cases.open_waves(db, {each.wave for each in new if each.wave}), []
    for each in cases.open_cases(db, new, now, settings.review.deadline_hours):
        wave = each.revision.community, each.wave
        if each.kind is not CaseKind.SAMPLE and not (each.wave and wave in noticed):
            pressing.append(each.revision)
            noticed.add(wave)
    announce(db, settings, Task.NOTIFY, pressing, now)


def follow_decisions(
    db: Transaction,
    kind: EventType,
    posts: Sequence[StoredRevision],
    muting: Strikes,
    now: datetime,
    settings: Settings,
) -> None:
    """Bring the memory, strikes and platforms in line with what is now in force on these texts."""
    rulings = strikes.rulings_on(db, [post.post_id for post in posts])
    struck = {post.post_id: strike_of(rulings.get(post.post_id, ())) for post in posts}
    events.add_decisions(db, kind, posts, now)
    fresh = _set_strikes(db, struck, posts, muting, now)
    # A cleared post's own mute may be under way, and not yet among those in force.
    mutes = fresh | {post_id for post_id, strike in struck.items() if not strike}
    after_undo, taken_back = now + timedelta(seconds=settings.review.undo_seconds), set()
    for post in posts:
        outcome = _outcome_on(post, rulings.get(post.post_id, ()))
        was = remember(db, post, history.find_verdict(db, post.id), outcome)
        if was is Outcome.REMOVE and outcome is not was:
            taken_back.add(post.community)
        strike = struck[post.post_id]
        due = after_undo if strike or outcome is Outcome.REMOVE else now
        sanction(db, [post, strike.revision] if strike else [post], due, mutes)
        reconsider_mutes(db, post, due)
    for community in taken_back:
        reconsider_copies(db, community)
    announce(db, settings, Task.DECISION, posts, now)


def _set_strikes(
    db: Transaction,
    struck: Mapping[str, Ruling | None],
    decided_on: Sequence[StoredRevision],
    muting: Strikes,
    now: datetime,
) -> set[str]:
    """Returns the newly struck posts. The feed is told how the decided ones' mutes change."""
    before = _mute_ends(db, decided_on, muting, now)
    fresh = strikes.set_strikes(db, struck)
    after = _mute_ends(db, decided_on, muting, now)
    events.add_mutes(db, {post: end for post, end in after.items() if end != before[post]}, now)
    return fresh


def _outcome_on(post: StoredRevision, rulings: Sequence[Ruling]) -> Outcome | None:
    return next(
        (r.outcome for r in reversed(rulings) if r.outcome and r.revision.id == post.id), None
    )


def _mutes(
    db: Transaction, struck: Sequence[StoredRevision], settings: Strikes, now: datetime
) -> list[NewCase]:
    """One case for each muted author, which lists their strikes however many more follow."""
    muted = {post: end for post, end in _mute_ends(db, struck, settings, now).items() if end}
    events.add_mutes(db, muted, now)
    return [
        NewCase(post, CaseKind.MUTE, _MUTE_SEVERITY)
        for post in muted
        if post.author and not strikes.mute_awaits_review(db, post.community, post.author)
    ]


def _mute_ends(
    db: Transaction, posts: Sequence[StoredRevision], settings: Strikes, now: datetime
) -> dict[StoredRevision, datetime | None]:
    """By each author's last post among these."""
    last = {(post.community, post.author): post for post in posts if post.author}
    strikes.lock_authors(db, last)
    standings = strikes.standings(db, last, settings, now)
    return {post: standings[author].muted_until for author, post in last.items()}
