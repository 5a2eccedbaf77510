"""Send posts as a careful platform does: again and again, until each is accepted."""

import asyncio
import time

import aiohttp

_CONNECTIONS = 64


def send(deployment, posts, *, batch=1, rate=None):
    """Returns the ids. With a `rate` in posts a second, post n is due n / rate from now."""
    return asyncio.run(_send(deployment, posts, batch, rate))


async def _send(deployment, posts, batch, rate):
    began, starts, ids = time.monotonic(), iter(range(0, len(posts), batch)), [None] * len(posts)

    async def accepted(path, body):
        while True:
            try:
                async with session.post(path, json=body) as answer:
                    assert answer.status in (202, 429, 503), answer.status
                    if answer.status == 202:
                        return await answer.json()
            except aiohttp.ClientError:
                pass
            assert time.monotonic() - began < 300 + len(posts) / (rate or 100), "it never came back"
            await asyncio.sleep(0.5)

    async def connection():
        for start in starts:
            await asyncio.sleep(began + start / rate - time.monotonic() if rate else 0)
            if batch == 1:
                ids[start] = (await accepted("/v1/posts", posts[start]))["id"]
            else:
                body = {"posts": posts[start : start + batch]}
                ids[start : start + batch] = (await accepted("/v1/posts/batch", body))["ids"]

    headers = {"Authorization": f"Bearer {deployment.key}"}
    async with aiohttp.ClientSession(deployment.url, headers=headers) as session:
        await asyncio.gather(*(connection() for _ in range(_CONNECTIONS if batch == 1 else 4)))
    return ids
