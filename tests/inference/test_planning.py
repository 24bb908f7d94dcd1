import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from deciban import InputError, Model, Tracker, plan
from deciban.inference.planning import lattice
from deciban.inference.planning import plan as planning
from deciban.inference.planning.plan import Forecast, forecast, serial_cost, truths_of
from deciban.inference.planning.simulation import mean_interval, rate_interval
from deciban.inference.planning.thresholds import cheapest
from tests.programs import ROOT

EXAMPLES = ROOT / "examples" / "models"


@pytest.fixture(autouse=True)
def _short_simulations(monkeypatch):
    monkeypatch.setattr(planning, "BUDGET", 10e6)


def pair(fair, loaded, prior=0.5, **stop):
    hypotheses = {"fair": {"pmf": list(fair)}, "loaded": {"pmf": list(loaded), "prior": prior}}
    document = {"faces": list(range(len(fair))), "hypotheses": hypotheses, "stop": stop}
    return Model.from_dict("pair", document)


def planned(model):
    return forecast(model, truths_of(model)).values()


def test_nists_plan_comes_out_to_its_last_digit():
    model = Model.load(EXAMPLES / "production_line.toml")
    good, bad = planned(model)
    assert (round(good.accept, 7), round(good.mean_throws, 5)) == (0.0220471, 30.21273)
    assert (round(bad.accept, 7), round(bad.mean_throws, 5)) == (0.9004212, 22.36915)
    clean = Tracker(model).throw("lot", [-1] * 30)
    assert (clean.verdict, clean.throws) == ("good", 24)
    assert Tracker(model).throw("lot", [1, "FAIL"]).verdict == "bad"


@pytest.mark.parametrize(
    ("rate", "printed"),
    [
        (0.02, (0.964, 0.001, 34.8)),
        (0.04, (0.769, 0.019, 46.4)),
        (0.06, (0.506, 0.108, 54.3)),
        (0.08, (0.291, 0.290, 56.1)),
        (0.10, (0.155, 0.516, 52.8)),
        (0.16, (0.020, 0.930, 34.2)),
    ],
)
def test_gsdesigns_plan_comes_out_to_its_last_digit(rate, printed):
    model = pair([0.96, 0.04], [0.9, 0.1], alpha=0.04, beta=0.2, min_throws=4, max_throws=75)
    own = forecast(model, {"given": np.array([1 - rate, rate])})["given"]
    assert (round(own.reject, 3), round(own.accept, 3), round(own.mean_throws, 1)) == printed
    assert own.inconclusive == pytest.approx(1 - own.reject - own.accept)


PMFS = (
    st.lists(st.integers(0, 4), min_size=3, max_size=3)
    .filter(any)
    .map(lambda w: np.divide(w, sum(w)))
)


@settings(max_examples=60)
@given(PMFS, PMFS, PMFS, st.integers(0, 5), st.sampled_from([0.05, 0.2, 1 / 3]))
def test_the_exact_plan_is_the_tracker_on_every_sequence(fair, loaded, true, least, rate):
    assume(not np.allclose(fair, loaded) and not true[fair + loaded == 0].any())
    model = pair(
        fair.tolist(), loaded.tolist(), alpha=rate, beta=0.2, min_throws=least, max_throws=5
    )
    sequences = np.array(list(itertools.product(np.flatnonzero(true), repeat=5)))
    tracker, dice = Tracker(model), np.arange(len(sequences))
    tracker.throw_arrays(list(map(str, dice)), dice.repeat(5), sequences.ravel())
    chances, reports = true[sequences].prod(axis=1), list(tracker.reports())

    own = forecast(model, {"given": true})["given"]
    assert own.dice is None
    assert own.mean_throws == pytest.approx(chances @ [each.throws for each in reports])
    for decision in ("accept", "reject", "inconclusive"):
        expected = chances @ [each.decision == decision for each in reports]
        assert getattr(own, decision) == pytest.approx(expected)


