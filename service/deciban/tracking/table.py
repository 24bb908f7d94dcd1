"""All the dice of one model: their records, their watches, and the loop that moves them on."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import msgspec
import numpy as np

from deciban.inference.arrays import NO_THROWS, Field, Floats, Ints, as_index
from deciban.inference.compiler import Compiled
from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Report
from deciban.inference.rules.driver import OPEN, Rounds, tally_each, weigh_each
from deciban.inference.watches import alerts
from deciban.inference.watches.base import Findings, WatchLoop
from deciban.protocol.commands import Epilogue
from deciban.tracking.records import Records
from deciban.tracking.reporter import Reporter

NO_WATCH = -1

# Why the loop has paused at a throw. The last two come before it is taken.
DECIDED, ALERTED, TURN_DUE, NEEDS_ROUND, NEEDS_WATCH = 1, 2, 4, 8, 16


class Advance(msgspec.Struct, gc=False):
    """What some throws did."""

    events: list[tuple[int, Event]] = []
    """Each with its throw's place. A decision comes before an alert of the same throw."""
    late: int = 0


class DiceTable:
    """A decided die has a watch only from its first late throw on."""

    def __init__(self, model: Model) -> None:
        self.model = model
        fields = [
            Field("round", initial=1),
            Field("earlier", shape=(2,)),  # The rounds that `repeat` has replaced; flagged ones.
            *model.fields,
            *alerts.alert_fields(model.rule.sample.symbols),
        ]
        self.records = Records(fields, self._drop_views)
        self.watch = model.rule.watch(model.watch.false_alarm_every)
        self.watches = Records(self.watch.fields, self._drop_views)
        self.slots = np.empty(0, np.int64)
        """By row: the die's row in `watches`."""
        self.names: list[str] = []
        """By row. One that is free has none."""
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
        if self.slots.item(row) != NO_WATCH:
            self.watches.remove(self.slots.item(row))
        self.records.remove(row)
        self.names[row], self.slots[row] = "", NO_WATCH

    def saved_watch(self, row: int) -> bytes:
        slot = self.slots.item(row)
        return b"" if slot == NO_WATCH else self.watches.read(slot)

    def load_watch(self, row: int, saved: bytes) -> None:
        [self.slots[row]] = self.watches.add_all(saved)

    # Where they stand.

    def is_open(self, row: int) -> bool:
        return self._views.endings[row] == OPEN

    def round(self, row: int) -> int:
        return self._views.numbers[row]

    def next_round(self, row: int) -> int | None:
        """The one that the die's next throw would count in, unless it would be late."""
        views = self._views
        if views.endings[row] == OPEN:
            return views.numbers[row]
        return views.numbers[row] + 1 if self.model.repeat else None

    def log_odds(self, rows: Sequence[int]) -> Floats:
        log_odds = np.empty(len(rows))
        self._views.weigh(np.array(rows, np.int64), log_odds)
        return log_odds

    def report(self, row: int) -> Report:
        return self._views.reporter.report(self.names[row], row)

    def detailed_reports(self, rows: Sequence[int]) -> list[Report]:
        reports = self._views.reporter.detailed([self.names[row] for row in rows], rows)
        for place, row in enumerate(rows):
            if reports[place].watch == "changed" and self.slots[row] != NO_WATCH:
                change = self.watch.change(*self._watched(row))["message"]
                reports[place] = msgspec.structs.replace(reports[place], change=change)
        return reports

    def epilogue(self, row: int) -> Epilogue | None:
        die = self.records.state[row]
        late = die["seen"] - die["counts"][: len(die["seen"])]
        return Epilogue(late.tolist(), alerts.raised(die)) if late.any() else None

    # What moves them on. Rounds that `repeat` replaces go to `finished`, if that is wanted.

    def throw(self, rows: Ints, symbols: Ints, finished: list[Report] | None) -> Advance:
        """Give each symbol to the die in its row, in order. The types are those of NO_THROWS."""
        advance, place, replaced = Advance(), 0, []
        while place < len(rows):
            place, why, late = self._views.run(rows, symbols, place)
            advance.late += late
            if not why:
                break
            row = rows.item(place)
            if why == NEEDS_ROUND:
                replaced.append(self._start_next_round(row))
            elif why == NEEDS_WATCH:
                self._begin_watch(row)
            else:
                advance.events += [(place, event) for event in self._events(row, why)]
                place += 1
        if replaced and finished is not None:
            finished += self._reports_of(replaced)
        return advance

    def tally(self, row: int, counts: Ints, finished: list[Report] | None) -> Advance:
        """Give a die a block of throws or a reading."""
        if self.model.repeat and not self.is_open(row):
            replaced = self._start_next_round(row)
            if finished is not None:
                finished += self._reports_of([replaced])
        thrown, late, why = counts[: self.model.rule.sample.symbols], 0, 0
        if self.is_open(row):
            self._views.tally(np.array([row]), counts[None])
            why = 0 if self.is_open(row) else DECIDED
        elif (late := int(thrown.sum())) and self.model.is_watched:
            if self.slots[row] == NO_WATCH:
                self._begin_watch(row)
            why = TURN_DUE if self._views.watch_tally(self.slots.item(row), thrown) else 0
        if thrown.any():
            alerts.note_block(self.records.state[row], thrown)
        return Advance([(0, event) for event in self._events(row, why)], late)

    def restore(self, row: int, epilogue: Epilogue) -> None:
        """Give a decided die what its journal lacks."""
        alerts.note_block(self.records.state[row], np.array(epilogue.late))
        alerts.restore(self.records.state[row], epilogue.alerts)

    def warm_up(self) -> None:
        """Compile the loops now, and not while a throw waits."""
        for loop in ("run", "tally", "watch_tally", "weigh"):
            getattr(self._views, loop)
        self._reports_of([("", self.records.fresh)])

    def _events(self, row: int, why: int) -> list[Event]:
        events: list[Event] = []
        if why & DECIDED:
            self.open -= 1
            events.append(self.report(row))
        if why & ALERTED:
            fired = alerts.fired(self.records.state[row], self.model.faces.names)
            events += [self._alert(row, findings) for findings in fired]
        if why & TURN_DUE:
            watch, die = self._watched(row)
            if findings := self.watch.turn(watch, die):
                alerts.note_turn(die, int(die["total"]))
                events.append(self._alert(row, findings))
        return events

    def _alert(self, row: int, findings: Findings) -> Alert:
        throw, name = int(self.records.state["total"][row]), self.names[row]
        return Alert(
            die=name, round=self.round(row), model=self.model.name, throw=throw, **findings
        )

    def _begin_watch(self, row: int) -> None:
        self.slots[row] = self.watches.add()
        watch, die = self._watched(row)
        fault = None
        if alerts.has_changed(die["ending"], die["turned"]):  # Its watch was not stored.
            fault = die["seen"] - die["counts"][: len(die["seen"])]
        elif die["ending"] > 0 and not die["turned"]:
            fault = die["seen"]
        self.watch.begin(watch, die, fault)

    def _watched(self, row: int) -> tuple[np.void, np.void]:
        """A die's watch, and the die."""
        return self.watches.state[self.slots[row]], self.records.state[row]

    def _start_next_round(self, row: int) -> tuple[str, bytes]:
        """Returns the die's name, and the record of the round that is over."""
        views, over = self._views, self.records.read(row)
        number, lots = views.numbers[row] + 1, views.lots[row] + 1
        flagged = views.flagged_lots[row] + (views.endings[row] > 0)
        # A lot can be shorter than a telling streak, so that carries over.
        last_face, streak = views.last_faces[row], views.streaks[row]
        self.records.write(row, self.records.fresh)
        views.numbers[row], views.lots[row], views.flagged_lots[row] = number, lots, flagged
        views.last_faces[row], views.streaks[row] = last_face, streak
        self.open += 1
        return self.names[row], over

    def _reports_of(self, rounds: Sequence[tuple[str, bytes]]) -> list[Report]:
        names, saved = zip(*rounds, strict=True)
        # With one more, or a single record would be another type to numba.
        joined = bytearray().join([*saved, self.records.fresh])
        state = np.frombuffer(joined, self.records.state.dtype)
        return Reporter(self.model, state).detailed(names, range(len(names)))

    def _enrol(self, names: Iterable[str], rows: Iterable[int]) -> None:
        if (more := len(self.records.state) - len(self.names)) > 0:
            self._drop_views()
            self.names += [""] * more
            self.slots = np.append(self.slots, np.full(more, NO_WATCH))
        for name, row in zip(names, rows, strict=True):
            self.names[row] = name

    @cached_property
    def _views(self) -> "_Views":
        return _Views(self)

    def _drop_views(self) -> None:
        vars(self).pop("_views", None)


