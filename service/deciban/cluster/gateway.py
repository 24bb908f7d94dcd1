"""The engine of a gateway: it holds no dice, and hands everything to JetStream."""

import asyncio
import contextlib
import secrets
import time
from functools import partial
from typing import Self

from nats.aio.msg import Msg

from deciban.bus.inbox import BATCH_MESSAGES
from deciban.cluster.batches import batches
from deciban.cluster.chores import Chores
from deciban.cluster.follower import Follower
from deciban.cluster.presence import attend, roll_call
from deciban.cluster.queries import ClusterQueries
from deciban.cluster.records import GatewayRecord, Terms, partition_of, unpack
from deciban.cluster.setup import ACK_WAIT, Setup
from deciban.cluster.streams import Conflict
from deciban.engine.interface import Delivery, Queries, Tell
from deciban.engine.stalls import Stalls
from deciban.errors import InputError, ServiceError, StorageTrouble
from deciban.inference.models.catalogue import Catalogue
from deciban.protocol.events import OutboxEntry
from deciban.protocol.messages import Totals
from deciban.protocol.topics import overlap
from deciban.storage.session import Packets, Session
from deciban.storage.store import pack
from deciban.tasks import together
from deciban.tracking.outcome import Outcome

UNFINISHED = "has batches that no worker finishes. See `deciban cluster status`, and their logs."
GATHER = 0.1
LEAD = "main"
"""The name of the gateway that takes requests and publishes."""


