"""A table's rows into throws, counts or values. Each distinct cell of a column is read once."""

from collections.abc import Callable, Iterable, Sequence
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.errors import InputError
from deciban.inference.arrays import Ints
from deciban.protocol.checks import exposure_in
from deciban.sources.files.cells import Row, extent, face_in, folded
from deciban.sources.files.checks import Checker
from deciban.sources.files.dice import Dice, Label, Texts, Throws
from deciban.sources.files.formats.rows import Cells, Chunk
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.names import Hint
from deciban.sources.files.numbers import count_in, values_in
from deciban.sources.files.options import Mark, Shape
from deciban.sources.files.units import measure_in


class ThrowReader:
    def __init__(
        self, layout: Layout, header: Row | None, checker: Checker, infile: InputFile
    ) -> None:
        self._layout, self._checker, self._infile = layout, checker, infile
        self._header = list(map(folded, header[: extent(header)])) if header else None
        self.dice = Dice(layout, infile)
        self._faults: dict[int, InputError] = {}
        """By throw, of the chunk in hand."""

    def throws_in(self, chunk: Chunk) -> Throws:
        layout, dice, self._faults = self._layout, self.dice, {}
        is_tally = layout.shape is Shape.TALLY
        rows, labels, cells = self._counts_in(chunk) if is_tally else self._faces_in(chunk)
        for column in filter(None, (*layout.dice, layout.arm, layout.model)):
            labels = labels.beside(chunk.column(column.place).at(rows))
        throws = Throws(self._read(labels, _each(dice.number_of)))

        if is_tally:
            throws.counts = self._read(cells, _each(lambda cell: count_in(cell, self._infile)))
            self._tally(throws, labels, chunk, rows)
        elif layout.decimal:
            throws.symbols = self._read(labels, _each(lambda e: dice.firsts[dice.number_of(e)]))
            throws.values = self._read(cells, self._values)
        elif layout.model or layout.by_sides or layout.known.model.arms:
            throws.symbols = self._read(labels.beside(cells), _each(self._symbol))
        else:
            throws.symbols = self._read(
                cells, _each(lambda e: dice.place_of(layout.known.model, e))
            )
        if layout.exposure:
            cells = chunk.column(layout.exposure.place).at(rows)
            throws.exposures = self._read(cells, self._exposures).astype(float)
        if layout.decimal and layout.counts:
            cells = chunk.column(next(iter(layout.counts)).place).at(rows)
            throws.counts = self._read(cells, _each(lambda cell: count_in(cell, self._infile)))
        senders = [each for each in layout.ignored if is_tally and Hint.SENDER.fits(each.name)]
        throws.owners = _texts(chunk, [layout.unit] if layout.unit else senders, rows)
        throws.stamps = _texts(chunk, layout.clock, rows)
        throws.periods = _texts(chunk, layout.periods, rows)
        return throws.at(self._sound(chunk, rows)) if self._faults else throws

    def _faces_in(self, chunk: Chunk) -> tuple[Ints | None, Cells, Cells]:
        """By throw: its row, unless each row has one; how its die's label begins; and its cell."""
        layout = self._layout
        if layout.shape is Shape.ROWS:
            return None, _nameless(chunk.height), chunk.column(layout.faces[0].place)
        if layout.shape is Shape.FACES:
            lines = [self._along(row) for _, row in chunk.rows]
            rows: Ints = np.arange(chunk.height).repeat([len(each) for each in lines])
            return rows, _nameless(len(rows)), Cells.of(cell for each in lines for cell in each)
        rows, labels, cells = self._across(chunk, layout.faces)
        filled = np.flatnonzero(np.array(list(map(bool, cells.distinct)))[cells.codes])
        return rows[filled], labels.at(filled), cells.at(filled)

    def _counts_in(self, chunk: Chunk) -> tuple[Ints | None, Cells, Cells]:
        self._checker.check_overlap(chunk)
        return self._across(chunk, [*self._layout.counts, *filter(None, [self._layout.total])])

    def _across(self, chunk: Chunk, columns: Sequence[Column]) -> tuple[Ints, Cells, Cells]:
        """The same, of every cell of some columns, row by row."""
        own = [chunk.column(each.place) for each in columns]
        cells = Cells.of(cell.strip() for each in own for cell in each.distinct)
        starts = np.cumsum([0, *(len(each.distinct) for each in own[:-1])])
        codes = cells.codes[np.column_stack([each.codes for each in own]) + starts].ravel()
        rows, places = np.divmod(np.arange(len(codes)), len(columns))
        names = Cells.of(map(self._name, columns) if self._layout.column_dice else [()] * len(own))
        return rows, Cells(names.distinct, names.codes[places]), Cells(cells.distinct, codes)

    def _name(self, column: Column) -> Label:
        name = column.name or self._infile.die
        return (name if column.name and column.is_unique else f"{name} {column.place + 1}",)

    def _along(self, row: Row) -> Sequence[str]:
        layout = self._layout
        cells = [row[each.place] for each in layout.faces if each.place < len(row)]
        cells += row[len(layout.columns) :] if layout.open_ended else ()
        if not layout.unseparated:
            return layout.known.split(cells)
        self._checker.note_runs(runs := " ".join(cells).split())
        return "".join(runs)

    def _tally(self, throws: Throws, labels: Cells, chunk: Chunk, rows: Ints | None) -> None:
        """Gives each count its face. A total's is the one that has no column."""
        layout, names = self._layout, list(self._layout.counts.values())
        if layout.total:
            counted = set(map(layout.known.place, names))
            names += [e for at, e in enumerate(layout.known.model.faces.names) if at not in counted]
            by_row = throws.counts.reshape(chunk.height, -1)
            by_row[:, -1] -= by_row[:, :-1].sum(axis=1)
            short = np.flatnonzero(throws.counts < 0).tolist()
            error = InputError(f"the counts are more than their total, {layout.total}.")
            self._faults = dict.fromkeys(short, error) | self._faults
        faces = Cells(names, np.arange(len(throws.which)) % len(names))
        faces = chunk.column(layout.faces[0].place).at(rows) if layout.faces else faces
        throws.faces = self._read(labels.beside(faces), _each(self._face)).astype(object)

    def _symbol(self, throw: tuple[str, ...]) -> int:
        dice, die = self.dice, self.dice.number_of(throw[:-1])
        return dice.firsts[die] + dice.place_of(dice.models[die], throw[-1])

    def _face(self, count: tuple[str, ...]) -> str:
        """One that the model lacks keeps its name, and the tracker reports it."""
        model, cell = self.dice.models[self.dice.number_of(count[:-1])], count[-1].strip()
        place, layout = face_in(cell, model), self._layout
        if (
            layout.flag
            or not cell
            or (place is None and not all(c.holds_faces for c in layout.faces))
        ):
            place = self.dice.place_of(model, cell)
        return cell if place is None else model.faces.names[place]

    def _values(self, cells: list[str]) -> list[float]:
        layout, model = self._layout, self._layout.known.model
        mark = layout.decimal or Mark.POINT
        try:
            values = [layout.scale * each for each in values_in(cells, mark)]
        except InputError:
            measures = [measure_in(cell, model) for cell in cells]
            scales = [scale or layout.scale for _, scale in measures]
            values = list(map(mul, scales, values_in([number for number, _ in measures], mark)))
        return model.numbers(values)

    def _exposures(self, cells: list[str]) -> list[float | None]:
        return list(map(exposure_in, values_in(cells, self._layout.decimal or Mark.POINT)))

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

    def _sound(self, chunk: Chunk, rows: Ints | None) -> Ints:
        """Refuses the faults, and returns the places of the other throws. A tally's row goes
        whole, and so does a header that comes again where files were joined end to end."""
        rows, dropped = np.arange(chunk.height) if rows is None else rows, set()
        for place, error in sorted(self._faults.items()):
            line, row = chunk.rows[rows[place]]
            names = list(map(folded, row[: extent(row)]))
            if self._header and names != self._header and sorted(names) == sorted(self._header):
                raise InputError("its header comes again in another order. Split the file.")
            if names != self._header and rows[place] not in dropped:
                self._infile.refuse(line, error)
            if names == self._header or self._layout.shape is Shape.TALLY:
                dropped.add(rows[place])
        is_sound = ~np.isin(rows, list(dropped))
        is_sound[list(self._faults)] = False
        return np.flatnonzero(is_sound)


def _each(read: Callable[[Any], Any]) -> Callable[[list[Any]], list[Any]]:
    return lambda cells: list(map(read, cells))


def _nameless(throws: int) -> Cells:
    return Cells([()] if throws else [], np.zeros(throws, np.int64))


def _texts(chunk: Chunk, columns: Iterable[Column], rows: Ints | None) -> Texts:
    """By throw: the cells of some columns, with spaces between."""
    texts = np.empty(0, object)
    for column in columns:
        cells = chunk.column(column.place)
        own = np.array(list(map(str.strip, cells.distinct)), object)[cells.codes]
        texts = np.frompyfunc(str.strip, 1, 1)(texts + " " + own) if len(texts) else own
    return texts if rows is None or not len(texts) else texts[rows]
