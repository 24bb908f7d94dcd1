"""Where a table's titles end, which row names its columns, and where its summary begins."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, takewhile

from deciban.sources.files.cells import (
    FLAGS,
    KnownFaces,
    Row,
    extent,
    folded,
    is_missing,
    is_moment,
    is_number,
    most,
)
from deciban.sources.files.formats.rows import Table
from deciban.sources.files.layouts.names import Hint, is_known, key
from deciban.sources.files.options import Options, Shape

_UNIT = re.compile(
    r"(?i)[\[(].*[])]|[mµunck]?[msg]|in|inch|lbs?|oz|secs?|seconds|°.|%|#|-|utc|usd|eur|pcs"
    r"|counts?|units|users|requests|visitors|y+-mm-dd.*|hh:mm.*|\w{1,8}/(s|min|h|day)"
)
SUMMARY = re.compile(
    r"(\w+ ?)?totals?|sum|summe|aggregated|overall|all( \w+s)?|mean|average|median|mode|max|min|%"
    r"|avg|maximum|minimum|range|variance|sd|sigma|st(andard|d)?\.? ?dev\w*|[cp]pk?|[ul][sc]l"
    r"|nominal|target|(cumulative|expected|relative|percent|proportion|probability).*"
)


def usual_extent(rows: Sequence[Row]) -> int:
    counts = Counter(map(extent, rows))
    return max(counts, key=lambda size: (counts[size], size), default=0)


def find_top(table: Table, faces: KnownFaces, options: Options) -> tuple[int, bool]:
    """How many of the sample's rows are titles, and whether the next is a header."""
    lines, rows = zip(*table.sample, strict=True)
    asked = {key(column) for column in options.columns if not is_number(column)}

    def is_value(cell: str) -> bool:
        return is_number(cell) or faces.are_in(cell) or is_missing(cell)

    def leads_with_value(row: Row) -> bool:
        cell = next(filter(str.strip, row))
        return is_value(cell) or is_moment(cell)

    def names(row: Row) -> int:
        return sum(is_known(cell) or key(cell) in asked for cell in row[:200] if cell)

    def is_data(row: Row) -> bool:
        values = list(map(is_value, islice(filter(str.strip, row), 200)))
        could_be_a_title = most_lead_with_values and not leads_with_value(row)
        return most(values) if could_be_a_title else any(values)

    def fits(place: int) -> bool:
        """Whether a row has the shape of a header, and names that are not values further down."""
        row, below = rows[place], rows[place + 1 : place + 50]
        is_wide = extent(row) >= width or (len(row) >= width and names(row) > 1)
        if table.spaced and below:
            is_wide = extent(row) == extent(below[0])
        data = list(filter(is_data, below))
        return is_wide and (_names_an_arm(row, data) or not _recurs(row, data))

    def rank(place: int) -> tuple[bool, int, int]:
        has_values = 3 * sum(map(is_value, rows[place][:200])) >= extent(rows[place])
        return not (has_values or are_units(rows[place:], faces)), names(rows[place]), place

    valued = [row for row in rows if any(map(is_value, row[:200]))]
    width, most_lead_with_values = usual_extent(valued), most(map(leads_with_value, valued))
    first = next((place for place, row in enumerate(rows) if is_data(row)), None)
    if first is None:  # No face anywhere: the layout will say so, by the first row's names.
        place = max(range(len(rows[:20])), key=lambda place: names(rows[place]))
        is_named = options.header or options.columns or names(rows[place])
        return (place, True) if is_named and options.header is not False else (0, False)

    # Details above a header, such as `Throws,500`, look like data until the header comes.
    details = len(list(takewhile(lambda row: not leads_with_value(row), rows[first:19])))
    for place in range(first + 1, min(first + details + 1, len(rows))):
        if names(rows[place]) > 1 and not is_data(rows[place]) and fits(place):
            is_repeated = any(key(row[0]) == key(rows[place][0]) for row in rows[:place])
            first = first if is_repeated else place + 1
            break

    above = [place for place in range(first) if not is_data(rows[place]) and fits(place)]
    if options.header is False:
        return above[-1] if above else first, False
    if above:  # Empty lines set titles apart; after them, a row of units may follow the names.
        together = [at for at in above if lines[above[-1]] - lines[at] == above[-1] - at]
        return max(together, key=rank), True
    row, below = rows[first], rows[first + 1 : first + 50]
    words = ["" if cell in faces or is_number(cell) else cell for cell in row[:200]]
    numbers = [cell.strip() for cell in row[1:200] if cell.strip()]
    is_numbered = len(numbers) > 3 and numbers == list(map(str, range(1, len(numbers) + 1)))
    is_named = names(words) and not _recurs(words, below) and extent(row) >= width
    is_named = is_named or _names_an_arm(row, below)
    could_head = (
        below and not table.labelled and (is_named or (is_numbered and not is_value(row[0])))
    )
    places = list(map(str, range(len(row))))
    is_from_pandas = len(row) > 2 and list(row) == places and "0" not in faces
    is_from_pandas |= len(row) > 1 and list(row) == ["", *places[:-1]]  # With its index.
    if options.header or could_head or is_from_pandas or _heads_a_tally(row, below, faces, options):
        return first, True
    # A row that is data but for its face must be refused, not passed over as a title.
    while first and extent(rows[first - 1]) == width and _recurs(rows[first - 1], rows[first:]):
        first -= 1
    return first, False


