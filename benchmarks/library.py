"""The part of `benchmarks.speed` that times `Tracker`, against other libraries."""

import math
from functools import partial

import numpy as np
import ville
from river.drift import ADWIN
from sequential_analysis.procedures import (
    BettingConfidenceSequence,
    QuantileConfidenceSequence,
    TMixtureSPRT,
    TwoProportionTest,
)

from benchmarks.backlog import DICE, interleaved, open_faces
from benchmarks.peers import savvi_test
from benchmarks.timing import medians, row, seconds
from deciban import Model, Tracker
from tests.inference.sided import two_arms
from tests.shapes import arms_model, mean_model

NAMES = [f"die-{n}" for n in range(DICE)]
RANDOM = np.random.default_rng(2)


def tracker_rate(model, dice, faces, *, stay_open=True, **more):
    """From an empty tracker, so each die is also enrolled."""
    tracker = Tracker(model)
    tracker.warm_up()
    rate = len(dice) / seconds(lambda: tracker.throw_arrays(NAMES, dice, faces, **more))
    assert not stay_open or tracker.open > 0.95 * DICE
    return rate


def loop_rate(dice, faces):
    step = [math.log(p * 6) for p in (0.05, 0.15, 0.15, 0.15, 0.15, 0.35)]

    def loop():
        lower, upper = math.log(1 / 9999), math.log(199)
        log_odds, counts = [math.log(1 / 99)] * DICE, [0] * DICE
        for die, face in zip(dice.tolist(), faces.tolist(), strict=True):
            if lower < log_odds[die] < upper:
                log_odds[die] += step[face]
                counts[die] += 1

    return len(dice) / seconds(loop)


def savvi_rate(dice, faces):
    tests, one_hot = [savvi_test(20, 0.001) for _ in range(DICE)], np.eye(20, dtype=np.int64)

    def loop():
        for die, face in zip(dice.tolist(), faces.tolist(), strict=True):
            if tests[die].odds < 1_000:
                tests[die].update(one_hot[face])

    return len(dice) / seconds(loop)


def procedure_rate(procedure, inputs):
    def loop():
        state = procedure.initial_state()
        for each in inputs:
            state, _ = procedure.step(state, each)

    return len(inputs) / seconds(loop)


def one_at_a_time():
    dice, faces = RANDOM.integers(0, 100, 40_000), RANDOM.integers(0, 20, 40_000)
    throws = [(NAMES[die], face + 1) for die, face in zip(dice, faces.tolist(), strict=True)]

    def rate():
        tracker = Tracker(Model.load("d20"))
        tracker.warm_up()

        def loop():
            for die, face in throws:
                tracker.throw(die, face)

        return len(throws) / seconds(loop)

    ours, savvi = medians(rate, partial(savvi_rate, dice, faces), runs=3)
    row("`Tracker.throw`, a d20", ours, "savvi", savvi, "/s", least=2)


def arrays():
    dice, level = interleaved(open_faces(DICE, 200) - 1)
    d6, d20 = RANDOM.integers(0, 6, len(dice)), RANDOM.integers(0, 20, len(dice))
    tub, lots, loop = medians(
        partial(tracker_rate, Model.load("tub"), dice, level),
        partial(tracker_rate, Model.load("tub", repeat=True), dice, d6, stay_open=False),
        partial(loop_rate, dice, level),
        runs=3,
    )
    row("arrays, `tub`", tub, "a plain loop", loop, "/s", least=6)
    row("arrays, `tub` with `repeat`", lots, "a plain loop", loop, "/s", least=1)
    ours, savvi = medians(
        partial(tracker_rate, Model.load("d20"), dice, d20),
        partial(savvi_rate, dice[:40_000], d20[:40_000]),
        runs=3,
    )
    row("arrays, `d20`", ours, "savvi", savvi, "/s", least=200)


def other_kinds():
    dice, _ = interleaved(open_faces(DICE, 200))
    d6, arms = RANDOM.integers(0, 6, len(dice)), RANDOM.integers(0, 2, len(dice))
    events = (RANDOM.random(len(dice)) < 0.1).astype(int)
    pairs = [{"arm": int(a), "y": int(y)} for a, y in zip(arms[:20_000], events, strict=False)]
    values = [{"x": float(face + 1)} for face in d6[:2_000]]
    compare, proportions, mean, betting = medians(
        partial(tracker_rate, two_arms(), dice, events, arms=arms),
        partial(procedure_rate, TwoProportionTest(0.05), pairs),
        partial(tracker_rate, Model.load("d6:mean"), dice, d6),
        partial(procedure_rate, BettingConfidenceSequence(1, 6), values),
    )
    row("arrays, `compare`", compare, "sequential-analysis", proportions, "/s", least=50)
    row("arrays, `mean`", mean, "sequential-analysis", betting, "/s", least=50)


def numbers():
    """A hundred dice, whose values come in any order. ville takes each die's as one array."""
    names, count = NAMES[:100], 5_000_000
    dice, arms = RANDOM.integers(0, 100, count), RANDOM.integers(0, 2, count)
    values = RANDOM.lognormal(size=count)

    def ours(model, **more):
        tracker = Tracker(model)
        tracker.warm_up()
        return count / seconds(lambda: tracker.measure_arrays(names, dice, values, **more))

    def ville_rate(make):
        def loop():
            order = dice.astype(np.uint8).argsort(kind="stable")
            for own in np.split(values[order], np.bincount(dice).cumsum()[:-1]):
                make().fit(own)

        return count / seconds(loop)

    inputs = [{"x": value} for value in values[:5_000].tolist()]
    mean, t_test, asymptotic, latency, one_quantile, band = medians(
        partial(ours, mean_model(math.exp(0.5), 0.02)),
        partial(procedure_rate, TMixtureSPRT(math.exp(0.5)), inputs),
        partial(ville_rate, ville.AsymptoticCS),
        partial(ours, arms_model(quantiles=[0.5, 0.95], tolerance=0.1), arms=arms),
        partial(procedure_rate, QuantileConfidenceSequence(0.95), inputs),
        lambda: 50_000 / seconds(lambda: ville.QuantileCS(0.95).fit(values[:50_000])),
    )
    row("arrays, a mean of numbers", mean, "sequential-analysis", t_test, "/s", least=2)
    row("arrays, a mean of numbers", mean, "ville", asymptotic, "/s", least=2)
    row("arrays, quantiles", latency, "sequential-analysis", one_quantile, "/s", least=2)
    row("arrays, quantiles", latency, "ville", band, "/s", least=2)


def watched():
    dice, faces = RANDOM.integers(0, 1_000, 2_000_000), RANDOM.integers(0, 6, 2_000_000)

    def rate():
        tracker = Tracker(Model.load("d6"))
        for die in NAMES[:1_000]:
            assert tracker.tally(die, dict.fromkeys("123456", 500)).verdict == "fair"
        return len(dice) / seconds(lambda: tracker.throw_arrays(NAMES[:1_000], dice, faces))

    def adwin():
        detectors = [ADWIN() for _ in range(1_000)]

        def loop():
            for die, face in zip(dice.tolist(), faces.tolist(), strict=True):
                detectors[die].update(face)

        return len(dice) / seconds(loop)

    ours, theirs = medians(rate, adwin)
    row("arrays, decided d6 dice under the watch", ours, "river's ADWIN", theirs, "/s", least=2)
