"""`deciban plan`: the price of a test, before the first throw."""

from pathlib import Path

import click

from deciban.cli import options
from deciban.present.terminal import print_json

_costs = options.bundle(
    "costs",
    miss_cost={"type": float, "help": "The cost of calling a loaded die fair."},
    false_alarm_cost={"type": float, "help": "The cost of calling a fair die loaded."},
    throw_cost={"type": float, "help": "With all three costs, find the cheapest thresholds."},
)


@click.command()
@click.option("--model", "source", required=True, metavar="M", help=options.MODEL)
@click.option(
    "--true",
    metavar="P,P,...",
    help="Also plan for this die. FACE=P gives only some. For numbers: a mean or a ratio.",
)
@click.option("--dice", type=click.IntRange(1), help="Also plan a search of this many dice.")
@_costs
@options.spread
@options.overrides
@options.seed
@options.plot
@options.json
def plan(
    source: str,
    true: str | None,
    dice: int | None,
    costs: options.Bundle,
    spread: options.Bundle,
    overrides: options.Bundle,
    seed: int | None,
    plot: Path | None,
    json: bool,
) -> None:
    """Show a model's error rates and the throws it needs."""
    from deciban.plans import plan as make_plan
    from deciban.present import plan_plot

    if plot:
        plan_plot.check(plot)
    result = make_plan(source, true=true, dice=dice, seed=seed, **costs, **spread, **overrides)
    if json:
        print_json([result.to_dict()])
    else:
        print(result, flush=True)
    if plot:
        result.plot(plot)
