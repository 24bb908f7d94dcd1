"""A table's rows into throws. Each distinct cell is understood once, and the loops run in C."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress, repeat
from operator import getitem, itemgetter
from typing import Generic, TypeVar

import numpy as np

from deciban.errors import InputError, shown
from deciban.files.cells import Row, as_face, extent, folded, whole
from deciban.files.columns import TIME, Column
from deciban.files.input_file import InputFile
from deciban.files.layout import Layout
from deciban.files.options import Shape
from deciban.files.rows import Chunk
from deciban.inference.models.catalogue import NO_MODEL
from deciban.inference.models.model import Model
from deciban.inference.models.presets import preset_name
from deciban.protocol.commands import Bulk, Throws, checked_name
from deciban.protocol.parsing import seconds

BATCH = 2**18
"""Throws handed to the tracker at once."""

Key = TypeVar("Key", bound=Hashable)
Label = str | tuple[str, ...]
"""The cells that name a throw's die, then the one that names its model."""


class _Memo(dict[Key, int], Generic[Key]):
    def __init__(self, work_out: Callable[[Key], int]) -> None:
        self._work_out = work_out

    def __missing__(self, key: Key) -> int:
        value = self[key] = self._work_out(key)
        return value


class Collector:
    def __init__(self, layout: Layout, header: Row | None, infile: InputFile) -> None:
        self._layout, self._infile = layout, infile
        self._header = header and list(map(folded, header[: extent(header)]))
        self._width = len(layout.columns)
        self._open_ended = layout.shape is Shape.FACES and (
            self._width == 1 or not any(each.name for each in layout.columns)
        )
        naming = [each.place for each in (*layout.dice, layout.model) if each]
        self._label: Callable[[Row], Label] = itemgetter(*naming) if naming else lambda _: ()
        times = [each for each in layout.ignored if each.key in TIME and infile.to_send]
        self._clock = min(times, key=lambda each: TIME.index(each.key), default=None)

        self._numbers = _Memo(self._number)
        self._by_name: dict[str, int] = {}
        self._names: list[str] = []
        self._models: list[Model] = []
        self._symbols: list[_Memo[str]] = []
        self._memos: dict[Model, _Memo[str]] = {}
        self._said: set[str] = set()

        self._dice: list[int] = []
        self._faces: list[int] = []
        self._timed: list[Throws] = []
        self._tallies: dict[int, dict[object, int]] = {}
        self._tallied: set[tuple[int, int | None]] = set()

    def take(self, chunk: Chunk) -> None:
        if self._layout.shape is not Shape.TALLY and not self._infile.to_send:
            with suppress(InputError, IndexError):
                return self._take_rows(list(filter(any, chunk.rows)))
        for line, row in chunk.numbered():
            self._take_row(line, row)
        return None

    def finish(self) -> None:
        self._flush()
        for die, counts in self._tallies.items():
            try:
                self._infile.tracker.tally(self._names[die], counts, model=self._models[die].name)
            except InputError as error:
                raise self._infile.error(error) from None
            self._infile.throws += sum(counts.values())

    def _take_rows(self, rows: Sequence[Row]) -> None:
        """All of the rows, or none."""
        long = not self._open_ended and max(map(len, rows), default=0) > self._width
        if long and max(map(extent, rows)) > self._width:
            raise IndexError
        self._add(*self._throws(rows))

    def _take_row(self, line: int, row: Row) -> None:
        """A cell at a time, to name what is wrong and keep what is right."""
        cells = extent(row)
        if self._header and list(map(folded, row[:cells])) == self._header:
            return  # Files were joined end to end.
        if cells > self._width and not self._open_ended:
            reason = f"the row has {cells} cells, and the table only {self._width}."
            self._infile.refuse(f"{reason} Put quotes around a cell that holds a separator.", line)
            return
        row = [*row, *repeat("", self._width - len(row))]
        steps: Iterable[Callable[[], None]]
        if self._layout.shape is Shape.TALLY:
            steps = (partial(self._count, line, *entry) for entry in self._entries(row))
        else:
            time = self._time(line, row)
            throws = zip(*self._throws([row]), strict=False)
            steps = (partial(self._add_one, label, cell, time) for label, cell in throws)
        for step in steps:
            try:
                step()
            except InputError as error:
                self._infile.refuse(error, line)

    def _throws(self, rows: Sequence[Row]) -> tuple[Iterable[Label], Iterable[str]]:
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
        cells = [row[each.place] for each in self._layout.faces if each.place < len(row)]
        cells += row[self._width :]
        if self._layout.unseparated:
            return "".join("".join(cells).split())
        return list(filter(str.strip, cells))

    def _entries(self, row: Row) -> Iterator[tuple[Label, str, str]]:
        """A tally's row as labels, faces and counts."""
        layout = self._layout
        for column in layout.counts:
            if not layout.faces:
                yield self._label(row), column.name, row[column.place]
            else:
                label = self._within(column, row) if len(layout.counts) > 1 else self._label(row)
                yield label, row[layout.faces[0].place], row[column.place]

    def _within(self, column: Column, row: Row) -> Label:
        """The label of a die that has a column to itself."""
        name, rest = column.name or f"{self._infile.die} {column.place + 1}", self._label(row)
        return (name, rest) if isinstance(rest, str) else (name, *rest)

    def _time(self, line: int, row: Row) -> float | None:
        if not self._clock or not (cell := row[self._clock.place].strip()):
            return None
        try:
            return seconds(float(cell) if cell.replace(".", "", 1).isdecimal() else cell)
        except InputError:
            self._infile.note(
                f"{shown(cell)} on {self._infile.unit} {line} is neither RFC 3339 nor Unix "
                f"seconds, so from there on {self._clock} does not set the pace."
            )
            self._clock = None
            return None

    def _add(self, labels: Iterable[Label], cells: Iterable[str]) -> None:
        dice = list(map(self._numbers.__getitem__, labels))
        self._faces += list(map(getitem, map(self._symbols.__getitem__, dice), cells))
        self._dice += dice
        if len(self._dice) >= BATCH:
            self._flush()

    def _add_one(self, label: Label, cell: str, time: float | None) -> None:
        if not self._infile.to_send:
            return self._add([label], [cell])
        die = self._numbers[label]
        model = self._models[die]
        face = model.faces.names[self._symbols[die][cell]]
        self._timed.append(Throws(self._names[die], [face], model=model.name, time=time))
        return self._flush() if len(self._timed) >= BATCH // 16 else None

    def _count(self, line: int, label: Label, cell: str, count: str) -> None:
        die, number = self._numbers[label], whole(count)
        if number is None:
            raise InputError(
                f"{shown(count)} is not a count. Write a whole number, in digits alone."
            )
        if number or self._models[die].faces.find(cell) is None:
            face = self._models[die].faces.names[self._symbols[die][cell]]
            counts = self._tallies.setdefault(die, {})
            counts[face] = counts.get(face, 0) + number
        entry = die, self._models[die].faces.find(as_face(cell, self._models[die]))
        if entry in self._tallied and entry[1] is not None:
            self._once(
                "twice",
                f"the face {cell.strip()} of {shown(self._names[die])} is there twice, the second "
                f"time on {self._infile.unit} {line}. Its counts are added; if one of them "
                "belongs to another face or die, correct it.",
            )
        self._tallied.add(entry)

    def _number(self, label: Label) -> int:
        """The place of a label's die in `_names`."""
        infile = self._infile
        parts = [label] if isinstance(label, str) else list(label)
        model = infile.catalogue.find(named := parts.pop()) if self._layout.model else None
        if self._layout.model and not model and not infile.catalogue.served:
            raise InputError(f"{shown(named)} names no model. {NO_MODEL}")
        model = model or infile.catalogue.named(None)
        spelled = " ".join(unicodedata.normalize("NFC", " ".join(parts)).split())
        if parts and not spelled:
            raise InputError("the die's name is empty.")
        spelled = checked_name("die", spelled or infile.die)
        name = infile.spellings.setdefault(folded(spelled), spelled)
        if name != spelled:
            self._once(
                "case", f"letter case is ignored: {shown(spelled)} is the die {shown(name)}."
            )
        if not self._layout.model and preset_name(name) not in (None, model.name):
            way = "--model-column" if self._layout.dice else "a run for each kind of die"
            self._once(
                "kind", f"{shown(name)} is judged as a {model.name}. If it is not, use {way}."
            )

        number = self._by_name.get(name)
        current = self._models[number] if number is not None else None
        if current is None and name in infile.tracker:
            current = infile.tracker.model_of(name)
        if current and current.digest != model.digest:
            raise InputError(
                f"the die {shown(name)} was a {current.name}, and is now a {model.name}. "
                "If these are two dice, add a --die-column that tells them apart."
            )
        if number is None:
            number = self._by_name[name] = len(self._names)
            self._names.append(name)
            self._models.append(model)
            self._symbols.append(self._memos.setdefault(model, _Memo(partial(self._symbol, model))))
        return number

    def _once(self, subject: str, note: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            self._infile.note(note)

    def _symbol(self, model: Model, cell: str) -> int:
        if not cell.strip():
            raise InputError("the face is empty.")
        try:
            return model.symbol(as_face(cell, model))
        except InputError as error:
            raise InputError(f"{error} {self._advice()}") from None

    def _advice(self) -> str:
        layout = self._layout
        for column in (*layout.dice, *layout.ignored) if not layout.model else ():
            if any(map(self._infile.catalogue.knows, column.cells)):
                return f"If {column} names each die's model, add --model-column {column.argument}."
        if layout.shape is Shape.ROWS and any(each.is_numeric for each in layout.ignored):
            return "If the column holds totals, choose another with --face-column."
        return "Correct it, or check --model."

    def _flush(self) -> None:
        dice, faces = np.array(self._dice, np.intp), np.array(self._faces, np.uint16)
        is_thrown = np.bincount(dice, minlength=len(self._names)) > 0
        names = list(compress(self._names, is_thrown))
        models = [model.name for model in compress(self._models, is_thrown)]
        bulk = Bulk(names, models, (is_thrown.cumsum() - 1).take(dice), faces)
        outcome = self._infile.tracker.apply([bulk, *self._timed])
        for refusal in outcome.refusals:
            raise self._infile.error(refusal.reason)
        self._infile.throws += outcome.totals.throws
        self._dice, self._faces, self._timed = [], [], []