def test_a_tiny_error_rate_is_that_of_the_gamblers_ruin():
    fair, _ = planned(pair([0.75, 0.25], [0.25, 0.75], alpha=1e-30, beta=1e-30))
    steps = math.ceil(math.log(1e30, 3))
    assert fair.accept == pytest.approx(1 / (1 + 3**steps), rel=1e-8, abs=0)
    assert fair.mean_throws == pytest.approx(steps / 0.5)


def test_a_lattice_too_large_is_simulated_instead(monkeypatch):
    monkeypatch.setattr(lattice, "MAX_CELLS", 100)
    fair, loaded = planned(Model.load("tub"))
    for own, name, value in (
        (fair, "mean_throws", 34.309334),
        (loaded, "mean_throws", 74.154357),
        (loaded, "reject", 6.792804e-3),
    ):
        low, high = own.intervals[name]
        assert getattr(own, name) == pytest.approx(value, abs=high - low)


def test_a_test_too_long_to_throw_singly_is_planned_in_blocks():
    fair, _ = planned(pair([0.5, 0.5], [0.49999, 0.50001], alpha=0.01, beta=0.01))
    # Wald's approximation is sharp for such small steps: 0.98 ln 99, over 2e-10 a throw.
    assert fair.coarse and fair.mean_throws == pytest.approx(2.25e10, rel=0.15)
    assert fair.accept < 0.02


def test_a_failure_rate_of_one_in_ten_thousand_gets_an_answer():
    rare = plan(ROOT / "examples/models/failure_rate.toml", set=["target=1e-4"], tolerance=1e-4)
    # A hundred times the 742 items that a rate of one in a hundred takes.
    assert rare.truths["on target"].mean_throws == pytest.approx(74_200, rel=0.2)
    assert "Approximate" in repr(rare)


def test_the_table_for_lots_has_nists_numbers():
    rows = plan(ROOT / "examples/models/production_line.toml").inspection.rows
    assert [next(row.first for row in rows if row.good == n) for n in range(3)] == [24, 49, 74]
    for row in rows:
        for items in (row.first, row.last):
            line = math.ceil(1.205378 + 0.03974743 * items)
            assert row.bad == (line if line <= items else None)


def test_an_inspector_with_the_table_decides_as_the_tracker_does():
    model, random = Model.load(ROOT / "examples/models/lots.toml"), np.random.default_rng(0)
    planned, tracker, ends = plan(model), Tracker(model), set()
    numbers = [row for row in planned.inspection.rows for _ in range(row.first, row.last + 1)]
    for lot in range(400):
        fails = random.random(100) < 0.04
        for items, (count, row) in enumerate(zip(fails.cumsum(), numbers, strict=True), 1):
            is_good = row.good is not None and count <= row.good
            if is_good or count >= (row.bad or math.inf):
                expected = ("accept", "good", -1, items) if is_good else ("reject", "bad", 1, items)
                break
        report = tracker.throw(lot, np.where(fails, "fail", "pass"))
        assert (report.decision, report.verdict, report.code, report.throws) == expected
        ends.add((report.decision, report.throws == 100))
    assert len(ends) == 4
    assert planned.truths["good"].accept > 0.95 and planned.truths["good"].inconclusive == 0


def test_unknown_bias_is_planned_for_a_fair_die_and_one_at_the_tolerance():
    fair, loaded = planned(Model.load("coin"))
    assert loaded.pmf == pytest.approx([0.55, 0.45])
    for own, mean in ((fair, 1354), (loaded, 1816)):
        low, high = own.intervals["mean_throws"]
        assert own.mean_throws == pytest.approx(mean, abs=high - low)


def test_a_diagnosis_is_planned_verdict_by_verdict():
    plans = list(planned(Model.load(EXAMPLES / "diagnosis.toml")))
    for name, own in zip(("fair", "six_heavy", "one_heavy"), plans, strict=True):
        assert own.verdicts[name] > 0.98
        assert sum(own.verdicts.values()) == pytest.approx(1)


