"""Do at once what many requests each need, since a transaction costs far more than its rows."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Batcher(Generic[Job, Result]):
    """No job waits for company: those that come during one round make up the next."""

    def __init__(
        self,
        work: Callable[[list[Job]], Sequence[Result | Exception]],
        most: int = 256,
        after_round: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._after_round = after_round
        self._most = most
        self._work = work
        self._thread = ThreadPoolExecutor(1)  # its own, so that no other work can hold it up
        self._waiting: deque[tuple[Job, asyncio.Future[Result]]] = deque()
        self._rounds: asyncio.Task[None] | None = None

    async def __call__(self, job: Job) -> Result:
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, answer))
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._run())
        return await answer

    async def caught_up(self, patience: float) -> None:
        """Wait until it has nothing left to do, but no more than so many seconds."""
        await asyncio.sleep(0)  # whoever another batcher has just answered may bring a job
        if self._rounds and not self._rounds.done():
            await asyncio.wait([self._rounds], timeout=patience)

    async def _run(self) -> None:
        while self._waiting:
            taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._most))]
            if not (taken := [each for each in taken if not each[1].cancelled()]):
                continue
            try:
                results = await asyncio.wrap_future(
                    self._thread.submit(self._work, [job for job, _ in taken])
                )
            except Exception as error:
                results = [error] * len(taken)
            for (_, answer), result in zip(taken, results, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)
            if self._after_round:
                await self._after_round()
