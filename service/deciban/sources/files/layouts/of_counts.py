"""The readings of a table as a tally."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from deciban.errors import InputError
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.layouts.layout import MOST_NAMED, Layout
from deciban.sources.files.layouts.names import (
    ASIDE,
    THROWN,
    Hint,
    Role,
    face_meant_by,
    key,
    sides_in,
    sounds_counted,
)
from deciban.sources.files.layouts.survey import Survey
from deciban.sources.files.numbers import whole
from deciban.sources.files.options import Shape
from deciban.words import listed

_STROKES = re.compile(r"(?i)([|/\\ilx*#])(\1|[ /])*|1+")
_PLURAL = re.compile(r"(?i)([^s]s|rolled)$")
_NO_COUNTS = {*ASIDE, Role.DERIVED} - {Role.TOTAL}


def readings(survey: Survey) -> tuple[list[Layout], bool]:
    """With whether it could hold single throws instead."""
    layout, known = survey.layout, survey.known
    if survey.options.layout not in (None, Shape.TALLY) or layout.by_sides:
        return [], True
    for column in (each for each in survey.columns[:20] if each.role is not Role.DIE):
        are_strokes = all(map(_STROKES.fullmatch, column.distinct)) and not column.holds_faces
        is_long = any(len(cell) > 2 for cell in column.distinct)
        if are_strokes and is_long and any(each.lists_faces() for each in survey.free):
            raise InputError(f"{column} holds tally marks. Write each count in digits.")
    if layout.counts and not layout.faces and all(map(known.__contains__, layout.counts.values())):
        if known.size - len(set(map(known.place, layout.counts.values()))) != bool(layout.total):
            raise InputError("give a --count-column for each face; or all but one, and a total.")
        return [_of(survey, [], layout.counts)], False
    if layout.total:
        raise InputError("say which face is counted, as in --count-column H=heads.")
    if not (layout.counts or layout.faces):
        if across := survey.faces_in_header():
            counts = {each: each.name for each in (*across, *_strangers(survey, across))}
            could_be_throws = all(c.name.isdigit() and c.holds_only_faces for c in across)
            doubt = "the cells under the faces could be counts, or throws."
            return [_of(survey, [], counts, doubt if could_be_throws else "")], could_be_throws
        if parts := _parts_of_totals(survey):
            # A column of 0 and 1 under a name such as `converted` may flag single throws.
            return parts, any(_is_a_flag(part) for each in parts for part in each.counts)
        if both := _both_faces(survey):
            return [_of(survey, [], both | {c: c.name for c in _strangers(survey, [*both])})], False
    return _beside_their_faces(survey)


def _both_faces(survey: Survey) -> dict[Column, str]:
    """Under names such as `passed` and `failed`."""
    numbers = [c for c in survey.rest[:50] if c.could_count and not c.is_answers]
    faces = {each: face for each in numbers if (face := face_meant_by(each.name, survey.known))}
    are_plain = all(" " not in key(each.name) for each in faces)
    has_throws = any(each.holds_faces and not each.could_count for each in survey.rest)
    are_both = len(faces) == len(set(faces.values())) == 2
    return faces if are_both and are_plain and not has_throws else {}


def _strangers(survey: Survey, counts: list[Column]) -> list[Column]:
    """Further columns of counts are of faces that the model lacks. To drop them would bias it."""
    rows = zip(*(each.cells for each in counts), strict=True)
    sums = [sum(whole(cell) or 0 for cell in row) for row in rows]
    others = [c for c in survey.rest if c not in counts and c.name and c.role is Role.UNKNOWN]
    others = [c for c in others if c.could_count and sums != list(map(whole, c.cells))]
    others = [c for c in others if not (c.is_period or Hint.OUT_OF.fits(c.name) or c.counts_up())]
    return others if max(sums) > 1 else []  # Or else it has a throw a row, and more about it.


def _parts_of_totals(survey: Survey) -> list[Layout]:
    """Only a column's name may say which face it counts."""
    known, found = survey.known, []
    numbers = [c for c in survey.free[:50] if c.could_count and c.role is not Role.DERIVED]
    faces = {each: face for each in numbers if (face := face_meant_by(each.name, known))}
    totals = [c for c in numbers if Hint.OUT_OF.fits(c.name) or c.role is Role.COUNT]
    totals = [c for c in totals if not (c in faces or c.holds_faces or _is_of_an_arm(c))]
    totals.sort(key=lambda each: sum(whole(cell) or 0 for cell in each.filled))
    parts = [each for each in faces if not (each.flag and survey.layout.unit)]
    parts = [each for each in parts if not (_is_a_flag(each) and _is_tallied(each, survey))]
    exact = [each for each in parts if key(each.name).removesuffix("s") in known]
    if len(parts) == 1 and _is_a_form_of(faces[parts[0]], parts[0].name):
        exact = parts
    for part, total in product(exact[:1] or parts, totals):
        is_sure = exact and not (_is_a_flag(part) or survey.layout.unit)
        doubt = "" if is_sure else f"{part} could count one face, out of {total}."
        if totals[1:]:
            doubt = f"{part} could be out of any of {listed(map(str, totals))}."
        found.append(_of(survey, [], {part: faces[part]}, doubt, total))
    return found


def _is_a_form_of(face: str, name: str) -> bool:
    """As `conversions` is of `converted`."""
    return " " not in key(name) and key(name).startswith(key(face)[:6])


def _is_a_flag(column: Column) -> bool:
    """One with a name such as `errors` only happens to have no more than 1."""
    return bool(column.flag) and not _PLURAL.search(column.name)


