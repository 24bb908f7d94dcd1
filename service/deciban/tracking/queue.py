"""Throws wait for their tables, so that the compiled loop takes a whole batch at once. What they
did is then told in the order in which they came."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from operator import itemgetter

import msgspec
import numpy as np

from deciban.inference.arrays import Ints, as_array
from deciban.inference.reports import Event, Report
from deciban.protocol.commands import Numbers, Tallied
from deciban.protocol.parser import timestamp
from deciban.tracking.bulk import Part, by_die, is_worth_sorting, slices_of
from deciban.tracking.journal import Entry, Thrown, numbers_in
from deciban.tracking.outcome import Outcome
from deciban.tracking.table import Advance, DiceTable
from deciban.tracking.timeline import FIRST_POINT

LONG = 200


class Waiting(msgspec.Struct, gc=False):
    """Consecutive throws of one die."""

    entry: Entry
    thrown: Thrown
    table: DiceTable
    row: int
    round: int | None
    """That of the first, unless it is late. A decision earlier in the queue may change this."""
    thrown_at: float | None
    events: tuple[tuple[int, Event], ...] = ()
    """Each with its place among the symbols."""


class Queue:
    def __init__(self, outcome: Outcome, keep_rounds: bool) -> None:
        self._outcome = outcome
        self._finished = outcome.finished if keep_rounds else None
        self._waiting: list[Waiting] = []
        self._by_table: defaultdict[DiceTable, list[Waiting]] = defaultdict(list)
        self._rows, self._noted = set[tuple[DiceTable, int]](), 0

    def add(
        self, table: DiceTable, row: int, entry: Entry, thrown: Thrown, thrown_at: float | None
    ) -> None:
        waiting = Waiting(entry, thrown, table, row, table.next_round(row), thrown_at)
        self._waiting.append(waiting)
        self._by_table[table].append(waiting)

    def add_reading(
        self, table: DiceTable, row: int, entry: Entry, counts: Ints, thrown_at: float | None
    ) -> None:
        """It is judged at once, after all that has waited."""
        self._enter(table, row, entry)
        self._outcome.taken.append(entry)
        self.tell(table.read(row, counts, self._finished), thrown_at)

    def add_block(
        self, table: DiceTable, row: int, entry: Entry, block: Tallied, thrown_at: float | None
    ) -> None:
        self._enter(table, row, msgspec.structs.replace(entry, what=block))
        self.tell(advance := table.take_block(row, block, self._finished), thrown_at)
        if block.pair in (0, len(table.pairs)):
            table.note_progress(row, thrown_at, is_a_turn=bool(advance.events))

    def holds(self, table: DiceTable, row: int) -> bool:
        """Whether throws of that die wait."""
        for each in self._waiting[self._noted :]:
            self._rows.add((each.table, each.row))
        self._noted = len(self._waiting)
        return (table, row) in self._rows

    def tell(self, advance: Advance, thrown_at: float | None) -> None:
        self._outcome.totals.late += advance.late
        for _, event in advance.events:
            self._outcome.count(_dated(event, thrown_at))

    def _enter(self, table: DiceTable, row: int, entry: Entry) -> None:
        self.flush()
        if (number := table.next_round(row)) is not None:
            entry.round = number
            self._outcome.journal.append(entry)

    def add_bulk(self, parts: Iterable[Part], *, journalled: bool) -> None:
        self.flush()
        judge = self._judge_by_die if journalled else self._judge_bulk
        events = [placed for part in parts for placed in judge(part)]
        for _, event in sorted(events, key=itemgetter(0)):
            self._outcome.count(event)

    def flush(self) -> None:
        for each in self._judge_waiting() if self._waiting else ():
            for _, event in each.events:
                self._outcome.count(_dated(event, each.thrown_at))

    def _judge_waiting(self) -> list[Waiting]:
        """Empties the queue, and writes the journal. Returns what was in it."""
        for table in self._by_table:
            self._judge(table, self._by_table[table])
        waiting, self._waiting, self._by_table = self._waiting, [], defaultdict(list)
        self._rows, self._noted = set(), 0

        journal, taken = self._outcome.journal, self._outcome.taken
        moved_on: dict[str, int | None] = {}
        for each in waiting:
            taken.append(each.entry)
            if moved_on:
                each.round = moved_on.get(each.entry.die, each.round)
            if each.events:
                journal += _by_round(each)
                moved_on[each.entry.die] = each.round
            elif each.round is not None:
                each.entry.round = each.round
                journal.append(each.entry)
        return waiting

    def _judge(self, table: DiceTable, waiting: list[Waiting]) -> None:
        """Gives each of them its `events`."""
        own_rows, symbols = [], []
        for each in waiting:
            own_rows.append(each.row)
            symbols += each.thrown.symbols
        rows = as_array(own_rows)
        if len(symbols) > len(waiting):
            rows = rows.repeat([len(each.thrown.symbols) for each in waiting])
        numbers = (
            numbers_in([each.thrown for each in waiting]) if table.model.takes_numbers else None
        )
        thrown, advance, start = as_array(symbols, "H"), Advance(), 0
        for stop, owner in _pauses(table, rows, waiting):
            self._throw(table, rows, thrown, numbers, slice(start, start := stop), advance)
            table.note_progress(owner.row, owner.thrown_at)
        self._throw(table, rows, thrown, numbers, slice(start, len(symbols)), advance)
        for each in reversed(waiting):
            if table.total(each.row) >= FIRST_POINT:
                table.note_progress(each.row, each.thrown_at)
        self._outcome.totals.late += advance.late
        if not advance.events:
            return
        starts = list(accumulate((len(each.thrown.symbols) for each in waiting), initial=0))
        found: dict[int, list[tuple[int, Event]]] = {}
        for place, event in advance.events:
            whose = bisect(starts, place) - 1
            found.setdefault(whose, []).append((place - starts[whose], event))
        for whose, events in found.items():
            waiting[whose].events = tuple(events)

    def _throw(
        self,
        table: DiceTable,
        rows: Ints,
        symbols: Ints,
        numbers: Numbers | None,
        part: slice,
        so_far: Advance,
    ) -> None:
        advance = table.throw(
            rows[part], symbols[part], self._finished, numbers and numbers.at(part)
        )
        so_far.late += advance.late
        so_far.events += [(part.start + place, event) for place, event in advance.events]

    def _judge_bulk(self, part: Part) -> Iterator[tuple[int, Event]]:
        """The events, each with its place among all the throws."""
        for start, some in slices_of(part):
            table, rows, symbols, places, numbers = by_die(some) if is_worth_sorting(some) else some
            rows, symbols = rows.astype(np.int64, copy=False), np.ascontiguousarray(symbols, "H")
            advance = table.throw(rows, symbols, self._finished, numbers)
            self._outcome.totals.late += advance.late
            for at, event in advance.events:
                place = start + (at if places is None else places.item(at))
                yield place if part.places is None else part.places.item(place), event

    def _judge_by_die(self, part: Part) -> Iterator[tuple[int, Event]]:
        """As `_judge_bulk` does, but with one entry in the journal for each die."""
        table, rows, symbols, places, numbers = by_die(part)
        assert places is not None
        dice, starts = np.unique(rows, return_index=True)
        for row, start, stop in zip(dice.tolist(), starts, [*starts[1:], len(rows)], strict=True):
            thrown = Thrown(symbols[start:stop].tolist())
            if numbers:
                values, exposures = numbers.at(slice(start, stop))
                thrown.values, thrown.exposures = values.tolist(), exposures.tolist() or None
            entry = Entry(table.names[row], table.round(row), table.model.digest, thrown, 0)
            self.add(table, row, entry, thrown, None)
        for each, start in zip(self._judge_waiting(), starts, strict=True):
            for place, event in each.events:
                yield places.item(start + place), event


def _pauses(table: DiceTable, rows: Ints, waiting: list[Waiting]) -> list[tuple[int, Waiting]]:
    """The places at which to stop for a timeline, where one die has a long run of throws."""
    if table.model.repeat or len(rows) < LONG or not (rows[LONG - 1 :] == rows[: 1 - LONG]).any():
        return []
    edges = np.flatnonzero(np.diff(rows, prepend=-1, append=-1))
    long_runs = np.flatnonzero(np.diff(edges) >= LONG).tolist()
    ends = list(accumulate(len(each.thrown.symbols) for each in waiting))
    pauses = []
    for start, stop in (edges[run : run + 2].tolist() for run in long_runs):
        step = max(FIRST_POINT, (table.total(rows.item(start)) + stop - start) // 30)
        pauses += [(at, waiting[bisect(ends, at)]) for at in range(start + step, stop, step)]
    return pauses


def _by_round(waiting: Waiting) -> Iterator[Entry]:
    """Its entry, cut after each decision and without late throws. Moves its `round` on."""
    entry, start = waiting.entry, 0

    def part(stop: int, number: int) -> Entry:
        thrown, seq = waiting.thrown.part(start, stop), entry.seq and entry.seq + start
        return msgspec.structs.replace(entry, round=number, what=thrown, seq=seq)

    for place, event in waiting.events:
        if isinstance(event, Report):
            yield part(place + 1, event.round)
            start = place + 1
            waiting.round = event.round + 1 if waiting.table.model.repeat else None
    if waiting.round is not None and start < len(waiting.thrown.symbols):
        yield part(len(waiting.thrown.symbols), waiting.round)


def _dated(event: Event, time: float | None) -> Event:
    return event if time is None else msgspec.structs.replace(event, thrown_at=timestamp(time))
