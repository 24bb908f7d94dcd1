"""Requests that come while a commit is under way share the next one."""

import asyncio
import bisect
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from deciban.errors import InputError, ServiceError
from deciban.inference.reports import Report
from deciban.protocol.commands import Command
from deciban.tracking.outcome import Refusal
from deciban.worker.core import Core
from deciban.worker.delivery import Delivery, Origin

MOST_THROWS = 50_000
"""No further request joins a commit that has so many."""


@dataclass
class Order:
    """One request's commands, and what became of them."""

    origin: Origin
    commands: Sequence[Command]
    errors: Sequence[InputError] = ()
    refusals: list[Refusal] = field(default_factory=list)
    reset: bytes | None = None
    reports: dict[str, Report] = field(default_factory=dict)
    """Of all the dice in its commit."""
    arrived: float = field(default_factory=time.monotonic)


class Pool:
    def __init__(self, worker: Core) -> None:
        self._worker = worker
        self._waiting: list[tuple[Order, asyncio.Future[None]]] = []
        self._wanted = asyncio.Event()

    async def fill(self, order: Order) -> None:
        """Once this is called the order goes through, even if its sender hangs up."""
        self._waiting.append((order, done := asyncio.get_running_loop().create_future()))
        self._wanted.set()
        await done

    async def run(self) -> None:
        while await self._wanted.wait():
            await asyncio.sleep(0)  # Others that have been read already.
            size = count = 0
            for order, _ in self._waiting:
                if size < MOST_THROWS:
                    size, count = size + len(order.origin.payload) // 8 + 1, count + 1
            taken, self._waiting = self._waiting[:count], self._waiting[count:]
            if not self._waiting:
                self._wanted.clear()
            trouble = None
            try:
                await self._commit([order for order, _ in taken])
            except ServiceError as error:
                trouble = error
            for _, done in taken:
                if not done.done():
                    done.set_exception(trouble) if trouble else done.set_result(None)

    async def _commit(self, orders: list[Order]) -> None:
        delivery, firsts = Delivery(arrived=orders[0].arrived, awaited=True), []
        for order in orders:
            firsts.append(len(delivery.commands))
            delivery.commands += order.commands
            delivery.origins += [order.origin] * len(order.commands)
            for error in order.errors:
                delivery.refuse(order.origin, error)
        outcome = await self._worker.submit(delivery)
        for refusal in outcome.refusals:
            orders[bisect.bisect(firsts, refusal.command) - 1].refusals.append(refusal)
        for command, reply in outcome.resets.items():
            orders[bisect.bisect(firsts, command) - 1].reset = reply
        dice = list(dict.fromkeys(each.die for each in delivery.commands))
        reports: dict[str, Report] = {}
        for start in range(0, len(dice), 1_000):
            if start:
                await asyncio.sleep(0)
            page = await self._worker.engine.queries.reports(dice[start : start + 1_000])
            reports |= {report.die: report for report in page}
        for order in orders:
            order.reports = reports