def _is_of_an_arm(column: Column) -> bool:
    return Hint.ARM.fits(key(column.name).partition(" ")[0])


def _beside_their_faces(survey: Survey) -> tuple[list[Layout], bool]:
    layout, found, could_be_throws = survey.layout, [], not survey.layout.counts
    size, others = survey.known.size, [each for each in survey.free[:20] if not each.is_period]
    listing = [c for c in others if c.holds_faces and not sounds_counted(c.name)]
    listing = [c for c in listing if c.role not in (Role.ASIDE, Role.DERIVED)]
    tallied = [each for each in layout.faces or listing if _is_tallied(each, survey)]
    listing = tallied or listing or [each for each in others if each.role in THROWN]
    named = [each for each in listing if each.role in THROWN or each.flag or not each.could_count]
    for face in layout.faces[:1] or named or listing:
        counts = [*layout.counts] or _could_count(face, survey, is_tallied=face in tallied)
        for count in [] if layout.counts else counts[:3]:
            # All the faces, beside numbers that are none, can hardly be anything else.
            has_all = face.faces_shown == size or len(face.filled) >= 4 * size
            is_plain = face in tallied and has_all and not count.holds_faces
            is_named = sounds_counted(count.name) and (face.flag or not face.could_count)
            is_bare = is_plain and not survey.header and len(survey.free) == 2
            if face not in tallied and face.holds_faces and len(face.cells) > 1:
                doubt = f"{count} sounds like counts, yet {face} has a face twice."
            elif survey.numbers_rows(count):
                doubt = f"{count} sounds like counts, yet it could number the rows."
            elif count.role is Role.COUNT or is_named or is_bare:
                doubt = ""
            else:
                doubt = f"{face} has no face twice, so {count} could hold counts."
            found.append(_of(survey, [face], {count: ""}, doubt))
            could_be_throws &= bool(doubt) and not is_plain
        counts = [each for each in counts if layout.counts or each.role is not Role.TOTAL]
        if layout.counts or 1 < len(counts) <= MOST_NAMED:
            place = 0 if all(each.role is Role.ONE_DIE for each in counts) else len(found)
            found.insert(place, _of(survey, [face], dict.fromkeys(counts, "")))
    return found, could_be_throws


def _could_count(face: Column, survey: Survey, *, is_tallied: bool) -> list[Column]:
    others = [each for each in survey.free if each is not face and each.distinct != {"1"}]
    numbers = [c for c in others if c.could_count or (c.role is Role.COUNT and not c.is_words)]
    numbers = [c for c in numbers if c.role not in _NO_COUNTS]
    counted = [each for each in numbers if sounds_counted(each.name)]
    counted = [] if survey.layout.unit and not is_tallied else counted  # They describe each user.
    counted = [each for each in counted if not (survey.numbers_rows(each) and face.repeats)]
    if counted or not is_tallied or sides_in(face.name) not in (None, survey.known.size):
        return [each for each in counted if each.role is Role.COUNT] or counted
    numbers = [each for each in numbers if not (each.only_rises or each.is_period)]
    numbers = [each for each in numbers if not survey.numbers_rows(each)]
    if not numbers and face.repeats and face.faces_shown == survey.known.size:
        # pandas gives counts the name of the column that it has counted.
        ids = [c for c in (*others, survey.layout.unit) if c and key(c.name).endswith(" id")]
        return [each for each in ids if each.could_count and not each.counts_up()]
    if survey.numbers_rows(face):  # Then a few rows of throws would look like a tally too.
        is_named = any(
            c.role in (Role.FACE, Role.DIE) and not _PLURAL.search(c.name) for c in numbers
        )
        least = survey.known.size if is_named else survey.known.size // 2 + 1
        has_gaps = max(whole(cell) or 0 for cell in face.filled) > len(face.filled)
        is_enough = face.faces_shown >= least or (has_gaps and not is_named)
        return numbers if is_enough and face.holds_only_faces else []
    return numbers if len(numbers) <= MOST_NAMED else []  # Among many, one is tallied by chance.


def _is_tallied(face: Column, survey: Survey) -> bool:
    """Whether a column gives each face once: for each die, or each day, or the like."""
    own = [*survey.layout.dice, *filter(None, [survey.layout.arm])]
    periods = [c for c in survey.free[:20] if c.repeats and not sounds_counted(c.name)]
    half = len(face.filled) * 2 / survey.known.size  # Its groups would list half of the faces.
    periods = [each for each in periods if each.is_period or len(each.distinct) <= half]
    periods = periods if len(face.filled) >= min(6, 2 * survey.known.size) else []
    groupings = [[], *([each] for each in periods)]
    labels = [each for each in periods if each.is_period or each.is_words]
    if labels[1:] and len(face.grouped(*own, *labels)) <= half:
        groupings.append(labels)
    return any(face.lists_faces(*own, *each) for each in groupings)


def _of(
    survey: Survey,
    faces: Sequence[Column],
    counts: Mapping[Column, str],
    doubt: str = "",
    total: Column | None = None,
) -> Layout:
    if survey.options.unit_column:
        raise InputError("--unit-column is for a table with a throw a row, and this is a tally.")
    layout = replace(survey.layout, shape=Shape.TALLY, faces=faces, counts=counts, doubt=doubt)
    layout = replace(layout, total=total or layout.total, unit=None)
    periods = [each for each in layout.ignored if all(each.cells) and each.is_period]
    periods = [each for each in periods if not (layout.clock and each.is_moments)]
    return replace(layout, periods=[] if survey.options.unordered else periods)
