"""Numbers: the error rates, and each way in which real values are not tame."""

import math

import numpy as np
import pytest

from deciban import InputError, Model, Tracker
from tests.inference.simulated import is_likely
from tests.programs import ROOT
from tests.shapes import (
    SHAPES,
    arms_model,
    in_turn,
    judged,
    mean_model,
    measure,
    share,
    slow_tail,
    until_decided,
)

LATENCY = {"quantiles": [0.5, 0.95], "tolerance": 0.1}
BORE = mean_model(74, 0.005)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def thrown(model, values, **options):
    tracker = Tracker(model)
    tracker.throw("x", values, **options)
    return tracker.report("x", detailed=True)


def kinds(report):
    return [each.kind for each in report.alerts]


@pytest.mark.parametrize("name", SHAPES)
def test_the_error_rates_hold_whatever_the_shape(name, random):
    draw, mean, sd = SHAPES[name]
    values, most = draw(random, (200, 1_500)), 0.09 if "1.5" in name or "AR" in name else 0.06
    assert share(judged(mean_model(mean, 0.1 * sd), values)[0], 1) <= most
    for edge in (mean - 0.2 * sd, mean + 0.2 * sd):
        assert share(judged(mean_model(edge, 0.2 * sd), values)[0], -1) <= most
    ramp = np.linspace(0.05, 0.5, 1_500)
    drifting, arms = values + 9 * sd * ramp, random.random(values.shape) < ramp
    assert share(judged(arms_model(margin=0.1 * sd), drifting, arms)[0], 1) <= most


@pytest.mark.parametrize(
    ("stop", "later", "most"),
    [
        ({"tolerance": 0.1}, lambda r, size: 1.1 * r.lognormal(size=size), 1.15 * 7_200),
        (LATENCY, lambda r, size: 1.1 * r.lognormal(size=size), 1.15 * 4_700),
        (LATENCY | {"side": "above"}, slow_tail, 2_500),
    ],
)
def test_a_real_difference_is_found_soon(stop, later, most, random):
    def draw(size):
        return in_turn(random.lognormal(size=size), later(random, size))

    reports = until_decided(arms_model(**stop), draw, 100, 2_000)
    assert np.mean([each.throws for each in reports]) < most and share(reports, 1) >= 0.94
    found = [each for each in reports if each.code > 0]
    assert all(each.estimate.low > 1 for each in found if not each.found_in)
    if later is slow_tail:
        assert np.mean([each.found_in == "p99" for each in found]) > 0.8
    elif "quantiles" in stop:
        assert np.mean([each.found_in == "bulk" for each in found]) > 0.8


def test_a_far_slower_tail_is_not_said_to_be_in_the_bulk(random):
    def draw(size):
        first, second = random.lognormal(0, 0.2, (2, *size))
        return in_turn(first, second * np.where(random.random(size) < 0.1, 20, 1))

    reports = until_decided(arms_model(**LATENCY), draw, 50, 500)
    assert np.mean([each.found_in in ("p95", "p99") for each in reports]) > 0.8


def test_intervals_cover_the_truth_however_often_one_looks(random):
    tracker, is_covered = Tracker(arms_model(tolerance=0.1)), np.ones(100, bool)
    for _ in range(15):
        first, second = random.exponential(size=(2, 100, 100))
        measure(tracker, *in_turn(first, 2 * second))
        found = [each.overall.estimate for each in tracker.reports(detailed=True)]
        is_covered &= [not each or each.low <= 2 <= each.high for each in found]
    assert all(found) and is_covered.mean() >= 0.93


def test_the_summary_is_of_all_the_values(random):
    values = random.normal(1e9 + 0.1, 0.01, 777)
    report = thrown(mean_model(1e9 + 0.1, 0.005), values)
    assert (report.verdict, report.summary["count"], report.counts) == ("within", 777, {})
    assert report.summary["mean"] == pytest.approx(values.mean(), abs=1e-4)
    assert report.summary["sd"] == pytest.approx(values.std(ddof=1), rel=1e-4)

    first, second = random.lognormal(size=(2, 1, 5_000))
    measure(tracker := Tracker(arms_model(**LATENCY)), *in_turn(first, 3 * second))
    quantiles = tracker.report("0", detailed=True).summary["B"]["quantiles"]
    assert list(quantiles.values()) == pytest.approx(np.quantile(3 * second, [0.5, 0.95]), rel=0.02)