def test_one_serial_pass_has_its_known_cost():
    cost = serial_cost(*planned(Model.load("tub")), 100)
    assert (round(cost.failure, 5), round(cost.mean_throws, 1)) == (0.00863, 1781.8)


def test_a_serial_pass_over_two_dice_by_hand():
    fair = Forecast(accept=0.1, reject=0.9, inconclusive=0, mean_throws=10, quantiles={})
    loaded = Forecast(accept=0.7, reject=0.2, inconclusive=0.1, mean_throws=20, quantiles={})
    cost = serial_cost(fair, loaded, 2)
    assert cost.failure == pytest.approx(1 - (0.7 + 0.9 * 0.7) / 2)
    assert cost.missed == pytest.approx(0.9 * 0.3)
    assert cost.mean_throws == pytest.approx(((20 + 0.3 * 10) + (10 + 0.9 * 20)) / 2)


def test_intervals_have_their_textbook_values():
    assert rate_interval(np.arange(263) < 81) == pytest.approx((0.2553, 0.3662), abs=5e-5)
    reach = 2.093 * math.sqrt(35 / 20)  # Student's t with 19 degrees of freedom.
    assert mean_interval(np.arange(20)) == pytest.approx((9.5 - reach, 9.5 + reach), abs=0.02)


def test_the_tubs_cheapest_thresholds():
    best = cheapest(Model.load("tub"), miss=1000, false_alarm=100, throw=0.01)
    assert (best.p1, 1 - best.p2) == pytest.approx((9.9e-5, 0.001), rel=0.05)
    assert round(best.expected_cost, 3) == 0.417


@pytest.mark.parametrize(
    ("fair", "loaded", "throw"),
    [
        ([0.5, 0.5], [0.4, 0.6], 0.02),
        ([0.99, 0.01], [0.9, 0.1], 0.1),
        ([0.5, 0.5, 0], [0.4, 0.4, 0.2], 0.5),
        ([1, 0], [0.998, 0.002], 0.002),
    ],
)
def test_no_nearby_thresholds_cost_less_by_the_exact_plan(fair, loaded, throw):
    def cost(p1, p2):
        clean, biased = planned(pair(fair, loaded, 0.2, p1=p1, p2=p2))
        return 0.8 * (50 * clean.accept + throw * clean.mean_throws) + 0.2 * (
            200 * biased.reject + throw * biased.mean_throws
        )

    model = pair(fair, loaded, 0.2, alpha=0.1, beta=0.1)
    best = cheapest(model, miss=200, false_alarm=50, throw=throw)
    least = cost(best.p1, best.p2)
    assert best.expected_cost == pytest.approx(least, rel=0.003)
    for low, high in ((0.7, 1), (1.4, 1), (1, 0.7), (1, 1.4)):
        assert cost(best.p1 * low, 1 - (1 - best.p2) * high) >= least * (1 - 1e-6)


@pytest.mark.parametrize(
    ("costs", "decision", "expected"),
    [
        ((10, 100, 1), "reject", 0.1),
        ((100, 100, 0.5), "reject", 1),
        ((1e4, 1, 0.5), "accept", 0.99),
    ],
)
def test_dear_throws_are_not_worth_making(costs, decision, expected):
    miss, false_alarm, throw = costs
    best = cheapest(Model.load("tub"), miss=miss, false_alarm=false_alarm, throw=throw)
    assert (best.p1, best.decision, best.expected_cost) == (None, decision, pytest.approx(expected))


@pytest.mark.parametrize("throw", [0, -1, math.nan, math.inf, 1e-13])
def test_senseless_costs_are_refused(throw):
    with pytest.raises(InputError, match="throw"):
        cheapest(Model.load("tub"), miss=1, false_alarm=1, throw=throw)
