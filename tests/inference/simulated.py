"""Simulated dice thrown at the real Tracker. `benchmarks/rates.py` runs these at full size."""

import math
from collections import Counter

import numpy as np

from deciban import Model, Report, Search, Tracker

FAIR = [1 / 6] * 6
LOADED = [0.05, 0.15, 0.15, 0.15, 0.15, 0.35]


def one_face_off(faces, factor):
    rest = (1 - factor / faces) / (faces - 1)
    return [factor / faces] + [rest] * (faces - 1)


FORMAT_1 = {"suspect": ["any"], "clear": "separately"}

# A preset, the die's pmf, and what a separate program found on 2,000 dice under `FORMAT_1`: the
# share called loaded, and the mean throws.
UNKNOWN_BIAS = {
    "fair coin": ("coin", [0.5, 0.5], 0.0005, 1354),
    "coin, 55% heads": ("coin", [0.55, 0.45], 0.99, 1816),
    "fair d6": ("d6", FAIR, 0, 1768),
    "d6, one face x 1.25": ("d6", one_face_off(6, 1.25), 0.99, 2116),
    "d6, the tub's loaded die": ("d6", LOADED, 1, 98),
    "fair d20": ("d20", one_face_off(20, 1), 0.001, 9083),
    "d20, one face x 1.6": ("d20", one_face_off(20, 1.6), 1, 2291),
    "d20, one face x 3": ("d20", one_face_off(20, 3), 1, 237),
}


def throw_each(tracker, names, pmf, times, random):
    faces = random.choice(len(pmf), len(names) * times, p=pmf)
    dice, model = np.arange(len(names)).repeat(times), tracker.catalogue.default
    arms, faces = np.divmod(faces, len(model.faces))
    return tracker.throw_arrays(names, dice, faces, arms=arms if model.arms else None)


def decide(model, pmf, dice, seed):
    """Each die's code and throws, when thrown until it is decided."""
    tracker, random = Tracker(model), np.random.default_rng(seed)
    waiting, decided, thrown = [str(die) for die in range(dice)], {}, 0
    while waiting:
        times = 32 + thrown // 4
        for event in throw_each(tracker, waiting, pmf, times, random):
            if isinstance(event, Report):
                decided[event.die] = event.code, event.throws
        waiting, thrown = [die for die in waiting if die not in decided], thrown + times
    return np.array(list(decided.values())).T


def search_tubs(strategy, tubs, seed, *, dice=100, knows_prior=True):
    """By tub: whether Search and Tracker failed to find the loaded die, and their throws.

    The tubs are searched side by side, a throw at a time.
    """
    model, random = Model.load("tub"), np.random.default_rng(seed)
    tracker, start = Tracker(model), model.prior_log_odds if knows_prior else None
    names = [[f"{tub}/{die}" for die in range(dice)] for tub in range(tubs)]
    loaded = [tub[random.integers(dice)] for tub in names]
    searches = [Search(tub, strategy, start=start) for tub in names]
    throws, going = np.zeros(tubs, int), range(tubs)
    while hands := {tub: die for tub in going if (die := searches[tub].next_die())}:
        going, picked = list(hands), list(hands.values())
        faces = np.where(
            [die == loaded[tub] for tub, die in hands.items()],
            random.choice(6, len(hands), p=LOADED),
            random.integers(6, size=len(hands)),
        )
        tracker.throw_arrays(picked, np.arange(len(picked)), faces)
        for tub, report in zip(going, tracker.reports(picked), strict=True):
            searches[tub].update(report.die, report.log_odds, report.decision)
        throws[going] += 1
    failed = [search.accepted != die for search, die in zip(searches, loaded, strict=True)]
    return np.array(failed), throws


def coverage(preset, pmf, dice, looks, seed):
    """The share of dice whose intervals hold every face's true probability at every look."""
    tracker, random = Tracker(Model.load(preset)), np.random.default_rng(seed)
    names, held = [str(die) for die in range(dice)], np.ones(dice, bool)
    for times in np.diff([0, *looks]):
        throw_each(tracker, names, pmf, times, random)
        held &= [
            all(ends.low <= p <= ends.high for ends, p in zip(shares, pmf, strict=True))
            for shares in (report.shares.values() for report in tracker.reports(detailed=True))
        ]
    return held.mean()


def alerted(pmf, dice, throws, seed):
    """How many dice raise each kind of alert under `tub`, and how many raise any."""
    tracker, random = Tracker(Model.load("tub")), np.random.default_rng(seed)
    events = throw_each(tracker, [str(die) for die in range(dice)], pmf, throws, random)
    alerts = [event for event in events if not isinstance(event, Report)]
    return Counter(alert.kind for alert in alerts), len({alert.die for alert in alerts})


def is_likely(count, trials, rate):
    """Whether a binomial count lies outside both of its 0.05% tails."""

    def chance(hits):
        ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(trials - hits + 1)
        return math.exp(ways + hits * math.log(rate) + (trials - hits) * math.log1p(-rate))

    below = sum(map(chance, range(count)))
    return below < 0.9995 and below + chance(count) > 0.0005


def standard_error(values):
    return values.std(ddof=1) / math.sqrt(len(values))
