"""The compiled loop that gives each throw to its round or its watch."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from deciban.inference.arrays import NO_THROWS, Floats, Ints, State, as_index
from deciban.inference.compiler import Compiled
from deciban.inference.driver import (
    ALERTED,
    DECIDED,
    NEEDS_ROUND,
    NEEDS_WATCH,
    OPEN,
    TURN_DUE,
    Rounds,
    tally_each,
    weigh_each,
)
from deciban.inference.models.model import Model
from deciban.inference.watches import alerts
from deciban.inference.watches.base import WatchLoop
from deciban.tracking.reporter import Reporter

NO_WATCH = -1


class Views:
    """All that points into a table's records, and so must be made again when they move."""

    def __init__(self, model: Model, state: State, watch: WatchLoop, slots: Ints) -> None:
        self._model, self._state, self._watch, self._slots = model, state, watch, slots

    @cached_property
    def reporter(self) -> Reporter:
        return Reporter(self._model, self._state)

    @cached_property
    def run(self) -> Callable[[Ints, Ints, int], tuple[int, int, int]]:
        model = self._model
        parts = model.rounds(self._state), model.alerts(self._state), self._watch
        settings = self._slots, model.is_watched, model.repeat
        return _run.given(*parts, *settings, like=(*NO_THROWS, 0))

    @cached_property
    def tally(self) -> Callable[[Ints, Ints], None]:
        like = np.empty(0, np.int64), np.empty((0, 0), np.int64)
        return tally_each.given(self._model.rounds(self._state), like=like)

    @cached_property
    def watch_tally(self) -> Callable[[int, Ints, float], bool]:
        return _watch_tally.given(self._watch, like=(0, np.empty(0, np.int64), 1.0))

    @cached_property
    def weigh(self) -> Callable[[Ints, Floats], None]:
        like = np.empty(0, np.int64), np.empty(0)
        return weigh_each.given(self._model.face_rule.test(self._state), like=like)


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
def _watch_tally(watch: WatchLoop, slot: int, counts: Ints, weight: float) -> bool:
    return watch.watch_tally(as_index(slot), counts, weight)
