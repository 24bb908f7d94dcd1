"""The two charts of a die as plain data. The plots and the page only draw them."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from deciban.inference.arrays import rounded
from deciban.inference.models.model import Model
from deciban.inference.reports import Decision, Report
from deciban.present.report_text import suspicion
from deciban.present.walks import Walk
from deciban.words import chance_label, factor_label

MOST_MARKS = 4
_LABELS = {"chance": chance_label, "evidence": factor_label}


class Bound(NamedTuple):
    """A line that ends a round, and the edge of the chart that lies beyond it."""

    value: float
    edge: float
    decision: Decision
    label: str


class OddsChart(msgspec.Struct):
    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    bounds: list[Bound]
    key: dict[Decision, str]


class FacesChart(msgspec.Struct):
    faces: Sequence[str]
    counts: list[int]
    shares: list[float]
    expected: tuple[str, list[float]]
    marks: list[tuple[str, list[float]]]
    band: list[list[float]] | None
    top: float


def odds_label(model: Model, log_odds: float) -> str:
    return _LABELS[model.rule.picture.axis](log_odds)


def odds_chart(model: Model, walks: Iterable[Walk]) -> OddsChart:
    rule, axis = model.rule, model.rule.picture.axis
    lowest = (
        min([-3, *(min(walk.log_odds) for walk in walks)]) if rule.lower is None else rule.lower
    )
    margin = 0.18 * (rule.upper - lowest)
    low, high = lowest - margin, rule.upper + margin
    key: dict[Decision, str] = {"accept": suspicion(model), "reject": rule.verdicts[0]}
    ends: list[tuple[float | None, float, Decision]]
    ends = [(rule.lower, low, "reject"), (rule.upper, high, "accept")]
    bounds = [
        Bound(at, edge, end, f"{key[end][:24]} at {name and name + ' = '}{odds_label(model, at)}")
        for (at, edge, end), name in zip(ends, rule.picture.bound_names, strict=True)
        if at is not None
    ]
    ticks = [(at, odds_label(model, at)) for at in _ticks(low, high, axis == "chance")]
    title = f"{axis.capitalize()} that the die is {key['accept']}"
    return OddsChart(title, low, high, ticks, bounds, key | {"open": "undecided"})


def faces_chart(model: Model, report: Report | None) -> FacesChart:
    rule, picture = model.rule, model.rule.picture
    counts = list(report.counts.values()) if report else [0] * len(model.faces)
    shares = np.array(counts) / max(sum(counts), 1)
    marks = [(name, rounded(pmf)) for name, pmf in picture.marks.items()][:MOST_MARKS]
    band = None if picture.band is None else rounded(picture.band)
    drawn = np.array([rule.healthy, *(pmf for _, pmf in marks), *(band or ())])
    top = 1.06 * max(shares.max(), 1.25 * drawn.max())
    expected = rule.verdicts[0], rounded(rule.healthy)
    return FacesChart(model.faces.names, counts, rounded(shares), expected, marks, band, float(top))


def _ticks(low: float, high: float, chances: bool) -> list[float]:
    """At powers of ten; or for chances at 50%, 10%, 1% and so on, and their mirrors."""
    first, last = math.floor(low / math.log(10)), math.ceil(high / math.log(10))
    stride = math.ceil((high - low) / math.log(10) / 9)
    ticks = []
    for power in range(first // stride * stride, last + 1, stride):
        size = abs(power) * math.log(10)
        size += math.log1p(-math.exp(-size)) if chances and power else 0
        ticks.append(math.copysign(size, power))
    return [tick for tick in ticks if low <= tick <= high]
