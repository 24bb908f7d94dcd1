"""Long work is done in a thread, so that the worker goes on answering meanwhile."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

Guarded = TypeVar("Guarded", covariant=True)
T = TypeVar("T")


class Guard(Generic[Guarded]):
    """The only way to something that such work may be using."""

    def __init__(self, guarded: Guarded) -> None:
        self._guarded = guarded
        self._work: asyncio.Future[Any] | None = None

    @property
    def is_busy(self) -> bool:
        return self._work is not None and not self._work.done()

    async def get(self) -> Guarded:
        """It is the caller's until the caller awaits anything else."""
        while self._work and self.is_busy:
            await asyncio.wait([self._work])
        return self._guarded

    async def during(self, job: Callable[[Guarded], Awaitable[T]]) -> T:
        """The job is not cancelled, so the others wait for it even if its caller has gone."""
        guarded = await self.get()
        self._work = work = asyncio.ensure_future(job(guarded))
        return await asyncio.shield(work)

    async def in_thread(self, job: Callable[[Guarded], T]) -> T:
        loop = asyncio.get_running_loop()
        return await self.during(lambda guarded: loop.run_in_executor(None, job, guarded))
