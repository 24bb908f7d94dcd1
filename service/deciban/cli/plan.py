"""`deciban plan`: the price of a test, before the first throw."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from deciban.cli import options
from deciban.errors import InputError, shown
from deciban.present.terminal import print_json, printable

if TYPE_CHECKING:
    from deciban.inference.arrays import Floats
    from deciban.inference.models.model import Model
    from deciban.inference.planning.thresholds import Cheapest

_COSTS = ("--miss-cost", "--false-alarm-cost", "--throw-cost")


def plan(
    source: Annotated[str, Option("--model", metavar="MODEL", help=options.MODEL_HELP)],
    true: Annotated[
        str | None,
        Option("--true", metavar="P,P,...", help="Also plan for a die with these probabilities."),
    ] = None,
    dice: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Also plan the search of N dice with one loaded."),
    ] = None,
    miss_cost: Annotated[
        float | None, Option(help="The cost of calling a loaded die fair.")
    ] = None,
    false_alarm_cost: Annotated[
        float | None, Option(help="The cost of calling a fair die loaded.")
    ] = None,
    throw_cost: Annotated[
        float | None,
        Option(help="The cost of a throw. With all three costs, find the cheapest thresholds."),
    ] = None,
    tolerance: options.Tolerance = None,
    alpha: options.Alpha = None,
    beta: options.Beta = None,
    p1: options.P1 = None,
    p2: options.P2 = None,
    min_throws: Annotated[int | None, Option(help="Decide no sooner than this throw.")] = None,
    max_throws: Annotated[int | None, Option(help="Give up at this throw.")] = None,
    seed: Annotated[int, Option(min=0, help="Fix the simulated throws; 0 by default.")] = 0,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw the operating characteristic: .png, .svg or .pdf."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Show a model's error rates and the throws it needs."""
    from msgspec.structs import replace

    from deciban.inference.models.model import Model
    from deciban.inference.planning.plan import make_plan
    from deciban.present import plan_plot
    from deciban.present.plan_text import describe

    if plot:
        plan_plot.check(plot)
    limits = {"min_throws": min_throws, "max_throws": max_throws}
    thresholds = {"tolerance": tolerance, "alpha": alpha, "beta": beta, "p1": p1, "p2": p2}
    model = Model.load(source, **limits, **thresholds)
    given = None if true is None else _given(model, true)
    best = _cheapest(model, (miss_cost, false_alarm_cost, throw_cost), thresholds)
    if best and best.decision is None:
        stop = model.definition.stop.overridden(p1=best.p1, p2=best.p2)
        model = Model(model.name, replace(model.definition, stop=stop))

    result = make_plan(model, given=given, dice=dice, seed=seed, cheapest=best)
    if json:
        print_json([result])
    else:
        print(*map(printable, describe(model, result)), sep="\n", flush=True)
    if plot:
        plan_plot.draw(model, plot, seed=seed)


def _given(model: "Model", text: str) -> "Floats":
    from deciban.inference.definition import distribution

    entries = "uniform" if text == "uniform" else text.strip("[] ").split(",")
    try:
        pmf = distribution("--true", entries, len(model.faces))
    except InputError as error:
        raise InputError(
            f"{error} Give one probability for each face ({model.faces}), with commas between."
        ) from None
    for face, chance, known in zip(model.faces.names, pmf, model.pmfs.max(axis=0), strict=True):
        if chance and not known and len(model.hypotheses) > 1:
            raise InputError(f"--true: every hypothesis forbids the face {shown(face)}. Give it 0.")
    return pmf


def _cheapest(
    model: "Model", costs: tuple[float | None, ...], thresholds: dict[str, float | None]
) -> "Cheapest | None":
    from deciban.inference.planning.thresholds import cheapest

    miss, false_alarm, throw = costs
    if miss is None or false_alarm is None or throw is None:
        missing = [flag for flag, cost in zip(_COSTS, costs, strict=True) if cost is None]
        if len(missing) == len(costs):
            return None
        raise InputError(f"the cheapest thresholds need all three costs. Add {', '.join(missing)}.")
    for name, value in thresholds.items():
        if value is not None:
            raise InputError(f"the costs choose the thresholds, so leave out --{name}.")
    return cheapest(model, miss=miss, false_alarm=false_alarm, throw=throw)
