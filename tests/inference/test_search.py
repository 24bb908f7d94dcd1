import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban import InputError, Model, Search, Tracker
from deciban.inference.planning.search import STRATEGIES
from deciban.inference.planning.simulation import play
from deciban.inference.planning.tubs import NONE, search_tubs, simulate_tubs
from tests.conftest import ROOT
from tests.inference import simulated
from tests.inference.simulated import LOADED, is_likely, standard_error


def test_serial_stays_with_a_die_until_it_is_decided():
    search = Search(["a", "b"], "serial")
    search.update("b", 4.0, "open")
    search.update("a", -9.0, "open")
    assert search.next_die() == "a"
    search.update("a", -9.3, "reject")
    assert search.next_die() == "b"


def test_suspect_changes_hands_only_for_a_lead_of_ln_2():
    search = Search(["a", "b"], start=0.0)
    assert search.next_die() == "a"
    search.update("a", -0.69, "open")
    assert search.next_die() == "a"
    search.update("a", round(-math.log(2), 6), "open")
    assert search.next_die() == search.next_die() == "b"


def test_without_a_start_every_die_is_thrown_once_first():
    search, order = Search(["a", "b", "c"]), []
    for log_odds in (-5.0, -3.0, -4.0, -3.1):
        order.append(search.next_die())
        search.update(order[-1], log_odds, "open")
    assert order == ["a", "b", "c", "b"]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_used_up_tub_can_be_searched_again(strategy):
    search = Search(["a", "b"], strategy)
    search.update("a", -9.5, "reject")
    search.update("b", 0.0, "inconclusive")
    assert (search.next_die(), search.accepted) == (None, None)
    search.restart()
    assert search.next_die() == "a"
    search.update("a", 5.5, "accept")
    assert (search.next_die(), search.accepted) == (None, "a")


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(-4, 4), st.booleans()), max_size=30))
def test_suspect_agrees_with_a_plain_scan_whatever_is_updated(updates):
    search, odds, hand = Search("abcd", start=0.0), dict.fromkeys("abcd", 0.0), None
    for die, halves, is_open in updates:
        search.update(die, halves / 2, "open" if is_open else "reject")
        odds = odds | {die: halves / 2} if is_open else {d: x for d, x in odds.items() if d != die}
        leader = max(sorted(odds), key=odds.get, default=None)
        if hand not in odds or odds[leader] - odds[hand] >= math.log(2):
            hand = leader or hand
        assert search.next_die() == (hand if odds else None)


def test_a_tub_of_100_000_dice_is_gone_through():
    names = [str(die) for die in range(100_000)]
    search, seen = Search(names, start=0.0), []
    while die := search.next_die():
        search.update(die, -1.0, "open" if len(seen) < len(names) else "reject")
        seen.append(die)
    assert seen[: len(names)] == names
    assert sorted(seen[len(names) :]) == sorted(names)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Search(["a", "b", "a"]), "'a' is in the tub twice"),
        (lambda: Search(["a"], "all"), "'all' is not a strategy"),
        (lambda: Search(["a"]).update("b", 0, "open"), "'b' is not in this tub"),
        (lambda: Search(["a"]).update("a", 0, "loaded"), "'loaded' is not a decision"),
        (lambda: Search(["a"]).update("a", math.nan, "open"), "not a number"),
        (lambda: simulate_tubs(Model.load("tub"), 100_001), "limit of 100,000"),
        (lambda: simulate_tubs(Model.load("d100"), 100_000), "Try fewer dice"),
        (lambda: simulate_tubs(Model.load("d100"), 1_000), "Try fewer dice"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    ("source", "stop"),
    [
        ("tub", {}),
        ("tub", {"p1": 0.004, "p2": 0.1, "min_throws": 3, "max_throws": 20}),
        ("d6", {"tolerance": 0.9, "alpha": 0.1, "beta": 0.3}),
        (ROOT / "examples/models/diagnosis.toml", {"p1": 0.004}),
    ],
)
def test_the_simulation_is_what_search_and_tracker_do_with_the_same_throws(source, stop, strategy):
    model, dice, tubs = Model.load(source, **stop), 5, 4
    names = [str(die) for die in range(dice)]
    truths = (np.arange(dice * tubs) % 7 == 3).astype(int)
    pmfs = np.array([model.healthy, LOADED])
    rounds = play(model, pmfs, truths, np.random.default_rng(7), trace=True)
    search = Search(names, strategy, start=model.prior_log_odds)
    faces = [iter(own.tolist()) for own in np.split(rounds.faces, rounds.throws.cumsum())]

    expected = []
    for tub in range(tubs):
        tracker, hands = Tracker(model), []
        search.restart()
        while die := search.next_die():
            report = tracker.throw(die, 1 + next(faces[tub * dice + int(die)]))
            search.update(die, report.log_odds, report.decision)
            hands.append(int(die))
        pickups = 1 + np.count_nonzero(np.diff(hands))
        expected.append([int(search.accepted or NONE), len(hands), pickups])
    assert search_tubs(search, rounds, dice).tolist() == expected


def test_suspect_halves_the_throws_and_fails_no_more_often():
    costs = simulate_tubs(Model.load("tub"), 100, 3_000, seed=1)
    serial, suspect = costs["serial"], costs["suspect"]
    assert suspect.mean_throws <= 0.48 * serial.mean_throws
    for cost, mean in ((serial, 1781.8), (suspect, 813)):
        low, high = cost.intervals["mean_throws"]
        assert cost.mean_throws == pytest.approx(mean, abs=high - low)
        assert is_likely(round(cost.failure * cost.tubs), 3_000, 0.00863)


def test_search_and_tracker_take_the_known_number_of_throws():
    failed, throws = simulated.search_tubs("suspect", 100, seed=1)
    assert throws.mean() == pytest.approx(813, abs=3.3 * standard_error(throws))
    assert is_likely(failed.sum(), 100, 0.009)


def test_a_seed_fixes_the_simulation():
    first, again, other = (
        simulate_tubs(Model.load("tub"), 10, 20, seed=seed) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_the_hardest_d6_has_one_face_a_quarter_too_likely():
    assert Model.load("d6").rule.scenarios[1].pmf == pytest.approx(simulated.one_face_off(6, 1.25))
