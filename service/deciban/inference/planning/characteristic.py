"""The operating characteristic: how a test behaves on dice that are neither hypothesis."""

from dataclasses import dataclass

import numpy as np

from deciban.inference.arrays import Floats
from deciban.inference.models.model import Model
from deciban.inference.planning.plan import Forecast, forecast, truths_of

MAX_CURVES = 4
STRENGTHS = np.arange(-3, 19) / 12


@dataclass(frozen=True)
class Curve:
    """Dice on the line through the fair pmf, at strength 0, and a loaded one, at strength 1."""

    towards: str
    strengths: Floats
    pmfs: Floats
    forecasts: list[Forecast]


def curves(model: Model, *, seed: int = 0) -> list[Curve]:
    """A curve towards each of the first few loaded hypotheses.

    >>> [curve] = curves(Model.load("tub"))
    >>> [round(curve.forecasts[place].accept, 3) for place in (3, 15)]
    [0.0, 0.993]
    """
    (_, fair), *others = truths_of(model).items()
    lines = {}
    for name, loaded in others[:MAX_CURVES]:
        pmfs = fair + STRENGTHS[:, None] * (loaded - fair)
        possible = pmfs.min(axis=1) > -1e-15
        lines[name] = STRENGTHS[possible], pmfs[possible].clip(min=0)
    points = np.vstack([pmfs for _, pmfs in lines.values()])
    named = {str(place): pmf for place, pmf in enumerate(points)}
    forecasts = iter(forecast(model, named, seed=seed).values())
    return [
        Curve(name, strengths, pmfs, [next(forecasts) for _ in pmfs])
        for name, (strengths, pmfs) in lines.items()
    ]
