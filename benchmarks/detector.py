"""Time the whole check beside toxic-bert: python -m benchmarks.detector EVALUATION_FOLDER"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.workloads import MIXES, workload
from moderation import Moderator
from moderation.detect.runtime import Network, thread_count
from moderation.domain.posts import MAX_POST_CHARACTERS
from moderation.lab.training.networks.export import export

PEER = "unitary/toxic-bert"
POSTS = 1200
PEER_BATCH = 32
Check = Callable[[list[str]], object]


def peers() -> dict[str, Check]:
    tokenizer = AutoTokenizer.from_pretrained(PEER)
    network = AutoModelForSequenceClassification.from_pretrained(PEER)
    with TemporaryDirectory() as folder:
        path, pieces = Path(folder, "int8.onnx"), torch.ones(1, 9, dtype=torch.long)
        eager = AutoModelForSequenceClassification.from_pretrained(
            PEER, attn_implementation="eager"
        )
        inputs = {"pieces": (pieces, [None, "pieces"])}
        export(eager, inputs, ["logits"], path, quantise=["MatMul", "Gather"])
        quantised = Network(path.read_bytes(), thread_count(None))

    @torch.inference_mode()
    def in_sorted_batches(texts: list[str]) -> None:
        pieces = sorted(tokenizer(texts, truncation=True)["input_ids"], key=len)
        for start in range(0, len(pieces), PEER_BATCH):
            batch = {"input_ids": pieces[start : start + PEER_BATCH]}
            network(**tokenizer.pad(batch, return_tensors="pt"))

    def in_int8(texts: list[str]) -> None:
        for pieces in tokenizer(texts, truncation=True)["input_ids"]:
            quantised(pieces=np.array([pieces]))

    return {"toxic-bert": in_sorted_batches, "toxic-bert, int8": in_int8}


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def warm(check: Check) -> Check:
    check(["warm up", "热身"] * PEER_BATCH)
    return check


def main(folder: Path) -> None:
    english = workload(folder, "English chat", POSTS)
    checks = peers()
    runs = [(f"{name}: English chat", check, english) for name, check in checks.items()]
    # A new Moderator each time, so that no run finds another's words in the word caches.
    runs += [(f"moderation: {name}", None, workload(folder, name, POSTS)) for name in MIXES]
    baseline = None
    for name, peer, texts in runs:
        # Ours take about a second, which one pause can distort.
        taken = [
            seconds(partial(warm(peer or Moderator().check), texts))
            for _ in range(1 if peer else 3)
        ]
        rate = len(texts) / statistics.median(taken)
        baseline = baseline or rate
        print(f"{name:<38}{rate:>8,.0f} posts/s{rate / baseline:>8.1f} x")

    for name, check in {**checks, "moderation": warm(Moderator().check)}.items():
        median = statistics.median(seconds(partial(check, [text])) for text in english[:200])
        print(f"{name + ': one post alone':<38}{1000 * median:>8.1f} ms (median)")

    for name in ("English chat", "Chinese chat"):
        text = " ".join(workload(folder, name, 10 * POSTS) * 3)
        for length in (MAX_POST_CHARACTERS // 8, MAX_POST_CHARACTERS):
            took = seconds(partial(warm(Moderator().check), [text[:length]]))
            print(f"{f'{name}, {length:,} characters':<38}{took:>8.2f} s")

    command = [sys.executable, "-m", "moderation", "check", english[0]]
    cold = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    print(
        f"{'moderation check, from cold':<38}{statistics.median(map(seconds, [cold] * 3)):>8.2f} s"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
