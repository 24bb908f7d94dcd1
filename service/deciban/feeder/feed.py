"""Throws a tub's dice at a worker."""

import asyncio
import time
from collections.abc import Callable

import msgspec

from deciban.bus.client.requests import request_each
from deciban.bus.client.sender import Sender
from deciban.feeder.tub import Tub
from deciban.inference.planning.search import Search, Strategy
from deciban.protocol.commands import Faces
from deciban.protocol.messages import Progress
from deciban.words import listed

Watcher = Callable[[str, list[object], Progress], None]


class Found(msgspec.Struct, frozen=True):
    """How a search ended. `accepted` is None if a tub with no loaded die was used up."""

    accepted: str | None
    right: bool
    throws: int

    def told(self, tub: Tub) -> str:
        if self.accepted is None:
            return f"No die was called loaded in {self.throws:,} throws. That is right: none is."
        truth = "right." if self.right else f"wrong. Loaded: {listed(tub.loaded, 11)}."
        return (
            f"{self.accepted} is the loaded die, found in {self.throws:,} throws. That is {truth}"
        )


class Tempo:
    """Holds throws to a rate a second. After `hurry_after` seconds it lets them run."""

    def __init__(self, rate: float | None, hurry_after: float = float("inf")) -> None:
        self._rate, self._due = rate, time.monotonic()
        self._until = self._due + hurry_after

    async def wait(self, throws: int) -> None:
        now = time.monotonic()
        if self._rate and now < self._until:
            if self._due > now:
                await asyncio.sleep(self._due - now)
            self._due = max(self._due, now - 0.1) + throws / self._rate


async def search(
    tub: Tub,
    sender: Sender,
    strategy: Strategy,
    pace: Tempo,
    batch: int = 1,
    watch: Watcher = lambda *_: None,
) -> Found:
    """Throw, read the receipt and choose again, until a die is accepted."""
    hunt = Search(tub.dice, strategy, start=tub.model.prior_log_odds)
    throws = 0
    while True:
        while die := hunt.next_die():
            await pace.wait(batch)
            faces: list[object] = []
            for thrown in tub.throw(die, batch):
                faces += thrown.what.faces if isinstance(thrown.what, Faces) else ()
                await sender.send(thrown)
            progress = await sender.confirmed(die)
            throws += batch
            hunt.update(die, progress.log_odds, progress.decision, progress.code)
            watch(die, faces, progress)
        if hunt.accepted or not tub.loaded:
            right = hunt.accepted in tub.loaded if hunt.accepted else True
            return Found(hunt.accepted, right, throws)
        # The loaded die was missed, so every die gets a new round.
        await request_each(sender.broker, "reset", [{"die": die} for die in tub.dice])
        hunt.restart()


async def throw_all(tub: Tub, sender: Sender, pace: Tempo, per_die: int, batch: int) -> list[str]:
    """Throw every die, decided or not. Returns the dice that were accepted."""
    for _, throws in tub.throw_all(per_die, batch):
        await pace.wait(throws.size)
        await sender.send(throws)
    await sender.flush()
    return [die for die in tub.dice if sender.progress[die].code > 0]
