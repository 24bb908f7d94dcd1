"""Exporting the partitions' journals, and pruning one."""

import asyncio
import heapq
from collections.abc import Iterator, Mapping
from operator import itemgetter

from deciban.cluster.log import PAGE_BYTES, Journal, Sheet, StreamLog
from deciban.cluster.records import partition_of
from deciban.cluster.setup import Setup
from deciban.errors import StorageTrouble
from deciban.inference.models.model import Model
from deciban.storage.dice import Keeper
from deciban.storage.log import unpack
from deciban.storage.pruner import Pages, pruned_pages
from deciban.tracking.journal import Entry
from deciban.tracking.tracker import Tracker

TRIES = 5


async def copy_of_journal(
    setup: Setup, die: str | None = None
) -> tuple[list[Model], Iterator[Entry], list[Entry]]:
    """The models; the journal, from temporary files; and the epilogues. It needs no worker."""
    journals, epilogues = list[Journal](), list[Entry]()
    for number in setup.partitions if die is None else [partition_of(die, len(setup.partitions))]:
        log, journal = await _copy(setup, number)
        log.restore(keeper := Keeper(Tracker()))
        journals.append(journal)
        epilogues += keeper.epilogues(keeper.tracker)
    sheets = heapq.merge(*journals, key=itemgetter(0))
    entries = (entry for _, packed in sheets for entry in unpack(packed, list[Entry]))
    return await setup.models(), (each for each in entries if die in (None, each.die)), epilogues


async def _copy(setup: Setup, number: int, tries: int = TRIES) -> tuple[StreamLog, Journal]:
    log = StreamLog(setup, number)
    try:
        await log.load(claim=False)
        return log, await log.journal()
    except StorageTrouble:  # Its worker may have dropped what was being read.
        if tries == 1:
            raise
        return await _copy(setup, number, tries - 1)


async def write_pruned(
    log: StreamLog, journal: Journal, before: float, open_rounds: Mapping[str, int]
) -> int | None:
    """If any round may go, writes the rest anew. Gives the last of the new pages."""

    def pages() -> Pages:
        for place, (time, packed) in enumerate(journal, 1):
            yield place, time, unpack(packed, list[Entry])

    changed = await asyncio.to_thread(pruned_pages, pages, before, open_rounds)
    if not changed:
        return None
    last_page, sheets, size = 0, list[Sheet](), 0
    for place, (time, packed) in enumerate(journal, 1):
        if left := changed.get(place, packed):
            sheets.append((time, left))
            size += len(left)
        if size > PAGE_BYTES:
            last_page, sheets, size = await log.add_page(last_page, sheets), [], 0
    return await log.add_page(last_page, sheets)
