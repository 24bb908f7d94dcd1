"""Puts a table's throws in the order in which they are judged, each unit's once, as commands."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Ints
from deciban.protocol.commands import Bulk, Command, Counts, Faces, Numbers, Values
from deciban.sources.files.checks import Checker
from deciban.sources.files.dice import Dice, Throws
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.names import Role
from deciban.sources.files.options import UNORDERED, Doubt, Shape, Way
from deciban.sources.files.tallies import blocks_of
from deciban.sources.files.times import oldest_first, times_of

BATCH, MOST_SORTED, MOST_VALUES = 2**18, 2_000_000, 50_000_000
LONG_RUN = 10
FEWEST_UNITS, MOST_REPEATED = 20, 0.02


class Ordering:
    def __init__(self, layout: Layout, dice: Dice, checker: Checker, infile: InputFile) -> None:
        self._layout, self._dice, self._checker, self._infile = layout, dice, checker, infile
        self._options, self._model, self._newest = infile.options, layout.known.model, -np.inf
        # Only the whole of a table shows whether its faces are sorted by arm.
        may_have_runs = self._model.arms and not (layout.decimal or layout.clock)
        self.batch: float = MOST_SORTED if layout.clock or layout.unit else BATCH
        """How many throws it takes at once."""
        options = self._options
        needs_all = options.unordered or options.unit_column or options.totals
        if layout.counts or may_have_runs or needs_all:
            self.batch = np.inf

    def commands(self, throws: Throws) -> Sequence[Command | Bulk]:
        layout, is_unordered = self._layout, self._options.unordered
        if layout.shape is Shape.TALLY:
            return blocks_of(throws, layout, self._dice, self._checker, self._infile)
        order = self._by_time(throws) if layout.clock else None
        if self._options.totals:
            order = _differenced(throws, order)
        if layout.unit:
            order = self._each_unit_once(throws, layout.unit, order)
        if layout.counts:
            if sum(throws.counts.tolist()) > MOST_VALUES:
                raise InputError(f"its counts are past the limit of {MOST_VALUES:,} values.")
            order = np.repeat(np.arange(len(throws.which)), throws.counts)
        if layout.decimal and (is_unordered or layout.counts):
            # Values that are in no order of their own are given one that means nothing.
            order = np.random.default_rng(0).permutation(
                len(throws.which) if order is None else order
            )
        ordered = throws if order is None else throws.at(order)
        # Rows that share their times stay in the file's order, so that is the one to check.
        is_coarse = 2 * len(np.unique(throws.times)) < len(throws.times)
        self._checker.note_throws(throws if is_coarse else ordered)

        if is_unordered and not layout.decimal:
            return list(self._runs(ordered.at(ordered.which.argsort(kind="stable"))))
        if self._model.arms and not layout.decimal:
            blocks, others = self._long_runs(ordered)
            return [*blocks, *self._single(others)]
        return self._single(ordered)

    def _by_time(self, throws: Throws) -> Ints:
        throws.times = times = times_of(throws.stamps.tolist(), self._options)
        throws.stamps = throws.stamps[:0]
        if (times < self._newest).mean() > 0.01:
            raise InputError(
                "its rows are out of order, and too many to sort here. Sort them, oldest first."
            )
        self._newest, order = times.max(), oldest_first(times)
        if (np.diff(order) < 0).any():
            self._infile.note("its rows are judged oldest first, not as they stand.")
        return order

    def _each_unit_once(self, throws: Throws, column: Column, order: Ints | None) -> Ints | None:
        """A unit keeps its first row. That has the event if any of them has, or their values."""
        places = np.arange(len(throws.which)) if order is None else order
        names, numbers, model = self._dice.names, dict[object, int](), self._model
        keys = ((names[throws.which[at]], throws.owners[at] or at) for at in places.tolist())
        units = np.array([numbers.setdefault(each, len(numbers)) for each in keys])
        firsts = places[np.unique(units, return_index=True)[1]]
        said = f"{column} has {len(firsts):,} different ones in {len(units):,} rows"
        if not self._options.unit_column:
            if FEWEST_UNITS <= len(firsts) < (1 - MOST_REPEATED) * len(units):
                once = Way(f"each {column} once", {"unit_column": column.argument})
                raise Doubt(f"{said}, and rows that share one are not independent.", once)
            return order

        is_own = throws.which[places] == throws.which[firsts][units]
        if strays := len(set(units[~is_own].tolist())):
            said += f"; {strays:,} are in two arms, and count in their first"
        places, units, how = places[is_own], units[is_own], "by its first row"
        if model.takes_numbers:
            are_means = model.arms and not model.definition.get("quantiles")
            is_summed = len(throws.exposures) or are_means
            rows = 1 if is_summed else np.bincount(units)
            for each in filter(len, (throws.values, throws.exposures)):
                each[firsts] = np.bincount(units, each[places]) / rows
            how = f"with the {'sum' if is_summed else 'mean'} of its values"
        elif (event := model.faces.find(model.definition.get("event", ""))) is not None:
            has_it = throws.symbols[places] % len(model.faces) == event
            throws.symbols[firsts[units[has_it]]] = throws.symbols[places[has_it]]
            how = f"as {model.faces.names[event]} if any of its rows is"
        self._infile.note(f"{said}. Each counts once, {how}.")
        return firsts

    def _single(self, throws: Throws) -> Sequence[Command | Bulk]:
        dice, is_of_numbers = self._dice, self._layout.decimal
        if not self._infile.to_send:
            numbers = Numbers(throws.values, throws.exposures) if is_of_numbers else None
            models = [each.name for each in dice.models]
            return [Bulk(list(dice.names), models, throws.which, throws.symbols, numbers)]
        sets_the_pace, commands = any(each.role is Role.TIME for each in self._layout.clock), []
        for at, die in enumerate(throws.which.tolist()):
            what = Faces([dice.models[die].faces.names[throws.symbols[at] - dice.firsts[die]]])
            if is_of_numbers:
                exposure = throws.exposures.item(at) if len(throws.exposures) else None
                what = Values([throws.values.item(at)], exposure)
            time = throws.times.item(at) if sets_the_pace and throws.times[at] >= 0 else None
            commands.append(dice.command(die, what, time))
        return commands

    def _long_runs(self, throws: Throws) -> tuple[list[Command], Throws]:
        """A die whose arms come in long runs has each run as counts, since single throws would
        waste all but the ends. Returns those, and the other dice's throws."""
        owners = np.unique(self._dice.names, return_inverse=True)[1][throws.which]
        order = owners.argsort(kind="stable")
        blocks, is_left = list[Command](), np.ones(len(owners), bool)
        for places in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
            runs = 1 + np.count_nonzero(np.diff(throws.which[places]))
            fewer = np.unique(throws.which[places], return_counts=True)[1].min()
            if runs == 2 or (runs > 2 and fewer >= LONG_RUN * ((runs + 1) // 2)):
                blocks += self._runs(throws.at(places))
                is_left[places] = False
        clock = next((each for each in self._layout.ignored if each.is_period), None)
        if blocks and clock and not (self._layout.clock or self._options.as_is):
            reason = f"the arms come in long runs. If {clock} says when, sort the rows by it."
            raise Doubt(reason, UNORDERED)
        if blocks:
            self._infile.note("the arms come in long runs, so each is judged as counts.")
        return blocks, throws.at(np.flatnonzero(is_left))

    def _runs(self, throws: Throws) -> Iterator[Command]:
        """Each run of one die and arm, as counts."""
        cuts = np.flatnonzero(np.diff(throws.which)) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(throws.which)]):
            die = throws.which.item(start)
            counts = Counter((throws.symbols[start:stop] - self._dice.firsts[die]).tolist())
            names = self._dice.models[die].faces.names
            yield self._dice.command(die, Counts({names[at]: n for at, n in counts.items()}))


def _differenced(throws: Throws, order: Ints | None) -> Ints:
    """Turns running totals into their rises. Returns the places of the rows that have any."""
    if not len(throws.exposures):
        raise InputError("--totals is for a tally, or for values with their --exposure-column.")
    order = np.arange(len(throws.which)) if order is None else order
    by_die = order[throws.which[order].argsort(kind="stable")]
    goes_on = np.diff(throws.which[by_die]) == 0
    for each in (throws.values, throws.exposures):
        each[by_die[1:][goes_on]] = np.diff(each[by_die])[goes_on]
    is_still = throws.exposures <= 0
    if throws.exposures.min() < 0 or throws.values[is_still].any():
        raise InputError("its exposures do not rise with its values, as running totals would.")
    return order[~is_still[order]]
