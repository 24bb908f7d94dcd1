"""The results that senders over HTTP are waiting for, gathered from the workers' pages."""

import asyncio
import secrets
from dataclasses import dataclass, field

from deciban.cluster.records import Page
from deciban.errors import StorageTrouble
from deciban.tracking.outcome import Outcome

PATIENCE = 30.0


@dataclass
class _Ticket:
    outcome: Outcome = field(default_factory=Outcome)
    batches: dict[int, int] = field(default_factory=dict)
    """By partition: the last that holds some of its commands."""
    answered: set[int] = field(default_factory=set)


class Tickets:
    def __init__(self) -> None:
        self._open: dict[str, _Ticket] = {}
        self._finished: dict[int, int] = {}
        self._moved = asyncio.Event()

    def issue(self) -> str:
        self._open[name := secrets.token_hex(8)] = _Ticket()
        return name

    def cancel(self, name: str) -> None:
        self._open.pop(name, None)

    def expect(self, name: str, partition: int, batch: int) -> None:
        if ticket := self._open.get(name):
            ticket.batches[partition] = batch

    def note(self, page: Page) -> None:
        for name in self._open.keys() & page.tickets:
            self._open[name].answered.add(page.partition)
        for name, refusal in page.refusals:
            if name in self._open:
                self._open[name].outcome.refusals.append(refusal)
        for name, place, reply in page.resets:
            if name in self._open:
                self._open[name].outcome.resets[place] = reply
        self._finished[page.partition] = page.ledger.batch
        self._moved.set()

    async def redeem(self, name: str) -> Outcome:
        ticket = self._open[name]
        try:
            async with asyncio.timeout(PATIENCE):
                while any(self._finished.get(at, 0) < last for at, last in ticket.batches.items()):
                    self._moved.clear()
                    await self._moved.wait()
        except TimeoutError:
            raise StorageTrouble(
                "the throws are stored, but no worker has judged them yet."
            ) from None
        finally:
            self.cancel(name)
        if ticket.batches.keys() - ticket.answered:
            raise StorageTrouble("a worker has set the throws aside. Its log says why.")
        return ticket.outcome
