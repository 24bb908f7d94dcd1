"""Sorts a table's columns: those that options name, those that name dice, and the rest.

Values may rule out only a column that could hold no throws at all: dates, row numbers or words.
"""

import re
from collections import Counter
from collections.abc import Sequence

from deciban.errors import InputError, shown
from deciban.inference.labels import Labels
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.presets import preset_name
from deciban.sources.files.cells import KnownFaces, Row, extent, most, whole
from deciban.sources.files.layouts.columns import Column, Role, key, place_of, sides_in
from deciban.sources.files.layouts.header import usual_extent
from deciban.sources.files.options import Options, Shape
from deciban.sources.files.times import is_time
from deciban.words import listed

MAX_COLUMNS = 20_000
LONG_LINE = 64
"""Without a header, this many cells show what a line is."""

ASIDE = (Role.TIME, Role.ASIDE, Role.TOTAL, Role.SIDES, Role.ADVANTAGE, Role.LABEL, Role.MODEL)
_HOUR = re.compile(r"(?i)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?")
_WHEN = re.compile(r"time|date|day|epoch|\b(ts|at)\b")
_ARM = re.compile(r"(\w+ )?(variant|variation|group|version|treatment|track|bucket|cohort)")
_UNIT = re.compile(
    r"(user|visitor|customer|client|account|member|anonymous|cookie)( (\w+ )?id|id)?|uu?id"
    r"|(device|distinct) id|e ?mail"
)
_SOURCE = re.compile(r"(pod|instance|host|source|server|replica)( \w+)?|name")
THROWN = (Role.FACE, Role.THROW, Role.DIE)


