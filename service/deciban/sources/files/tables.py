"""Reads a table, whatever stored it: finds its header and layout, says so, and takes its rows."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from deciban.errors import shown
from deciban.sources.files.cells import KnownFaces, Row, folded, is_moment, is_number, most
from deciban.sources.files.formats.rows import Chunk, Numbered, Table, chunked
from deciban.sources.files.input_file import InputFile, Parsed
from deciban.sources.files.layouts.columns import Role, key, role_of
from deciban.sources.files.layouts.header import Top, are_units, find_top
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.lookout import Lookout
from deciban.sources.files.numbers import is_amount
from deciban.sources.files.options import Shape
from deciban.sources.files.sample import Sample
from deciban.sources.files.selection import chosen, columns_by_arm, side_by_side, stacked
from deciban.sources.files.throws import Collector

_SUMMARY = re.compile(
    r"(\w+ ?)?totals?|sum|summe|aggregated|overall|all( \w+s)?|mean|average|median|mode|max|min|%"
    r"|avg|maximum|minimum|range|variance|sd|sigma|st(andard|d)?\.? ?dev\w*|[cp]pk?|[ul][sc]l"
    r"|(cumulative|expected|relative|percent|proportion|probability).*"
)


def read_table(table: Table, infile: InputFile, faces: KnownFaces) -> Iterator[Parsed]:
    if not table.sample:
        return
    notes: list[str] = []
    header, chunks = _body(table, infile, faces, notes)
    if header and (by_arm := columns_by_arm(header, faces, infile)):
        header, chunks = side_by_side(header, chunks, by_arm)
        notes.append("took each arm's own columns for a row of that arm.")
    # Files joined end to end repeat their header, unless that could be a row of throws.
    repeatable = header if header and not all(map(faces.__contains__, header)) else None
    body = Table(table.form, chosen(header, chunks, infile) if infile.options.where else chunks)
    if not (rows := [each for each in body.sample if each[1] != repeatable]):
        return
    sample = Sample(header, rows, table.labelled, infile)
    layout = sample.layout()
    infile.reading = layout.statement(infile.die)
    infile.note(f"read as {table.form}: {infile.reading}.{_hint(layout, faces)}")
    if infile.options.header is None and header and layout.shape is not Shape.TALLY:
        for line in (line for line, row in table.sample if row is header):
            _note_doubtful_header(line, header, faces, infile)

    collector = Collector(layout, repeatable, Lookout(sample, layout, repeatable), infile)
    for chunk, _ in body.chunks(0):
        collector.take(chunk)
        yield from collector.batches()
    for note in notes:
        infile.note(note)
    yield from collector.batches(at_end=True)


def read_arms(
    tables: Iterable[tuple[str, Table]], infile: InputFile, faces: KnownFaces
) -> Iterator[Parsed]:
    notes: list[str] = []
    parts = ((arm, *_body(each, infile, faces, notes)) for arm, each in tables if each.sample)
    yield from read_table(stacked(parts, infile), infile, faces)
    for note in notes:
        infile.note(note)


def _body(
    table: Table, infile: InputFile, faces: KnownFaces, notes: list[str]
) -> tuple[Row | None, Iterator[Chunk]]:
    """Its header, and its rows without titles, units or totals, of which `notes` are told."""
    top = Top(0, table.sample[0][1]) if table.headed else find_top(table, faces, infile.options)
    top, unit = _faces_as_header(table, top, faces, infile), infile.unit
    if top.titles:
        line, title = table.sample[top.titles - 1]
        notes.append(
            f"took all down to {unit} {line}, {shown(' '.join(title).strip())}, for titles."
        )
    if has_units := bool(top.header) and are_units(
        [row for _, row in table.sample[top.start :]], faces
    ):
        line, units = table.sample[top.start]
        notes.append(f"took {unit} {line} for a row of units.")
        for name, own in zip(top.header or (), units, strict=False):
            if infile.units.setdefault(key(name), own) != own and name:
                raise infile.error(f"{shown(name)} is in two units. Convert it to one.", line)

    def chunks() -> Iterator[Chunk]:
        for chunk, is_last in table.chunks(top.start + has_units):
            if is_last and (count := _summaries(rows := chunk.rows, faces)):
                notes.append(f"ignored the totals or the like from {unit} {rows[-count][0]} on.")
                yield from chunked(rows[:-count])
            else:
                yield chunk

    return top.header, chunks()


def _hint(layout: Layout, faces: KnownFaces) -> str:
    """Never of a column that goes with the face: each of its groups would look loaded."""
    if layout.shape is not Shape.ROWS or layout.one_die:
        return ""
    for column in layout.ignored[:20]:
        if column.could_name_dice(faces, layout.faces[0]):
            both = (f"--die-column {shlex.quote(each.argument)}" for each in (column, *layout.dice))
            return f" If {column} tells dice apart, add {' '.join(both)}."
    return ""


def _note_doubtful_header(line: int, header: Row, faces: KnownFaces, infile: InputFile) -> None:
    """A typo in the first throw looks like a column's name."""
    names = [cell.strip() for cell in header if cell.strip()]
    asked = set(map(key, infile.options.columns))
    known = any(role_of(name) is not Role.UNKNOWN or key(name) in asked for name in names)
    if not known and (len(names) == 1 or any(name in faces for name in names)):
        infile.note(
            f"took {infile.unit} {line}, {shown(' '.join(names))}, for a header, and did not "
            "count it. If it is a mistyped throw, correct it."
        )


