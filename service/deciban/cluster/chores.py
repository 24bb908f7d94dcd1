"""What the lead gateway does to keep a cluster from growing for ever."""

from collections.abc import AsyncIterator, Awaitable, Callable

from deciban.cluster import journal
from deciban.cluster.follower import Follower
from deciban.cluster.records import Slot, key_of, name_in, partition_of, unpack
from deciban.cluster.setup import Setup
from deciban.cluster.streams import Record
from deciban.engine.interface import Delivery
from deciban.protocol.commands import Command, Reset
from deciban.tasks import together

TOGETHER = 500


class Chores:
    def __init__(
        self, setup: Setup, follower: Follower, submit: Callable[[Delivery], Awaitable[object]]
    ) -> None:
        self._setup, self._streams = setup, setup.streams
        self._follower, self._submit = follower, submit
        self._forgotten = self._purged = 0  # How far each has come along the bucket.

    async def run(self) -> None:
        chores = self._forget_idle_dice, self._prune_journal, self._prune_history
        await together(*self._setup.terms.retention.chores(*chores))

    async def _forget_idle_dice(self, before: float) -> None:
        idle: list[Command] = []
        async for record in self._keys_written(self._forgotten, before):
            self._forgotten = record.seq
            if die := unpack(record.data, Slot).after.die:
                # Its own time is a gateway's, whose clock may differ from the server's.
                idle.append(Command(die.name, Reset(forget=True, if_idle_since=die.time)))
            if len(idle) == TOGETHER:
                await self._submit(Delivery(idle))
                idle = []
        await self._submit(Delivery(idle))

    async def _prune_journal(self, before: float) -> None:
        old = await self._streams.last_before("results", before)
        await journal.prune(self._setup, min(old, self._follower.saved))

    async def _prune_history(self, before: float) -> None:
        """With it go the keys of removed dice, which hold only the replies to their resets."""
        streams, ledgers = self._streams, self._follower.ledgers
        await streams.purge("events", through=await streams.last_before("events", before))
        await streams.purge("aside", through=await streams.last_before("aside", before))
        async for record in self._keys_written(self._purged, before):
            slot, name = unpack(record.data, Slot), name_in(record.subject)
            if slot.batch > ledgers[partition_of(name, len(ledgers))].batch:
                break  # Its batch is unfinished, and may have to be redone.
            if slot.after.die is None:
                await streams.purge("dice", key_of(name), through=record.seq)
            self._purged = record.seq

    async def _keys_written(self, seq: int, before: float) -> AsyncIterator[Record]:
        """The dice's keys past a sequence. A bucket is in the order of their last writes."""
        while (record := await self._streams.following("dice", "*", seq)) and record.time < before:
            seq = record.seq
            yield record
