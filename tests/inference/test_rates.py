"""The real Tracker's error rates and throws, against values that other programs computed."""

import math

import numpy as np
import pytest

from deciban import Model, Tracker
from deciban.inference.arrays import fresh_state
from deciban.inference.driver import tally_each
from tests.inference import simulated
from tests.inference.simulated import (
    FAIR,
    FORMAT_1,
    LOADED,
    UNKNOWN_BIAS,
    is_likely,
    standard_error,
)


@pytest.mark.parametrize(
    ("pmf", "wrong_code", "wrong_rate", "mean", "quantiles"),
    [
        (FAIR, 1, 3.736716e-5, 34.309334, [29, 78, 113]),
        (LOADED, -1, 6.792804e-3, 74.154357, [68, 134, 175]),
    ],
)
def test_the_tracker_does_what_the_plan_predicts(pmf, wrong_code, wrong_rate, mean, quantiles):
    codes, throws = simulated.decide(Model.load("tub"), pmf, 20_000, seed=1)
    assert is_likely((codes == wrong_code).sum(), len(codes), wrong_rate)
    assert throws.mean() == pytest.approx(mean, abs=3.3 * standard_error(throws))
    for share, quantile in zip((0.5, 0.95, 0.99), quantiles, strict=True):
        noise = 3.3 * math.sqrt(share * (1 - share) / len(throws))
        assert (throws < quantile).mean() - noise < share <= (throws <= quantile).mean() + noise


@pytest.mark.parametrize("row", UNKNOWN_BIAS)
def test_one_family_has_its_known_rates(row):
    preset, pmf, called_loaded, mean = UNKNOWN_BIAS[row]
    codes, throws = simulated.decide(Model.load(preset, **FORMAT_1), pmf, 200, seed=2)
    # The known values are from 2,000 dice, so a 0 or a 1 there means "within one in 2,000".
    assert is_likely((codes == 1).sum(), 200, np.clip(called_loaded, 0.0005, 0.9995))
    assert throws.mean() == pytest.approx(mean, abs=3.5 * standard_error(throws))


@pytest.mark.parametrize(("preset", "throws"), [("coin", 918), ("d6", 834), ("d20", 3239)])
def test_faces_in_rotation_clear_each_edge_by_itself_at_a_known_throw(preset, throws):
    model = Model.load(preset, **FORMAT_1)
    report = Tracker(model).throw("a", model.faces.names * 500)
    assert (report.verdict, report.throws) == ("fair", throws)


@pytest.mark.parametrize(
    ("null", "weight", "counts", "factor"),
    [
        ([0.1, 0.4, 0.5], 100, [40, 129, 233], 3.0271009447912),
        (FAIR, 6, [5, 15, 15, 15, 15, 35], 5.571642424203),
    ],
)
def test_one_dirichlet_prior_gives_the_known_bayes_factor(null, weight, counts, factor):
    model = Model.load("d6", {"faces": list(range(len(null))), "hypotheses.fair.pmf": null})
    rounds = model.rounds(state := fresh_state(model.fields, 2))
    rounds.test.priors[0]["weight"] = weight
    tally_each(rounds, np.array([0]), np.array([counts]))
    assert state["factors"][0, 0] == pytest.approx(factor, abs=1e-11)


@pytest.mark.parametrize(("preset", "pmf"), [("d6", FAIR), ("d6", LOADED), ("coin", [0.9, 0.1])])
def test_the_face_intervals_hold_at_every_look(preset, pmf):
    looks = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
    assert simulated.coverage(preset, pmf, 400, looks, seed=3) >= 0.95


def test_fair_dice_seldom_raise_an_alert():
    _, dice = simulated.alerted(FAIR, 1_000, 10_000, seed=5)
    assert dice <= 15


def test_independent_loaded_dice_are_not_called_dependent():
    kinds, _ = simulated.alerted(LOADED, 1_000, 2_000, seed=6)
    assert kinds["dependent"] <= 5
