"""The engine of a gateway: it holds no dice, and hands everything to JetStream."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Sequence
from typing import Self

from nats.aio.msg import Msg

from deciban.bus.codec import Message
from deciban.bus.inbox import BATCH_MESSAGES
from deciban.bus.running import together
from deciban.cluster.batching import batches
from deciban.cluster.chores import Chores
from deciban.cluster.follower import Follower
from deciban.cluster.presence import attend, roll_call
from deciban.cluster.records import Post, Slot, Stored, key_of, name_in, unpack
from deciban.cluster.results import numbered
from deciban.cluster.setup import ACK_WAIT, Setup
from deciban.cluster.streams import Conflict
from deciban.errors import InputError, ServiceError, StorageTrouble
from deciban.inference.models.model import Model
from deciban.protocol.reports import Report, SentFile, Totals
from deciban.protocol.topics import overlap
from deciban.storage.store import Letter, pack
from deciban.tracking.outcome import Outcome
from deciban.tracking.sources import sent_files
from deciban.tracking.tracker import Tracker
from deciban.worker.engine import HISTORY_PAGE, History, Tell
from deciban.worker.intake import Delivery
from deciban.worker.redelivery import Packets
from deciban.worker.session import Session

GATHER = 0.1
LEAD = "main"
"""The name of the gateway that takes requests and publishes."""


class Gateway:
    def __init__(self, setup: Setup, post: Post, models: Sequence[Model]) -> None:
        self.session, self.log, self.models = post.session, setup.terms.log, models
        self.former = post.wanted or post.session.filters
        """What it took last time. The broker may hold throws for it on those topics."""
        self._setup, self._streams, self._post = setup, setup.streams, post
        self._follower = Follower(setup)
        self._recorded = self._serial = self._taken = 0
        self._unfinished: dict[int, int] = {}
        self._sent: dict[int, int] = {}
        self._finished, self._saving = asyncio.Event(), asyncio.Lock()
        self._last_done = 0.0

    @classmethod
    async def open(cls, setup: Setup, name: str) -> Self:
        if name in await roll_call(setup.streams, "gateway"):
            raise ServiceError(f"another gateway named {name} is running. Stop it, or give --name.")
        await attend(setup.streams, "gateway", name)
        post = await setup.post(name) or Post(name, Session.new())
        gateway = cls(setup, post, await setup.served())
        await setup.streams.client.subscribe(f"{setup.streams.bell}.*", cb=gateway._on_done)
        if name == LEAD:
            await gateway._follower.start()
        return gateway

    async def claim(self, wanted: list[str]) -> None:
        """Take some topics. Two gateways on one topic would count its throws twice."""
        for other in await self._setup.posts():
            for theirs in other.wanted if other.name != self._post.name else ():
                if ours := next((each for each in wanted if overlap(each, theirs)), None):
                    raise InputError(
                        f"{ours} overlaps {theirs}, which the gateway {other.name} takes. Narrow "
                        f"one with --topic, or stop it and run: deciban cluster retire {other.name}"
                    )
        self._post.wanted, self._post.retired = wanted, False

    async def recover(self) -> None:
        # What a failed commit left unrecorded was not sent on, so JetStream's record is the truth.
        last = await self._streams.last("packets", self._post.name)
        self._recorded = last.seq if last else 0
        await self.save_session()

    async def packets(self) -> list[Packets]:
        records = await self._streams.all("packets", self._post.name)
        return [unpack(record.data, Packets) for record in records]

    async def save_session(self) -> None:
        async with self._saving:  # An earlier version must not land after a later one.
            await self._setup.save_post(self._post)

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

    def sift(self, messages: list[Message]) -> list[Message]:
        # A message seen before may have reached only some of its partitions. So it goes out again
        # with its old serial, and each partition drops what it has.
        self._taken = len(messages)
        self._serial = max(message.serial for message in messages)
        return messages

    async def commit(self, delivery: Delivery) -> Outcome:
        if delivery.packets and delivery.packets.ids:
            await self._record(delivery.packets)
        serial = self._serial if delivery.packets else 0
        cut = batches(delivery, self._setup.terms, self._post.name, time.time(), serial)
        await together(*(self._send(partition, queue) for partition, queue in cut.items()))
        delivery.requests = [r for r in delivery.requests if r.error or r.verb == "history"]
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
            tracker.roster.table_of(await self.model(die.model_digest))
        tracker.roster.load(saved)
        return list(tracker.reports(detailed=detailed))

    async def model(self, digest: str) -> Model:
        return await self._setup.model(digest)

    async def files(self, die: str) -> list[SentFile]:
        record = await self._streams.last("dice", key_of(die))
        stored = unpack(record.data, Slot).after if record else Stored()
        records = await self._streams.all("dice", f"{key_of(die)}.{stored.life}.file.*")
        apart = {name_in(each.subject): unpack(each.data, Slot).after.seen for each in records}
        return list(sent_files(stored.die.sources if stored.die else b"", apart))

    async def history(self, after: int, limit: int = HISTORY_PAGE) -> History:
        first, last = await self._streams.span("events")
        after = max(after, first - 1)
        records = await self._streams.read("events", after, min(limit, last - after))
        return History([numbered(record, self.log) for record in records], first, last)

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
        chores = Chores(self._setup, self._follower, self.commit)
        await together(self._follower.run(tell), self._watch_nats(), chores.run())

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
            seq = await self._streams.append("batches", partition, batch, once=once)
            self._unfinished[partition] = self._sent[partition] = seq

    async def _on_done(self, ring: Msg) -> None:
        self._last_done = time.monotonic()
        partition = int(ring.subject.rpartition(".")[2])
        if self._unfinished.get(partition, 0) <= int(ring.data):
            self._unfinished.pop(partition, None)
            self._finished.set()
