"""Models of a mean and of two arms, and streams for them. `benchmarks/rates.py` runs these too."""

import numpy as np

from deciban import Model, Report, Tracker
from tests.programs import ROOT

FAILURES = Model.load(ROOT / "examples/models/failure_rate.toml")
JACKPOT = Model.from_dict(
    "slots",
    {
        "kind": "mean",
        "faces": ["nothing", "small", "jackpot"],
        "values": [0, 2, 200],
        "target": 0.95,
        "stop": {"tolerance": 0.3, "alpha": 0.05, "beta": 0.1},
    },
)


def slots(payback):
    """All that is off the target comes from the jackpot, which pays 1 time in 400 on it."""
    jackpot = (payback - 0.45) / 200
    return [0.775 - jackpot, 0.225, jackpot]


def two_arms(tolerance=0.2, **stop):
    stop = {"tolerance": tolerance, "side": "both"} | stop
    return Model.load(ROOT / "examples/models/canary.toml", **stop)


def in_turn(random, at):
    return at % 2


def at_random(random, at):
    return (random.random(at.shape) < 0.5).astype(int)


def ramping(random, at):
    return (random.random(at.shape) < np.where(at < 3_000, 0.05, 0.5)).astype(int)


def in_bursts(random, at):
    return at // 7 % 3 // 2


def steady(*rates):
    return lambda arms, at: np.array(rates)[arms]


def drifting(odds_ratio=1.0):
    """The base rate swings, and triples at throw 3,000."""

    def rates(arms, at):
        base = np.where(at < 3_000, 0.1, 0.3) * (1 + 0.5 * np.sin(at / 300))
        odds = base / (1 - base) * odds_ratio**arms
        return odds / (1 + odds)

    return rates


def stream(traffic, rates, random, at):
    arms = traffic(random, at)
    return arms, (random.random(at.shape) < rates(arms, at)).astype(int)


def compare(model, traffic, rates, dice, seed, *, as_counts=False):
    """Each die's decision. As counts, each arm reports once in 500 throws."""
    tracker, random = Tracker(model), np.random.default_rng(seed)
    waiting, decided, thrown = [str(die) for die in range(dice)], {}, 0
    while waiting:
        at = np.tile(np.arange(thrown, thrown := thrown + 500), (len(waiting), 1))
        arms, events = stream(traffic, rates, random, at)
        if as_counts:
            for die, symbols in zip(waiting, 2 * arms + events, strict=True):
                by_arm = np.bincount(symbols, minlength=4).reshape(2, 2).tolist()
                for arm, (ok, error) in zip(model.arms.names, by_arm, strict=True):
                    report = tracker.tally(die, {"ok": ok, "error": error}, arm=arm)
                decided |= {die: report} if report.code else {}
        else:
            which = np.arange(len(waiting)).repeat(500)
            found = tracker.throw_arrays(waiting, which, events.ravel(), arms=arms.ravel())
            decided |= {each.die: each for each in found if isinstance(each, Report)}
        waiting = [die for die in waiting if die not in decided]
    return list(decided.values())
