"""The obvious service: one Celery task a post, which calls toxic-bert and inserts a row."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache

import psycopg
from celery import Celery

from tests.support import servers

PEER = "unitary/toxic-bert"
app = Celery("baseline", broker=os.environ.get("BASELINE_BROKER"))


@cache
def in_child() -> tuple[Callable[[str], float], psycopg.Connection]:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    torch.set_num_threads(1)  # a process a core
    tokenizer = AutoTokenizer.from_pretrained(PEER)
    network = AutoModelForSequenceClassification.from_pretrained(PEER)

    @torch.inference_mode()
    def score(text: str) -> float:
        pieces = tokenizer(text, truncation=True, return_tensors="pt")
        return network(**pieces).logits[0, 0].sigmoid().item()

    return score, psycopg.connect(os.environ["BASELINE_DATABASE"], autocommit=True)


@app.task(name="judge", ignore_result=True)
def judge(text: str) -> None:
    score, database = in_child()
    database.execute("INSERT INTO verdicts VALUES (%s, %s, %s)", (text, score(text), os.getpid()))


def rate(texts: list[str]) -> float:
    """Posts a second. They go straight to the broker, so it pays nothing for HTTP."""
    with servers.postgresql() as server, servers.redis() as broker:
        url = f"{server}/postgres"
        environment = os.environ | {"BASELINE_BROKER": broker, "BASELINE_DATABASE": url}
        worker = [sys.executable, "-m", "celery", "-A", __name__, "worker", "--concurrency", "2"]
        with (
            psycopg.connect(url, autocommit=True) as database,
            Celery(broker=broker) as sender,
            servers.process(worker, env=environment, stdout=subprocess.DEVNULL),
        ):

            def count(what: str) -> int:
                return database.execute(f"SELECT count({what}) FROM verdicts").fetchone()[0]

            def run(some: list[str]) -> None:
                wanted = count("*") + len(some)
                for text in some:
                    sender.send_task("judge", [text])
                servers.eventually(lambda: count("*") == wanted, 600)

            database.execute("CREATE TABLE verdicts (text text, score float, child int)")
            while count("DISTINCT child") < 2:
                run(["warm up"] * 20)
            began = time.perf_counter()
            run(texts)
            return len(texts) / (time.perf_counter() - began)
