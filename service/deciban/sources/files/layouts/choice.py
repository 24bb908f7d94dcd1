"""Names and options choose a table's layout. Values only check it.

Values that chose it would let the data under test pick its own reading, and a wrong reading is
nearly always "loaded".
"""

from collections.abc import Sequence
from dataclasses import replace

from deciban.errors import InputError
from deciban.sources.files.cells import most, whole
from deciban.sources.files.layouts.columns import Column, Role, key, sides_in, sounds_counted
from deciban.sources.files.layouts.doubts import is_tallied
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.survey import ASIDE, LONG_LINE, THROWN, Survey
from deciban.sources.files.layouts.totals import flags_in, is_total, parts_of_totals
from deciban.sources.files.options import Doubt, Shape
from deciban.words import listed


def layout_of(survey: Survey) -> Layout:
    """Raises Doubt if names and options do not settle it."""
    shape = survey.options.layout
    if survey.by_sides:
        return _throws(survey, [each for each in survey.free if sides_in(each.name)], Shape.COLUMNS)
    if shape in (None, Shape.TALLY) and (tally := _tally(survey)):
        return tally
    if shape is Shape.TALLY:
        raise Doubt("it is not clear which columns hold the tally.")
    if len(flags := flags_in(survey)) == 1:
        [(column, face)] = flags.items()
        return replace(_throws(survey, [column], Shape.ROWS), flag=face)
    if survey.given:
        return _throws(survey, survey.given, shape)
    if survey.arm_columns:
        return _throws(survey, survey.arm_columns, Shape.COLUMNS)
    if not survey.headed and (shape is Shape.FACES or (shape is None and _runs_along(survey))):
        return _along(survey)
    possible = [each for each in survey.rest if not each.is_words(survey.faces)]
    if shape is None:
        return _by_names(survey, possible)
    if shape is Shape.ROWS:
        possible = [each for each in possible if each.role in THROWN] or possible or survey.free
        if len(possible) > 1:
            raise _rivals(possible)
    if not possible:
        raise Doubt("no column holds faces.")
    return _throws(survey, possible, shape)


# Single throws.


def _by_names(survey: Survey, possible: list[Column]) -> Layout:
    named = [each for each in possible if each.role in THROWN]
    dice = [each for each in possible if each.role is Role.ONE_DIE]
    if len(named) == 1 and not dice:
        return _throws(survey, named)
    if len(dice) > 1 and not any(_could_be_a_die(survey, each) for each in {*possible} - {*dice}):
        return _throws(survey, dice, Shape.COLUMNS)
    few = [each for each in survey.free if each.role is Role.THROW and len(each.filled) < 8]
    if len(only := survey.rest or few or survey.free) == 1:
        return _throws(survey, only)
    if len(dice) == len(possible) == 1:
        return _throws(survey, dice)
    raise _rivals([*named, *dice] if len(named) + len(dice) > 1 else possible)


def _could_be_a_die(survey: Survey, column: Column) -> bool:
    """Or else counts. Beside named dice, neither a flag nor a number such as 1024 could."""
    is_flag = column.distinct <= {"0", "1"} and survey.faces.size > 2 and len(column.filled) > 19
    is_named = column.role is not Role.UNKNOWN or sounds_counted(column.name)
    return is_named or (any(map(survey.faces.are_in, column.distinct)) and not is_flag)


def _rivals(columns: Sequence[Column]) -> Doubt:
    if len(columns) < 2:
        return Doubt("no name says which column holds the throws.")
    return Doubt(f"no name says which of {listed(map(str, columns))} holds the throws.")


def _runs_along(survey: Survey) -> bool:
    """Whether the lengths of the lines show that these are not columns."""
    sizes, different = survey.sizes, len(set(survey.sizes))
    if len(survey.rest) < 2 or survey.width - survey.free[0].place < 2:
        return False
    if survey.dice:
        return survey.free[0].place == 1 and (survey.labelled or different > 1 or survey.width > 4)
    is_uneven = different > 2 and sorted(sizes) not in (sizes, sizes[::-1])
    return is_uneven or len(sizes) == different < 3


def _along(survey: Survey) -> Layout:
    """All that follows a line's label must be faces."""
    if not survey.rest:
        raise Doubt("no column holds faces.")
    thrown = [each for each in survey.free if each.place >= survey.rest[0].place]
    return _throws(survey, thrown, Shape.FACES)


def _throws(survey: Survey, thrown: list[Column], shape: Shape | None = None) -> Layout:
    """Unless the shape says otherwise, the columns are one die's throws."""
    options = survey.options
    cells = [cell for each in thrown[:LONG_LINE] for cell in each.filled]
    are_runs = False
    if cells and options.layout in (None, Shape.FACES) and not survey.by_sides:
        shortest = 2 if options.layout else 4
        are_runs = not most(not survey.faces.is_run(cell, shortest) for cell in cells)
    if shape in (None, Shape.ROWS):
        shape = Shape.FACES if are_runs or len(thrown) > 1 else Shape.ROWS
    reaches_the_end = not (survey.given or survey.headed) and thrown[-1] is survey.columns[-1]
    return Layout(
        shape=shape,
        known=survey.faces,
        columns=survey.columns,
        faces=thrown,
        dice=[] if options.one_die else survey.dice,
        model=survey.model,
        unseparated=shape is Shape.FACES and are_runs,
        open_ended=shape is Shape.FACES and reaches_the_end,
        one_die=options.one_die,
        arm=survey.arm,
        clock=[] if options.unordered else [each for each in survey.clock if each not in thrown],
        unit=survey.unit,
        by_sides=survey.by_sides,
    )