def are_units(rows: Sequence[Row], faces: KnownFaces) -> bool:
    """Whether the first of the rows under a header only gives its columns' units."""
    if len(rows) < 2 or len(rows[0]) < 2 or _recurs(rows[0], rows[1:]):
        return False
    cells = [cell.strip() for cell in rows[0][:200] if cell.strip()]
    has_values = any(is_number(cell) or faces.are_in(cell) for cell in cells)
    return not has_values and 2 * len(list(filter(_UNIT.fullmatch, cells))) >= len(cells)


def summary_rows(rows: Sequence[Row], faces: KnownFaces) -> int:
    """How many of the last rows are totals and the like, under labels that no other row has."""

    def label(row: Row) -> str:
        words = (folded(cell[:50]).rstrip(":") for cell in row[:3] if cell not in faces)
        return next(filter(SUMMARY.fullmatch, words), "")

    def is_worded(row: Row) -> bool:
        return not (is_number(row[0]) or is_moment(row[0]))

    # Under numbered rows, one known label shows that all the labels are a summary's.
    worded = list(takewhile(is_worded, rows[::-1][:20]))
    are_labels = all(row[0].strip() and row[0] not in faces for row in worded)
    are_all = sum(map(is_worded, rows)) == len(worded) < len(rows)
    if are_all and are_labels and any(map(label, worded)):
        return len(worded)
    last = list(takewhile(bool, map(label, reversed(rows))))
    if {"max", "min"}.issuperset(last):  # Max may be who threw.
        return 0
    return len(last) if sum(label(row) in last for row in rows) == len(set(last)) else 0


def _heads_a_tally(row: Row, below: Sequence[Row], faces: KnownFaces, options: Options) -> bool:
    """A first row of all the faces is a header if nothing below it could be throws."""
    places = {at: faces.place(cell) for at, cell in enumerate(row[:2_000]) if cell in faces}
    if not (below and len(places) == len(set(places.values())) == faces.size > 1):
        return False
    columns = [[other[at] for other in below if at < len(other)] for at in places]
    firsts = [column[0] for column in columns if column and column[0]]
    thrown = [most(cell in faces for cell in column) for column in columns]
    could_be_throws = any(thrown) if len(below) > 3 else most(thrown)
    is_in_words = not any(is_number(row[at]) for at in places)
    are_counts = firsts and all(map(is_number, firsts)) and (is_in_words or not could_be_throws)
    return bool(are_counts) or options.layout is Shape.TALLY


def _names_an_arm(row: Row, below: Sequence[Row]) -> bool:
    """`variant` may be both a column's name and an arm. Then words above numbers tell which."""

    def is_value(cell: str) -> bool:
        return is_number(cell) or is_moment(cell) or is_missing(cell) or folded(cell) in FLAGS

    if not any(map(Hint.ARM.fits, row[:20])) or any(map(is_value, row[:20])):
        return False
    columns = zip(row[:20], *below, strict=False)
    return any(name and cells and all(map(is_value, cells)) for name, *cells in columns)


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    """Whether a word of the row comes again in its column, or it holds a date."""
    words = {(at, folded(cell)) for at, cell in enumerate(row[:20]) if not is_number(cell)}
    later = {(at, folded(cell)) for other in below[:50] for at, cell in enumerate(other[:20])}
    return is_moment(row[0]) or any(word for _, word in words & later)