def test_an_edge_that_was_ruled_out_earlier_does_not_clear_a_mean_that_has_stepped(random):
    values = random.normal(size=(200, 3_000))
    values[:, :150] -= 0.15
    values[:, 150:] += 0.5
    late = [each for each in judged(mean_model(0, 0.2), values)[0] if each.throws > 400]
    assert share(late, -1) < 0.15


def test_an_arm_whose_mean_rests_on_rare_values_is_not_called_lower(random):
    size = 200, 2_000
    rare = random.normal(0.5, 0.1, size) + 50 * (random.random(size) < 0.01)
    reports, _ = judged(arms_model(tolerance=0.1), *in_turn(random.normal(1, 0.1, size), rare))
    assert share(reports, 1) < 0.12


def test_closing_waives_the_300_values_and_says_so(random):
    tracker = Tracker(arms_model(tolerance=0.1))
    measure(tracker, *in_turn(*random.normal([[[1]], [[2]]], 0.1, (2, 1, 100))))
    assert (tracker.report("0").code, tracker.report("0").held) == (0, "values")
    assert (tracker.close("0").verdict, tracker.report("0").waived) == ("higher", "values")


@pytest.mark.parametrize("place", [0, 7, 30])
@pytest.mark.parametrize("wild", [999_999, -999, 1e100])
def test_one_wild_reading_is_set_aside_and_told_of(place, wild, random):
    values = random.normal(74, 0.01, 600)
    report = thrown(BORE, np.insert(values, place, wild))
    assert (report.verdict, report.now, kinds(report)) == ("within", -1, ["wild"])
    assert report.summary["set_aside"] == 1
    assert report.summary["mean"] == pytest.approx(values.mean())


def test_a_jump_that_lasts_is_a_change_and_a_sensor_that_keeps_failing_holds_the_verdict(random):
    good = random.normal(74, 0.01, 600)
    for jumped in (random.normal(7_400, 1, 100), np.full(100, 999_999.0)):
        assert thrown(BORE, [*good, *jumped]).now == 1
    good[10::15] = 999_999
    report = thrown(mean_model(74, 0.002), good)
    assert (report.code, report.held) == (0, "wild")


def test_a_first_rare_event_is_not_wild(random):
    events = 5_000.0 * (random.random(20_000) < 0.004)
    report = thrown(mean_model(10, 5), events)
    assert report.verdict == "higher" and report.summary["mean"] == pytest.approx(events.mean())


def test_a_die_that_cannot_be_judged_says_why(random):
    assert thrown(BORE, [74.0] * 500).held == "flat"
    assert (
        thrown(BORE, [*random.normal(74, 0.02, 25), 90, *random.normal(74, 0.02, 99)]).held
        == "outlier"
    )
    humps = random.normal(1, 0.01, (2, 1, 4_000)) * np.resize([1, 9], 4_000)
    [report], _ = judged(arms_model(**LATENCY), *in_turn(*humps))
    assert (report.code, report.held) == (0, "gap") or report.code == -1


def test_no_events_in_a_long_exposure_are_evidence(random):
    assert thrown(mean_model(0.5, 0.1), [0] * 30, exposure=60).verdict == "lower"
    assert thrown(mean_model(0.5, 0.1, side="above"), [0] * 30, exposure=60).verdict == "within"
    assert thrown(mean_model(1e-4, 1e-5), [0] * 30, exposure=60).verdict == "undecided"

    tracker, exposures = Tracker(mean_model(2, 0.2)), random.uniform(1, 30, 100 * 400)
    events = random.poisson(2 * exposures)
    tracker.measure_arrays(range(100), np.arange(100).repeat(400), events, exposures=exposures)
    assert share(list(tracker.reports()), -1) >= 0.94
    summary = tracker.report("0", detailed=True).summary
    assert summary["mean"] == pytest.approx(events[:400].sum() / exposures[:400].sum())


