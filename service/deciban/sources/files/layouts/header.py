"""Where a table's titles end, which row names its columns, and where its throws begin."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from deciban.sources.files.cells import (
    KnownFaces,
    Row,
    extent,
    folded,
    is_missing,
    is_moment,
    is_number,
    most,
    whole,
)
from deciban.sources.files.formats.rows import Table
from deciban.sources.files.layouts.columns import is_known, key
from deciban.sources.files.options import Options

_UNIT = re.compile(
    r"(?i)[\[(].*[])]|[mµunck]?[msg]|in|inch|lbs?|oz|secs?|seconds|°.|%|#|-|utc|usd|eur|pcs|counts?|units|users"
    r"|requests|visitors|y+-mm-dd.*|hh:mm.*|\w{1,8}/(s|min|h|day)"
)


@dataclass(frozen=True)
class Top:
    titles: int
    """How many of the sample's rows come before the table."""
    header: Row | None

    @property
    def start(self) -> int:
        return self.titles + (self.header is not None)


def usual_extent(rows: Sequence[Row]) -> int:
    counts = Counter(map(extent, rows))
    return max(counts, key=lambda size: (counts[size], size), default=0)


def find_top(table: Table, faces: KnownFaces, options: Options) -> Top:
    rows = [row for _, row in table.sample]
    asked = {key(column) for column in options.columns if not is_number(column)}

    def is_value(cell: str) -> bool:
        return is_number(cell) or faces.are_in(cell) or is_missing(cell)

    def names(row: Row) -> int:
        return sum(is_known(cell) or key(cell) in asked for cell in row[:200] if cell)

    valued = [row for row in rows if any(map(is_value, row[:200]))]
    width = usual_extent(valued or rows)
    leads_with_value = most(is_value(_first(row)) or is_moment(_first(row)) for row in valued)

    def is_data(row: Row) -> bool:
        cells = list(islice(filter(str.strip, row), 200))
        if leads_with_value and not is_value(cells[0]) and not is_moment(cells[0]):
            return most(map(is_value, cells))  # A title may hold a number.
        return any(map(is_value, cells))

    def fits(place: int) -> bool:
        """Whether a row has the shape of a header, and names that are not values further down."""
        row = rows[place]
        if table.spaced:
            wide = extent(row) == extent(rows[min(place + 1, len(rows) - 1)])
        else:
            wide = extent(row) >= width or (len(row) >= width and names(row) > 1)
        below = [other for other in rows[place + 1 : place + 50] if is_data(other)]
        return wide and not _recurs(row, below)

    def is_of_units(place: int) -> bool:
        """Or of data that does not look it."""
        return are_units(rows[place : place + 50], faces) or 3 * sum(
            map(is_value, rows[place][:200])
        ) >= extent(rows[place])

    first = next((place for place, row in enumerate(rows) if is_data(row)), None)
    if first is None:  # No face anywhere: the layout will say so, by the first row's names.
        place = max(range(len(rows[:20])), key=lambda place: names(rows[place]))
        named = options.header or options.columns or names(rows[place])
        return Top(place, rows[place]) if named and options.header is not False else Top(0, None)
    # Details above a header, such as `Throws,500`, look like data until the header comes.
    for place in range(first + 1, min(len(rows), 20)):
        if is_value(_first(rows[place - 1])) or is_moment(_first(rows[place - 1])):
            break
        if names(rows[place]) > 1 and not is_data(rows[place]) and fits(place):
            if not any(_same(row, rows[place]) for row in rows[:place]):
                first = place + 1
            break

    numbers = [whole(cell) for cell in rows[first][1:200] if cell.strip()]
    numbered = len(numbers) > 3 and numbers == [*range(1, len(numbers) + 1)]
    may_head = first + 1 < len(rows) and options.header is None and not table.labelled
    if numbered and may_head and not is_value(rows[first][0]):
        return Top(first, rows[first])  # `Student,1,2,3,4`

    candidates = [place for place in range(first) if not is_data(rows[place]) and fits(place)]
    if options.header is False:
        return Top(candidates[-1] if candidates else first, None)
    if candidates:
        # Empty lines set titles apart; after them, a row of units may follow the names.
        lines = [line for line, _ in table.sample]
        last = candidates[-1]
        together = [place for place in candidates if lines[last] - lines[place] == last - place]
        place = max(together, key=lambda place: (not is_of_units(place), names(rows[place]), place))
        return Top(place, rows[place])
    if options.header or (may_head and names(rows[first]) and fits(first)):
        return Top(first, rows[first])  # Some names are numbers: `Roll,1,2,3`.
    others = ["" if cell in faces else cell for cell in rows[first]]
    is_named = names(others) and not any(map(is_number, rows[first]))
    if may_head and is_named and not _recurs(others, rows[first + 1 :]):
        return Top(first, rows[first])  # One is also a face: `group,converted`.
    # A row that is data but for its face must be refused, not passed over as a title.
    while first and extent(rows[first - 1]) == width and _recurs(rows[first - 1], rows[first:]):
        first -= 1
    return Top(first, None)


def are_units(rows: Sequence[Row], faces: KnownFaces) -> bool:
    """Whether the first of the rows under a header only gives its columns' units."""
    if len(rows) < 2 or any(map(faces.are_in, rows[0][:200])) or _recurs(rows[0], rows[1:]):
        return False
    cells = [cell.strip() for cell in rows[0] if cell.strip()]
    units = [cell for cell in cells if _UNIT.fullmatch(cell)]
    return (
        bool(units)
        and len(rows[0]) > 1
        and not any(map(is_number, cells))
        and 2 * len(units) >= len(cells)
    )


def _first(row: Row) -> str:
    return next(cell for cell in row if cell.strip())


def _same(row: Row, other: Row) -> bool:
    return list(map(folded, row)) == list(map(folded, other))


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    """Whether a word of the row comes again in its column, or it holds a date."""
    words = {place: folded(cell) for place, cell in enumerate(row[:20]) if not is_number(cell)}
    return any(map(is_moment, row[:1])) or any(
        word and place < len(other) and folded(other[place]) == word
        for other in below[:50]
        for place, word in words.items()
    )
