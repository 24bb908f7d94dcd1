"""Throws that wait for their tables, so that each compiled loop takes a whole batch at once."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np

from deciban.inference.arrays import Ints, as_array
from deciban.inference.reports import Event
from deciban.protocol.parsing import timestamp
from deciban.tracking import sorting
from deciban.tracking.outcome import Entry, Outcome
from deciban.tracking.table import Advance, DiceTable

Waiting = tuple[Entry, int, int, float | None]
"""An entry, its turn among those of all tables, its die's row, and when it was thrown."""


class Queues:
    def __init__(self, outcome: Outcome, *, keep_rounds: bool) -> None:
        self._outcome = outcome
        self._finished = outcome.finished if keep_rounds else None
        self._entries: list[Entry] = []
        self._queues: defaultdict[DiceTable, list[Waiting]] = defaultdict(list)

    def add(self, table: DiceTable, row: int, entry: Entry, thrown_at: float | None) -> None:
        entry.round = table.next_round(row)
        self._queues[table].append((entry, len(self._entries), row, thrown_at))
        self._entries.append(entry)

    def add_counts(self, table: DiceTable, row: int, entry: Entry, thrown_at: float | None) -> None:
        self.flush()
        entry.round = table.next_round(row)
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
                queue, digest = list[Waiting](), table.model.digest
                for row, own in zip(
                    dice.tolist(), np.split(symbols[order], starts[1:]), strict=True
                ):
                    entry = Entry(table.names[row], table.next_round(row), digest, own.tolist(), 0)
                    queue.append((entry, len(queue), row, None))
                done, split = self._advance(table, queue)
                entries += (taken := [entry for entry, *_ in queue])
                journal += _in_parts(taken, split)
                places = order if places is None else places[order]
            else:
                if sorting.is_worth_it(len(rows), len(table.names), table.size):
                    rows, symbols, former = sorting.by_die(rows, symbols)
                    places = former if places is None else places[former]
                done = table.advance(rows, symbols, self._finished)
            if places is not None:
                done.events = [(int(places[place]), event) for place, event in done.events]
            advances.append(done)
        self._note(entries, journal, advances)

    def flush(self) -> None:
        """Apply what is queued, and put the tables' results back into the order of arrival."""
        if not (entries := self._entries):
            return
        split, advances = dict[int, list[Entry]](), []
        for table, queue in self._queues.items():
            done, parts = self._advance(table, queue)
            if done.events:
                split |= parts
                ends = list(accumulate(len(each[0].symbols) for each in queue))
                whose = ((queue[bisect(ends, place)], event) for place, event in done.events)
                done.events = [(turn, _dated(event, time)) for (_, turn, _, time), event in whose]
            advances.append(done)
        self._entries = []
        self._queues.clear()
        self._note(entries, _in_parts(entries, split) if split else entries, advances)

    def _advance(
        self, table: DiceTable, queue: list[Waiting]
    ) -> tuple[Advance, dict[int, list[Entry]]]:
        """An entry in which a round ends is also returned in parts, by its turn. The die's later
        entries are given their new round."""
        entries, turns, own_rows, _ = zip(*queue, strict=True)
        rows, symbols = np.array(own_rows), list[int]()
        for entry in entries:
            symbols += entry.symbols
        if len(symbols) > len(entries):
            rows = rows.repeat([len(entry.symbols) for entry in entries])
        done = table.advance(rows, as_array(symbols, "H"), self._finished)

        places, moved_on, split = done.decided[::-1], dict[str, int](), {}
        end, repeat = 0, table.model.repeat
        for turn, entry in zip(turns, entries, strict=True) if places else ():
            start, end, cuts = end, end + len(entry.symbols), []
            entry.round = moved_on.get(entry.die, entry.round)
            while places and places[-1] < end:
                cuts.append(places.pop() + 1 - start)
            if cuts:
                split[turn] = list(_by_round(entry, cuts, repeat))
                moved_on[entry.die] = (entry.round + len(cuts)) * repeat
        return done, split

    def _note(self, taken: list[Entry], journal: Iterable[Entry], advances: list[Advance]) -> None:
        self._outcome.taken += taken
        self._outcome.journal += [entry for entry in journal if entry.round]
        self._outcome.totals.late += sum(done.late for done in advances)
        events = chain.from_iterable(done.events for done in advances)
        for _, event in sorted(events, key=itemgetter(0)):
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


def _in_parts(entries: list[Entry], split: dict[int, list[Entry]]) -> Iterator[Entry]:
    return chain.from_iterable(split.get(turn) or [each] for turn, each in enumerate(entries))


def _by_round(entry: Entry, cuts: list[int], repeat: bool) -> Iterator[Entry]:
    ends = [*cuts, len(entry.symbols)] if repeat else cuts
    for number, (start, stop) in enumerate(pairwise([0, *ends]), entry.round):
        if start < stop:
            symbols, seq = entry.symbols[start:stop], entry.seq and entry.seq + start
            yield msgspec.structs.replace(entry, round=number, symbols=symbols, seq=seq)
