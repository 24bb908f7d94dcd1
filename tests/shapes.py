"""Numbers of known means, in shapes that break a plain t-test; and runs of the real tracker."""

import math
from typing import NamedTuple

import numpy as np

from deciban import Alert, Model, Tracker

RATES = {"alpha": 0.05, "beta": 0.05}


class Shape(NamedTuple):
    draw: object
    """From a generator and a size of (dice, values)."""
    mean: float
    sd: float


def lognormal(sigma):
    mean = math.exp(sigma**2 / 2)
    sd = mean * math.sqrt(math.expm1(sigma**2))
    return Shape(lambda random, size: random.lognormal(0, sigma, size), mean, sd)


def autoregressive(memory):
    def draw(random, size):
        values = random.normal(size=size)
        for at in range(1, size[1]):
            values[:, at] = memory * values[:, at - 1] + math.sqrt(1 - memory**2) * values[:, at]
        return values

    return Shape(draw, 0, 1)


def _revenue(random, size):
    return random.lognormal(3, 1, size) * (random.random(size) < 0.05)


def _humps(random, size):
    return random.normal(size=size) + 10 * (random.random(size) < 0.2)


_SALE = 0.05 * math.exp(3.5)
SHAPES = {
    "normal": Shape(lambda random, size: random.normal(size=size), 0, 1),
    "exponential": Shape(lambda random, size: random.exponential(size=size), 1, 1),
    "lognormal(0, 1)": lognormal(1),
    "lognormal(0, 1.5)": lognormal(1.5),
    "revenue": Shape(_revenue, _SALE, math.sqrt(0.05 * math.exp(8) - _SALE**2)),
    "AR(1) 0.5": autoregressive(0.5),
    "AR(1) 0.9": autoregressive(0.9),
    "rounded": Shape(lambda random, size: random.normal(3, 0.4, size).round(), 3, 0.46),
    "two humps": Shape(_humps, 2, math.sqrt(17)),
    "rare events": Shape(lambda random, size: 1.0 * (random.random(size) < 0.02), 0.02, 0.14),
    "huge offset": Shape(lambda random, size: random.normal(1e9, 0.1, size), 1e9, 0.1),
}


def mean_model(target, tolerance, *, watch=None, **stop):
    tables = {"kind": "mean", "target": target, "stop": RATES | {"tolerance": tolerance} | stop}
    return Model("part", tables | {"watch": watch or {}})


def arms_model(arms="AB", *, quantiles=None, watch=None, **stop):
    tables = {"kind": "compare", "arms": list(arms), "stop": RATES | stop, "watch": watch or {}}
    return Model("trial", tables | ({"quantiles": quantiles} if quantiles else {}))


def measure(tracker, values, arms=None):
    """Gives each row of values to a die of its own. Returns the events."""
    dice, each = values.shape
    places = np.arange(dice).repeat(each)
    by_value = None if arms is None else np.broadcast_to(arms, values.shape).ravel() * 1
    return tracker.measure_arrays(range(dice), places, values.ravel(), arms=by_value)


def judged(model, values, arms=None):
    """The reports of those dice, and their alerts."""
    events = measure(tracker := Tracker(model), values, arms)
    return list(tracker.reports()), [each for each in events if isinstance(each, Alert)]


def in_turn(*arms):
    """Values of several arms as one row for each die, and the arm of each."""
    values = np.stack(arms, axis=2).reshape(len(arms[0]), -1)
    return values, np.arange(values.shape[1]) % len(arms)


def share(reports, code):
    return float(np.mean([report.code == code for report in reports]))


def until_decided(model, draw, dice, step):
    """`draw` gives some more values and their arms, until no die is open."""
    tracker = Tracker(model)
    while not len(tracker) or tracker.open:
        measure(tracker, *draw((dice, step)))
    return list(tracker.reports())


def slow_tail(random, size):
    """Lognormal(0, 1), with its slowest 5% doubled."""
    values = random.lognormal(0, 1, size)
    return values * (1 + (values > math.exp(1.644854)))
