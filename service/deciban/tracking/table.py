"""All the dice of one model, as numpy records, and the loop that moves them on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from deciban.inference.arrays import Field, Ints, fresh_state
from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Report
from deciban.inference.rules.alerts import Alerts, raised, restore
from deciban.inference.rules.base import NO_TRAIL, OPEN
from deciban.inference.rules.watch import Findings
from deciban.tracking.outcome import Epilogue
from deciban.tracking.reporting import reports_of
from deciban.tracking.watching import Watches


@dataclass
class Advance:
    """What some throws did."""

    decided: list[int] = field(default_factory=list)
    """The places of the throws that ended a round."""
    events: list[tuple[int, Event]] = field(default_factory=list)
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
        self._bytes = self.records.view(np.uint8).data
        self.size = len(self._fresh)
        """The bytes of one die."""

    def __len__(self) -> int:
        return len(self.names) - len(self._free)

    def add(self, name: str) -> int:
        """A row for a new die."""
        row = self._row_for(name)
        self._bytes[row * self.size : (row + 1) * self.size] = self._fresh
        self.open += 1
        return row

    def load(self, names: Iterable[str], saved: bytes) -> list[int]:
        """Rows for saved dice, whose records come end to end."""
        rows = list(map(self._row_for, names))
        self.records.view(f"V{self.size}")[rows] = np.frombuffer(saved, f"V{self.size}")
        is_open = self.records["ending"][rows] == OPEN
        self.open += int(is_open.sum())
        self.watches.expect(np.array(rows)[~is_open])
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
        return bool(self.records["ending"][row] == OPEN)

    def round(self, row: int) -> int:
        return int(self.records["round"][row])

    def next_rounds(self, rows: Ints) -> Ints:
        """The round that each die's next throw would count in, or 0 if it would be late."""
        rounds, is_open = self.records["round"][rows], self.records["ending"][rows] == OPEN
        return np.where(is_open, rounds, rounds + 1 if self.model.repeat else 0)

    def reports(self, rows: Sequence[int], *, detailed: bool = False) -> list[Report]:
        names = [self.names[row] for row in rows]
        reports = reports_of(self.model, names, self.records.take(rows), detailed=detailed)
        for place, row in enumerate(rows if detailed else ()):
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
        rows, symbols = rows.astype(np.int64, copy=False), symbols.astype(np.uint16, copy=False)
        result, records, start = Advance(), self.records, 0
        at_decision: list[bytes] = []
        replaced: list[tuple[str, bytes]] = []
        last_places = self._last_places(rows) if self.model.repeat else {}
        replaced += [self._repeat(row) for row in last_places if not self.is_open(row)]
        while start < len(rows):
            # 1. The rule goes as far as the next decision.
            place = self.model.rule.step(records, rows, symbols, start, NO_TRAIL)
            stop = min(place + 1, len(rows))
            if place < stop:
                result.decided.append(place)
                at_decision.append(self.save(row := int(rows[place])))
                self.open -= 1
            # 2. The watch and the alerts follow it there.
            while start < stop:
                due = self.watches.step(records, rows, symbols, start, stop)
                self._alert(rows, symbols, start, start := min(due + 1, stop), result)
                if due < stop:
                    result.events += self._turn(due, int(rows[due]))
            if place < stop:
                self.watches.expect(row)
            # 3. With `repeat`, a decision stands until the die's next throw.
            if place < stop and place < last_places.get(row, 0):
                replaced.append(self._repeat(row))

        if at_decision:
            names = [self.names[row] for row in rows[result.decided].tolist()]
            decisions = zip(result.decided, self._reports(names, at_decision), strict=True)
            result.events = sorted([*decisions, *result.events], key=lambda event: event[0])
        if replaced and finished is not None:
            finished += self._reports(*zip(*replaced, strict=True), detailed=True)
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
            result.events.append((0, self.reports([row])[0]))
        if is_due:
            result.events += self._turn(0, row)
        return result

    def warm_up(self) -> None:
        """Compile the loops now, and not while a throw waits."""
        rows, symbols = np.empty(0, np.int64), np.empty(0, np.uint16)
        self.model.rule.step(self.records, rows, symbols, 0, NO_TRAIL)
        self.watches.warm_up(rows, symbols)
        self._alerts.step(self.records, rows, symbols, 0, 0)
        self._reports([""] * 2, [self._fresh] * 2)

    def _alert(self, rows: Ints, symbols: Ints, start: int, stop: int, result: Advance) -> None:
        while start < stop:
            fired, late = self._alerts.step(self.records, rows, symbols, start, stop)
            result.late, start = result.late + late, fired + 1
            if fired < stop:
                found = self._alerts.fired(self.records[row := int(rows[fired])])
                result.events += [(fired, self._raised(row, each)) for each in found]

    def _turn(self, place: int, row: int) -> list[tuple[int, Event]]:
        findings = self.watches.turn(row, self.records[row])
        return [(place, self._raised(row, findings))] if findings else []

    def _raised(self, row: int, findings: Findings) -> Alert:
        where: Findings = {"round": self.round(row), "throw": int(self.records["total"][row])}
        return Alert(die=self.names[row], model=self.model.name, **(where | findings))

    def _reports(
        self, names: Sequence[str], saved: Sequence[bytes], *, detailed: bool = False
    ) -> list[Report]:
        state = np.frombuffer(b"".join(saved), self.records.dtype)
        return reports_of(self.model, names, state, detailed=detailed)

    def _last_places(self, rows: Ints) -> dict[int, int]:
        dice, from_end = np.unique(rows[::-1], return_index=True)
        return dict(zip(dice.tolist(), (len(rows) - 1 - from_end).tolist(), strict=True))

    def _repeat(self, row: int) -> tuple[str, bytes]:
        """Start a die's next round. Returns its name, and the round that is over."""
        over, die = self.save(row), self.records[row]
        # Lots can be shorter than a telling streak.
        kept = die["round"] + 1, die["last_face"], die["streak"]
        rounds, flagged = die["earlier"].tolist()
        earlier = rounds + 1, flagged + (die["ending"] > 0)
        self._bytes[row * self.size : (row + 1) * self.size] = self._fresh
        die["round"], die["last_face"], die["streak"], die["earlier"] = *kept, earlier
        self.open += 1
        return self.names[row], over

    def _row_for(self, name: str) -> int:
        if self._free:
            self.names[row := self._free.pop()] = name
            return row
        if (row := len(self.names)) == len(self.records):
            self._bytes.release()  # Resizing in place spares a second copy of a million dice.
            self.records.resize(row * 9 // 8 + 16, refcheck=False)
            self._bytes = self.records.view(np.uint8).data
            self.watches.make_room(len(self.records))
        self.names.append(name)
        return row
