"""Time `POST /v1/posts?wait=true`, from when a request is due until its verdict is back.

python -m benchmarks.wait EVALUATION_FOLDER [SECONDS] [embedded|Redis|RabbitMQ ...]

It first finds the top rate of such requests, with 64 at a time. Then requests arrive at random, at
half that rate on average, whether or not the earlier ones have been answered.
"""

import asyncio
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import aiohttp
import numpy as np

from benchmarks.service import SET_UPS, Post, chat
from tests.support.deployment import Deployment, deployed

AT_ONCE = 64


async def answered(session: aiohttp.ClientSession, post: Post) -> bool:
    """Whether the verdict came with the answer."""
    async with session.post("/v1/posts?wait=true", json=post) as answer:
        await answer.read()
        return answer.status == 200


async def top_rate(session: aiohttp.ClientSession, posts: Iterator[Post], seconds: float) -> float:
    async def connection() -> int:
        verdicts = 0
        while time.monotonic() < began + seconds:
            verdicts += await answered(session, next(posts))
        return verdicts

    began = time.monotonic()
    verdicts = sum(await asyncio.gather(*(connection() for _ in range(AT_ONCE))))
    return verdicts / (time.monotonic() - began)


async def paced(
    session: aiohttp.ClientSession, posts: Iterator[Post], rate: float, seconds: float
) -> str:
    async def timed(due: float) -> tuple[bool, float]:
        return await answered(session, next(posts)), time.monotonic() - due

    gaps = np.random.default_rng(0).exponential(1 / rate, round(rate * seconds))
    requests = []
    for due in time.monotonic() + gaps.cumsum():
        await asyncio.sleep(due - time.monotonic())
        requests.append(asyncio.create_task(timed(due)))
    judged, waits = zip(*await asyncio.gather(*requests), strict=True)
    median, p99 = 1000 * np.quantile(waits, [0.5, 0.99])
    return (
        f"at {rate:,.0f}/s, median {median:.1f} ms, p99 {p99:.1f} ms, "
        f"{judged.count(False)} of {len(judged)} without a verdict"
    )


async def measure(service: Deployment, posts: Iterator[Post], seconds: float) -> str:
    headers = {"Authorization": f"Bearer {service.key}"}
    unlimited = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(service.url, headers=headers, connector=unlimited) as session:
        while not await answered(session, next(posts)):
            pass  # the workers are still loading the model
        await top_rate(session, posts, seconds / 4)
        rate = await top_rate(session, posts, seconds / 2)
        loads = [await paced(session, posts, share, seconds) for share in (rate / 2, 10)]
    return f"top rate {rate:,.0f}/s; " + "; ".join(loads)


def main(folder: str, seconds: str = "20", *names: str) -> None:
    posts = chat(Path(folder))
    for name in names or SET_UPS:
        with deployed(SET_UPS[name]) as service:
            print(f"{name}: {asyncio.run(measure(service, posts, float(seconds)))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
