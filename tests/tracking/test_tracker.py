"""What a Python program may hand to a Tracker."""

import numpy as np
import pandas as pd
import pytest

from deciban import InputError, Model, Tracker

D6 = Model.load("d6")
THROWN = pd.Series([6, 6, 6, 1, 6, 6])


@pytest.mark.parametrize(
    "counts",
    [{1: 50, 6: 200}, pd.DataFrame({1: [6], 2: [6]}), THROWN.value_counts(), {1, 6}],
    ids=type,
)
def test_counts_and_tables_are_not_taken_for_throws(counts):
    with pytest.raises(InputError, match="use `tally`"):
        Tracker(D6).throw("a", counts)


def test_a_series_is_thrown_and_its_counts_are_tallied():
    tracker = Tracker(D6)
    assert tracker.throw("a", THROWN).counts == tracker.tally("b", THROWN.value_counts()).counts
    assert tracker.report("b").counts["6"] == 5
    with pytest.raises(InputError, match="whole number"):
        tracker.tally("c", THROWN.value_counts(normalize=True))


def test_a_number_names_the_same_die_as_its_digits():
    tracker = Tracker(D6)
    for names in ([7], np.array([7]), ["7"]):
        tracker.throw_arrays(names, [0], [5])
    assert (len(tracker), 7 in tracker, tracker.report(7).throws) == (1, True, 3)
    assert tracker.tally(7, {1: 1}).throws == 4
    tracker.reset(7)
    assert (tracker.tally(7, {1: 1}).die, next(tracker.reports([7])).round) == ("7", 2)


def test_a_reset_keeps_the_dies_model_at_every_door():
    tracker = Tracker(Model.load("d20"))
    tracker.throw("a", 1, model="d6")
    tracker.reset("a")
    with pytest.raises(InputError, match="follows d6, not d20"):
        tracker.throw_arrays(["a"], [0], [0])
    assert tracker.tally("a", {1: 1}).model == "d6"
    tracker.reset("a")
    assert tracker.throw("a", 1).model == "d6"


LINE = {
    "faces": ["pass", "fail", "burnt"],
    "hypotheses": {"good": {"pmf": [0.99, 0.01, 0]}, "broken": {"pmf": [0.80, 0.15, 0.05]}},
    "stop": {"alpha": 0.001, "beta": 0.001, "min_throws": 20_000},
}
WHEEL = {
    "faces": [*range(999), "burnt"],
    "hypotheses": {"good": {"pmf": [1 / 999] * 999 + [0]}},
    "stop": {"alpha": 0.001, "beta": 0.001, "tolerance": 0.25},
}


def test_no_number_of_throws_makes_up_for_a_forbidden_face():
    line, wheel = Tracker(Model.from_dict("line", LINE)), Tracker(Model.from_dict("wheel", WHEEL))
    for report in (
        line.throw("thrown", ["pass"] * 6_000 + ["burnt"]),
        line.tally("tallied", {"pass": 10**9, "fail": 10**7, "burnt": 1}),
        wheel.tally("tallied", dict.fromkeys(range(999), 10**6) | {"burnt": 1}),
    ):
        assert (report.decision, report.log_odds > report.upper) == ("accept", True)
        assert report.posterior in (None, 1)


def test_a_block_of_zeros_begins_no_round():
    tracker = Tracker(Model.load("tub", repeat=True))
    decided = tracker.tally("red", {6: 30})
    assert tracker.tally("red", {6: 0}) == decided
    assert tracker.tally("new", {20: 0}, model="d20").throws == 0
    assert tracker.throw("new", 8, model="d8").model == "d8"


def test_an_override_reaches_the_presets_that_it_suits_or_is_refused():
    tracker = Tracker(overrides={"stop.alpha": 0.1})
    assert tracker.throw("a", 6, model="d6").upper == 2.302585
    assert tracker.throw("b", 6, model="tub").upper == 5.293305
    with pytest.raises(InputError, match="alpha reaches no model"):
        Tracker(Model.load("tub"), overrides={"alpha": 0.1})
