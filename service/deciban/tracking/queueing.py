"""Throws that wait for their tables, so that each compiled loop takes a whole batch at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from deciban.inference.arrays import Ints
from deciban.inference.reports import Event
from deciban.protocol.parsing import timestamp
from deciban.tracking.outcome import Entry, Outcome
from deciban.tracking.table import Advance, DiceTable


class Queues:
    def __init__(self, outcome: Outcome, *, keep_rounds: bool) -> None:
        self._outcome = outcome
        self._finished = outcome.finished if keep_rounds else None
        self._entries: list[Entry] = []
        self._times: list[float | None] = []
        # By table: the place of each of its entries among them all, and that die's row.
        self._queues: defaultdict[DiceTable, tuple[list[int], list[int]]] = defaultdict(
            lambda: ([], [])
        )

    def add(self, table: DiceTable, row: int, entry: Entry, thrown_at: float | None) -> None:
        turns, rows = self._queues[table]
        turns.append(len(self._entries))
        rows.append(row)
        self._entries.append(entry)
        self._times.append(thrown_at)

    def add_counts(self, table: DiceTable, row: int, entry: Entry, thrown_at: float | None) -> None:
        self.flush()
        entry.round = int(table.next_rounds(np.array(row)))
        done = table.advance_counts(row, np.array(entry.counts), self._finished)
        done.events = [(0, _dated(event, thrown_at)) for _, event in done.events]
        self._note([entry], [entry], [done])

    def add_bulk(self, parts: Iterable["Part"], *, journalled: bool) -> None:
        """Its journal goes die by die."""
        self.flush()
        entries: list[Entry] = []
        journal: list[Entry] = []
        advances = []
        for table, rows, symbols, places in parts:
            if journalled:
                order = rows.argsort(kind="stable")
                dice, starts = np.unique(rows[order], return_index=True)
                thrown = zip(dice.tolist(), np.split(symbols[order], starts[1:]), strict=True)
                own = [
                    Entry(table.names[r], 0, table.model.digest, s.tolist(), 0) for r, s in thrown
                ]
                done, by_round = self._advance(table, own, dice)
                entries += own
                journal += chain.from_iterable(by_round.get(n, [e]) for n, e in enumerate(own))
                places = order if places is None else places[order]
            else:
                done = table.advance(rows, symbols, self._finished)
            if places is not None:
                done.events = [(int(places[place]), event) for place, event in done.events]
            advances.append(done)
        self._note(entries, journal, advances)

    def flush(self) -> None:
        """Apply what is queued, and put the tables' results back into the order of arrival."""
        entries, split, advances = self._entries, dict[int, list[Entry]](), []
        for table, (turns, rows) in self._queues.items():
            own = [entries[turn] for turn in turns]
            done, by_round = self._advance(table, own, np.array(rows))
            split |= {turns[index]: parts for index, parts in by_round.items()}
            if done.events:
                ends = np.cumsum([len(entry.symbols) for entry in own])
                whose = ends.searchsorted([place for place, _ in done.events], "right").tolist()
                done.events = [
                    (turns[index], _dated(event, self._times[turns[index]]))
                    for index, (_, event) in zip(whose, done.events, strict=True)
                ]
            advances.append(done)
        self._entries, self._times = [], []
        self._queues.clear()
        parts = (split.get(turn) or [entry] for turn, entry in enumerate(entries))
        self._note(entries, chain.from_iterable(parts) if split else entries, advances)

    def _advance(
        self, table: DiceTable, entries: list[Entry], rows: Ints
    ) -> tuple[Advance, dict[int, list[Entry]]]:
        """Gives each entry its round. One in which a round ends is also returned in parts."""
        pieces = [entry.symbols for entry in entries]
        sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
        ends, rounds = sizes.cumsum(), table.next_rounds(rows).tolist()
        symbols = np.fromiter(chain.from_iterable(pieces), np.uint16, ends[-1])
        done = table.advance(rows.repeat(sizes), symbols, self._finished)

        cuts: defaultdict[int, list[int]] = defaultdict(list)
        for place, index in zip(
            done.decided, ends.searchsorted(done.decided, "right"), strict=True
        ):
            cuts[int(index)].append(int(place + 1 - ends[index] + sizes[index]))
        moved_on, split = dict[str, int](), {}
        for index, entry in enumerate(entries):
            entry.round = moved_on.get(entry.die, rounds[index])
            if index in cuts:
                split[index] = list(_by_round(entry, cuts[index], table.model.repeat))
                moved_on[entry.die] = (entry.round + len(cuts[index])) * table.model.repeat
        return done, split

    def _note(self, taken: list[Entry], journal: Iterable[Entry], advances: list[Advance]) -> None:
        self._outcome.taken += taken
        self._outcome.journal += [entry for entry in journal if entry.round]
        self._outcome.totals.late += sum(done.late for done in advances)
        events = chain.from_iterable(done.events for done in advances)
        for _, event in sorted(events, key=lambda event: event[0]):
            self._outcome.count(event)


class Part(NamedTuple):
    """The throws of one table among some in bulk."""

    table: DiceTable
    rows: Ints
    symbols: Ints
    places: Ints | None
    """Among them all, unless these are all."""


def _dated(event: Event, time: float | None) -> Event:
    return event if time is None else msgspec.structs.replace(event, thrown_at=timestamp(time))


def _by_round(entry: Entry, cuts: list[int], repeat: bool) -> Iterator[Entry]:
    ends = [*cuts, len(entry.symbols)] if repeat else cuts
    for number, (start, stop) in enumerate(pairwise([0, *ends]), entry.round):
        if start < stop:
            symbols, seq = entry.symbols[start:stop], entry.seq and entry.seq + start
            yield msgspec.structs.replace(entry, round=number, symbols=symbols, seq=seq)
