"""Accuracy beside toxic-bert: python -m benchmarks.accuracy EVALUATION_FOLDER"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.papers import table
from moderation import Action, Moderator
from moderation.detect.runtime import sigmoid
from moderation.files.rows import Row, read_rows
from moderation.lab.evaluate import Scored, figures_of
from moderation.lab.training.networks.teacher import DETOXIFY, TeacherNetwork

PEER = "unitary/toxic-bert"
FALSE_FLAGS = 0.02
# The files of real chat, and those whose harmful rows are to be caught.
AT_EQUAL_FLAGS = {
    "English": (("en-irc", "en-sms", "en-ffxiv"), ("en-disguised", "en-game-chat")),
    "Chinese": (("zh-sms", "zh-live-chat"), ("zh-abuse", "zh-harm", "zh-telegram")),
}


def label_of(row: Row, head: str) -> bool:
    return row.labels[head] if head in row.labels else bool(row.harmful)


def ours(moderator: Moderator, rows: Sequence[Row], head: str) -> list[Scored]:
    verdicts = moderator.check(row.text for row in rows)
    levels = moderator.resolved().levels
    return [
        Scored(label_of(row, head), v.scores[head], levels[head].action(v.scores[head]))
        if head in levels
        else Scored(label_of(row, head), v.score, v.action)
        for row, v in zip(rows, verdicts, strict=True)
    ]


def peers(peer: TeacherNetwork, rows: Sequence[Row], head: str) -> list[Scored]:
    scores = sigmoid(peer.label([row.text for row in rows]))[:, DETOXIFY.index(head)]
    return [
        Scored(label_of(row, head), score, Action.REVIEW if score >= 0.5 else Action.ALLOW)
        for row, score in zip(rows, scores.tolist(), strict=True)
    ]


def caught_at_equal_flags(scored: dict[str, list[Scored]], language: str) -> float:
    chat, harmful = AT_EQUAL_FLAGS[language]
    calm = [each.score for file in chat for each in scored[file] if not each.label]
    bar = np.quantile(calm, 1 - FALSE_FLAGS)
    return float(
        np.mean([each.score > bar for file in harmful for each in scored[file] if each.label])
    )


def main(folder: Path) -> None:
    moderator, peer = Moderator(), TeacherNetwork(PEER, len(DETOXIFY))
    results: dict[str, dict[str, list[Scored]]] = {"moderation": {}, "toxic-bert": {}}
    for path in sorted(folder.glob("*.jsonl")):
        rows = [row for row in read_rows(path) if row.harmful is not None or row.labels]
        head = "hate" if "hatecheck" in path.stem else "harmful"
        if rows:
            results["moderation"][path.stem] = ours(moderator, rows, head)
        if rows and path.stem.startswith("en"):
            results["toxic-bert"][path.stem] = peers(peer, rows, head)
    for name, scored in results.items():
        print(
            name, table([{"file": f, **vars(figures_of(s))} for f, s in scored.items()]), sep="\n"
        )
        for language, (chat, _) in AT_EQUAL_FLAGS.items():
            if chat[0] in scored:
                caught = caught_at_equal_flags(scored, language)
                print(f"{language}: {caught:.1%} caught where {FALSE_FLAGS:.0%} of chat is flagged")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
