"""All the dice of one model: their records and their extras, whatever the model takes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Field, Floats, Ints, State
from deciban.inference.driver import NEEDS_ROUND, NEEDS_WATCH, OPEN
from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Raised, Report
from deciban.inference.watches import alerts
from deciban.inference.watches.base import Findings
from deciban.protocol.commands import Epilogue, Numbers, Tallied
from deciban.tracking.extras import Extras, Senders
from deciban.tracking.records import Records
from deciban.tracking.tail import Snapshot, Tail
from deciban.tracking.timeline import FIRST_POINT, MOST_SYMBOLS, Timeline

Over = tuple[str, bytes, Extras | None]
"""A die's name, and the record and extras of a round that `repeat` has replaced."""
Finished = list[Report] | None
"""Where such rounds go, if they are wanted."""


class Advance(msgspec.Struct, gc=False):
    """What some throws did."""

    events: list[tuple[int, Event]] = []
    """Each with its throw's place. A decision comes before an alert of the same throw."""
    late: int = 0


class Columns:
    """Python reads and writes these several times faster than it does arrays."""

    def __init__(self, state: State) -> None:
        self.numbers, self.endings = state["round"].data, state["ending"].data
        self.lots, self.flagged_lots = (each.data for each in state["earlier"].T)
        self.totals, self.seen = state["total"].data, state["seen"]
        self.last_faces, self.streaks = state["last_face"].data, state["streak"].data


