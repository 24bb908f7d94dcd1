"""`fit`, `mean` and `compare` against values that other programs computed, and where their error
rates are hardest to hold. Every die is looked at after every throw."""

import numpy as np
import pytest

from deciban import InputError, Model, Tracker
from tests import plain
from tests.inference import sided
from tests.inference.sided import FAILURES, JACKPOT, compare, drifting, slots, steady, two_arms
from tests.inference.simulated import FAIR, decide, is_likely, one_face_off, standard_error


def holds(wrong, rate):
    return np.mean(wrong) < rate or is_likely(int(np.sum(wrong)), len(wrong), rate)


def test_the_families_give_the_known_odds():
    counts = dict(enumerate([5, 15, 15, 15, 15, 35], 1))
    assert Tracker(Model.load("d6")).tally("red", counts).log_odds == 5.232672


@pytest.mark.parametrize(
    ("model", "pmf", "mean"),
    [
        (Model.load("d6"), FAIR, 1_520),
        (Model.load("d20", alpha=0.01), one_face_off(20, 1.5), 1_850),
        (Model.load("d6", alpha=0.01), one_face_off(6, 1.25), 1_520),
        (Model.load("d6:mean"), FAIR, 510),
        (Model.load("d20:mean"), one_face_off(20, 1), 520),
        (FAILURES, [0.998, 0.002], 212),
        (FAILURES, [0.95, 0.05], 103),
    ],
)
def test_the_mean_throws_are_the_known_ones(model, pmf, mean):
    _, throws = decide(model, pmf, 500, seed=1)
    assert throws.mean() == pytest.approx(mean, abs=0.03 * mean + 3 * standard_error(throws))


@pytest.mark.parametrize(
    "shifts",
    [
        [1, *[-0.2] * 5],
        [-1, *[0.2] * 5],
        [1, 1, *[-0.5] * 4],
        [1, -1, 0, 0, 0, 0],
        [1, -0.5, -0.5, 0, 0, 0],
    ],
    ids=["high edge", "low edge", "two up", "up and down", "one up and half down"],
)
def test_a_die_at_an_edge_is_seldom_cleared(shifts):
    # A tiny alpha keeps the other test from ending these rounds first.
    model = Model.load("d6", tolerance=0.5, alpha=1e-12, beta=0.1)
    codes, _ = decide(model, (1 + 0.5 * np.array(shifts)) / 6, 1_500, seed=2)
    assert holds(codes < 0, 0.1)


@pytest.mark.parametrize(
    ("model", "faces", "verdict", "throws"),
    [
        (Model.load("d6:mean"), [6], "higher", 16),
        (Model.load("d6:mean"), [1], "lower", 16),
        (Model.load("d6:mean"), [1, 2, 3, 4, 5, 6], "within", 378),
        (FAILURES, ["pass"], "within", 175),
    ],
)
def test_a_mean_stops_at_a_known_throw(model, faces, verdict, throws):
    report = Tracker(model).throw("red", faces * 200)
    assert (report.verdict, report.throws) == (verdict, throws)


@pytest.mark.parametrize(
    ("model", "pmf", "wrong", "rate"),
    [
        (FAILURES, [0.99, 0.01], 1, 0.05),
        (FAILURES, [0.98, 0.02], -1, 0.1),
        (JACKPOT, slots(0.95), 1, 0.05),
        (JACKPOT, slots(1.25), -1, 0.1),
        (JACKPOT, slots(0.65), -1, 0.1),
        (Model.load("d6:mean", alpha=0.05), [0.5, 0, 0, 0, 0, 0.5], 1, 0.05),
        (Model.load("d6:mean", beta=0.1), [0.44, 0, 0, 0, 0, 0.56], -1, 0.1),
    ],
)
def test_a_mean_holds_its_rates_at_the_target_and_the_edges(model, pmf, wrong, rate):
    assert holds(decide(model, pmf, 600, seed=3)[0] == wrong, rate)


def test_the_interval_of_a_mean_holds_at_every_look():
    model, random, held = Model.load("d6:mean", min_throws=10**6), np.random.default_rng(4), []
    for die in range(100):
        tracker = Tracker(model)
        looks = (tracker.throw(die, random.integers(1, 7, 2**n)).estimate for n in range(11))
        held.append(all(each.low <= 3.5 <= each.high for each in looks))
    last = tracker.report(die).estimate
    assert np.mean(held) >= 0.95 and last.high - last.low < 0.33  # One look would give 0.15.


