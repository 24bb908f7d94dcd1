"""Numbers the decisions and alerts, and finds them again by die, sort and time, at a cost that
follows the answer and not the history."""

import sqlite3
from collections.abc import Iterable, Mapping

import msgspec

from deciban.inference.arrays import NEVER
from deciban.inference.reports import Alert, Event, Report
from deciban.protocol.events import (
    DECISIONS,
    EVERYTHING,
    Cleared,
    History,
    OutboxEntry,
    Wanted,
    event_in,
    sort_of,
    stamped,
    time_of,
)

TABLE = """
CREATE TABLE history (
    number INTEGER PRIMARY KEY, payload BLOB NOT NULL, die TEXT, sort INTEGER, time REAL
);
CREATE INDEX history_by_die ON history (die, sort, number, time);
CREATE INDEX history_by_sort ON history (sort, number, time);
CREATE INDEX history_by_time ON history (sort, time);
"""
INSERT = "INSERT INTO history VALUES (?, ?, ?, ?, ?)"
Row = tuple[int, bytes, str, int, float]
FEW = 50_000
"""Up to this many events of a span of time are put in order. For more, a scan is cheaper."""


def index_keys(event: Event) -> tuple[str, int, float]:
    return event.die, sort_of(event).value, time_of(event)


def withdraws_some(events: list[Event | Cleared]) -> set[str]:
    """The dice."""
    return {each.die for each in events if isinstance(each, Alert) and each.kind == "withdrawn"}


def number_events(
    events: list[Event | Cleared],
    log: str,
    after: int,
    time: float,
    decisions: Mapping[str, Event],
) -> tuple[list[Row], list[OutboxEntry]]:
    """Stamps those of the events that have no number. Returns what the history and outbox gain.
    `decisions` has the latest earlier one of each die that `withdraws_some`."""
    latest = dict(decisions)
    rows, outbox = list[Row](), list[OutboxEntry]()
    for place, event in enumerate(events):
        if isinstance(event, Cleared) or event.number:
            outbox.append(OutboxEntry.of(event))
            continue
        number = after + len(rows) + 1
        if isinstance(event, Alert) and event.kind == "withdrawn" and event.die in latest:
            event = msgspec.structs.replace(event, withdraws=latest[event.die].id)
        event = events[place] = stamped(event, log, number, time)
        if isinstance(event, Report):
            latest[event.die] = event
        outbox.append(entry := OutboxEntry.of(event))
        rows.append((number, entry.payload, *index_keys(event)))
    return rows, outbox


class HistoryTable:
    """As of one moment. The events are gone up to the number `pruned`."""

    def __init__(self, database: sqlite3.Connection, pruned: int) -> None:
        self._database, self.pruned = database, pruned
        [(highest,)] = database.execute("SELECT max(number) FROM history")
        self.last: int = highest or pruned

    def page(self, after: int, limit: int, wanted: Wanted = EVERYTHING) -> History:
        numbers = numbers_in(self._database, wanted, range(after + 1, NEVER), limit)
        through = numbers[-1] if len(numbers) == limit else self.last
        return History(self._payloads(numbers), self.pruned + 1, self.last, through)

    def latest(self, wanted: Wanted, limit: int, before: int) -> list[Event]:
        numbers = numbers_in(self._database, wanted, range(before), limit, newest=True)
        return list(map(event_in, reversed(self._payloads(numbers))))

    def decisions_of(self, dice: Iterable[str]) -> dict[str, Event]:
        """The latest of each."""
        found = (self.latest(Wanted(die, sorts=DECISIONS), 1, NEVER) for die in dice)
        return {event.die: event for events in found for event in events}

    def _payloads(self, numbers: Iterable[int]) -> list[bytes]:
        query = "SELECT payload FROM history WHERE number IN (SELECT value FROM json_each(?))"
        rows = self._database.execute(f"{query} ORDER BY number", [str(list(numbers))])
        return [payload for (payload,) in rows]


def numbers_in(
    database: sqlite3.Connection, wanted: Wanted, span: range, limit: int, *, newest: bool = False
) -> list[int]:
    """The first of the wanted numbers in a span; or the last, last first."""
    order = f"ORDER BY number {'DESC' if newest else ''} LIMIT {limit}"
    within = f"number >= {span.start} AND number < {span.stop}"
    if wanted == EVERYTHING:
        return [
            n for (n,) in database.execute(f"SELECT number FROM history WHERE {within} {order}")
        ]
    times, numbers = "sort = :sort AND time >= :since AND time < :until", list[int]()
    for sort in wanted.sorts:
        until = float("inf") if wanted.until is None else wanted.until
        values = {"sort": sort.value, "since": wanted.since or 0, "until": until, "die": wanted.die}
        index, whose = ("sort", "") if wanted.die is None else ("die", "AND die = :die")
        if wanted.die is None and (wanted.since or wanted.until is not None):
            some = f"SELECT 1 FROM history INDEXED BY history_by_time WHERE {times} LIMIT {FEW}"
            [(count,)] = database.execute(f"SELECT count(*) FROM ({some})", values)
            index = "time" if count < FEW else index
        rows = f"history INDEXED BY history_by_{index} WHERE {times} AND {within} {whose}"
        numbers += (n for (n,) in database.execute(f"SELECT number FROM {rows} {order}", values))
    return sorted(numbers, reverse=newest)[:limit]
