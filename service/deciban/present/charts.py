"""The two charts of a die as plain data. The plots and the page only draw them."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np

from deciban.inference.arrays import Floats, rounded
from deciban.inference.intervals import face_intervals
from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.inference.rules.base import Bars, Ranges
from deciban.present.faces_text import faces_most_off
from deciban.present.line_charts import LineChart
from deciban.present.report_text import verdict_word
from deciban.present.stretches import all_counts, current, lately
from deciban.protocol.messages import Progress
from deciban.words import chance_label, decimals, factor_label

MAX_POINTS = 240

Tone = Literal["flagged", "cleared", "open", "inconclusive"]
MOST_MARKS, UNEVEN = 4, 8
_LABELS = {"chance": chance_label, "evidence": factor_label}


def tone_of(report: Report | Progress) -> Tone:
    """By code, since a model may swap the words of its decisions."""
    if report.code:
        return "flagged" if report.code > 0 else "cleared"
    return "open" if report.decision == "open" else "inconclusive"


class Walk(msgspec.Struct):
    """The path of a round's log-odds: its first point, its latest, and every `stride`th between."""

    die: str
    round: int
    model_digest: str
    throws: list[int]
    log_odds: list[float]
    tone: Tone = "open"
    verdict: str = "undecided"
    stride: int = 1

    @classmethod
    def begin(cls, die: str, round: int, model: Model) -> Self:
        return cls(die, round, model.digest, [0], [model.rule.explain(None).height])

    def step(self, throws: int, log_odds: float) -> None:
        if throws < self.throws[-1]:
            return
        too_close = len(self.throws) > 1 and self.throws[-1] - self.throws[-2] < self.stride
        if too_close or throws == self.throws[-1]:  # A reading of evidence takes no throw.
            self.throws.pop()
            self.log_odds.pop()
        self.throws.append(throws)
        self.log_odds.append(log_odds)
        if len(self.throws) > MAX_POINTS:
            del self.throws[1:-1:2], self.log_odds[1:-1:2]
            self.stride = max(2 * self.stride, throws // MAX_POINTS)

    def reach(self, report: Report, model: Model) -> None:
        """Go on to where a report says that the round stands."""
        if self.tone == "open":
            self.step(report.throws, model.rule.explain(report).height)
            self.tone, self.verdict = tone_of(report), report.verdict


class Panel(NamedTuple):
    """A row of a picture: some rounds of one model, and the one whose faces are shown."""

    model: Model
    walks: Sequence[Walk]
    report: Report
    note: str = "die after die"
    lines: Sequence[LineChart] = ()
    """Of that one, in a row beneath."""


class Bound(NamedTuple):
    """A line that ends a round, and the edge of the chart that lies beyond it."""

    value: float
    edge: float
    tone: Tone
    label: str


class OddsChart(msgspec.Struct):
    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    bounds: list[Bound]
    key: dict[Tone, str]


class FacesChart(msgspec.Struct):
    title: str
    faces: Sequence[str]
    counts: Sequence[int]
    shares: list[float]
    top: float
    intervals: list[tuple[float, float]] | None = None
    off: list[int] = []
    """The places of the faces that are surely off."""
    expected: tuple[str, list[float]] | None = None
    marks: list[tuple[str, list[float]]] = []
    band: list[list[float]] | None = None
    ranges: "RangesChart | None" = None
    """If there is one, it is drawn in their place."""


class RangesChart(msgspec.Struct):
    """Estimates side by side, each as its name, its three figures, and those in words."""

    rows: list[tuple[str, float, float, float, str]]
    low: float
    high: float
    healthy: float
    tolerated: tuple[float, float]
    ticks: list[tuple[float, str]]


def odds_label(model: Model, log_odds: float) -> str:
    return _LABELS[model.rule.explain(None).axis](log_odds)


def odds_chart(model: Model, walks: Iterable[Walk]) -> OddsChart:
    picture, lower, upper = model.rule.explain(None), model.bounds.lower, model.bounds.upper
    axis = picture.axis
    lowest = min([-3, *(min(walk.log_odds) for walk in walks)]) if lower is None else lower
    margin = 0.18 * (upper - lowest)
    low, high = lowest - margin, upper + margin
    suspicion = verdict_word(model.verdicts.suspicion, model)
    key: dict[Tone, str] = {"flagged": suspicion, "cleared": model.verdicts.cleared}
    ends: list[tuple[float | None, float, Tone]]
    ends = [(lower if picture.has_floor else None, low, "cleared"), (upper, high, "flagged")]
    bounds = [
        Bound(at, edge, end, f"{key[end][:24]} at {name and name + ' = '}{odds_label(model, at)}")
        for (at, edge, end), name in zip(ends, picture.bound_names, strict=True)
        if at is not None
    ]
    ticks = [(at, odds_label(model, at)) for at in _ticks(low, high, axis == "chance")]
    subject = picture.subject or f"that the {model.noun} is {suspicion}"
    title = f"{axis.capitalize()} {subject}"
    return OddsChart(title, low, high, ticks, bounds, key | {"open": "undecided"})


def faces_chart(model: Model, report: Report | None) -> FacesChart:
    """Since the watch last turned; or of all its throws, if the report has the late ones."""
    if report and report.recent:
        latest = lately(report, model)
        report = latest if latest.estimate or not model.takes_numbers else current(report)
    elif report and (model.arms or model.takes_numbers):
        report = current(report)
    rule, picture = model.rule, model.rule.explain(report)
    if picture.ranges and not picture.bars:
        return FacesChart(picture.ranges.title, [], [], [], 1, ranges=_ranges_chart(picture.ranges))
    counts = all_counts(report) if report else [0] * len(model.faces)
    bars = picture.bars or Bars("Faces", model.faces.names, counts, [sum(counts)] * len(counts))
    shares = np.array(bars.hits) / np.maximum(bars.throws, 1)
    chart = FacesChart(bars.title, bars.names, bars.hits, rounded(shares), 0)
    drawn = [1.25 * shares.max() or 0.1]
    if report and report.shares and report.throws and not model.arms:
        chart.intervals = [(each.low, each.high) for each in report.shares.values()]
        sure = {face.name for face in faces_most_off(report, model) if face.surely_off}
        chart.off = [place for place, name in enumerate(bars.names) if name in sure]
    if report and model.arms and sum(bars.throws):
        chart.intervals = _intervals_of(bars, report.scatter or 1.0)
        drawn.append(min(2 * drawn[0], 1.05 * max(high for _, high in chart.intervals)))
    if rule.scenarios[0].stated:
        chart.expected = rule.scenarios[0].name, rounded(model.healthy)
        chart.marks = [(name, rounded(pmf)) for name, pmf in picture.marks.items()][:MOST_MARKS]
        chart.band = None if picture.band is None else rounded(picture.band)
        pmfs = [model.healthy, *(pmf for _, pmf in chart.marks), *(chart.band or ())]
        drawn.append(1.3 * np.array(pmfs).max())
    chart.top = float(min(max(drawn), 1))
    is_uneven = (
        chart.expected
        and len(counts) > 2
        and 0 < UNEVEN * model.healthy.min() < model.healthy.max()
    )
    return _against_own_shares(chart, model.healthy) if is_uneven else chart


def _intervals_of(bars: Bars, scatter: float) -> list[tuple[float, float]]:
    counts = np.transpose([np.subtract(bars.throws, bars.hits), bars.hits])
    pooled = (counts.sum(axis=0) + 0.5) / (counts.sum() + 1)
    ends = face_intervals(np.rint(counts / scatter).astype(np.int64), pooled)
    return [(low, high) for _, low, high in rounded(ends[:, 1])]


def _against_own_shares(chart: FacesChart, healthy: Floats) -> FacesChart:
    """Beside a common face, a rare one's bar would not be seen."""

    def scaled(shares: Sequence[float]) -> list[float]:
        return list(rounded(np.divide(shares, healthy)))

    chart.title, chart.shares = "Shares, against what each should be", scaled(chart.shares)
    if chart.intervals:
        lows, highs = map(scaled, zip(*chart.intervals, strict=True))
        chart.intervals = list(zip(lows, highs, strict=True))
    chart.expected = chart.expected and (chart.expected[0], scaled(chart.expected[1]))
    chart.marks = [(name, scaled(pmf)) for name, pmf in chart.marks]
    chart.band = chart.band and list(map(scaled, chart.band))
    chart.top = 1.25 * max(1.3, *chart.shares)
    return chart


def _ranges_chart(ranges: Ranges) -> RangesChart:
    """An interval that is far wider than the rest runs off the chart."""
    healthy, estimates = ranges.healthy, ranges.estimates
    edges = [each for each in ranges.tolerated if each is not None]
    marks = [healthy, *edges, *(each.value for each in estimates.values())]
    reach = max(marks) - min(marks)
    ends = [end for each in estimates.values() for end in (each.low, each.high)]
    low = max(min(marks + ends), min(marks) - 2 * reach) - reach / 5
    high = min(max(marks + ends), max(marks) + 2 * reach) + reach / 5
    places = decimals(high - low, 3)

    def written(value: float) -> str:
        return f"{value:,.{places}f}" if places < 12 and abs(value) < 1e15 else f"{value:.6g}"

    rows = [
        (
            name,
            e.value,
            e.low,
            e.high,
            f"{written(e.value)} ({written(e.low)} to {written(e.high)})",
        )
        for name, e in estimates.items()
    ]
    below, above = ranges.tolerated
    tolerated = low if below is None else below, high if above is None else above
    ticks = [(at, written(at)) for at in sorted([healthy, *edges])]
    return RangesChart(rows, low, high, healthy, tolerated, ticks)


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
