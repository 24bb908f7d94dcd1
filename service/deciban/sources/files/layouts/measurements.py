"""Which columns hold the numbers, for a model that takes them."""

import re
from collections.abc import Iterator
from typing import Any

from deciban.errors import InputError
from deciban.sources.files.cells import answer_in
from deciban.sources.files.layouts.columns import Column, Role, key
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.survey import Survey
from deciban.sources.files.layouts.units import describes
from deciban.sources.files.numbers import marks_that_fit
from deciban.sources.files.options import Doubt, Mark, Shape
from deciban.words import listed

_EXPOSURE = re.compile(
    r"exposure|(n |number of )?(units|items|pieces|hours|minutes|seconds)( \w+)?|area|size"
)
_IDENTIFIER = re.compile(
    r"(\w+ )*(id|code|status|port|zip|pid|sample|subgroup|week|threads)|uid|userid"
)
_PEOPLE = re.compile(
    r"(n |number of |total |unique )?(visitors|users|customers|visits|sessions|traffic)"
)
_A_MEAN = re.compile(r"\b(per|avg|average|mean|rate|arpu|rpv|aov)\b")
_OF_DICE = re.compile(
    r"(machine|station|batch|lot|operator|shift|cavity|spindle|head|line|tool)"
    r"( (id|no|number|name))?"
)


def layout_of_numbers(survey: Survey) -> Layout:
    """Raises Doubt if names and options do not settle it."""
    options, exposure = survey.options, survey.exposure or _named(survey, "exposure")
    if len(survey.counts) > 1 or survey.total:
        raise InputError("this model takes numbers, not a tally. Give --value-column.")
    counts = [*survey.counts, *_counts(survey)][:1]
    possible = [each for each in _possible(survey) if each not in (exposure, *counts)]
    values = survey.given or survey.arm_columns
    named = [each for each in possible if each.role is Role.FACE]
    if not values and options.layout in (Shape.COLUMNS, Shape.FACES):
        values = possible
    elif not values and len(named or possible) == 1:
        values = named or possible
    if not values:
        which = f"of {listed(map(str, possible))}" if possible else "column"
        raise Doubt(f"no name says which {which} holds the values.")
    for other in (
        [] if exposure or options.layout or options.as_is else _exposures(survey, values[0])
    ):
        if not survey.given or _PEOPLE.fullmatch(key(other.name)):
            raise Doubt(f"{other} could be what each of {values[0]} is a total over.")
    for other in _groups(survey):
        raise Doubt(f"{other} could tell dice apart, and their faults could cancel if pooled.")

    for other in () if counts or survey.given else survey.rest:
        if other not in values and other is not exposure and other.role is Role.COUNT:
            raise Doubt(f"{other} could say how often each of {values[0]} came.")

    shape = Shape.COLUMNS if survey.arm_columns else options.layout or Shape.ROWS
    if shape is Shape.ROWS and values[1:]:
        shape = Shape.FACES
    if exposure and shape is not Shape.ROWS:
        raise InputError("an exposure goes with one column of values.")
    return Layout(
        shape=shape,
        known=survey.faces,
        columns=survey.columns,
        faces=values,
        dice=[] if options.one_die else survey.dice,
        model=survey.model,
        one_die=options.one_die,
        arm=survey.arm,
        exposure=exposure,
        counts=dict.fromkeys(counts, ""),
        clock=[] if options.unordered or counts else survey.clock,
        unit=None if counts else survey.unit,
        decimal=_decimal(survey, [*values, *filter(None, [exposure])]),
    )


def candidates_of_numbers(survey: Survey) -> Iterator[dict[str, Any]]:
    apart: list[dict[str, Any]] = [{"die_column": [each.argument]} for each in _groups(survey)[:3]]
    for more in _of_the_values(survey):
        yield from (more | dice for dice in [*apart, {"one_die": bool(apart)}])


