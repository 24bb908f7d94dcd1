"""The cluster's journal: what pruning has kept of old results, and then the results themselves.

JetStream drops only the start of a stream. So the rounds that must stay are first copied out of
it, to the stream `kept`, and one record then says where the journal is.
"""

import secrets
from collections.abc import AsyncIterator, Iterator

from deciban.cluster.records import Ledger, Page, Pruned, Slot, key_of, partition_of, unpack
from deciban.cluster.results import LEDGER_ROOM, pages
from deciban.cluster.setup import Setup
from deciban.errors import StorageTrouble
from deciban.inference.models.model import Model
from deciban.storage.dice import Keeper
from deciban.storage.migrations.records import entries_in
from deciban.storage.pruner import Pruner
from deciban.storage.store import Spool, pack
from deciban.tracking.journal import Entry
from deciban.tracking.tracker import Tracker

COPIED_TOGETHER = 5_000


async def copy_of_journal(
    setup: Setup, die: str | None = None
) -> tuple[list[Model], Iterator[Entry], list[Entry]]:
    """The models; the journal as it stood at one moment, from a temporary file; and epilogues."""
    while True:
        pruned, spool, dice = await setup.pruned(), Spool(), dict[str, None]()
        end = await setup.streams.length("results")
        try:
            async for _, entries in _pages(setup, pruned, end):
                spool.add(pack(own := [each for each in entries if die in (None, each.die)]))
                dice |= dict.fromkeys(each.die for each in own)
        except StorageTrouble:
            if await setup.pruned() == pruned:
                raise
        else:
            journal = (entry for page in spool for entry in unpack(page, list[Entry]))
            epilogues = await _epilogues(setup, list(dice), end)
            return await setup.models(), journal, epilogues  # Last, so that no model is missed.


async def _epilogues(setup: Setup, names: list[str], end: int) -> list[Entry]:
    """Less those of rounds that have taken throws since the result `end`."""
    streams, epilogues = setup.streams, list[Entry]()
    for start in range(0, len(names), COPIED_TOGETHER):
        tracker = await setup.tracker_of(names[start : start + COPIED_TOGETHER])
        epilogues += Keeper(tracker).epilogues(tracker)
    later = pages(streams, end, await streams.length("results"))
    moved = {die async for _, page in later for die, *_ in page.journal}
    return [each for each in epilogues if each.die not in moved]


async def prune(setup: Setup, through: int) -> None:
    """Drop the rounds that were over by a result which the gateway will never read again."""
    streams, pruned = setup.streams, await setup.pruned()
    if through > pruned.through:
        pruner = await _survey(setup, pruned, through)
        after = await streams.length("kept")
        kept: list[Entry] = []
        async for seq, entries in _pages(setup, pruned, through):
            kept += pruner.sift(entries)
            if kept and (len(kept) >= COPIED_TOGETHER or seq == through):
                await _keep(setup, kept)
                kept = []
        pruned = Pruned(through, after, await streams.length("kept"))
        await streams.append("config", "pruned", pack(pruned))
    await streams.purge("kept", through=pruned.after)
    for partition in range(setup.terms.partitions):
        last, _ = await setup.last_page(partition)  # It holds the ledger.
        await streams.purge("results", partition, through=min(pruned.through, max(last - 1, 0)))


async def _keep(setup: Setup, entries: list[Entry]) -> None:
    for part in Page(0, Ledger(), journal=entries).split(setup.room - LEDGER_ROOM):
        await setup.streams.append("kept", "all", pack(part), once=secrets.token_hex(8))


async def _survey(setup: Setup, pruned: Pruned, through: int) -> Pruner:
    """A die's key is written before its result. So where the key is ahead of the results that
    were read, the die's last round is kept as if it were open."""
    streams, pruner, latest = setup.streams, Pruner(), dict[str, int]()
    partitions = range(setup.terms.partitions)
    finished = [(await setup.last_page(each))[1].ledger.batch for each in partitions]
    async for seq, entries in _pages(setup, pruned, await streams.length("results")):
        pruner.survey(entries, old=seq <= through)
        latest |= {e.die: e.round for e in entries if seq <= through or e.die in latest}

    async def keep_if_open(name: str) -> None:
        record = await streams.last("dice", key_of(name))
        slot = unpack(record.data, Slot) if record else Slot()
        is_open = slot.batch > finished[partition_of(name, len(finished))]
        if not is_open and (die := slot.after.die) and die.begun:
            await setup.acquaint(keeper, [die])
            keeper.load([die])
            is_open = keeper.tracker.open > 0
            keeper.clear()
        if is_open:
            pruner.keep_open({name: latest[name]})

    keeper = Keeper(Tracker())
    await streams.each(keep_if_open, list(latest))
    return pruner


async def _pages(setup: Setup, pruned: Pruned, end: int) -> AsyncIterator[tuple[int, list[Entry]]]:
    """Each page's sequence among the results, or 0 if it is a kept one, and its entries."""
    streams, models, count = setup.streams, {each.digest: each for each in await setup.models()}, 0
    async for _, page in pages(streams, pruned.after, pruned.last, "kept"):
        count += 1
        yield 0, entries_in(pack(page.journal), models)
    async for seq, page in pages(streams, pruned.through, end):
        count += 1
        yield seq, entries_in(pack(page.journal), models)
    if count < pruned.last - pruned.after + end - pruned.through:
        raise StorageTrouble("a part of the journal cannot be read.")
