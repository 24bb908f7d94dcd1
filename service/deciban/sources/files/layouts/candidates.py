"""The readings that a doubtful table might have, as the options that would choose each."""

from collections.abc import Iterator, Sequence
from typing import Any

from deciban.sources.files.cells import most
from deciban.sources.files.layouts.columns import Column, Role, key, sides_in, sounds_counted
from deciban.sources.files.layouts.doubts import (
    are_sorted,
    is_tallied,
    other_kinds,
)
from deciban.sources.files.layouts.survey import Survey
from deciban.sources.files.layouts.totals import parts_of_totals
from deciban.sources.files.options import Shape

MOST_COLUMNS = 12

More = dict[str, Any]
Candidate = tuple[More, Sequence[Column]]
"""Further options, and the columns that they use."""


def candidates(survey: Survey) -> Iterator[More]:
    """Likeliest first. Those that would clearly give a wrong answer are left out."""
    faces, free = survey.faces, survey.free
    kinds = [
        each for each in (*free, *survey.dice) if other_kinds(each, faces) and not survey.model
    ]
    for column in (each for each in kinds if all(map(survey.knows, each.distinct))):
        dice = [each.argument for each in survey.dice if each is not column] + [column.argument]
        sets = [each for each in free if each.role is Role.UNKNOWN and each is not column]
        sets = [each for each in sets if each.repeats and each.is_words(faces)]
        for first in (*([each.argument] for each in sets[:2]), []):
            yield {"model_column": column.argument, "die_column": first + dice}
    parts = [] if survey.given else list(parts_of_totals(survey))
    for part, face, total in parts:
        yield {"count_column": [f"{face}={part.argument}"], "total_column": total.argument}
    if parts:
        return
    thrown = survey.given or _thrown(survey, only_single_dice=bool(kinds))
    shapes = list(_shapes(survey, thrown))
    for more, used in shapes:
        yield from (more | dice for dice in _usual_dice(survey, used))
    for more, used in shapes:
        others = sorted({*free} - {*used}, key=lambda each: each.place)[:20]
        groups = [each for each in others if _could_name_dice(each, survey, used)]
        for group in groups[:3] if not survey.dice else ():
            yield more | {"die_column": [group.argument]}


def _thrown(survey: Survey, *, only_single_dice: bool) -> list[Column]:
    faces = survey.faces
    totals = [each for each in survey.free if each.role is Role.TOTAL and each.holds_only(faces)]
    found = [each for each in survey.rest if each.holds(faces) or not each.filled] + totals
    found = [each for each in found if not sounds_counted(each.name)] or found
    fullest = max((len(each.filled) for each in found), default=0)  # The rest are a summary.
    found = [
        each
        for each in found
        if 3 * len(each.filled) > fullest or each.role is Role.ONE_DIE or not each.filled
    ]
    if only_single_dice:  # A formula's result is no plain throw.
        return [each for each in found if each.role is Role.ONE_DIE]
    if {each.role for each in found} == {Role.THROW, Role.FACE} and are_sorted(found, faces):
        return [each for each in found if each.role is Role.THROW]  # Something was added to it.
    if "d 1" not in (key(each.name) for each in found):
        found = [each for each in found if sides_in(each.name) in (None, faces.size)]
    return found


def _of(survey: Survey, layout: Shape, columns: Sequence[Column], **more: Any) -> Candidate:
    named = not survey.given and len(columns) <= MOST_COLUMNS
    return {"layout": layout, "face_column": [c.argument for c in columns if named]} | more, columns


