"""A table's rows into commands. Where nothing is wrong, the loops run in C."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress, repeat
from operator import getitem, itemgetter

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Ints, as_array
from deciban.inference.models.model import Model
from deciban.protocol.commands import Bulk, Command, Faces, Numbers, Values, exposure_in
from deciban.protocol.parser import seconds
from deciban.sources.files.arms import doubt_of_order, sorted_runs
from deciban.sources.files.cells import Row, extent, folded, whole
from deciban.sources.files.dice import Dice, Label
from deciban.sources.files.formats.rows import Chunk
from deciban.sources.files.input_file import InputFile, Parsed
from deciban.sources.files.layouts.columns import Column, Role
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.numbers import amount_in
from deciban.sources.files.oddities import Oddities
from deciban.sources.files.options import Mark, Shape, Way
from deciban.sources.files.tallies import Tallies

_GROUPING = re.compile(r"(?<=\d)[\s'](?=\d{3}\b)")
"""As in `1 532`. A comma or a point there might be a decimal one."""
BATCH = 2**18
"""Throws in one command."""


class Collector:
    def __init__(self, layout: Layout, header: Row | None, infile: InputFile) -> None:
        self._layout, self._infile, self._dice = layout, infile, Dice(layout, infile)
        self._header = header and list(map(folded, header[: extent(header)]))
        self._width, self._own = len(layout.columns), set(layout.column_dice)
        self._is_strict = infile.options.skip_invalid and not layout.open_ended
        naming = [each.place for each in (*layout.dice, layout.arm, layout.model) if each]
        self._label: Callable[[Row], Label] = itemgetter(*naming) if naming else lambda _: ()
        times = (each for each in layout.ignored if each.role is Role.TIME and infile.to_send)
        self._clock = next(times, None)

        self._which: list[int] = []
        self._faces: list[int] = []
        self._values: list[float] = []
        self._exposures: list[float] = []
        self._timed: list[Command] = []
        self._tallies = Tallies(self._dice, infile)
        self._oddities = Oddities(self._dice, infile)

    @property
    def has_throws(self) -> bool:
        return bool(self._faces or self._tallies)

    def take(self, chunk: Chunk) -> None:
        is_plain = self._layout.shape is not Shape.TALLY and not self._infile.to_send
        if is_plain and (self._take_all(chunk.rows) or self._take_all([*filter(any, chunk.rows)])):
            return
        for line, row in chunk.numbered():
            self._take_row(line, row)

    def batches(self, *, at_end: bool = False) -> Iterator[Parsed]:
        is_full = len(self._faces) + 16 * len(self._timed) >= BATCH
        # Only the whole of a table shows whether it is sorted by arm.
        has_arms = self._layout.known.models[0].arms is not None
        if self._layout.decimal:
            if at_end or (is_full and not self._infile.options.unordered):
                yield self._measured()
        elif at_end or (is_full and not has_arms):
            which, faces = as_array(self._which), as_array(self._faces, "h")
            self._oddities.note(which, faces)
            if self._infile.options.unordered:
                for die, face in zip(self._which, self._faces, strict=True):
                    self._tallies.add(die, face, 1)
            elif has_arms and which.size:
                blocks, left = sorted_runs(self._dice, which, faces)
                if blocks:
                    self._note_runs()
                yield Parsed(blocks)
                yield self._in_order(which[left], faces[left], left.tolist())
            else:
                yield self._in_order(which, faces, range(len(self._timed)))
            self._which, self._faces, self._timed = [], [], []
        if at_end:
            self._oddities.check()
            yield Parsed(self._tallies.commands())

    def _measured(self) -> Parsed:
        """Values that are in no order of their own are given one that means nothing."""
        which, arms = as_array(self._which), as_array(self._faces, "h")
        numbers = Numbers(np.array(self._values, float), np.array(self._exposures, float))
        order = np.arange(len(which))
        if self._infile.options.unordered:
            np.random.default_rng(0).shuffle(order)
        timed, models = self._timed, [model.name for model in self._dice.models]
        self._which, self._faces, self._values, self._exposures, self._timed = [], [], [], [], []
        if timed:
            return Parsed([timed[place] for place in order.tolist()])
        return Parsed(
            [Bulk(list(self._dice.names), models, which[order], arms[order], numbers.at(order))]
        )

    def _note_runs(self) -> None:
        clock = next((each for each in self._layout.ignored if each.is_period), None)
        if clock and not self._infile.options.as_is:
            reason = f"the arms come in long runs. If {clock} says when, sort the rows by it."
            way = Way("each run against the next, as they stand.", {"as_is": True})
            raise doubt_of_order(self._infile, reason, way)
        self._infile.note("the arms come in long runs, so each run is judged as counts.")

    def _in_order(self, which: Ints, faces: Ints, places: Iterable[int]) -> Parsed:
        if self._timed:
            return Parsed([self._timed[place] for place in places])
        models = [model.name for model in self._dice.models]
        return Parsed([Bulk(list(self._dice.names), models, which, faces)])

    def _take_all(self, rows: Sequence[Row]) -> bool:
        """Or none, if anything is wrong."""
        if not self._is_strict or max(map(extent, rows), default=0) <= self._width:
            with suppress(InputError, IndexError):
                exposures = list(map(self._exposure, rows)) if self._layout.exposure else []
                self._add(*self._cells(rows))
                self._exposures += exposures
                return True
        return False

    def _take_row(self, line: int, row: Row) -> None:
        """A cell at a time, to name what is wrong and keep what is right."""
        cells = extent(row)
        if self._header and list(map(folded, row[:cells])) == self._header:
            return  # Files were joined end to end.
        if self._is_strict and cells > self._width:
            self._infile.refuse(f"the row has {cells} cells, and the table {self._width}.", line)
            return
        row = [*row, *repeat("", self._width - len(row))]
        steps: Iterable[Callable[[], None]]
        if self._layout.shape is Shape.TALLY:
            steps = [partial(self._count, row)]
        else:
            time = self._time(line, row)
            throws = zip(*self._cells([row]), strict=False)
            steps = (partial(self._add_one, label, cell, time, row) for label, cell in throws)
        for step in steps:
            try:
                step()
            except InputError as error:
                self._infile.refuse(error, line)

    def _cells(self, rows: Sequence[Row]) -> tuple[Iterable[Label], Iterable[str]]:
        """By throw: its die's label, and its face."""
        layout = self._layout
        if layout.shape is Shape.ROWS:
            return map(self._label, rows), map(itemgetter(layout.faces[0].place), rows)
        if layout.shape is Shape.COLUMNS:
            cells = [row[each.place] for row in rows for each in layout.faces]
            labels = [self._within(each, row) for row in rows for each in layout.faces]
            return compress(labels, map(str.strip, cells)), filter(str.strip, cells)
        lines = list(map(self._along, rows))
        return chain(*map(repeat, map(self._label, rows), map(len, lines))), chain(*lines)

    def _along(self, row: Row) -> Sequence[str]:
        layout = self._layout
        cells = [row[each.place] for each in layout.faces if each.place < len(row)]
        cells += row[self._width :] if layout.open_ended else ()
        if not layout.unseparated:
            return layout.known.split(cells)
        runs = " ".join(cells).split()
        self._oddities.note_runs(runs)
        return "".join(runs)

    def _within(self, column: Column, row: Row) -> Label:
        """The label of a column's die."""
        rest = self._label(row)
        if column not in self._own:
            return rest
        name = column.name or self._infile.die
        name = name if column.name and column.is_unique else f"{name} {column.place + 1}"
        return (name, rest) if isinstance(rest, str) else (name, *rest)

    def _time(self, line: int, row: Row) -> float | None:
        if not self._clock or not (cell := row[self._clock.place].strip()):
            return None
        try:
            return seconds(float(cell) if cell.replace(".", "", 1).isdecimal() else cell)
        except InputError:
            self._infile.note(
                f"{shown(cell)} on {self._infile.unit} {line} is neither RFC 3339 nor Unix "
                f"time, so from there on {self._clock} does not set the pace."
            )
            self._clock = None
            return None

    def _add(self, labels: Iterable[Label], cells: Iterable[str]) -> None:
        """All of them, or none."""
        dice = self._dice
        which = dice.numbers.of(labels)
        if decimal := self._layout.decimal:
            texts = list(cells)
            self._values += _numbers_in(texts, decimal, self._layout.known.models[0])
            self._faces += map(dice.firsts.__getitem__, which)
        elif len(dice.cells) == 1 and which:  # One model, and one arm.
            self._faces += dice.symbols[0].of(cells)
        else:
            self._faces += list(map(getitem, map(dice.symbols.__getitem__, which), cells))
        self._which += which

    def _add_one(self, label: Label, cell: str, time: float | None, row: Row) -> None:
        exposure = self._exposure(row) if self._layout.exposure else None
        self._add([label], [cell])
        self._exposures += [exposure] if exposure else []
        if self._infile.to_send:
            names = self._dice.models[self._which[-1]].faces.names
            what = Faces([names[self._faces[-1] % len(names)]])
            if self._layout.decimal:
                what = Values(self._values[-1:], exposure)
            self._timed.append(self._dice.command(self._which[-1], what, time))

    def _exposure(self, row: Row) -> float:
        assert self._layout.exposure and self._layout.decimal
        return exposure_in(amount_in(row[self._layout.exposure.place], self._layout.decimal)) or 0.0

    def _count(self, row: Row) -> None:
        """A row of a tally, whole or not at all."""
        layout, dice, found = self._layout, self._dice, []
        for column, face in layout.counts.items():
            die, count = dice.numbers[self._within(column, row)], _count_in(row[column.place])
            cell = row[layout.faces[0].place] if layout.faces else face
            model, place = dice.models[die], dice.models[die].faces.find(cell)
            if count or place is None or model.possible[place]:
                found.append((die, dice.symbols[die][cell], count))
        if layout.total:
            rest = _count_in(row[layout.total.place]) - sum(count for *_, count in found)
            if rest < 0:
                raise InputError(f"the counts are more than their total, {layout.total}.")
            faces = dice.models[die].faces
            last = min(set(range(len(faces))) - set(map(faces.find, layout.counts.values())))
            found.append((die, dice.symbols[die][faces.names[last]], rest))
        period = tuple(row[each.place].strip() for each in layout.periods)
        for die, symbol, count in found:
            self._tallies.add(die, symbol, count, period)


def _numbers_in(cells: list[str], decimal: Mark, model: Model) -> list[float]:
    if decimal is Mark.POINT and "_" not in "".join(cells):
        with suppress(ValueError):
            return model.numbers(list(map(float, cells)))
    return model.numbers([amount_in(cell, decimal) for cell in cells])


def _count_in(cell: str) -> int:
    if (count := whole(_GROUPING.sub("", cell))) is None:
        what = f"{shown(cell)} is not a count" if cell.strip() else "the count is empty"
        raise InputError(f"{what}. Write a whole number, in digits alone.")
    return count