@pytest.mark.parametrize(
    "draw",
    [
        lambda r, size: r.lognormal(size=size) * (r.random(size) > 0.1),
        lambda r, size: r.lognormal(1.1, 0.3, size).round(),
        lambda r, size: r.normal(100, 0.1, size),
    ],
    ids=["zeros", "whole milliseconds", "hardly any spread"],
)
def test_awkward_latencies_are_judged_rightly(draw, random):
    model, size = arms_model(**LATENCY, side="above"), (40, 4_000)
    assert share(judged(model, *in_turn(draw(random, size), draw(random, size)))[0], 1) <= 0.1
    assert share(judged(model, *in_turn(draw(random, size), 1.3 * draw(random, size)))[0], 1) == 1


def test_latency_that_is_surely_1_percent_slower_is_within_10(random):
    values = in_turn(*random.normal([[[100]], [[101]]], 0.5, (2, 20, 2_000)))
    assert share(judged(arms_model(**LATENCY), *values)[0], -1) == 1


def test_latency_at_the_tolerance_is_seldom_cleared(random):
    first, second = random.lognormal(0, 0.4, (2, 200, 3_000))
    second *= 1 + 0.1 * (second > math.exp(0.4))
    model = arms_model(**LATENCY, side="above", alpha=1e-300)
    assert is_likely(sum(r.code < 0 for r in judged(model, *in_turn(first, second))[0]), 200, 0.05)


@pytest.mark.parametrize("sizes", [(1_000, 1_000), (50, 1_000), (100, 5)])
def test_arms_that_come_in_arrays_are_compared_whole(sizes, random):
    for factor, code in ((1, -1), (1.5, 1)):
        tracker = Tracker(arms_model(tolerance=0.2))
        for minute in range(20_000 // max(sizes)):
            level = 10 + 3 * math.sin(minute)
            tracker.throw("x", random.normal(level, 1, sizes[0]), arm="A")
            report = tracker.throw("x", random.normal(factor * level, 1, sizes[1]), arm="B")
        assert report.code == code


def test_one_run_of_each_arm_is_judged_when_it_is_closed(random):
    tracker = Tracker(arms_model(**LATENCY))
    tracker.throw("x", random.lognormal(size=3_000), arm="A")
    assert tracker.throw("x", 1.3 * random.lognormal(size=3_000), arm="B").held == "runs"
    assert (tracker.close("x").verdict, tracker.report("x").waived) == ("higher", "blocks")


def test_the_watch_follows_a_fault_until_it_is_truly_gone(random):
    tracker, nows = Tracker(BORE), []
    for level in (74, 74.05, 74.02, 73.97, 74):
        tracker.throw("x", random.normal(level, 0.01, 2_000))
        nows.append((report := tracker.report("x", detailed=True)).now)
    assert (nows, kinds(report)) == ([-1, 1, 1, 1, -1], ["changed", "recovered"])
    assert report.recent.estimate.value == pytest.approx(74, abs=0.002)


@pytest.mark.parametrize("stop", [{"tolerance": 0.1}, LATENCY])
def test_an_incident_in_both_arms_is_no_change_but_one_in_the_canary_is(stop, random):
    tracker, nows = Tracker(arms_model(**stop)), []
    for first, second in ((1, 1), (20, 20), (1, 1), (1, 1.5), (1, 1)):
        values = random.lognormal(0, 0.4, (2, 1, 15_000))
        measure(tracker, *in_turn(first * values[0], second * values[1]))
        nows.append(tracker.report("0", detailed=True).now)
    assert nows == [-1, -1, -1, 1, -1]


def test_a_sensor_that_sticks_is_not_right_now_but_zeros_of_revenue_are_not_stuck(random):
    report = thrown(BORE, [*random.normal(74, 0.01, 300), *[74.001] * 40])
    assert (kinds(report), report.now, report.held) == (["stuck"], 0, "stuck")
    draw, mean, sd = SHAPES["revenue"]
    assert judged(mean_model(mean, 0.2 * sd), draw(random, (50, 5_000)))[1] == []


def test_the_real_piston_rings_and_latencies(real_data):
    rings = np.loadtxt(real_data / "pistonrings.txt", skiprows=1, usecols=0)
    report = thrown(mean_model(74, 0.005, watch={"false_alarm_every": 1_000}), rings)
    assert (report.verdict, report.throws, report.watch) == ("within", 69, "changed")
    assert report.overall.estimate.value == pytest.approx(74.003605)

    path = real_data / "ec2_request_latency_system_failure.csv"
    report = thrown(mean_model(45, 2), np.loadtxt(path, skiprows=1, usecols=1, delimiter=","))
    assert (report.verdict, report.alerts) == ("within", [])
    assert [report.summary[name] for name in ("mean", "sd")] == pytest.approx([45.155874, 2.287089])


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"stop": {"tolerance": 0.1, "margin": 1}}, "or else stop.margin"),
        ({"stop": {"margin": 1}, "quantiles": [0.5]}, "quantiles need stop.tolerance"),
        ({"stop": {"tolerance": 0.1}, "quantiles": [95]}, "from 0.01 to 0.999"),
        ({"stop": {"tolerance": 0.1}, "arms": list(range(21))}, "from 2 to 20"),
        ({"stop": {"tolerance": 0.1}, "limits": [1]}, "limits go between faces"),
    ],
)
def test_a_wrong_model_is_refused_by_its_cause(tables, words):
    stop = tables["stop"] | {"alpha": 0.05, "beta": 0.05}
    with pytest.raises(InputError, match=words):
        Model("m", {"kind": "compare", "arms": ["A", "B"]} | tables | {"stop": stop})


