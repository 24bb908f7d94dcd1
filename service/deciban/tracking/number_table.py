"""The dice of a model of numbers. Each has its watch in its own record."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import NO_THROWS, Floats, Ints, State
from deciban.inference.driver import ALERTED, DECIDED, INCONCLUSIVE, OPEN, TURN_DUE
from deciban.inference.models.model import Model
from deciban.inference.numbers import figures, histograms, loop, state, weighing
from deciban.inference.reports import Event, Report
from deciban.inference.watches import alerts
from deciban.protocol.commands import Epilogue, Numbers, Tallied
from deciban.tracking.extras import Extras
from deciban.tracking.number_reports import NumberReporter
from deciban.tracking.table import Advance, DiceTable, Finished

_UNPAIRED = (
    "over a quarter of the values of {} cannot be compared: the other arm has none for the same "
    "periods, or these come too late. Check the senders and their clocks, or give the model a "
    "longer `period`"
)


class Views:
    """All that points into a table's records."""

    def __init__(self, model: Model, records: State) -> None:
        self.rounds = model.number_rule.rounds(records, model.watch)
        floats = np.empty(0)
        self.run = loop.run.given(self.rounds, like=(*NO_THROWS, floats, floats, 0))
        self.weigh = loop.weigh_each.given(self.rounds, like=(NO_THROWS[0], floats))
        self.fill = figures.fill.given(self.rounds, like=(0, 0, floats))


