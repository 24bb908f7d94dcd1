"""The text for people who know no statistics."""

import pytest

from deciban import Model, Tracker
from deciban.inference.planning.remaining import throws_to_clear
from deciban.present.report_text import describe
from deciban.present.summary import summarise

LOADED = [0.05, 0.15, 0.15, 0.15, 0.15, 0.35]


def told(model, faces, *, evidence=None):
    tracker = Tracker(model)
    tracker.throw("red", faces)
    if evidence:
        tracker.observe("red", evidence)
    text = describe(tracker.report("red", detailed=True), model)
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("name", "mean"), [("coin", 1_354), ("d6", 1_520), ("d20", 7_180), ("tub", 34.3)]
)
def test_the_forecast_for_a_new_die_is_near_a_fair_die_s_mean_throws(name, mean):
    model = Model.load(name)
    forecast = throws_to_clear(model, Tracker(model).tally("new", {}))
    assert forecast == pytest.approx(mean, rel=0.1)


def test_the_forecast_waits_for_a_face_that_only_a_fair_die_shows():
    hypotheses = {"fair": {"pmf": "uniform"}, "loaded": {"pmf": [0] + [1 / 19] * 19}}
    stop = {"alpha": 0.01, "beta": 0.01}
    model = Model.from_dict("m", {"faces": [*range(20)], "hypotheses": hypotheses, "stop": stop})
    assert throws_to_clear(model, Tracker(model).tally("new", {})) == pytest.approx(20, rel=0.25)


def test_two_throws_are_too_few():
    text = told(Model.load("d20"), [1, 14])
    assert text.startswith("red: undecided after 2 throws")
    assert int(text.split("about ")[1].split()[0].replace(",", "")) == pytest.approx(7_180, rel=0.1)


def test_a_loaded_die_comes_with_the_size_of_its_bias():
    text = told(Model.load("d6"), [6, 1, 6, 2, 3, 6, 6, 4, 5, 6] * 30)
    assert text.startswith("red: loaded at throw")
    assert "(95% sure) 6 50.0% 16.7% " in text
    assert "too often" in text


def test_a_fair_die_is_told_what_fair_means():
    text = told(Model.load("d6"), [1, 2, 3, 4, 5, 6] * 139)
    assert text.startswith("red: fair at throw 831")
    assert "25% of its fair share" in text
    assert "dependent: a throw repeats the one before it too often or too seldom" in text


def test_a_diagnosis_names_the_likeliest_cause_and_the_best_action():
    model = Model.from_dict(
        "clinic",
        {
            "faces": [1, 2, 3, 4, 5, 6],
            "hypotheses": {
                "fair": {"prior": 0.98, "pmf": "uniform"},
                "six": {"prior": 0.01, "pmf": LOADED},
                "one": {"prior": 0.01, "pmf": LOADED[::-1]},
            },
            "stop": {"p1": 1e-4, "p2": 0.995},
            "evidence": {
                "float": {"values": ["level", "tilts"], "fair": [0.95, 0.05]}
                | {"six": [0.3, 0.7], "one": [0.3, 0.7]}
            },
            "actions": {
                "keep": {"fair": 0, "six": -100, "one": -100},
                "discard": {"fair": -5, "six": 0, "one": 0},
            },
        },
    )
    text = told(model, [6, 6, 6, 2], evidence={"float": "tilts"})
    assert "six 54.3%, fair 45.6%, one 0.16%" in text
    assert "Best action: discard. On average each is worth: keep -54.42, discard -2.279." in text


def test_a_long_table_keeps_the_loaded_dice_and_the_alerts():
    tub = Model.load("tub")
    tracker = Tracker(tub)
    for die in range(198):
        tracker.throw(f"die-{die}", 2)
    tracker.throw("stuck", [1] * 40)
    tracker.throw("red", [6] * 14)
    lines = summarise(list(tracker.rounds()), {tub.digest: tub}).splitlines()
    assert lines[0] == "1 of 200 dice is loaded: red."
    assert "at most 0.01 false alarms" in lines[2]  # 200 x (1/99) / 199
    names = [line.split()[0] for line in lines if " tub " in line]
    assert (len(names), names[0], names[-1]) == (100, "red", "stuck")


def test_one_die_s_rounds_stay_in_order():
    tub = Model.load("tub", repeat=True)
    tracker = Tracker(tub, keep_rounds=True)
    tracker.throw("line", [1] * 4 + [6] * 14 + [1] * 4 + [6] * 14 + [2])
    lines = summarise(list(tracker.rounds()), {tub.digest: tub}).splitlines()
    assert lines[:2] == [
        "2 of 5 rounds are loaded: round 2 and round 4.",
        "No proof against the other 3: 2 are fair and 1 is undecided.",
    ]
    verdicts = [line.split(" tub ")[1].split()[0] for line in lines if " tub " in line]
    assert verdicts == ["fair", "loaded", "fair", "loaded", "undecided"]
