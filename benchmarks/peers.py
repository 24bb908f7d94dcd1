"""Other libraries on the same streams as deciban. Each function gives the throws until it stops."""

import math

import numpy as np
from changepoint_online import Bernoulli, Focus
from river.drift import ADWIN
from savvi.multinomial import Multinomial
from sequential_analysis.procedures import TwoProportionTest

TUNING_RUNS = 20


def savvi_test(faces, alpha):
    fair = np.full(faces, 1 / faces)
    fair[-1] = 1 - fair[:-1].sum()  # savvi wants a sum of exactly 1.
    fair[0] -= fair.sum() - 1
    return Multinomial(alpha, fair)


def savvi_fit(symbols, faces, alpha):
    test, one_hot = savvi_test(faces, alpha), np.eye(faces, dtype=np.int64)
    for throws, symbol in enumerate(symbols.tolist(), 1):
        test.update(one_hot[symbol])
        if test.odds >= 1 / alpha:
            return throws
    return math.inf


def savvi_arms(arms, events, alpha):
    """Its test of two rates: do the events fall to the arms as the traffic does?"""
    places = np.flatnonzero(events)
    stop = savvi_fit(arms[places], 2, alpha)
    return places[stop - 1] + 1 if stop < math.inf else stop


def sequential_analysis_arms(arms, events, alpha):
    test = TwoProportionTest(alpha)
    state = test.initial_state()
    for throws, (arm, event) in enumerate(zip(arms.tolist(), events.tolist(), strict=True), 1):
        state, _ = test.step(state, {"arm": arm, "y": event})
        if test.log_e_value(state) >= -math.log(alpha):
            return throws
    return math.inf


class Detectors:
    """FOCuS and ADWIN on each face's indicator, tuned to one false alarm in so many throws."""

    def __init__(self, pmf, every, random):
        self._pmf, self._faces = pmf, [1] if len(pmf) == 2 else range(len(pmf))
        hits = (random.random((TUNING_RUNS, every)) < pmf[1]).astype(float).tolist()
        peaks = [max(self._focus(run, pmf[1])) for run in hits]
        self._threshold = np.quantile(peaks, math.exp(-1 / len(self._faces)))
        for self._delta in (2.0**-power for power in range(1, 30)):
            alarms = sum(sum(self._adwin(run)) for run in hits)
            if alarms * len(self._faces) <= TUNING_RUNS:
                break

    def focus(self, symbols, change):
        runs = [
            self._focus((symbols == f).astype(float).tolist(), self._pmf[f]) for f in self._faces
        ]
        return _first((max(each) > self._threshold for each in zip(*runs, strict=True)), change)

    def adwin(self, symbols, change):
        runs = [self._adwin((symbols == face).astype(float).tolist()) for face in self._faces]
        return _first(map(any, zip(*runs, strict=True)), change)

    def _focus(self, hits, chance):
        detector = Focus(Bernoulli(chance))
        for hit in hits:
            detector.update(hit)
            yield detector.statistic()

    def _adwin(self, hits):
        detector = ADWIN(self._delta, clock=8)
        for hit in hits:
            detector.update(hit)
            yield detector.drift_detected


def _first(alarms, change):
    """Counted from the change. It is not above 0 for a false alarm."""
    return next((throw for throw, alarm in enumerate(alarms, 1) if alarm), math.inf) - change
