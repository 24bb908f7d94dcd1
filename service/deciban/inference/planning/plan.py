"""The price of a test before it starts: how rounds will end, and after how many throws."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from deciban.inference.arrays import Floats
from deciban.inference.driver import INCONCLUSIVE, OPEN, REJECT
from deciban.inference.models.model import Model
from deciban.inference.planning import lattice
from deciban.inference.planning.delay import WatchPlan, watch_plan, watch_plan_for_numbers
from deciban.inference.planning.lattice import Inspection, inspection
from deciban.inference.planning.population import Population, Trial
from deciban.inference.planning.search import Strategy
from deciban.inference.planning.simulation import (
    Interval,
    Played,
    least_work,
    mean_interval,
    play,
    play_in_blocks,
    rate_interval,
)
from deciban.inference.planning.thresholds import Cheapest
from deciban.inference.planning.tubs import TubCost, simulate_tubs
from deciban.inference.rules.base import Scenario

PERCENTS = (50, 95, 99)
BUDGET = 120e6
NUMBERS_BUDGET = 8e6
"""In values, for each truth."""
SCOUTS = 20
MOST_DICE = 100_000
MOST_TUBS = 10_000
MAX_CURVES = 4
STRENGTHS = np.arange(-3, 19) / 12


class Forecast(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How the rounds of dice that follow one pmf end."""

    accept: float
    reject: float
    inconclusive: float
    mean_throws: float
    quantiles: dict[str, int]
    verdicts: dict[str, float] | None = None
    """With more than two hypotheses: the chance that each is the verdict."""
    pmf: list[float] | None = None
    """If the truth is not one of the model's hypotheses."""
    truth: float | None = None
    """For numbers: the true mean, or the ratio or difference of the means."""

    # If simulated.
    dice: int | None = None
    intervals: dict[str, Interval] | None = None
    open: float | None = None
    """The share still undecided when the simulation gave up. The throws are then too low."""
    cut_at: int | None = None
    """The throw at which it gave up."""
    coarse: bool = False
    """Whether the throws came in growing blocks, which overstates them a little."""


