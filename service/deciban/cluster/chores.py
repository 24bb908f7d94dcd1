"""What the lead gateway does to keep a cluster from growing for ever."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from deciban.bus.codec import Message
from deciban.bus.running import together
from deciban.cluster import journal
from deciban.cluster.follower import Follower
from deciban.cluster.records import Slot, name_in, partition_of, unpack
from deciban.cluster.setup import Setup
from deciban.cluster.streams import Record
from deciban.protocol.commands import Command, Reset
from deciban.storage.pruning import pause_for
from deciban.worker.intake import Delivery

TOGETHER = 500


class Chores:
    def __init__(
        self, setup: Setup, follower: Follower, commit: Callable[[Delivery], Awaitable[object]]
    ) -> None:
        self._setup, self._streams = setup, setup.streams
        self._follower, self._commit = follower, commit

    async def run(self) -> None:
        kept = self._setup.terms.retention
        await together(
            self._forget_idle_dice(kept.forget_after),
            self._prune_journal(kept.prune_after),
            self._prune_history(kept.prune_history_after),
        )

    async def _forget_idle_dice(self, after: float | None) -> None:
        seq = 0
        while after:
            await asyncio.sleep(pause_for(after))
            before, idle = time.time() - after, list[Command]()
            async for record in self._keys_written(seq, before):
                seq = record.seq
                if die := unpack(record.data, Slot).after.die:
                    # Its own time is a gateway's, whose clock may differ from the server's.
                    idle.append(Reset(die.name, forget=True, if_idle_since=die.time))
                if len(idle) == TOGETHER:
                    await self._forget(idle)
                    idle = []
            await self._forget(idle)

    async def _forget(self, resets: list[Command]) -> None:
        await self._commit(Delivery(resets, [Message(b"", b"")] * len(resets)))

    async def _prune_journal(self, after: float | None) -> None:
        while after:
            await asyncio.sleep(pause_for(after))
            old = await self._streams.last_before("results", time.time() - after)
            await journal.prune(self._setup, min(old, self._follower.saved))
            await asyncio.sleep(min(after / 2, 6 * 3600))

    async def _prune_history(self, after: float | None) -> None:
        """With it go the keys of removed dice, which hold only the replies to their resets."""
        streams, seq = self._streams, 0
        while after:
            await asyncio.sleep(pause_for(after))
            before = time.time() - after
            await streams.purge("events", through=await streams.last_before("events", before))
            await streams.purge("aside", through=await streams.last_before("aside", before))
            async for record in self._keys_written(seq, before):
                slot, ledgers = unpack(record.data, Slot), self._follower.ledgers
                if slot.batch > ledgers[partition_of(name_in(record.subject), len(ledgers))].batch:
                    break  # Its batch is unfinished, and may have to be redone.
                if slot.after.die is None:
                    await streams.purge("dice", record.subject.split(".")[-1], through=record.seq)
                seq = record.seq

    async def _keys_written(self, seq: int, before: float) -> AsyncIterator[Record]:
        """The dice's keys past a sequence. A bucket is in the order of their last writes."""
        while (record := await self._streams.following("dice", "*", seq)) and record.time < before:
            seq = record.seq
            yield record
