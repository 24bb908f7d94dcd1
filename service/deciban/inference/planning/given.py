"""The die that `--true` describes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Floats
from deciban.inference.definition import chance, distribution
from deciban.inference.models.model import Model


def given_pmf(model: Model, true: str | Iterable[Any] | Mapping[Any, Any]) -> Floats:
    """From a probability for each face; or for some by name, and the rest keep their ratios."""
    if isinstance(true, str) and "=" in true:
        true = dict(each.rpartition("=")[::2] for each in true.split(","))
    elif isinstance(true, str) and true != "uniform":
        true = true.strip("[] ").split(",")
    if at_rates := model.rule.planning.at_rates:
        return at_rates(*_rates(model, true))
    try:
        entries = _with_the_rest(model, true) if isinstance(true, Mapping) else true
        pmf = distribution(
            "--true", entries if isinstance(entries, str) else list(entries), len(model.faces)
        )
    except InputError as error:
        way = f"Give one probability for each face ({model.faces}), with commas between"
        raise InputError(f"{error} {way}; or FACE=P for some.") from None
    for place in np.flatnonzero((pmf > 0) & ~model.possible):
        face = shown(model.faces.names[place])
        raise InputError(f"--true: every hypothesis forbids the face {face}. Give it 0.")
    return pmf


def _with_the_rest(model: Model, named: Mapping[Any, Any]) -> list[float]:
    places = [model.symbol(face) for face in named]
    chances = [chance("--true", each) for each in named.values()]
    pmf = model.healthy.copy()
    pmf[places] = 0
    pmf *= max(1 - sum(chances), 0) / (pmf.sum() or 1)
    pmf[places] = chances
    return [float(each) for each in pmf]


def _rates(model: Model, true: Iterable[Any]) -> list[float]:
    if isinstance(true, Mapping):
        by_symbol = sorted((model.first_symbol(arm), rate) for arm, rate in true.items())
        true = [rate for _, rate in by_symbol]
    if len(rates := list(true)) != 2:
        raise InputError("--true takes the event's rate in each arm, such as 0.1,0.12.")
    return [min(chance("--true", each), 1) for each in rates]
