"""Whether a post is put to the vote, and what its ballots come to. Neither needs the model."""

from typing import NamedTuple

from moderation.detect.resolved import NEVER, ResolvedPolicy
from moderation.detect.vote.votetrans import count
from moderation.domain.findings import Findings, PollPlan
from moderation.domain.reasons import Code
from moderation.domain.verdicts import WordVote


class Question(NamedTuple):
    plan: PollPlan
    threshold: float  # the harmful score from which a variant counts as flagged
    near: bool  # the post's disguise alone lifts it to that score


def question(findings: Findings, policy: ResolvedPolicy) -> Question | None:
    """Ungated, the vote would flag about a fifth of short clean texts.

    So it is held for a flagged post only if that looks disguised, and for an allowed one only if it
    is in doubt. It asks about one category's threshold: the one that flagged the post, or else its
    likeliest. What the policy tolerates has then slipped past nothing.
    """
    vote, score, scores = policy.vote, findings.score, findings.scores
    if not (vote.enabled and score) or findings.denied_phrases or policy.help_needed(scores):
        return None
    if category := next(iter(policy.reached(scores)), None):
        if findings.oddness < 1 or not scores[category]:
            return None
        # It is caught already, so it gets no more than one word's predictions.
        plan = PollPlan(True, vote.word_ratio, vote.variants, min(vote.budget, vote.variants))
        return Question(plan, min(policy.levels[category]) * score / scores[category], False)
    threshold = policy.evaded(findings.likeliest)
    near = policy.raised(findings) >= threshold
    if threshold == NEVER or not (near or score >= vote.doubt):
        return None
    return Question(PollPlan(False, vote.word_ratio, vote.variants, vote.budget), threshold, near)


def lacks_poll(findings: Findings, policy: ResolvedPolicy) -> bool:
    """Findings that were stored under another policy may."""
    asked = question(findings, policy)
    return asked is not None and (findings.poll is None or findings.poll.plan != asked.plan)


def count_votes(
    findings: Findings, policy: ResolvedPolicy
) -> tuple[tuple[WordVote, ...], Code | None]:
    """The votes at each word, and why the post is adversarial, if it is."""
    asked, poll = question(findings, policy), findings.poll
    if asked is None:
        return (), None
    words = poll.words if poll and poll.plan == asked.plan else ()
    ballots = ([*(each >= asked.threshold for each in w.scores), *w.support] for w in words)
    tallies = count(asked.plan.flagged, enumerate(ballots))
    votes = tuple(
        WordVote(word=w.word, start=w.start, end=w.end, dissent=tally.dissent, total=tally.total)
        for w, tally in zip(words, tallies, strict=False)
    )
    if tallies and tallies[-1].overturns:
        return votes, Code.OVERTURNED
    return votes, Code.DISGUISED if asked.near else None
