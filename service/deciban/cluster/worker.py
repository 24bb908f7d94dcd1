"""A cluster's worker. It holds nothing, and takes the next batch of any partition."""

import asyncio
import secrets
import socket

import msgspec
import nats.errors
import structlog
from nats.aio.msg import Msg

from deciban.cluster import results
from deciban.cluster.claims import Claim, claim, narrowed
from deciban.cluster.judgement import judge, merge
from deciban.cluster.presence import attend
from deciban.cluster.quota import allowance
from deciban.cluster.records import Batch, Page, Terms, batch_in
from deciban.cluster.setup import ACK_WAIT, Setup
from deciban.cluster.slots import Slots
from deciban.cluster.streams import Conflict, Record
from deciban.engine.stalls import Stalls
from deciban.errors import StorageTrouble
from deciban.protocol.messages import Totals
from deciban.storage.dice import Keeper
from deciban.storage.store import pack
from deciban.tasks import first, together

log = structlog.get_logger()

WORKERS_KEPT = 16


class ClusterWorker:
    def __init__(self, setup: Setup) -> None:
        self.name = f"{socket.gethostname()[:40]}-{secrets.token_hex(2)}"
        self._setup, self._streams = setup, setup.streams
        self._keepers: dict[bytes, Keeper] = {}
        self._stalls = Stalls()

    async def run(self) -> None:
        await self._keeper(self._setup.terms)
        await attend(self._streams, "worker", self.name)
        log.info("online", worker=self.name, partitions=self._setup.terms.partitions)
        await together(self._stalls.run(), *map(self._pull, range(self._setup.terms.partitions)))

    async def _pull(self, partition: int) -> None:
        stream, done = self._streams.stream("batches"), 0
        queue = await self._streams.js.pull_subscribe_bind(f"p{partition}", stream)
        while True:
            try:
                [message] = await queue.fetch(1, timeout=1)
                if message.metadata.sequence.stream > done:
                    cause = f"batch {message.metadata.sequence.stream} cannot be finished."
                    with self._stalls.watching(f"partition {partition}", cause):
                        done = await first(self._finish(partition, message), _hold(message))
                await message.ack()
            except TimeoutError:
                pass
            except asyncio.CancelledError:  # nats-py also cancels a fetch when it loses a server.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
            except (nats.errors.Error, OSError):
                await asyncio.sleep(0.25)
            except StorageTrouble as error:
                log.warning("waiting", reason=str(error), partition=partition)

    async def _finish(self, partition: int, message: Msg) -> int:
        """See to it that a batch is done, by whichever worker. Returns the last one that is."""
        head = Record(message.metadata.sequence.stream, message.data)
        first_try = message.metadata.num_delivered == 1
        while True:
            after, last = await self._setup.last_page(partition)
            if last.ledger.batch >= head.seq:
                return last.ledger.batch
            try:
                taken = await claim(self._streams, head, message.metadata.num_pending, last, after)
                await self._work(taken, first_try)
                return taken.number
            except Conflict:
                first_try = False
                await asyncio.sleep(0.01)

    async def _work(self, taken: Claim, first_try: bool) -> None:
        try:
            page, slots = await self._apply(taken, first_try)
        except (Conflict, StorageTrouble, MemoryError):
            raise
        except Exception as error:
            page, slots = await self._set_aside(taken, error), None
        workers = dict(taken.last.ledger.workers)
        workers[self.name] = workers.pop(self.name, 0) + len(taken.records)
        page.ledger.batch = taken.number
        page.ledger.workers = dict([*workers.items()][-WORKERS_KEPT:])
        await results.write(self._setup, page, taken.last, taken.after)
        if slots:
            await slots.tidy()

    async def _apply(self, taken: Claim, first_try: bool) -> tuple[Page, Slots]:
        """Any step may have been taken before, by a worker that then died. Each can be repeated."""
        setup, streams, number = self._setup, self._streams, taken.number
        slots = Slots(streams, number)
        try:
            # 1. Read the dice as they stood before these batches.
            work = merge([batch_in(each.data) for each in taken.records], taken.last)
            # Under a limit, one die that was read out of date could change what becomes of another.
            dice = await slots.read_dice(
                work.dice, any_replica=first_try and not work.head.max_dice
            )
            apart = await slots.read_sources(work.commands, dice)
            new_dice = await allowance(setup, taken.last, work, dice)

            # 2. Run the tracker.
            keeper = await self._keeper(work.head)
            await setup.acquaint(keeper, [each.die for each in dice.values() if each.die])
            judgement = judge(keeper, work, dice, apart, taken.last, new_dice)
            pack(judgement.page)  # What cannot be stored must fail before any die is written.
        except (Conflict, StorageTrouble):
            raise
        except Exception:
            if len(taken.records) > 1 and not slots.any_written:
                await narrowed(self._streams, taken, 1)  # One bad batch must not take others along.
                raise Conflict from None
            raise

        # 3. Write every die back, changed or not: only that proves that what was read was current.
        await setup.describe(keeper)
        await slots.write(dice | judgement.changed_dice, judgement.apart)

        # 4. Number the decisions and alerts.
        judgement.page.outbox = await results.number_events(
            setup, number, work.time, judgement.events
        )
        return judgement.page, slots

    async def _set_aside(self, taken: Claim, error: Exception) -> Page:
        partition, cause = taken.last.partition, f"{type(error).__name__}: {str(error)[:200]}"
        reason = f"batch {taken.number} cannot be processed, and is set aside: {cause}"
        log.error("set aside", reason=reason, partition=partition)
        for record in taken.records:
            await self._streams.append("aside", partition, record.data, once=str(record.seq))
        subject = self._streams.subject("aside", partition).encode()
        totals = Totals(losses=1)
        totals.add(taken.last.ledger.totals)
        ledger = msgspec.structs.replace(taken.last.ledger, totals=totals)
        return Page(partition, ledger, faults=[(subject, b"", reason)])

    async def _keeper(self, terms: Batch | Terms) -> Keeper:
        if (key := pack((terms.served, terms.overrides))) not in self._keepers:
            self._keepers[key] = await self._setup.keeper(terms)
            self._keepers[key].tracker.warm_up()
        return self._keepers[key]


async def _hold(message: Msg) -> int:
    """Tells the server, for ever, that a long batch is still being worked on."""
    while True:
        await asyncio.sleep(ACK_WAIT / 4)
        await message.in_progress()
