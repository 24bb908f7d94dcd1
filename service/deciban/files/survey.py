"""Names and options choose a table's layout. Values only check it.

Values that chose it would let the data under test pick its own reading, and a wrong reading is
nearly always "loaded". So values may rule out only a column that could hold no throws at all:
dates, row numbers or words.
"""

from collections import Counter
from collections.abc import Sequence

from deciban.errors import InputError, shown
from deciban.files.arms import arm_column, columns_of_arms
from deciban.files.cells import Faces, Row, extent, most, whole
from deciban.files.columns import Column, Role, key, sounds_counted
from deciban.files.header import usual_extent
from deciban.files.layout import Layout
from deciban.files.options import Doubt, Options, Shape
from deciban.inference.labels import Labels
from deciban.inference.models.catalogue import Catalogue
from deciban.words import listed

MAX_COLUMNS = 20_000
LONG_LINE = 64
"""Without a header, this many cells show what a line is."""

_ASIDE = (Role.TIME, Role.ASIDE, Role.TOTAL, Role.SIDES, Role.ADVANTAGE, Role.LABEL, Role.MODEL)
_THROWN = (Role.FACE, Role.THROW, Role.DIE)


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
        self.headed, self.options, self._labelled = header is not None, options, labelled
        self.knows = catalogue.knows
        self.sizes = list(map(extent, rows))
        self.width = usual_extent(rows) if header is None else len(header)
        """How many cells a row should have."""
        self.columns = self._columns(header or [], rows)
        named = (each for each in self.columns if each.role is Role.MODEL)
        self.model = self._asked("model", options.model_column) or next(
            (each for each in named if any(map(catalogue.knows, each.distinct))), None
        )
        models = map(catalogue.find, dict.fromkeys(self.model.cells if self.model else ()))
        self.faces = Faces([model for model in models if model] or [catalogue.named(None)])
        self.given = [self._column("face", name) for name in options.face_column]
        self._counts = dict(map(self._counted, options.count_column))
        self._total = self._asked("total", options.total_column)
        self.dice = [self._column("die", name) for name in options.die_column]
        self.arm, self._arm_columns = self._asked("arm", options.arm_column), list[Column]()
        if arms := self.faces.models[0].arms:
            self._find_arms(arms)
        used = Counter(
            filter(None, [*self.given, *self._counts, *self.dice, self._total, self.arm])
        )
        if len(self._counts) < len(options.count_column) or max([0, *used.values()]) > 1:
            raise InputError("the options name one column twice. Give each column one meaning.")
        self.free = [
            each
            for each in self.columns
            if each not in used and each is not self.model and (each.name or each.filled)
        ]
        if not self.dice:
            self.dice = self._named_dice()
            self.free = [each for each in self.free if each not in self.dice]
        self.rest = [each for each in self.free if not self._is_aside(each)]
        """The columns that could hold throws or counts."""

    def layout(self) -> Layout:
        shape = self.options.layout
        if shape in (None, Shape.TALLY) and (tally := self._tally()):
            return tally
        if shape is Shape.TALLY:
            raise Doubt("it is not clear which columns hold the tally.")
        if self._arm_columns and not self.given:
            return self._made(Shape.COLUMNS, self._arm_columns)
        if shape is None and not self.given:
            return self._by_names()
        if shape is Shape.FACES and not self.given and not self.headed:
            return self._along()
        thrown = self.given or [each for each in self.rest if not each.is_words(self.faces)]
        if shape is Shape.ROWS and not self.given:
            thrown = [each for each in thrown if each.role in _THROWN] or thrown or self.free
            if len(thrown) > 1:
                raise self._rivals(thrown)
        if not thrown:
            raise Doubt("no column holds faces.")
        return self._made(shape if shape in (Shape.COLUMNS, Shape.FACES) else None, thrown)

    def numbers_rows(self, column: Column) -> bool:
        """Beyond doubt: by its name, its length, or numbers that are no faces."""
        named = column.role in (Role.THROW, Role.NUMBERING, Role.COUNT, Role.LABEL)
        if column.role in (Role.FACE, Role.ONE_DIE) or not column.counts_up(self.dice):
            return False
        return named or len(column.filled) > 7 or not column.holds_only(self.faces)

    def _find_arms(self, arms: Labels) -> None:
        unused = [each for each in self.columns if each not in (*self.given, *self.dice)]
        self.arm = self.arm or arm_column(unused, arms)
        if self.arm is None and not self._counts:
            own = columns_of_arms(unused, arms)
            if all(each.holds(self.faces) for each in own):
                self._arm_columns = own
            else:
                self._counts = dict.fromkeys(own, "")

    def _by_names(self) -> Layout:
        if not self.headed and self._runs_along():
            return self._along()
        possible = [each for each in self.rest if not each.is_words(self.faces)]
        named = [each for each in possible if each.role in _THROWN]
        dice = [each for each in possible if each.role is Role.ONE_DIE]
        if len(named) == 1 and not dice:
            return self._made(None, named)
        if len(dice) > 1 and not any(map(self._could_be_a_die, {*possible} - {*dice})):
            return self._made(Shape.COLUMNS, dice)
        few = [each for each in self.free if each.role is Role.THROW and len(each.filled) < 8]
        if len(only := self.rest or few or self.free) == 1:
            return self._made(None, only)
        if len(dice) == len(possible) == 1:
            return self._made(None, dice)
        raise self._rivals([*named, *dice] if len([*named, *dice]) > 1 else possible)

    def _could_be_a_die(self, column: Column) -> bool:
        """Or else counts. Beside named dice, neither a flag nor a number such as 1024 could."""
        is_flag = column.distinct <= {"0", "1"} and self.faces.size > 2 and len(column.filled) > 19
        is_named = column.role is not Role.UNKNOWN or sounds_counted(column.name)
        return is_named or (any(map(self.faces.are_in, column.distinct)) and not is_flag)

    def _rivals(self, columns: Sequence[Column]) -> Doubt:
        if len(columns) < 2:
            return Doubt("no name says which column holds the throws.")
        return Doubt(f"no name says which of {listed(map(str, columns))} holds the throws.")

    def _is_aside(self, column: Column) -> bool:
        if not column.filled:  # If it fills later, the table is surveyed again.
            return column.role not in (*_THROWN, Role.ONE_DIE, Role.COUNT)
        each_once = column.role is Role.COUNT and column.distinct == {"1"}
        dates = column.is_moments and not most(map(self.faces.are_in, column.filled))
        return column.role in _ASIDE or dates or each_once or self.numbers_rows(column)

    def _named_dice(self) -> list[Column]:
        faces, free = self.faces, self.free
        if not self.headed:
            if self._labelled and max(self.sizes) > 2 and free[:1] == self.columns[:1]:
                return free[:1]
            words = [each for each in free if all(each.cells) and each.is_words(faces)]
            words = [each for each in words if not each.is_marks and not each.counts_up(())]
            return words if len(words) == 1 and (self.given or self._counts or free[1:]) else []
        dice = [each for each in free if each.role is Role.DIE]
        if twice := [each for each in dice if not each.is_unique]:
            raise InputError(f"several columns are named {shown(twice[0].name)}. Stack them.")
        others = [each for each in free if each.role in (Role.FACE, Role.THROW, Role.ONE_DIE)]
        if not any(each.role is Role.COUNT for each in free):  # A tally's faces count up too.
            others = [c for c in others if c.role is Role.FACE or not c.counts_up(dice[:1])]
        if dice and (self.given or others or self._across() or not dice[0].holds(faces)):
            return dice[:1] if free[1:] or self.given or self._counts else []
        labels = [each for each in free if each.role is Role.LABEL]
        labels = [each for each in labels if not any(map(each.decides, self.given))]
        if self._across() and not labels:
            words = [each for each in free if each.is_words(faces) and each.name not in faces]
            return words if len(words) == 1 and key(words[0].cells[0]) != "count" else []
        return [each for each in labels if each.repeats or key(each.name) == "name"][:1]

    # Faces along lines.

    def _runs_along(self) -> bool:
        """Whether the lengths of the lines show that these are not columns."""
        sizes = self.sizes
        if len(self.rest) < 2 or self.width - (start := self.free[0].place) < 2:
            return False
        if self.dice:
            return start == 1 and (self._labelled or len(set(sizes)) > 1 or self.width > 4)
        uneven = len(set(sizes)) > 2 and sorted(sizes) not in (sizes, sizes[::-1])
        return uneven or len(sizes) == len(set(sizes)) < 3

    def _along(self) -> Layout:
        """All that follows a line's label must be faces."""
        start = next((each.place for each in self.rest), len(self.columns))
        if not (thrown := [each for each in self.free if each.place >= start]):
            raise Doubt("no column holds faces.")
        return self._made(Shape.FACES, thrown)

    # Tallies.

    def _across(self) -> dict[Column, str]:
        """The columns of a tally that has the faces in its header."""
        counts = {each: each.name for each in self.free if each.name in self.faces}
        covered = set(map(self.faces.place, counts.values()))
        if any(whole(each.name) is not None and each not in counts for each in self.free):
            return {}  # The header numbers the throws.
        return counts if len(counts) == len(covered) == self.faces.size else {}

    def _tally(self) -> Layout | None:
        faces, asked = self.faces, self.options.layout is Shape.TALLY
        counts = self._counts or ({} if self.given else self._across())
        if counts and not self.given and all(face in faces for face in counts.values()):
            covered = set(map(faces.place, counts.values()))
            if faces.size - len(covered) != bool(self._total):
                raise InputError(
                    "give a --count-column for each face; or all but one, and a total."
                )
            return self._tallied([], counts)
        if self._total:
            raise InputError("say which face is counted, as in --count-column H=heads.")
        numbers = [each for each in self.rest if each.could_count or not each.filled]
        named = [each for each in self.rest if each.role is Role.COUNT and not each.is_words(faces)]
        chosen = list(counts) or [each for each in named if each in numbers] or named
        if len(chosen) > 1 and not counts:
            raise Doubt(f"{listed(map(str, chosen))} could each hold counts.")
        others = [each for each in self.free if each not in chosen and not each.is_period]
        listing = self.given or [each for each in others if each.role in _THROWN]
        listing = listing or [each for each in others if each.role not in _ASIDE]
        if counts and len(listing) > 1:
            listing = [each for each in listing if each.holds(faces)]
        if not chosen and (asked or (not self.headed and len(self.free) == 2)):
            # With no names, only all the faces beside numbers that are none can be nothing else.
            listing = self.given or [each for each in others if each.lists(faces, self.dice)][:1]
            chosen = [each for each in numbers if each not in listing]
            sure = listing and len(listing[0].distinct) == faces.size
            if not asked and (not sure or any(each.holds(faces) for each in chosen)):
                return None
        if chosen and len(listing) != 1:
            raise Doubt(f"no name says which faces {chosen[0]} counts.")
        return self._tallied(listing, dict.fromkeys(chosen, "")) if chosen else None

    def _apart(self) -> list[Column]:
        return [] if self.options.one_die else self.dice

    def _tallied(self, faces: list[Column], counts: dict[Column, str]) -> Layout:
        known = self._apart(), self.model, counts, self._total
        used = *faces, *counts, self._total
        periods = [c for c in self.free if c not in used and all(c.cells) and c.is_period]
        more = self.options.one_die, self.arm, [] if self.options.unordered else periods
        return Layout(Shape.TALLY, self.faces, self.columns, faces, *known, False, False, *more)

    def _made(self, shape: Shape | None, thrown: list[Column]) -> Layout:
        """With no shape, the columns are one die's throws."""
        cells = [cell for each in thrown[:LONG_LINE] for cell in each.filled]
        asked = self.options.layout
        runs = (
            asked in (None, Shape.FACES)
            and bool(cells)
            and not most(not self.faces.is_run(cell, shortest=2 if asked else 4) for cell in cells)
        )
        shape = shape or (Shape.FACES if runs or len(thrown) > 1 else Shape.ROWS)
        runs &= shape is Shape.FACES
        endless = shape is Shape.FACES and not self.given
        endless &= not self.headed and thrown[-1] is self.columns[-1]
        more = runs, endless, self.options.one_die, self.arm
        return Layout(
            shape, self.faces, self.columns, thrown, self._apart(), self.model, {}, None, *more
        )

    # The columns, and the options that name them.

    def _columns(self, header: Row, rows: Sequence[Row]) -> list[Column]:
        width, options = max([len(header), *self.sizes]), self.options
        if not self.headed and not options.columns and options.layout is not Shape.COLUMNS:
            width = min(width, LONG_LINE)
        if width > MAX_COLUMNS:
            raise InputError(f"a table is limited to {MAX_COLUMNS:,} columns.")
        if options.skip_invalid and (
            self.headed or 10 * self.sizes.count(self.width) > 9 * len(rows)
        ):
            width = min(width, self.width)  # A longer row is a bad one.
        names = [*map(str.strip, header), *[""] * width][:width]
        uses = Counter(map(key, names))
        cells = ([row[at].strip() if at < len(row) else "" for row in rows] for at in range(width))
        return list(map(Column, range(width), names, cells, (uses[key(n)] < 2 for n in names)))

    def _counted(self, argument: str) -> tuple[Column, str]:
        """From `C`, or `FACE=C`."""
        face, equals, name = argument.partition("=")
        column = self._column("count", name if equals and face in self.faces else argument)
        return column, face if equals and face in self.faces else column.name

    def _asked(self, what: str, name: str | None) -> Column | None:
        return None if name is None else self._column(what, name)

    def _column(self, what: str, name: str) -> Column:
        found = [each for each in self.columns if each.name and key(each.name) == key(name)]
        if len(found) != 1 and 1 <= (number := whole(name) or 0) <= len(self.columns):
            return self.columns[number - 1]
        if len(found) == 1:
            return found[0]
        raise InputError(
            f"--{what}-column: {'several columns are' if found else 'no column is'} named "
            f"{shown(name)}. Name or number one of {listed(map(str, self.columns), 20)}."
        )
