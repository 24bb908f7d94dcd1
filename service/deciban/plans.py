"""`plan`, for Python and for the command."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Floats
from deciban.inference.definition import chance, distribution, number
from deciban.inference.models.model import Model, overridden, overrides_from
from deciban.inference.planning.plan import (
    Curve,
    Plan,
    curves,
    curves_for_numbers,
    make_plan,
    plan_for_numbers,
)
from deciban.inference.planning.population import Population
from deciban.inference.planning.thresholds import cheapest
from deciban.present import plan_plot
from deciban.present.plan_text import describe
from deciban.present.terminal import printable, say
from deciban.protocol.checks import faces_in
from deciban.sources.files.replay import values_in
from deciban.words import figure, listed


class Planned:
    """A plan. It has the keys of `--json` as attributes, and shows as the command's text."""

    def __init__(
        self, model: Model, plan: Plan, draw: Callable[[], list[Curve]], notes: Sequence[str]
    ) -> None:
        self._model, self._plan, self._curves, self._notes = model, plan, draw, notes

    def __getattr__(self, name: str) -> Any:
        if name not in Plan.__struct_fields__:
            raise AttributeError(f"a plan has no {name!r}")
        return getattr(self._plan, name)

    def __repr__(self) -> str:
        return "\n".join(map(printable, [*describe(self._model, self._plan), *self._notes]))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return msgspec.json.decode(msgspec.json.encode(self._plan), type=dict[str, Any])

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw the chance of each verdict, and the throws needed, as the bias grows."""
        plan_plot.check(Path(path))
        plan_plot.draw(self._model, Path(path), self._curves())


def plan(
    model: Model | str | PathLike[str],
    *,
    true: str | float | Sequence[float] | Mapping[Any, float] | None = None,
    dice: int | None = None,
    miss_cost: float | None = None,
    false_alarm_cost: float | None = None,
    throw_cost: float | None = None,
    seed: int | None = None,
    sd: float | None = None,
    mean: float | None = None,
    values: Any = None,
    value_column: str | None = None,
    **overrides: Any,
) -> Planned:
    """A model's error rates and the throws it needs. The keywords are the command's options."""
    changes, best = overrides_from(**overrides), None
    if not isinstance(model, Model):
        model = Model.load(model, changes)
    elif changes:
        model = Model(model.name, overridden(model.definition, changes))
    costs = {"miss": miss_cost, "false_alarm": false_alarm_cost, "throw": throw_cost}
    notes, seed = list[str](), seed or 0
    if model.pairs:
        notes.append(
            f"These rows are of one of the {len(model.pairs)} comparisons, and of its two arms' "
            "throws. The round lasts until the slowest is settled."
        )
        model = model.pairs[0]
    if population := population_for(model, sd, mean, values, value_column):
        if dice or any(costs.values()):
            raise InputError("--dice and the costs are for models of faces.")
        truth = None if true is None else number("--true", true)
        made = plan_for_numbers(model, population, truth, seed)
        draw = partial(curves_for_numbers, model, population, seed)
        return Planned(model, made, draw, [*_about(population, made), *notes])
    if isinstance(true, int | float):
        true = str(true)
    given = None if true is None else given_pmf(model, true)
    if known := {name: cost for name, cost in costs.items() if cost is not None}:
        if flags := [f"--{name.replace('_', '-')}-cost" for name in costs if name not in known]:
            raise InputError(
                f"the cheapest thresholds need all three costs. Add {', '.join(flags)}."
            )
        for name in ("tolerance", "alpha", "beta", "p1", "p2"):
            if f"stop.{name}" in changes:
                raise InputError(f"the costs choose the thresholds, so leave out --{name}.")
        best = cheapest(model, **known)
        if best.decision is None:
            chosen = overrides_from(p1=best.p1, p2=best.p2)
            model = Model(model.name, overridden(model.definition, chosen))
    made = make_plan(model, given=given, dice=dice, seed=seed, cheapest=best)
    return Planned(model, made, partial(curves, model, seed=seed), notes)


def population_for(
    model: Model, sd: float | None, mean: float | None, values: Any, value_column: str | None
) -> Population | None:
    """What the simulated dice of a model of numbers are like. `values` may be a file."""
    if not model.takes_numbers:
        if any(each is not None for each in (sd, mean, values, value_column)):
            raise InputError(f"--sd, --mean and --values are for numbers. {model.name} has faces.")
        return None
    if (sd is None) == (values is None) or (values is not None and mean is not None):
        raise InputError(
            f"{model.name} takes numbers, so say how they vary: with --sd, or else with --values "
            "and a file of your own."
        )
    if sd is not None:
        return Population.of_spread(model, sd, mean)
    if isinstance(values, str | PathLike):
        values = values_in(fspath(values), value_column, say)
    return Population.of_values(model, np.array(model.numbers(faces_in(values))))


def _about(population: Population, made: Plan) -> Iterator[str]:
    question = population.question
    written = figure if question.is_relative else question.amount
    truths = (f"{written(each.truth or 0)} for {name}" for name, each in made.truths.items())
    yield f"The true {question.measure} is {listed(truths)}."
    yield f"A throw is a value. They are {population.origin}."
    if question.arms:
        yield "The arms come in turn, and the throws are of both."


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
