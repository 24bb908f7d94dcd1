"""Keeps enough of a replay to plot it, in bounded memory however long the files are."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from deciban.errors import InputError
from deciban.inference.arrays import Ints
from deciban.inference.models.model import Model
from deciban.inference.runs import Runs
from deciban.present.throw_plot import Panel, draw
from deciban.present.walks import MAX_POINTS, Walk
from deciban.protocol.commands import Command
from deciban.protocol.reports import Event, Report
from deciban.tracking.outcome import Outcome
from deciban.tracking.table import DiceTable
from deciban.tracking.tracker import Tracker

MAX_ROUNDS, MAX_SYMBOLS = 10_000, 5_000_000
"""What comes after these is not taped, and is drawn as a dotted line to its round's end."""
DRAWN_ROUNDS, DRAWN_MODELS = 40, 6
_STEP = 2**14


class _Ranked(NamedTuple):
    accepted: bool
    log_odds: float
    earliness: int
    report: Report


class Tape:
    def __init__(self) -> None:
        self._symbols: dict[tuple[str, int], array[int]] = {}
        self._room = MAX_SYMBOLS

    def length(self, die: str, round: int) -> int:
        return len(self._symbols.get((die, round), ()))

    def record(self, die: str, round: int, symbols: list[int]) -> None:
        has_place = (die, round) in self._symbols or len(self._symbols) < MAX_ROUNDS
        if symbols and has_place and self._room > 0:
            self._symbols.setdefault((die, round), array("H")).extend(symbols[: self._room])
            self._room -= len(symbols)

    def plotting(
        self, reports: Iterable[Report], models: Mapping[str, Model], path: Path
    ) -> Iterator[Report]:
        """Passes the final reports on, and after the last draws the most suspect of each model."""
        best: defaultdict[str, list[_Ranked]] = defaultdict(list)
        rounds: Counter[str] = Counter()
        for place, report in enumerate(reports):
            kept = best[report.model_digest]
            keep = heapq.heappush if len(kept) < DRAWN_ROUNDS else heapq.heappushpop
            keep(kept, _Ranked(report.code > 0, report.log_odds, -place, report))
            rounds[report.model_digest] += 1
            yield report
        if not best:
            raise InputError(f"--plot {path}: there are no throws to draw.")
        digests = heapq.nlargest(DRAWN_MODELS, best, key=lambda digest: max(best[digest]))
        draw([self._panel(models[each], best[each], rounds[each]) for each in digests], path)

    def _panel(self, model: Model, best: list[_Ranked], rounds: int) -> Panel:
        in_order = sorted(best, key=lambda each: -each.earliness)
        walks = [self._walk(model, each.report) for each in in_order]
        note = f": the {len(best)} most suspect of {rounds:,} rounds" if rounds > len(best) else ""
        return Panel(model, walks, max(best).report, f"die after die{note}")

    def _walk(self, model: Model, report: Report) -> Walk:
        walk = Walk.begin(report.die, report.round, model)
        walk.stride = max(1, report.throws // MAX_POINTS * 2)
        symbols = np.array(self._symbols.get((report.die, report.round), ()), np.intp)
        counts = np.array(list(report.counts.values()))
        untaped = counts - np.bincount(symbols, minlength=len(counts))[: len(counts)]
        # A tally has no order, and a worker may have had other throws of the die before.
        if not untaped.any() or (self._room <= 0 and untaped.min() >= 0):
            _retrace(walk, model, symbols)
        walk.reach(report)
        return walk


def _retrace(walk: Walk, model: Model, symbols: Ints) -> None:
    """Throw a round again, this time looking after every throw."""
    table, size = DiceTable(model), min(_STEP, model.rule.longest_run)
    row, thrown = table.add(walk.die), 0
    for start in range(0, len(symbols), size):
        part = symbols[start : start + size]
        state = table.records[row : row + 1]
        odds = model.rule.log_odds_along(state, Runs(part, np.array([len(part)])))
        throws = thrown + (part < len(model.faces)).cumsum()
        for place in np.flatnonzero(throws % walk.stride == 0):
            walk.step(int(throws[place]), float(odds[place]))
        table.advance(np.full(len(part), row), part, trace=False, keep_rounds=False)
        thrown = int(throws[-1])


class TapedTracker(Tracker):
    """A tracker whose throws also go on a tape."""

    def __init__(self, *models: Model, keep_rounds: bool = False) -> None:
        super().__init__(*models, keep_rounds=keep_rounds)
        self.tape = Tape()

    def apply(
        self,
        commands: Iterable[Command],
        now: float = 0.0,
        answered: Mapping[tuple[str, str], bytes] | None = None,
    ) -> Outcome:
        outcome = super().apply(commands, now, answered)
        for entry in outcome.journal:
            self.tape.record(entry.die, entry.round, entry.symbols)
        return outcome

    def throw_arrays(
        self,
        names: Sequence[str | int],
        dice: ArrayLike,
        faces: ArrayLike,
        *,
        model: str | None = None,
    ) -> list[Event]:
        events = super().throw_arrays(names, dice, faces, model=model)
        if not np.size(dice):
            return events
        order = np.argsort(dice, kind="stable")
        starts = np.asarray(dice)[order].searchsorted(np.arange(len(names) + 1))
        symbols = np.asarray(faces)[order]
        untaken = dict(zip(names, np.split(symbols, starts[1:-1]), strict=True))
        undecided = (each for each in self.reports(names[:MAX_ROUNDS]) if each.decision == "open")
        # Each round takes its throws from the front. Any that are left came late.
        for report in (*(each for each in events if isinstance(each, Report)), *undecided):
            die = report.die
            taken = report.throws - self.tape.length(die, report.round)
            self.tape.record(die, report.round, untaken[die][:taken].tolist())
            untaken[die] = untaken[die][taken:]
        return events