def _of_the_values(survey: Survey) -> Iterator[dict[str, Any]]:
    # What is measured takes more different values than what only describes a row.
    possible = survey.given or sorted(_possible(survey), key=lambda each: -len(each.distinct))
    marks = marks_that_fit(
        cell for each in (*possible, *survey.arm_columns) for cell in each.filled
    )
    for decimal in marks if marks[1:] else [None]:
        for column in possible[:12]:
            more = {"value_column": [column.argument], "decimal": decimal}
            counts = [
                each for each in survey.rest if each.role is Role.COUNT and each is not column
            ]
            if column.role is Role.COUNT and possible[1:]:
                continue
            yield from (
                more | {"count_column": [each.argument]}
                for each in counts[:1]
                if key(each.name) != "n"
            )
            exposures = [] if survey.exposure else _exposures(survey, column)
            yield from (more | {"exposure_column": each.argument} for each in exposures)
            is_needed = any(
                key(each.name) != "size" for each in exposures
            )  # That may be of a file.
            if not (is_needed or (possible[1:] and _sounds_exposed(column, survey))):
                yield more
        if survey.arm_columns:
            yield {"decimal": decimal}
        elif (
            possible[1:]
            and not (survey.given or survey.arm)
            and not any(map(_exposures, [survey] * 2, possible))
        ):
            yield {"layout": Shape.COLUMNS, "decimal": decimal}


def _possible(survey: Survey) -> list[Column]:
    numbers = [each for each in survey.free if each.holds(survey.faces)]
    rest = [each for each in numbers if each in survey.rest or each.role is Role.TOTAL]
    measured = [
        each
        for each in rest
        if not _IDENTIFIER.fullmatch(key(each.name))
        and each not in (*survey.clock, *_groups(survey))
    ]
    return measured or (numbers if len(survey.free) == 1 else [])


def _counts(survey: Survey) -> list[Column]:
    """Beside values, a count says how often each came. By itself it is the value."""
    named = [each for each in survey.free if key(each.name) in ("count", "frequency", "freq")]
    has_values = survey.given or any(each.role is Role.FACE for each in survey.free)
    return [each for each in named if has_values and each.distinct != {"1"}]


def _named(survey: Survey, name: str) -> Column | None:
    return next((each for each in survey.free if key(each.name) == name), None)


def _exposures(survey: Survey, values: Column) -> list[Column]:
    others = [each for each in survey.free if each is not values and each.holds(survey.faces)]
    if _A_MEAN.search(key(values.name)):
        return []
    if not values.could_count:
        others = [each for each in others if key(each.name) != "size"]
    return [each for each in others if _sounds_exposed(each, survey)]


def _sounds_exposed(column: Column, survey: Survey) -> bool:
    """Beside a user's id, a count of visits only describes that user."""
    is_of_people = _PEOPLE.fullmatch(key(column.name)) or (survey.arm and key(column.name) == "n")
    return bool((is_of_people and not survey.unit) or _EXPOSURE.fullmatch(key(column.name)))


def _groups(survey: Survey) -> list[Column]:
    """Columns that may name machines or the like. With arms, a group is only a part of them."""
    options = survey.options
    if survey.dice or survey.faces.models[0].arms or options.one_die or options.as_is:
        return []
    named = [each for each in survey.free if _OF_DICE.fullmatch(key(each.name))]
    words = [
        each for each in survey.free if each.role is Role.UNKNOWN and each.is_words(survey.faces)
    ]
    words = [
        each for each in words if None in map(answer_in, each.distinct) and not describes(each)
    ]
    return [each for each in (*named, *words) if all(each.cells) and each.has_groups]


def _decimal(survey: Survey, columns: list[Column]) -> Mark:
    if survey.options.decimal:
        return survey.options.decimal
    marks = marks_that_fit(cell for each in columns for cell in each.filled)
    if marks[1:]:
        raise Doubt(f"the commas in {columns[0]} could mark decimals or thousands.")
    return marks[0]
