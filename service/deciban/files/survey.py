"""Works out a table's layout from the user's options, the columns' names and their first cells.

Options come first, then names, then content. Where two readings are left, it asks.
"""

from collections.abc import Sequence
from itertools import pairwise

from deciban.errors import InputError, shown
from deciban.files.cells import Faces, Row, extent, most, whole
from deciban.files.columns import ASIDE, COUNT, DIE, FACE, NUMBERING, TOTAL, Column, key
from deciban.files.doubts import check_guess, could_be_tally, refuse_marks
from deciban.files.header import usual_extent
from deciban.files.input_file import InputFile
from deciban.files.layout import Layout
from deciban.files.options import Shape
from deciban.words import listed


class Survey:
    def __init__(self, header: Row | None, rows: Sequence[Row], infile: InputFile) -> None:
        self._rows, self._catalogue, self._headed = rows, infile.catalogue, header is not None
        self._options = options = infile.options
        self._shape = Shape.TALLY if options.count_columns else options.shape
        names = [""] * max(map(extent, rows)) if header is None else header
        self._columns = [
            Column(at, name.strip(), [row[at].strip() if at < len(row) else "" for row in rows])
            for at, name in enumerate(names)
        ]
        self._face = self._asked("--face-column", options.face_column)
        self._counts = [self._column("--count-column", name) for name in options.count_columns]
        self._model = self._asked("--model-column", options.model_column) or self._named_model()
        self._dice = [self._column("--die-column", name) for name in options.die_columns]
        self._faces = self._possible_faces()
        self._dice = self._dice or self._named_die()

    def layout(self) -> Layout:
        if self._shape in (None, Shape.TALLY):
            refuse_marks(self._columns, self._faces)
        layout = self._likeliest()
        if self._shape is None and self._face is None:
            check_guess(layout, self._faces)
        return layout

    def _likeliest(self) -> Layout:
        if layout := self._runs() or self._tally_across():
            return layout
        self._counts = self._counts or self._named_count()
        if face := self._face or self._named_face() or self._tallied_face():
            return self._around(face)
        likely = self._likely_faces()
        if self._shape is Shape.COLUMNS:
            return self._made(Shape.COLUMNS, likely)
        if self._shape is Shape.FACES or self._flows(likely):
            return self._along(likely)
        if len(likely) == 1:
            return self._around(likely[0])
        if self._headed and not self._dice and self._shape is None:
            return self._made(Shape.COLUMNS, likely)
        raise InputError(
            f"{listed(map(str, likely))} each hold faces. Add --layout faces if each line is "
            "one die's throws in order, or --layout columns if each column is a die; or say "
            "which is which with --face-column and --die-column."
        )

    # The options, and the columns' names.

    def _asked(self, option: str, name: str | None) -> Column | None:
        return None if name is None else self._column(option, name)

    def _column(self, option: str, name: str) -> Column:
        found = [each for each in self._columns if each.name and each.key == key(name)]
        if len(found) == 1:
            return found[0]
        if not found and 1 <= (number := whole(name) or 0) <= len(self._columns):
            return self._columns[number - 1]
        raise InputError(
            f"{option}: {'several columns are' if found else 'no column is'} named {shown(name)}. "
            f"Give the name or the number of one of {listed(map(str, self._columns), 20)}."
        )

    def _named_model(self) -> Column | None:
        named = (each for each in self._columns if each.key == "model")
        return next((each for each in named if any(map(self._catalogue.knows, each.cells))), None)

    def _possible_faces(self) -> Faces:
        named = map(self._catalogue.find, dict.fromkeys(self._model.cells if self._model else ()))
        return Faces([model for model in named if model] or [self._catalogue.named(None)])

    def _named_die(self) -> list[Column]:
        free = [each for each in self._columns if each not in (self._face, *self._counts)]
        if not self._headed:
            words = [each for each in free if each.is_words and not self._holds_throws(each)]
            words = [each for each in words if all(each.cells) and (each.repeats or not each.place)]
            words = [each for each in words if not each.numbers_rows() and len(free) > 1]
            return words if any(map(self._holds_throws, self._columns)) else []
        named = sorted((each for each in free if each.key in DIE), key=lambda c: DIE.index(c.key))
        for column in named:
            others = [each for each in self._columns if each is not column]
            if column.key == "id" and not column.repeats:
                continue
            # Under `die` or `coin`, faces are throws unless another column holds those.
            rivals = [each for each in others if each.key in FACE or each.holds(self._faces)]
            rivals = [each for each in rivals if not self._numbers_rows(each) or each.key == "face"]
            if self._face or not column.holds(self._faces) or any(c.key not in DIE for c in rivals):
                return [column]
        return []

    def _named_count(self) -> list[Column]:
        if self._shape not in (None, Shape.TALLY):
            return []
        named = [each for each in self._free() if each.key in COUNT and each.is_numeric]
        return [each for each in named if not each.numbers_rows(self._dice)][:1]

    def _named_face(self) -> Column | None:
        if self._shape in (Shape.COLUMNS, Shape.FACES):
            return None
        named = [each for each in self._free() if each.key in FACE]
        named = [each for each in named if each.key == "face"] or named
        if not self._counts:
            named = [each for each in named if not (each.is_counter and self._numbers_rows(each))]
        fitting = [each for each in named if each.holds(self._faces)]
        named = fitting or [each for each in named if each.is_numeric or each.key == "face"]
        if len(named) > 1:
            raise InputError(
                f"{listed(map(str, named))} could each be the face. Choose one with --face-column."
            )
        return named[0] if named else None

    # The cells.

    def _free(self) -> list[Column]:
        taken = {*self._dice, *self._counts, self._model}
        return [each for each in self._columns if each not in taken]

    def _holds_throws(self, column: Column) -> bool:
        return column.holds(self._faces) or most(map(self._faces.is_run, column.filled))

    def _numbers_rows(self, column: Column) -> bool:
        """A short run of faces such as 1, 2, 3 is a row number only beside other numbers."""
        others = [each for each in self._free() if each is not column and each.key not in ASIDE]
        return column.numbers_rows(self._dice) and (
            not column.holds_only(self._faces)
            or any(c.is_numeric or c.key in FACE or c.holds(self._faces) for c in others)
        )

    def _likely_faces(self) -> list[Column]:
        free = [each for each in self._free() if each.filled and each.key not in ASIDE]
        if len(free) == 1 == len(self._columns):
            return free  # If it is wrong, its first wrong line tells the user most.
        free = [each for each in free if not each.is_setting]
        likely = [each for each in free if each.holds(self._faces)]
        for column in [each for each in likely if self._numbers_rows(each)]:
            if column.is_counter or len(column.filled) > 7 or not column.holds_only(self._faces):
                likely.remove(column)
            elif column is free[0] and self._shape not in (Shape.COLUMNS, Shape.FACES):
                if column.name:
                    raise InputError(
                        f"{column} could be a row number or a die. Name the faces' column with "
                        "--face-column, or add --layout columns if each column is a die."
                    )
                likely.remove(column)
        if self._headed and len(likely) > 1:
            likely = [each for each in likely if each.key not in NUMBERING] or likely
        likely = (
            likely or [each for each in free if each.is_numeric and not each.numbers_rows()][:1]
        )
        if not likely:
            model = self._faces.models[0]
            raise InputError(
                f"no column holds faces of {model.name} ({model.faces}). The first row is "
                f"{shown(list(self._rows[0]))}. Check --model, or name a column with --face-column."
            )
        return likely

    def _flows(self, likely: list[Column]) -> bool:
        """Whether the lines' lengths show that these are not columns."""
        if self._headed or self._shape is not None:
            return False
        sizes = [extent(row) for row in self._rows]
        if len(sizes) == 1:
            return sum(each.is_numeric or each in likely for each in self._free()) > 1
        if len(likely) == 1 or any("" in each.cells[:-1] for each in likely[:1]):
            return False
        grows = any(after > before for before, after in pairwise(sizes))
        return grows or sizes[-1] < sizes[-2] == sizes[0]

    def _runs(self) -> Layout | None:
        if self._shape not in (None, Shape.FACES):
            return None
        columns = [self._face] if self._face else self._free()
        runs = [self._faces.is_run(cell) for each in columns for cell in each.filled]
        if not any(runs) or most(not run for run in runs):
            return None
        if len(self._columns) > 1 and self._headed and len(columns) > 1:
            return None
        return self._made(Shape.FACES, columns, unseparated=True)

    # Tallies.

    def _lists_faces(self, column: Column) -> bool:
        """Whether a column gives each die's faces once, as a tally does."""
        if not column.holds_only(self._faces):
            return False
        groups = [list(map(self._faces.place, group)) for group in column.by_die(self._dice)]
        fewest = min(len(model.faces) for model in self._faces.models)
        # A tally may leave out faces that never came up; then it has little else in it.
        bare = len(self._rows) > 1 and len(self._free()) == 2
        bare = bare and any(
            each.key in COUNT or (each.key not in ASIDE and not each.holds(self._faces))
            for each in self._possible_counts(column)
        )
        return all(len(set(group)) == len(group) for group in groups) and (
            self._shape is Shape.TALLY or bare or 2 * max(map(len, groups)) > fewest
        )

    def _possible_counts(self, face: Column) -> list[Column]:
        dice = self._dice
        return [
            each
            for each in self._free()
            if each is not face
            and (each.key not in ASIDE or each.key in TOTAL)
            and each.could_count
            and (self._shape is Shape.TALLY or each.key == "count" or not each.numbers_rows(dice))
        ]

    def _tallied_face(self) -> Column | None:
        if self._shape not in (None, Shape.TALLY) or len(self._rows) < 2:
            return None
        free = [each for each in self._free() if each.filled]
        if self._counts:
            return next((each for each in free if each.holds(self._faces)), None)
        if not self._headed and len(free) > 2 and self._shape is None:
            free = [each for each in free[:1] if not free[1].holds(self._faces)]
        lists = (each for each in free if self._lists_faces(each) and self._possible_counts(each))
        return next((each for each in lists if not self._is_numbered_throws(each)), None)

    def _is_numbered_throws(self, column: Column) -> bool:
        others = self._possible_counts(column)
        return column.is_counter and not self._shape and all(c.holds(self._faces) for c in others)

    def _tally_across(self) -> Layout | None:
        """A tally with the faces in its header, and a row for each die."""
        counts = [each for each in self._columns if each.name in self._faces]
        size = len(self._faces.models[0].faces)
        if len(counts) != size or len({self._faces.place(each.name) for each in counts}) != size:
            return None
        labels = [each for each in self._columns if each not in counts and each.is_words]
        if self._shape not in (None, Shape.TALLY) or not (
            self._shape or labels or not all(each.holds(self._faces) for each in counts)
        ):
            return None
        self._counts = counts
        self._dice = self._dice or [each for each in labels[:1] if key(each.cells[0]) not in COUNT]
        return self._made(Shape.TALLY, [])

    # The result.

    def _around(self, face: Column) -> Layout:
        """One column holds the faces: either each is a throw, or each has a count."""
        if not self._counts and self._shape in (None, Shape.TALLY):
            counts = self._possible_counts(face) if self._shape or self._lists_faces(face) else []
            plain = len(counts) == 1 and not counts[0].holds(self._faces) and not self._headed
            if self._shape or plain:
                self._counts = counts
            elif counts:
                raise could_be_tally(face, counts, self._faces)
        if self._shape is Shape.TALLY and not self._counts:
            raise InputError("no column holds counts. Name one with --count-column.")
        if not self._headed:  # A cell that few rows have is a slip, not a column.
            used = [
                each.place + 1 for each in (face, *self._dice, *self._counts, self._model) if each
            ]
            if not self._face:
                del self._columns[max(usual_extent(self._rows), *used) :]
        return self._made(Shape.TALLY if self._counts else Shape.ROWS, [face])

    def _along(self, likely: list[Column]) -> Layout:
        """Without a header, all that follows a line's label must be faces."""
        if self._headed:
            return self._made(Shape.FACES, likely)
        start = next(
            each.place
            for each in self._free()
            if each in likely or (each.is_numeric and not each.numbers_rows())
        )
        self._dice = [
            each for each in self._dice if each.place < start or self._options.die_columns
        ]
        return self._made(Shape.FACES, [each for each in self._free() if each.place >= start])

    def _made(self, shape: Shape, faces: list[Column], *, unseparated: bool = False) -> Layout:
        return Layout(
            shape, self._columns, faces, self._dice, self._model, self._counts, unseparated
        )
