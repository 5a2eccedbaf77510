"""Time the whole check beside toxic-bert, and beside another checkout if one is named.

python -m benchmarks.detector EVALUATION_FOLDER [CHECKOUT]
"""

import json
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
POSTS, PEER_POSTS, RUNS = 3000, 900, 3
PEER_BATCH = 32
Check = Callable[[list[str]], object]
# Each run has a process of its own, so that none finds another's words in the word caches.
TIMED = """
import json, sys, time
from moderation import Moderator
texts, check = json.load(sys.stdin), Moderator().check
check(["warm up", "热身", "熱身", "w\\u0430rm up"] * 24)  # the last two each load a table
start = time.perf_counter()
check(texts)
print(len(texts) / (time.perf_counter() - start))
"""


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


def rate_in(checkout: Path, texts: list[str]) -> float:
    command = [sys.executable, "-c", TIMED]
    return float(subprocess.check_output(command, input=json.dumps(texts).encode(), cwd=checkout))


def main(folder: Path, *others: Path) -> None:
    english, checks = workload(folder, "English chat", PEER_POSTS), peers()
    bars = {name: len(english) / seconds(partial(warm(c), english)) for name, c in checks.items()}
    for name, rate in bars.items():
        print(f"{name + ': English chat':<38}{rate:>8,.0f} posts/s")
    for name in MIXES:
        texts = workload(folder, name, POSTS if "chat" in name else POSTS // 6)
        # The checkouts take turns, and the median of the runs leaves out a pause of the machine.
        runs = [[rate_in(each, texts) for each in (Path(), *others)] for _ in range(RUNS)]
        ours, *theirs = np.median(runs, 0)
        against = bars | dict(zip(map(str, others), theirs, strict=True))
        ratios = ", ".join(f"{ours / rate:.2f} x {other}" for other, rate in against.items())
        print(f"{'moderation: ' + name:<38}{ours:>8,.0f} posts/s: {ratios}", flush=True)

    for name, check in {**checks, "moderation": warm(Moderator().check)}.items():
        median = statistics.median(seconds(partial(check, [text])) for text in english[:100])
        print(f"{name + ': one post alone':<38}{1000 * median:>8.1f} ms (median)")

    for name in ("English chat", "Chinese chat"):
        text = " ".join(workload(folder, name, POSTS) * 3)
        for length in (MAX_POST_CHARACTERS // 8, MAX_POST_CHARACTERS):
            took = seconds(partial(warm(Moderator().check), [text[:length]]))
            print(f"{f'{name}, {length:,} characters':<38}{took:>8.2f} s")

    command = [sys.executable, "-m", "moderation", "check", english[0]]
    cold = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    print(
        f"{'moderation check, from cold':<38}{statistics.median(map(seconds, [cold] * 3)):>8.2f} s"
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
