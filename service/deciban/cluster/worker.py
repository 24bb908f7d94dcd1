"""A cluster's worker. It holds nothing, and takes the next batch of any partition."""

import asyncio
import contextlib
import secrets
import socket

import msgspec
import nats.errors
import structlog
from nats.aio.msg import Msg

from deciban.bus.running import first, together
from deciban.cluster import judging, results
from deciban.cluster.catalog import ACK_WAIT, Catalog
from deciban.cluster.records import Batch, Page, Slot, key_of, unpack
from deciban.cluster.streams import Conflict
from deciban.errors import StorageTrouble
from deciban.tracking.tracker import Tracker
from deciban.worker.store import pack

log = structlog.get_logger()

WORKERS_KEPT = 16


class ClusterWorker:
    def __init__(self, catalog: Catalog) -> None:
        self.name = f"{socket.gethostname()[:40]}-{secrets.token_hex(2)}"
        self._catalog, self._streams = catalog, catalog.streams
        self._trackers: dict[tuple[str, ...], Tracker] = {}

    async def run(self) -> None:
        log.info("online", worker=self.name, partitions=self._catalog.layout.partitions)
        await together(*map(self._pull, range(self._catalog.layout.partitions)))

    async def _pull(self, partition: int) -> None:
        queue = await self._streams.js.pull_subscribe_bind(
            f"p{partition}", self._streams.stream("batches")
        )
        while True:
            try:
                [message] = await queue.fetch(1, timeout=1)
                await first(self._work(partition, message), _hold(message))
                await message.ack()
            except TimeoutError:
                pass
            except (nats.errors.Error, OSError):
                await asyncio.sleep(0.25)
            except StorageTrouble as error:
                log.warning("waiting", reason=str(error), partition=partition)

    async def _work(self, partition: int, message: Msg) -> None:
        number = message.metadata.sequence.stream
        any_replica = message.metadata.num_delivered == 1
        while True:
            after, last = await self._catalog.last_page(partition)
            if last.ledger.batch >= number:
                return
            with contextlib.suppress(Conflict):
                try:
                    page = await self._apply(number, unpack(message.data, Batch), last, any_replica)
                except (Conflict, StorageTrouble, MemoryError):
                    raise
                except Exception as error:
                    page = await self._set_aside(number, message.data, last, error)
                workers = dict(last.ledger.workers)
                workers[self.name] = workers.pop(self.name, 0) + 1
                page.ledger.batch, page.ledger.workers = (
                    number,
                    dict([*workers.items()][-WORKERS_KEPT:]),
                )
                await results.write(self._catalog, page, last, after)
                return
            any_replica = False
            await asyncio.sleep(0.01)

    async def _apply(self, number: int, batch: Batch, last: Page, any_replica: bool) -> Page:
        """Any step may have been taken before, by a worker that then died. Each can be repeated."""
        streams, catalog = self._streams, self._catalog
        pieces = judging.unseen(batch, last.ledger)
        names = list(dict.fromkeys(piece.command.die for piece in pieces if piece.command))

        # 1. Read the dice as they stood before this batch.
        records = await asyncio.gather(
            *(streams.last("dice", key_of(name), any_replica=any_replica) for name in names)
        )
        revisions = {
            name: record.seq if record else 0 for name, record in zip(names, records, strict=True)
        }
        slots = {
            name: unpack(record.data, Slot) if record else Slot()
            for name, record in zip(names, records, strict=True)
        }
        if any(slot.batch > number for slot in slots.values()):
            raise Conflict
        dice = {
            name: slot.before if slot.batch == number else slot.after
            for name, slot in slots.items()
        }

        # 2. Run the tracker.
        tracker = await self._tracker(batch.served)
        for digest in {each.die.model_digest for each in dice.values() if each.die}:
            tracker.roster.bank_of(await catalog.model(digest))
        judgement = judging.judge(tracker, batch, pieces, dice, last)
        for model in judging.models_of(tracker):
            await catalog.keep(model)

        # 3. Write every die back, changed or not: only that proves that what was read was current.
        await asyncio.gather(
            *(
                streams.swap(
                    "dice",
                    key_of(name),
                    pack(Slot(number, judgement.standings.get(name, before), before)),
                    after=revisions[name],
                )
                for name, before in dice.items()
                if slots[name].batch != number
            )
        )

        # 4. Number the decisions and alerts.
        judgement.page.letters = await results.post(catalog, number, batch.time, judgement.events)
        return judgement.page

    async def _set_aside(self, number: int, batch: bytes, last: Page, error: Exception) -> Page:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        reason = f"batch {number} cannot be processed, and is set aside: {cause}"
        log.error("set aside", reason=reason, partition=last.partition)
        await self._streams.append("aside", last.partition, batch, once=str(number))
        subject = self._streams.subject("aside", last.partition).encode()
        return Page(
            last.partition, msgspec.structs.replace(last.ledger), faults=[(subject, b"", reason)]
        )

    async def _tracker(self, served: list[str]) -> Tracker:
        if tuple(served) not in self._trackers:
            models = [await self._catalog.model(digest) for digest in served]
            self._trackers[tuple(served)] = Tracker(*models)
        return self._trackers[tuple(served)]


async def _hold(message: Msg) -> None:
    """Tells the server that a long batch is still being worked on."""
    while True:
        await asyncio.sleep(ACK_WAIT / 4)
        await message.in_progress()
