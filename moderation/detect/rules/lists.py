"""Match a post against every list that holds in one place."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from moderation.detect.model import Model
from moderation.detect.restore.restoration import Restoration
from moderation.detect.rules.domains import Domains, addresses_in
from moderation.detect.rules.lookalikes import Lookalikes
from moderation.detect.rules.patterns import Patterns
from moderation.detect.rules.phrases import Phrases
from moderation.domain.policy import ALLOWED, LocalPolicy
from moderation.domain.rules.built_in import LOOKALIKE_LINK
from moderation.domain.rules.entries import pattern_in
from moderation.domain.rules.own import Rule, RuleAction
from moderation.domain.verdicts import DENIED_PHRASE
from moderation.text.words import is_han

# A longer list is compiled by itself, so that all the places which inherit it share the result.
_LONG = 1000
_COMPILED: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
_Compiled = TypeVar("_Compiled", Phrases, Domains)
_MOST_GUARDED = 1000


class Hit(NamedTuple):
    rule: str
    entry: str  # the phrase, if it was one
    start: int  # in the folded text
    end: int
    is_sure: bool = True  # see `Found`


class Lists:
    def __init__(self, local: LocalPolicy, model: Model) -> None:
        listed, words = local.listed, (model.vocabulary, model.word_pairs)
        self._allowing = {name for name, rule in listed.items() if rule.action is RuleAction.ALLOW}
        self._rules_of: defaultdict[str, list[str]] = defaultdict(list)
        self._long: list[tuple[str, Phrases]] = []
        self._patterns: list[tuple[str, str, Patterns]] = []
        for name, rule in listed.items():
            if len(rule.phrases) > _LONG:
                self._long.append((name, _shared(Phrases, rule.phrases, *words)))
            else:
                for phrase in rule.phrases:
                    self._rules_of[phrase].append(name)
            self._patterns += [
                (name, entry, Patterns(patterns, allowing=name in self._allowing))
                for entry, patterns in _searches(name, rule).items()
                if patterns
            ]
        self._short = _shared(Phrases, tuple(self._rules_of), *words) if self._rules_of else None
        self._domains = [(n, _shared(Domains, r.domains)) for n, r in listed.items() if r.domains]
        own = [*local.built_in.lookalike_link.domains]
        own += [domain for name in sorted(self._allowing) for domain in listed[name].domains]
        self._lookalikes = Lookalikes(own[:_MOST_GUARDED], model.vocabulary.ids.__contains__)

    def match(self, post: Restoration) -> tuple[Restoration, list[Hit]]:
        """The post without what is allowed, and the hits that this leaves standing."""
        hits = [hit for hit in self._hits(post) if hit.is_sure or hit.rule not in self._allowing]
        spared = {
            at for hit in hits if hit.rule in self._allowing for at in range(hit.start, hit.end)
        }
        if not spared:
            return post, hits
        allowed = [hit for hit in hits if hit.rule in self._allowing and hit.rule != ALLOWED]
        text = post.folded.text
        others = [hit for hit in hits if not _is_spared(hit, spared, text)]
        return post.without(spared), allowed + others

    def _hits(self, post: Restoration) -> Iterator[Hit]:
        if self._short:
            for found in self._short.find(post):
                yield from (Hit(name, *found) for name in self._rules_of[found.phrase])
        for name, phrases in self._long:
            yield from (Hit(name, *found) for found in phrases.find(post))
        for name, entry, patterns in self._patterns:
            yield from (Hit(name, entry, *span) for span in patterns.find(post))
        if addresses := addresses_in(post.folded):
            for name, domains in self._domains:
                for host, real_host, path, start, end in addresses:
                    # An imitation of an allowed domain is not allowed.
                    reads_so = name not in self._allowing and domains.cover(host, path)
                    if reads_so or domains.cover(real_host, path):
                        yield Hit(name, "", start, end)
            for address in self._lookalikes.among(addresses, post.folded.text):
                yield Hit(LOOKALIKE_LINK, "", address.start, address.end)


def _is_spared(hit: Hit, spared: set[int], text: str) -> bool:
    """Chinese has no spaces, so there an allowed word also takes an end of it: 24口|交换机."""
    if spared.issuperset(range(hit.start, hit.end)):
        return True
    return any(
        edge - 1 in spared and edge in spared and is_han(text[edge])
        for edge in (hit.start, hit.end)
    )


def _searches(name: str, rule: Rule) -> dict[str, list[str]]:
    """A rule's patterns make one search, but a verdict names the denied phrases that it found."""
    written = {phrase: pattern for phrase in rule.phrases if (pattern := pattern_in(phrase))}
    if name == DENIED_PHRASE:
        return {phrase: [pattern] for phrase, pattern in written.items()}
    return {"": [*rule.patterns, *written.values()]}


def _shared(kind: type[_Compiled], *given: Any) -> _Compiled:
    found: _Compiled | None = _COMPILED.get(given)
    if found is None:
        found = _COMPILED[given] = kind(*given)
    return found
