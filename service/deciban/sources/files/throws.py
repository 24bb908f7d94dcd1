"""A table's rows into throws. Where nothing is wrong, the loops run in C."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress, repeat
from operator import getitem, itemgetter

from deciban.errors import InputError
from deciban.protocol.commands import exposure_in
from deciban.sources.files.cells import Row, extent, folded
from deciban.sources.files.dice import Dice, Label
from deciban.sources.files.formats.rows import Chunk
from deciban.sources.files.input_file import InputFile, Parsed
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.numbers import amount_in, amounts_in, count_in
from deciban.sources.files.options import Doubt, Shape
from deciban.sources.files.ordering import Gathered, Ordering
from deciban.sources.files.tallies import Tallies

BATCH = 2**18
"""Throws in one command."""
MOST_SORTED = 2_000_000


class Collector:
    def __init__(self, layout: Layout, header: Row | None, infile: InputFile) -> None:
        self._layout, self._infile, self._dice = layout, infile, Dice(layout, infile)
        self._header = header and list(map(folded, header[: extent(header)]))
        self._width = len(layout.columns)
        self._is_strict = infile.options.skip_invalid and not layout.open_ended
        self._gathered, self._tallies = Gathered(), Tallies(layout, self._dice, infile)
        self._ordering = Ordering(layout, self._dice, self._tallies, infile)

    def take(self, chunk: Chunk) -> None:
        is_plain = self._layout.shape is not Shape.TALLY
        if is_plain and (self._take_all(chunk.rows) or self._take_all([*filter(any, chunk.rows)])):
            return
        for line, row in chunk.numbered():
            self._take_row(line, row)

    def batches(self, *, at_end: bool = False) -> Iterator[Parsed]:
        layout, options, size = self._layout, self._infile.options, len(self._gathered.which)
        is_shuffled = layout.decimal and (options.unordered or layout.counts)
        # Only the whole of a table shows whether its faces are sorted by arm.
        may_have_runs = layout.known.models[0].arms and not (layout.decimal or layout.clock)
        is_full = size >= (MOST_SORTED if layout.clock or layout.unit else BATCH)
        if size and (
            at_end or (is_full and not (is_shuffled or may_have_runs or options.unit_column))
        ):
            gathered, self._gathered = self._gathered, Gathered()
            yield Parsed(self._ordering.commands(gathered))
        if at_end:
            self._ordering.oddities.check()
            yield Parsed(self._tallies.commands())

    def _take_all(self, rows: Sequence[Row]) -> bool:
        """Or none, if anything is wrong."""
        if not self._is_strict or max(map(extent, rows), default=0) <= self._width:
            with suppress(InputError, IndexError):
                self._add(*self._cells(rows))
                return True
        return False

    def _take_row(self, line: int, row: Row) -> None:
        """A cell at a time, to name what is wrong and keep what is right."""
        cells, infile = extent(row), self._infile
        if self._header and list(map(folded, row[:cells])) == self._header:
            return  # Files were joined end to end.
        if self._is_strict and cells > self._width:
            infile.refuse(f"the row has {cells} cells, and the table {self._width}.", line)
            return
        row = [*row, *repeat("", self._width - len(row))]
        steps: Iterable[Callable[[], None]] = [partial(self._tallies.take, row)]
        if self._layout.shape is not Shape.TALLY:
            throws = zip(*self._cells([row]), strict=False)
            steps = (partial(self._add, [label], [cell], [row]) for label, cell, _ in throws)
        for step in steps:
            try:
                step()
            except InputError as error:
                if isinstance(error, Doubt) and not infile.options.skip_invalid:
                    raise Doubt(str(infile.error(error, line)), error.ways) from None
                infile.refuse(error, line)

    def _cells(self, rows: Sequence[Row]) -> tuple[Iterable[Label], Iterable[str], Iterable[Row]]:
        """By throw: its die's label, its face, and its row."""
        layout, dice = self._layout, self._dice
        if layout.shape is Shape.ROWS:
            return map(dice.naming, rows), map(itemgetter(layout.faces[0].place), rows), rows
        if layout.shape is Shape.COLUMNS:
            cells = [row[each.place].strip() for row in rows for each in layout.faces]
            labels = (dice.label(row, each) for row in rows for each in layout.faces)
            owners = (row for row in rows for _ in layout.faces)
            return compress(labels, cells), filter(None, cells), compress(owners, cells)
        lines = list(map(self._along, rows))
        each_row = list(chain(*map(repeat, rows, map(len, lines))))
        return map(dice.naming, each_row), chain(*lines), each_row

    def _along(self, row: Row) -> Sequence[str]:
        layout = self._layout
        cells = [row[each.place] for each in layout.faces if each.place < len(row)]
        cells += row[self._width :] if layout.open_ended else ()
        if not layout.unseparated:
            return layout.known.split(cells)
        runs = " ".join(cells).split()
        self._ordering.oddities.note_runs(runs)
        return "".join(runs)

    def _add(self, labels: Iterable[Label], cells: Iterable[str], owners: Iterable[Row]) -> None:
        """All of them, or none."""
        dice, layout, new = self._dice, self._layout, Gathered()
        which = dice.numbers.of(labels)
        rows = list(owners) if layout.clock or layout.unit or layout.decimal else []
        if mark := layout.decimal:
            new.values = layout.known.models[0].numbers(amounts_in(list(cells), mark))
            symbols: Sequence[int] = list(map(dice.firsts.__getitem__, which))
            if column := layout.exposure:
                new.exposures = [
                    exposure_in(amount_in(row[column.place], mark)) or 0 for row in rows
                ]
            for each in layout.counts:
                new.repeats = [count_in(row[each.place], self._infile) for row in rows]
        elif len(dice.cells) == 1 and which:  # One model, and one arm.
            symbols = dice.symbols[0].of(cells)
        else:
            symbols = list(map(getitem, map(dice.symbols.__getitem__, which), cells))
        new.times = list(map(layout.time_in, rows)) if layout.clock else []
        new.units = [row[layout.unit.place].strip() for row in rows] if layout.unit else []
        self._gathered.extend(which, symbols, new)
