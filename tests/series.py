"""Made-up counts by the minute, as bursty as real ones."""

import numpy as np

from deciban.protocol.commands import Command, Counts

SHAPES = ["steady", "noise 0.3", "noise 0.7", "spikes", "lingering"]
START = 1_772_000_040
"""A whole minute."""


def canary_minutes(rng, shape="steady", ratio=1, traffic=(9_500, 500), minutes=120):
    """By minute, arm and face. The errors of both arms drift around 1%."""
    rates = 0.01 * (1 + 0.5 * np.sin(np.arange(minutes) / 20))[:, None] * np.ones(2)
    odds = rates[:, 1] / (1 - rates[:, 1]) * ratio
    rates[:, 1] = odds / (1 + odds)
    noise = rng.standard_normal(rates.shape)
    if shape == "spikes":
        rates *= np.where(rng.random(rates.shape) < 0.03, 10, 1)
    elif shape != "steady":
        for minute in range(1, minutes) if shape == "lingering" else ():
            noise[minute] = 0.7 * noise[minute - 1] + (1 - 0.7**2) ** 0.5 * noise[minute]
        deviation = 0.5 if shape == "lingering" else float(shape.removeprefix("noise "))
        rates *= np.exp(deviation * noise - deviation**2 / 2)
    errors = rng.binomial(traffic, rates.clip(0, 1))
    return np.stack([np.array(traffic) - errors, errors], axis=2)


def bursty(rng, means, phi):
    """Counts whose variance is phi times their mean."""
    return rng.poisson(means) if phi == 1 else rng.negative_binomial(means / (phi - 1), 1 / phi)


def throw_minutes(tracker, minutes, start=0, *, until_decided=False):
    """Counts by minute, arm and face, for the die `api`. Returns its detailed report."""
    model = tracker.model_of("api")
    arms, faces = model.arms.names if model.arms else [None], model.faces.names
    for minute, by_arm in enumerate(np.asarray(minutes).tolist(), start):
        blocks = (Counts(dict(zip(faces, counts, strict=True))) for counts in by_arm)
        time = START + 60 * minute
        commands = [
            Command("api", b, time=time, arm=arm) for arm, b in zip(arms, blocks, strict=True)
        ]
        totals = tracker.apply(commands).totals
        if until_decided and totals.accepted + totals.rejected:
            break
    return tracker.report("api", detailed=True)
