"""Each way to lay throws out gives the same dice, or a question that an option answers."""

from collections import Counter

import pytest

from deciban import InputError
from deciban.sources.files.options import Shape


def dice(**faces):
    return {die: dict(Counter(thrown.split())) for die, thrown in faces.items()}


ONE = dice(rolls="6 2 6 4")
TWO = dice(red="6 2 6", blue="3 3 1")
TALLY = {"rolls": {"1": 10, "2": 12, "3": 9, "4": 11, "5": 30, "6": 2}}


@pytest.mark.parametrize(
    "text",
    [
        "6\n2\n6\n4",
        "# a comment\n6\n\n2 # lucky\n#another, with a comma\n 06 \n4.0\n",
        "Roll\n6\n2\n6\n4\n",
        "Die\n6\n2\n6\n4\n",
        "My blue die\nthrown 4 times\n\n6\n2\n6\n4\n",
        "Die 1\n6\n2\n6\n4\n",
        "6,\n2,\n6,\n4,\n",
        '"6"\n"2"\n"6"\n"4"\n',
        "6 2 6 4",
        "6, 2, 6, 4\n",
        "6\t2\t6\t4\n",
        "Test of die 3\n6 2 6\n4\n",
        "6\n2 6 4\n",
        "6264\n",
        "Rolls\n6264\n",
        "#,face\n1,6\n2,2\n3,6\n4,4\n",
        ",result\n0,6\n1,2\n2,6\n3,4\n",
        "Roll,Result\n1,6\n2,2\n3,6\n4,4\n",
        "n,face\n1,6\n2,2\n3,6\n4,4\n",
        "throw,die\n1,6\n2,2\n3,6\n4,4\n",
        "Date,Roll\n1-Jan-21,6\n2-Jan-21,2\n3-Jan-21,6\n4-Jan-21,4\n",
        "roll,modifier,total\n6,1,7\n2,1,3\n6,2,8\n4,2,6\n",
        "Datum;Augen\n01.02.2024;6,0\n02.02.2024;2,0\n03.02.2024;6,0\n04.02.2024;4,0\n",
        '6 "1/7/2008 11:55"\r\r\n2 "1/7/2008 11:56"\r\r\n6 "2/7/2008 1:05"\r\r\n4 "2/7/2008 1:06"',
        "2024-01-01 10:00:00 6\n2024-01-01 10:00:05 2\n2024-01-01 10:00:09 6\n2024-01-02 1:00 4\n",
        "1704189600,6\n1704189601,2\n1704189607,6\n1704189609,4\n",
        "Date,Roll\n2024-01-01,6\n2024-01-02,2\n2024-01-03,6\n2024-01-04,4\nTotal,18\n",
    ],
)
def test_a_file_that_names_no_die_is_one_die(replayed, text):
    assert replayed(text).counts == ONE


@pytest.mark.parametrize(
    "text",
    [
        "die,face\nred,6\nblue,3\nred,2\nblue,3\nred,6\nblue,1\n",
        "red,6\nblue,3\nred,2\nblue,3\nred,6\nblue,1\n",
        "6,red\n3,blue\n2,red\n3,blue\n6,red\n1,blue\n",
        "die face\nred   6\nblue  3\nred   2\nblue  3\nred   6\nblue  1\n",
        "Die_ID; VALUE \n red ;6\nblue;3\nRED;2\n;\nblue;3\nRed;6\nblue;1\n",
        "die,roll,result\nred,1,6\nblue,1,3\nred,2,2\nblue,2,3\nred,3,6\nblue,3,1\n",
        "Log\nThrows,6\n\ndie,face\nred,6\nblue,3\nred,2\nblue,3\nred,6\nblue,1\nTotal,21\n",
        "die,face\nred,6\nblue,3\nred,2\ndie,face\nblue,3\nred,6\nblue,1\n",
        'die,face,note\nred,6,"a,\nb"\nblue,3\nred,2,\nblue,3,#1\nred,6,x\nblue,1,\n',
        "red,blue\n6,3\n2,3\n6,1\n",
        "| red | blue |\n|---|---|\n| 6 | 3 |\n| 2 | 3 |\n| 6 | 1 |\n",
        "red: 6 2\nblue: 3 3 1\nred: 6\n",
        "red blue\n6 3\n2 3\n6 1\n",
        "Results\nred,blue\n6,3\n2,3\n6,1\n",
        "Throws,3\n\nred,blue\n6,3\n2,3\n6,1\n",
        "Roll,red,blue,Sum\n1,6,3,9\n2,2,3,5\n3,6,1,7\n",
        "red,blue\n6,3\n2,\n6\n,3\n,1\n",
        "red 6 2\nblue 3 3 1\nred 6\n",
        "die,face,count\nred,6,2\nred,2,1\nblue,3,2\nblue,1,1\n",
        "die,1,2,3,4,5,6\nred,0,1,0,0,0,2\nblue,1,0,2,0,0,0\n",
    ],
)
def test_dice_are_told_apart_by_a_column_or_by_their_columns(replayed, text):
    assert replayed(text).counts == TWO