def _shapes(survey: Survey, thrown: list[Column]) -> Iterator[Candidate]:
    faces = survey.faces
    if not survey.headed and len(survey.sizes) > 1:
        yield {"header": True, "layout": Shape.TALLY}, survey.free
    packed = [c for c in survey.rest if not c.holds(faces) and most(map(faces.are_in, c.filled))]
    yield from (_of(survey, Shape.FACES, [each]) for each in packed)
    named = [each for each in thrown if each.role is Role.ONE_DIE]
    if len(named) > 1 and not are_sorted(named, faces):
        yield _of(survey, Shape.COLUMNS, named)
    tallies = list(_tallies(survey))
    if len(thrown) > MOST_COLUMNS:  # Among so many, some column looks tallied by chance.
        tallies = [each for each in tallies if each[0].keys() == {"layout"}]
    yield from tallies
    for _, (face, *_, count) in tallies:
        if (
            (sounds_counted(count.name) or len(face.filled) >= 4 * faces.size)
            and all(count.cells)
            and not count.holds(faces)
            and is_tallied(face, survey)
        ):
            return

    wide = [each for each in thrown if not each.filled or not each.is_narrow(faces)]
    thrown = thrown if survey.given or not (wide or packed) else wide
    in_order = are_sorted(thrown, faces)
    if len(thrown) > 1:
        if not in_order:
            yield _of(survey, Shape.COLUMNS, thrown)
        if not survey.headed:
            yield {"layout": Shape.FACES}, thrown
        if not survey.arm:  # Those are different things that are measured.
            yield _of(survey, Shape.FACES, thrown)
    if not in_order and len(thrown) <= MOST_COLUMNS:
        alone = [each for each in thrown if each.filled and not (each in named and named[1:])]
        yield from (_of(survey, Shape.ROWS, [each]) for each in alone)


def _tallies(survey: Survey) -> Iterator[Candidate]:
    faces = survey.faces
    if across := survey.faces_in_header():
        yield {"layout": Shape.TALLY}, list(across)
        return
    numbers = [each for each in survey.free if each.could_count and not each.only_rises]
    numbers = [each for each in numbers if each.role not in (Role.ASIDE, Role.DERIVED, Role.LABEL)]
    counted = [each for each in numbers if sounds_counted(each.name) and each.distinct != {"1"}]
    listing = [each for each in survey.given or survey.free[:20] if each.holds(faces)]
    listing = [each for each in listing if each.holds_only(faces)] or listing
    for face in sorted(listing, key=lambda each: -len(each.distinct)):
        tallied = is_tallied(face, survey) and sides_in(face.name) in (None, faces.size)
        counts = [each for each in counted or numbers * tallied if each is not face]
        together = [counts] if 1 < len(counts) <= MOST_COLUMNS else []
        for some in (*([each] for each in counts[:3]), *together):
            more, _ = _of(survey, Shape.TALLY, [face], count_column=[c.argument for c in some])
            yield more, [face, *some]


def _usual_dice(survey: Survey, used: Sequence[Column]) -> Iterator[More]:
    """A doubtful label is a die, or it is not."""
    if not survey.dice or survey.options.die_column or survey.dice[0].role is Role.DIE:
        yield {}
        return
    if len(used) > 1 or (survey.dice[0].repeats and not survey.dice[0].decides(used[0])):
        yield {"die_column": [survey.dice[0].argument]}
    yield {"one_die": True}


def _could_name_dice(column: Column, survey: Survey, used: Sequence[Column]) -> bool:
    few = all(column.cells) and 1 < len(column.distinct) <= len(column.cells) / (
        1 if used[2:] else 2
    )
    numbered = column.role in (Role.UNKNOWN, Role.DIE) and not sounds_counted(column.name)
    numbered &= bool(used) and used[0].holds(survey.faces) and len(column.distinct) < 10
    numbered &= len(used) == 1 or (len(used) == 2 and is_tallied(used[0], survey))
    numbered &= column.distinct != {"0", "1"} and not column.only_rises
    if used[2:] or not used[0].holds(survey.faces):
        return few and (numbered or column.is_words(survey.faces)) and not column.is_remarks
    return few and (
        column.could_name_dice(survey.faces, used[0]) or (numbered and not column.decides(used[0]))
    )
