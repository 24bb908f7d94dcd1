"""The watch, on simulated dice. `benchmarks/rates.py` has the figures at full size."""

import numpy as np
import pytest

from deciban import Model, Tracker
from deciban.inference.planning.delay import watch_plan
from deciban.present.summary import summarise
from tests.inference import watched
from tests.inference.sided import FAILURES, two_arms
from tests.inference.simulated import FAIR, LOADED, standard_error
from tests.inference.watched import CHANGES, Watched, fit, watching

KINDS = {
    "fit": (fit([0.99, 0.01], 1e5), [0.97, 0.03], 4_000),
    "hypotheses": (watching(Model.load("tub"), 1e5), LOADED, 600),
    "mean": (watching(FAILURES, 1e5), [0.97, 0.03], 4_000),
    "compare": (watching(two_arms(0.25), 1e5), [0.45, 0.05, 0.4, 0.1], 5_000),
}


@pytest.mark.parametrize("kind", KINDS)
def test_false_alerts_come_at_the_rate_that_is_set(kind):
    between, alerts = watched.between_false_alerts(KINDS[kind][0], 20, 10**6, seed=1)
    assert alerts > 50 and 0.9e5 < between < 2e5


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen_soon_and_the_plan_says_how_soon(change):
    healthy, faulty, most = CHANGES[change]
    delays = watched.delays(model := fit(healthy, 1e5), faulty, 600, seed=2)
    assert delays.mean() <= most
    planned = watch_plan(model, np.array(faulty), seed=0).mean_delay
    assert planned == pytest.approx(delays.mean(), abs=6 * standard_error(delays))


@pytest.mark.parametrize("kind", KINDS)
def test_a_lasting_fault_stays_and_one_that_ends_recovers_and_can_come_again(kind):
    model, faulty, spell = KINDS[kind]
    dice = Watched(model, 200, seed=3)
    assert np.isfinite(dice.first("recovered", faulty, 10 * spell)).mean() <= 0.05
    assert dice.steady().mean() <= 0.05
    assert np.isfinite(dice.first("recovered", model.healthy, 4 * spell)).mean() > 0.97
    is_armed = dice.steady()
    assert np.isfinite(dice.first("changed", faulty, spell))[is_armed].mean() > 0.97


@pytest.mark.parametrize("kind", KINDS)
def test_a_flagged_die_recovers_only_when_it_is_right(kind):
    model, faulty, spell = KINDS[kind]
    dice = Watched(model, 200, seed=4, cleared_by=0)
    assert np.isfinite(dice.first("recovered", faulty, 5 * spell)).mean() <= 0.05
    assert np.isfinite(dice.first("recovered", model.healthy, 4 * spell)).mean() > 0.95


def test_a_swapped_die_is_noticed_after_a_median_of_123_throws():
    delays = watched.delays(Model.load("tub"), LOADED, 1_000, seed=4, before=500, longest=600)
    assert np.median(delays) == pytest.approx(123, abs=5)


def test_a_fault_that_moves_to_another_face_is_no_recovery():
    dice = Watched(fit(FAIR, 1e9), 100, seed=5)
    dice.throw([0.04] + [0.192] * 5, 2_000)
    dice.throw([1 / 6, 0.5, *[1 / 12] * 4], 3_000)
    assert {each.now for each in dice.tracker.rounds()} == {1}


def test_a_halved_item_is_named_with_its_shares_and_about_where_it_began():
    dice = Watched(fit(watched.LOOT, 1e9), 40, seed=6)
    assert not dice.throw(watched.LOOT, 50_000)
    delays, alerts = zip(*dice.throw(watched.HALVED, 60_000), strict=True)
    assert [(each.kind, each.face, each.expected) for each in alerts] == [
        ("changed", "item 0", 0.006)
    ] * 40
    assert np.mean(delays) < 22_000
    assert np.median([(each.share, each.before) for each in alerts], axis=0) == pytest.approx(
        [0.003, 0.006], rel=0.1
    )
    assert np.median([abs(each.began - dice.thrown + 60_000) for each in alerts]) < 3_000


def test_counts_turn_the_watch_and_a_changed_die_is_never_plainly_fair():
    tracker, even = Tracker(Model.load("d6")), dict.fromkeys(range(1, 7), 500)
    watches = [tracker.tally("red", each).watch for each in (even, even | {6: 900}) * 2]
    assert watches == ["steady", "changed"] * 2
    for die in "abcd":
        tracker.tally(die, even)
    reports = list(tracker.rounds())
    assert [each.kind for each in reports[0].alerts] == ["changed", "recovered", "changed"]
    alone, among = (summarise(some, tracker.models) for some in (reports[:1], reports))
    assert "changed; it was fair" in alone and "6 came up in 26.5%" in alone
    assert "1 of 5 dice changed after passing: red." in among and "changed (was fair)" in among


def test_the_model_chooses_its_alerts():
    def raised(*alerts):
        tracker = Tracker(Model.load("tub", {"watch.alerts": alerts}))
        tracker.throw("red", [1] * 4 + [6] * 60)
        report = tracker.report("red", detailed=True)
        return report.watch, [each.kind for each in report.alerts]

    assert raised("changed") == ("changed", ["changed"])
    assert raised("stuck") == (None, ["stuck"])
    assert raised() == (None, [])


def test_a_fault_that_turns_into_its_opposite_has_not_recovered():
    random, tracker = np.random.default_rng(5), Tracker(fit([0.994, 0.006], 1e9))
    for die in range(20):
        for rare, blocks in [(0.006, 600), (0, 40), (0.012, 30)]:
            for hits in random.binomial(200, rare, blocks).tolist():
                tracker.tally(
                    die,
                    dict(zip(tracker.model_of(die).faces.names, [200 - hits, hits], strict=True)),
                )
    kinds = [[each.kind for each in die.alerts] for die in tracker.reports(detailed=True)]
    assert all("changed" in each for each in kinds)
    assert sum("recovered" in each for each in kinds) <= 4
