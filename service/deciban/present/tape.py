"""Keeps enough of a replay to plot it, in bounded memory however long the files are."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Ints
from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.present.charts import MAX_POINTS, Panel, Walk
from deciban.present.line_charts import line_charts
from deciban.protocol.commands import Numbers
from deciban.tracking.journal import Read, Thrown
from deciban.tracking.outcome import Outcome
from deciban.tracking.pairs_table import new_table
from deciban.tracking.tracker import Tracker
from deciban.words import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ROUNDS, MAX_SYMBOLS = 10_000, 5_000_000
"""What comes after these is not taped, and is drawn as a dotted line to its round's end."""
DRAWN_ROUNDS, DRAWN_MODELS = 40, 12


class _Ranked(NamedTuple):
    accepted: bool
    log_odds: float
    earliness: int
    report: Report


class Tape:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        tracker.observers.append(self._record)
        self._symbols: dict[tuple[str, int], array[int]] = {}
        self._readings: dict[tuple[str, int], list[tuple[int, list[int]]]] = {}
        """Each with the number of throws before it."""
        self._numbers: dict[tuple[str, int], tuple[array[float], array[float]]] = {}
        """The values of those symbols, and their exposures."""
        self._room = MAX_SYMBOLS

    def length(self, die: str, round: int) -> int:
        return len(self._symbols.get((die, round), ()))

    def _record(self, outcome: Outcome) -> None:
        for entry in outcome.journal:
            key = entry.die, entry.round
            if self._room > 0 and (key in self._symbols or len(self._symbols) < MAX_ROUNDS):
                symbols = self._symbols.setdefault(key, array("H"))
                if isinstance(entry.what, Thrown):
                    symbols.extend(entry.what.symbols[: self._room])
                    if values := entry.what.values:
                        own = self._numbers.setdefault(key, (array("d"), array("d")))
                        own[0].extend(values[: self._room])
                        own[1].extend((entry.what.exposures or [0.0] * len(values))[: self._room])
                    self._room -= len(entry.what.symbols)
                elif isinstance(entry.what, Read):
                    self._readings.setdefault(key, []).append((len(symbols), entry.what.parts))
                    self._room -= 1
        if self._room <= 0:
            self._tracker.observers.remove(self._record)

    def figure(self, reports: Iterable[Report], models: Mapping[str, Model]) -> "Figure":
        """Of the most suspect rounds of each model."""
        best: defaultdict[str, list[_Ranked]] = defaultdict(list)
        rounds: Counter[str] = Counter()
        for place, report in enumerate(reports):
            kept = best[report.model_digest]
            keep = heapq.heappush if len(kept) < DRAWN_ROUNDS else heapq.heappushpop
            keep(kept, _Ranked(report.code > 0, report.log_odds, -place, report))
            rounds[report.model_digest] += 1
        if not best:
            raise InputError("there are no throws to draw.")
        ranked = sorted(best, key=lambda digest: max(best[digest]), reverse=True)
        panels = [self._panel(models[e], best[e], rounds[e]) for e in ranked[:DRAWN_MODELS]]
        left_out = listed(models[each].name for each in ranked[DRAWN_MODELS:])
        from deciban.present.throw_plot import drawn

        return drawn(panels, left_out and f"Not drawn, as less suspect: {left_out}")

    def _panel(self, model: Model, best: list[_Ranked], rounds: int) -> Panel:
        in_order = sorted(best, key=lambda each: -each.earliness)
        walks = [self._walk(model, each.report) for each in in_order]
        note = f": the {len(best)} most suspect of {rounds:,} rounds" if rounds > len(best) else ""
        report, tracker = max(best).report, self._tracker
        is_present = report.die in tracker and tracker.report(report.die, detailed=True) == report
        lines = line_charts(tracker, report, model) if is_present else []
        return Panel(model, walks, report, f"{model.noun} after {model.noun}{note}", lines)

    def _walk(self, model: Model, report: Report) -> Walk:
        walk = Walk.begin(report.die, report.round, model)
        walk.stride = max(1, report.throws // MAX_POINTS * 2)
        key = report.die, report.round
        symbols = np.array(self._symbols.get(key, ()), np.uint16)
        counts = np.array(list(report.counts.values()) or [report.throws])
        untaped = counts - np.bincount(symbols % len(counts), minlength=len(counts))
        # A tally has no order, and a worker may have had other throws of the die before.
        if not untaped.any() or (self._room <= 0 and untaped.min() >= 0):
            numbers = Numbers(*map(np.array, self._numbers.get(key, ((), ()))))
            _retrace(walk, model, symbols, numbers, self._readings.get(key, []))
        walk.reach(report, model)
        return walk


def _retrace(
    walk: Walk, model: Model, symbols: Ints, numbers: Numbers, readings: list[tuple[int, list[int]]]
) -> None:
    """Throw a round again, this time looking as it goes."""
    table = new_table(model)
    row, thrown = table.add(walk.die), 0
    rows = np.full(len(symbols), row)
    looks = [(throws, list[int]()) for throws in range(walk.stride, len(symbols), walk.stride)]
    for throws, parts in sorted([*looks, *readings], key=itemgetter(0)):
        table.throw(
            rows[thrown:throws], symbols[thrown:throws], None, numbers.at(slice(thrown, throws))
        )
        thrown = throws
        if parts:
            table.read(row, model.rule.sample.counts_of(parts), None)
        walk.step(throws, model.rule.explain(table.report(row)).height)
