"""The dice of a model of faces, with one arm or two."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec
import numpy as np

from deciban.inference.arrays import Floats, Ints
from deciban.inference.driver import ALERTED, DECIDED, OPEN, TURN_DUE
from deciban.inference.models.model import Model
from deciban.inference.reports import Event, Report
from deciban.inference.watches import alerts
from deciban.inference.watches.base import RECOVERED, Further, step_to_recovery
from deciban.protocol.commands import Epilogue, Numbers
from deciban.tracking.extras import Extras
from deciban.tracking.loop import NO_WATCH, Views
from deciban.tracking.outlook import Outlook
from deciban.tracking.records import Records
from deciban.tracking.table import Advance, DiceTable, Finished
from deciban.tracking.verdicts import OF_CLEARING, Scratch, hold_on, reviewed


class FaceTable(DiceTable):
    """A decided die has a watch only from its first late throw on. `SeriesTable` adds blocks."""

    watches: Records

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.watch = model.face_rule.watch(model.watch.false_alarm_every)
        self.watches = Records(self.watch.fields, self._drop_views)
        self.slots = np.empty(0, np.int64)
        """By row: the die's row in `watches`."""
        self._one_throw = np.zeros(1, np.int64), np.zeros(1, np.uint16)

    def saved_watch(self, row: int) -> bytes:
        slot = self.slots.item(row)
        return b"" if slot == NO_WATCH else self.watches.read(slot)

    def load_watch(self, row: int, saved: bytes) -> None:
        [self.slots[row]] = self.watches.add_all(saved)

    # Where they stand.

    def log_odds(self, rows: Sequence[int]) -> Floats:
        log_odds = np.empty(len(rows))
        self._views.weigh(np.array(rows, np.int64), log_odds)
        for place, row in enumerate(rows) if self.extras else ():
            if row in self.extras and self.extras[row].weakening > 1:
                log_odds[place] = self.report(row).log_odds
        return log_odds

    def log_odds_now(self, row: int) -> float:
        die, extras = self.records.state[row], self.extras.get(row)
        return self._outlook.overall(self.report(row), die, extras, self._watch_of(row)).log_odds

    def log_evidence(self, rows: Sequence[int]) -> Floats:
        model, state, log_odds = self.model, self.records.state, self.log_odds(rows)
        for place in np.flatnonzero(state["total"][rows] > state["throws"][rows]).tolist():
            log_odds[place] = self.log_odds_now(rows[place])
        log_odds -= model.bounds.start + math.log(model.bounds.sides)
        for place, row in enumerate(rows) if self.extras else ():
            if extras := self.extras.get(row):
                if hold_on(model, state[row], extras) not in (None, *OF_CLEARING):
                    log_odds[place] = -math.inf
                elif extras.scatter and extras.scatter.periods > 1:
                    most = model.rule.series.most_evidence(extras.scatter)
                    log_odds[place] = min(log_odds[place], most)
        return log_odds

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
            if report.watch == "changed":
                reports[place] = msgspec.structs.replace(report, change=self._change(row))
        return reports

    def epilogue(self, row: int) -> Epilogue | None:
        die, extras = self.records.state[row], self.extras.get(row)
        late = die["seen"] - die["counts"][: len(die["seen"])]
        paired = self.model.rule.series.paired(die, self._watch_of(row)) if late.any() else []
        told = (extras or Extras()).for_an_export(paired, has_late=late.any())
        if told and alerts.has_changed(die["ending"], die["turned"]):
            told["change"] = self._change(row)
        return Epilogue(late.tolist(), alerts.raised(die), told) if late.any() or told else None

    # What moves them on.

    def throw(
        self, rows: Ints, symbols: Ints, finished: Finished, numbers: Numbers | None = None
    ) -> Advance:
        return self._drive(lambda place: self._views.run(rows, symbols, place), rows, finished)

    def throw_one(self, row: int, symbol: int) -> None:
        rows, symbols = self._one_throw
        rows[0], symbols[0] = row, symbol
        if self._columns.endings[row] != OPEN:
            self.throw(rows, symbols, None)
        elif why := self._views.run(rows, symbols, 0)[1]:  # An open round pauses only after it.
            self._events(row, why)
        self.note_progress(row, None)

    def read(self, row: int, counts: Ints, finished: Finished) -> Advance:
        self.renew(row, finished)
        if self.is_open(row):
            return Advance([(0, event) for event in self.judge(row, counts, counts)])
        extras = self.extras_of(row)
        extras.readings = (
            counts[self.model.rule.sample.symbols :] + (extras.readings or 0)
        ).tolist()
        return Advance()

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
        throws = sum(compared.tolist())
        watch["at"] = die["total"] - throws
        if not throws:
            return []
        most = watch["recovery"] * step_to_recovery(relapses=int(die["turned"]) // 2)
        is_due = self._views.watch_tally(self.slots.item(row), compared, weight)
        if is_period and watch["faulty"] and watch["recovery"] > most:
            watch["recovery"], is_due = most, most >= RECOVERED
        return self._turns(row, weight) if is_due or watch["seeks_more"] else []

    def take_run(self, row: int) -> list[int]:
        holder = self.records.state[row] if self.is_open(row) else self._watch_of(row)
        return [] if holder is None else self.model.rule.series.take_run(holder)

    def restore(self, row: int, epilogue: Epilogue) -> None:
        die = self.records.state[row]
        # One of many arms may have settled early, and have had some of its late throws already.
        alerts.note_block(die, epilogue.late + die["counts"][: len(die["seen"])] - die["seen"])
        alerts.restore(die, epilogue.alerts)
        if epilogue.extras:
            self.extras[row] = msgspec.convert(epilogue.extras, Extras, str_keys=True)
        self._end_watch(row)

    def warm_up(self) -> None:
        for loop in ("run", "tally", "watch_tally", "weigh"):
            getattr(self._views, loop)
        self._reports_of([("", self.records.fresh, None)])

    def _change(self, row: int) -> str | None:
        extras, watch = self.extras.get(row) or Extras(), self._watch_of(row)
        if watch is None:
            return extras.change
        change = self.watch.change(watch, self.records.state[row])["message"]
        return "; and ".join([change, *self.watch.others(extras.further)])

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

    def _end_watch(self, row: int) -> None:
        if self.slots.item(row) != NO_WATCH:
            self.watches.remove(self.slots.item(row))
            self.slots[row] = NO_WATCH

    def _watch_of(self, row: int) -> np.void | None:
        return None if self.slots[row] == NO_WATCH else self.watches.state[self.slots[row]]

    def _watched(self, row: int) -> tuple[np.void, np.void]:
        """A die's watch, and the die."""
        return self.watches.state[self.slots[row]], self.records.state[row]

    def _enrol(self, names: Iterable[str], rows: Iterable[int]) -> None:
        if (more := len(self.records.state) - len(self.slots)) > 0:
            self._drop_views()
            self.slots = np.append(self.slots, np.full(more, NO_WATCH))
        super()._enrol(names, rows)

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
