"""Score windows of words: two fast classifiers first, and a transformer where they doubt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from moderation.detect.bundle import names
from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.vocabulary import Vocabulary
from moderation.detect.classify.second_opinion import Question, SecondOpinions
from moderation.detect.restore.restoration import Restoration
from moderation.detect.runtime import Floats, Network, sigmoid
from moderation.detect.windows import SPARE, WINDOW_WORDS, by_length, windows
from moderation.domain.errors import BundleError
from moderation.domain.verdicts import Language
from moderation.text.words import Word, has_han, is_han

# A long post's other doubtful windows keep their fast scores, which are lower than these.
_SECOND_OPINIONS_A_POST = 8
_AIMED = 0.3
_FEWEST_IN_A_STYLE = 3  # words
# An uncalibrated logit between review and block: a guess at a typo should delete no post.
_MOST_FOR_TYPOS = 4.0
SCORE_DECIMALS = 5


@dataclass(kw_only=True, slots=True)
class Assessment:
    """What the classifiers make of one window of a post."""

    places: slice
    keys: Sequence[str]
    language: Language
    fast: Floats  # the fast network's logits, one for each of the manifest's heads
    linear: float  # the linear classifier's logit of harm
    evidence: Floats  # for each word, the logit that it is what makes the window harmful
    suspicion: float  # the highest logit that one of its words is disguised
    logits: Floats  # calibrated, with the second opinion if one was asked
    disguised: Sequence[bool] = ()  # for each word, if any of them is
    aim: float = 0  # the share of the evidence that lies on disguised words
    may_be_typos: bool = False  # those words are written in letters alone, with no digit or sign

    def mark(self, post: Restoration) -> None:
        """A typo falls on any word, but a disguise on the one that would get a post caught."""
        words, disguised = post.words[self.places], post.disguised[self.places]
        # Whole sentences in pinyin, or in spaced letters, are a style.
        if self.language is Language.CHINESE and _is_pinyin(words, post):
            return
        if sum(word.spaced and word.key.isascii() for word in words) >= _FEWEST_IN_A_STYLE:
            disguised = [d and not word.spaced for d, word in zip(disguised, words, strict=True)]
        if any(disguised):
            weights = np.exp(self.evidence - self.evidence.max())
            self.disguised, self.aim = disguised, float(weights @ disguised / weights.sum())
            written = (post.folded.text[w.start : w.end] for w in compress(words, disguised))
            self.may_be_typos = all(map(str.isalpha, written))

    def question(self) -> Question:
        marks = self.disguised or [False] * len(self.keys)
        return Question(self.keys, marks, self.keys[int(self.evidence.argmax())])


Glances = Sequence[Assessment | None]


class Classifier:
    def __init__(self, model: Bundle, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._manifest = model.manifest
        cascade = model.manifest.cascade
        self._calibrations = model.manifest.calibration
        self._linear = {each: model.linear(each) for each in self._calibrations}
        self._shares = {each: own.linear_share or 0 for each, own in self._calibrations.items()}
        self._lifts = cascade.aimed_disguise or {}
        self._doubt = list(map(_logit, cascade.doubt))
        self._suspicion = _logit(cascade.suspicion) if cascade.suspicion else -math.inf
        self._network = Network(model.read(names.CLASSIFIER))
        self._second_opinions = SecondOpinions(model)
        self._correction = model.correction()
        [[outputs], *_] = self._network(features=vocabulary.encode([["a"]]))
        if len(outputs) != len(model.manifest.heads):
            raise BundleError(
                f"{model.folder} is damaged: its classifier scores {len(outputs) - 1} categories, "
                f"and its manifest names {len(model.manifest.categories)}"
            )

    def glance(self, posts: Sequence[Restoration]) -> list[Assessment | None]:
        """The first pass on each post that fits one window, if the bundle screens posts so."""
        screens = self._manifest.cascade.suspicion is not None
        short = [
            post.keys() if screens and len(post.words) <= WINDOW_WORDS else [] for post in posts
        ]
        return [windows[0] if windows else None for windows in self.first_pass(short)]

    def is_plain(self, glance: Assessment) -> bool:
        """Whether it is neither in doubt nor likely to hold a disguised word."""
        return glance.suspicion < self._suspicion and bool(glance.logits[0] < self._doubt[0])

    def assess(self, posts: Sequence[Restoration], glances: Glances) -> list[list[Assessment]]:
        """For each post, an assessment of each window."""
        assessed = self.uncorrected(posts, glances)
        if self._correction:
            for window in chain.from_iterable(assessed):
                shift, by_word = self._correction.shift(window.keys, window.language, window.logits)
                window.logits = window.logits + shift
                window.evidence = window.evidence + by_word
        return assessed

    def uncorrected(self, posts: Sequence[Restoration], glances: Glances) -> list[list[Assessment]]:
        """What the classifiers say, before an adapted bundle corrects it."""
        keys = [post.keys() for post in posts]
        # A glance stands where restoring changed nothing.
        standing = [
            g if g and g.keys == own else None for g, own in zip(glances, keys, strict=True)
        ]
        again = iter(self.first_pass([own for g, own in zip(standing, keys, strict=True) if not g]))
        assessed = [[glance] if glance else next(again) for glance in standing]
        for post, found in zip(posts, assessed, strict=True):
            for window in found if any(post.disguised) else ():
                window.mark(post)
                window.logits = self._calibrations[window.language].fast.apply(self.lifted(window))
        doubtful = [window for found in assessed for window in self._doubtful(found)]
        for window, blended in zip(doubtful, self.blend(doubtful), strict=True):
            if blended is not None:
                scaling = self._calibrations[window.language].blended
                window.logits = scaling.apply(self.lifted(window, blended))
        return assessed

    def first_pass(self, posts: Sequence[Sequence[str]]) -> list[list[Assessment]]:
        parts = [(post, part) for post, keys in enumerate(posts) for part in windows(len(keys))]
        texts = [posts[post][part.start : part.stop] for post, part in parts]
        fast, evidence, suspicions = self._read(texts)
        languages = [Language.CHINESE if has_han("".join(t)) else Language.ENGLISH for t in texts]
        linear = list(map(self._linear_logit, texts, languages))
        calibrated = {
            each: self._calibrations[each].fast.apply(self._mixed(fast, np.array(linear), each))
            for each in set(languages)
        }
        assessed: list[list[Assessment]] = [[] for _ in posts]
        for row, ((post, part), language) in enumerate(zip(parts, languages, strict=True)):
            assessed[post].append(
                Assessment(
                    places=slice(part.start, part.stop),
                    keys=texts[row],
                    language=language,
                    fast=fast[row],
                    linear=linear[row],
                    evidence=evidence[row],
                    suspicion=suspicions[row],
                    logits=calibrated[language][row],
                )
            )
        return assessed

    def variant_logits(self, window: Assessment, texts: Sequence[Sequence[str]]) -> Floats:
        """Of harm. Only the fast classifiers read the variants; a second opinion stands."""
        language, (fast, *_) = window.language, self._read(texts)
        linear = np.array([self._linear_logit(keys, language) for keys in texts])
        changes = self._mixed(fast - window.fast, linear - window.linear, language)
        logits: Floats = window.logits[0] + changes[:, 0]
        return logits

    def lifted(self, window: Assessment, logits: Floats | None = None) -> Floats:
        """The fast logits, or others, mixed, and raised by as much as a disguise is aimed."""
        networks = window.fast if logits is None else logits
        raised = self._mixed(networks, window.linear, window.language)
        lift = window.aim * self._lifts.get(window.language, 0)
        raised[0] += min(lift, max(0, _MOST_FOR_TYPOS - raised[0])) if window.may_be_typos else lift
        return raised

    def blend(self, asked: Sequence[Assessment]) -> list[Floats | None]:
        """Both networks' logits together, not yet calibrated; None with no second opinion."""
        share = self._manifest.cascade.second_opinion_share
        opinions = self._second_opinions.ask([window.question() for window in asked])
        return [
            None if other is None else share * other + (1 - share) * own.fast
            for own, other in zip(asked, opinions, strict=True)
        ]

    def _read(self, texts: Sequence[Sequence[str]]) -> tuple[Floats, list[Floats], list[float]]:
        """The fast network alone: each text's logits, its words' evidence, and its suspicion."""
        logits = np.empty((len(texts), len(self._manifest.heads)))
        evidence: list[Floats] = [np.empty(0)] * len(texts)
        suspicions = np.full(len(texts), np.inf)
        for batch in by_length([len(keys) for keys in texts], spare=SPARE):
            features = self._vocabulary.encode([texts[index] for index in batch])
            logits[batch], by_word, *disguised = self._network(features=features)
            if disguised:  # a classifier of format 3 does not say
                suspicions[batch] = disguised[0].max(1)
            for row, index in enumerate(batch):
                evidence[index] = by_word[row, : len(texts[index])]
        return logits, evidence, suspicions.tolist()

    def _linear_logit(self, keys: Sequence[str], language: Language) -> float:
        linear = self._linear[language]
        return linear.logit(keys) if linear else 0

    def _mixed(self, logits: Floats, linear: Floats | float, language: Language) -> Floats:
        """The networks' logits, with the linear classifier's share in that of harm."""
        mixed = logits.copy()
        mixed[..., 0] += self._shares[language] * (linear - logits[..., 0])
        return mixed

    def _doubtful(self, assessed: list[Assessment]) -> list[Assessment]:
        """A low score settles nothing where a disguise is aimed: that is what it is for."""
        low, high = self._doubt
        doubtful = [
            window
            for window in assessed
            if window.logits[0] < high and (window.logits[0] >= low or window.aim >= _AIMED)
        ]
        if len(doubtful) > _SECOND_OPINIONS_A_POST:
            doubtful.sort(key=lambda window: -window.logits[0])
        return doubtful[:_SECOND_OPINIONS_A_POST]


def _is_pinyin(words: Sequence[Word], post: Restoration) -> bool:
    if has_han(post.folded.text[words[0].start : words[-1].end]):
        return False
    return len({word.start for word in words if is_han(word.key)}) >= _FEWEST_IN_A_STYLE


def _logit(chance: float) -> float:
    return math.log(chance / (1 - chance))


def to_scores(logits: Floats) -> Floats:
    """Scores for the heads, along the last axis.

    The likeliest category gets the whole harmful score and the others their share of it. A post
    that is surely harmful then reaches a threshold even when its kind of harm is unclear.
    """
    scores = sigmoid(logits)
    scores[..., 1:] *= scores[..., :1] / scores[..., 1:].max(-1, keepdims=True)
    return scores
