"""All the dice of one model: their records, their watches and their extras."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec
import numpy as np

from deciban.inference.arrays import Field, Floats, Ints
from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Raised, Report
from deciban.inference.rules.driver import OPEN
from deciban.inference.watches import alerts
from deciban.inference.watches.base import RECOVERED, Findings, Further, step_to_recovery
from deciban.protocol.commands import Epilogue
from deciban.tracking.extras import Extras, Senders
from deciban.tracking.loop import (
    ALERTED,
    DECIDED,
    NEEDS_ROUND,
    NEEDS_WATCH,
    NO_WATCH,
    TURN_DUE,
    Views,
)
from deciban.tracking.outlook import Outlook
from deciban.tracking.records import Records
from deciban.tracking.reporter import Reporter
from deciban.tracking.verdicts import Scratch, reviewed

Over = tuple[str, bytes, Extras | None]
"""A die's name, and the record and extras of a round that `repeat` has replaced."""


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
        self.extras: dict[int, Extras] = {}
        """By row, for the dice that have any."""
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
        self.names[row] = ""

    def extras_of(self, row: int) -> Extras:
        return self.extras.get(row) or self.extras.setdefault(row, Extras())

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
        for place, row in enumerate(rows) if self.extras else ():
            if row in self.extras and self.extras[row].weakening > 1:
                log_odds[place] = self.report(row).log_odds
        return log_odds

    def log_odds_now(self, row: int) -> float:
        """Over all its throws."""
        die, extras = self.records.state[row], self.extras.get(row)
        return self._outlook.overall(self.report(row), die, extras, self._watch_of(row)).log_odds

    def report(self, row: int) -> Report:
        report = self._views.reporter.report(self.names[row], row)
        if self.extras and row in self.extras:
            return self._outlook.amended(report, self.records.state[row], self.extras[row])
        return report

    def detailed_reports(self, rows: Sequence[int]) -> list[Report]:
        reports = self._views.reporter.detailed([self.names[row] for row in rows], rows)
        for place, row in enumerate(rows):
            die, extras, watch = self.records.state[row], self.extras.get(row), self._watch_of(row)
            report = reports[place] = self._outlook.detailed(reports[place], die, extras, watch)
            if report.watch == "changed" and watch is not None:
                others = self.watch.others(extras.further) if extras else []
                change = "; and ".join([self.watch.change(watch, die)["message"], *others])
                reports[place] = msgspec.structs.replace(report, change=change)
        return reports

    def epilogue(self, row: int) -> Epilogue | None:
        die, extras = self.records.state[row], self.extras.get(row)
        late = die["seen"] - die["counts"][: len(die["seen"])]
        paired = self.model.rule.series.paired(die, self._watch_of(row)) if late.any() else []
        told = (extras or Extras()).for_an_export(paired, has_late=late.any())
        return Epilogue(late.tolist(), alerts.raised(die), told) if late.any() or told else None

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
                self.begin_watch(row)
            else:
                advance.events += [(place, event) for event in self._events(row, why)]
                place += 1
        if replaced and finished is not None:
            finished += self._reports_of(replaced)
        return advance

    def read(self, row: int, counts: Ints, finished: list[Report] | None) -> Advance:
        """Give a die a reading of evidence."""
        self.renew(row, finished)
        if self.is_open(row):
            return Advance([(0, event) for event in self.judge(row, counts, counts)])
        extras = self.extras_of(row)
        extras.readings = (
            counts[self.model.rule.sample.symbols :] + (extras.readings or 0)
        ).tolist()
        return Advance()

    def renew(self, row: int, finished: list[Report] | None) -> None:
        """Under `repeat`, start the next round if this one is over."""
        if self.model.repeat and not self.is_open(row):
            replaced = self._start_next_round(row)
            if finished is not None:
                finished += self._reports_of([replaced])

    def judge(
        self, row: int, counts: Ints, compared: Ints, *, is_last: bool = False
    ) -> list[Event]:
        """Count a block into an open round, and look. Its evidence is that of `compared`."""
        die, block = self.records.state[row], np.zeros((1, self.model.rule.sample.width), np.int64)
        block[0, : len(compared)] = compared
        if counts is not compared:
            die["counts"][: len(counts)] += counts - compared
            die["throws"] += (counts - compared).sum()
        self._views.tally(np.array([row]), block)
        return [] if self.is_open(row) else self._decide(row, is_last=is_last)

    def end(self, row: int, ending: int) -> Report:
        die, extras = self.records.state[row], self.extras.get(row)
        if extras and ending > 0:  # The watch of an open series gives way to that of a finding.
            die["ending"] = OPEN
            extras.alerts += [each for each in alerts.raised(die) if each.kind in alerts.TURNS]
            extras.further = Further()
            alerts.forget_turns(die)
            self._end_watch(row)
        die["ending"] = ending
        self.open -= 1
        return self.report(row)

    def begin_watch(self, row: int) -> None:
        """Unless it has one."""
        if self.slots[row] != NO_WATCH:
            return
        self.slots[row] = self.watches.add()
        watch, die = self._watched(row)
        fault = None
        if alerts.has_changed(die["ending"], die["turned"]):  # Its watch was not stored.
            fault = die["seen"] - die["counts"][: len(die["seen"])]
        elif die["ending"] > 0 and not die["turned"]:
            fault = die["seen"]
        self.watch.begin(watch, die, fault)

    def watch_block(self, row: int, compared: Ints, weight: float, is_period: bool) -> list[Event]:
        """The die has counted it already."""
        watch, die = self._watched(row)
        watch["at"] = die["total"] - compared.sum()
        if not compared.any():
            return []
        most = watch["recovery"] * step_to_recovery(relapses=int(die["turned"]) // 2)
        is_due = self._views.watch_tally(self.slots.item(row), compared, weight)
        if is_period and watch["faulty"] and watch["recovery"] > most:
            watch["recovery"], is_due = most, most >= RECOVERED
        return self._turns(row, weight) if is_due or watch["seeks_more"] else []

    def take_run(self, row: int) -> list[int]:
        holder = self.records.state[row] if self.is_open(row) else self._watch_of(row)
        return [] if holder is None else self.model.rule.series.take_run(holder)

    def raise_alert(self, row: int, findings: Findings) -> Alert:
        """One that the die's record does not hold."""
        alert, raised = self._alert(row, findings), self.extras_of(row).alerts
        raised.append(Raised(alert.kind, alert.throw))
        turns = [each for each in raised if each.kind in alerts.TURNS]
        if len(turns) > alerts.TURNS_KEPT:
            raised.remove(turns[0])
        return alert

    def restore(self, row: int, epilogue: Epilogue) -> None:
        """Give a die what its journal lacks."""
        alerts.note_block(self.records.state[row], np.array(epilogue.late))
        alerts.restore(self.records.state[row], epilogue.alerts)
        if epilogue.extras:
            self.extras[row] = msgspec.convert(epilogue.extras, Extras, str_keys=True)
        self._end_watch(row)

    def warm_up(self) -> None:
        """Compile the loops now, and not while a throw waits."""
        for loop in ("run", "tally", "watch_tally", "weigh"):
            getattr(self._views, loop)
        self._reports_of([("", self.records.fresh, None)])

    def _events(self, row: int, why: int) -> list[Event]:
        if why & DECIDED and row in self.extras and self.extras[row].cumulative == "perhaps":
            self.extras[row].cumulative = ""  # No further block may ever come to say.
        events = self._decide(row) if why & DECIDED else []
        if why & ALERTED:
            fired = alerts.fired(self.records.state[row], self.model.faces.names)
            events += [self._alert(row, findings) for findings in fired]
        return events + self._turns(row) if why & TURN_DUE else events

    def _decide(self, row: int, *, is_last: bool = False) -> list[Event]:
        """Its test has ended the round, which stands unless the die's extras say otherwise."""
        if not (extras := self.extras.get(row)):
            self.open -= 1
            return [self.report(row)]
        die = self.records.state[row]
        ending = die["ending"] = reviewed(self.model, die, extras, self._scratch, is_last=is_last)
        return [] if ending == OPEN else [self.end(row, ending)]

    def _turns(self, row: int, weight: float = 1.0) -> list[Event]:
        (watch, die), events = self._watched(row), list[Event]()
        further = self.extras[row].further if row in self.extras else Further()
        for findings, is_of_the_die in self.watch.turns(watch, die, further, weight):
            extras = self.extras_of(row)
            extras.further, extras.readings = further, []
            extras.seen_at_turn = die["seen"].tolist()
            extras.paired_at_turn = self.model.rule.series.paired(die, watch)
            extras.seen_before_turn = (die["seen"] - self.watch.since_turn(watch, die)).tolist()
            if is_of_the_die:
                alerts.note_turn(die, int(die["total"]))
            events.append((self._alert if is_of_the_die else self.raise_alert)(row, findings))
        return events

    def _alert(self, row: int, findings: Findings) -> Alert:
        throw, name = int(self.records.state["total"][row]), self.names[row]
        return Alert(
            die=name, round=self.round(row), model=self.model.name, throw=throw, **findings
        )

    def _end_watch(self, row: int) -> None:
        if self.slots.item(row) != NO_WATCH:
            self.watches.remove(self.slots.item(row))
            self.slots[row] = NO_WATCH

    def _watch_of(self, row: int) -> np.void | None:
        return None if self.slots[row] == NO_WATCH else self.watches.state[self.slots[row]]

    def _watched(self, row: int) -> tuple[np.void, np.void]:
        """A die's watch, and the die."""
        return self.watches.state[self.slots[row]], self.records.state[row]

    def _start_next_round(self, row: int) -> Over:
        views, over = self._views, self.records.read(row)
        number, lots = views.numbers[row] + 1, views.lots[row] + 1
        flagged = views.flagged_lots[row] + (views.endings[row] > 0)
        # A lot can be shorter than a telling streak, so that carries over.
        last_face, streak = views.last_faces[row], views.streaks[row]
        self.records.write(row, self.records.fresh)
        views.numbers[row], views.lots[row], views.flagged_lots[row] = number, lots, flagged
        views.last_faces[row], views.streaks[row] = last_face, streak
        self.open += 1
        if extras := self.extras.get(row):
            self._end_watch(row)
            self.extras[row] = Extras(extras.senders)
            extras.senders = Senders()
        return self.names[row], over, extras

    def _reports_of(self, rounds: Sequence[Over]) -> list[Report]:
        names, saved, extras = zip(*rounds, strict=True)
        # With one more, or a single record would be another type to numba.
        joined = bytearray().join([*saved, self.records.fresh])
        state = np.frombuffer(joined, self.records.state.dtype)
        reports = Reporter(self.model, state).detailed(names, range(len(names)))
        return list(map(self._outlook.detailed, reports, state, extras))

    def _enrol(self, names: Iterable[str], rows: Iterable[int]) -> None:
        if (more := len(self.records.state) - len(self.names)) > 0:
            self._drop_views()
            self.names += [""] * more
            self.slots = np.append(self.slots, np.full(more, NO_WATCH))
        for name, row in zip(names, rows, strict=True):
            self.names[row] = name

    @cached_property
    def _scratch(self) -> Scratch:
        return Scratch(self.model, self.records.fields)

    @cached_property
    def _outlook(self) -> Outlook:
        return Outlook(self.model, self._scratch)

    @cached_property
    def _views(self) -> Views:
        watch = self.watch.loop(self.watches.state)
        return Views(self.model, self.records.state, watch, self.slots)

    def _drop_views(self) -> None:
        vars(self).pop("_views", None)
