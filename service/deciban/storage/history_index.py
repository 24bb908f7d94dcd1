"""Finds events by die, sort and time, at a cost that follows the answer and not the history."""

import sqlite3

from deciban.inference.reports import Event
from deciban.protocol.events import EVERYTHING, Wanted, sort_of, time_of

COLUMNS = "die TEXT", "sort INTEGER", "time REAL"
"""Of a table `history`, whose key is `number`."""
INDEXES = """
CREATE INDEX history_by_die ON history (die, sort, number, time);
CREATE INDEX history_by_sort ON history (sort, number, time);
CREATE INDEX history_by_time ON history (sort, time);
"""
FEW = 50_000
"""Up to this many events of a span of time are put in order. For more, a scan is cheaper."""


def index_keys(event: Event) -> tuple[str, int, float]:
    return event.die, sort_of(event).value, time_of(event)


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
