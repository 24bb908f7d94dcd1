"""The engine of a gateway: it holds no dice, and stores each delivery for the partitions."""

import asyncio
import secrets
import time
from functools import partial

from deciban.cluster.batches import packed, split
from deciban.cluster.calls import ring
from deciban.cluster.follower import Follower
from deciban.cluster.records import Batch, GatewayRecord, Terms
from deciban.cluster.setup import LEASE, Setup
from deciban.cluster.streams import Conflict
from deciban.engine.delivery import Delivery
from deciban.engine.interface import Tell
from deciban.engine.queries import Queries
from deciban.engine.stalls import Stalls
from deciban.errors import InputError, StorageTrouble
from deciban.inference.models.catalogue import Catalogue
from deciban.protocol.events import OutboxEntry
from deciban.protocol.messages import Totals
from deciban.protocol.topics import overlap
from deciban.storage.log import pack, unpack
from deciban.storage.session import Packets, Shelf
from deciban.tasks import together
from deciban.tracking.outcome import Outcome

PATIENCE = 30.0


class Gateway:
    # A message seen before may have reached only some of its partitions. So it goes out again with
    # its old serial, and each partition drops what it has.
    wants_repeats = True

    def __init__(self, setup: Setup, stored: GatewayRecord, catalogue: Catalogue) -> None:
        self.session, self.follower = stored.session, Follower(setup, catalogue)
        self.former = stored.wanted or stored.session.filters
        """What it took last time. The broker may hold throws for it on those topics."""
        self.queries: Queries = self.follower.queries
        self._setup, self._streams, self._stored = setup, setup.streams, stored
        self._recorded = 0
        self._sent: dict[int, int] = {}
        self._sending, self._saving = asyncio.Lock(), asyncio.Lock()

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
        records = self._streams.all("packets", self._stored.name)
        return [unpack(record.data, Packets) async for record in records]

    async def save_session(self) -> None:
        async with self._saving:  # An earlier version must not land after a later one.
            await self._setup.save_gateway(self._stored)

    async def bookmarks(self, shelf: Shelf) -> dict[str, int]:
        record = await self._streams.last("config", shelf)
        return unpack(record.data, dict[str, int]) if record else {}

    async def save_bookmarks(self, shelf: Shelf, numbers: dict[str, int]) -> None:
        await self._streams.append("config", shelf, pack(numbers))

    def serve(self, terms: Terms, catalogue: Catalogue) -> None:
        """From now on its batches name these models."""
        self._setup.terms, self.follower.queries.served = terms, catalogue

    def is_behind(self) -> bool:
        ledgers = self.follower.queries.ledgers
        waiting = any(ledgers[number].through < sent for number, sent in self._sent.items())
        return waiting and time.monotonic() - self.follower.last_heard < 2 * LEASE

    async def submit(self, delivery: Delivery) -> Outcome:
        if delivery.packets and delivery.packets.ids:
            await self._record(delivery.packets)
        shares = split(delivery, self._blank(), len(self._setup.partitions))
        await self._send({number: batch for number, (batch, _) in shares.items()})
        delivery.requests = [
            r for r in delivery.requests if r.error or r.verb in ("history", "shortlist", "gate")
        ]
        return Outcome(totals=Totals(qos0=delivery.totals.qos0))

    async def apply(self, delivery: Delivery, tell: Tell) -> Outcome:
        if not self.follower.is_following:
            raise StorageTrouble("the gateway is not taking throws just now.")
        shares, outcome = split(delivery, self._blank(), len(self._setup.partitions)), Outcome()
        awaited, loop = self.follower.awaited, asyncio.get_running_loop()
        for batch, _ in shares.values():
            batch.ticket = secrets.token_hex(8)
            awaited[batch.ticket] = loop.create_future()
        try:
            await self._send({number: batch for number, (batch, _) in shares.items()})
            await tell(delivery, Outcome())
            async with asyncio.timeout(PATIENCE):
                for batch, places in shares.values():
                    result = await awaited[batch.ticket]
                    for refusal in result.refusals:
                        outcome.refusals.append(refusal._replace(command=places[refusal.command]))
                    outcome.resets |= {places[at]: reply for at, reply in result.resets.items()}
        except TimeoutError:
            raise StorageTrouble("that is stored, but no worker has applied it yet.") from None
        finally:
            for batch, _ in shares.values():
                del awaited[batch.ticket]
        outcome.refusals.sort(key=lambda refusal: refusal.command)
        return outcome

    async def unsent(self) -> list[OutboxEntry]:
        return await self.follower.history.unsent()

    def sent(self) -> None:
        self.follower.history.sent()

    async def maintain(self, tell: Tell, stalls: Stalls) -> None:
        forget, prune = (partial(self._cut_off, name) for name in ("forget_after", "prune_after"))
        chores = self._setup.terms.retention.chores(forget, prune, self._prune_history)
        await together(self.follower.run(tell, stalls), self._watch_nats(), *chores)

    async def _cut_off(self, name: str, before: float) -> None:
        """It goes the way of the throws, so that a die is not idle while its throws wait."""
        batch = self._blank()
        batch.cutoffs = {name: before}
        await self._send(dict.fromkeys(self._setup.partitions, batch))

    async def _prune_history(self, before: float) -> None:
        """With it go the replies to resets, and the batches that were set aside."""
        await self._cut_off("prune_history_after", before)
        await self.follower.history.prune(before)
        old = [each.seq async for each in self._streams.all("aside", "*") if each.time < before]
        await self._streams.drop("aside", max(old, default=0))

    async def _watch_nats(self) -> None:
        """Go offline soon after NATS does, and not only when a write has run out of patience."""
        lost = 0
        while lost < 4:
            await asyncio.sleep(1)
            lost = 0 if self._streams.client.is_connected else lost + 1
        raise StorageTrouble("NATS cannot be reached.")

    def _blank(self) -> Batch:
        return Batch(self._stored.name, time.time(), self._setup.rules)

    async def _record(self, packets: Packets) -> None:
        name = self._stored.name
        try:
            self._recorded = await self._streams.swap(
                "packets", name, pack(packets), after=self._recorded
            )
        except Conflict:
            raise StorageTrouble(f"another gateway named {name} may be running.") from None

    async def _send(self, batches: dict[int, Batch]) -> None:
        async def send(number: int) -> None:
            stream, key = f"log{number}", f"batch.{self._stored.name}"
            data, once = packed(batches[number]), secrets.token_hex(8)
            self._sent[number] = await self._streams.append(stream, key, data, once=once)
            await ring(self._streams, stream, key)

        async with self._sending:  # The parts of a batch must come after the batch before it.
            await self._streams.each(send, list(batches))
