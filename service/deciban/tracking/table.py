"""All the dice of one model, as numpy records, and the step that moves them on."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from deciban.inference.arrays import Ints, State
from deciban.inference.models.model import Model
from deciban.inference.rules.alerts import Sign, Watch
from deciban.inference.rules.base import OPEN
from deciban.inference.runs import Runs
from deciban.protocol.reports import Event, Report
from deciban.tracking import reporting

CELLS = 2**18
"""Throws times alternatives in one step: enough to hide numpy's overhead, and still in cache."""

LOT = 256
"""With `repeat`, work past a decision is thrown away, so a step looks only this far ahead."""


@dataclass
class Advance:
    """What a batch did. Places count along the batch as it was given."""

    events: list[tuple[int, Event]] = field(default_factory=list)
    finished: list[Report] = field(default_factory=list)
    """If asked for: detailed reports of the rounds that `repeat` replaced."""
    rounds: Ints | None = None
    """If asked for, by place: the round that took the symbol, or 0 if it came late."""
    late: int = 0


class DiceTable:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._watch = Watch(model.rule, model.pmfs[0])
        own = [("round", "<i8", ()), ("outcome", "<i8", ()), ("throws", "<i8", ())]
        counts = ("counts", "<i8", (model.symbol_count,))
        self.record = np.dtype([*own, counts, *self._watch.fields, *model.rule.fields], align=True)
        self.records: State = np.zeros(16, self.record)
        self.names: list[str] = []
        self.open = 0
        """How many of the dice are undecided."""
        self._free: list[int] = []
        self._step_size = max(LOT, CELLS // max(8, len(model.rule.alternatives)))
        self._reach = min(model.rule.longest_run, LOT if model.repeat else self._step_size)
        first = np.zeros(1, self.record)
        first["round"] = 1
        self._first_round = first.tobytes()
        self._bytes = self.records.view(np.uint8).data

    def add(self, name: str, saved: bytes | None = None) -> int:
        """A row for a new die, or for a saved one."""
        if self._free:
            row = self._free.pop()
            self.names[row] = name
        else:
            row = len(self.names)
            self.names.append(name)
        if row == len(self.records):
            self._grow()
        size = self.record.itemsize
        self._bytes[row * size : (row + 1) * size] = saved or self._first_round
        self.open += saved is None or self.is_open(row)
        return row

    def remove(self, row: int) -> None:
        self.open -= self.is_open(row)
        self.names[row] = ""
        self._free.append(row)

    def save(self, row: int) -> bytes:
        size = self.record.itemsize
        return self._bytes[row * size : (row + 1) * size].tobytes()

    def is_open(self, row: int) -> bool:
        return bool(self.records["outcome"][row] == OPEN)

    def round(self, row: int) -> int:
        return int(self.records["round"][row])

    def reports(self, rows: Ints | list[int], *, detailed: bool = False) -> list[Report]:
        names = [self.names[row] for row in rows]
        return reporting.reports(self.model, names, self.records.take(rows), detailed=detailed)

    def judge(self, row: int, counts: Ints) -> None:
        """Fill an unused round from a tally, and look at it once."""
        state = self.records[row : row + 1]
        state["counts"][:, : len(counts)] = state["seen"] = counts
        state["throws"] = state["total"] = counts.sum()
        state["outcome"] = self.model.rule.judge(state)
        self.open -= not self.is_open(row)

    def advance(self, rows: Ints, symbols: Ints, *, trace: bool, keep_rounds: bool) -> Advance:
        """Apply one symbol to one row for each place, in order."""
        result = Advance(rounds=np.zeros(len(rows), np.int64) if trace else None)
        order, dice, lengths = _by_die(rows, len(self.names))
        ends = lengths.cumsum()
        cursors = ends - lengths
        steps = np.minimum(lengths, self._reach).cumsum() // self._step_size
        splits = ((steps[1:] != steps[:-1]).nonzero()[0] + 1).tolist()
        for begin, end in itertools.pairwise([0, *splits, len(dice)]):
            group = np.arange(begin, end)
            while group.size:
                if self.model.repeat:
                    self._start_next_rounds(dice[group], result, keep_rounds)
                runs = Runs(symbols, np.minimum(ends[group] - cursors[group], self._reach))
                places = order.take(runs.count_from(cursors[group]))
                runs.symbols = symbols.take(places).astype(np.intp, copy=False)
                cursors[group] += self._step(dice[group], runs, places, result)
                group = group[cursors[group] < ends[group]]
        return result

    def _step(self, rows: Ints, runs: Runs, places: Ints, result: Advance) -> Ints:
        """Move some dice along their runs. Returns how far each went."""
        model, state = self.model, self.records.take(rows)
        late_before = int((state["total"] - state["throws"]).sum())
        taken = self._decide(state, runs)
        counting, counted = runs.cut(0, taken)
        tally = counted.tally(model.symbol_count)
        state["counts"][counting] += tally
        state["throws"][counting] += tally[:, : len(model.faces)].sum(axis=1)

        (decided,) = (counting & (state["outcome"] != OPEN)).nonzero()
        if decided.size:
            self.open -= decided.size
            names = [self.names[row] for row in rows[decided].tolist()]
            reports = reporting.reports(model, names, state[decided], detailed=False)
            spots = places[(runs.starts + taken - 1)[decided]]
            result.events += zip(spots.tolist(), reports, strict=True)
        if result.rounds is not None or model.repeat:
            spots = places if counted is runs else places[counted.count_from(runs.starts[counting])]
            if result.rounds is not None:
                result.rounds[spots] = counted.spread(state["round"][counting])
            if model.repeat:  # What follows a decision is left for the next round.
                runs, places = counted, spots

        for place, sign in self._watch_over(
            state, runs, places, tally if runs is counted else None
        ):
            alert = reporting.alert(model, self.names[rows[sign.die]], state[sign.die], sign)
            result.events.append((place, alert))
        result.late += int((state["total"] - state["throws"]).sum()) - late_before
        self.records.put(rows, state)
        return runs.lengths

    def _decide(self, state: State, runs: Runs) -> Ints:
        """Give the open dice to the stopping rule. Returns how many symbols each die took."""
        is_open = state["outcome"] == OPEN
        if is_open.all():
            taken, state["outcome"] = self.model.rule.advance(state, runs)
            return taken
        taken = np.zeros(len(state), np.int64)
        if is_open.any():
            part = state[is_open]
            taken[is_open] = self._decide(part, runs.cut(0, runs.lengths * is_open)[1])
            state[is_open] = part
        return taken

    def _watch_over(
        self, state: State, runs: Runs, places: Ints, tally: Ints | None
    ) -> list[tuple[int, Sign]]:
        """Give the throws, without any readings of evidence, to the alerts."""
        faces = len(self.model.faces)
        if not self.model.evidence.readings:
            signs = self._watch.advance(state, runs, runs.tally(faces) if tally is None else tally)
            return [(int(places[runs.starts[sign.die] + sign.offset]), sign) for sign in signs]
        thrown = runs.symbols < faces
        lengths = np.add.reduceat(thrown, runs.starts, dtype=np.int64)
        (dice,) = lengths.nonzero()
        if not dice.size:
            return []
        part, runs, places = state[dice], Runs(runs.symbols[thrown], lengths[dice]), places[thrown]
        signs = self._watch.advance(part, runs, runs.tally(faces))
        state[dice] = part
        return [
            (int(places[runs.starts[sign.die] + sign.offset]), replace(sign, die=dice[sign.die]))
            for sign in signs
        ]

    def _start_next_rounds(self, rows: Ints, result: Advance, keep_rounds: bool) -> None:
        rows = rows[self.records["outcome"][rows] != OPEN]
        if not rows.size:
            return
        if keep_rounds:
            result.finished += self.reports(rows, detailed=True)
        fresh = np.zeros(len(rows), self.record)
        fresh["round"] = self.records["round"][rows] + 1
        for kept in ("last_face", "streak"):  # Lots can be shorter than a telling streak.
            fresh[kept] = self.records[kept][rows]
        self.records.put(rows, fresh)
        self.open += len(rows)

    def _grow(self) -> None:
        # Resizing in place spares a second copy of a million dice.
        self._bytes.release()
        self.records.resize(len(self.records) * 9 // 8 + 16, refcheck=False)
        self._bytes = self.records.view(np.uint8).data


def _by_die(rows: Ints, known: int) -> tuple[Ints, Ints, Ints]:
    """The order that groups a batch by row, stably; then the rows, and their numbers of throws."""
    # With the place in the low bits, a plain sort is stable, and several times faster than argsort.
    bits = len(rows).bit_length()
    kind = np.uint32 if bits + known.bit_length() <= 32 else np.uint64
    keys: Ints = rows.astype(kind)
    keys <<= kind(bits)
    keys |= np.arange(len(rows), dtype=keys.dtype)
    keys.sort()
    grouped = keys >> kind(bits)
    keys &= kind((1 << bits) - 1)
    edges = np.concatenate([[0], (grouped[1:] != grouped[:-1]).nonzero()[0] + 1, [len(rows)]])
    return keys, grouped[edges[:-1]].astype(np.intp), edges[1:] - edges[:-1]