@pytest.mark.parametrize(
    "text",
    [
        "face,count\n1,10\n2,12\n3,9\n4,11\n5,30\n6,2\n",
        "Roll\tFrequency\n1\t10\n2\t12\n3\t9\n4\t11\n5\t30\n6\t2\nTotal\t74\n",
        "Augen,Count\n1,10\n2,12\n3,9\n4,11\n5,30\n6,2\n",
        "1,10\n2,12\n3,9\n4,11\n5,30\n6,2\n",
        "     10 1\n     12 2\n      9 3\n     11 4\n     30 5\n      2 6\n",
        "1: 10\n2: 12\n3: 9\n4: 11\n5: 30\n6: 2\n",
        "1,2,3,4,5,6\n10,12,9,11,30,2\n",
        "Face,1,2,3,4,5,6\nCount,10,12,9,11,30,2\n",
    ],
)
def test_a_tally_is_never_taken_for_throws(replayed, text):
    read = replayed(text)
    assert read.counts == TALLY
    assert "a tally" in read.said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("6,2\n6,4\n", ONE),
        ("6,2\n6,4\n", {"rolls 1": {"6": 2}, "rolls 2": {"2": 1, "4": 1}}),
        ("1,6\n2,2\n3,6\n4,4\n", ONE),
        ("1,6\n2,2\n3,6\n4,4\n", {"rolls": {"1": 6, "2": 2, "3": 6, "4": 4}}),
        ("Roll,Augen\n1,6\n2,2\n3,6\n4,4\n", ONE),
        ("roll,result\n6,6\n2,3\n6,6\n4,5\n", ONE),
        ("Augen,Anzahl\n1,10\n2,12\n3,9\n4,11\n5,30\n6,2\n", TALLY),
        ("face,rolls\n1,10\n2,12\n3,9\n4,11\n5,30\n6,2\n", TALLY),
        ("face,red,blue\n1,0,1\n2,1,0\n3,0,2\n6,2,0\n", TWO),
        ("face,count\n6,1\n2,2\n4,3\n", dice(rolls="6 2 2 4 4 4")),
        ("die,a,b,c\nred,6,2,6\nblue,3,3,1\n", TWO),
        ("Ann,Bob\n6,3\n2,3\n6,1\n", dice(Ann="6 2 6", Bob="3 3 1")),
        ("Würfel,Augen\nred,6\nblue,3\nred,2\nblue,3\nred,6\nblue,1\n", TWO),
        ("1,103\n6,90\n", {"rolls": {"1": 103, "6": 90}}),
        ("1,2,3,4,5,6\n2,1,1,3,1,2\n", dice(rolls="1 1 2 3 4 4 4 5 6 6")),
    ],
)
def test_a_doubt_offers_the_right_reading(offered, text, expected):
    assert expected in offered(text)


@pytest.mark.parametrize("header", ["", "Roll,Red\n", "Wurf,Augen\n"])
def test_a_row_number_is_never_taken_for_a_face(replayed, header):
    text = header + "".join(f"{row},{17 if row % 3 else 4}\n" for row in range(1, 46))
    assert replayed(text, "d100").counts == {"rolls": {"4": 15, "17": 30}}


def test_a_numbered_list_of_throws(replayed):
    text = "".join(f"{row}. {1 + row % 2}\n" for row in range(1, 11))
    assert replayed(text).counts == {"rolls": {"1": 5, "2": 5}}


@pytest.mark.parametrize(
    "text", ["HHTH\nth\n", "1101\n01\n", "H H T H T H", "Heads\nheads\nT\n1\n0\nh\n"]
)
def test_a_coin_in_any_spelling(replayed, text):
    assert replayed(text, "coin").counts == {"rolls": {"H": 4, "T": 2}}


def test_leading_zeros_in_a_line_of_digits_are_throws(replayed):
    assert replayed("0001\n0000\n", "coin").counts == {"rolls": {"H": 1, "T": 7}}


def test_faces_may_hold_spaces(replayed, tmp_path):
    model = tmp_path / "loot.toml"
    model.write_text(
        'faces = ["rare sword", "old boot"]\n[hypotheses.fair]\npmf = [0.1, 0.9]\n'
        "[stop]\ntolerance = 0.5\nalpha = 0.01\nbeta = 0.01\n"
    )
    read = replayed("Loot drop\nold boot\nRare Sword\nold boot\n", str(model))
    assert read.counts == {"rolls": {"rare sword": 1, "old boot": 2}}


def test_a_die_whose_name_begins_like_a_comment(replayed):
    read = replayed("die,face\n#1,6\n# a comment, really\n#2,3\n")
    assert read.counts == {"#1": {"6": 1}, "#2": {"3": 1}}


