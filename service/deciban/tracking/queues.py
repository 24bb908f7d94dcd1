"""Throws that wait for their banks, so that numpy can take a whole batch at once."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import msgspec
import numpy as np

from deciban.inference.arrays import Ints
from deciban.protocol.reports import Alert, Event, Report
from deciban.tracking.outcome import Entry, Outcome
from deciban.tracking.table import DiceTable


class _Queue:
    """One bank's journal entries, each with its die's row and its turn among all the entries."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.rows: list[int] = []
        self.turns: list[int] = []


class Queues:
    def __init__(self, outcome: Outcome, finished: list[Report] | None) -> None:
        self._outcome, self._finished = outcome, finished
        self._queues: defaultdict[DiceTable, _Queue] = defaultdict(_Queue)
        self._turn = 0

    def add(self, table: DiceTable, row: int, entry: Entry) -> None:
        """The entry's round is filled in when it is applied."""
        queue = self._queues[table]
        queue.entries.append(entry)
        queue.rows.append(row)
        queue.turns.append(self._turn)
        self._turn += 1

    def flush(self) -> None:
        """Apply what is queued, and put the banks' results back into the order of arrival."""
        events: list[tuple[int, int, Event]] = []
        journal: list[tuple[int, Entry]] = []
        for table, queue in self._queues.items():
            pieces = [entry.symbols for entry in queue.entries]
            sizes = np.fromiter(map(len, pieces), np.intp, len(pieces))
            ends = sizes.cumsum()
            symbols = np.fromiter(chain.from_iterable(pieces), np.uint16, ends[-1])
            rows = np.array(queue.rows).repeat(sizes)
            done = table.advance(rows, symbols, trace=True, keep_rounds=self._finished is not None)
            assert done.rounds is not None
            journal += _journal(queue, done.rounds, ends - sizes, ends)
            for place, event in done.events:
                events.append((queue.turns[ends.searchsorted(place, side="right")], place, event))
            self._outcome.totals.late += done.late
            if self._finished is not None:
                self._finished += done.finished
        if len(self._queues) > 1:
            journal.sort(key=lambda item: item[0])
        self._queues.clear()
        self._outcome.journal += [entry for _, entry in journal]
        for *_, event in sorted(events, key=lambda item: item[:2]):
            self._count(event)
            self._outcome.events.append(event)

    def _count(self, event: Event) -> None:
        totals = self._outcome.totals
        if isinstance(event, Alert):
            totals.alerts += 1
        else:
            totals.accepted += event.decision == "accept"
            totals.rejected += event.decision == "reject"
            totals.inconclusive += event.decision == "inconclusive"


def _journal(queue: _Queue, rounds: Ints, starts: Ints, ends: Ints) -> Iterator[tuple[int, Entry]]:
    """The queue's entries with their rounds: split where a round ends, and without late throws."""
    firsts, lasts = rounds[starts].tolist(), rounds[ends - 1].tolist()
    for index, (turn, entry) in enumerate(zip(queue.turns, queue.entries, strict=True)):
        if firsts[index] == lasts[index]:
            entry.round = firsts[index]
            if entry.round:
                yield turn, entry
            continue
        own = rounds[starts[index] : ends[index]]
        for number, start, size in zip(
            *(column.tolist() for column in np.unique(own, return_index=True, return_counts=True)),
            strict=True,
        ):
            if number:
                part = entry.symbols[start : start + size]
                seq = entry.seq and entry.seq + start
                yield turn, msgspec.structs.replace(entry, round=number, symbols=part, seq=seq)
