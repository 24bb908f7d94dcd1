"""The readings of a table as single throws."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from deciban.sources.files.cells import most
from deciban.sources.files.layouts.columns import Column, are_sorted
from deciban.sources.files.layouts.layout import MOST_NAMED, Layout
from deciban.sources.files.layouts.names import (
    THROWN,
    Hint,
    Role,
    key,
    sides_in,
    sounds_counted,
)
from deciban.sources.files.layouts.survey import LONG_LINE, Survey
from deciban.sources.files.options import Shape

UNNAMED = "no name says which column holds the throws."


def readings(survey: Survey) -> Iterator[Layout]:
    layout, shape = survey.layout, survey.options.layout
    possible = [each for each in survey.rest if not each.is_words]
    if layout.by_sides:
        yield _of(survey, [each for each in survey.columns if sides_in(each.name)], Shape.COLUMNS)
    elif layout.faces:
        yield _of(survey, layout.faces, shape or layout.shape)
    elif not survey.header and survey.rest and (shape is Shape.FACES or _runs_along(survey)):
        yield _along(survey)
    elif shape in (Shape.COLUMNS, Shape.FACES) and possible:
        yield _of(survey, possible, shape)
    else:
        yield from _by_names(survey, possible)


def _by_names(survey: Survey, possible: list[Column]) -> Iterator[Layout]:
    named = [each for each in possible if each.role in (*THROWN, Role.ONE_DIE)]
    holding = [each for each in possible if each.holds_faces]
    statuses = [each for each in holding if each.is_statuses]
    holding = [c for c in holding if not (c in statuses or _is_a_side_flag(c))] or statuses
    if not named and len(holding) == 1 and holding[0].flag:
        named = holding
    few = [each for each in survey.free if each.role is Role.THROW and len(each.filled) < 8]
    if len(only := survey.rest or few or survey.free) == 1:
        named = only
    faults = {each: reason for each in named if (reason := _against(each, survey))}
    thrown = [each for each in survey.free if each in named or _is_a_rival(each, named, survey)]
    thrown = [each for each in thrown if each not in faults]
    doubt = next(iter(faults.values()), "" if thrown == named and not thrown[1:] else UNNAMED)

    dice = [each for each in thrown if each.role is Role.ONE_DIE]
    if dice[1:] and not are_sorted(dice):
        is_sure = dice == thrown == named and not any(each.other_kinds for each in survey.free)
        yield _of(survey, dice, Shape.COLUMNS, "" if is_sure else doubt)
        if is_sure:
            return
    if {each.role for each in thrown} == {Role.THROW, Role.FACE} and are_sorted(thrown):
        thrown = [each for each in thrown if each.role is Role.THROW]  # Something was added to it.
    packed = [c for c in thrown if c.is_packed and _of(survey, [c]).shape is Shape.ROWS]
    for column in packed:
        yield _of(survey, [column], Shape.FACES, f"the cells of {column} hold several faces.")
    thrown = [each for each in thrown if each not in packed]

    # What stands beside named dice under another known name is worked out from them.
    together = [c for c in thrown if c.role in (Role.ONE_DIE, Role.UNKNOWN) or not dice]
    together = [each for each in together if not each.is_narrow]
    if together[1:] and not are_sorted(together):
        yield _of(survey, together, Shape.COLUMNS, doubt)
    whole = [each for each in together if each.faces_shown == survey.known.size]
    if 1 < len(whole) < len(together) <= MOST_NAMED:  # The others may be a station's number.
        yield _of(survey, whole, Shape.COLUMNS, doubt)
    if together[1:] and not survey.header:
        yield _along(survey, doubt)
    if together[1:] and not survey.layout.arm:  # Beside arms, they are different things.
        yield _of(survey, together, Shape.FACES, doubt)
    if len(thrown) <= MOST_NAMED and not are_sorted(thrown):
        alone = [each for each in thrown if each not in dice or not dice[1:]]
        for column in sorted(alone, key=lambda each: (each.is_narrow, each not in named)):
            yield _of(survey, [column], Shape.ROWS, doubt)


def _is_a_rival(column: Column, named: list[Column], survey: Survey) -> bool:
    """Whether it could hold throws, though its name does not say so."""
    fullest = max(len(each.filled) for each in survey.free[:LONG_LINE])
    if 3 * len(column.filled) <= fullest and not named:  # It is a summary.
        return False
    if column.is_statuses and named:
        return False
    if any(each.role in (Role.FACE, Role.THROW) for each in named):
        is_as_wide = column.faces_shown >= max(2, *(each.faces_shown for each in named))
        return fullest > 9 and is_as_wide and column.holds_only_faces and column in survey.rest
    if _is_a_side_flag(column) and any(Hint.STATUS.fits(each.name) for each in survey.free):
        return False
    if column.role is Role.TOTAL:
        return column.holds_only_faces
    is_thrown = (column.holds_faces and not column.is_narrow) or column.is_packed
    return is_thrown and column in survey.rest and not sounds_counted(column.name)


def _is_a_side_flag(column: Column) -> bool:
    """Such as `cache_ok`, which may say nothing of the throw itself."""
    if column.flag is None or column.is_statuses:
        return False
    return key(column.flag.face) != key(column.name) and not Hint.FLAG.fits(column.name)


def _against(column: Column, survey: Survey) -> str:
    """Why a column that is named as throws may be none of this model."""
    known = survey.known
    is_own = sides_in(column.name) in (None, known.size) or survey.are_numbered
    if not (is_own or key(column.name) == key(known.model.name)):
        return f"by its name, {column} is not a {known.model.name}."
    if column.role is Role.ONE_DIE and column.distinct == {"0", "1"} and column.is_narrow:
        return f"{column} holds only 0 and 1, as a flag does."
    if column.role is Role.COUNT or (sounds_counted(column.name) and survey.free[1:]):
        return f"by its name, {column} holds counts."
    return ""


def _runs_along(survey: Survey) -> bool:
    """Whether the lengths of the lines show that these are not columns."""
    sizes, different, first = survey.sizes, len(set(survey.sizes)), survey.free[0]
    is_numbered = len(sizes) > 2 and survey.columns[0].counts_up()
    is_short = len(survey.rest) < 2 or survey.width - first.place < 2
    if survey.options.layout or is_numbered or is_short:
        return False
    if survey.labelled:
        return survey.rest[0].place == 1
    if survey.layout.dice:
        return first.place == 1 and (different > 1 or survey.width > 4)
    is_uneven = different > 2 and sorted(sizes) not in (sizes, sizes[::-1])
    return is_uneven or len(sizes) == different < 3


def _along(survey: Survey, doubt: str = "") -> Layout:
    """All that follows a line's label must be faces."""
    thrown = [each for each in survey.free if each.place >= survey.rest[0].place]
    layout = _of(survey, thrown, Shape.FACES, doubt)
    return replace(layout, open_ended=thrown[-1] is survey.columns[-1])


def _of(
    survey: Survey, thrown: Sequence[Column], shape: Shape = Shape.ROWS, doubt: str = ""
) -> Layout:
    """Unless the shape says otherwise, the columns are one die's throws."""
    asked = survey.options.layout
    cells = [cell for each in thrown[:LONG_LINE] for cell in each.filled]
    are_runs = bool(cells) and asked in (None, Shape.FACES) and shape is not Shape.COLUMNS
    are_runs &= not most(not survey.known.is_run(cell, 2 if asked else 4) for cell in cells)
    return replace(
        survey.layout,
        shape=Shape.FACES if shape is Shape.ROWS and (are_runs or thrown[1:]) else shape,
        faces=thrown,
        clock=[each for each in survey.layout.clock if each not in thrown],
        unseparated=are_runs,
        open_ended=are_runs and len(survey.columns) == 1 and not survey.header,
        doubt=doubt,
    )
