"""What is wrong in a file is named, with its line, and never read as something else."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import InputError
from deciban.sources.files.options import Shape


@pytest.mark.parametrize(
    ("text", "model", "message"),
    [
        ("7\n43\n12\n", "d20", r"rolls, line 2: 43 is not a face of d20 \(1 to 20\)"),
        ("3\n12\n4\n", "d6", "line 2: 12 is not a face"),
        ("43\n3\n4\n", "d6", "line 1: 43 is not a face"),
        ("11\n12\n15\n", "d6", "line 1: 11 is not a face"),
        ("n/a\n3\n4\n", "d6", "line 1: 'n/a' is not a face"),
        ("3\n#N/A\n4\n", "d6", "line 2: '#N/A' is not a face"),
        ("3\n" * 30 + "1 7\n", "d20", "line 31: "),
        ("3\n" * 30 + "3,5\n", "d6", "line 31: "),
        ("1 2 43 4\n", "d6", "line 1: 43 is not a face"),
        ("43 2 3 4\n", "d6", "line 1: 43 is not a face"),
        ("0110x011\n01101011\n", "coin", "line 1: 'x' is not a face"),
        ("H\nT\nH\n", "d6", "line 1: 'H' is not a face"),
        ("red,x\nred,6\nblue,2\n", "d6", "line 1: 'x' is not a face"),
        ("die,face\nred,6\nred,\n", "d6", "line 3: the face is empty"),
        ("die,face\nred,6\n,2\n", "d6", "line 3: the die's name is empty"),
        ("die,face\nred,6\nred,3,5\nred,1\n", "d6", "line 3 has 3 cells"),
        ('die,face\nred,6\n"red,2\nred,1\n', "d6", "line 3: a cell opens with a quote"),
        (f"die,face\n{'x' * 201},6\n", "d6", "line 2: .*limit of 200 characters"),
        ("die,result,luck\nred,17,1\nred,12,2\nred,9,1\n", "d6", "line 2: 17 is not a face"),
        ("face,count\n1,4\n2,-3\n", "d6", "line 3: '-3' is not a count"),
        ("face;count\n1;1.000\n2;998\n", "d6", "line 2: '1.000' is not a count"),
        ("Roll,Result\n1,\n2,\n3,\n", "d6", "line 2: the face is empty"),
        ("Toss,Result\n1,H\n2,T\n3,T\n", "d6", "line 2: 'H' is not a face"),
        ("face,count\n1,\n2,\n3,\n", "d6", "no throws"),
        ("906\n3180\n8164\n56\n1234\n", "d10", "dropped the leading zeros"),
        ('<?xml version="1.0"?>\n<testsuite/>', "d6", "this is XML"),
        pytest.param("6" * 10_000_001, "d6", "a line is limited", id="long line"),
        pytest.param("a," * 20_001 + "b\n" + "6," * 20_001 + "6", "d6", "20,000 col", id="wide"),
        ("", "d6", "no throws"),
        ("# nothing yet\ndie,face\n", "d6", "no throws"),
    ],
)
def test_a_bad_row_is_named(replayed, text, model, message):
    with pytest.raises(InputError, match=message):
        replayed(text, model)


def test_lines_are_counted_through_comments_and_cells_of_several_lines(replayed):
    text = "die,face,note\n" + 'red,6,"one\ntwo"\n# comment\n\n' * 700 + "red,9,\n"
    with pytest.raises(InputError, match="line 2802: 9 is not"):
        replayed(text)


def test_skip_invalid_counts_the_bad_cells_and_keeps_their_neighbours(replayed):
    read = replayed("red,blue\n6,3\n9,3\n2,x\n6,1\n", skip_invalid=True)
    assert read.counts == {"red": {"2": 1, "6": 2}, "blue": {"1": 1, "3": 2}}
    assert "line 3: skipped: 9 is not a face" in read.said
    assert "skipped 2 invalid, and took 6" in read.said


def test_zero_is_a_face_of_the_tens_die(replayed):
    read = replayed("00\n0\n90\n5\n", "d%", skip_invalid=True)
    assert read.counts == {"rolls": {"00": 2, "90": 1}}
    assert "skipped 1 invalid" in read.said


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (gzip.compress(b"6\n" * 1000, mtime=0)[:-9], {}, "gzip data is damaged"),
        (b"PK\x03\x04 and no more", {}, "not a workbook"),
        (b"6\n", {"encoding": "hex"}, "--encoding: 'hex' is not a text encoding"),
        (b"a,b\n1,x\n", {"face_column": ["c"]}, "no column is named 'c'.*'a' and 'b'"),
        (b"a,a\n1,2\n", {"face_column": ["a"]}, "several columns are named 'a'"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_says_why(replayed, content, options, message):
    with pytest.raises(InputError, match=message):
        replayed(content, **options)


PIECES = [
    *'1236790,,;\t \n\n\n"#[]{}:',
    "die",
    "face",
    "count",
    "roll",
    "model",
    "d4",
    "Total",
    "x",
]


@settings(max_examples=400)
@given(
    text=st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    shape=st.sampled_from([None, None, None, *Shape]),
    header=st.sampled_from([None, None, True, False]),
    skip=st.booleans(),
    named=st.dictionaries(
        st.sampled_from(["die_column", "face_column"]), st.sampled_from([["1"], ["2"], ["1", "2"]])
    ),
)
def test_any_text_gives_dice_or_a_message_and_never_a_crash(
    replayed, text, shape, header, skip, named
):
    options = {"layout": shape, "header": header, "skip_invalid": skip, **named}
    try:
        read = replayed(text, **options)
        assert read.reports
        assert "read as" in read.said
    except InputError as error:
        assert str(error).startswith("rolls")
