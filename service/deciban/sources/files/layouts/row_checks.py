"""Looks in a layout's other columns for signs that its rows cannot be taken as they stand."""

import re
from collections import Counter, defaultdict
from itertools import takewhile

from deciban.errors import InputError, shown
from deciban.sources.files.cells import folded, is_number, most
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.layouts.header import SUMMARY
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.names import Hint, Role, face_meant_by
from deciban.sources.files.numbers import whole
from deciban.sources.files.options import Doubt, Options, Shape, Way
from deciban.words import listed

MOST_LABELS = 30
_SUBTOTAL = re.compile(r"\(?((sub|grand) ?)?(totals?|all|overall|sum|aggregated)\)?( \w+s)?")


def check_rows(layout: Layout, options: Options) -> None:
    is_shuffled = options.unordered or (layout.decimal and layout.counts)
    for column in (*layout.periods, *layout.ignored):
        if not (layout.clock or options.in_order or is_shuffled):
            _check_time(column, is_sorted=column in layout.periods)
    if options.as_is:
        return
    for column in (*layout.ignored, *layout.dice):
        if sums := _labels_of_sums(column, layout):
            reason = f"the rows whose {column} is {shown(sums[0])} could be about the others."
            without = [f"{column.argument}!={each}" for each in sums]
            way = Way(f"without {listed(map(shown, sums))}", {"where": without})
            raise Doubt(f"{reason} If not, add --as-is.", way)
    for column in layout.ignored:
        _check_joined_total(column, layout)
        cells = sorted(column.distinct)
        are_several = column.repeats and len(cells) > 1 and not most(map(is_number, cells))
        if layout.decimal and Hint.QUANTITY.fits(column.name) and are_several:
            ways = (Way(f"only {shown(e)}", {"where": [f"{column.argument}={e}"]}) for e in cells)
            raise Doubt(f"by {column}, its rows measure different things.", *ways)
    for column in filter(None, (*layout.counts, layout.total)):
        if Hint.IN_THOUSANDS.fits(column.name) and column.name not in layout.known:
            raise InputError(f"by its name, {column} is in thousands. Give whole counts.")


def _labels_of_sums(column: Column, layout: Layout) -> list[str]:
    """The cells of the rows that are subtotals, or limits or means among values."""
    parts = {cell: cell.rpartition(" ") for cell in column.distinct}
    sums = {
        cell
        for cell, (group, _, word) in parts.items()
        if group in parts and SUMMARY.fullmatch(folded(word))  # Such as `M1 Average`.
    }
    if column in layout.dice:
        return sorted(sums)
    if layout.shape is Shape.TALLY:
        sums |= {cell for cell in column.distinct if _SUBTOTAL.fullmatch(folded(cell))}
        sums |= _sums_by_count(column, layout)
    elif layout.decimal and most(map(is_number, column.filled)):
        sums |= {cell for cell in column.distinct if SUMMARY.fullmatch(folded(cell))}
        ends_early = all(column.cells[: len(column.filled)]) and not column.cells[-1]
        sums |= {""} if ends_early and column.counts_up() else set()
    if layout.decimal and column.place < 2:
        sums |= _unnumbered_ends(column.cells)
    return sorted(sums) if len(sums) < len(column.distinct) else []


def _counts_by_label(label: Column, counts: Column, layout: Layout) -> list[dict[str, int]]:
    """For each group of several rows that differ only in that label."""
    others = [each for each in layout.ignored[:MOST_LABELS] if each is not label and each.is_words]
    own = *layout.clock, *layout.periods, *layout.dice, *layout.faces, layout.arm
    by = [*filter(None, own), *(each for each in others if all(each.cells))]
    groups: defaultdict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for cell, count, *group in zip(*(c.cells for c in (label, counts, *by)), strict=True):
        groups[tuple(group)][cell] = whole(count) or 0
    return [each for each in groups.values() if len(each) > 1]


def _sums_by_count(label: Column, layout: Layout) -> set[str]:
    """Whatever they are called. SQL's ROLLUP leaves their label empty."""
    if not (label.place < MOST_LABELS and label.is_words and label.repeats):
        return set()
    groups = _counts_by_label(label, layout.total or next(iter(layout.counts)), layout)
    groups = [each for each in groups if len(each) > 2 and sum(each.values()) > 40]
    halves = Counter(
        cell for each in groups for cell, count in each.items() if 2 * count == sum(each.values())
    )
    return {cell for cell, times in halves.items() if times > max(1, 0.8 * len(groups))}


def _check_joined_total(label: Column, layout: Layout) -> None:
    """A join gives the whole total again beside each kind of failure."""
    if not (label.place < MOST_LABELS and layout.total and label.is_words):
        return
    totals = [set(each.values()) for each in _counts_by_label(label, layout.total, layout)]
    is_a_kind = Hint.KIND.fits(label.name) or face_meant_by(label.name, layout.known)
    if totals and max(map(len, totals)) == 1 and (is_a_kind or len(set().union(*totals)) > 2):
        raise InputError(
            f"{layout.total} is the same for each {label}, as if one total were repeated. Sum the "
            "counts, so that each total stands once. If each row has its own, add --as-is."
        )


def _unnumbered_ends(cells: list[str]) -> set[str]:
    """The labels above and below a run of parts that are numbered, as 1 or P-1 is."""
    are_numbers = most(map(is_number, cells))

    def is_a_label(cell: str) -> bool:
        return bool(cell) and not (is_number(cell) if are_numbers else re.search(r"\d", cell))

    ends = [*takewhile(is_a_label, cells), *takewhile(is_a_label, cells[::-1])]
    are_all = len(ends) == sum(map(is_a_label, cells)) < len(cells) / 2
    return set(ends) if are_all and len(set(ends)) == len(ends) else set()


def _check_time(column: Column, *, is_sorted: bool) -> None:
    """Rows that may be newest first would turn a fault into a recovery."""
    if column.role is not Role.TIME or not all(cells := column.cells) or len(column.distinct) < 2:
        return
    is_unread = most(any(map(str.isdigit, cell)) for cell in cells)
    if most(map(is_number, cells)):
        runs_back = column.only_rises and (len(cells[0]), cells[0]) > (len(cells[-1]), cells[-1])
        is_unread = runs_back and not is_sorted
    if is_unread:
        reason = f"{column} says when, but {shown(cells[0])} is not a time that can be read"
        way = Way("only if the rows are oldest first", {"in_order": True})
        raise Doubt(f"{reason}, so the rows cannot be sorted. Write it as 2026-03-01 10:19.", way)
