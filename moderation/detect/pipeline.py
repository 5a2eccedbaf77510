"""Measure texts: take them through every stage, with the lists of one community or channel."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice

import numpy as np

from moderation.detect.classify.classifier import SCORE_DECIMALS, Assessment, to_scores
from moderation.detect.language import false_friends, language_of
from moderation.detect.model import Model
from moderation.detect.resolved import ResolvedPolicy
from moderation.detect.restore.restoration import Restoration
from moderation.detect.rules.lists import Hit, Lists
from moderation.detect.spans import evidence_in, spans_of
from moderation.detect.vote.poll import oddness, take_poll
from moderation.detect.vote.question import question
from moderation.domain.findings import NO_SIGNS, Findings, Match, Signs
from moderation.domain.policy import LocalPolicy, digest
from moderation.domain.rules.own import LISTS, RuleAction
from moderation.domain.verdicts import DENIED_PHRASE, Language, SpanKind
from moderation.text.literals import find_literals

_DOUBTFUL = 0.3
_TELLING = 0.5  # the score from which a window is pointed at, beside the worst one
_PINGS = re.compile(r"<@[!&]?\w+>|\[CQ:at,qq=\d+|(?<![a-zA-Z0-9_.])@[\w-]+")

_digest = lru_cache(32)(digest)  # many places inherit the same long list


def basis_of(model: Model, local: LocalPolicy) -> str:
    """It covers all that findings rest on: with the same basis, stored ones need no measuring."""
    lists = {
        name: [rule.action is RuleAction.ALLOW, *(_digest(getattr(rule, key)) for key in LISTS)]
        for name, rule in local.listed.items()
    }
    guarded = local.built_in.lookalike_link.domains
    detector = model.settings.model_dump()
    return digest({"model": model.version, "detector": detector, "lists": lists, "own": guarded})


class Pipeline:
    """The thresholds tell it only which posts to measure further, and change no value."""

    def __init__(self, model: Model, policy: ResolvedPolicy) -> None:
        self._model = model
        self._policy = policy
        self._basis = basis_of(model, policy.local)
        self._lists = Lists(policy.local, model)

    def measure(self, texts: list[str]) -> Iterator[Findings]:
        screened, glances = self._model.screen(texts)
        posts = list(map(self._prepared, screened))
        assessed = self._model.classifier.assess([post for post, _, _ in posts], glances)
        logits = np.array([window.logits for windows in assessed for window in windows])
        scores = to_scores(logits.reshape(-1, 1 + len(self._model.categories)))
        by_window = iter(scores.round(SCORE_DECIMALS).tolist())
        for post, windows in zip(posts, assessed, strict=True):
            yield self._findings(*post, windows, list(islice(by_window, len(windows))))

    def _prepared(self, screened: Restoration) -> tuple[Restoration, list[Hit], Language]:
        """What the classifiers should read of a post, what the lists find, and its language."""
        post, hits = self._lists.match(screened)
        seen = post.folded.text, post.words, self._model.vocabulary.ids
        language = language_of(*seen)
        if language is Language.OTHER and (hidden := false_friends(*seen)):
            post = post.without(hidden)
        return post, hits, language

    def _findings(
        self,
        restoration: Restoration,
        hits: list[Hit],
        language: Language,
        windows: list[Assessment],
        by_window: list[list[float]],
    ) -> Findings:
        model, folded = self._model, restoration.folded
        score, *by_category = _highest(by_window, 1 + len(model.categories))
        if hits and score < _TELLING:
            hits = [hit for hit in hits if hit.is_sure]
        worst = windows[[each[0] for each in by_window].index(score)] if windows else None
        # Another language's spelling is no disguise, but respelled words can pass for one.
        left_alone = language is Language.OTHER and score < _DOUBTFUL and not hits
        disguises = [] if left_alone else restoration.disguises()
        if worst is None or left_alone:
            odd = 0.0
        else:
            odd = 1.0 if disguises else oddness(model, restoration, worst)
        denied = [hit.entry for hit in hits if hit.rule == DENIED_PHRASE] if hits else ()
        findings = Findings(
            score=score,
            scores=dict(zip(model.categories, by_category, strict=True)),
            language=language,
            oddness=odd,
            denied_phrases=tuple(dict.fromkeys(denied)),
            model_version=model.version,
            basis=self._basis,
            signs=_signs(restoration, hits),
            text=folded.original,
            restored=folded.original if left_alone else restoration.text(),
            disguises=spans_of(folded, disguises, SpanKind.DISGUISE) if disguises else (),
        )
        if self._policy.is_calm(findings):
            return findings

        least = min(_TELLING, score)
        telling = [each for each, own in zip(windows, by_window, strict=True) if own[0] >= least]
        evidence = evidence_in(restoration, telling)
        asked = question(findings, self._policy)
        return findings._replace(
            evidence=spans_of(folded, evidence, SpanKind.EVIDENCE),
            poll=take_poll(model, restoration, worst, asked.plan) if asked and worst else None,
        )


def _signs(post: Restoration, hits: list[Hit]) -> Signs:
    folded = post.folded
    mentions = (
        len(set(_PINGS.findall(folded.original)))
        if "@" in folded.original or "[CQ:" in folded.original
        else 0
    )
    has_link = "." in folded.text and _has_link(post)
    if not (hits or has_link or mentions > 1):
        return NO_SIGNS
    matches = (Match(hit.rule, *folded.origin(hit.start, hit.end)) for hit in hits)
    return Signs(tuple(dict.fromkeys(matches)), mentions, has_link)


def _has_link(post: Restoration) -> bool:
    """The words of an allowed domain are gone, and it counts as none."""
    hosts = [range(*each.host) for each in find_literals(post.folded.text) if each.host]
    return bool(hosts) and not {word.start for word in post.words}.isdisjoint(chain(*hosts))


def _highest(by_window: list[list[float]], heads: int) -> list[float]:
    if len(by_window) == 1:
        return by_window[0]
    return list(map(max, zip(*by_window, strict=True))) or [0.0] * heads
