"""A table's rows into throws, a column at a time. Each distinct cell is read once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.errors import InputError
from deciban.inference.arrays import Ints
from deciban.protocol.checks import exposure_in
from deciban.sources.files.cells import Row, extent, folded
from deciban.sources.files.dice import Dice
from deciban.sources.files.formats.rows import Cells, Chunk
from deciban.sources.files.input_file import InputFile, Parsed
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.lookout import Lookout
from deciban.sources.files.numbers import amount_in, amounts_in, count_in
from deciban.sources.files.options import Doubt, Mark, Shape
from deciban.sources.files.ordering import Ordering, Throws
from deciban.sources.files.tallies import Tallies

BATCH = 2**18
"""Throws in one command."""
MOST_SORTED = 2_000_000


class Collector:
    def __init__(
        self, layout: Layout, header: Row | None, lookout: Lookout, infile: InputFile
    ) -> None:
        self._layout, self._infile, self._dice = layout, infile, Dice(layout, infile)
        self._header = header and list(map(folded, header[: extent(header)]))
        self._width, self._lookout = len(layout.columns), lookout
        self._tallies = Tallies(layout, self._dice, infile)
        self._ordering = Ordering(layout, self._dice, self._tallies, lookout, infile)
        self._gathered: list[Throws] = []
        self._size = 0
        self._faults: dict[int, InputError] = {}
        """By throw, of the chunk in hand."""

    def take(self, chunk: Chunk) -> None:
        self._lookout.check_rows(chunk)
        is_strict = self._infile.options.skip_invalid and not self._layout.open_ended
        if is_strict and chunk.width > self._width:
            chunk = self._without_long_rows(chunk)
        if self._layout.shape is not Shape.TALLY:
            self._take_throws(chunk)
            return
        for line, row in chunk.rows:
            if self._is_header(row):
                continue
            try:
                self._tallies.take([*row, *repeat("", self._width - len(row))])
            except InputError as error:
                self._refuse(error, line)

    def batches(self, *, at_end: bool = False) -> Iterator[Parsed]:
        layout, options = self._layout, self._infile.options
        is_shuffled = layout.decimal and (options.unordered or layout.counts)
        # Only the whole of a table shows whether its faces are sorted by arm.
        may_have_runs = layout.known.models[0].arms and not (layout.decimal or layout.clock)
        is_full = self._size >= (MOST_SORTED if layout.clock or layout.unit else BATCH)
        is_due = is_full and not (is_shuffled or may_have_runs or options.unit_column)
        if self._size and (at_end or is_due):
            throws, self._gathered, self._size = Throws.joined(self._gathered), [], 0
            yield Parsed(self._ordering.commands(throws))
        if at_end:
            self._lookout.check_the_whole(self._dice)
            yield Parsed(self._tallies.commands())

    def _take_throws(self, chunk: Chunk) -> None:
        layout, dice, self._faults = self._layout, self._dice, {}
        rows, labels, cells = self._throws_in(chunk)
        for column in dice.naming:
            labels = labels.beside(chunk.column(column.place).at(rows))
        which = self._read(labels, lambda some: list(map(dice.number_of, some)))

        if layout.decimal:
            arms = self._read(labels, lambda some: [dice.firsts[dice.number_of(e)] for e in some])
            throws = Throws(which, arms, self._read(cells, self._values))
        elif len(dice.kinds) == 1:
            symbols = self._read(cells, lambda some: [dice.symbol_of(0, each) for each in some])
            throws = Throws(which, symbols)
        else:
            throws = Throws(which, self._read(labels.beside(cells), self._symbols))

        if layout.exposure:
            cells = chunk.column(layout.exposure.place).at(rows)
            throws.exposures = self._read(cells, self._exposures).astype(float)
        for column in layout.counts:
            throws.repeats = self._read(chunk.column(column.place).at(rows), self._counts)
        throws.stamps = _texts(chunk, layout.clock, rows)
        throws.units = _texts(chunk, [layout.unit] if layout.unit else [], rows)
        if self._faults:
            throws = throws.at(
                self._sound(chunk, np.arange(chunk.height) if rows is None else rows)
            )
        if len(throws.which):
            self._gathered.append(throws)
            self._size += len(throws.which)

    def _throws_in(self, chunk: Chunk) -> tuple[Ints | None, Cells, Cells]:
        """By throw: its row, unless each row has one; how its die's label begins; and its face."""
        layout = self._layout
        if layout.shape is Shape.ROWS:
            return None, _nameless(chunk.height), chunk.column(layout.faces[0].place)
        if layout.shape is Shape.FACES:
            lines = [self._along(row) for _, row in chunk.rows]
            rows = np.arange(chunk.height).repeat([len(each) for each in lines])
            return rows, _nameless(len(rows)), Cells.of(cell for each in lines for cell in each)
        columns = [chunk.column(each.place) for each in layout.faces]
        faces = Cells.of(cell.strip() for each in columns for cell in each.distinct)
        starts = np.cumsum([0, *(len(each.distinct) for each in columns[:-1])])
        grid = faces.codes[np.column_stack([each.codes for each in columns]) + starts]
        empty = faces.distinct.index("") if "" in faces.distinct else -1
        filled = np.flatnonzero(grid != empty)
        names = Cells.of(map(self._dice.own_name, layout.faces))
        rows, places = np.divmod(filled, len(columns))
        return rows, names.at(places), Cells(faces.distinct, grid.ravel()).at(filled)

    def _along(self, row: Row) -> Sequence[str]:
        layout = self._layout
        cells = [row[each.place] for each in layout.faces if each.place < len(row)]
        cells += row[self._width :] if layout.open_ended else ()
        if not layout.unseparated:
            return layout.known.split(cells)
        runs = " ".join(cells).split()
        self._lookout.note_runs(runs)
        return "".join(runs)

    def _read(self, cells: Cells, read: Callable[[list[Any]], list[Any]]) -> NDArray[Any]:
        """A cell that is wrong gives 0, and its throws go among the faults."""
        try:
            return np.array(read(cells.distinct))[cells.codes]
        except InputError:
            values, errors = [], {}
        for code, cell in enumerate(cells.distinct):
            try:
                values += read([cell])
            except InputError as error:
                values.append(0)
                errors[code] = error
        for place in np.flatnonzero(np.isin(cells.codes, list(errors))).tolist():
            self._faults.setdefault(place, errors[cells.codes[place]])
        return np.array(values)[cells.codes]

    def _symbols(self, throws: list[tuple[str, ...]]) -> list[int]:
        dice = self._dice
        return [dice.symbol_of(dice.number_of(each[:-1]), each[-1]) for each in throws]

    def _values(self, cells: list[str]) -> list[float]:
        layout = self._layout
        amounts = amounts_in(cells, layout.decimal or Mark.POINT, layout.scale)
        return layout.known.models[0].numbers(amounts)

    def _exposures(self, cells: list[str]) -> list[float | None]:
        return [exposure_in(amount_in(each, self._layout.decimal or Mark.POINT)) for each in cells]

    def _counts(self, cells: list[str]) -> list[int]:
        return [count_in(each, self._infile) for each in cells]

    def _sound(self, chunk: Chunk, rows: Ints) -> Ints:
        """Refuses the faults. Returns the places of the other throws."""
        headers = []
        for place, error in sorted(self._faults.items()):
            line, row = chunk.rows[rows[place]]
            if self._is_header(row):
                headers.append(rows[place])
            else:
                self._refuse(error, line)
        is_sound = ~np.isin(rows, headers)
        is_sound[list(self._faults)] = False
        return np.flatnonzero(is_sound)

    def _is_header(self, row: Row) -> bool:
        """It comes again where files were joined end to end."""
        names = list(map(folded, row[: extent(row)]))
        if self._header and names != self._header and sorted(names) == sorted(self._header):
            raise self._infile.error("its header comes again in another order. Split the file.")
        return names == self._header

    def _without_long_rows(self, chunk: Chunk) -> Chunk:
        for line, row in chunk.rows:
            if extent(row) > self._width:
                reason = f"the row has {extent(row)} cells, and the table {self._width}."
                self._infile.refuse(reason, line)
        return Chunk([each for each in chunk.rows if extent(each[1]) <= self._width])

    def _refuse(self, error: InputError, line: int) -> None:
        if isinstance(error, Doubt) and not self._infile.options.skip_invalid:
            raise Doubt(str(self._infile.error(error, line)), error.ways) from None
        self._infile.refuse(error, line)


def _nameless(throws: int) -> Cells:
    return Cells([()] if throws else [], np.zeros(throws, np.int64))


def _texts(chunk: Chunk, columns: Iterable[Column], rows: Ints | None) -> NDArray[np.object_]:
    """By throw: the cells of some columns, with spaces between."""
    texts = np.empty(0, object)
    for column in columns:
        cells = chunk.column(column.place)
        own = np.array(list(map(str.strip, cells.distinct)), object)[cells.codes]
        texts = np.frompyfunc(str.strip, 1, 1)(texts + " " + own) if len(texts) else own
    return texts if rows is None or not len(texts) else texts[rows]
