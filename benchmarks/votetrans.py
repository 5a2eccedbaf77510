"""Reproduce VoteTRANS: python -m benchmarks.votetrans DATA WORK [SUPPORT]

SUPPORT names a Hugging Face sentiment model, in place of the BiLSTM that supports on sst2-dev.
"""

import json
import re
import sys
from collections.abc import Callable, Sequence
from itertools import islice, product
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from benchmarks import papers
from moderation.detect.bundle.folder import Bundle
from moderation.detect.vote.attacks import AttackVariants, Target, recipe
from moderation.detect.vote.support import HubClassifier
from moderation.detect.vote.variants import OwnVariants
from moderation.domain.policy import VoteSettings
from moderation.lab.attack.attacks import attempts
from moderation.lab.training.data.examples import plain_example
from moderation.lab.training.recipe import Networks
from moderation.lab.training.stages.setup import TrainingSetup
from moderation.lab.votetrans import VoteTrans

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PAIRS, NEWS_TESTED, PASSES = 100, 600, 3
RATIOS = (0.1, 0.3, 1.0)
Model = Callable[[list[str]], Sequence[Sequence[float]]]


def remembering(model: Model) -> Model:
    """The rows of the table ask about the same texts again and again."""
    known: dict[str, Sequence[float]] = {}

    def chances(texts: list[str]) -> list[Sequence[float]]:
        if new := sorted(set(texts) - known.keys(), key=len):
            known.update(zip(new, model(new), strict=True))
        return [known[text] for text in texts]

    return chances


def one_hot(labelled: papers.Labelled) -> list:
    classes = range(1 + max(label for _, label in labelled))
    return [plain_example(text, [float(label == c) for c in classes]) for text, label in labelled]


def trained(setup: TrainingSetup, labelled: papers.Labelled, corpus: str, kind: str) -> Model:
    examples, networks = one_hot(labelled), Networks(classifier=kind, fusion="none")
    network = papers.classifier(setup, examples * PASSES, f"{corpus}-{kind}", networks)

    @torch.no_grad()
    def chances(texts: list[str]) -> list[list[float]]:
        features = setup.lessons.features([plain_example(text, ()) for text in texts])
        logits, _ = network(torch.from_numpy(features))
        return logits[:, : len(examples[0].targets)].softmax(1).tolist()

    return remembering(chances)


def attacked(target: Model, labelled: papers.Labelled, cache: Path) -> list[list[str]]:
    """Pairs of a text that the target labels rightly, and PWWS's successful attack on it."""
    if not cache.exists():
        made = (
            each for each in attempts(recipe("pwws", Target(target)), labelled) if each.succeeded
        )
        cache.write_text(json.dumps([[each.original, each.text] for each in islice(made, PAIRS)]))
    return json.loads(cache.read_text())


def report(name: str, target: Model, support: Model, labelled: papers.Labelled, work: Path) -> None:
    texts, labels = map(list, zip(*labelled[:300], strict=True))
    right = [np.mean(np.argmax(model(texts), 1) == labels) for model in (target, support)]
    pairs = attacked(target, labelled, work / f"{name}.json")
    clean, crafted = ([text.split() for text in side] for side in zip(*pairs, strict=True))
    auxiliaries = {"pwws": AttackVariants("pwws"), "deepwordbug": AttackVariants("deepwordbug")}
    rows = []
    for (auxiliary, variants), supports in product(
        {**auxiliaries, "own": OwnVariants(Bundle().readings())}.items(), ([], [support])
    ):
        for ratio in RATIOS if auxiliary == "pwws" else RATIOS[1:2]:
            np.random.seed(0)
            settings = VoteSettings(word_ratio=ratio, variants=50, budget=1000)
            check = VoteTrans(
                target=target, supports=supports, auxiliary=variants, settings=settings
            ).check
            false, true = ([check(words) for words in side] for side in (clean, crafted))
            recall, flags = (fmean(each.adversarial for each in side) for side in (true, false))
            rows.append(
                {
                    "Auxiliary": auxiliary,
                    "Support": "yes" if supports else "no",
                    "Word ratio": f"{ratio:.0%}",
                    "F1": 2 * recall / (1 + recall + flags),
                    "Recall": recall,
                    "False flags": flags,
                    "Predictions a text": round(fmean(each.predictions for each in true + false)),
                }
            )
    print(f"\n## {name}: {2 * len(pairs)} texts; accuracy {right[0]:.3f}, support {right[1]:.3f}")
    print(f"\n{papers.table(rows)}", flush=True)


def main(data: Path, work: Path, support: str | None) -> None:
    def letters(text: str) -> str:
        return re.sub("[^a-z]", "", text)[:40]

    sentences, news = papers.read(data, "sst2-dev"), papers.read(data, "ag-news")
    # SST-2 was drawn from these reviews.
    tested = {letters(text) for text, _ in sentences}
    reviews = [row for row in papers.read(data, "movie-reviews") if letters(row[0]) not in tested]
    learnt = news[NEWS_TESTED:]
    setup = papers.training_setup(data, work, one_hot(reviews + learnt), "pretrained")

    models = (trained(setup, learnt, "ag-news", kind) for kind in ("textcnn", "bilstm"))
    report("ag-news", *models, news[:NEWS_TESTED], work)
    second = (
        remembering(HubClassifier(support))
        if support
        else trained(setup, reviews, "reviews", "bilstm")
    )
    report("sst2-dev", remembering(HubClassifier(DISTILBERT)), second, sentences, work)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), next(iter(sys.argv[3:]), None))
