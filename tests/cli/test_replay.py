"""`deciban replay` as a user runs it."""

import csv
import io
import json
import shlex
import tracemalloc

import pytest

from deciban.inference.models.model import Model
from deciban.sources.files.options import Options
from deciban.sources.files.replay import replay_files
from deciban.tracking.tracker import Tracker
from tests.programs import ROOT

EXAMPLES = ROOT / "examples" / "throws"


def reports(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_json_has_a_report_a_round_and_the_same_bytes_each_time(deciban):
    text = "die,face\nblue,1\n" + "red,6\n" * 14 + "blue,1\n" * 8
    first, second = (
        deciban("replay", "-", "--model", "tub", "--repeat", "--json", input=text) for _ in "12"
    )
    assert [(r["die"], r["round"], r["decision"], r["throws"]) for r in reports(first)] == [
        ("blue", 1, "reject", 4),
        ("blue", 2, "reject", 4),
        ("blue", 3, "open", 1),
        ("red", 1, "accept", 14),
    ]
    assert reports(first)[-1]["log_odds"] == 5.792003
    assert first.stdout == second.stdout
    assert "face from 'face'; die from 'die'" in first.stderr


def test_an_override_moves_the_bound(deciban):
    # Each six multiplies the odds of 1 to 99 by 2.1, and 2.1 ** 7 is the first power above 99.
    result = deciban("replay", "-", "--model", "tub", "--p2", 0.5, "--json", input="6\n" * 20)
    assert reports(result)[0]["throws"] == 7


def test_a_bad_row_ends_with_one_message_and_no_result(deciban, tmp_path):
    (tmp_path / "rolls.csv").write_text("7\n43\n12\n")
    result = deciban("replay", "rolls.csv", "--model", "d20", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.splitlines()[-1].startswith(
        "deciban: rolls.csv, line 2: 43 is not a face of d20 (1 to 20)."
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-"], "with --model"),
        (["absent.csv", "--model", "d6"], "absent.csv: No such file"),
        (["-", "-", "--model", "d6"], "given twice"),
        (["-", "--model=d6", "--layout=rows", "--layout=faces"], "--layout is given twice"),
        (["-", "--model", "d6", "--speed", "2"], "--speed needs --broker"),
    ],
)
def test_wrong_usage_says_what_to_do(deciban, arguments, message):
    result = deciban("replay", *arguments, input="6\n")
    assert result.returncode == 2
    assert message in result.stderr


def test_files_of_the_same_name_are_different_dice(deciban, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "rolls.txt").write_text("6\n")
    result = deciban("replay", "a/rolls.txt", "b/rolls.txt", "--model=d6", "--json", cwd=tmp_path)
    assert [each["die"] for each in reports(result)] == ["a/rolls.txt", "b/rolls.txt"]


def test_ids_that_look_alike_are_pointed_out(deciban):
    text = '{"die": "red", "face": 1}\n{"die": "Red ", "face": 1}\n'
    result = deciban("replay", "-", "--model", "d6", "--json", input=text)
    assert len(reports(result)) == 2
    assert "'red' and 'Red ' look alike" in result.stderr


def test_csv_keeps_a_formula_as_text(deciban):
    text = "die,face\n" + "=1+1,1\n" * 4 + "@x,6\n"
    result = deciban("replay", "-", "--model", "tub", "--csv", input=text)
    first, second = csv.DictReader(io.StringIO(result.stdout))
    assert (first["die"], first["verdict"], first["count_1"]) == ("'=1+1", "fair", "4")
    assert (first["log_odds"], second["die"]) == ("-9.411011", "'@x")


def test_a_name_cannot_drive_the_terminal(deciban):
    text = "die,face\n" + "".join(f"\x1b[2J[bold]{die},6\n" for die in "abcd")
    result = deciban("replay", "-", "--model", "d6", input=text)
    assert "\x1b" not in result.stdout + result.stderr
    assert r"\x1b[2J[bold]a" in result.stdout


def test_many_dice_lead_with_the_answer(deciban):
    result = deciban("replay", EXAMPLES / "four_dice.csv", "--model", "d6")
    lines = result.stdout.splitlines()
    assert lines[:3] == [
        "1 of 4 dice is loaded: blue.",
        "No proof against the other 3: 3 are undecided.",
        "Among 4 dice with nothing wrong, expect at most 0.004 false alarms on average.",
    ]
    assert lines[5].split()[:3] == ["blue", "d6", "loaded"]


@pytest.mark.parametrize(
    ("name", "model", "options", "verdicts"),
    [
        ("d20.txt", "d20", {}, {"d20": "loaded"}),
        ("tally.csv", "d6", {}, {"tally": "fair"}),
        ("rig.jsonl", "tub", {}, {"red": "loaded"}),
        (
            "two_sets.csv",
            "d6",
            {"die_column": ["set", "kind"], "model_column": "kind"},
            dict.fromkeys(["jade d4", "amber d4", "amber d6"], "undecided") | {"jade d6": "loaded"},
        ),
    ],
)
def test_the_examples_show_what_they_were_simulated_from(name, model, options, verdicts):
    replay_files(
        [str(EXAMPLES / name)], tracker := Tracker(Model.load(model)), Options(**options), print
    )
    assert {each.die: each.verdict for each in tracker.rounds()} == verdicts


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("deciban.sources.files.ordering.BATCH", 2_000)

    def peak(rows):
        path = tmp_path / "long.csv"
        path.write_text("die,face,note\n" + f"red,1,{'x' * 40}\n" * rows)
        tracemalloc.start()
        try:
            replay_files([str(path)], Tracker(Model.load("d6")), Options(), print)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(120_000) < 1.2 * peak(30_000)


def test_a_doubt_shows_the_columns_and_a_command_for_each_reading(deciban, tmp_path):
    (tmp_path / "my class.csv").write_text("Ann Lee,Bob\n6,3\n2,3\n6,1\n")
    asked = deciban("replay", "my class.csv", "--model=d6", "--json", cwd=tmp_path)
    assert (asked.returncode, asked.stdout) == (2, "")
    assert "'Ann Lee': '6', '2', '6'" in asked.stderr
    commands = [
        shlex.split(line) for line in asked.stderr.splitlines() if " deciban replay" in line
    ]
    apart, pooled = (reports(deciban(*words[1:], cwd=tmp_path)) for words in commands[:2])
    assert [(each["die"], each["throws"]) for each in apart + pooled] == [
        ("Ann Lee", 3),
        ("Bob", 3),
        ("my class", 6),
    ]
