"""Reads a table, whatever stored it: finds its header and layout, says so, and takes its rows."""

from deciban.errors import InputError, shown
from deciban.files.cells import Faces, Row, folded, most, whole
from deciban.files.columns import KNOWN, key
from deciban.files.header import Top, find_top
from deciban.files.input_file import InputFile
from deciban.files.options import Shape
from deciban.files.rows import Chunk, Numbered, Table
from deciban.files.survey import Survey
from deciban.files.throws import Collector

_TOTALS = {"total", "totals", "grand total", "sum"}


def has_faces(table: Table, faces: Faces) -> bool:
    """Whether a sheet looks like throws, and not like notes."""
    rows = [row for _, row in table.sample[-20:]]
    found = [any(cell in faces or faces.is_run(cell) for cell in row) for row in rows]
    return most(found[1:] or found)


def read_table(table: Table, infile: InputFile, faces: Faces, top: Top | None = None) -> None:
    if not table.sample:
        return
    is_guessed = top is None and infile.options.header is None
    top = top or _faces_as_header(table, find_top(table, faces, infile.options), faces, infile)
    # Files joined end to end repeat their header, unless that could be a row of throws.
    repeatable = top.header if top.header and not all(map(faces.__contains__, top.header)) else None
    rows = [row for _, row in table.sample[top.start :] if row != repeatable]
    totalled = not any(map(_is_total, rows[:-1])) and not any(map(faces.place, _TOTALS))
    if rows and totalled and _is_total(rows[-1]):
        rows.pop()
    if not rows:
        return
    try:
        layout = Survey(top.header, rows, infile).layout()
    except InputError as error:
        raise infile.error(error) from None
    if layout.shape is Shape.TALLY and infile.to_send:
        raise infile.error("a tally has no order, so it cannot be sent. Leave out --broker.")
    infile.note(f"read as {table.form}: {layout.statement(infile.die)}")
    if top.titles:
        line, title = table.sample[top.titles - 1]
        text = shown(" ".join(title).strip())
        infile.note(f"took all down to {infile.unit} {line}, {text}, for titles.")
    if is_guessed and top.header and layout.shape is not Shape.TALLY:
        _note_doubtful_header(*table.sample[top.titles], faces, infile)

    collector = Collector(layout, repeatable, infile)
    for chunk, is_last in table.chunks(top.start):
        collector.take(_without_total(chunk, infile) if is_last and totalled else chunk)
    collector.finish()


def _note_doubtful_header(line: int, header: Row, faces: Faces, infile: InputFile) -> None:
    """A typo in the first throw looks like a column's name."""
    names = [cell.strip() for cell in header if cell.strip()]
    known = KNOWN | set(map(key, infile.options.columns))
    if known.isdisjoint(map(key, names)) and (len(names) == 1 or any(n in faces for n in names)):
        infile.note(
            f"took {infile.unit} {line}, {shown(' '.join(names))}, for a header, and did not "
            "count it. If it is a mistyped throw, correct it."
        )


def _faces_as_header(table: Table, top: Top, faces: Faces, infile: InputFile) -> Top:
    """A first row of all the faces is a header if counts follow it."""
    rows = [row for _, row in table.sample[top.start :]]
    if len(rows) < 2 or infile.options.header is False:
        return top
    places = [faces.place(cell) for cell in rows[0] if cell in faces]
    if places != list(range(len(faces.models[0].faces))):
        return top
    below = [cell for cell in rows[1] if whole(cell) is not None]
    counts = len(below) >= len(places) and not most(cell in faces for cell in below)
    if counts or (top.header is None and infile.options.shape is Shape.TALLY):
        return Top(top.start, rows[0])
    return top


def _is_total(row: Row) -> bool:
    return any(folded(cell).rstrip(":") in _TOTALS for cell in row[:3])


def _without_total(chunk: Chunk, infile: InputFile) -> Chunk:
    rows: list[Numbered] = chunk.numbered()
    if _is_total(rows[-1][1]):
        infile.note(f"ignored the totals on {infile.unit} {rows.pop()[0]}.")
    return Chunk([row for _, row in rows], [line for line, _ in rows])
