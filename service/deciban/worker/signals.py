"""A clean stop on SIGTERM and Ctrl-C."""

import asyncio
import signal
from collections.abc import Awaitable

from deciban.bus.running import first, run


def run_until_stopped(job: Awaitable[object]) -> None:
    """Run a job until it ends, or until a signal cancels it."""

    async def main() -> None:
        stopped, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopped.set))
        await first(job, stopped.wait())

    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        run(main())
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
