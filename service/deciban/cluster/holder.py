"""A partition while one worker holds it: batches in, commits out, and questions answered."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import msgspec
import structlog

from deciban.cluster import quota
from deciban.cluster.batches import Work
from deciban.cluster.calls import answering, follow
from deciban.cluster.journal import write_pruned
from deciban.cluster.log import StreamLog
from deciban.cluster.records import Batch, Rules
from deciban.cluster.setup import Setup
from deciban.cluster.streams import MOST_BYTES, Conflict
from deciban.engine.delivery import Delivery, Excerpt
from deciban.engine.guard import Guard
from deciban.engine.partition import Partition
from deciban.engine.questions import AnyQuestion
from deciban.engine.stalls import Stalls
from deciban.errors import StorageTrouble
from deciban.protocol.commands import Action, Skip
from deciban.protocol.messages import Totals
from deciban.storage.log import Record, pack, unpack
from deciban.tasks import together
from deciban.tracking.tracker import Tracker

log = structlog.get_logger()

WORKERS_KEPT = 16
BUSY, GATHER = 4_096, 0.1
"""A small commit costs nearly as much as a large one. So after so many bytes, let more gather."""


@dataclass
class Unworkable(Exception):
    """One of some batches has broken the tracker, which must be loaded again."""

    first: int = 0
    last: int = 0
    cause: str = ""


async def hold(setup: Setup, number: int, worker: str, stalls: Stalls) -> None:
    """Returns when another worker has claimed the partition."""
    suspects = Unworkable()
    while True:
        try:
            await (stream_log := StreamLog(setup, number, worker)).load(claim=True)
            partition = await asyncio.to_thread(Partition, stream_log, Tracker())
            log.info("holding", partition=number, dice=len(partition.tracker))
            await Holder(setup, stream_log, partition, stalls, suspects).run()
        except Conflict:
            return
        except Unworkable as trouble:
            suspects = trouble
        except StorageTrouble as error:
            log.warning("waiting", reason=str(error), partition=number)
            await asyncio.sleep(1)


class Holder:
    """After any failure it is dropped, since its tracker may be ahead of its log."""

    def __init__(
        self,
        setup: Setup,
        stream_log: StreamLog,
        partition: Partition,
        stalls: Stalls,
        suspects: Unworkable,
    ) -> None:
        self._setup, self._log, self._number = setup, stream_log, stream_log.number
        self._guard, self._stalls, self._suspects = Guard(partition), stalls, suspects
        self._rules, self._is_sound, self._is_awaited = Rules([], {}, None), True, False
        self._cutoffs: asyncio.Queue[tuple[str, float]] = asyncio.Queue()
        self._replaced = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        streams, stream = self._setup.streams, f"log{self._number}"
        async with answering(streams, f"ask.{self._number}", self._answer):
            batches = follow(streams, stream, "batch.*", self._log.ledger.through, self._take)
            await together(batches, self._do_chores(), self._log.keep_tidy(), self._replaced)

    async def _answer(self, call: bytes) -> bytes | None:
        """The asker names the last commit that it knows of, and hears nothing older."""
        known, question = unpack(call, tuple[int, AnyQuestion])
        answer = await question.put_to(self._guard)
        await self._guard.get()
        if known > self._log.seq and not self._replaced.done():
            self._replaced.set_exception(Conflict())
        return pack(answer) if self._is_sound and known <= self._log.seq else None

    async def _take(self, records: list[Record]) -> None:
        cause = f"batch {records[0].seq} cannot be finished."
        with self._stalls.watching(f"partition {self._number}", cause):
            for record in records:
                if record.seq == self._suspects.first == self._suspects.last:
                    await self._set_aside(record)
                elif record.seq <= self._suspects.last:
                    await self._take_together([record])
            if others := [record for record in records if record.seq > self._suspects.last]:
                await self._take_together(others)
        if not self._is_awaited and BUSY < sum(len(each.data) for each in records) < MOST_BYTES:
            await asyncio.sleep(GATHER)

    async def _take_together(self, records: list[Record]) -> None:
        try:
            batches = [(record, unpack(record.data, Batch)) for record in records]
            for rules, alike in groupby(batches, key=lambda each: each[1].rules):
                await self._guard.during(partial(self._apply, rules, list(alike)))
        except (Conflict, StorageTrouble, MemoryError):
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error)[:200]}"
            raise Unworkable(records[0].seq, records[-1].seq, cause) from error

    async def _apply(
        self, rules: Rules, batches: list[tuple[Record, Batch]], partition: Partition
    ) -> None:
        if rules != self._rules:
            partition.tracker.serve(await self._setup.catalogue(rules))
            await asyncio.to_thread(partition.tracker.warm_up)
            self._rules = rules
        work = Work(Delivery(), [batch for _, batch in batches], self._log.ledger.serials)
        await self._commit(work, {record.key: record.seq for record, _ in batches}, partition)
        self._is_awaited = any(batch.ticket for batch in work.batches)
        for batch in work.batches:
            for cutoff in batch.cutoffs.items():
                self._cutoffs.put_nowait(cutoff)

    async def _commit(self, work: Work, taken: dict[str, int], partition: Partition) -> None:
        delivery, tracker, ledger = work.delivery, partition.tracker, self._log.ledger
        now = work.batches[-1].time if work.batches else time.time()
        partition.keeper.limit(self._rules.max_dice, await self._room_for(delivery, tracker))
        self._is_sound = False
        if delivery.is_heavy:
            outcome, commit = await asyncio.to_thread(partition.apply, delivery, now)
        else:
            outcome, commit = partition.apply(delivery, now)
        workers = dict(ledger.workers)
        workers[self._log.worker] = workers.pop(self._log.worker, 0) + len(work.batches)
        await self._log.append(
            commit,
            work.news_of(outcome),
            totals=msgspec.structs.replace(partition.totals),
            dice=len(tracker),
            open=tracker.open,
            has_forgotten=partition.keeper.has_forgotten,
            taken=ledger.taken | taken,
            serials=ledger.serials | work.serials,
            workers=dict([*workers.items()][-WORKERS_KEPT:]),
        )
        self._is_sound = True

    async def _room_for(self, delivery: Delivery, tracker: Tracker) -> int | None:
        """How many dice it may add, if there is a limit."""
        if (most := self._rules.max_dice) is None:
            return None
        thrown = {
            each.die for each in delivery.commands if not isinstance(each.what, Action | Skip)
        }
        wanted = sum(die not in tracker for die in thrown)
        return wanted and await quota.reserve(
            self._setup, self._number, self._log.seq, wanted, most
        )

    async def _set_aside(self, record: Record) -> None:
        streams, key = self._setup.streams, str(self._number)
        reason = f"batch {record.seq} cannot be processed, and is set aside: {self._suspects.cause}"
        log.error("set aside", reason=reason, partition=self._number)
        await streams.append("aside", key, record.data, once=f"{key}.{record.seq}")
        fault = Excerpt(streams.subject("aside", key).encode()), reason
        work = Work(Delivery(faults=[fault], totals=Totals(losses=1)), [], {})
        await self._guard.during(partial(self._commit, work, {record.key: record.seq}))

    async def _do_chores(self) -> None:
        while True:
            name, before = await self._cutoffs.get()
            if name == "forget_after":
                await self._forget_idle_dice(before)
            elif name == "prune_after":
                await self._prune_journal(before)
            else:
                await self._guard.get()
                self._log.forget_replies(before)

    async def _forget_idle_dice(self, before: float) -> None:
        for delivery in await self._guard.in_thread(lambda partition: partition.removals(before)):
            await self._guard.during(partial(self._commit, Work(delivery, [], {}), {}))

    async def _prune_journal(self, before: float) -> None:
        open_rounds = await self._guard.in_thread(Partition.open_rounds)
        await self._guard.get()
        self._log.is_pruning = True
        journal = await self._log.journal()
        last_page = await write_pruned(self._log, journal, before, open_rounds)
        if last_page is not None:
            covered = len(journal.tail)
            await self._guard.during(lambda _: self._log.replace_journal(last_page, covered))
        self._log.is_pruning = False
