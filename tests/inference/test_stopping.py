import math

import msgspec
import pytest

from deciban import InputError, Model, Tracker


def two(fair, loaded, faces=None, **stop):
    return Model.from_dict(
        "two",
        {
            "faces": faces or list(range(1, len(fair) + 1)),
            "hypotheses": {"fair": {"pmf": fair}, "loaded": {"pmf": loaded}},
            "stop": stop or {"alpha": 0.05, "beta": 0.05},
        },
    )


def coin(**stop):
    return two([0.5, 0.5], [0.75, 0.25], ["H", "T"], alpha=0.05, beta=0.05, **stop)


def after(model, faces):
    return Tracker(Model.load(model) if isinstance(model, str) else model).throw("red", faces)


@pytest.mark.parametrize(
    ("pattern", "decision", "throws", "log_odds"),
    [
        ([6], "accept", 14, 5.792003),
        ([1], "reject", 4, -9.411011),
        ([3], "reject", 44, -9.230983),
        ([1, 2, 3, 4, 5, 6], "reject", 25, -9.333003),
        ([6, 6, 2], "accept", 22, 5.796417),
    ],
)
def test_the_tub_stops_at_the_first_bound(pattern, decision, throws, log_odds):
    report = after("tub", pattern * 50)
    assert (report.decision, report.throws, report.log_odds) == (decision, throws, log_odds)
    assert (report.lower, report.upper) == (-9.210240, 5.293305)
    assert report.late == len(pattern) * 50 - throws


@pytest.mark.parametrize(
    ("model", "pattern", "verdict", "throws"),
    [
        ("d6", [6], "loaded", 10),
        ("coin", ["H", "T"], "fair", 918),
        ("d6", range(1, 7), "fair", 831),
        ("d20", range(1, 21), "fair", 3234),
    ],
)
def test_the_dice_presets_stop_at_known_throws(model, pattern, verdict, throws):
    report = after(model, list(pattern) * 500)
    assert (report.verdict, report.throws) == (verdict, throws)
    assert (report.lower, report.posterior) == (None, None)
    assert (report.cleared == 1) == (verdict == "fair")


def test_a_face_not_yet_seen_does_not_keep_the_test_open():
    heads, tails = after(coin(), ["H"] * 9), after(coin(), ["T"] * 9)
    assert (heads.decision, heads.throws, heads.log_odds) == ("accept", 8, 3.243721)
    assert (tails.decision, tails.throws) == ("reject", 5)


def test_a_face_that_one_hypothesis_forbids_decides_at_once():
    model = two([0.5, 0.5, 0], [0.4, 0.4, 0.2], alpha=0.05, beta=0.05, min_throws=50)
    report = after(model, 3)
    assert (report.decision, report.log_odds, report.posterior) == ("accept", 1000, 1)
    assert b"null" not in msgspec.json.encode(report)


def test_a_face_that_all_forbid_is_an_error_and_changes_nothing():
    tracker = Tracker(two([0.5, 0.5, 0], [0.75, 0.25, 0]))
    before = tracker.throw("red", 1)
    with pytest.raises(InputError, match="forbids the face 3"):
        tracker.throw("red", [1, 3])
    assert tracker.report("red") == before


def test_a_face_that_a_fair_die_cannot_show_proves_it_loaded():
    stop = {"tolerance": 0.2, "alpha": 0.01, "beta": 0.01}
    fair = {"fair": {"pmf": [0.5, 0.5, 0]}}
    model = Model.from_dict("m", {"faces": [1, 2, 3], "hypotheses": fair, "stop": stop})
    assert after(model, [1, 2, 3, 1]).throws == 3
    assert after(model, [1, 2] * 500).verdict == "fair"


def test_landing_on_a_bound_stops():
    report = after(two([0.25, 0.75], [0.5, 0.5], alpha=0.2, beta=0.2), [1, 1])
    assert (report.decision, report.throws) == ("accept", 2)


def test_throws_after_the_stop_are_late():
    report = after(coin(), ["H"] * 8 + ["T"] * 20)
    assert (report.decision, report.throws, report.late) == ("accept", 8, 20)
    assert report.counts == {"H": 8, "T": 0}


def test_huge_odds_stay_finite():
    report = after(coin(min_throws=2000), ["H"] * 2000)
    assert (report.log_odds, report.posterior) == (810.930216, 1.0)


def test_odds_past_the_range_of_the_fixed_point_sums_keep_their_sign():
    model = two([1, 1e-200], [0.5, 0.5], alpha=0.05, beta=0.05, min_throws=50_000)
    report = after(model, [2] * 50_000)
    assert report.decision == "accept"
    assert report.log_odds == pytest.approx(50_000 * math.log(0.5 / 1e-200))


def test_max_throws_ends_a_round_undecided():
    report = after(coin(max_throws=6), ["H", "H", "T"] * 3)
    assert (report.decision, report.verdict, report.code) == ("inconclusive", "undecided", 0)
    assert (report.throws, report.late) == (6, 3)


def test_a_tally_is_judged_once_on_its_totals():
    report = Tracker(Model.load("tub")).tally("red", {6: 20, "1": 1})
    expected = math.log(1 / 99) + 20 * math.log(2.1) + math.log(0.3)
    assert (report.decision, report.throws) == ("accept", 21)
    assert report.log_odds == pytest.approx(expected, abs=1e-6)
    assert Tracker(Model.load("d6")).tally("red", dict.fromkeys(range(1, 7), 500)).verdict == "fair"