class NumberTable(DiceTable):
    def __init__(self, model: Model) -> None:
        self._rule = model.number_rule
        self._verdict = figures.verdict_field(len(self._rule.levels))
        super().__init__(model, [self._verdict])
        self._reporter = NumberReporter(model)

    # Where they stand.

    def log_odds(self, rows: Sequence[int]) -> Floats:
        records = self.records.state
        frozen = records["verdict"][rows, figures.LOG_ODDS]
        return np.where(records["ending"][rows] == OPEN, self._weighed(rows), frozen)

    def log_odds_now(self, row: int) -> float:
        return float(self._weighed([row])[0])

    def log_evidence(self, rows: Sequence[int]) -> Floats:
        log_odds = self._weighed(rows)
        for place in np.flatnonzero(log_odds > 0).tolist():
            hold, extras = self._figures(rows[place])[figures.HOLD], self.extras.get(rows[place])
            if weighing.FREE < hold < weighing.STUCK or (extras and extras.cumulative):
                log_odds[place] = -math.inf
        return log_odds

    def report(self, row: int) -> Report:
        die = self.records.state[row]
        standing = self._figures(row) if self.is_open(row) else die["verdict"].tolist()
        return self._reporter.report(self.names[row], die, standing, self.extras.get(row))

    def detailed_reports(self, rows: Sequence[int]) -> list[Report]:
        reports = []
        for row in rows:
            die, report = self.records.state[row], self.report(row)
            recent = self._figures(row, state.RECENT) if die["turned"] else None
            now = self._reporter.now(report, die, self._figures(row), recent, self.extras.get(row))
            reports.append(self._with_alerts(report, row, **now))
        return reports

    def levels(self, row: int) -> list[float]:
        """By arm: the weight and the total of its values, and then its latest quantiles."""
        die, levels = self.records.state[row], list[float]()
        sums = die["moments"][state.ALL] + die["moments"][state.BLOCK]
        for arm in range(len(die["seen"])):
            weight, total = sums[arm, state.WEIGHT], sums[arm, state.TOTAL]
            levels += float(weight), float(total + weight * die["centre"])
            levels += self._quantiles(row, state.RECENT, arm, self._rule.question.quantiles)
        return levels

    def percentiles(self, row: int) -> list[list[float]]:
        stretch = state.RECENT if self.records.state["turned"][row] else state.ALL
        wanted = [each / 100 for each in range(1, 100)] if self._rule.levels else []
        return [self._quantiles(row, stretch, arm, wanted) for arm in range(2) if wanted]

    def _quantiles(self, row: int, stretch: int, arm: int, levels: Sequence[float]) -> list[float]:
        if not levels:
            return []
        die = self.records.state[row]
        sketch = die["sketches"][stretch, arm] + die["sketches"][state.BLOCK, arm]
        below = np.append(0.0, sketch.cumsum(dtype=float))
        places = np.interp(np.multiply(levels, below[-1]), below, np.arange(len(below)))
        logs = (places + die["origin"] - len(sketch) // 2) * self._views.rounds.design.width
        return [float(f"{each:.4g}") for each in np.exp(logs) * (places > 1) * (below[-1] > 0)]

    def epilogue(self, row: int) -> Epilogue | None:
        """Late values have no counts that could stand for them, so this has what they have left."""
        die, extras = self.records.state[row], self.extras.get(row) or Extras()
        late = die["seen"] - die["counts"]
        told = extras.for_an_export([], has_late=late.any())
        if late.any() or (die["is_waived"] and not self.is_open(row)):
            told = (told or {}) | {"record": {name: _plain(die[name]) for name in self._own_names}}
        return Epilogue(late.tolist(), alerts.raised(die), told) if told else None

    # What moves them on.

    def throw(
        self, rows: Ints, symbols: Ints, finished: Finished, numbers: Numbers | None = None
    ) -> Advance:
        assert numbers is not None
        return self._drive(lambda at: self._views.run(rows, symbols, *numbers, at), rows, finished)

    def take_block(self, row: int, block: Tallied, finished: Finished) -> Advance:
        """Histograms; or with none, values that cannot be compared."""
        self.renew(row, finished)
        die, extras, is_open = self.records.state[row], self.extras_of(row), self.is_open(row)
        extras.cumulative, counts = block.cumulative, np.array(block.counts)
        alerts.note_block(die, counts)
        if is_open:
            die["counts"][:], die["throws"], die["is_waived"] = die["seen"], die["total"], False
        events: list[Event] = []
        if compared := self._comparable(row, extras, block):
            extras.periods += is_open
            rounds = self._views.rounds
            if die["kept"] and not die["has_begun"]:
                events += self._mark(row, loop.END_OF_ALL)
            histograms.put_in_block(rounds.design, rounds.dice.die_at(row), compared)
            events += self._mark(row, loop.END_OF_PERIOD)
        is_much = die["unpaired"][1] > weighing.MOST_UNPAIRED * die["seen"][-1]
        if self.model.arms and is_much and not extras.has_raised("unpaired"):
            arm = self.model.arms.names[1]
            findings = {"kind": "unpaired", "message": _UNPAIRED.format(arm), "arm": arm}
            events.append(self.raise_alert(row, findings))
        return Advance([(0, event) for event in events], 0 if is_open else int(counts.sum()))

    def close(self, row: int, *, ends_round: bool) -> Advance:
        events = self._mark(row, loop.END_OF_ALL)
        if ends_round and self.is_open(row):
            events.append(self.end(row, INCONCLUSIVE))
        return Advance([(0, event) for event in events])

    def end(self, row: int, ending: int) -> Report:
        self.records.state["verdict"][row] = self._figures(row)
        return super().end(row, ending)

    def restore(self, row: int, epilogue: Epilogue) -> None:
        die, told = self.records.state[row], dict(epilogue.extras or {})
        alerts.note_block(die, epilogue.late + die["counts"] - die["seen"])
        alerts.restore(die, epilogue.alerts)
        if record := told.pop("record", None):
            try:
                restored = {name: np.array(record[name], float) for name in self._own_names}
                self._check(die, restored)
            except (KeyError, TypeError, ValueError):
                raise InputError("what its late values have left is damaged.") from None
            for name, value in restored.items():
                self.records.state[name][row] = value
        if told:
            self.extras[row] = msgspec.convert(told, Extras, str_keys=True)

    def warm_up(self) -> None:
        self._views  # noqa: B018

    def _check(self, die: np.void, restored: dict[str, Floats]) -> None:
        """Compiled code takes these for places in its arrays."""
        bins, edges = die["sketches"].shape[2], len(die["cusums"])
        limits = {"kept": state.WARM_UP + 1, "lowest": bins, "highest": bins, "culprit": edges}
        are_places = all(0 <= restored[name] < limit for name, limit in limits.items())
        are_arms = np.isin(restored["kept_values"][:, state.KEPT_ARM], (0, 1)).all()
        if not (are_places and are_arms):
            raise ValueError
        if any(each.shape != np.shape(die[name]) for name, each in restored.items()):
            raise ValueError

    def _comparable(self, row: int, extras: Extras, block: Tallied) -> list[histograms.Histogram]:
        """One of each arm. With no time, those of a turn are summed until the next turn begins."""
        die, arms = self.records.state[row], len(block.counts)
        own = {arm: each for arm, each in block.histograms.items() if each.count}
        if not own:
            die["unpaired"][:arms] += block.counts
            return []
        if len(own) < arms and block.is_period:
            die["unpaired"][:] += block.counts
            die["alone"] += 1
            return []
        if len(own) < arms:
            [(arm, histogram)] = own.items()
            turn = extras.histograms
            turn[arm] = turn[arm].plus(histogram) if arm in turn else histogram
            if len(turn) < arms:
                return []
            own, extras.histograms = turn, {}
        return [own[arm] for arm in range(arms)]

    def _mark(self, row: int, end: int) -> list[Event]:
        mark = np.array([row]), np.array([end], np.uint16), np.zeros(1), np.empty(0)
        _, why, _ = self._views.run(*mark, 0)
        return self._events(row, why)

    def _events(self, row: int, why: int) -> list[Event]:
        die, extras, events = self.records.state[row], self.extras.get(row), list[Event]()
        if extras and extras.cumulative:
            why = self._held_back(die, why, extras)
        if why & TURN_DUE:
            alerts.note_turn(die, int(die["total"]))
            events.append(self._alert(row, self._reporter.turn(die)))
        if why & DECIDED:
            events.insert(0, self.end(row, int(die["ending"])))
        if why & ALERTED and not die["stuck"]:
            die["stuck"] = die["total"]
            events.append(self._alert(row, self._reporter.stuck(die)))
        has_set_aside = die["has_begun"] and die["kept"]
        if has_set_aside and not (extras and extras.has_raised("wild")):
            events.append(self.raise_alert(row, self._reporter.wild(die)))
        return events

    def _held_back(self, die: np.void, why: int, extras: Extras) -> int:
        """While its histograms may be running totals, it gets no verdict and does not turn."""
        if why & DECIDED and die["ending"] != INCONCLUSIVE:
            die["ending"], why = OPEN, why & ~DECIDED
        elif extras.cumulative != "likely":
            return why
        is_flagged = die["ending"] > 0 and not die["turned"]
        die["faulty"] = is_flagged or alerts.has_changed(die["ending"], die["turned"])
        return why & ~TURN_DUE

    def _weighed(self, rows: Sequence[int]) -> Floats:
        log_odds = np.empty(len(rows))
        self._views.weigh(np.array(rows, np.int64), log_odds)
        return log_odds

    def _figures(self, row: int, stretch: int = state.ALL) -> list[float]:
        self._views.fill(row, stretch, found := np.empty(self._verdict.shape))
        return list(found.tolist())

    @property
    def _own_names(self) -> list[str]:
        return [each.name for each in self._rule.fields]

    @cached_property
    def _views(self) -> Views:
        return Views(self.model, self.records.state)


def _plain(value: Any) -> Any:
    """JSON has no infinity."""
    return np.nan_to_num(value).tolist()