class Survey:
    """`labelled` says that the lines begin like `red:`."""

    def __init__(
        self,
        header: Row | None,
        rows: Sequence[Row],
        options: Options,
        catalogue: Catalogue,
        labelled: bool = False,
    ) -> None:
        self.headed, self.labelled = header is not None, labelled
        self.options, self.knows = options, catalogue.knows
        self.sizes = list(map(extent, rows))
        self.width = usual_extent(rows) if header is None else len(header)
        """How many cells a row should have."""
        self.columns = self._columns(header or [], rows)

        # 1. The model, which says what a face looks like.
        self.model = self._asked("model", options.model_column) or self._model_column()
        kinds = [f"d{sides}" for each in self.columns if (sides := sides_in(each.name))]
        is_free = not (self.model or options.columns or options.one_die or options.layout)
        is_numbered = "d 1" in (key(each.name) for each in self.columns)
        self.by_sides = is_free and len(set(kinds)) > 1 and not is_numbered
        named = dict.fromkeys(self.model.cells if self.model else kinds * self.by_sides)
        models = list(filter(None, map(catalogue.find, named)))
        self.faces = KnownFaces(models or [catalogue.named(None)])

        # 2. The columns that the options name.
        self.given = [self._column("face", name) for name in options.face_column]
        self.given += [self._column("value", name) for name in options.value_column]
        self.exposure = self._asked("exposure", options.exposure_column)
        self.counts = dict(map(self._counted, options.count_column))
        self.total = self._asked("total", options.total_column)
        self.dice = [self._column("die", name) for name in options.die_column]
        self.arm = self._asked("arm", options.arm_column)
        self.unit = self._asked("unit", options.unit_column)
        self.arm_columns: list[Column] = []
        """If each arm has its throws in a column of its own."""
        if arms := self.faces.models[0].arms:
            self._find_arms(arms)

        # 3. What is left.
        self.free = self._unused()
        self.clock = self._clock()
        self.sources = [each for each in self.free if _SOURCE.fullmatch(key(each.name))]
        if not (self.unit or options.as_is or preset_name(self.faces.models[0].name)):
            self.unit = next((each for each in self.free if _UNIT.fullmatch(key(each.name))), None)
            self.free = [each for each in self.free if each is not self.unit]
        if not self.dice:
            self.dice = self._dice_by_name() if self.headed else self._dice_by_words()
            self.free = [each for each in self.free if each not in self.dice]
        self.rest = [each for each in self.free if not self._is_aside(each)]
        """The columns that could hold throws or counts."""

    def numbers_rows(self, column: Column) -> bool:
        """Beyond doubt: by its name, its length, or numbers that are no faces."""
        if column.role in (Role.FACE, Role.ONE_DIE) or not column.counts_up(self.dice):
            return False
        named = column.role in (Role.THROW, Role.NUMBERING, Role.COUNT, Role.LABEL)
        return named or len(column.filled) > 7 or not column.holds_only(self.faces)

    def faces_in_header(self) -> dict[Column, str]:
        """The columns of a tally that has one for each face."""
        if self.faces.models[0].takes_numbers:
            return {}
        counts = {each: each.name for each in self.free if each.name in self.faces}
        if any(whole(each.name) is not None and each not in counts for each in self.free):
            return {}  # The header numbers the throws.
        covered = set(map(self.faces.place, counts.values()))
        if len(counts) != len(covered) or len(counts) != self.faces.size:
            return {}
        others = [each for each in self.free if each not in counts]
        thrown = (each for each in others if each.holds_only(self.faces) and not each.could_count)
        are_marks = all(each.only_rises or each.distinct <= {"0", "1"} for each in counts)
        return {} if are_marks and any(thrown) else counts  # They only keep score of the throws.

    def _clock(self) -> list[Column]:
        """A date, with the time of day if that is apart. One that is empty in some rows, such as
        when a user bought, may go with the face."""
        clocks = [
            each
            for each in self.free
            if each.is_moments
            and not (each.name and each.cells[0].isdigit() and not _WHEN.search(key(each.name)))
            and most(map(is_time, each.filled[:20]))
            and each.cells[0]
            and (all(each.cells) or each.role is Role.TIME or key(each.name) == "date")
        ]
        hours = [each for each in clocks if _HOUR.fullmatch(each.cells[0])]
        dates = [each for each in clocks if each not in hours]
        date = sorted(dates, key=lambda each: each.role is not Role.TIME)[:1]
        return date if date and ":" in date[0].cells[0] else date + hours[:1]

    def _columns(self, header: Row, rows: Sequence[Row]) -> list[Column]:
        width, options = max([len(header), *self.sizes]), self.options
        if not self.headed and not options.columns and options.layout is not Shape.COLUMNS:
            width = min(width, LONG_LINE)
        if width > MAX_COLUMNS:
            raise InputError(f"a table is limited to {MAX_COLUMNS:,} columns.")
        is_width_known = self.headed or 10 * self.sizes.count(self.width) > 9 * len(rows)
        if options.skip_invalid and is_width_known:
            width = min(width, self.width)  # A longer row is a bad one.
        names = [_cell(header, place) for place in range(width)]
        uses = Counter(map(key, names))
        return [
            Column(place, name, [_cell(row, place) for row in rows], uses[key(name)] == 1)
            for place, name in enumerate(names)
        ]

    def _model_column(self) -> Column | None:
        for column in self.columns:
            if column.role is Role.MODEL and any(map(self.knows, column.distinct)):
                return column
        return None

    def _find_arms(self, arms: Labels) -> None:
        """One column is called `arm`, or holds arms; or else each arm has a column."""
        if self.arm:
            return
        unused = [each for each in self.columns if each not in (*self.given, *self.dice)]
        unused = [each for each in unused if not each.is_period]
        naming = [each for each in unused if key(each.name) == "arm"] or [
            each for each in unused if any(arms.find(cell) is not None for cell in each.distinct)
        ]
        own = [each for each in unused if arms.find(each.name) is not None]
        if len(naming) != 1 and len(own) != len(arms):
            whole_arms = [
                each for each in naming if most(arms.find(c) is not None for c in each.filled)
            ]
            naming = (
                [each for each in naming or unused if _ARM.fullmatch(key(each.name))]
                or whole_arms
                or naming
            )
        if len(naming) == 1:
            [self.arm] = naming
        elif len(own) != len(arms):
            which = f"any of {listed(map(str, naming))} could name" if naming else "no column names"
            names = " or ".join(arms.names)
            raise InputError(
                f"{which} the arm, {names}. Say which with --arm-column; or list your own arms in "
                "the model; or give each arm's file with --arm NAME=FILE."
            )
        elif not self.counts and all(each.holds(self.faces) for each in own):
            self.arm_columns = own
        elif not self.counts:
            self.counts = dict.fromkeys(own, "")

    def _unused(self) -> list[Column]:
        single = self.total, self.arm, self.exposure, self.unit
        used = [*self.given, *self.counts, *self.dice, *filter(None, single)]
        if len(self.counts) < len(self.options.count_column) or len(set(used)) < len(used):
            raise InputError("the options name one column twice. Give each column one meaning.")
        taken = {*used, self.model}
        return [each for each in self.columns if each not in taken and (each.name or each.filled)]

    @property
    def _has_another_column(self) -> bool:
        """Whether the throws have somewhere to be, if one of the free columns names the dice."""
        return bool(self.given or self.counts or self.free[1:])

    def _dice_by_words(self) -> list[Column]:
        if self.labelled and max(self.sizes) > 2 and self.free[:1] == self.columns[:1]:
            return self.free[:1]
        words = [each for each in self.free if all(each.cells) and each.is_words(self.faces)]
        words = [each for each in words if not each.is_marks and not each.counts_up(())]
        return words if len(words) == 1 and self._has_another_column else []

    def _dice_by_name(self) -> list[Column]:
        faces, is_a_tally = self.faces, bool(self.faces_in_header())
        dice = [each for each in self.free if each.role is Role.DIE]
        if noun := faces.models[0].definition.get("noun"):
            names = [key(f"{noun} {ending}") for ending in ("", "id", "no", "number", "name")]
            own = [each for each in self.free if key(each.name) in names and all(each.cells)]
            own = [each for each in own if faces.models[0].takes_numbers or not each.holds(faces)]
            if own and not dice and not self.options.one_die and self._has_another_column:
                return own[:1]
        if twice := [each for each in dice if not each.is_unique]:
            raise InputError(f"several columns are named {shown(twice[0].name)}. Stack them.")
        if dice:
            # With the throws nowhere else, a column called `die` may hold them.
            are_elsewhere = self.given or is_a_tally or self._named_as_throws(dice[0])
            if are_elsewhere or not dice[0].holds(faces):
                return dice[:1] if self._has_another_column else []
        labels = [each for each in self.free if each.role is Role.LABEL]
        labels = [each for each in labels if not any(map(each.decides, self.given))]
        if arm := self.arm:  # A pod's name goes with its arm, and is no die.
            labels = [each for each in labels if any(len({*g}) > 1 for g in arm.grouped([each]))]
        if is_a_tally and not labels and not self.arm:
            words = [each for each in self.free if each.is_words(faces) and each.name not in faces]
            words = [each for each in words if each.role is Role.UNKNOWN and all(each.cells)]
            words = [each for each in words if each not in self.sources and not each.is_remarks]
            return words if len(words) == 1 and key(words[0].cells[0]) != "count" else []
        return [each for each in labels if each.repeats or key(each.name) == "name"][:1]

    def _named_as_throws(self, die: Column) -> list[Column]:
        named = [each for each in self.free if each.role in (Role.FACE, Role.THROW, Role.ONE_DIE)]
        if any(each.role is Role.COUNT for each in self.free):  # A tally's faces count up too.
            return named
        return [each for each in named if each.role is Role.FACE or not each.counts_up([die])]

    def _is_aside(self, column: Column) -> bool:
        if not column.filled:  # If it fills later, the table is surveyed again.
            return column.role not in (*THROWN, Role.ONE_DIE, Role.COUNT)
        each_once = column.role is Role.COUNT and column.distinct == {"1"}
        dates = column.is_moments and not most(map(self.faces.are_in, column.filled))
        is_scored = column.name in self.faces and not column.name.isdigit()
        is_derived = column.role is Role.DERIVED or (
            column.role is Role.UNKNOWN
            and column.only_rises
            and (is_scored or not column.holds_only(self.faces))
        )
        if is_derived and not self.faces.models[0].takes_numbers and self.free[1:]:
            return True
        return column.role in ASIDE or dates or each_once or self.numbers_rows(column)

    def _counted(self, argument: str) -> tuple[Column, str]:
        """From `C`, or `FACE=C`."""
        face, equals, name = argument.partition("=")
        if equals and face in self.faces:
            return self._column("count", name), face
        column = self._column("count", argument)
        return column, column.name

    def _asked(self, what: str, name: str | None) -> Column | None:
        return None if name is None else self._column(what, name)

    def _column(self, what: str, name: str) -> Column:
        names = [each.name for each in self.columns]
        return self.columns[place_of(f"--{what}-column", name, names, len(names))]


def _cell(row: Row, place: int) -> str:
    return row[place].strip() if place < len(row) else ""
