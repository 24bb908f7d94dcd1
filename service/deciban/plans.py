"""`plan`, for Python and for the command."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from deciban.errors import InputError
from deciban.inference.models.model import Model
from deciban.inference.models.overrides import overridden, overrides_from
from deciban.inference.planning.given import given_pmf
from deciban.inference.planning.plan import Plan, make_plan
from deciban.inference.planning.thresholds import cheapest
from deciban.present import plan_plot
from deciban.present.plan_text import describe
from deciban.present.terminal import printable


class Planned:
    """A plan. It has the keys of `--json` as attributes, and shows as the command's text."""

    def __init__(self, model: Model, plan: Plan, seed: int) -> None:
        self._model, self._plan, self._seed = model, plan, seed

    def __getattr__(self, name: str) -> Any:
        if name not in Plan.__struct_fields__:
            raise AttributeError(f"a plan has no {name!r}")
        return getattr(self._plan, name)

    def __repr__(self) -> str:
        return "\n".join(map(printable, describe(self._model, self._plan)))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return msgspec.json.decode(msgspec.json.encode(self._plan), type=dict[str, Any])

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw the chance of each verdict, and the throws needed, as the bias grows."""
        plan_plot.check(Path(path))
        plan_plot.draw(self._model, Path(path), seed=self._seed)


def plan(
    model: Model | str | PathLike[str],
    *,
    true: str | Sequence[float] | Mapping[Any, float] | None = None,
    dice: int | None = None,
    miss_cost: float | None = None,
    false_alarm_cost: float | None = None,
    throw_cost: float | None = None,
    seed: int | None = None,
    **overrides: Any,
) -> Planned:
    """A model's error rates and the throws it needs. The keywords are the command's options."""
    changes, best = overrides_from(**overrides), None
    if not isinstance(model, Model):
        model = Model.load(model, changes)
    elif changes:
        model = Model(model.name, overridden(model.definition, changes))
    given = None if true is None else given_pmf(model, true)
    costs = {"miss": miss_cost, "false_alarm": false_alarm_cost, "throw": throw_cost}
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
    made = make_plan(model, given=given, dice=dice, seed=seed or 0, cheapest=best)
    return Planned(model, made, seed or 0)
