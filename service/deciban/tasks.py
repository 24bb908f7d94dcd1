"""Runs jobs together, so that none outlives the others."""

import asyncio
import sys
from collections.abc import Awaitable, Coroutine, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


async def together(*jobs: Awaitable[object]) -> None:
    """Run jobs until all are done or one fails. Then stop the rest, and raise that one's error."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        await asyncio.gather(*tasks)
    finally:
        await stop(tasks)


async def first(job: Awaitable[T], *others: Awaitable[T]) -> T:
    """Run jobs until one ends. Then stop the rest, and give that one's result."""
    tasks = [asyncio.ensure_future(each) for each in (job, *others)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        await stop(tasks)


async def stop(tasks: Sequence[asyncio.Future[T]]) -> None:
    """Cancel tasks, and wait until they have ended."""
    # Before Python 3.12, `wait_for`, which aiomqtt uses, can swallow a cancellation: so insist.
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=3)
    for task in tasks:
        if not task.cancelled():
            task.exception()  # Marks it as seen.


def run(job: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, on the selector event loop that aiomqtt needs on Windows."""
    factory = asyncio.SelectorEventLoop if sys.platform == "win32" else None
    with asyncio.Runner(loop_factory=factory) as runner:
        return runner.run(job)