def test_pairs_and_blocks_give_the_known_odds():
    tracker = Tracker(two_arms())
    for _ in range(20):
        tracker.throw("pairs", "ok", arm="baseline")
        pairs = tracker.throw("pairs", "error", arm="Canary")
    assert (pairs.verdict, pairs.throws, pairs.log_odds) == ("higher", 32, 3.144008)
    tracker.tally("block", {"ok": 90, "error": 10}, arm="baseline")
    assert tracker.tally("block", {"ok": 70, "error": 30}, arm="canary").log_odds == 3.534347

    tracker = Tracker(two_arms(0.05))
    tracker.tally("gate", {"ok": 44_700 - 8_502, "error": 8_502}, arm="baseline")
    report = tracker.tally("gate", {"ok": 45_489 - 8_279, "error": 8_279}, arm="canary")
    assert (report.verdict, report.log_odds) == ("lower", 3.206676)
    assert report.estimate.value == pytest.approx(8_279 / 37_210 / (8_502 / 36_198), rel=1e-4)
    assert report.estimate.high < 1
    assert report.arms["canary"] == {"ok": 37_210, "error": 8_279}


def test_a_pair_of_blocks_and_then_single_throws_agree_with_the_plain_method():
    random, tracker = np.random.default_rng(5), Tracker(two_arms(min_throws=10**6))
    arms = [0, 1, *(random.random(300) < 0.3).astype(int).tolist()]
    sizes = [30, 30, *[1] * 300]
    messages = [
        (arm, *random.multinomial(n, [0.7, 0.3]).tolist())
        for arm, n in zip(arms, sizes, strict=True)
    ]
    for (arm, ok, error), odds in zip(messages, plain.two_arms(messages, 0.2), strict=True):
        name = ("baseline", "canary")[arm]
        if ok + error == 1:
            report = tracker.throw("a", "ok" if ok else "error", arm=name)
        else:
            report = tracker.tally("a", {"ok": ok, "error": error}, arm=name)
        assert report.log_odds == pytest.approx(odds, abs=1e-6)


@pytest.mark.parametrize(
    ("side", "traffic", "mean"),
    [("both", sided.in_turn, 827), ("above", sided.in_turn, 674), ("both", sided.at_random, 1_042)],
)
def test_two_arms_take_the_known_throws(side, traffic, mean):
    reports = compare(two_arms(side=side), traffic, steady(0.5, 0.6), 800, seed=6)
    throws = np.array([each.throws for each in reports])
    assert throws.mean() == pytest.approx(mean, abs=0.02 * mean + 3 * standard_error(throws))


@pytest.mark.parametrize(
    ("traffic", "as_counts"),
    [(sided.ramping, False), (sided.in_bursts, False), (sided.ramping, True)],
)
@pytest.mark.parametrize(("ratio", "wrong"), [(1, 1), (1.5, -1)], ids=["equal", "at the edge"])
def test_two_arms_hold_their_rates_under_drift(traffic, as_counts, ratio, wrong):
    dice = 100 if as_counts else 600
    reports = compare(two_arms(0.5), traffic, drifting(ratio), dice, 7, as_counts=as_counts)
    assert holds([each.code == wrong for each in reports], 0.05)
    assert holds([not each.estimate.low <= ratio <= each.estimate.high for each in reports], 0.05)


@pytest.mark.parametrize(
    ("model", "arm", "complaint"),
    [
        (two_arms(), None, "`arm` is missing. The arms of canary are baseline and canary"),
        (two_arms(), "blue", "'blue' is not an arm"),
        (FAILURES, "canary", "failure_rate has no arms"),
    ],
)
def test_an_arm_must_suit_the_model(model, arm, complaint):
    tracker, face = Tracker(model), model.faces.names[0]
    for call, thrown in ((tracker.throw, face), (tracker.tally, {face: 3})):
        with pytest.raises(InputError, match=complaint):
            call("a", thrown, arm=arm)
    assert not len(tracker)


@pytest.mark.parametrize(
    ("source", "overrides", "complaint"),
    [
        ("d6:mean", {"target": 6}, "strictly between the values, 1 and 6"),
        ("d6:mean", {"stop.tolerance": 3}, "so wide"),
        ("d6:mean", {"values": [1, 2]}, "values has 2 entries"),
        ("d6:mean", {"stop.side": "up"}, '"both", "above" and "below"'),
        ("2d6", {"stop.clear": "together"}, "the same chance and tolerance"),
        ("coin", {"stop.suspect": ["opposite faces"]}, "one pair"),
        ("tub", {"stop.at_max": "decide"}, "needs stop.max_throws"),
        ("tub", {"stop.accept": "good"}, "give fair or loaded"),
        ("tub", {"watch.alerts": ["broken"]}, '"stuck" and "dependent"'),
        ("tub", {"limits": [1, 2, 3, 4, 5]}, "name the face 1 in words"),
        ("coin", {"hypotheses.fair.weights": [1, 1]}, "not both"),
    ],
)
def test_a_wrong_model_is_refused(source, overrides, complaint):
    with pytest.raises(InputError, match=complaint):
        Model.load(source, overrides)
