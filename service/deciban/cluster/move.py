"""Moves state into a cluster's streams: a single worker's, or its own of an earlier format.

A move that was cut short starts again from nothing. It begins by writing the terms and then the
head of each log, so that an earlier move which is still going can neither go on nor finish.
"""

import asyncio
import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from typing import get_args

import msgspec

from deciban.cluster.batches import packed
from deciban.cluster.history import HistoryPage
from deciban.cluster.log import StreamLog
from deciban.cluster.records import (
    Batch,
    GatewayRecord,
    Ledger,
    News,
    Piece,
    Place,
    Rules,
    partition_of,
)
from deciban.cluster.setup import LEAD, LEASE, Setup
from deciban.cluster.streams import Conflict
from deciban.errors import InputError
from deciban.protocol.events import OutboxEntry
from deciban.storage.dice import Keeper
from deciban.storage.log import Commit, pack
from deciban.storage.migrations import FORMAT
from deciban.storage.old_streams import OldCluster
from deciban.storage.session import Shelf, merged
from deciban.storage.store import Store
from deciban.tasks import first
from deciban.tracking.tracker import Tracker


class Move:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._streams, self._name = setup, setup.streams, secrets.token_hex(4)
        self._logs = [StreamLog(setup, number, self._name) for number in setup.partitions]
        self._layout = self._page = self._last_event = 0

    async def begin(self, layout: int, pruned: int) -> None:
        """`layout` is the sequence of the terms that were read. Events go on from `pruned`."""
        setup, streams = self._setup, self._streams
        self._layout = await streams.swap("config", "layout", pack(setup.terms), after=layout)
        heads = await streams.each(setup.head, setup.partitions)
        page = await streams.last("history", "page")
        if (now := await streams.last("config", "layout")) and now.seq != self._layout:
            raise Conflict
        for number, (log, (seq, _)) in enumerate(zip(self._logs, heads, strict=True)):
            log.seq = seq
            await log.append_head(Ledger(dice_after=seq, journal_after=seq))
            await streams.drop(f"log{number}", seq)
        self._page, self._last_event = page.seq if page else 0, pruned
        await self._add_events([])
        await streams.drop("history", page.seq if page else 0)

    async def add(self, commits: AsyncIterator[Commit]) -> None:
        async for whole in commits:
            await self._setup.keep(whole.models, whole.schemas)
            for number, commit in self._split(whole).items():
                await self._logs[number].append(commit, News(events=commit.outbox))
            if whole.history:
                await self._add_events(
                    [OutboxEntry("", die, data) for _, data, die, *_ in whole.history]
                )

    async def finish(self, ledgers: list[dict[str, object]]) -> None:
        """The terms are stored as they now are."""
        for log, standing in zip(self._logs, ledgers, strict=True):
            await log.append(Commit(), News(), **standing)
        seq, _ = await self._setup.place()
        await self._add_events([])  # Fails if a later move has begun, and may have finished.
        await self._streams.swap("config", "lead", pack(Place(self._page)), after=seq)
        await self._streams.swap("config", "layout", pack(self._setup.terms), after=self._layout)

    async def _add_events(self, entries: list[OutboxEntry]) -> None:
        page = HistoryPage(self._last_event, self._last_event + len(entries), entries)
        self._page = await self._streams.swap("history", "page", pack(page), after=self._page)
        self._last_event = page.last

    def _split(self, whole: Commit) -> dict[int, Commit]:
        commits = defaultdict[int, Commit](lambda: Commit(whole.time))

        def commit_of(die: str) -> Commit:
            return commits[partition_of(die, len(self._logs))]

        for saved in whole.changes.saved:
            commit_of(saved.name).changes.saved.append(saved)
        for entry in whole.journal:
            commit_of(entry.die).journal.append(entry)
        for unsent in whole.outbox:
            commit_of(unsent.die).outbox.append(unsent)
        for die, sources in whole.apart.items():
            commit_of(die).apart[die] = sources
        for key, reply in whole.resets.items():
            commit_of(key[0]).resets[key] = reply
        return commits


async def move_in(setup: Setup, store: Store) -> int:
    """A single worker's state. Returns the number of dice."""
    streams, terms = setup.streams, setup.terms
    if terms.importing and terms.log != store.setting("log"):
        raise InputError("the import of another state file is unfinished. Run that one again.")
    heads = await streams.each(setup.head, setup.partitions)
    if not terms.importing and (await setup.gateways() or any(h.ledger.dice for _, h in heads)):
        raise InputError(
            "this cluster has been used. Import into a new one, before any gateway starts."
        )
    terms.importing, terms.log = True, store.setting("log")
    layout, move = await streams.last("config", "layout"), Move(setup)
    with store.history() as history:
        await move.begin(layout.seq if layout else 0, history.pruned)
    store.restore(keeper := Keeper(Tracker()))

    async def commits() -> AsyncIterator[Commit]:
        for commit in store.contents(keeper):
            yield commit

    await move.add(commits())

    # The gateway takes over the worker's session, so what the broker has queued meanwhile counts.
    remembered, session = store.packets(), store.session()
    await streams.drop("packets", await streams.last_seq("packets"))
    for packets in merged(remembered):
        await streams.append("packets", LEAD, pack(packets))
    await setup.save_gateway(GatewayRecord(LEAD, msgspec.structs.replace(session, tenure="")))
    for shelf in get_args(Shelf):
        await streams.append("config", shelf, pack(store.bookmarks(shelf)))

    dice, undecided = Counter[int](), Counter[int]()
    for page in keeper.tracker.standings():
        dice.update(partition_of(name, terms.partitions) for name in page.names)
        undecided.update(partition_of(name, terms.partitions) for name in page.open_rounds())
    shared = {
        "serials": {LEAD: session.last_serial(remembered)},
        "has_forgotten": keeper.has_forgotten,
    }
    ledgers = [shared | {"dice": dice[n], "open": undecided[n]} for n in setup.partitions]
    ledgers[0]["totals"] = store.totals()
    terms.importing = False
    await move.finish(ledgers)
    return len(keeper.tracker)


async def upgrade(setup: Setup, layout: int) -> None:
    """Raises Conflict if another member is doing it. The old streams are left as they are."""
    streams = setup.streams
    await setup.add_streams()

    async def keep_others_waiting() -> None:
        while True:
            await asyncio.sleep(LEASE / 6)
            await streams.append("leases", "upgrade", b"")

    await streams.swap("leases", "upgrade", secrets.token_bytes(8), after=0)
    await first(_upgrade(setup, layout), keep_others_waiting())


async def _upgrade(setup: Setup, layout: int) -> None:
    streams, terms, move = setup.streams, setup.terms, Move(setup)
    old = OldCluster(streams, terms.log, terms.partitions, await setup.models())
    await old.open()
    terms.format, terms.upgrading = FORMAT, True  # No earlier release starts from now on.
    await move.begin(layout, old.pruned_events)
    await move.add(old.contents())
    async for each in old.waiting():
        rules = Rules(each.served, each.overrides, each.max_dice)
        pieces = [Piece(*piece, each.seq) for piece in each.commands]
        batch = Batch("_old", each.time, rules, each.seq, pieces, totals=each.totals)
        batch.numbered = each.numbered
        await streams.append(f"log{each.partition}", "batch._old", packed(batch))
    async for seq, name, session, wanted in old.gateways():
        stored = pack(GatewayRecord(name, session, wanted))
        await streams.swap("config", f"gateway.{name}", stored, after=seq)
    terms.upgrading, terms.has_old_streams = False, True
    await move.finish(old.ledgers())
