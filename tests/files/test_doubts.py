"""Numbers that only happen to be faces are not judged as throws."""

from pathlib import Path

import pytest

from deciban import InputError
from deciban.files.options import Shape

LINE = str(Path(__file__).parents[2] / "examples/models/production_line.toml")


@pytest.mark.parametrize("name", ["Times rolled", "Rolls", "Anzahl"])
def test_small_counts_are_not_faces(replayed, name):
    text = f"Number,{name}\n" + "".join(f"{face},10\n" for face in range(1, 21))
    with pytest.raises(InputError, match=r"could be a tally.*--face-column Number --count-column"):
        replayed(text, "d20")
    read = replayed(text, "d20", face_column="Number", count_columns=[name])
    assert read.counts == {"rolls": {str(face): 10 for face in range(1, 21)}}
    assert replayed(text, "d20", shape=Shape.ROWS).counts == {"rolls": {"10": 20}}


def test_a_name_that_speaks_of_counts_is_not_guessed_to_hold_faces(replayed):
    with pytest.raises(InputError, match="--count-column 'Times rolled'"):
        replayed("Number,Times rolled\n1,4\n2,4\n3,5\n", "d20")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('{"sides": 6, "rolls": [1, 2]}\n{"sides": 6, "rolls": [3]}\n', {}),
        ('{"rolls": [1, 2, 3], "seed": 4}', {}),
        ('{"data": [1, 2, 3], "size": 6}', {"face_column": "data"}),
        ("Sides,Augen\n6,3\n6,1\n6,2\n", {}),
    ],
)
def test_a_setting_beside_the_throws_is_not_a_face(replayed, text, options):
    assert replayed(text, **options).counts == {"rolls": {"1": 1, "2": 1, "3": 1}}


@pytest.mark.parametrize(
    "text",
    [
        '{"data": [1, 2, 3], "size": 6}',
        '{"sides": 6, "counts": [9, 8, 7, 9, 9, 9]}',
        '{"rolls": [3, 5], "result": 5}',
    ],
)
def test_a_list_that_may_not_be_the_throws_is_asked_about(replayed, text):
    with pytest.raises(InputError, match="--face-column"):
        replayed(text)


@pytest.mark.parametrize("last", ["2,1,3", "3,2,5"])
def test_totals_that_fit_the_model_are_pointed_out(replayed, last):
    text = f"Die 1,Die 2,Total\n4,4,8\n6,4,10\n4,4,8\n{last}\n"
    with pytest.raises(InputError, match="--face-column Total"):
        replayed(text, "2d6", skip_invalid=True)
    assert replayed(text, "2d6", face_column="Total").counts["rolls"]["8"] == 2
    assert list(replayed(text).counts) == ["Die 1", "Die 2"]


@pytest.mark.parametrize("defects", [0, 1])
def test_a_summary_of_lots_is_not_throws(replayed, defects):
    with pytest.raises(InputError, match=r"none looks like throws.*--face-column"):
        replayed(f"Lot,Inspected,Defects\nA,200,1\nB,200,{defects}\nC,200,1\n", LINE)


@pytest.mark.parametrize(("gap", "mark"), [(" ", "|"), (": ", "|"), (",", "|"), (" ", "I")])
def test_tally_marks_are_refused(replayed, gap, mark):
    text = "".join(f"{face}{gap}{mark * n}\n" for face, n in enumerate([4, 3, 5, 2, 1, 8], 1))
    with pytest.raises(InputError, match="tally marks"):
        replayed(text)


def test_a_face_twice_in_a_tally_is_pointed_out(replayed):
    said = replayed("face,count\n1,9\n2,9\n3,0\n3,9\n5,9\n6,9\n").said
    assert "the face 3 of 'rolls' is there twice, the second time on line 5" in said
    assert "twice" not in replayed("die,face,count\na,3,9\nb,3,9\n").said


def test_a_typo_taken_for_a_header_is_pointed_out(replayed):
    assert "took line 1, 'l', for a header" in replayed("l\n3\n4\n5\n6\n").said
    assert "header" not in replayed("Roll\n3\n4\n5\n6\n").said


@pytest.mark.parametrize("shape", [None, Shape.TALLY])
def test_a_tally_with_colons_whose_counts_are_no_faces(replayed, shape):
    counts = {"1": 12, "2": 15, "3": 9, "4": 11, "5": 14, "6": 30}
    text = "".join(f"{face}: {count}\n" for face, count in counts.items())
    assert replayed(text, shape=shape).counts == {"rolls": counts}


def test_a_few_rows_of_several_dice_are_offered_columns(replayed):
    with pytest.raises(InputError, match=r"'red' holds no face twice.*--layout columns"):
        replayed("red,blue,green\n1,2,3\n4,5,6\n2,3,1\n6,6,6\n")
