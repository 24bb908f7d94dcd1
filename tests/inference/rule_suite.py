"""What every kind of test must do. A subclass gives the fixture `model`, with alpha and beta."""

import contextlib
import itertools
import json

import msgspec
import numpy as np
import pytest

from deciban import Model, Tracker
from deciban.engine.delivery import Delivery
from deciban.engine.local import LocalEngine
from deciban.inference.arrays import fresh_state
from deciban.inference.driver import OPEN, look_at, refresh_each, throw_each
from deciban.protocol.commands import Command, Counts, Faces
from deciban.storage.dice import Keeper
from deciban.storage.export import Audit, lines
from deciban.storage.store import Store
from tests.inference.simulated import decide, is_likely


def command(model, die, symbol):
    arm, face = divmod(symbol, len(model.faces))
    return Command(die, Faces([model.faces.names[face]]), arm=model.arms and model.arms.names[arm])


def extreme(model):
    """The pmf of a die that is as faulty as can be."""
    pmf = np.eye(model.rule.sample.symbols)[-1]
    return (pmf + pmf[::-1]) / 2 if model.arms else pmf


def mixed_throws(model, dice=12, each=400):
    """Of healthy dice, faulty ones and an extreme one, shuffled together. Half way, they change."""
    random, truths = np.random.default_rng(0), model.rule.scenarios
    pmfs = [extreme(model), *(truths[die % len(truths)].pmf for die in range(1, dice))]
    turns = random.permutation(np.arange(dice).repeat(each))
    changed = (turns + (np.arange(len(turns)) > len(turns) / 2)) % dice
    symbols = (random.choice(model.rule.sample.symbols, p=pmfs[kind]) for kind in changed)
    return [command(model, str(die), symbol) for die, symbol in zip(turns, symbols, strict=True)]


def thrown(model, symbols, traced=True):
    """Two records, of which the first has had the throws; and its log-odds after each."""
    state, trail = fresh_state(model.fields, 2), np.zeros(len(symbols) if traced else 0)
    throw_each(model.rounds(state), np.zeros_like(symbols), symbols.astype(np.uint16), trail)
    return state, trail


def in_batches(tracker, throws, size):
    batches = (throws[start : start + size] for start in range(0, len(throws), size))
    events = [event for batch in batches for event in tracker.apply(batch).events]
    return events, by_name(tracker)


def by_name(tracker):
    return sorted(tracker.reports(detailed=True), key=lambda report: report.die)


def with_stop(model, **stop):
    tables = {"stop": model.definition["stop"] | stop, "watch": {"false_alarm_every": 1_000}}
    return Model(model.name, model.definition | tables)


