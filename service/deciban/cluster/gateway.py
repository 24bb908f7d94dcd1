"""The engine of a gateway: it holds no dice, and hands everything to JetStream."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Sequence
from typing import Self

from nats.aio.msg import Msg

from deciban.bus.link import BATCH_MESSAGES
from deciban.bus.running import together
from deciban.bus.sieve import Message
from deciban.bus.topics import overlap
from deciban.cluster.batching import batches
from deciban.cluster.catalog import Catalog
from deciban.cluster.follower import Follower
from deciban.cluster.presence import attend, roll_call
from deciban.cluster.records import Post, Slot, key_of, unpack
from deciban.cluster.results import numbered
from deciban.cluster.streams import Conflict
from deciban.errors import ServiceError, StorageTrouble
from deciban.inference.errors import InputError
from deciban.inference.model import Model
from deciban.tracking.outcome import Outcome
from deciban.tracking.reports import Report, Totals
from deciban.tracking.tracker import Tracker
from deciban.worker.engine import HISTORY_PAGE, Tell
from deciban.worker.intake import Delivery
from deciban.worker.redelivery import Packets, Redeliveries
from deciban.worker.store import Letter, pack

GATHER = 0.1
LEAD = "main"
"""The name of the gateway that takes requests and publishes."""


class Gateway:
    def __init__(self, catalog: Catalog, post: Post, models: Sequence[Model]) -> None:
        self.client_id, self.log, self.models = post.client_id, catalog.layout.log, models
        self.former = post.wanted
        """What it took last time. The broker may hold throws for it on those topics."""
        self._catalog, self._streams, self._post = catalog, catalog.streams, post
        self._follower = Follower(catalog)
        self._redeliveries = Redeliveries()
        self._packets = Packets(0, [], [])
        self._recorded = self._serial = 0
        self._unfinished: dict[int, int] = {}
        self._finished = asyncio.Event()

    @classmethod
    async def open(cls, catalog: Catalog, name: str) -> Self:
        if name in await roll_call(catalog.streams, "gateway"):
            raise ServiceError(f"another gateway named {name} is running. Stop it, or give --name.")
        await attend(catalog.streams, "gateway", name)
        known = [post for post in await catalog.posts() if post.name == name]
        post = known[0] if known else Post(name, f"deciban-{secrets.token_hex(7)}")
        gateway = cls(catalog, post, await catalog.served())
        await catalog.streams.client.subscribe(f"{catalog.streams.bell}.*", cb=gateway._on_done)
        if name == LEAD:
            await gateway._follower.start()
        return gateway

    async def claim(self, wanted: list[str]) -> None:
        """Take some topics. Two gateways on one topic would count its throws twice."""
        for other in await self._catalog.posts():
            for theirs in other.wanted if other.name != self._post.name else ():
                if ours := next((each for each in wanted if overlap(each, theirs)), None):
                    raise InputError(
                        f"{ours} overlaps {theirs}, which the gateway {other.name} takes. Narrow "
                        f"one with --topic, or stop it and run: deciban cluster retire {other.name}"
                    )
        self._post.wanted = wanted

    async def recover(self) -> None:
        # What a failed commit left unrecorded was not sent on, so JetStream's record is the truth.
        records = await self._streams.all("packets", self._post.name)
        remembered: list[Packets] = []
        for record in records:
            packets = unpack(record.data, Packets)
            remembered = [*remembered, packets] if packets.ids else [packets]
        self._redeliveries = Redeliveries(remembered)
        self._recorded = records[-1].seq if records else 0
        await self.subscribed(self._post.subscribed)

    async def resume(self, session_present: bool) -> list[str]:
        if session_present:
            return self._post.subscribed
        fresh_start = self._redeliveries.number([])
        await self._record(fresh_start)
        self._redeliveries = Redeliveries([fresh_start])
        return []

    async def subscribed(self, filters: list[str]) -> None:
        self._post.subscribed = filters
        await self._streams.append("config", f"gateway.{self._post.name}", pack(self._post))

    async def ready(self) -> None:
        # A small batch costs the workers nearly as much as a large one. So, while they are busy,
        # let messages gather.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GATHER):
                while self._unfinished and len(self._packets.ids) < BATCH_MESSAGES / 2:
                    self._finished.clear()
                    await self._finished.wait()
        self._unfinished.clear()

    def sift(self, messages: list[Message]) -> list[Message]:
        # A message seen before may have reached only some of its partitions. So it goes out again
        # with its old serial, and each partition drops what it has.
        self._packets = self._redeliveries.number(messages)
        self._serial = max(message.serial for message in messages)
        return messages

    async def commit(self, delivery: Delivery) -> Outcome:
        if self._packets.ids:
            await self._record(self._packets)
        cut = batches(delivery, self._catalog.layout, self._post.name, time.time(), self._serial)
        await together(*(self._send(partition, queue) for partition, queue in cut.items()))
        delivery.requests = [
            r for r in delivery.requests if r.error or r.verb in ("ping", "history")
        ]
        return Outcome(totals=Totals(qos0=delivery.totals.qos0))

    async def unsent(self) -> list[Letter]:
        return await self._follower.unsent()

    async def sent(self) -> None:
        self._follower.sent()

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        records = await self._streams.each(
            lambda die: self._streams.last("dice", key_of(die)), dice
        )
        saved = [die for each in records if each and (die := unpack(each.data, Slot).after.die)]
        if not saved:
            return []
        tracker = Tracker(*self.models)
        for die in saved:
            tracker.roster.bank_of(await self.model(die.model_digest))
        tracker.roster.load(saved)
        return list(tracker.reports(detailed=detailed))

    async def model(self, digest: str) -> Model:
        return await self._catalog.model(digest)

    async def history(self, after: int) -> tuple[list[bytes], int]:
        last = await self._streams.length("events")
        records = await self._streams.read("events", after, min(HISTORY_PAGE, last - after))
        return [numbered(record, self.log) for record in records], last

    async def census(self) -> tuple[Totals, int, int]:
        totals, ledgers = Totals(), self._follower.ledgers.values()
        for ledger in ledgers:
            totals.add(ledger.totals)
        return totals, sum((await self.verdicts()).values()), sum(each.open for each in ledgers)

    async def suspects(
        self, limit: int, text: str = "", *, only_open: bool = False
    ) -> tuple[list[str], int]:
        names = self._follower.shortlist.ranked(text, only_open)
        if text and text not in names:  # Any die can be found by its whole name.
            named = await self.reports([text.encode(errors="replace").decode()[:200]])
            names += [each.die for each in named if each.decision == "open" or not only_open]
        return names[:limit], len(names)

    async def verdicts(self) -> dict[tuple[str, str], int]:
        counts: dict[tuple[str, str], int] = {}
        for ledger in self._follower.ledgers.values():
            counts |= {key: counts.get(key, 0) + count for key, count in ledger.verdicts.items()}
        return counts

    async def maintain(self, tell: Tell) -> None:
        await together(self._follower.run(tell), self._watch_nats())

    async def settle(self) -> None:
        await self._follower.save_place()

    async def _watch_nats(self) -> None:
        """Go offline soon after NATS does, and not only when a write has run out of patience."""
        lost = 0
        while lost < 4:
            await asyncio.sleep(1)
            lost = 0 if self._streams.client.is_connected else lost + 1
        raise StorageTrouble("NATS cannot be reached.")

    async def _record(self, packets: Packets) -> None:
        name = self._post.name
        try:
            self._recorded = await self._streams.swap(
                "packets", name, pack(packets), after=self._recorded
            )
        except Conflict:
            raise StorageTrouble(f"another gateway named {name} may be running.") from None

    async def _send(self, partition: int, queue: list[bytes]) -> None:
        for batch in queue:
            once = secrets.token_hex(8)
            self._unfinished[partition] = await self._streams.append(
                "batches", partition, batch, once=once
            )

    async def _on_done(self, ring: Msg) -> None:
        partition = int(ring.subject.rpartition(".")[2])
        if self._unfinished.get(partition, 0) <= int(ring.data):
            self._unfinished.pop(partition, None)
            self._finished.set()
