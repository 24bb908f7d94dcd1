"""Reads a table, whatever stored it: finds its header and layout, says so, and takes its rows."""

import shlex
from collections.abc import Iterable, Iterator

from deciban.errors import shown
from deciban.sources.files.cells import KnownFaces, Row, extent
from deciban.sources.files.checks import Checker
from deciban.sources.files.dice import Throws
from deciban.sources.files.formats.rows import CHUNK, Chunk, Numbered, Table, chunked
from deciban.sources.files.input_file import Found, InputFile, Parsed
from deciban.sources.files.layouts.header import are_units, find_top, summary_rows
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.names import Role, key, role_of
from deciban.sources.files.layouts.readings import could_name_dice, layout_of
from deciban.sources.files.layouts.row_checks import check_rows
from deciban.sources.files.layouts.survey import Survey
from deciban.sources.files.options import Shape
from deciban.sources.files.ordering import Ordering
from deciban.sources.files.reshaping import (
    by_arm,
    chosen,
    filled_down,
    labels_written_once,
    stacked,
)
from deciban.sources.files.throws import ThrowReader
from deciban.words import listed

MOST_SURPRISES = 20
"""A column with more new cells than this, and no harm in them, is not steady after all."""


def read_arms(tables: Iterable[tuple[str, Table]], infile: InputFile, faces: KnownFaces) -> Found:
    notes: list[str] = []
    parts = ((arm, *_body(each, infile, faces, notes)) for arm, each in tables if each.sample)
    return read_table(stacked(parts), infile, faces, notes)


def read_table(
    table: Table, infile: InputFile, faces: KnownFaces, notes: list[str] | None = None
) -> Found:
    if not table.sample:
        return
    options, notes = infile.options, [] if notes is None else notes
    header, chunks = _body(table, infile, faces, notes)
    has_arms = options.arm_column or "arm" in map(key, header or ())
    if header and faces.model.arms and not has_arms:
        header, chunks = by_arm(header, chunks, faces.model.arms) or (header, chunks)
    body = Table("", chosen(header or (), chunks, options.where) if options.where else chunks)
    # Files joined end to end repeat their header, unless that could be a row of throws.
    repeatable = header if header and not all(cell in faces for cell in header) else None
    if not (rows := [each for each in body.sample if each[1] != repeatable]):
        return
    survey = Survey(header, rows, table.labelled, infile)
    layout = layout_of(survey)
    checker = Checker(layout, infile)
    check_rows(layout, options)
    infile.reading = "; ".join(layout.clauses(infile.die))
    infile.note(f"read as {table.form}: {infile.reading}.{_hint(layout)}")

    reader = ThrowReader(layout, repeatable, checker, infile)
    ordering, gathered, size = Ordering(layout, reader.dice, checker, infile), [], 0
    for chunk in _held_to(layout, survey, body.chunks()):
        if len((throws := reader.throws_in(chunk)).which):
            gathered.append(throws)
        if (size := size + len(throws.which)) >= ordering.batch:
            yield Parsed(ordering.commands(Throws.joined(gathered)))
            gathered, size = [], 0
    for note in notes:
        infile.note(note)
    commands = ordering.commands(Throws.joined(gathered)) if gathered else []
    checker.check_throws(reader.dice)
    yield Parsed(commands)


def _body(
    table: Table, infile: InputFile, faces: KnownFaces, notes: list[str]
) -> tuple[Row | None, Iterator[Chunk]]:
    """Its header, and its rows without titles, units or totals, of which `notes` are told."""
    options, unit = infile.options, infile.unit
    start, is_headed = (0, True) if table.headed else find_top(table, faces, options)
    if start:
        line, title = table.sample[start - 1]
        notes.append(f"took all down to {unit} {line}, {shown(' '.join(title))}, for titles.")
    line, header = table.sample[start] if is_headed else (0, None)
    start += is_headed
    names = [name.strip() for name in header or () if name.strip()]
    is_unknown = {role_of(name) for name in names} == {Role.UNKNOWN} and not options.columns
    if is_unknown and len(names) == 1 and options.header is None and not table.headed:
        way = "If it is a mistyped throw, correct it."
        notes.append(f"took {unit} {line}, {shown(names[0])}, for a header. {way}")
    if header and are_units([row for _, row in table.sample[start:]], faces):
        line, units = table.sample[start]
        notes.append(f"took {unit} {line} for a row of units.")
        for name, own in zip(header, units, strict=False):
            if infile.units.setdefault(key(name), own) != own and name:
                raise infile.at(line, f"{shown(name)} is in two units. Convert it to one.")
        start += 1

    def chunks() -> Iterator[Chunk]:
        last = Chunk([])
        for chunk in table.chunks(start):
            if last.height:
                yield last
            last = chunk
        if count := summary_rows([row for _, row in last.rows[-CHUNK:]], faces):
            notes.append(f"ignored the totals or the like from {unit} {last.rows[-count][0]} on.")
        yield from chunked(last.rows[: last.height - count])

    rows = [row for _, row in table.sample[start:]]
    if not (header and (places := labels_written_once(header, rows, faces))):
        return header, chunks()
    labels = listed(shown(header[place]) for place in places)
    notes.append(f"took each empty cell of {labels} to be as the one above it.")
    return header, filled_down(chunks(), places)


def _held_to(layout: Layout, survey: Survey, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """A row that is unlike the first ones is surveyed with them: one that is wider, or has
    something new in an ignored column that was steady."""
    infile, width, rows = survey.infile, len(layout.columns), list(survey.rows)
    ignored = [each for each in layout.ignored if each.role is not Role.ASIDE]
    steady = {each.place: {"", *each.distinct} for each in ignored if len(each.distinct) < 3}
    for chunk in chunks:
        news: list[Numbered] = []
        if chunk.width > width and not layout.open_ended:
            news = [each for each in chunk.rows if extent(each[1]) > width]
        if news and infile.options.skip_invalid:
            for line, row in news:
                infile.refuse(line, f"the row has {extent(row)} cells, and the table {width}.")
            chunk, news = Chunk([each for each in chunk.rows if extent(each[1]) <= width]), []
        for place, seen in steady.items():
            cells = chunk.column(place)
            for code, cell in enumerate(cells.distinct[: MOST_SURPRISES + 1]):
                if cell.strip() not in seen and len(seen) <= MOST_SURPRISES:
                    seen.add(cell.strip())
                    news.append(chunk.rows[(cells.codes == code).argmax()])
        if news := [each for each in news[:50] if each[1] != survey.header]:
            rows += news if len(rows) < 2_000 else []
            later = layout_of(Survey(survey.header, rows, survey.labelled, infile))
            check_rows(later, infile.options)
            if later.options() != layout.options():
                reason = "the rows from here on are laid out in another way. Split the file."
                raise infile.at(news[0][0], reason)
        if chunk.height:
            yield chunk


def _hint(layout: Layout) -> str:
    groups = [each for each in could_name_dice(layout) if each.is_words and not each.is_answers]
    if not groups or layout.shape is not Shape.ROWS or layout.one_die:
        return ""
    options = (f"--die-column {shlex.quote(each.argument)}" for each in (groups[0], *layout.dice))
    return f" If {groups[0]} tells dice apart, add {' '.join(options)}."