class DiceTable(ABC):
    watches: Records | None = None
    """If they are kept apart from the dice's records."""
    pairs: "Sequence[DiceTable]" = ()
    """With many arms: a table for each comparison, in which each die has the same row."""

    def __init__(self, model: Model, own: Sequence[Field] = ()) -> None:
        self.model = model
        fields = [
            Field("round", initial=1),
            Field("earlier", shape=(2,)),  # The rounds that `repeat` has replaced; flagged ones.
            *model.fields,
            *alerts.alert_fields(model.rule.sample.symbols),
            *own,
        ]
        self.records = Records(fields, self._drop_views)
        self.names: list[str] = []
        """By row. One that is free has none."""
        self.extras: dict[int, Extras] = {}
        """By row, for the dice that have any."""
        self.timelines: dict[int, Timeline] = {}
        """Likewise."""
        self._has_timelines = not model.repeat and model.rule.sample.symbols <= MOST_SYMBOLS
        self.open = 0
        """How many of the dice are undecided."""

    # Dice come and go.

    def add(self, name: str) -> int:
        row = self.records.add()
        self._enrol([name], [row])
        self.open += 1
        return row

    def load(self, names: Sequence[str], saved: bytes) -> list[int]:
        """Rows for dice whose records come end to end."""
        rows = self.records.add_all(saved)
        self._enrol(names, rows)
        self.open += int((self.records.state["ending"][rows] == OPEN).sum())
        return rows

    def remove(self, row: int) -> None:
        self.open -= self.is_open(row)
        self._end_watch(row)
        self.records.remove(row)
        self.extras.pop(row, None)
        self.timelines.pop(row, None)
        self.names[row] = ""

    def extras_of(self, row: int) -> Extras:
        return self.extras.get(row) or self.extras.setdefault(row, Extras())

    def saved_watch(self, row: int) -> bytes:
        return b""

    def load_watch(self, row: int, saved: bytes) -> None:
        raise NotImplementedError

    def is_fresh(self, row: int) -> bool:
        return row not in self.extras and self.records.read(row) == self.records.fresh

    def snapshot(self, row: int) -> Snapshot:
        extras = msgspec.msgpack.encode(self.extras[row]) if row in self.extras else b""
        pairs = tuple(each.snapshot(row) for each in self.pairs)
        return Snapshot(self.records.read(row), self.saved_watch(row), extras, pairs)

    def snapshot_after(self, base: Snapshot | None, tail: Tail) -> Snapshot:
        """Where a die would stand."""
        spare = self._spare
        row = spare.add("")
        if base:
            spare.put_back(row, base)
        symbols = np.frombuffer(tail.symbols, np.uint16).copy()
        numbers = tail.numbers() if self.model.takes_numbers else None
        spare.throw(np.full(len(tail), row), symbols, None, numbers)
        after = spare.snapshot(row)
        spare.remove(row)
        return after

    def put_back(self, row: int, snapshot: Snapshot) -> None:
        """What is known of its senders stays as it is."""
        self.open -= self.is_open(row)
        self._end_watch(row)
        self.records.write(row, snapshot.record)
        self.open += self.is_open(row)
        if snapshot.watch:
            self.load_watch(row, snapshot.watch)
        present = self.extras.pop(row, None)
        if snapshot.extras:
            self.extras[row] = msgspec.msgpack.decode(snapshot.extras, type=Extras)
        if present and present.senders != Senders():
            self.extras_of(row).senders = present.senders
        if row in self.timelines:
            self.timelines[row] = self.timelines[row].up_to(self.total(row))
        for pair, own in zip(self.pairs, snapshot.pairs, strict=True):
            pair.put_back(row, own)

    def note_progress(self, row: int, time: float | None, *, is_a_turn: bool = False) -> None:
        """For the chart over time. Most dice end too soon to have one."""
        total, timeline = self._columns.totals[row], self.timelines.get(row)
        is_due = total >= FIRST_POINT if timeline is None else total >= timeline.due or is_a_turn
        if is_due and self._has_timelines:
            self.timelines[row] = (timeline or Timeline()).then((total, time, self.levels(row)))

    def levels(self, row: int) -> list[float]:
        """Running sums, for a timeline: here, the counts by symbol."""
        levels: list[float] = self._columns.seen[row].tolist()
        return levels

    def percentiles(self, row: int) -> list[list[float]]:
        """By arm, if it keeps them."""
        return []

    # Where they stand.

    def total(self, row: int) -> int:
        """With its late throws."""
        return self._columns.totals[row]

    def is_open(self, row: int) -> bool:
        return self._columns.endings[row] == OPEN

    def round(self, row: int) -> int:
        return self._columns.numbers[row]

    def next_round(self, row: int) -> int | None:
        """The one that the die's next throw would count in, unless it would be late."""
        columns = self._columns
        if columns.endings[row] == OPEN:
            return columns.numbers[row]
        return columns.numbers[row] + 1 if self.model.repeat else None

    def comparisons_of(self, arm: int) -> "list[tuple[int, DiceTable]]":
        """The tables that judge an arm's blocks, each with its `Tallied.pair`."""
        return [(0, self)]

    @abstractmethod
    def log_odds(self, rows: Sequence[int]) -> Floats: ...

    @abstractmethod
    def log_odds_now(self, row: int) -> float:
        """Over all its throws."""

    @abstractmethod
    def log_evidence(self, rows: Sequence[int]) -> Floats:
        """The e-values that they are off, over all their throws. Where a verdict would be held
        back there is none, and so minus infinity."""

    @abstractmethod
    def report(self, row: int) -> Report: ...

    @abstractmethod
    def detailed_reports(self, rows: Sequence[int]) -> list[Report]: ...

    @abstractmethod
    def epilogue(self, row: int) -> Epilogue | None: ...

    # What moves them on.

    @abstractmethod
    def throw(
        self, rows: Ints, symbols: Ints, finished: Finished, numbers: Numbers | None = None
    ) -> Advance:
        """Give each symbol to the die in its row, in order. The types are those of NO_THROWS."""

    def throw_one(self, row: int, symbol: int) -> None:
        """Of a model with faces, and without `repeat`."""
        self.throw(np.array([row]), np.array([symbol], np.uint16), None)
        self.note_progress(row, None)

    @abstractmethod
    def take_block(self, row: int, block: Tallied, finished: Finished) -> Advance: ...

    @abstractmethod
    def close(self, row: int, *, ends_round: bool) -> Advance:
        """One last look, with nothing more to wait for."""

    @abstractmethod
    def restore(self, row: int, epilogue: Epilogue) -> None:
        """Give a die what its journal lacks."""

    @abstractmethod
    def warm_up(self) -> None:
        """Compile the loops now, and not while a throw waits."""

    def read(self, row: int, counts: Ints, finished: Finished) -> Advance:
        """Give a die a reading of evidence."""
        raise InputError(f"{self.model.name} takes no evidence.")

    def renew(self, row: int, finished: Finished) -> None:
        """Under `repeat`, start the next round if this one is over."""
        if self.model.repeat and not self.is_open(row):
            replaced = self._start_next_round(row)
            if finished is not None:
                finished += self._reports_of([replaced])

    def end(self, row: int, ending: int) -> Report:
        die = self.records.state[row]
        if ending > 0 and (die["turned"] or row in self.extras):
            # The watch of an open round gives way to that of a finding.
            die["ending"], extras = OPEN, self.extras_of(row)
            extras.alerts += [each for each in alerts.raised(die) if each.kind in alerts.TURNS]
            extras.further = type(extras.further)()
            alerts.forget_turns(die)
            self._end_watch(row)
        die["ending"] = ending
        self.open -= 1
        return self.report(row)

    def raise_alert(self, row: int, findings: Findings) -> Alert:
        """One that the die's record does not hold."""
        alert, raised = self._alert(row, findings), self.extras_of(row).alerts
        raised.append(Raised(alert.kind, alert.throw))
        turns = [each for each in raised if each.kind in alerts.TURNS]
        if len(turns) > alerts.TURNS_KEPT:
            raised.remove(turns[0])
        return alert

    def _drive(
        self, run: Callable[[int], tuple[int, int, int]], rows: Ints, finished: Finished
    ) -> Advance:
        """Go on with a compiled loop from each of its pauses, until it has had all the throws."""
        advance, place, replaced = Advance(), 0, []
        while place < len(rows):
            place, why, late = run(place)
            advance.late += late
            if not why:
                break
            row = rows.item(place)
            if why == NEEDS_ROUND:
                replaced.append(self._start_next_round(row))
            elif why == NEEDS_WATCH:
                self.begin_watch(row)
            else:
                advance.events += [(place, event) for event in self._events(row, why)]
                place += 1
                goes_on = self.model.repeat and place < len(rows) and rows.item(place) == row
                if goes_on and not self.is_open(row):  # This spares the loop another pause.
                    replaced.append(self._start_next_round(row))
        if replaced and finished is not None:
            finished += self._reports_of(replaced)
        return advance

    def _events(self, row: int, why: int) -> list[Event]:
        """Of a pause after a throw."""
        raise NotImplementedError

    def _reports_of(self, rounds: Sequence[Over]) -> list[Report]:
        """Detailed ones, from a table of their own."""
        names, saved, extras = zip(*rounds, strict=True)
        spare = self._spare
        rows = spare.load(names, b"".join(saved))
        spare.extras = {row: each for row, each in zip(rows, extras, strict=True) if each}
        reports = spare.detailed_reports(rows)
        for row in rows:
            spare.remove(row)
        return reports

    @cached_property
    def _spare(self) -> "DiceTable":
        return type(self)(self.model)

    def begin_watch(self, row: int) -> None:  # noqa: B027
        """For watches that are kept apart."""

    def _end_watch(self, row: int) -> None:  # noqa: B027
        pass

    def _alert(self, row: int, findings: Findings) -> Alert:
        throw, name = int(self.records.state["total"][row]), self.names[row]
        return Alert(
            die=name, round=self.round(row), model=self.model.name, throw=throw, **findings
        )

    def _with_alerts(self, report: Report, row: int, **fields: Any) -> Report:
        """Those of its record and of its extras, and any further fields."""
        extras = self.extras.get(row)
        raised = [*(extras.alerts if extras else ()), *alerts.raised(self.records.state[row])]
        raised.sort(key=lambda each: each.throw)
        return msgspec.structs.replace(report, alerts=raised, **fields)

    def _start_next_round(self, row: int) -> Over:
        columns, over = self._columns, self.records.read(row)
        number, lots = columns.numbers[row] + 1, columns.lots[row] + 1
        flagged = columns.flagged_lots[row] + (columns.endings[row] > 0)
        # A lot can be shorter than a telling streak, so that carries over.
        last_face, streak = columns.last_faces[row], columns.streaks[row]
        self.records.write(row, self.records.fresh)
        columns.numbers[row], columns.lots[row], columns.flagged_lots[row] = number, lots, flagged
        columns.last_faces[row], columns.streaks[row] = last_face, streak
        self.open += 1
        if extras := self.extras.get(row):
            self._end_watch(row)
            self.extras[row] = Extras(extras.senders)
            extras.senders = Senders()
        return self.names[row], over, extras

    def _enrol(self, names: Iterable[str], rows: Iterable[int]) -> None:
        self.names += [""] * (len(self.records.state) - len(self.names))
        for name, row in zip(names, rows, strict=True):
            self.names[row] = name

    @cached_property
    def _columns(self) -> Columns:
        return Columns(self.records.state)

    def _drop_views(self) -> None:
        """All that points into the records must be made again when they move."""
        for name in ("_columns", "_views"):
            vars(self).pop(name, None)
