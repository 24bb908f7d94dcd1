"""`deciban plan`: the price of a test, before the first throw."""

from pathlib import Path

import click

from deciban.cli import options
from deciban.errors import InputError
from deciban.present.terminal import print_json, printable

_costs = options.bundle(
    "costs",
    miss_cost={"type": float, "help": "The cost of calling a loaded die fair."},
    false_alarm_cost={"type": float, "help": "The cost of calling a fair die loaded."},
    throw_cost={"type": float, "help": "With all three costs, find the cheapest thresholds."},
)


@click.command()
@click.option("--model", "source", required=True, metavar="M", help=options.MODEL)
@click.option("--true", metavar="P,P,...", help="Also plan for a die with these probabilities.")
@click.option("--dice", type=click.IntRange(1), help="Also plan a search of this many dice.")
@_costs
@options.overrides
@options.seed
@options.plot
@options.json
def plan(
    source: str,
    true: str | None,
    dice: int | None,
    costs: options.Bundle,
    overrides: options.Bundle,
    seed: int | None,
    plot: Path | None,
    json: bool,
) -> None:
    """Show a model's error rates and the throws it needs."""
    from deciban.inference.models.model import Model
    from deciban.inference.models.overrides import overridden, overrides_from
    from deciban.inference.planning.plan import given_pmf, make_plan
    from deciban.inference.planning.thresholds import cheapest
    from deciban.present import plan_plot
    from deciban.present.plan_text import describe

    if plot:
        plan_plot.check(plot)
    changes, best = overrides_from(**overrides), None
    model = Model.load(source, changes)
    given = None if true is None else given_pmf(model, true)
    if len(missing := [name for name, cost in costs.items() if cost is None]) < len(costs):
        if flags := ", ".join(f"--{name.replace('_', '-')}" for name in missing):
            raise InputError(f"the cheapest thresholds need all three costs. Add {flags}.")
        for name in ("tolerance", "alpha", "beta", "p1", "p2"):
            if f"stop.{name}" in changes:
                raise InputError(f"the costs choose the thresholds, so leave out --{name}.")
        best = cheapest(model, **{name.removesuffix("_cost"): cost for name, cost in costs.items()})
        if best.decision is None:
            chosen = overrides_from(p1=best.p1, p2=best.p2)
            model = Model(model.name, overridden(model.definition, chosen))

    result = make_plan(model, given=given, dice=dice, seed=seed or 0, cheapest=best)
    if json:
        print_json([result])
    else:
        print(*map(printable, describe(model, result)), sep="\n", flush=True)
    if plot:
        plan_plot.draw(model, plot, seed=seed or 0)
