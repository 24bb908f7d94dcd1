"""Simulated dice under the watch of the real Tracker. `benchmarks/rates.py` runs these too."""

import numpy as np

from deciban import Model, Tracker
from deciban.protocol.commands import Bulk
from tests.inference.simulated import FAIR, LOADED


def fit(pmf, every, **stop):
    tables = {
        "faces": [f"item {place}" for place in range(len(pmf))],
        "hypotheses": {"fair": {"weights": list(pmf)}},
        "stop": {"tolerance": 0.25, "alpha": 0.001, "beta": 0.01} | stop,
        "watch": {"false_alarm_every": every, "alerts": ["changed"]},
    }
    return Model.from_dict("table", tables)


def watching(model, every):
    watch = {"false_alarm_every": every, "alerts": ["changed"]}
    return Model(model.name, model.definition | {"watch": watch})


# The pmfs before and after, and the most that the mean delay may be at `false_alarm_every = 1e5`.
CHANGES = {
    "1% to 3%": ([0.99, 0.01], [0.97, 0.03], 600),
    "10% to 20%": ([0.9, 0.1], [0.8, 0.2], 205),
    "a d6 becomes the tub's loaded die": (FAIR, LOADED, 115),
}
LOOT = np.array([0.006, *np.geomspace(1, 20, 31) / np.geomspace(1, 20, 31).sum() * 0.994])
HALVED = np.array([0.003, *LOOT[1:] * 0.997 / 0.994])


class Watched:
    """Dice that one block of perfectly healthy counts has cleared."""

    def __init__(self, model, dice, seed, healthy=None, cleared_by=10**6):
        self.tracker, self.names = Tracker(model), [str(die) for die in range(dice)]
        self.random, self.thrown = np.random.default_rng(seed), 0
        pmf = model.healthy if healthy is None else np.asarray(healthy)
        arms = model.arms.names if model.arms else [None]
        for arm, shares in zip(arms, pmf.reshape(len(arms), -1), strict=True):
            counts = dict(
                zip(model.faces.names, (cleared_by * shares).round().tolist(), strict=True)
            )
            self.thrown += int(sum(counts.values()))
            reports = [self.tracker.tally(die, counts, arm=arm) for die in self.names]
        assert not cleared_by or {each.code for each in reports} == {-1}

    def throw(self, pmf, times):
        """The events, each with how many of these throws its die had had."""
        events, start, dice = [], self.thrown, np.arange(len(self.names))
        for done in range(0, times, step := max(1, 2**21 // len(dice))):
            which = dice.repeat(min(step, times - done))
            faces = np.cumsum(pmf)[:-1].searchsorted(self.random.random(len(which)), "right")
            events += self.tracker.apply(
                [Bulk(self.names, [None] * len(dice), which, faces)]
            ).events
        self.thrown += times
        return [((getattr(e, "throw", None) or e.throws) - start, e) for e in events]

    def first(self, kind, pmf, times):
        """By die: the throws until it raises an alert of this kind, or infinity."""
        delays = np.full(len(self.names), np.inf)
        for throws, event in reversed(self.throw(pmf, times)):
            if getattr(event, "kind", None) == kind:
                delays[int(event.die)] = throws
        return delays

    def steady(self):
        return np.array([each.watch == "steady" for each in self.tracker.reports(self.names)])


def between_false_alerts(model, dice, throws, seed):
    """All the throws of some healthy dice, over all their `changed` alerts; and how many."""
    events = Watched(model, dice, seed).throw(model.healthy, throws)
    alerts = sum(event.kind == "changed" for _, event in events)
    return dice * throws / max(alerts, 1), alerts


def delays(model, faulty, dice, seed, *, before=2_000, longest=5_000):
    watched = Watched(model, dice, seed)
    watched.throw(model.healthy, before)
    is_steady = watched.steady()
    return watched.first("changed", faulty, longest)[is_steady]
