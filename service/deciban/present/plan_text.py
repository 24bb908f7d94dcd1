"""A plan in words and tables."""

import math
from collections.abc import Iterator, Sequence

from deciban.inference.arrays import NEVER
from deciban.inference.driver import REJECT
from deciban.inference.models.model import Model
from deciban.inference.planning.delay import WatchPlan
from deciban.inference.planning.lattice import Inspection
from deciban.inference.planning.plan import Plan
from deciban.inference.planning.simulation import GROWTH, Interval
from deciban.inference.planning.thresholds import Cheapest
from deciban.inference.planning.tubs import TubCost
from deciban.present.terminal import table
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
    if plan.watch:
        yield from _watch(plan.watch)
    if plan.inspection:
        yield from ["", *_inspection(model, plan.inspection)]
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
        verdict = model.verdicts.names[best.decision == model.verdicts.decision(1)]
        yield f"No throw is worth its cost. Call every die {verdict} untested, at {cost} a die."
        return
    limits = {key: stop[key] for key in ("min_throws", "max_throws", "repeat") if key in stop}
    limited = ", if the throws were not limited" if limits.keys() - {"repeat"} else ""
    prior = 1 / (1 + math.exp(-model.bounds.start))
    yield f"The cheapest thresholds cost {cost} a die on average{limited}."
    yield f"They hold for a prior of {prior:g} on {model.verdicts.names[1]}."
    yield from ["", "[stop]", f"p1 = {best.p1!r}", f"p2 = {best.p2!r}"]
    yield from (f"{key} = {str(value).lower()}" for key, value in limits.items())
    yield ""


def _truths(model: Model, plan: Plan) -> Iterator[list[str]]:
    fair, *others = model.verdicts.names
    found = (
        model.verdicts.suspicion
        if len(others) < 2 or not model.rule.scenarios[1].stated
        else "other"
    )
    columns: dict[str, str] = {model.verdicts.decision(REJECT): f"called {fair}"}
    columns[model.verdicts.decision(1)] = f"called {found}"
    if model.max_throws < NEVER:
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
        if each.verdicts and each.accept and model.rule.scenarios[1].stated:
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
    if any(each.coarse for each in plan.truths.values()):
        yield (
            "Approximate: rounds this long were simulated as counts, looked at after each "
            f"{GROWTH:.0%} more throws."
        )
    yield from model.rule.planning.notes


def _watch(watch: WatchPlan) -> Iterator[str]:
    if watch.mean_delay and watch.interval:
        delay = f"{_throws(watch.mean_delay)} throws ({_span(watch.interval)})"
        yield f"A cleared die that turns into the given one raises `changed` after {delay}."
    elif watch.unseen_for:
        delay = f"{watch.unseen_for:,} throws"
        yield f"A cleared die that turns into the given one may not raise `changed` in {delay}."
    yield f"A healthy die raises a false `changed` once in {watch.false_alarm_every:,.0f} throws."


def _inspection(model: Model, inspection: Inspection) -> Iterator[str]:
    words, rows = model.verdicts, inspection.rows
    good, bad = (f"{words.decision(end)} as {words.verdict(end)}" for end in (REJECT, 1))
    yield f"Count the items that show {inspection.defect}. Stop as soon as a number is reached."
    yield ""
    cells = [["items", f"{good}: at most", f"{bad}: at least"]]
    for row in rows:
        items = f"{row.first:,}" + f" to {row.last:,}" * (row.last > row.first)
        cells.append(
            [items, *("-" if each is None else f"{each:,}" for each in (row.good, row.bad))]
        )
    yield from _table(cells)
    if rows[-1].last < model.max_throws:
        yield from ["", "The table goes on. With max_throws it has an end."]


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
