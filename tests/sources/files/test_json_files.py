"""JSON, captures and exports mean in a file what they mean on the bus."""

import json

import pytest

from deciban import InputError, Model, Tracker
from deciban.protocol.commands import Command, Faces, Reset
from deciban.storage.export import lines

THROWS = [{"die": "red", "face": 6}, {"die": 7, "faces": [3, "3"]}, {"die": "red", "face": 2}]
COUNTS = {"red": {"2": 1, "6": 1}, "7": {"3": 2}}


def json_lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


@pytest.mark.parametrize(
    "text",
    [
        json_lines(*THROWS),
        json_lines(THROWS[:2], THROWS[2]),
        json.dumps(THROWS),
        json.dumps({"throws": THROWS}),
        json.dumps(THROWS, indent=2),
        "// from the rig\n" + "\n".join(json.dumps(each, indent=2) for each in THROWS),
    ],
)
def test_lines_and_arrays(replayed, text):
    assert replayed(text).counts == COUNTS


@pytest.mark.parametrize(
    "text",
    [
        "[6, 2, 6]",
        '{"faces": [6, 2, 6]}',
        json_lines({"roll": 6}, {"roll": 2}, {"roll": 6}),
        json_lines({"counts": {"6": 2}}, {"face": 2, "count": 1}),
    ],
)
def test_json_that_names_no_die_is_one_die(replayed, text):
    assert replayed(text).counts == {"rolls": {"2": 1, "6": 2}}


def test_column_options_name_the_keys(replayed):
    text = json_lines({"who": "red", "top": 6, "face": "up"}, {"top": 2, "who": "blue"})
    read = replayed(text, die_column=["who"], face_column=["top"])
    assert read.counts == {"red": {"6": 1}, "blue": {"2": 1}}


def test_an_array_may_be_larger_than_the_window(replayed):
    text = json.dumps([{"die": "red", "face": 6, "note": "x" * 500}] * 4_000 + [7], indent=0)
    with pytest.raises(InputError, match="line 20002: 7 names no die"):
        replayed(text)


def test_a_number_seen_before_is_a_duplicate(replayed):
    throws = ({"die": "a", "face": "H", "source": "rig", "seq": seq} for seq in (1, 2, 2, 2, 3, 5))
    read = replayed(json_lines(*throws), "coin")
    assert read.counts == {"a": {"H": 4}}
    assert "duplicates dropped by `seq`: 2" in read.said
    assert "missing by `seq`: 1" in read.said


def test_a_throw_names_its_model(replayed):
    text = json_lines({"die": "a", "face": 17, "model": "D20"}, {"die": "a", "face": 20})
    assert replayed(text, None).counts == {"a": {"17": 1, "20": 1}}
    with pytest.raises(InputError, match=r"line 3: die 'b': no model is named.*--model"):
        replayed(text + json_lines({"die": "b", "face": 1}), None)


@pytest.mark.parametrize("face", ["NaN", "Infinity", "1e999", "true", "null", "7"])
def test_the_first_wrong_line_is_named(replayed, face):
    text = f'{{"die": "a", "face": 1}}\n\n{{"die": "a", "face": {face}}}\n{{"die": "a", "fa\n'
    with pytest.raises(InputError, match="line 3: "):
        replayed(text)
    read = replayed(text, skip_invalid=True)
    assert read.counts == {"a": {"1": 1}}
    assert "skipped 2 invalid" in read.said


def test_an_array_that_is_cut_short_is_refused(replayed):
    with pytest.raises(InputError, match="cut short"):
        replayed("[6, 2, 6")


CAPTURE = """\
lab/dice/status online
lab/dice/request/reset {"die": "gone"}
lab/dice/throws/my%20die 6
lab/dice/dice/throws {"die": "throws", "face": 1, "log_odds": 0.1}
lab/dice/throws {
  "die": "my die", "faces": [2, 2]
}
lab/dice/decisions/my%20die (null)
lab/dice/request/reset {"die": "my die", "transaction": "t1"}
lab/dice/throws/my%20die {"face": 3}
lab/dice/request/reset {"die": "my die", "transaction": "t1"}
other/throws/my%20die 5
lab/dice/throws/my%20die [4, 4, 4]
"""


def test_a_capture_holds_throws_and_resets_among_other_topics(replayed):
    read = replayed(CAPTURE)
    assert [(each.die, each.round, each.throws) for each in read.reports] == [
        ("my die", 1, 3),
        ("my die", 2, 4),
    ]
    assert "1 under 'other'" in read.said
    assert replayed(CAPTURE, prefix="other").counts == {"my die": {"5": 1}}


def test_an_export_needs_no_model(replayed):
    tub = Model.load("tub")
    commands = [
        Command("red", Faces([6] * 20)),
        Command("red", Reset()),
        Command("red", Faces([1] * 4)),
    ]
    text = json_lines(*lines([tub], Tracker(tub).apply(commands).journal))
    assert [(r.verdict, r.throws, r.log_odds) for r in replayed(text, None).reports] == [
        ("loaded", 14, 5.792003),
        ("fair", 4, -9.411011),
    ]
    with pytest.raises(InputError, match=r"Leave out the override of stop\.alpha"):
        replayed(text, None, stop={"alpha": 0.1})


def test_a_count_beside_a_face_is_read_only_when_asked_for(replayed):
    text = json_lines({"face": 6, "count": 2}, {"face": 2, "count": 1})
    with pytest.raises(InputError, match=r"line 1: a `count` beside a face.*--count-column"):
        replayed(text)
    assert replayed(text, count_column=["count"]).counts == {"rolls": {"2": 1, "6": 2}}


def test_a_list_of_objects_is_found_at_any_depth(replayed, offered):
    items = {3: "Bow", 4: "Tome", 5: "Star"}
    pulls = [
        {"id": place, "count": "1", "name": items[rank], "rank": str(rank), "note": "x" * 50_000}
        for place, rank in enumerate([3] * 27 + [4, 5, 4])
    ]
    counts = {"rolls": {"3": 27, "4": 2, "5": 1}}
    text = json.dumps({"info": {"uid": "1"}, "data": {"list": pulls}}, indent=1)
    read = replayed(text, face_column=["rank"])
    assert (read.counts, "--die-column name" in read.said) == (counts, False)
    text = json.dumps({"today": pulls, "before": [{"rank": 6}]})
    assert offered(text, face_column=["rank"]) == [counts, {"rolls": {"6": 1}}]


def test_lists_side_by_side_are_columns(replayed, offered):
    assert replayed('{"red": [6, 2], "blue": [3]}').counts == {
        "red": {"2": 1, "6": 1},
        "blue": {"3": 1},
    }
    assert replayed('{"roll": {"0": 6, "1": 6}}').counts == {"rolls": {"6": 2}}
    nested = '{"version": "2.0", "result": {"data": [6, 6]}}'
    assert offered(nested) == [{"rolls": {"6": 2}}]
    assert replayed('{"die": ["red", 7, 7, "red"], "roll": [6, 3, 3, 2]}').counts == COUNTS


def test_a_late_key_that_could_change_the_answer_is_refused(replayed):
    with pytest.raises(InputError, match="line 601: the first objects lack 'times'"):
        replayed(json_lines(*[{"roll": 6}] * 600, {"roll": 2, "times": 9}))