def _faces_as_header(table: Table, top: Top, faces: KnownFaces, infile: InputFile) -> Top:
    """A first row of all the faces is a header if nothing below it could be throws."""
    first, *rows = [row for _, row in table.sample[top.start : top.start + 50]] or [()]
    places = {at: faces.place(cell) for at, cell in enumerate(first[:2_000]) if cell in faces}
    if not rows or infile.options.header is False or table.headed or faces.size == 1:
        return top
    if not len(places) == len(set(places.values())) == faces.size:
        return top
    columns = [[row[at] for row in rows if at < len(row)] for at in places]
    thrown = [most(cell in faces for cell in column) for column in columns]
    counts = all(column and (is_amount(column[0]) or not column[0]) for column in columns)
    counts &= any(column[0] for column in columns if column)
    in_words = not any(is_number(first[at]) for at in places)
    counts &= in_words or not (any(thrown) if len(rows) > 3 else most(thrown))
    is_free = top.header is None or sum(map(bool, top.header)) < len(places)
    if is_free and (counts or infile.options.layout is Shape.TALLY):
        return Top(top.start, first)
    return top


def _summaries(rows: Sequence[Numbered], faces: KnownFaces) -> int:
    """How many of the last rows are totals and the like, under labels that no other row has."""

    def label(row: Row) -> str:
        words = (folded(cell[:50]).rstrip(":") for cell in row[:3] if cell not in faces)
        return next(filter(_SUMMARY.fullmatch, words), "")

    def is_numbered(row: Row) -> bool:
        return is_number(row[0]) or is_moment(row[0])

    # Under numbered rows, one known label shows that all the labels are a summary's.
    worded = list(takewhile(lambda row: not is_numbered(row), (row for _, row in reversed(rows))))
    are_numbered = all(is_numbered(row) for _, row in rows[: len(rows) - len(worded)])
    are_labels = all(row[0].strip() and row[0] not in faces for row in worded)
    if len(worded) < min(20, len(rows)) and are_numbered and are_labels and any(map(label, worded)):
        return len(worded)
    last = list(takewhile(bool, (label(row) for _, row in reversed(rows))))
    earlier = {label(row) for _, row in rows[: len(rows) - len(last)]} if last else set()
    is_named = not {"max", "min"}.issuperset(last)  # Max may be who threw.
    return len(last) if is_named and earlier.isdisjoint(last) and len({*last}) == len(last) else 0
