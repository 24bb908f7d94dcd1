"""Settles which batches are worked on together.

A die costs a read and a write each time it is touched, so a worker that finds a backlog takes
several of the partition's batches at once. It first records how far it goes: whoever must redo
the work after a crash has to redo exactly the same.
"""

import contextlib
from dataclasses import dataclass

import msgspec

from deciban.cluster.records import Page, unpack
from deciban.cluster.streams import Record, Streams
from deciban.errors import StorageTrouble
from deciban.storage.store import pack

MOST_BATCHES = 64
MOST_BYTES = 2**21


@dataclass
class Claim:
    records: list[Record]
    last: Page
    """The partition's latest page, which names the claim, and that page's sequence."""
    after: int

    @property
    def number(self) -> int:
        return self.records[-1].seq


async def claim(streams: Streams, head: Record, waiting: int, last: Page, after: int) -> Claim:
    """Take up the partition's unfinished claim, or make one of `head` and those behind it."""
    records = [head]
    if not last.claimed:
        while len(records) <= min(waiting, MOST_BATCHES) and _size(records) < MOST_BYTES:
            record = await streams.following("batches", last.partition, records[-1].seq)
            if not record or not _alike(head, record):
                break
            records.append(record)
        return await narrowed(streams, Claim(records, last, after), len(records))
    while records[-1].seq < last.claimed:
        record = await streams.following("batches", last.partition, records[-1].seq)
        if not record:
            raise StorageTrouble(f"batch {last.claimed} cannot be read.")
        records.append(record)
    return Claim(records, last, after)


async def narrowed(streams: Streams, wide: Claim, count: int) -> Claim:
    """Record a claim of only the first batches of another."""
    records = wide.records[:count]
    page = Page(wide.last.partition, wide.last.ledger, claimed=records[-1].seq)
    return Claim(
        records, page, await streams.swap("results", page.partition, pack(page), after=wide.after)
    )


def _alike(one: Record, other: Record) -> bool:
    """Whether two batches are for the same models, limit and overrides."""
    with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        these, those = (unpack(each.data, list[msgspec.Raw]) for each in (one, other))
        return (these[:1], these[4:]) == (those[:1], those[4:])
    return False


def _size(records: list[Record]) -> int:
    return sum(len(record.data) for record in records)