class Gateway:
    # A message seen before may have reached only some of its partitions. So it goes out again with
    # its old serial, and each partition drops what it has.
    wants_repeats = True
    needs_a_follower = True

    def __init__(self, setup: Setup, stored: GatewayRecord, catalogue: Catalogue) -> None:
        self.session = stored.session
        self.former = stored.wanted or stored.session.filters
        """What it took last time. The broker may hold throws for it on those topics."""
        self._setup, self._streams, self._stored = setup, setup.streams, stored
        self._follower = Follower(setup)
        self._queries = ClusterQueries(setup, catalogue, self._follower)
        self.queries: Queries = self._queries
        self._recorded = self._taken = 0
        self._unfinished: dict[int, int] = {}
        self._sent: dict[int, int] = {}
        self._finished, self._saving = asyncio.Event(), asyncio.Lock()
        self._last_done = 0.0

    @classmethod
    async def open(cls, setup: Setup, name: str) -> Self:
        if name in await roll_call(setup.streams, "gateway"):
            raise ServiceError(f"another gateway named {name} is running. Stop it, or give --name.")
        await attend(setup.streams, "gateway", name)
        stored = await setup.gateway(name) or GatewayRecord(name, Session.new())
        gateway = cls(setup, stored, (await setup.keeper()).tracker.catalogue)
        await setup.streams.client.subscribe(f"{setup.streams.bell}.*", cb=gateway._on_done)
        if name == LEAD:
            await gateway._follower.start()
        return gateway

    async def claim(self, wanted: list[str]) -> None:
        """Take some topics. Two gateways on one topic would count its throws twice."""
        for other in await self._setup.gateways():
            for theirs in other.wanted if other.name != self._stored.name else ():
                if ours := next((each for each in wanted if overlap(each, theirs)), None):
                    raise InputError(
                        f"{ours} overlaps {theirs}, which the gateway {other.name} takes. Narrow "
                        f"one with --topic, or stop it and run: deciban cluster retire {other.name}"
                    )
        self._stored.wanted, self._stored.retired = wanted, False

    async def recover(self) -> None:
        # What a failed commit left unrecorded was not sent on, so JetStream's record is the truth.
        last = await self._streams.last("packets", self._stored.name)
        self._recorded = last.seq if last else 0
        await self.save_session()

    async def packets(self) -> list[Packets]:
        records = await self._streams.all("packets", self._stored.name)
        return [unpack(record.data, Packets) for record in records]

    async def save_session(self) -> None:
        async with self._saving:  # An earlier version must not land after a later one.
            await self._setup.save_gateway(self._stored)

    async def bookmarks(self) -> dict[str, int]:
        record = await self._streams.last("config", "bookmarks")
        return unpack(record.data, dict[str, int]) if record else {}

    async def save_bookmarks(self, numbers: dict[str, int]) -> None:
        await self._streams.append("config", "bookmarks", pack(numbers))

    def serve(self, terms: Terms, catalogue: Catalogue) -> None:
        """From now on its batches name these models."""
        self._setup.terms, self._queries.catalogue = terms, catalogue

    def is_behind(self) -> bool:
        ledgers = self._follower.ledgers
        waiting = any(ledgers[partition].batch < sent for partition, sent in self._sent.items())
        return waiting and time.monotonic() - self._last_done < ACK_WAIT

    async def ready(self) -> None:
        # A small batch costs the workers nearly as much as a large one. So, while they are busy,
        # let messages gather.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GATHER):
                while self._unfinished and self._taken < BATCH_MESSAGES / 2:
                    self._finished.clear()
                    await self._finished.wait()
        self._unfinished.clear()

    async def submit(self, delivery: Delivery) -> Outcome:
        if delivery.packets and delivery.packets.ids:
            await self._record(delivery.packets)
        self._taken = len(delivery.commands)
        tickets = self._follower.tickets
        delivery.ticket = tickets.issue() if delivery.awaited else ""
        cut = batches(delivery, self._setup.terms, self._setup.room, self._stored.name, time.time())
        try:
            await together(*(self._send(*each) for each in cut.items()))
        except BaseException:
            tickets.cancel(delivery.ticket)
            raise
        for partition in {
            partition_of(each.die, self._setup.terms.partitions)
            for each in delivery.commands
            if delivery.ticket
        }:
            tickets.expect(delivery.ticket, partition, self._sent[partition])
        delivery.requests = [r for r in delivery.requests if r.error or r.verb == "history"]
        return Outcome(totals=Totals(qos0=delivery.totals.qos0))

    async def result_of(self, delivery: Delivery, submitted: Outcome) -> Outcome:
        return await self._follower.tickets.redeem(delivery.ticket)

    async def unsent(self) -> list[OutboxEntry]:
        return await self._follower.unsent()

    def sent(self) -> None:
        self._follower.sent()

    async def maintain(self, tell: Tell, stalls: Stalls) -> None:
        chores = Chores(self._setup, self._follower, self.submit)
        watches = self._watch_nats(), self._watch_partitions(stalls)
        await together(self._follower.run(tell), chores.run(), self._queries.index.run(), *watches)

    async def settle(self) -> None:
        await self._follower.save_place()

    async def _watch_nats(self) -> None:
        """Go offline soon after NATS does, and not only when a write has run out of patience."""
        lost = 0
        while lost < 4:
            await asyncio.sleep(1)
            lost = 0 if self._streams.client.is_connected else lost + 1
        raise StorageTrouble("NATS cannot be reached.")

    async def _watch_partitions(self, stalls: Stalls) -> None:
        def last_batch(partition: int) -> int:
            return self._follower.ledgers[partition].batch

        while True:
            await asyncio.sleep(2)
            busy = await self._streams.keys("batches")
            for partition in range(self._setup.terms.partitions):
                part = f"partition {partition}"
                if str(partition) in busy:
                    stalls.begin(part, f"{part} {UNFINISHED}", partial(last_batch, partition))
                else:
                    stalls.end(part)

    async def _record(self, packets: Packets) -> None:
        name = self._stored.name
        try:
            self._recorded = await self._streams.swap(
                "packets", name, pack(packets), after=self._recorded
            )
        except Conflict:
            raise StorageTrouble(f"another gateway named {name} may be running.") from None

    async def _send(self, partition: int, queue: list[bytes]) -> None:
        for batch in queue:
            once = secrets.token_hex(8)
            seq = await self._streams.append("batches", partition, batch, once=once)
            self._unfinished[partition] = self._sent[partition] = max(
                seq, self._sent.get(partition, 0)
            )

    async def _on_done(self, ring: Msg) -> None:
        self._last_done = time.monotonic()
        partition = int(ring.subject.rpartition(".")[2])
        if self._unfinished.get(partition, 0) <= int(ring.data):
            self._unfinished.pop(partition, None)
            self._finished.set()
