"""The one decision: what was measured and recalled, under a policy, gives the verdict.

It reads nothing else and changes nothing, so every way in and the backtest get the same answer.
"""

from typing import NamedTuple

from moderation.detect.resolved import ResolvedPolicy
from moderation.detect.vote.question import count_votes
from moderation.domain.findings import Earlier, Findings, Recalled
from moderation.domain.reasons import Code, Reason
from moderation.domain.review.cases import URGENT
from moderation.domain.verdicts import (
    DENIED_PHRASE,
    NEAR_COPY,
    Action,
    Language,
    Precedent,
    Span,
    Verdict,
    WordVote,
)

_COPY_SEVERITY = 0.5  # the model saw no harm in it, but a moderator did


class _Ruling(NamedTuple):
    action: Action = Action.ALLOW
    cause: str | None = None  # the category that the action is for
    reasons: tuple[Reason, ...] = ()
    evidence: tuple[Span, ...] = ()
    votes: tuple[WordVote, ...] = ()
    adversarial: bool = False
    needs_help: bool = False
    precedent: Precedent | None = None
    least_severity: float = 0


_CALM = _Ruling()


def decide(findings: Findings, recalled: Recalled, policy: ResolvedPolicy) -> Verdict:
    ruling = _CALM if policy.is_calm(findings) else _on_the_text(findings, policy)
    if not (ruling.needs_help and ruling.action is Action.REVIEW):
        ruling = _with_recall(ruling, findings, recalled, policy)
    if recalled.is_name and ruling.action is not Action.ALLOW:
        ruling = ruling._replace(action=Action.REVIEW, reasons=(Reason(Code.NAME), *ruling.reasons))
    reasons, gravity = ruling.reasons, policy.gravity
    if findings.language is Language.OTHER:
        reasons += (Reason(Code.LANGUAGE),)
    severity = max([score * gravity.get(name, 0) for name, score in findings.scores.items()])
    return Verdict(
        action=ruling.action,
        score=findings.score,
        scores=findings.scores,
        category=ruling.cause or (findings.likeliest if findings.score else None),
        severity=round(max(severity, ruling.least_severity), 5),
        needs_help=ruling.needs_help,
        restored=findings.restored,
        language=findings.language,
        vote_ratio=max(v.dissent / v.total for v in ruling.votes) if ruling.votes else None,
        adversarial=ruling.adversarial,
        votes=ruling.votes,
        denied_phrases=findings.denied_phrases,
        reason_codes=reasons,
        spans=findings.disguises + ruling.evidence,
        model_version=findings.model_version,
        policy_version=policy.version,
        precedent=ruling.precedent,
    )


def _on_the_text(findings: Findings, policy: ResolvedPolicy) -> _Ruling:
    ruling = _by_scores(findings, policy)
    if findings.denied_phrases:
        ruling = ruling._replace(
            action=Action.BLOCK,
            cause=ruling.cause if ruling.action is Action.BLOCK else DENIED_PHRASE,
            reasons=(Reason(Code.DENIED_PHRASE), *ruling.reasons),
        )
    flagged = ruling.action is not Action.ALLOW
    if flagged:
        ruling = ruling._replace(evidence=findings.evidence)
    if risk := policy.help_needed(findings.scores):
        return _for_help(ruling, risk) if flagged else ruling._replace(needs_help=True)
    votes, crafted = count_votes(findings, policy)
    if crafted is None:
        return ruling._replace(votes=votes)
    return ruling._replace(
        action=ruling.action if flagged else Action.REVIEW,
        reasons=(*ruling.reasons, Reason(crafted)),
        votes=votes,
        adversarial=True,
    )


def _by_scores(findings: Findings, policy: ResolvedPolicy) -> _Ruling:
    reached = policy.reached(findings.scores)
    reasons = tuple(
        Reason(
            Code.THRESHOLD,
            {
                "category": name,
                "score": findings.scores[name],
                "action": action.value,
                "threshold": policy.levels[name].start_of(action),
            },
        )
        for name, action in reached.items()
    )
    cause, action = next(iter(reached.items()), (None, Action.ALLOW))
    return _Ruling(action, cause, reasons)


def _for_help(ruling: _Ruling, category: str) -> _Ruling:
    """A person sees it first, whatever else it holds and whoever wrote it."""
    return ruling._replace(
        action=Action.REVIEW,
        cause=category,
        reasons=(*ruling.reasons, Reason(Code.NEEDS_HELP)),
        needs_help=True,
        least_severity=URGENT,
    )


def _with_recall(
    ruling: _Ruling, findings: Findings, recalled: Recalled, policy: ResolvedPolicy
) -> _Ruling:
    if recalled.exempt or recalled.author in policy.local.exempt:
        return _allowed(ruling, Code.EXEMPT)
    if recalled.earlier is None:
        return ruling
    if recalled.earlier is Earlier.REMOVED:
        if ruling.action is not Action.ALLOW:
            return ruling
        return ruling._replace(
            action=Action.REVIEW,
            cause=NEAR_COPY,
            reasons=(Reason(Code.REMOVED),),
            precedent=Precedent.REMOVED,
            least_severity=_COPY_SEVERITY,
        )
    # A block stands unless a block is what was overturned: this channel may be stricter.
    overturned = recalled.earlier is Earlier.UNBLOCKED and not findings.denied_phrases
    if ruling.action is Action.BLOCK and not (overturned or recalled.earlier is Earlier.OWN):
        return ruling._replace(adversarial=False)
    return _allowed(ruling, Code.APPROVED)._replace(precedent=Precedent.APPROVED)


def _allowed(ruling: _Ruling, why: Code) -> _Ruling:
    reasons = (Reason(why),)
    return ruling._replace(action=Action.ALLOW, cause=None, reasons=reasons, adversarial=False)
