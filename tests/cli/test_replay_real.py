"""Real dice, in the files that their owners saved."""

import json
from collections import Counter

import pandas
import pytest

from deciban import replay
from deciban.inference.models.model import Model
from deciban.sources.files.options import Options
from deciban.sources.files.replay import replay_files
from deciban.tracking.tracker import Tracker
from tests.programs import ROOT

FICKETT = [
    ("fickett_d20_wizdice_purple.csv", "d20", "loaded", 188, 8_300),
    ("fickett_d20_gamescience_trimmed.csv", "d20", "undecided", 3_001, 3_001),
    ("fickett_d6_skew.csv", "d6", "loaded", 1_562, 5_000),
    ("fickett_d6_skew.csv", "tub", "fair", 38, 5_000),
    ("fickett_d6_catan_yellow.csv", "d6", "fair", 1_391, 2_000),
    ("fickett_d4_crystalcaste.csv", "d4", "fair", 818, 1_001),
    ("fickett_d8_crystalcaste.csv", "d8", "undecided", 3_001, 3_001),
]
OTHERS = [
    ("fickett_d20_wizdice_purple.csv", "d20:mean", "within", 714, 8_300),
    ("fickett_d6_skew.csv", "d6:mean", "within", 315, 5_000),
    ("fairdice_d20_black.txt", "d20:mean", "within", 652, 1_000),
    ("fairdice_d20_black.txt", "d20", "undecided", 1_000, 1_000),
    ("daily_d20.csv", "d20", "undecided", 449, 449),
    ("kerrich2000.txt", "coin", "fair", 995, 2_000),
]
NIST = """
faces = [-1, 1]
hypotheses = { good = { pmf = [0.99, 0.01] }, bad = { pmf = [0.90, 0.10] } }
stop = { alpha = 0.05, beta = 0.10 }
"""


def rounds(path, model, stop=None, **options):
    tracker = Tracker(Model.load(str(model), **stop or {}), keep_rounds=True)
    replay_files([str(path)], tracker, Options(**options), print)
    return list(tracker.rounds())


@pytest.mark.parametrize(("name", "model", "verdict", "at", "total"), FICKETT + OTHERS)
def test_one_die(real_data, name, model, verdict, at, total):
    [report] = rounds(real_data / name, model)
    assert (report.verdict, report.throws, report.throws + report.late) == (verdict, at, total)
    repeats = model == "d8" or name == "daily_d20.csv"  # That one has a month twice.
    assert ("dependent" in [alert.kind for alert in report.alerts]) == repeats


def test_a_column_a_die(real_data):
    reports = rounds(real_data / "agude_blue_fate_dice.csv", "d3")
    assert [(r.die, r.verdict) for r in reports] == [(f"Die {n}", "undecided") for n in "1234"]
    assert sum(each.throws for each in reports) == 2_001


def test_a_production_line_lot_after_lot(real_data, tmp_path):
    (tmp_path / "nist.toml").write_text(NIST)
    lots = rounds(real_data / "secom_labels.data", tmp_path / "nist.toml", {"repeat": True})
    assert (lots[0].decision, lots[0].throws, lots[0].log_odds) == ("accept", 11, 3.747379)
    verdicts = [lot.verdict for lot in lots]
    assert (verdicts.count("bad"), verdicts.count("good")) == (35, 18)
    assert sum(lot.throws for lot in lots) == 1_567


def test_ninety_five_dice_of_seven_kinds(real_data):
    path = real_data / "stanton_dice_rolls.csv"
    reports = rounds(path, "d6", die_column=["set", "die"], model_column="die")
    assert (len(reports), sum(each.throws + each.late for each in reports)) == (95, 73_887)
    assert {each.die: each.throws for each in reports if each.verdict == "loaded"} == {
        "green d20": 194,
        "jade d20": 1_024,
        "teal1 d20": 1_351,
        "white d20": 1_078,
        "black d20": 1_587,
        "ocean d20": 1_818,
    }


def test_the_averages_of_ninety_five_dice(real_data):
    dice, tracker = pandas.read_csv(real_data / "stanton_dice_rolls.csv"), Tracker()
    for (name, kind), rolls in dice.groupby(["set", "die"]):
        tracker.throw(f"{name} {kind}", rolls["result"], model=f"{kind.split()[-1]}:mean")
    assert Counter(each.verdict for each in tracker.reports()) == {"within": 55, "undecided": 40}


def test_a_production_lines_failure_rate(real_data):
    overrides = {"aliases": {"-1": "pass", "1": "fail"}}
    model = Model.load(ROOT / "examples/models/failure_rate.toml", overrides)
    [report] = replay(real_data / "secom_labels.data", model)
    assert (report.verdict, report.throws) == ("higher", 12)


def test_the_same_verdicts_through_a_broker(real_data, deciban, broker, serve):
    serve("--model", "tub")
    for model in dict.fromkeys(row[1] for row in FICKETT):
        rows = [row for row in FICKETT if row[1] == model]
        if model == "tub":
            assert deciban("reset", "fickett_d6_skew", "--broker", broker.url).returncode == 0
        paths = [real_data / row[0] for row in rows]
        result = deciban("replay", *paths, "--model", model, "--broker", broker.url, "--json")
        assert result.returncode == 0, result.stderr
        reports = map(json.loads, result.stdout.splitlines())
        assert [(r["verdict"], r["throws"], r["throws"] + r["late"]) for r in reports] == [
            row[2:] for row in rows
        ]
