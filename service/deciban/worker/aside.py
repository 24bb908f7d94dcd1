"""Long work on the tracker and the store, done in a thread so that the worker goes on answering."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Aside:
    """Whoever touches either must `wait` first, and again after anything else that it awaits."""

    def __init__(self) -> None:
        self._work: asyncio.Future[object] | None = None

    @property
    def is_busy(self) -> bool:
        return self._work is not None and not self._work.done()

    async def wait(self) -> None:
        while self._work and not self._work.done():
            await asyncio.wait([self._work])

    async def run(self, job: Callable[[], T]) -> T:
        """A thread cannot be cancelled, so the others wait for it even if its caller has gone."""
        await self.wait()
        work = asyncio.get_running_loop().run_in_executor(None, job)
        self._work = work  # type: ignore[assignment]
        return await asyncio.shield(work)
