"""What a table's other columns say against taking its rows as they stand."""

import re

from deciban.errors import shown
from deciban.sources.files.cells import folded, is_number, most, whole
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.columns import Column, Role, key
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.options import Doubt, Shape, Way

_SUBTOTAL = re.compile(r"\(?((sub|grand) ?)?(totals?|all|overall|sum)\)?( \w+s)?")
_MEASURED = re.compile(
    r"(characteristic|measure(ment)?|metric|parameter|feature|quantity|variable|dimension|unit)"
    r"( name)?"
)
_SCALED = re.compile(r"\b(k|thousands?|millions?|000 ?s?)$")


def check_the_rest(layout: Layout, infile: InputFile) -> None:
    options = infile.options
    if not (layout.clock or options.unordered or options.in_order):
        for column in (*layout.periods, *layout.ignored):
            _check_time(column, layout, infile)
    if options.as_is:
        return
    for column in layout.ignored:
        if layout.shape is Shape.TALLY:
            _check_subtotals(column, infile)
        if layout.decimal and _MEASURED.fullmatch(key(column.name)):
            _check_one_thing(column, infile)
    for column in filter(None, (*layout.counts, layout.total)):
        if _SCALED.search(key(column.name)) and column.name not in layout.known:
            raise infile.error(f"by its name, {column} is in thousands or more. Give whole counts.")


def _check_time(column: Column, layout: Layout, infile: InputFile) -> None:
    """Rows that may be newest first would turn a fault into a recovery."""
    if column.role is not Role.TIME and key(column.name) != "date":
        return
    cells = column.filled
    if not all(column.cells) or len(column.distinct) < 2:
        return
    if most(map(is_number, cells)):
        first, last = whole(cells[0]), whole(cells[-1])
        runs_back = first is not None and last is not None and first > last
        is_unread = runs_back and column.only_rises and column not in layout.periods
    else:
        is_unread = most(any(map(str.isdigit, cell)) for cell in cells)
    if is_unread:
        reason = (
            f"{column} says when, but {shown(cells[0])} is not a time that can be read, so the "
            "rows cannot be sorted. Write it as 2026-03-01 10:19."
        )
        way = Way("only if the rows are oldest first", {"in_order": True})
        raise Doubt(str(infile.error(reason)), [way])


def _check_subtotals(column: Column, infile: InputFile) -> None:
    sums = sorted(cell for cell in column.distinct if _SUBTOTAL.fullmatch(folded(cell)))
    if sums and len(sums) < len(column.distinct):
        reason = f"the rows whose {column} is {shown(sums[0])} could be sums of the others."
        way = Way("without those rows", {"where": [f"{column.argument}!={each}" for each in sums]})
        raise Doubt(str(infile.error(reason)), [way])


def _check_one_thing(column: Column, infile: InputFile) -> None:
    if column.repeats and len(column.distinct) > 1 and not most(map(is_number, column.filled)):
        ways = [
            Way(f"only {shown(each)}", {"where": [f"{column.argument}={each}"]})
            for each in sorted(column.distinct)[:8]
        ]
        raise Doubt(str(infile.error(f"by {column}, its rows measure different things.")), ways)
