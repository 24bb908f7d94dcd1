"""The values' check of a layout. `--layout` answers the doubts about its columns, and `--as-is`
those about its rows."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from deciban.errors import InputError, shown
from deciban.sources.files.cells import KnownFaces, folded, is_number, most, whole
from deciban.sources.files.layouts.columns import Column, Role, key, sides_in, sounds_counted
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.survey import Survey
from deciban.sources.files.layouts.units import describes
from deciban.sources.files.options import Doubt, Shape, Way
from deciban.words import listed

_NO = {"no", "n", "none", "normal", "false", "0"}
_SUBTOTAL = re.compile(r"\(?((sub|grand) ?)?(totals?|all|overall|sum|aggregated)\)?( \w+s)?")
_SCALED = re.compile(r"\b(k|thousands?|millions?|000 ?s?)$")


def check(layout: Layout, survey: Survey) -> None:
    """Raises the first Doubt. One that has no ways is about the columns."""
    options = survey.options
    for reason in _of_the_columns(layout, survey):
        raise Doubt(reason)
    is_shuffled = options.unordered or (layout.decimal and layout.counts)
    if not (layout.clock or options.in_order or is_shuffled):
        for column in (*layout.periods, *layout.ignored):
            _check_time(column, layout)
    if not options.as_is:
        _check_rows(layout)


def _check_time(column: Column, layout: Layout) -> None:
    """Rows that may be newest first would turn a fault into a recovery."""
    says_when = column.role is Role.TIME or key(column.name) == "date"
    if not (says_when and all(cells := column.cells) and len(column.distinct) > 1):
        return
    if most(map(is_number, cells)):
        runs_back = column.only_rises and (whole(cells[0]) or 0) > (whole(cells[-1]) or 0)
        is_unread = runs_back and column not in layout.periods
    else:
        is_unread = most(any(map(str.isdigit, cell)) for cell in cells)
    if is_unread:
        reason = (
            f"{column} says when, but {shown(cells[0])} is not a time that can be read, so the "
            "rows cannot be sorted. Write it as 2026-03-01 10:19."
        )
        raise Doubt(reason, [Way("only if the rows are oldest first", {"in_order": True})])


def _check_rows(layout: Layout) -> None:
    for column in layout.ignored:
        cells = sorted(column.distinct)
        sums = [cell for cell in cells if _SUBTOTAL.fullmatch(folded(cell))]
        if layout.shape is Shape.TALLY and 0 < len(sums) < len(cells):
            reason = f"the rows whose {column} is {shown(sums[0])} could be sums of the others."
            without = [f"{column.argument}!={each}" for each in sums]
            raise Doubt(reason, [Way("without those rows", {"where": without})])
        are_several = column.repeats and len(cells) > 1 and not most(map(is_number, cells))
        if layout.decimal and describes(column) and are_several:
            ways = [Way(f"only {shown(e)}", {"where": [f"{column.argument}={e}"]}) for e in cells]
            raise Doubt(f"by {column}, its rows measure different things.", ways[:8])
    for column in filter(None, (*layout.counts, layout.total)):
        if _SCALED.search(key(column.name)) and column.name not in layout.known:
            raise InputError(f"by its name, {column} is in thousands or more. Give whole counts.")


def _of_the_columns(layout: Layout, survey: Survey) -> Iterator[str]:
    if survey.options.layout is not None or layout.by_sides or layout.flag or layout.decimal:
        return
    if layout.shape is Shape.TALLY:
        yield from _of_a_tally(layout, survey)
        return
    yield from _of_counts(layout, survey)
    if not survey.given:
        yield from _of_the_faces(layout, survey)
    if len(survey.given) < 2:
        yield from _of_kinds(layout, survey.faces)
    if layout.dice and not survey.options.die_column:
        yield from _of_the_dice(layout, survey)


def refuse_marks(survey: Survey) -> None:
    """Strokes beside a list of faces are counts, which would be lost."""
    if any(each.lists(survey.faces, survey.dice) for each in survey.free):
        for column in survey.free:
            if column.is_marks and not column.holds(survey.faces):
                raise InputError(f"{column} holds tally marks. Write each count in digits.")


def are_sorted(columns: Sequence[Column], faces: KnownFaces) -> bool:
    """Whether each row is in order of size, as a lottery's is. Its columns are then no dice."""
    rows = zip(*([whole(cell) for cell in each.cells] for each in columns[:8]), strict=True)
    full = [[number or 0 for number in row] for row in rows if None not in row]
    steps = [after - before for row in full for before, after in pairwise(row) if after != before]
    thrown = all(each.holds_only(faces) for each in columns[:8])
    return thrown and len(steps) >= 12 and (min(steps) > 0 or max(steps) < 0)


def is_tallied(face: Column, survey: Survey) -> bool:
    """Whether a column gives each face once: for each die, or each day, or the like."""
    periods = [[each] for each in survey.free[:20] if each is not face and each.repeats]
    periods = [
        by
        for by in periods
        if len(face.filled) >= min(6, 2 * survey.faces.size) and not sounds_counted(by[0].name)
    ]
    return any(
        face.lists(survey.faces, [*survey.dice, *filter(None, [survey.arm]), *by])
        for by in [[], *periods]
    )


