"""A table is read if just one reading fits its names and options. Otherwise each is offered.

Values may add a rival to the reading that the names give, but never replace it. That would let the
data under test pick its own reading, and a wrong reading is nearly always "loaded".
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

from deciban.errors import InputError, shown
from deciban.sources.files.layouts import of_counts, of_numbers, of_throws
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.layouts.layout import MOST_NAMED, Layout
from deciban.sources.files.layouts.names import Hint, Role, key, sounds_counted
from deciban.sources.files.layouts.survey import Survey
from deciban.sources.files.options import Doubt, Shape, Way
from deciban.words import listed


def layout_of(survey: Survey) -> Layout:
    options, is_of_numbers = survey.options, survey.known.model.takes_numbers
    found = list(of_numbers.readings(survey)) if is_of_numbers else _readings_of_faces(survey)
    doubts = list(_doubts_of(found[0] if found else survey.layout, survey))
    is_chosen = len(found) == 1 and (options.layout or options.count_column)
    if not is_chosen:
        doubts += [each.doubt for each in found if each.doubt]
    if len(found) != 1:
        doubts.append(of_throws.UNNAMED)
    if doubts:
        raise _question(survey, found, doubts[0])
    layout = replace(found[0], dice=[]) if options.one_die else found[0]
    if not is_of_numbers:
        return layout
    of_numbers.check_for_bins(layout, survey)
    return of_numbers.with_marks(layout, survey)


def could_name_dice(layout: Layout) -> list[Column]:
    """Among the ignored columns. Not one that goes with the face, as a pocket's colour does: each
    of its groups would look loaded."""
    groups, is_by_rows = [], layout.shape is Shape.ROWS and not layout.known.model.takes_numbers
    for column in layout.ignored[:20]:
        is_named = Hint.MACHINE.fits(column.name) or column.role in (Role.UNKNOWN, Role.DIE)
        is_other = sounds_counted(column.name) or Hint.ANNOTATION.fits(column.name)
        if is_other or not (is_named and all(column.cells) and column.repeats):
            continue
        if is_by_rows and (column.decides(layout.faces[0]) or layout.faces[0].decides(column)):
            continue
        if layout.arm and column.decides(layout.arm):  # Each of its dice would have one arm.
            continue
        is_numbered = len(column.distinct) < 10 and column.faces_shown < layout.known.size
        is_numbered &= not (column.is_answers or column.only_rises)
        is_beside_faces = len(layout.faces) == 1 and layout.faces[0].holds_faces
        if layout.counts and is_beside_faces:  # Each die would list half of the faces.
            is_beside_faces = 2 * len(column.cells) > layout.known.size * len(column.distinct)
        if column.is_words or (is_numbered and is_beside_faces):
            groups.append(column)
    return groups


def _readings_of_faces(survey: Survey) -> list[Layout]:
    options, shape = survey.options, survey.options.layout
    if options.exposure_column or (options.value_column and not survey.known.model.faces.limits):
        raise InputError("--value-column and --exposure-column are for a model of numbers.")
    tallies, could_be_throws = of_counts.readings(survey)
    if shape is Shape.TALLY or not could_be_throws:
        return tallies
    throws = [each for each in of_throws.readings(survey) if shape in (None, each.shape)]
    if len(throws) == 1 and throws[0].faces[1:] and not throws[0].doubt:
        # Beside several columns of throws, counts need their name, or a row for each face.
        has_all = len(survey.rows) == survey.known.size
        listing = [each for each in tallies if has_all and each.faces and each.faces[0].counts_up()]
        named = [each for each in tallies if any(sounds_counted(c.name) for c in each.counts)]
        tallies = named or [each for each in listing if each.column_dice]
    return tallies + throws


def _doubts_of(layout: Layout, survey: Survey) -> Iterator[str]:
    """Of the rows and the dice, whichever columns hold the throws."""
    options, model = survey.options, survey.known.model
    is_chosen = options.layout and (options.face_column or not survey.header)
    if survey.columns[survey.width :] and not (
        is_chosen or options.count_column or layout.open_ended
    ):
        for (line, _), size in zip(survey.rows, survey.sizes, strict=True):
            if size > survey.width:
                cells = f"{size} cells, and the table only {survey.width}"
                yield f"{survey.infile.unit} {line} has {cells}."
    for column in _machines(layout, survey):
        yield f"{column} could tell dice apart, and their faults could cancel if pooled."
    if model.takes_numbers or options.layout or options.face_column[1:] or layout.counts:
        return
    for column in _of_other_kinds(survey):
        kinds = listed(map(shown, column.other_kinds), 3)
        yield f"{column} has {kinds}, so not every row is a {model.name}."
    if (label := _doubtful_label(survey)) and key(label.name) == "id":
        yield f"{label} repeats, so it could name dice."
    elif label and _is_hardly_a_die(label, layout) and len(label.cells) > 3:
        yield f"each {label} has only one face, so it is hardly a die."


def _of_other_kinds(survey: Survey) -> list[Column]:
    if survey.layout.model or survey.known.model.takes_numbers:
        return []
    return [each for each in (*survey.free, *survey.layout.dice) if each.other_kinds]


def _doubtful_label(survey: Survey) -> Column | None:
    if survey.options.die_column or survey.options.one_die:
        return None
    return next((each for each in survey.layout.dice if each.role is not Role.DIE), None)


def _is_hardly_a_die(label: Column, layout: Layout) -> bool:
    is_by_rows = layout.shape is Shape.ROWS and len(layout.faces) == 1
    return is_by_rows and (label.decides(layout.faces[0]) or not label.repeats)


def _machines(layout: Layout, survey: Survey) -> list[Column]:
    """Beside measurements. With arms, a group is only a part of them."""
    model = survey.known.model
    if not model.takes_numbers or model.arms or layout.dice or layout.one_die:
        return []
    words = [each for each in could_name_dice(layout) if each.is_words and not each.is_answers]
    named = [each for each in layout.ignored if Hint.MACHINE.fits(each.name) and all(each.cells)]
    groups = [each for each in {*named, *words} if 1 < len(each.distinct) <= len(each.cells) / 3]
    groups = [
        each for each in groups if not (Hint.QUANTITY.fits(each.name) or survey.options.as_is)
    ]
    return sorted(groups, key=lambda each: (each not in named, each.place))


def _question(survey: Survey, found: list[Layout], reason: str) -> Doubt:
    ways: list[Way] = []
    first = {survey.known.place(cell) for cell in survey.rows[0][1][:2_000]} - {None}
    if not survey.header and len(first) == survey.known.size > 2:
        ways.append(Way("", {"header": True, "layout": Shape.TALLY}))
    for layout in islice(_with_their_dice(survey, found), 4 + 2_000 // len(survey.columns)):
        more = {name: value for name, value in layout.options().items() if value}
        more = {name: value for name, value in more.items() if not getattr(survey.options, name)}
        if more and Way("", more) not in ways:
            ways.append(Way("", more))
    cells = [
        f"{each}: {', '.join(shown(cell)[:24] for cell in each.filled[:4]) or 'empty'}"
        for each in survey.columns[:MOST_NAMED]
    ]
    return Doubt(reason, *ways, cells=cells)


def _with_their_dice(survey: Survey, found: list[Layout]) -> Iterator[Layout]:
    """Likeliest first. A doubtful label is a die, or it is not; and an ignored column may be."""
    label, kinds, further = _doubtful_label(survey), _of_other_kinds(survey), []
    for layout, column in product(found, kinds):
        if all(map(survey.infile.catalogue.knows, column.distinct)):
            dice = [*(each for each in layout.dice if each is not column), column]
            sets = [c for c in could_name_dice(layout) if c.is_words and c is not column]
            yield from (replace(layout, model=column, dice=[each, *dice]) for each in sets[:2])
            yield replace(layout, model=column, dice=dice)
    if kinds and not survey.layout.faces:  # A formula's result is no plain throw.
        found = [each for each in found if all(c.role is Role.ONE_DIE for c in each.faces)]
    for layout in found:
        machines = _machines(layout, survey)
        yield from (replace(layout, dice=[each]) for each in machines[:3])
        if not (machines or (label and _is_hardly_a_die(label, layout))):
            yield layout
        if machines or label:
            yield replace(layout, dice=[], one_die=True)
        elif not (layout.dice or layout.one_die or survey.known.model.takes_numbers):
            groups = [each for each in could_name_dice(layout) if len(each.distinct) > 1]
            further += [replace(layout, dice=[each]) for each in groups[:3]]
    yield from further
