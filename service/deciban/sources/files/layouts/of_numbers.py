"""The readings of a table for a model that takes numbers, with their marks and units."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from deciban.errors import InputError
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.layouts.layout import MOST_NAMED, Layout
from deciban.sources.files.layouts.names import Hint, Role, key, sounds_counted
from deciban.sources.files.layouts.survey import Survey
from deciban.sources.files.numbers import amounts_in
from deciban.sources.files.options import Doubt, Mark, Shape, Way
from deciban.sources.files.units import LENGTH, measure_in, unit_in, unit_of


def readings(survey: Survey) -> Iterator[Layout]:
    layout, shape = survey.layout, survey.options.layout
    if len(layout.counts) > 1 or layout.total:
        raise InputError("this model takes numbers, not a tally. Give --value-column.")
    numbers = [each for each in survey.free if each.holds_faces and each not in layout.clock]
    exposure = layout.exposure or next((c for c in numbers if key(c.name) == "exposure"), None)
    layout = replace(layout, exposure=exposure)
    possible = [c for c in numbers if c in survey.rest or c.role is Role.TOTAL]
    possible = [c for c in possible if not Hint.IDENTIFIER.fits(c.name) and c is not exposure]
    possible = [c for c in possible if not (Hint.MACHINE.fits(c.name) and c.repeats)]
    possible = [c for c in possible if not (Hint.LIMIT.fits(c.name) and len(c.distinct) == 1)]
    possible = possible or (numbers if len(survey.free) == 1 else [])
    if layout.faces or (possible and shape in (Shape.COLUMNS, Shape.FACES)):
        yield from _of(
            replace(layout, shape=shape or layout.shape), layout.faces or possible, survey
        )
        return
    pieces = [each for each in possible if Hint.PIECE.fits(each.name)]
    if pieces[1:] and not layout.arm:
        doubt = "each row could hold the values of several pieces."
        for way in (Shape.FACES, Shape.COLUMNS):
            yield replace(layout, shape=way, faces=pieces, doubt=doubt)
        return
    # What is measured takes more different values than what only describes a row.
    measured = [each for each in possible if each.role is not Role.COUNT] or possible
    measured = [each for each in measured if not _is_an_exposure(each, survey)] or measured
    measured.sort(key=lambda each: (not _is_the_models(each, survey), -len(each.distinct)))
    named = [each for each in measured if each.role is Role.FACE]
    if len(named) == 1 and named[0] is not measured[0]:
        is_a_code = len(named[0].distinct) <= min(5, len(measured[0].distinct) / 3)
        named = [] if is_a_code or _is_the_models(measured[0], survey) else named
    are_alike, counts = len(measured) == len(possible) and not layout.arm, list[Column]()
    for column in named if len(named) == 1 else measured[:MOST_NAMED]:
        for each in _of(layout, [column], survey):
            is_sure = named or len(possible) == 1
            yield each if is_sure else replace(each, doubt="no name says where the values are.")
            counts += each.counts
        if any(map(_sounds_frequent, counts)):  # The other numbers are no values, then.
            return
    if measured[1:] and len(named) != 1 and are_alike and not counts:
        yield replace(layout, shape=Shape.COLUMNS, faces=sorted(measured, key=lambda c: c.place))


def _of(layout: Layout, values: Sequence[Column], survey: Survey) -> Iterator[Layout]:
    """A value may stand for several, or be a total over something."""
    options, first = survey.options, values[0]
    shape = Shape.FACES if values[1:] and layout.shape is Shape.ROWS else layout.shape
    layout = replace(layout, faces=values, shape=shape)
    if layout.exposure and shape is not Shape.ROWS:
        raise InputError("an exposure goes with one column of values.")
    others = [each for each in layout.ignored if each.holds_faces and each.distinct != {"1"}]
    counts = [*layout.counts, *(c for c in others if c.role is Role.COUNT and key(c.name) != "n")]
    if counts:
        yield replace(layout, counts={counts[0]: ""}, clock=[], unit=None)
        return
    counts = [c for c in others if c.could_count and not (c.is_period or c.counts_up())]
    counts.sort(key=lambda each: not _sounds_frequent(each))
    is_open = shape is Shape.ROWS and not (layout.exposure or layout.clock or options.as_is)
    if counts and is_open and len(_steps(first, layout)) > 3:
        doubt = f"{counts[0]} could say how often each of {first} came up."
        is_a_list = _lists_values(first, layout)
        if is_a_list or (_sounds_frequent(counts[0]) and not _steps(counts[0], layout)):
            yield replace(layout, counts={counts[0]: ""}, unit=None, doubt=doubt)
        if is_a_list:
            return
    exposures = [each for each in others if _is_an_exposure(each, survey)]
    if options.value_column:
        exposures = [each for each in exposures if Hint.PEOPLE.fits(each.name)]
    is_settled = layout.exposure or options.layout or options.as_is or shape is not Shape.ROWS
    if is_settled or Hint.AVERAGE.fits(first.name):
        exposures = []
    for each in exposures:
        yield replace(layout, exposure=each, doubt=f"each of {first} could be a total over {each}.")
    if all(key(each.name) == "size" for each in exposures):  # That may be a file's.
        yield layout


def _sounds_frequent(column: Column) -> bool:
    return sounds_counted(column.name) or Hint.OUT_OF.fits(column.name)


def _lists_values(column: Column, layout: Layout) -> bool:
    """Rising values in a table of frequencies go in even steps, or are alike in each group."""
    are_shared = 3 * len(column.distinct) <= 2 * len(column.filled)
    return are_shared or len(set(_steps(column, layout))) == 1


def _steps(column: Column, layout: Layout) -> list[float]:
    """From each value to the next of its die and arm. Empty, unless they all rise."""
    groups = column.grouped(*layout.dice, *filter(None, [layout.arm]))
    values = [[min(amounts_in(cell).values(), default=0) for cell in each] for each in groups]
    steps = [round(after - before, 9) for each in values for before, after in pairwise(each)]
    return steps if min(steps, default=0) > 0 else []


def _is_the_models(column: Column, survey: Survey) -> bool:
    """Whether its name has the model's own, or a unit of the model's quantity."""
    model, words = survey.known.model, key(column.name).split()
    wanted, own = unit_of(model), unit_in("".join(words[1:][-1:]))
    return key(model.name) in words or bool(wanted and own and wanted.quantity == own.quantity)


def _is_an_exposure(column: Column, survey: Survey) -> bool:
    """Beside a user's id, a count of visits only describes that user."""
    name, layout = key(column.name), survey.layout
    is_of_people = Hint.PEOPLE.fits(name) or (layout.arm and name == "n")
    return bool(is_of_people and not layout.unit) or Hint.EXPOSURE.fits(name) or name == "size"


