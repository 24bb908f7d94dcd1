"""However a table was saved, its throws come out the same, and in order."""

import csv
import gzip
import io
import random

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import InputError, Model, Tracker

TEXT = "die,face\nrød,6\nblue,3\nrød,2\n"
COUNTS = {"rød": {"2": 1, "6": 1}, "blue": {"3": 1}}
ROWS = [["die", "face"], ["rød", 6], ["blue", 3.0], ["rød", "2"]]


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(",", " , "),
        TEXT.replace(",", "\t"),
        "sep=;\n" + TEXT.replace(",", ";"),
        TEXT.replace("\n", ",\n") + ",,\n,,\n",
        TEXT.replace("6", "6E+00"),
        TEXT.replace("blue", '"blue" '),
        f"```csv\n{TEXT}```\n",
        gzip.compress(TEXT.encode(), mtime=0),
        workbook(throws=ROWS),
        TEXT.encode("utf-16"),
        pd.read_csv(io.StringIO(TEXT)).to_parquet(),
        workbook(notes=[["Thrown by hand"]], throws=[["Title"], [], *([None, *r] for r in ROWS)]),
    ],
    ids=range(15),
)
def test_the_way_of_saving_changes_nothing(replayed, content):
    assert replayed(content).counts == COUNTS


def test_text_without_a_byte_order_mark_is_utf8_unless_told_otherwise(replayed):
    with pytest.raises(InputError, match=r"line 2: this is not UTF-8 text.*--encoding"):
        replayed(TEXT.encode("cp1252"))
    assert replayed(TEXT.encode("cp1252"), encoding="cp1252").counts == COUNTS


def test_two_sheets_of_throws_need_a_choice(replayed, offered):
    content = workbook(monday=ROWS, tuesday=[["roll"], [4], [4]])
    both = COUNTS | {"tuesday": {"4": 2}}
    assert offered(content, match="'monday' and 'tuesday'") == [both, COUNTS, {"rolls": {"4": 2}}]
    pooled = replayed(content, sheet=["Monday", "Tuesday"], one_die=True)
    assert pooled.counts == {"rolls": {"2": 1, "3": 1, "4": 2, "6": 1}}


def test_an_error_cell_is_named(replayed):
    with pytest.raises(InputError, match="row 3: '#N/A' is not a face"):
        replayed(workbook(throws=[["red", "blue"], [4, 2], [1, "#N/A"]]))


def test_a_workbook_names_the_row(replayed):
    with pytest.raises(InputError, match="row 4: 7 is not a face"):
        replayed(workbook(throws=[[], ["roll"], [4], [7], [1]]))


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([30, 499, 500, 1_300]),
    delimiter=st.sampled_from(",;\t "),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    order=st.permutations(range(4)),
)
def test_a_table_gives_the_reports_of_its_throws(
    replayed, seed, size, delimiter, quoting, ending, order
):
    chance, text = random.Random(seed), io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    writer.writerow([["row", "die", "face", "note"][at] for at in order])
    thrown = {}
    for row in range(size):
        die, face = chance.choice(["red", "a, b", 'say "six"', "7"]), chance.randint(1, 6)
        writer.writerow(
            [[row, die, face, chance.choice(["ok", "a;b", "a\nb"])][at] for at in order]
        )
        text.write(chance.choice([""] * 40 + [ending, f"# a comment{ending}"]))
        thrown.setdefault(die, []).append(face)
    tracker = Tracker(Model.load("tub", repeat=True), keep_rounds=True)
    for die, faces in thrown.items():
        tracker.throw(die, faces)
    assert replayed(text.getvalue(), "tub", stop={"repeat": True}).reports == list(tracker.rounds())


def test_a_file_longer_than_a_batch_loses_nothing(replayed):
    read = replayed("die,face\n" + "red,1\nblue,2\nred,3\n" * 100_000 + "last,4\n")
    assert [(each.die, each.throws + each.late) for each in read.reports] == [
        ("red", 200_000),
        ("blue", 100_000),
        ("last", 1),
    ]


def test_one_line_of_faces_may_be_longer_than_a_block(replayed):
    assert replayed("HHT" * 100_000, "coin").counts == {"rolls": {"H": 200_000, "T": 100_000}}


def test_a_label_that_is_merged_over_several_rows_is_in_each(replayed):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in [["die", "face"], ["rød", 6], [None, 2], ["blue", 3]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(stream)
    assert replayed(stream.getvalue()).counts == COUNTS
