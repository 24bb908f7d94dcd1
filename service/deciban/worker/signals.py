"""A clean stop on SIGTERM and Ctrl-C, and a reload on SIGHUP."""

import asyncio
import signal
from collections.abc import Awaitable, Callable

import structlog

from deciban.errors import InputError, ServiceError
from deciban.tasks import first, run

log = structlog.get_logger()


class Hangups:
    """From its creation on, SIGHUP no longer ends the process. One that comes early is kept."""

    def __init__(self) -> None:
        self._due = asyncio.Event()
        self._wake: Callable[[], object] = self._due.set
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: self._wake())

    async def answer(self, reload: Callable[[], Awaitable[None]]) -> None:
        loop = asyncio.get_running_loop()
        self._wake = lambda: loop.is_closed() or loop.call_soon_threadsafe(self._due.set)
        while await self._due.wait():
            self._due.clear()
            try:
                await reload()
            except (InputError, ServiceError, OSError) as error:
                log.error("not reloaded; the old settings stay", reason=str(error))


def run_until_stopped(job: Awaitable[object], *beside: Awaitable[object]) -> None:
    """Run a job until it ends, or until a signal cancels it."""

    async def main() -> None:
        stopped, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopped.set))
        await first(job, *beside, stopped.wait())

    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        run(main())
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
