"""Puts a table's single throws in the order in which they are judged, each unit's once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.inference.arrays import Floats, Ints
from deciban.protocol.commands import Bulk, Command, Counts, Faces, Numbers, Values
from deciban.sources.files.dice import Dice
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.columns import Role
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.lookout import Lookout
from deciban.sources.files.options import UNORDERED, Doubt, Way
from deciban.sources.files.tallies import Tallies
from deciban.sources.files.times import oldest_first, times_of

LONG_RUN = 10
FEWEST_UNITS, MOST_REPEATED = 20, 0.02
MOST_VALUES = 50_000_000
_NONE: Callable[[], NDArray[Any]] = partial(np.empty, 0)


@dataclass
class Throws:
    """By throw. An array that the table has no column for is empty."""

    which: Ints
    symbols: Ints
    values: Floats = field(default_factory=_NONE)
    exposures: Floats = field(default_factory=_NONE)
    repeats: Ints = field(default_factory=_NONE)
    stamps: NDArray[np.object_] = field(default_factory=_NONE)
    units: NDArray[np.object_] = field(default_factory=_NONE)
    times: Floats = field(default_factory=_NONE)
    """What the stamps say."""

    @classmethod
    def joined(cls, parts: "Sequence[Throws]") -> "Throws":
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    def at(self, places: Ints) -> "Throws":
        return Throws(*(each[places] if len(each) else each for each in vars(self).values()))


class Ordering:
    def __init__(
        self, layout: Layout, dice: Dice, tallies: Tallies, lookout: Lookout, infile: InputFile
    ) -> None:
        self._layout, self._dice, self._tallies, self._infile = layout, dice, tallies, infile
        self._options, self._model = infile.options, layout.known.models[0]
        self._lookout, self._newest = lookout, -np.inf

    def commands(self, throws: Throws) -> Sequence[Command | Bulk]:
        order = self._by_time(throws) if len(throws.stamps) else None
        if len(throws.units):
            order = self._each_unit_once(throws, throws.units.tolist(), order)
        if len(throws.repeats):
            if sum(throws.repeats.tolist()) > MOST_VALUES:
                raise self._infile.error(
                    f"its counts are past the limit of {MOST_VALUES:,} values."
                )
            order = np.repeat(np.arange(len(throws.which)), throws.repeats)
        if self._layout.decimal and (self._options.unordered or len(throws.repeats)):
            # Values that are in no order of their own are given one that means nothing.
            order = np.random.default_rng(0).permutation(
                len(throws.which) if order is None else order
            )
        # Rows that share their times stay in the file's order, so that is the one to check.
        is_coarse = 2 * len(np.unique(throws.times)) < len(throws.times)
        checked, throws = throws, throws if order is None else throws.at(order)
        checked = checked if is_coarse else throws
        self._lookout.note_throws(checked.which, checked.symbols, checked.values)

        if self._layout.decimal:
            return self._single(throws)
        if self._options.unordered:
            for die, symbol in zip(throws.which.tolist(), throws.symbols.tolist(), strict=True):
                self._tallies.add(die, self._dice.face_of(die, symbol), 1)
            return []
        blocks, left = self._long_runs(throws) if self._model.arms else ([], throws)
        return [*blocks, *self._single(left)]

    def _by_time(self, throws: Throws) -> Ints:
        throws.times = times = times_of(throws.stamps.tolist(), self._infile)
        throws.stamps = _NONE()
        if (times < self._newest).mean() > 0.01:
            raise self._infile.error(
                "its rows are out of order, and too many to sort here. Sort them, oldest first."
            )
        self._newest, order = times.max(), oldest_first(times)
        if (np.diff(order) < 0).any():
            self._infile.note_once("sorted", "its rows are judged oldest first, not as they stand.")
        return order

    def _each_unit_once(self, throws: Throws, cells: list[str], order: Ints | None) -> Ints | None:
        """A unit keeps its first row. That has the event if any of them has, or their values."""
        places = np.arange(len(cells)) if order is None else order
        names, numbers, column = self._dice.names, dict[object, int](), self._layout.unit
        keys = ((names[throws.which[at]], cells[at] or at) for at in places.tolist())
        units = np.array([numbers.setdefault(each, len(numbers)) for each in keys])
        firsts = places[np.unique(units, return_index=True)[1]]
        assert column is not None
        said = f"{column} has {len(firsts):,} different ones in {len(cells):,} rows"
        if not self._options.unit_column:
            if len(firsts) >= FEWEST_UNITS and len(firsts) < (1 - MOST_REPEATED) * len(cells):
                reason = f"{said}, and rows that share one are not independent."
                once = Way(f"each {column} once", {"unit_column": column.argument})
                raise Doubt(str(self._infile.error(reason)), [once])
            return order

        is_own = throws.which[places] == throws.which[firsts][units]
        if strays := len(set(units[~is_own].tolist())):
            said += f"; {strays:,} are in two arms, and count in their first"
        places, units, model = places[is_own], units[is_own], self._model
        if model.takes_numbers:
            is_summed = len(throws.exposures) or (
                model.arms and not model.definition.get("quantiles")
            )
            for each in filter(len, (throws.values, throws.exposures)):
                each[firsts] = np.bincount(units, each[places]) / (
                    1 if is_summed else np.bincount(units)
                )
            said += f". Each counts once, with the {'sum' if is_summed else 'mean'} of its values"
        elif (event := model.faces.find(model.definition.get("event", ""))) is not None:
            has_it = throws.symbols[places] % len(model.faces) == event
            throws.symbols[firsts[units[has_it]]] = throws.symbols[places[has_it]]
            said += f". Each counts once, as {model.faces.names[event]} if any of its rows is"
        else:
            said += ". Each counts once, by its first row"
        self._infile.note(f"{said}.")
        return firsts

    def _single(self, throws: Throws) -> Sequence[Command | Bulk]:
        dice, numbers = self._dice, Numbers(throws.values, throws.exposures)
        if not self._infile.to_send:
            models, own = (
                [each.name for each in dice.models],
                numbers if self._layout.decimal else None,
            )
            return [Bulk(list(dice.names), models, throws.which, throws.symbols, own)]
        sets_the_pace = any(each.role is Role.TIME for each in self._layout.clock)
        commands = []
        for at, die in enumerate(throws.which.tolist()):
            what = Faces([dice.face_of(die, throws.symbols.item(at))])
            if self._layout.decimal:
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
            own = throws.at(places)
            cuts = [0, *(np.flatnonzero(np.diff(own.which)) + 1).tolist(), len(places)]
            fewer = np.unique(own.which, return_counts=True)[1].min()
            if len(cuts) > 2 and (len(cuts) == 3 or fewer >= LONG_RUN * (len(cuts) // 2)):
                blocks += self._runs(own, cuts)
                is_left[places] = False
        if blocks:
            self._note_runs()
        return blocks, throws.at(np.flatnonzero(is_left))

    def _runs(self, throws: Throws, cuts: list[int]) -> Iterator[Command]:
        for start, stop in pairwise(cuts):
            names = self._dice.models[die := throws.which[start]].faces.names
            counts = np.bincount(throws.symbols[start:stop] % len(names), minlength=len(names))
            yield self._dice.command(die, Counts(dict(zip(names, counts.tolist(), strict=True))))

    def _note_runs(self) -> None:
        clock = next((each for each in self._layout.ignored if each.is_period), None)
        if clock and not self._layout.clock and not self._options.as_is:
            reason = f"the arms come in long runs. If {clock} says when, sort the rows by it."
            raise Doubt(str(self._infile.error(reason)), [UNORDERED])
        self._infile.note_once("runs", "the arms come in long runs, so each is judged as counts.")