def test_header_settles_names_that_are_numbers(replayed):
    assert replayed("1,2\n6,3\n1,2\n", header=True, layout=Shape.COLUMNS).counts == {
        "1": {"1": 1, "6": 1},
        "2": {"2": 1, "3": 1},
    }


SETS = "set,kind,result\njade,d20,17\njade,fancy,6\namber,D4,2\njade,d20,1\n"


def test_several_columns_name_a_die_and_one_its_model(replayed):
    read = replayed(SETS, die_column=["set", "kind"], model_column="kind", stop={"alpha": 0.01})
    assert [(each.die, each.model, each.throws) for each in read.reports] == [
        ("jade d20", "d20", 2),
        ("jade fancy", "d6", 1),
        ("amber D4", "d4", 1),
    ]
    assert {each.upper for each in read.reports} == {4.60517}  # ln 100: the override holds for all.


def test_a_row_that_names_no_model_needs_the_default(replayed):
    with pytest.raises(InputError, match=r"line 3: 'fancy' names no model.*--model"):
        replayed(SETS, None, die_column=["set", "kind"], model_column="kind")


def test_a_die_cannot_change_its_model(replayed):
    with pytest.raises(InputError, match=r"line 3: the die 'jade' was a d20.*--die-column"):
        replayed(SETS, die_column=["set"], model_column="kind")


def test_a_die_named_after_another_model_is_asked_about(offered):
    text = "die,roll\nd6,3\nd20,4\nd6,1\n"
    assert offered(text, "d20", match="not every row is a d20") == [dice(d6="3 1", d20="4")]


def test_several_face_columns_are_pooled_unless_they_are_dice(replayed):
    text, columns = "a,b,c\n6,3,6\n2,,4\n", ["a", "c"]
    assert replayed(text, face_column=columns).counts == ONE
    apart = replayed(text, face_column=columns, layout=Shape.COLUMNS)
    assert apart.counts == dice(a="6 2", c="6 4")


@pytest.mark.parametrize(
    "text", ["die,face\na,6\nb,2\na,6\nc,4\n", "red,blue\n6,2\n6,4\n", "a: 6 2\nb: 6 4\n"]
)
def test_one_die_whatever_the_names(replayed, text):
    assert replayed(text, one_die=True).counts == ONE


@pytest.mark.parametrize(
    "text", ["red: 6, 2\nblue: 3, 3, 1\nred: 6\n", "red: 6;2;6\nblue: 3;3;1\n"]
)
def test_a_label_is_no_part_of_the_first_throw(replayed, text):
    assert replayed(text).counts == TWO


def test_a_count_may_have_spaces_between_its_thousands(replayed):
    assert replayed("face;count\nH;1 532\nT;998\n", "coin").counts["rolls"]["H"] == 1_532


def test_a_tally_takes_its_faces_in_any_order(replayed):
    assert replayed("tails,heads\n480,520\n", "coin").counts == {"rolls": {"H": 520, "T": 480}}


def test_a_markdown_table_needs_no_outer_bars(replayed):
    text = "Group | Subjects | Bought\n--- | --- | ---\nH | 9000 | 200\nT | 7500 | 180\n"
    read = replayed(text, "coin", count_column=["Subjects"])
    assert read.counts == {"rolls": {"H": 9_000, "T": 7_500}}


def test_each_digit_of_a_column_can_be_a_throw(replayed):
    text = "date,number\n2025-01-01,154\n2025-01-02,007\n"
    read = replayed(text, "d10", face_column=["number"], layout=Shape.FACES)
    assert read.counts == dice(rolls="1 5 4 10 10 7")


def test_the_reading_is_stated(replayed):
    read = replayed("Log\n\nset,die,result,obs\na,x,6,1\na,x,2,2\nb,x,2,3\n")
    assert read.notes == [
        "rolls: read as cells between commas: a throw a row; face from 'result'; die from 'die'; "
        "ignored 'set' and 'obs'. "
        "If 'set' tells dice apart, add --die-column set --die-column die.",
        "rolls: took all down to line 1, 'Log', for titles.",
    ]


def test_a_row_that_is_commented_out_without_a_space_is_no_further_die(replayed):
    with pytest.raises(InputError, match="line 3: '#red' and 'red' would be two dice"):
        replayed("die,face\nred,6\n#red,2\n")


def test_a_date_before_a_line_of_faces_is_no_die(replayed):
    assert replayed("2026-03-01: 6 2\n2026-03-02: 6 4\n").counts == ONE


@pytest.mark.parametrize("header", ["0,1,2,3\n", ",1,2,3,4\n"])
def test_the_numbers_of_a_grids_columns_are_no_throws(offered, header):
    rows = "".join(f"{f'{row},' * header.startswith(',')}6,2,6,4\n" for row in range(1, 9))
    assert {"rolls": {"2": 8, "4": 8, "6": 16}} in offered(header + rows)
