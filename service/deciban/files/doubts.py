"""Reasons to ask before trusting a layout that was only guessed. Each names the option to add."""

from collections.abc import Sequence

from deciban.errors import InputError
from deciban.files.cells import Faces
from deciban.files.columns import AMOUNTS, ASIDE, FACE, TOTAL, Column
from deciban.files.layout import Layout
from deciban.files.options import Shape
from deciban.words import listed


def could_be_tally(face: Column, counts: Sequence[Column], faces: Faces) -> InputError:
    claim = "lists each face once" if face.lists_all(faces) else "holds no face twice"
    options = " ".join(f"--count-column {each.argument}" for each in counts[:4])
    ways = [f"If it is, add {options}", "if each row is a throw, add --layout rows"]
    if all(each.holds(faces) for each in counts):
        ways.append("if each column is a die, add --layout columns")
    return InputError(f"{face} {claim}, so this could be a tally. {'; '.join(ways)}.")


def refuse_marks(columns: Sequence[Column], faces: Faces) -> None:
    """Strokes beside a list of faces are counts, which would be lost."""
    if any(each.holds(faces) and not each.repeats for each in columns):
        for column in columns:
            if column.is_marks and not column.holds(faces):
                raise InputError(
                    f"{column} holds tally marks. Write each count in digits, as in `6 14`; "
                    "or, if each row is a throw, add --layout rows."
                )


def check_guess(layout: Layout, faces: Faces) -> None:
    """Raise if the table could as well mean something else."""
    if layout.shape not in (Shape.ROWS, Shape.COLUMNS):
        return
    face = layout.faces[0]
    if layout.shape is Shape.ROWS:
        _check_not_counts(face, layout, faces)
        if face.key in FACE:
            return
        _check_looks_thrown(face, layout, faces)
    _check_totals(layout, faces)


def _check_not_counts(face: Column, layout: Layout, faces: Faces) -> None:
    """A list of all the faces looks like row numbers, and small counts look like faces."""
    if not face.could_count or (face.key in FACE and face.key not in AMOUNTS):
        return
    for column in layout.ignored:
        if column.key not in ASIDE and column.lists_all(faces, layout.dice):
            raise InputError(
                f"{column} lists each face once, so this could be a tally. If it is, add "
                f"--face-column {column.argument} --count-column {face.argument}; "
                "if each row is a throw, add --layout rows."
            )
    if face.sounds_counted and layout.ignored:
        raise InputError(
            f"by its name, {face} holds counts. If this is a tally, add --count-column "
            f"{face.argument}; if they are faces, add --face-column {face.argument}."
        )


def _check_looks_thrown(face: Column, layout: Layout, faces: Faces) -> None:
    """Among several columns of numbers, one that shows a single face may fit by accident."""
    rivals = [
        each
        for each in layout.ignored
        if each.could_count and each.key not in ASIDE and not each.numbers_rows(layout.dice)
    ]
    if rivals and len(set(map(faces.place, face.filled)) - {None}) == 1:
        raise InputError(
            f"{listed(map(str, [*rivals, face]))} hold numbers, and none looks like throws. "
            f"If each row is one throw, name its column, as in --face-column {face.argument}. "
            "If they are counts, give the table a column for each face, named after it."
        )


def _check_totals(layout: Layout, faces: Faces) -> None:
    """Under a model such as 2d6 the faces are the totals, though most single dice fit it too."""
    best = max(each.fit(faces) for each in layout.faces)
    for total in layout.ignored:
        if total.key in TOTAL and total.holds(faces):
            fit = total.fit(faces)
            if fit > best or (fit == best and layout.shape is Shape.COLUMNS):
                other = "--layout columns"
                if layout.shape is Shape.ROWS:
                    other = f"--face-column {layout.faces[0].argument}"
                raise InputError(
                    f"{total} could hold the faces of {faces.models[0].name}. If it does, add "
                    f"--face-column {total.argument}; to judge {listed(map(str, layout.faces))} "
                    f"instead, check --model and add {other}."
                )