def other_kinds(column: Column, faces: KnownFaces) -> list[str]:
    """Its cells that speak of other dice than the model's."""
    if column.role is Role.SIDES:
        return sorted(cell for cell in column.distinct if whole(cell) != faces.size)
    if column.role is Role.ADVANTAGE:
        return sorted(cell for cell in column.distinct if folded(cell) not in _NO)
    if {"d0", "d1"} & set(map(folded, column.formulas)):  # These are ids.
        return []
    plain = {faces.models[0].name.casefold(), f"d{faces.size}", f"1d{faces.size}"}
    named = column.distinct if column.role in (Role.DIE, Role.LABEL) else ()
    others = {cell for cell in named if sides_in(cell) not in (None, faces.size)}
    return sorted(cell for cell in {*column.formulas, *others} if cell.casefold() not in plain)


def _of_a_tally(layout: Layout, survey: Survey) -> Iterator[str]:
    first, faces = next(iter(layout.counts)), survey.faces
    if survey.options.count_column:
        return
    rows = [[whole(cell) or 0 for cell in each.cells] for each in layout.counts]
    is_sum = all(2 * each[-1] == sum(each) for each in rows) and sum(e[-1] for e in rows) > 9
    if is_sum and len(rows) > 1 and len(first.cells) > 2:
        raise InputError("the last row is the sum of the others. Call it Total, or remove it.")
    if not layout.faces and all(
        whole(c.name) is not None and c.holds_only(faces) for c in layout.counts
    ):
        yield "the cells under the faces could be counts, or throws."
    for face in layout.faces:
        if len(first.cells) > 1 and face.holds(faces) and not is_tallied(face, survey):
            yield f"{first} sounds like counts, yet {face} has a face twice."


def _of_counts(layout: Layout, survey: Survey) -> Iterator[str]:
    if layout.shape is not Shape.ROWS:
        return
    [face], faces = layout.faces, survey.faces
    if not survey.given and layout.ignored and sounds_counted(face.name):
        yield f"by its name, {face} holds counts."
    for other in layout.ignored:
        if other.distinct == {"1"} or not other.could_count or other.role is Role.DERIVED:
            continue
        numbers_rows = survey.numbers_rows(other)
        if sounds_counted(other.name) and not (numbers_rows and face.repeats):
            yield f"by its name, {other} holds counts."
        elif not numbers_rows:
            could = other.role in (Role.UNKNOWN, Role.TOTAL, Role.NUMBERING)
            if could and not survey.given[1:] and is_tallied(face, survey):
                yield f"{face} has no face twice, so {other} could hold counts."
        elif not survey.given and face.could_count and other.holds_only(faces):
            gaps = max(whole(cell) or 0 for cell in other.filled) > len(other.filled)
            plain = face.role in (Role.FACE, Role.DIE) and not key(face.name).endswith(
                ("s", "rolled")
            )
            enough = (
                len(other.distinct) == faces.size if plain else 2 * len(other.filled) > faces.size
            )
            if other.lists(faces, layout.dice) and (enough or (gaps and not plain)):
                yield f"{other} has no face twice, so {face} could hold counts."


def _of_the_faces(layout: Layout, survey: Survey) -> Iterator[str]:
    face, faces = layout.faces[0], survey.faces
    if layout.shape is Shape.COLUMNS and are_sorted(layout.faces, faces):
        yield "each row is in order of size, so its columns are not dice."
    if (
        layout.shape is Shape.ROWS
        and not face.holds(faces)
        and most(map(faces.are_in, face.filled))
    ):
        yield f"the cells of {face} hold several faces."
    if (
        layout.open_ended
        and len(survey.sizes) > 2
        and (layout.dice or layout.faces)[0].counts_up(())
    ):
        yield "the lines may be numbered."
    for other in survey.rest if layout.shape is Shape.ROWS and len(face.filled) > 9 else ():
        is_rival = other is not face and other.holds_only(faces)
        if is_rival and other.faces_shown(faces) >= max(face.faces_shown(faces), 2):
            yield f"{other} looks as much like throws as {face} does."
    unnamed = face.role not in (Role.FACE, Role.THROW)
    for other in layout.ignored if unnamed else ():
        if other.role is Role.TOTAL and other.holds_only(faces):
            yield f"{other} could hold the faces of {faces.models[0].name}."
    for each in layout.faces if faces.size > 3 and face.role is Role.ONE_DIE else ():
        if each.distinct == {"0", "1"} and each.is_narrow(faces):
            yield f"{each} holds only 0 and 1, as a flag does."


def _of_kinds(layout: Layout, faces: KnownFaces) -> Iterator[str]:
    if layout.model:
        return
    model = faces.models[0].name
    for column in (*layout.ignored, *layout.dice):
        if kinds := other_kinds(column, faces):
            yield f"{column} has {listed(map(shown, kinds), 3)}, so not every row is a {model}."
    names = [each.name for each in layout.faces]
    for name in () if "d 1" in map(key, names) else names:
        if sides_in(name) not in (None, faces.size) and key(name) != key(model):
            yield f"by its name, {shown(name)} is not a {model}."


def _of_the_dice(layout: Layout, survey: Survey) -> Iterator[str]:
    [label], one_each = layout.dice, layout.shape is Shape.ROWS
    if label.role is Role.DIE:
        return
    if key(label.name) == "id":
        yield f"{label} repeats, so it could name dice."
    if one_each and label.decides(layout.faces[0]):
        yield f"each {label} always has the same face, so it is hardly a die."
    if one_each and len(label.cells) > 3 and not label.repeats:
        yield f"{label} would give each die one throw."