class _Views:
    """All that points into a table's records, and so must be made again when they move."""

    def __init__(self, table: DiceTable) -> None:
        self._table, self._model = table, table.model
        self._state = state = table.records.state
        # Python reads and writes these several times faster than it does arrays.
        self.numbers, self.endings = state["round"].data, state["ending"].data
        self.lots, self.flagged_lots = (each.data for each in state["earlier"].T)
        self.last_faces, self.streaks = state["last_face"].data, state["streak"].data

    @cached_property
    def reporter(self) -> Reporter:
        return Reporter(self._model, self._state)

    @cached_property
    def run(self) -> Callable[[Ints, Ints, int], tuple[int, int, int]]:
        model = self._model
        parts = model.rounds(self._state), model.alerts(self._state), self._watch
        settings = self._table.slots, model.is_watched, model.repeat
        return _run.given(*parts, *settings, like=(*NO_THROWS, 0))

    @cached_property
    def tally(self) -> Callable[[Ints, Ints], None]:
        like = np.empty(0, np.int64), np.empty((0, 0), np.int64)
        return tally_each.given(self._model.rounds(self._state), like=like)

    @cached_property
    def watch_tally(self) -> Callable[[int, Ints], bool]:
        return _watch_tally.given(self._watch, like=(0, np.empty(0, np.int64)))

    @cached_property
    def weigh(self) -> Callable[[Ints, Floats], None]:
        like = np.empty(0, np.int64), np.empty(0)
        return weigh_each.given(self._model.rule.test(self._state), like=like)

    @property
    def _watch(self) -> WatchLoop:
        return self._table.watch.loop(self._table.watches.state)


@Compiled
def _run(
    rounds: Rounds,
    signs: alerts.Alerts,
    watch: WatchLoop,
    slots: Ints,
    is_watched: bool,
    repeats: bool,
    rows: Ints,
    symbols: Ints,
    start: int,
) -> tuple[int, int, int]:
    """Returns the place at which it has paused, why, and how many throws came late."""
    late = 0
    for place in range(start, len(symbols)):
        row, symbol, why = as_index(rows[place]), symbols[place], 0
        if rounds.endings[row] == OPEN:
            if rounds.throw(row, symbol):
                why |= DECIDED
        elif repeats:
            return place, NEEDS_ROUND, late
        elif is_watched and slots[row] == NO_WATCH:
            return place, NEEDS_WATCH, late
        else:
            late += 1
            if is_watched and watch.watch_throw(as_index(slots[row]), symbol):
                why |= TURN_DUE
        if signs.follow(row, symbol, rounds.endings[row] > 0):
            why |= ALERTED
        if why:
            return place, why, late
    return len(symbols), 0, late


@Compiled
def _watch_tally(watch: WatchLoop, slot: int, counts: Ints) -> bool:
    return watch.watch_tally(as_index(slot), counts)