def check_for_bins(layout: Layout, survey: Survey) -> None:
    """A histogram's counts must not be taken for its values."""
    if survey.options.as_is or layout.counts or not all(c.could_count for c in layout.faces):
        return
    for each in layout.ignored:
        is_named = each.role is Role.FACE or _is_the_models(each, survey)
        are_bins = is_named and len(each.filled) > 3 and _steps(each, layout)
        if are_bins or Hint.BIN.fits(each.name):
            raise InputError(
                f"{each} seems to list values, and {layout.faces[0]} to count them. Give each "
                "value its own row in each arm, with its own `count`. If not, add --as-is."
            )


def with_marks(layout: Layout, survey: Survey) -> Layout:
    cells = [cell for each in (*layout.faces, layout.exposure) if each for cell in each.distinct]
    cells = [measure_in(cell, layout.known.model)[0] for cell in cells]
    amounts = list(filter(None, map(amounts_in, cells)))
    marks = [mark for mark in Mark if all(mark in each for each in amounts)] or [Mark.POINT]
    if marks[1:] and "," in "".join(cells) and not survey.options.decimal:
        ways = (Way("", {"decimal": mark}) for mark in marks)
        raise Doubt(f"the commas in {layout.faces[0]} could mark decimals or thousands.", *ways)
    scales = {_scale(each, layout, survey) for each in layout.faces}
    if len(scales) > 1:
        raise InputError("by their names, its columns are in different units. Convert them to one.")
    return replace(layout, decimal=survey.options.decimal or marks[0], scale=scales.pop())


def _scale(column: Column, layout: Layout, survey: Survey) -> float:
    """To the model's unit, from one under the column's name, beside its values, or in its name."""
    wanted = layout.known.model.definition.get("unit") or ""
    if survey.options.as_is or not (target := unit_in(wanted)):
        return 1
    beside = [each.cells[0] for each in layout.ignored if Hint.QUANTITY.fits(each.name)]
    first, *words = re.findall(r"\w+", key(column.name)) or [""]
    # `check_in` and `plan_g_total` name no unit, but `bore (in)` and `mass_g` do.
    words = [word for word in words if word[1:] or word == words[-1]] or [first * (len(first) > 1)]
    words = [
        word for word in words if word != "in" or (target.quantity == LENGTH and word == words[-1])
    ]
    said = survey.infile.units.get(key(column.name), ""), *beside, *reversed(words)
    quantity, size = next(filter(None, map(unit_in, said)), target)
    if quantity != target.quantity:
        way = "Check --model, or add --as-is."
        raise InputError(f"{column} is in a unit that is no measure of {wanted}. {way}")
    return size / target.size
