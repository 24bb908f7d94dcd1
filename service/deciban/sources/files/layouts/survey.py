"""Sorts a table's columns: those that options name, those that say who or when, and the rest.

Values may rule out only a column that could hold no throws at all: dates, row numbers or words.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from deciban.errors import InputError, shown
from deciban.inference.labels import Labels
from deciban.inference.models.presets import preset_name
from deciban.sources.files.cells import KnownFaces, Row, extent, most
from deciban.sources.files.formats.rows import Numbered
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.layouts.header import usual_extent
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.names import ASIDE, THROWN, Hint, Role, key, place_of, sides_in
from deciban.sources.files.numbers import whole
from deciban.sources.files.options import Shape
from deciban.sources.files.times import is_time
from deciban.words import listed

MAX_COLUMNS = 20_000
LONG_LINE = 64
"""Without a header, this many cells show what a line is."""
_HOUR = re.compile(r"(?i)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?")


class Survey:
    def __init__(
        self, header: Row | None, rows: Sequence[Numbered], labelled: bool, infile: InputFile
    ) -> None:
        """`labelled` says that the lines begin like `red:`."""
        self.header, self.rows, self.labelled, self.infile = header, rows, labelled, infile
        self.options = options = infile.options
        self.sizes = [extent(row) for _, row in rows]
        self.width = len(header) if header else usual_extent([row for _, row in rows])
        """How many cells a row should have."""
        self._names = [_cell(header or (), place) for place in range(self._widest())]

        # 1. The model, which says what a face looks like.
        model, kinds = self._model_place(), [sides_in(name) for name in self._names]
        is_asked = model is not None or options.columns or options.one_die or options.layout
        self.are_numbered = "d 1" in map(key, self._names)
        """Whether `d2` is only the second die."""
        by_sides = len(set(kinds) - {None}) > 1 and not (is_asked or self.are_numbered)
        named = [f"d{sides}" for sides in kinds if sides and by_sides]
        named += [] if model is None else self._cells(model)
        models = list(filter(None, map(infile.catalogue.find, dict.fromkeys(named))))
        self.known = KnownFaces(models or [infile.catalogue.named(None)])
        uses = Counter(map(key, self._names))
        self.columns = [
            Column(place, name, self._cells(place), self.known, is_unique=uses[key(name)] == 1)
            for place, name in enumerate(self._names)
        ]

        # 2. The columns that the options name.
        self.free = [each for each in self.columns if each.name or each.filled]
        """Those that nothing has claimed."""
        self.layout = Layout(
            self.known,
            self.columns,
            faces=[self._asked("face", name) for name in options.face_column]
            + [self._asked("value", name) for name in options.value_column],
            counts=dict(map(self._counted, options.count_column)),
            total=self._asked_if("total", options.total_column),
            exposure=self._asked_if("exposure", options.exposure_column),
            dice=[self._asked("die", name) for name in options.die_column],
            arm=self._asked_if("arm", options.arm_column),
            unit=self._asked_if("unit", options.unit_column),
            model=None if model is None else self.columns[model],
            one_die=options.one_die,
            by_sides=by_sides,
        )
        """What all its readings share."""

        # 3. Those that say who and when.
        self._claim(model=self.layout.model)
        if (arms := self.known.model.arms) and not self.layout.arm:
            self._find_arms(arms)
        if not (self.layout.unit or options.as_is or preset_name(self.known.model.name)):
            self._claim(unit=next((c for c in self.free if Hint.PERSON.fits(c.name)), None))
        if not self.layout.dice and (self.layout.faces or self.layout.counts or self.free[1:]):
            self._claim(dice=self._dice_by_name() if header else self._dice_by_words())
        self.layout = replace(self.layout, clock=[] if options.unordered else self._clock())
        self.rest = [each for each in self.free if not self._is_aside(each)]
        """The columns that could hold throws or counts."""

    def numbers_rows(self, column: Column) -> bool:
        """Beyond doubt: by its name, its length, or numbers that are no faces."""
        if column.role in (Role.FACE, Role.ONE_DIE) or not column.counts_up(*self.layout.dice):
            return False
        named = column.role in (Role.THROW, Role.NUMBERING, Role.COUNT, Role.LABEL)
        return named or len(column.filled) > 7 or not column.holds_only_faces

    def faces_in_header(self) -> list[Column]:
        """The columns of a tally that has one for each face."""
        counts = [each for each in self.free if each.name in self.known]
        others = [each for each in self.free if each not in counts]
        covered = {self.known.place(each.name) for each in counts}
        numbers_throws = any(whole(each.name) is not None for each in others)
        keeps_score = all(each.only_rises or each.distinct <= {"0", "1"} for each in counts)
        keeps_score &= any(each.holds_only_faces and not each.could_count for each in others)
        is_whole = len(counts) == len(covered) == self.known.size > 1
        return counts if is_whole and not (numbers_throws or keeps_score) else []

    def _widest(self) -> int:
        width = max([self.width, *self.sizes])
        if not (self.header or self.options.columns or self.options.layout is Shape.COLUMNS):
            width = min(width, LONG_LINE)
        if width > MAX_COLUMNS:
            raise InputError(f"a table is limited to {MAX_COLUMNS:,} columns.")
        is_regular = self.header or 10 * self.sizes.count(self.width) > 9 * len(self.sizes)
        return min(width, self.width) if self.options.skip_invalid and is_regular else width

    def _cells(self, place: int) -> list[str]:
        return [_cell(row, place) for _, row in self.rows]

    def _model_place(self) -> int | None:
        if name := self.options.model_column:
            return place_of("--model-column", name, self._names, len(self._names))
        places = (place for place, name in enumerate(self._names) if key(name) == "model")
        knows = self.infile.catalogue.knows
        return next((place for place in places if any(map(knows, self._cells(place)))), None)

    def _asked(self, what: str, name: str) -> Column:
        column = self.columns[place_of(f"--{what}-column", name, self._names, len(self._names))]
        if column not in self.free and (column.name or column.filled):
            raise InputError("the options name one column twice. Give each column one meaning.")
        self.free = [each for each in self.free if each is not column]
        return column

    def _asked_if(self, what: str, name: str | None) -> Column | None:
        return None if name is None else self._asked(what, name)

    def _counted(self, argument: str) -> tuple[Column, str]:
        """From `C`, or `FACE=C`."""
        face, equals, name = argument.partition("=")
        if equals and face in self.known:
            return self._asked("count", name), face
        return (column := self._asked("count", argument)), column.name

    def _claim(self, **meanings: Any) -> None:
        self.layout = replace(self.layout, **meanings)
        unclaimed = set(self.layout.ignored) - {self.layout.unit}
        self.free = [each for each in self.free if each in unclaimed]

    def _find_arms(self, arms: Labels) -> None:
        """One column is called `arm`, or holds arms; or else each arm has a column."""
        free = [each for each in self.free if not each.is_period]
        own = [each for each in free if arms.find(each.name) is not None]
        naming = [each for each in free if key(each.name) == "arm"]
        naming = naming or [c for c in free if set(map(arms.find, c.distinct)) - {None}]
        if len(naming) != 1 and len(own) != len(arms):
            named = [each for each in naming or free if Hint.ARM.fits(each.name)]
            mostly = [c for c in naming if most(arms.find(cell) is not None for cell in c.filled)]
            naming = named or mostly or naming
        if len(naming) == 1:
            self._claim(arm=naming[0])
        elif len(own) != len(arms):
            which = f"any of {listed(map(str, naming))} could name" if naming else "no column names"
            raise InputError(
                f"{which} the arm, {' or '.join(arms.names)}. Say which with --arm-column; or list "
                "your own arms in the model; or give each arm's file with --arm NAME=FILE."
            )
        elif all(each.holds_faces for each in own) and not self.layout.counts:
            self._claim(faces=self.layout.faces or own, shape=Shape.COLUMNS)
        elif not self.layout.counts:
            self._claim(counts=dict.fromkeys(own, ""))

    def _dice_by_words(self) -> list[Column]:
        if self.labelled and max(self.sizes) > 2 and self.free[:1] == self.columns[:1]:
            return [] if self.free[0].is_moments else self.free[:1]
        words = [each for each in self.free if all(each.cells) and each.is_words]
        return words if len(words) == 1 and not words[0].counts_up() else []

    def _dice_by_name(self) -> list[Column]:
        layout, model, is_a_tally = self.layout, self.known.model, bool(self.faces_in_header())
        dice = [each for each in self.free if each.role is Role.DIE]
        if dice and not dice[0].is_unique:
            raise InputError(f"several columns are named {shown(dice[0].name)}. Stack them.")
        if dice:  # With the throws nowhere else, a column called `die` may hold them.
            named = [c for c in self.free if c.role in (Role.FACE, Role.THROW, Role.ONE_DIE)]
            is_counted = any(each.role is Role.COUNT for each in self.free)
            named = [
                c for c in named if is_counted or c.role is Role.FACE or not c.counts_up(*dice)
            ]
            if layout.faces or is_a_tally or named or not dice[0].holds_faces:
                return dice[:1]
        noun = re.escape(key(model.definition.get("noun", "die")))
        for each in self.free:
            is_named = re.fullmatch(rf"{noun}( (id|no|number|name))?", key(each.name))
            if is_named and each.filled and (model.takes_numbers or not each.holds_faces):
                return [each]
        labels = [each for each in self.free if each.role is Role.LABEL]
        labels = [each for each in labels if not any(map(each.decides, layout.faces))]
        if arm := layout.arm:  # A pod's name goes with its arm, and is no die.
            labels = [each for each in labels if any(len({*g}) > 1 for g in arm.grouped(each))]
        if is_a_tally and not labels and not layout.arm:
            words = [c for c in self.free if c.is_words and c.role is Role.UNKNOWN and all(c.cells)]
            words = [c for c in words if not (Hint.SENDER.fits(c.name) or c.name in self.known)]
            words = [c for c in words if not Hint.ANNOTATION.fits(c.name)]
            return words if len(words) == 1 and key(words[0].cells[0]) != "count" else []
        return [each for each in labels if each.repeats or key(each.name) == "name"][:1]

    def _clock(self) -> list[Column]:
        """A date, with the time of day if that is apart. One that is empty in some rows, such as
        when a user bought, may go with the face."""
        clocks = [each for each in self.free if each.is_moments and each.cells[0]]
        clocks = [each for each in clocks if Hint.WHEN.fits(each.name) or not whole(each.cells[0])]
        clocks = [each for each in clocks if all(each.cells) or each.role is Role.TIME]
        clocks = [each for each in clocks if most(map(is_time, each.filled[:20]))]
        hours = [each for each in clocks if _HOUR.fullmatch(each.cells[0])]
        dates = [each for each in clocks if each not in hours]
        date = sorted(dates, key=lambda c: (c.role is not Role.TIME, ":" not in c.cells[0]))[:1]
        return date if date and ":" in date[0].cells[0] else date + hours[:1]

    def _is_aside(self, column: Column) -> bool:
        if not column.filled:  # If it fills later, the table is surveyed again.
            return column.role not in (*THROWN, Role.ONE_DIE, Role.COUNT)
        keeps_score = column.name in self.known and not column.name.isdigit()
        is_running = column.only_rises and (keeps_score or not column.holds_only_faces)
        is_derived = column.role is Role.DERIVED or (column.role is Role.UNKNOWN and is_running)
        return (
            column.role in ASIDE
            or (is_derived and not self.known.model.takes_numbers)
            or (column.is_moments and not most(map(self.known.are_in, column.filled)))
            or (column.role is Role.COUNT and column.distinct == {"1"})
            or self.numbers_rows(column)
        )


def _cell(row: Row, place: int) -> str:
    return row[place].strip() if place < len(row) else ""
