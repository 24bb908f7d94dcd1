"""All the dice of one model, as numpy records, and the loop that moves them on."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import itemgetter

import msgspec
import numpy as np

from deciban.inference.arrays import NO_THROWS, Field, Ints, fresh_state
from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Report
from deciban.inference.rules.alerts import Alerts, raised, restore
from deciban.inference.rules.base import NO_TRAIL, OPEN, STEP, Step
from deciban.inference.rules.watch import Findings
from deciban.tracking.outcome import Epilogue
from deciban.tracking.reporting import Reporter
from deciban.tracking.watching import Watches

_place = itemgetter(0)


class Advance(msgspec.Struct):
    """What some throws did."""

    decided: list[int] = []
    """The places of the throws that ended a round."""
    events: list[tuple[int, Event]] = []
    """Each with its place. A decision comes before an alert of the same throw."""
    late: int = 0


class DiceTable:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._alerts = Alerts(model.rule, model.watch.alerts)
        # `earlier` counts the rounds that `repeat` has replaced, and the flagged ones among them.
        self.fields = [
            Field("round", initial=1),
            Field("earlier", shape=(2,)),
            *model.rule.fields,
            *self._alerts.fields,
        ]
        self.records = fresh_state(self.fields, 16)
        self.watches = Watches(model, len(self.records))
        self.names: list[str] = []
        self.open = 0
        """How many of the dice are undecided."""
        self._free: list[int] = []
        self._fresh = self.records[0].tobytes()
        self.size = len(self._fresh)
        """The bytes of one die."""
        self._look_again()

    def __len__(self) -> int:
        return len(self.names) - len(self._free)

    def add(self, name: str) -> int:
        """A row for a new die."""
        row = self._row_for(name)
        self._bytes[row * self.size : (row + 1) * self.size] = self._fresh
        self.open += 1
        return row

    def add_all(self, names: Sequence[str]) -> list[int]:
        return self.load(names, self._fresh * len(names))

    def load(self, names: Sequence[str], saved: bytes) -> list[int]:
        """Rows for saved dice, whose records come end to end."""
        rows = list(map(self._row_for, names[: len(self._free)]))
        first = len(self.names)
        self.names += names[len(rows) :]
        rows += range(first, len(self.names))
        self._make_room()
        places = np.array(rows)
        self.records.view(f"V{self.size}")[places] = np.frombuffer(saved, f"V{self.size}")
        is_open = self.records["ending"][places] == OPEN
        self.open += int(is_open.sum())
        self.watches.expect(places[~is_open])
        return rows

    def remove(self, row: int) -> None:
        self.open -= self.is_open(row)
        self.watches.end(row)
        self.names[row] = ""
        self._free.append(row)

    def save(self, row: int) -> bytes:
        return self._bytes[row * self.size : (row + 1) * self.size].tobytes()

    def size_of(self, row: int) -> int:
        return self.size + self.watches.size * self.watches.has(row)

    def is_open(self, row: int) -> bool:
        return bool(self._endings[row] == OPEN)

    def round(self, row: int) -> int:
        return self._rounds[row]

    def next_round(self, row: int) -> int:
        """The round that the die's next throw would count in, or 0 if it would be late."""
        if self._endings[row] == OPEN:
            return self._rounds[row]
        return self._rounds[row] + 1 if self.model.repeat else 0

    def report(self, row: int) -> Report:
        return self._reporter.report(self.names[row], row)

    def reports(self, rows: Sequence[int], *, detailed: bool = False) -> list[Report]:
        if not detailed:
            return list(map(self.report, rows))
        reports = self._reporter.detailed([self.names[row] for row in rows], rows)
        for place, row in enumerate(rows):
            if reports[place].watch == "changed":
                change = self.watches.change(row, self.records[row])
                reports[place] = msgspec.structs.replace(reports[place], change=change)
        return reports

    def epilogue(self, row: int) -> Epilogue | None:
        die = self.records[row]
        late = die["seen"] - die["counts"][: len(die["seen"])]
        return Epilogue(late.tolist(), raised(die)) if late.any() else None

    def restore(self, row: int, epilogue: Epilogue) -> None:
        """Give a decided die what its journal lacks."""
        self._alerts.step_counts(self.records[row : row + 1], np.array(epilogue.late))
        restore(self.records[row], epilogue.alerts)

    def advance(self, rows: Ints, symbols: Ints, finished: list[Report] | None) -> Advance:
        """Give each symbol to the die in its row, in order. Replaced rounds go to `finished`."""
        rows = np.ascontiguousarray(rows, np.int64)
        symbols = np.ascontiguousarray(symbols, np.uint16)
        result, start, size, repeat = Advance(), 0, len(rows), self.model.repeat
        over = self._start_lots(rows) if repeat else []
        while start < size:
            # 1. The rule goes as far as the next decision.
            place = self._judge(rows, symbols, start, NO_TRAIL)
            if place == size:
                self._follow(rows, symbols, start, size, result)
                break
            # 2. The watch and the alerts follow it there.
            row, earlier = rows.item(place), len(result.events)
            self._follow(rows, symbols, start, start := place + 1, result)
            at = bisect_left(result.events, place, earlier, key=_place)
            result.events.insert(at, (place, self.report(row)))
            result.decided.append(place)
            self.open -= 1
            # 3. With `repeat`, a decision stands until the die's next throw.
            if not repeat:
                self.watches.expect(row)
            elif place < self._last_places[row]:
                over.append(self._repeat(row))
        if over and finished is not None:
            finished += self._reports_of(*zip(*over, strict=True))
        return result

    def advance_counts(self, row: int, counts: Ints, finished: list[Report] | None) -> Advance:
        if self.model.repeat and not self.is_open(row):
            if finished is not None:
                finished += self.reports([row], detailed=True)
            self._repeat(row)
        result, die, late = Advance(), self.records[row : row + 1], not self.is_open(row)
        is_due = late and self.watches.step_counts(row, die, counts)
        if late:
            result.late = int(counts.sum())
        else:
            self.model.rule.step_counts(die, counts[None])
        self._alerts.step_counts(die, counts)
        if not late and not self.is_open(row):
            self.open -= 1
            self.watches.expect(row)
            result.events.append((0, self.report(row)))
        if is_due:
            result.events += self._turn(0, row)
        return result

    def warm_up(self) -> None:
        """Compile the loops now, and not while a throw waits."""
        self._judge(*STEP)
        self._alert(*NO_THROWS, 0, 0)
        self.watches.warm_up()
        self._reports_of([""], [self._fresh])
        self.model.rule.log_odds(self.records[:2])

    @cached_property
    def _judge(self) -> Step:
        return self.model.rule.stepper(self.records)

    @cached_property
    def _alert(self) -> Callable[[Ints, Ints, int, int], tuple[int, int]]:
        return self._alerts.stepper(self.records)

    @cached_property
    def _reporter(self) -> Reporter:
        return Reporter(self.model, self.records)

    def _look_again(self) -> None:
        """At records that may have moved. Whatever points into them is made here, or cached."""
        for name in ("_judge", "_alert", "_reporter"):
            vars(self).pop(name, None)
        records = self.records
        self._bytes = records.view(np.uint8).data
        self._rounds, self._endings = records["round"].data, records["ending"].data
        self._lots, self._flagged_lots = (each.data for each in records["earlier"].T)
        self._last_faces, self._streaks = records["last_face"].data, records["streak"].data
        self._last_places = np.zeros(len(records) * self.model.repeat, np.int64)

    def _follow(self, rows: Ints, symbols: Ints, start: int, stop: int, result: Advance) -> None:
        while start < stop:
            due = self.watches.step(self.records, rows, symbols, start, stop)
            reach = due + 1 if due < stop else stop
            while start < reach:
                fired, late = self._alert(rows, symbols, start, reach)
                result.late, start = result.late + late, fired + 1
                if fired < reach:
                    found = self._alerts.fired(self.records[row := rows.item(fired)])
                    result.events += [(fired, self._raised(row, each)) for each in found]
            if (start := reach) > due:
                result.events += self._turn(due, rows.item(due))

    def _turn(self, place: int, row: int) -> list[tuple[int, Event]]:
        findings = self.watches.turn(row, self.records[row])
        return [(place, self._raised(row, findings))] if findings else []

    def _raised(self, row: int, findings: Findings) -> Alert:
        where: Findings = {"round": self.round(row), "throw": int(self.records["total"][row])}
        return Alert(die=self.names[row], model=self.model.name, **(where | findings))

    def _reports_of(self, names: Sequence[str], saved: Sequence[bytes]) -> list[Report]:
        # With one more, or a single record would be another type to numba.
        state = np.frombuffer(bytearray().join([*saved, self._fresh]), self.records.dtype)
        return Reporter(self.model, state).detailed(names, range(len(names)))

    def _start_lots(self, rows: Ints) -> list[tuple[str, bytes]]:
        """Note each die's last throw among these, and replace the rounds that are over."""
        self._last_places[rows] = np.arange(len(rows))
        ended = self.records["ending"][rows] != OPEN
        return [self._repeat(row) for row in dict.fromkeys(rows[ended].tolist())]

    def _repeat(self, row: int) -> tuple[str, bytes]:
        """Start a die's next round. Returns its name, and the round that is over."""
        over, was_flagged = self.save(row), self._endings[row] > 0
        counted = self._rounds[row] + 1, self._lots[row] + 1, self._flagged_lots[row] + was_flagged
        run = self._last_faces[row], self._streaks[row]  # Lots can be shorter than a telling one.
        self._bytes[row * self.size : (row + 1) * self.size] = self._fresh
        self._rounds[row], self._lots[row], self._flagged_lots[row] = counted
        self._last_faces[row], self._streaks[row] = run
        self.open += 1
        return self.names[row], over

    def _row_for(self, name: str) -> int:
        if self._free:
            self.names[row := self._free.pop()] = name
            return row
        self.names.append(name)
        self._make_room()
        return len(self.names) - 1

    def _make_room(self) -> None:
        if (rows := len(self.names)) > len(self.records):
            # Resizing in place spares a second copy of a million dice.
            self.records.resize(rows * 9 // 8 + min(rows, 64), refcheck=False)
            self._look_again()
            self.watches.make_room(len(self.records))
