"""Reads a table, whatever stored it: finds its header and layout, says so, and takes its rows."""

import re
import shlex
from collections.abc import Iterator
from itertools import takewhile

from deciban.errors import shown
from deciban.sources.files.cells import KnownFaces, Row, folded, is_number, most, whole
from deciban.sources.files.formats.rows import Chunk, Numbered, Table
from deciban.sources.files.input_file import InputFile, Parsed
from deciban.sources.files.layouts.columns import Role, key, role_of
from deciban.sources.files.layouts.header import Top, find_top
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.options import Shape
from deciban.sources.files.questions import Lookout, Sample
from deciban.sources.files.throws import Collector

_SUMMARY = re.compile(
    r"(\w+ )?totals?|sum|overall|all|mean|average|median|mode|max|min|%"
    r"|(cumulative|expected|relative|percent|proportion|probability).*"
)


def read_table(table: Table, infile: InputFile, faces: KnownFaces) -> Iterator[Parsed]:
    if not table.sample:
        return
    options = infile.options
    top = Top(0, table.sample[0][1]) if table.headed else find_top(table, faces, options)
    top = _faces_as_header(table, top, faces, infile)
    # Files joined end to end repeat their header, unless that could be a row of throws.
    repeatable = top.header if top.header and not all(map(faces.__contains__, top.header)) else None
    rows = [each for each in table.sample[top.start :] if each[1] != repeatable]
    del rows[len(rows) - _summaries(rows, faces) :]
    if not rows:
        return
    sample = Sample(top.header, rows, table.labelled, infile)
    layout = sample.layout()
    infile.note(f"read as {table.form}: {layout.statement(infile.die)}{_hint(layout, faces)}")
    if top.titles:
        line, title = table.sample[top.titles - 1]
        text = shown(" ".join(title).strip())
        infile.note(f"took all down to {infile.unit} {line}, {text}, for titles.")
    if options.header is None and top.header and layout.shape is not Shape.TALLY:
        _note_doubtful_header(*table.sample[top.titles], faces, infile)

    collector, lookout = Collector(layout, repeatable, infile), Lookout(sample, layout, repeatable)
    for chunk, is_last in table.chunks(top.start):
        chunk = _without_summaries(chunk, infile, faces) if is_last else chunk
        lookout.check(chunk)
        collector.take(chunk)
        yield from collector.batches()
    yield from collector.batches(at_end=True)


def _hint(layout: Layout, faces: KnownFaces) -> str:
    groups = [each for each in layout.ignored if each.repeats and each.is_words(faces)]
    groups = [each for each in groups[:20] if not any(map(each.decides, layout.faces[:1]))]
    if not groups or layout.shape is not Shape.ROWS or layout.one_die:
        return ""
    both = " ".join(f"--die-column {shlex.quote(c.argument)}" for c in (groups[0], *layout.dice))
    return f" If {groups[0]} tells dice apart, add {both}."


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
    counts = all(column and whole(column[0]) is not None for column in columns)
    in_words = not any(is_number(first[at]) for at in places)
    counts &= in_words or not (any(thrown) if len(rows) > 3 else most(thrown))
    is_free = top.header is None or sum(map(bool, top.header)) < len(places)
    if is_free and (counts or infile.options.layout is Shape.TALLY):
        return Top(top.start, first)
    return top


def _summaries(rows: list[Numbered], faces: KnownFaces) -> int:
    """How many of the last rows are totals and the like, under labels that no other row has."""

    def label(row: Row) -> str:
        words = (folded(cell[:50]).rstrip(":") for cell in row[:3] if cell not in faces)
        return next(filter(_SUMMARY.fullmatch, words), "")

    last = list(takewhile(bool, (label(row) for _, row in reversed(rows))))
    earlier = {label(row) for _, row in rows[: len(rows) - len(last)]} if last else set()
    is_named = not {"max", "min"}.issuperset(last)  # Max may be who threw.
    return len(last) if is_named and earlier.isdisjoint(last) and len({*last}) == len(last) else 0


def _without_summaries(chunk: Chunk, infile: InputFile, faces: KnownFaces) -> Chunk:
    rows = chunk.numbered()
    if count := _summaries(rows, faces):
        infile.note(f"ignored the totals or the like from {infile.unit} {rows[-count][0]} on.")
        del rows[-count:]
    return Chunk([row for _, row in rows], [line for line, _ in rows])