class Plan(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    model: str
    exact: bool
    """Whether `truths` are exact. Each of the tub's strategies says so for itself."""
    truths: dict[str, Forecast]
    dice: int | None = None
    tub: dict[Strategy, TubCost] | None = None
    cheapest: Cheapest | None = None
    inspection: Inspection | None = None
    watch: WatchPlan | None = None
    seed: int | None = None
    """If anything was simulated."""


def make_plan(
    model: Model,
    *,
    given: Floats | None = None,
    dice: int | None = None,
    seed: int = 0,
    cheapest: Cheapest | None = None,
) -> Plan:
    """A forecast for each truth and, with `dice`, for a tub. Its loaded die is `given`, if any."""
    tub = simulate_tubs(model, dice, MOST_TUBS, seed=seed, loaded=given) if dice else None
    truths = forecast(model, truths_of(model, given), seed=seed)
    fair, *_, loaded = truths.values()
    exact = fair.dice is None
    if dice and tub and exact:
        tub["serial"] = serial_cost(fair, loaded, dice)
    longest = max(each.quantiles["99"] for each in truths.values())
    if model.verdicts.accepts_the_healthy:
        truths = {name: _swapped(each) for name, each in truths.items()}
    return Plan(
        model=model.name,
        exact=exact,
        truths=truths,
        inspection=inspection(model, 2 * longest),
        watch=watch_plan(model, given, seed),
        dice=dice,
        tub=tub,
        cheapest=cheapest,
        seed=seed if tub or not exact else None,
    )


def plan_for_numbers(model: Model, population: Population, given: float | None, seed: int) -> Plan:
    names = [each.name for each in model.rule.scenarios]
    truths = dict(zip(names, population.truths, strict=True))
    truths |= {} if given is None else {"given": given}
    trial = Trial(model, population, np.random.default_rng(seed))
    forecasts = {
        name: replace(_measured(model, trial.play(truth, NUMBERS_BUDGET)), truth=truth)
        for name, truth in truths.items()
    }
    watch = watch_plan_for_numbers(model, trial, given)
    return Plan(model=model.name, exact=False, truths=forecasts, watch=watch, seed=seed)


def _swapped(forecast: Forecast) -> Forecast:
    """Until here `accept` has meant that something was found."""
    words = {"accept": "reject", "reject": "accept"}
    bands = forecast.intervals and {words.get(k, k): v for k, v in forecast.intervals.items()}
    return replace(forecast, accept=forecast.reject, reject=forecast.accept, intervals=bands)


def truths_of(model: Model, given: Floats | None = None) -> dict[str, Floats]:
    """The pmfs to plan for, by name."""
    truths: dict[str, Floats] = {}
    for name, pmf, *_ in (
        *model.rule.scenarios,
        *([] if given is None else [Scenario("given", given)]),
    ):
        while name in truths:
            name += "'"
        truths[name] = pmf
    return truths


def forecast(model: Model, truths: Mapping[str, Floats], *, seed: int = 0) -> dict[str, Forecast]:
    """Exact for two hypotheses, unless their lattice is too large; otherwise simulated.

    >>> model = Model.load("tub")
    >>> fair = forecast(model, truths_of(model))["fair"]
    >>> round(fair.mean_throws, 4), fair.quantiles
    (34.3093, {'50': 29, '95': 78, '99': 113})
    """
    pmfs = np.array(list(truths.values()))
    forecasts = _exact(model, pmfs) or [
        _simulated(model, pmf, np.random.default_rng([seed, place]), BUDGET / max(len(pmfs), 3))
        for place, pmf in enumerate(pmfs)
    ]
    stated = {truth.name for truth in model.rule.scenarios if truth.stated}
    return {
        name: each if name in stated else replace(each, pmf=pmf.tolist())
        for name, pmf, each in zip(truths, pmfs, forecasts, strict=True)
    }


def serial_cost(fair: Forecast, loaded: Forecast, dice: int) -> TubCost:
    """One serial pass over a tub, in closed form from the exact forecasts of its dice."""
    reached = (1 - fair.accept) ** np.arange(dice)  # By k: k fair dice pass, none accepted.
    missed = loaded.reject + loaded.inconclusive
    # Fair die k comes before the loaded one, or after it, and is then reached only on a miss.
    after = np.arange(1, dice) / dice
    fair_tested = float(reached[:-1] @ (1 - after + after * missed))
    loaded_tested = float(reached.mean())
    wrong, used_up = fair_tested * fair.accept, float(reached[-1]) * missed
    return TubCost(
        failure=wrong + used_up,
        wrong=wrong,
        missed=used_up,
        mean_throws=fair_tested * fair.mean_throws + loaded_tested * loaded.mean_throws,
        mean_pickups=fair_tested + loaded_tested,
        exact=True,
    )


def _exact(model: Model, pmfs: Floats) -> list[Forecast] | None:
    if (pair := model.rule.planning.pair) is None:
        return None
    endings = lattice.exact_endings(model, pair, np.vstack([pair, pmfs]))
    if endings is None:
        return None
    forecasts = []
    for own in endings.transpose(1, 0, 2)[2:]:
        own = own / own.sum()
        totals, stopping = own.sum(axis=0).clip(max=1).tolist(), own.sum(axis=1)
        reached = stopping.cumsum().searchsorted(np.array(PERCENTS) / 100 - 1e-12) + 1
        forecasts.append(
            Forecast(
                accept=totals[lattice.ACCEPTED],
                reject=totals[lattice.REJECTED],
                inconclusive=totals[lattice.UNDECIDED],
                mean_throws=float(stopping @ np.arange(1, len(stopping) + 1)),
                quantiles=dict(zip(map(str, PERCENTS), reached.tolist(), strict=True)),
            )
        )
    return forecasts


def _simulated(model: Model, pmf: Floats, random: np.random.Generator, budget: float) -> Forecast:
    """A few scouts show how many dice the budget can pay for."""

    def rounds_of(dice: int, limit: float) -> Played:
        return play(model, pmf[None], np.zeros(dice, np.int64), random, budget=limit)

    scouts = rounds_of(SCOUTS, budget / 8)
    affordable = math.floor(SCOUTS * budget / max(scouts.work, SCOUTS * least_work(model)))
    if OPEN in scouts.endings:
        dice = np.clip(budget / 4_000 / model.rule.planning.block_effort, SCOUTS, 1_000)
        coarse = _measured(model, play_in_blocks(model, pmf, _round_down(int(dice)), random))
        return replace(coarse, coarse=True)
    return _measured(model, rounds_of(min(_round_down(affordable), MOST_DICE), 2 * budget))


def _round_down(count: int) -> int:
    unit = int(10 ** (len(str(count)) - 1))
    return count // unit * unit


def _measured(model: Model, rounds: Played) -> Forecast:
    endings, throws = rounds.endings, rounds.throws
    ends = {
        "accept": endings > 0,
        "reject": endings == REJECT,
        "inconclusive": endings == INCONCLUSIVE,
    }
    verdicts = {
        name: float(np.mean(endings == (place or REJECT)))
        for place, name in enumerate(model.verdicts.names)
    }
    # A die that is still open could yet end either way.
    intervals = {
        name: (rate_interval(hits)[0], rate_interval(hits | (endings == OPEN))[1])
        for name, hits in ends.items()
    }
    if OPEN not in endings:
        intervals["mean_throws"] = mean_interval(throws)
    quantiles = np.percentile(throws, PERCENTS, method="inverted_cdf")
    return Forecast(
        accept=float(ends["accept"].mean()),
        reject=float(ends["reject"].mean()),
        inconclusive=float(ends["inconclusive"].mean()),
        mean_throws=float(throws.mean()),
        quantiles=dict(zip(map(str, PERCENTS), map(int, quantiles), strict=True)),
        verdicts=verdicts if len(verdicts) > 2 else None,
        dice=len(throws),
        intervals=intervals,
        open=float(np.mean(endings == OPEN)) or None,
        cut_at=int(throws.max()) if OPEN in endings else None,
    )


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


def curves_for_numbers(model: Model, population: Population, seed: int) -> list[Curve]:
    """Their `pmfs` are truths."""
    (healthy, *edges), lines = population.truths, []
    trial, strengths = Trial(model, population, np.random.default_rng(seed)), STRENGTHS[3::2]
    for scenario, edge in zip(model.rule.scenarios[1:], edges, strict=True):
        truths = healthy + strengths * (edge - healthy)
        played = (trial.play(truth, NUMBERS_BUDGET / 2) for truth in truths.tolist())
        forecasts = [_measured(model, each) for each in played]
        lines.append(Curve(scenario.name, strengths, truths[:, None], forecasts))
    return lines