def bore_of(values):
    tracker = Tracker(Model.load(ROOT / "examples/models/bore.toml"))
    measure(tracker, np.array(values))
    return list(tracker.reports(detailed=True)), tracker


def test_one_glitch_does_not_blind_the_watch(random):
    values = random.normal(74, 0.01, (20, 2_600))
    values[:, 1_000], values[:, 2_000:] = 79, values[:, 2_000:] + 0.02
    assert {each.now for each in bore_of(values)[0]} == {1}


def test_zeros_at_the_start_are_set_aside(random):
    values = random.normal(74, 0.01, (10, 3_000))
    values[:, :3] = 0
    assert sum(each.code == -1 for each in bore_of(values)[0]) >= 8


def test_the_shortlist_has_machines_that_went_wrong_after_they_were_cleared(random):
    values = random.normal(74, 0.01, (40, 3_000))
    values[:5, 2_400:] += 0.02
    reports, tracker = bore_of(values)
    assert {each.die for each in tracker.shortlist()} == {each.die for each in reports[:5]}


def test_one_that_is_overcorrected_says_so(random):
    values = random.normal(74.02, 0.01, (1, 4_000))
    values[:, 1_000:] -= 0.04
    [report] = bore_of(values)[0]
    assert (report.verdict, report.now, "the mean is 73.98" in report.change) == ("higher", 1, True)


def test_sparse_events_on_target_raise_no_alert(random):
    stop = {"tolerance": 0.001, "alpha": 0.05, "beta": 0.05}
    model = Model("sparse", {"kind": "mean", "target": 0.005, "stop": stop})
    alerts = judged(model, random.poisson(0.005, (20, 100_000)).astype(float))[1]
    assert [each for each in alerts if each.kind == "changed"] == []


def test_an_arm_whose_time_outs_are_set_aside_is_not_right_now(random):
    first, second = random.normal(0.011, 0.002, (2, 10, 10_000))
    second[:, 700::1_300] = 30
    measure(tracker := Tracker(arms_model(tolerance=0.1)), *in_turn(first, second))
    assert {(each.now, each.held) for each in tracker.reports(detailed=True)} == {(0, "wild")}


def test_an_arm_that_stops_is_noticed_without_times(random):
    tracker = Tracker(model := arms_model(tolerance=0.1))
    measure(tracker, *in_turn(*random.normal(10, 1, (2, 1, 2_000))))
    [die] = tracker
    tracker.throw(die, random.normal(10, 1, 5_000), arm=model.arms.names[0])
    report = tracker.report(die, detailed=True)
    assert (report.code, report.now, report.held) == (-1, 0, "silent")