# Tallies.


def _tally(survey: Survey) -> Layout | None:
    faces = survey.faces
    counts = survey.counts or ({} if survey.given else survey.faces_in_header())
    if counts and not survey.given and all(face in faces for face in counts.values()):
        uncounted = faces.size - len(set(map(faces.place, counts.values())))
        if uncounted != (1 if survey.total else 0):
            raise InputError("give a --count-column for each face; or all but one, and a total.")
        return _tallied(
            survey, [], counts if survey.counts else counts | _strangers(survey, counts)
        )
    if survey.total:
        raise InputError("say which face is counted, as in --count-column H=heads.")

    parts = [] if counts or survey.given else list(parts_of_totals(survey))
    for part, face, total in parts:
        if faces.place(key(part.name).removesuffix("s")) is None:
            continue
        if len(totals := [str(each) for own, _, each in parts if own is part]) > 1:
            raise Doubt(f"{part} could be out of any of {listed(totals)}.")
        return replace(_tallied(survey, [], {part: face}), total=total)
    if parts and not any(each.holds(faces) for each in survey.free):
        raise Doubt(f"{parts[0][0]} could count one face, out of {parts[0][2]}.")
    counting = list(counts) or _named_as_counts(survey)
    if counting:
        listing = _listing_faces(survey, counting)
        if counts and len(listing) > 1:
            listing = [each for each in listing if each.holds(faces)]
    else:
        listing, counting = _tally_without_names(survey)
    if counting and len(listing) != 1:
        raise Doubt(f"no name says which faces {counting[0]} counts.")
    return _tallied(survey, listing, dict.fromkeys(counting, "")) if counting else None


def _strangers(survey: Survey, counts: dict[Column, str]) -> dict[Column, str]:
    """Further columns of counts are of faces that the model lacks. To drop them would bias it."""
    sums = [
        sum(whole(cell) or 0 for cell in row)
        for row in zip(*(c.cells for c in counts), strict=True)
    ]
    if max(sums) <= 1:  # A throw a row, whose other columns say more about it.
        return {}
    others = [each for each in survey.rest if each not in counts and each.name and each.could_count]
    return {
        each: each.name
        for each in others
        if each.role is Role.UNKNOWN
        and not (each.is_period or is_total(each.name) or each.counts_up(()))
        and sums != list(map(whole, each.cells))
    }


def _named_as_counts(survey: Survey) -> list[Column]:
    named = [each for each in survey.rest if each.role is Role.COUNT]
    in_words = [each for each in survey.rest if each.holds(survey.faces) and not each.could_count]
    if not named and in_words and is_tallied(in_words[0], survey):
        named = [each for each in survey.rest if sounds_counted(each.name)]
    named = [each for each in named if not each.is_words(survey.faces)]
    named = [each for each in named if each.could_count or not each.filled] or named
    if len(named) > 1:
        raise Doubt(f"{listed(map(str, named))} could each hold counts.")
    return named


def _listing_faces(survey: Survey, counting: list[Column]) -> list[Column]:
    others = [each for each in survey.free if each not in counting and not each.is_period]
    named = [each for each in others if each.role in THROWN]
    others = [each for each in others if each.role not in (*ASIDE, Role.DERIVED)]
    in_words = [each for each in others if each.holds(survey.faces) and not each.could_count]
    return survey.given or named or in_words or others


def _tally_without_names(survey: Survey) -> tuple[list[Column], list[Column]]:
    """The column of faces, and those of counts; or none."""
    faces, is_asked = survey.faces, survey.options.layout is Shape.TALLY
    if not is_asked and (survey.headed or len(survey.free) != 2):
        return [], []
    lists = [each for each in survey.free if not each.is_period and each.lists(faces, survey.dice)]
    listing = survey.given or lists[:1]
    numbers = [each for each in survey.rest if each.could_count or not each.filled]
    counting = [each for each in numbers if each not in listing]
    # Only all the faces, beside numbers that are none, can be nothing else.
    has_all = bool(listing) and len(listing[0].distinct) == faces.size
    is_sure = has_all and not any(each.holds(faces) for each in counting)
    return (listing, counting) if is_asked or is_sure else ([], [])


def _tallied(survey: Survey, faces: list[Column], counts: dict[Column, str]) -> Layout:
    options = survey.options
    others = [each for each in survey.free if each not in (*faces, *counts, survey.total)]
    periods = [each for each in others if all(each.cells) and each.is_period]
    periods = [
        *survey.clock,
        *(
            each
            for each in periods
            if each not in survey.clock and not (survey.clock and each.is_moments)
        ),
    ]
    if options.unit_column:
        raise InputError("--unit-column is for a table with a throw a row, and this is a tally.")
    return Layout(
        shape=Shape.TALLY,
        known=survey.faces,
        columns=survey.columns,
        faces=faces,
        dice=[] if options.one_die else survey.dice,
        model=survey.model,
        counts=counts,
        total=survey.total,
        one_die=options.one_die,
        arm=survey.arm,
        periods=[] if options.unordered else periods,
        clock=[] if options.unordered else survey.clock,
        sources=[each for each in survey.sources if each not in survey.dice],
    )