class RuleSuite:
    @pytest.mark.parametrize("stop", [{}, {"repeat": True, "min_throws": 20, "max_throws": 90}])
    def test_batching_changes_nothing(self, model, stop):
        each = 1_200 if model.arms else 400  # Two arms take longer to recover.
        model, throws = with_stop(model, **stop), mixed_throws(model, each=each)
        events, reports = in_batches(Tracker(model), throws, len(throws))
        assert {"accept", "reject"} <= {getattr(event, "decision", None) for event in events}
        assert stop or {"changed", "recovered"} <= {getattr(event, "kind", 0) for event in events}
        for size in (1, 37):
            assert in_batches(Tracker(model), throws, size) == (events, reports)

    def test_a_round_keeps_to_its_limits(self, model):
        tracker = Tracker(with_stop(model, min_throws=20, max_throws=25))
        _, reports = in_batches(tracker, mixed_throws(model), 100)
        assert {report.throws for report in reports} <= set(range(20, 26))
        assert {"accept", "inconclusive"} <= {report.decision for report in reports}

    async def test_saving_and_loading_change_nothing(self, model, tmp_path):
        model, throws = with_stop(model), mixed_throws(model)
        for start in range(0, len(throws), 300):
            with contextlib.closing(Store(tmp_path / "state.db")) as store:
                engine = LocalEngine(store, tracker := Tracker(model))
                await engine.submit(Delivery(throws[start : start + 300]))
        assert by_name(tracker) == in_batches(Tracker(model), throws, 300)[1]

    def test_the_step_agrees_with_the_formula_on_the_counts(self, model):
        rule, random = model.rule, np.random.default_rng(1)
        for scenario in rule.scenarios * 20:
            symbols = random.choice(len(scenario.pmf), random.integers(1, 300), p=scenario.pmf)
            state, trail = thrown(model, symbols)
            taken = state["throws"][0]
            assert state["counts"][0, : len(scenario.pmf)].tolist() == (
                np.bincount(symbols[:taken], minlength=len(scenario.pmf)).tolist()
            )
            refresh_each(rule.test(again := state.copy()), np.zeros(0, np.int64), 1)
            log_odds, finding, _ = look_at(rule.test(again), 0)
            assert log_odds == pytest.approx(look_at(rule.test(state), 0)[0], abs=1e-9)
            assert log_odds == pytest.approx(trail[taken - 1], abs=1e-9)
            assert finding == max(state["ending"][0], OPEN)

    def test_a_look_that_is_spared_would_have_changed_nothing(self, model):
        random = np.random.default_rng(3)
        for scenario in model.rule.scenarios * 5:
            symbols = random.choice(len(scenario.pmf), 1_000, p=scenario.pmf)
            rounds = model.rounds(state := fresh_state(model.fields, 2))
            for symbol in symbols:  # As plain Python, with a look at every throw.
                if rounds.throw(0, symbol) or rounds.decide(0, False):
                    break
            compiled, _ = thrown(model, symbols, traced=False)
            assert compiled[["ending", "throws"]][0] == state[["ending", "throws"]][0]

    def test_an_ended_round_takes_no_more(self, model):
        stuck = np.resize(extreme(model).nonzero()[0], 1_000)
        state, _ = thrown(model, stuck)
        assert state["ending"][0] != OPEN and state["throws"][0] < 1_000
        assert thrown(model, stuck[: state["throws"][0]])[0].tobytes() == state.tobytes()

    def test_the_error_rates_hold(self, model):
        dice, stop = 4_000, model.definition["stop"]
        # Wald's bounds, which a test by Ville's inequality keeps too.
        alpha, beta = stop["alpha"] / (1 - stop["beta"]), stop["beta"] / (1 - stop["alpha"])
        for seed, truth in enumerate(model.rule.scenarios):
            codes, _ = decide(model, truth.pmf, dice, seed)
            wrong, rate = ((codes < 0).sum(), beta) if seed else ((codes > 0).sum(), alpha)
            assert wrong < dice * rate or is_likely(wrong, dice, rate)

    def test_counts_mixed_with_throws_hold_the_rates_and_audit_to_the_same_rounds(self, model):
        stop, random, dice = model.definition["stop"], np.random.default_rng(2), 150
        for place, truth in enumerate(model.rule.scenarios):
            tracker, journal = Tracker(model), []
            while names := [
                n for n in map(str, range(dice)) if n not in tracker or not tracker.report(n).code
            ]:
                commands = []
                for name in names:
                    symbols = random.choice(len(truth.pmf), 10, p=truth.pmf)
                    commands += [command(model, name, symbol) for symbol in symbols]
                    by_arm = random.multinomial(40, truth.pmf).reshape(-1, len(model.faces))
                    for arm, counts in enumerate(by_arm.tolist()):
                        commands.append(block := command(model, name, arm * len(counts)))
                        block.what = Counts(dict(zip(model.faces.names, counts, strict=True)))
                journal += tracker.apply(commands).journal
            wrong = sum(report.code == (-1 if place else 1) for report in tracker.reports())
            rate = stop["beta" if place else "alpha"]
            assert wrong < dice * rate or is_likely(wrong, dice, rate)

            audit = Audit(again := Tracker())
            for line in lines([model], journal, Keeper(tracker).epilogues(tracker)):
                audit.take(msgspec.to_builtins(line))
            audit.flush()
            assert by_name(again) == by_name(tracker)

    def test_no_number_is_nan_or_infinite(self, model):
        tracker, names = Tracker(with_stop(model, min_throws=10**6)), model.faces.names
        arms = model.arms.names if model.arms else [None]
        for arm, face in itertools.product(arms, names):
            tracker.throw(f"only {face}", [face] * 50_000, arm=arm)
            tracker.tally(f"a heap of {face}", {face: 10**9}, arm=arm)
            tracker.tally("heaps", {face: 10**12}, arm=arm)
        tracker.throw("new", names[0], arm=arms[0])
        tracker.reset("new")
        for report in tracker.reports(detailed=True):
            json.dumps(msgspec.to_builtins(report), allow_nan=False)
