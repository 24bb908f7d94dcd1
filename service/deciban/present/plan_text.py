"""A plan in words and tables."""

import math
from collections.abc import Iterator, Sequence

from deciban.inference.arrays import NEVER
from deciban.inference.models.model import Model
from deciban.inference.planning.estimates import Interval
from deciban.inference.planning.plan import Plan
from deciban.inference.planning.thresholds import Cheapest
from deciban.inference.planning.tubs import TubCost
from deciban.present.tables import table
from deciban.words import decimals, rate


def describe(model: Model, plan: Plan) -> Iterator[str]:
    if plan.cheapest:
        yield from _cheapest(model, plan.cheapest)
        if plan.cheapest.decision:
            yield "With the model's own thresholds:"
            yield ""
    method = (
        "exact" if plan.exact else f"simulated with seed {plan.seed}; 95% intervals under each row"
    )
    yield f"Plan for {model.name} ({method})"
    yield ""
    yield from _table(list(_truths(model, plan)))
    yield from ["", *_notes(model, plan)]
    if plan.tub:
        sought = "given" if "given" in plan.truths else "loaded"
        yield from ["", f"Searching a tub of {plan.dice:,} for its one {sought} die", ""]
        yield from _table(
            [
                ["strategy", "fails", "mean throws", "pick-ups", ""],
                *(row for name, cost in plan.tub.items() for row in _strategy(name, cost)),
            ]
        )
        yield from ["", "A search fails if it accepts a fair die, or uses up the tub."]


def _cheapest(model: Model, best: Cheapest) -> Iterator[str]:
    cost, stop = f"{best.expected_cost:,.{decimals(best.expected_cost)}f}", model.definition["stop"]
    if best.decision:
        verdict = model.rule.verdicts[best.decision == "accept"]
        yield f"No throw is worth its cost. Call every die {verdict} untested, at {cost} a die."
        return
    limits = {key: stop[key] for key in ("min_throws", "max_throws", "repeat") if key in stop}
    limited = ", if the throws were not limited" if limits.keys() - {"repeat"} else ""
    prior = 1 / (1 + math.exp(-model.rule.start))
    yield f"The cheapest thresholds cost {cost} a die on average{limited}."
    yield f"They hold for a prior of {prior:g} on {model.rule.verdicts[1]}."
    yield from ["", "[stop]", f"p1 = {best.p1!r}", f"p2 = {best.p2!r}"]
    yield from (f"{key} = {str(value).lower()}" for key, value in limits.items())
    yield ""


def _truths(model: Model, plan: Plan) -> Iterator[list[str]]:
    fair, *others = model.rule.verdicts
    columns = {"reject": f"called {fair}", "accept": f"called {others[0]}"}
    if len(others) > 1:
        columns["accept"] = "called other"
    if model.rule.max_throws < NEVER:
        columns["inconclusive"] = "inconclusive"
    yield ["truth", *columns.values(), "mean throws", "50%", "95%", "99%"]
    for name, each in plan.truths.items():
        rates = (rate(getattr(each, decision), 3 if plan.exact else 2) for decision in columns)
        throws = (f"{count:,}" for count in each.quantiles.values())
        yield [name, *rates, _throws(each.mean_throws), *throws]
        if each.intervals:
            bands = (_percents(each.intervals[decision]) for decision in columns)
            mean = "or more" if each.open else _span(each.intervals["mean_throws"])
            yield ["", *bands, mean, "", "", ""]


def _notes(model: Model, plan: Plan) -> Iterator[str]:
    yield "50%, 95% and 99% of rounds are over within the throws shown."
    for name, each in plan.truths.items():
        if each.verdicts and each.accept:
            called = sorted(each.verdicts.items(), key=lambda item: -item[1])[:4]
            shares = ", ".join(f"{verdict} {rate(share, 2)}" for verdict, share in called if share)
            yield f"{name} is called: {shares}."
        if each.open:
            yield (
                f"{name}: {rate(each.open)} of the dice were still undecided at throw "
                f"{each.cut_at:,}, where the simulation stopped. Its throws are too low."
            )
    if not plan.exact:
        sizes = sorted(each.dice or 0 for each in plan.truths.values())
        span = f"{sizes[0]:,}" if sizes[0] == sizes[-1] else f"{sizes[0]:,} to {sizes[-1]:,}"
        yield f"Each row rests on {span} simulated dice."
    yield from model.rule.plan_notes()


def _strategy(name: str, cost: TubCost) -> Iterator[list[str]]:
    method = "exact" if cost.exact else f"{cost.tubs:,} simulated tubs"
    yield [
        name,
        rate(cost.failure),
        _throws(cost.mean_throws),
        _throws(cost.mean_pickups),
        method,
    ]
    if cost.intervals:
        failure, throws = cost.intervals["failure"], cost.intervals["mean_throws"]
        yield ["", _percents(failure), _span(throws), "", "95% intervals"]


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    return table(rows, "l".ljust(len(rows[0]), "r"), gap=3)


def _percents(interval: Interval) -> str:
    return f"{rate(interval[0], 2)[:-1]}-{rate(interval[1], 2)}"


def _throws(mean: float) -> str:
    return f"{mean:,.1f}" if mean < 1_000 else f"{mean:,.0f}"


def _span(interval: Interval) -> str:
    return "-".join(map(_throws, interval))
