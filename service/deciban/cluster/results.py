"""Writing a batch's events and pages so that each is stored once, however often it is run."""

from collections.abc import AsyncIterator, Sequence

import msgspec

from deciban.cluster.records import Page, unpack
from deciban.cluster.setup import Setup
from deciban.cluster.streams import Record, Stream, Streams
from deciban.inference.reports import Event
from deciban.protocol.events import Cleared, OutboxEntry, event_in, stamped
from deciban.protocol.parser import timestamp
from deciban.storage.store import pack

SMALL = 16_384
LEDGER_ROOM = 2_048
"""A page is cut without its ledger, whose size differs from one worker to another."""


def numbered(record: Record, log: str) -> bytes:
    """A stored event as the bus shows it: its number is its sequence in the stream."""
    event = event_in(record.data)
    return record.data if event.id else msgspec.json.encode(stamped(event, log, record.seq))


async def number_events(
    setup: Setup, batch: int, time: float, events: Sequence[Event | Cleared]
) -> list[OutboxEntry]:
    """Give each decision and alert its number."""

    async def one(place: int) -> OutboxEntry:
        event = events[place]
        if isinstance(event, Cleared):
            return OutboxEntry.of(event)
        draft = OutboxEntry.of(msgspec.structs.replace(event, time=timestamp(time)))
        seq = await setup.streams.append("events", "all", draft.payload, once=f"{batch}.{place}")
        return draft._replace(payload=numbered(Record(seq, draft.payload), setup.terms.log))

    return await setup.streams.each(one, range(len(events)))


async def write(setup: Setup, page: Page, last: Page, after: int) -> None:
    """Store a result after the partition's `last` page, less any parts that are there already."""
    streams, partition = setup.streams, page.partition
    bare = msgspec.structs.replace(page, ledger=last.ledger, claimed=last.claimed, totals=None)
    parts = list(bare.split(setup.room - LEDGER_ROOM))
    if len(parts) > 1 or len(pack(bare)) > SMALL:  # The next worker reads the last page.
        parts.append(Page(partition, page.ledger))
    for count, part in enumerate(parts, 1):
        part.parts = count
    final = msgspec.structs.replace(
        parts.pop(), ledger=page.ledger, totals=page.totals, claimed=0, parts=0
    )
    for part in (*parts[last.parts :], final):
        after = await streams.swap("results", partition, pack(part), after=after)
    ring = str(page.ledger.batch).encode()
    await streams.patiently(lambda: streams.client.publish(f"{streams.bell}.{partition}", ring))


async def pages(
    streams: Streams, after: int, through: int | None = None, stream: Stream = "results"
) -> AsyncIterator[tuple[int, Page]]:
    """The results past a sequence, until the end of the stream."""
    window = 2
    while through is None or after < through:
        records = await streams.read(
            stream, after, min(window, through - after) if through else window
        )
        for record in records:
            after = record.seq
            yield after, unpack(record.data, Page)
        if len(records) < window:
            return
        window = min(2 * window, 32)
