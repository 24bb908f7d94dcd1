"""Charts of lines, as plain data: a round over time, and two distributions side by side."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from deciban.inference.arrays import Floats
from deciban.inference.models.model import Model
from deciban.inference.reports import Report, noun_of
from deciban.present.report_text import verdict_word
from deciban.tracking.timeline import Point
from deciban.tracking.tracker import Tracker

FEWEST_POINTS, MOST_STEPS, MOST_NAMED = 6, 40, 6
ENOUGH = 15
"""Of its rarest face, in a step."""


class Line(msgspec.Struct):
    name: str
    values: list[float | None]
    """By step."""
    colour: int | None
    """None is grey, and has no name in the key."""
    is_dashed: bool = False


class LineChart(msgspec.Struct):
    title: str
    along: str
    """What the steps are of: "time", in Unix seconds, or a word."""
    edges: list[float]
    """A line holds each value from one edge to the next."""
    lines: list[Line]
    is_share: bool = False
    healthy: float | None = None
    band: tuple[float | None, float | None] | None = None
    marks: list[tuple[float, str, str]] = []
    """Each is where, its tone, and its word."""


def line_charts(tracker: Tracker, report: Report, model: Model) -> list[LineChart]:
    """Of a die's present round."""
    charts = (
        over_time(model, report, tracker.timeline(report.die)),
        distributions(model, tracker.percentiles(report.die)),
    )
    return [each for each in charts if each]


def over_time(model: Model, report: Report, points: Sequence[Point]) -> LineChart | None:
    if len(points := _merged(model, report, points)) < 2:
        return None
    throws = np.array([0, *(each.throws for each in points)], float)
    along, edges = _edges(points, throws, model.period if report.periods else None)
    levels = np.array([each.levels for each in points], float)
    with np.errstate(all="ignore"):
        chart = (_of_numbers if model.takes_numbers else _of_faces)(model, levels)
    chart.along, chart.edges = along or f"{noun_of(report)}s", edges.tolist()
    for throw, tone, word in _turns(report, model):
        chart.marks.append((float(np.interp(throw, throws, edges)), tone, word))
    return chart


def distributions(model: Model, percentiles: Sequence[Sequence[float]]) -> LineChart | None:
    if not (model.arms and percentiles and all(map(any, percentiles))):
        return None
    lines = [
        Line(arm, list(values), colour)
        for colour, (arm, values) in enumerate(zip(model.arms.names, percentiles, strict=True))
    ]
    edges = [each + 0.5 for each in range(len(percentiles[0]) + 1)]
    return LineChart(f"Each arm's distribution{_unit(model)}", "percentile", edges, lines)


def _turns(report: Report, model: Model) -> Iterator[tuple[int, str, str]]:
    if report.code:
        tone = "flagged" if report.code > 0 else "cleared"
        yield report.throws, tone, verdict_word(report.verdict, model)
    for alert in report.alerts or ():
        if tone := {"changed": "flagged", "recovered": "cleared"}.get(alert.kind, ""):
            yield alert.throw, tone, alert.kind


def _merged(model: Model, report: Report, points: Sequence[Point]) -> list[Point]:
    """Steps so short that a rare face would only flicker are joined, but never across a turn."""
    if not points:
        return []
    rarest = 1.0 if model.takes_numbers else model.healthy[model.healthy > 0].min()
    least = min(ENOUGH / rarest, points[-1].throws / FEWEST_POINTS) * (not report.periods)
    least = max(least, points[-1].throws / MOST_STEPS)
    turns, kept = [throw for throw, *_ in _turns(report, model)], list[Point]()
    for point in points:
        before = kept[-1].throws if kept else 0
        is_a_turn = any(before < each <= point.throws for each in turns[bool(report.code) :])
        if point.throws > before and (point.throws - before >= least or is_a_turn):
            kept.append(point)
    if kept and 3 * (points[-1].throws - kept[-1].throws) < least:
        kept.pop()
    return kept if points[-1] in kept else [*kept, points[-1]]


def _edges(points: Sequence[Point], throws: Floats, period: float | None) -> tuple[str, Floats]:
    """By time, if the throws had real ones that move on. A period's time is that of its start."""
    times = np.array([np.nan if each.time is None else each.time for each in points])
    if np.isnan(times[-1]) and len(times) > 2:  # Where it stands now.
        times[-1] = times[-2] + (times[-2] - times[-3]) * (throws[-1] - throws[-2]) / (
            throws[-2] - throws[-3]
        )
    if not (times[0] > 10**9 and times[-1] > times[0] and (np.diff(times) >= 0).all()):
        return "", throws
    first = (times[-1] - times[0]) * throws[1] / (throws[-1] - throws[1])
    return "time", np.append(times[0] - first, times) + (period or 0)


def _of_faces(model: Model, levels: Floats) -> LineChart:
    steps, faces = np.diff(levels, axis=0, prepend=0), model.faces.names
    if model.arms:
        by_arm = steps.reshape(len(steps), -1, len(faces))
        event = model.symbol(model.definition["event"])
        rates = by_arm[:, :, event] / by_arm.sum(axis=2)
        lines = [_line(arm, rates[:, at], at) for at, arm in enumerate(model.arms.names)]
        return LineChart(f"Rate of {faces[event]} in each arm", "", [], lines, is_share=True)
    shares = steps / steps.sum(axis=1, keepdims=True)
    if (values := model.rule.sample.values) is not None:
        target, stop = model.definition.get("target"), model.definition["stop"]
        target = float(model.healthy @ values) if target is None else target
        chart = LineChart("Average", "", [], [_line("average", shares @ values, 0)], healthy=target)
        chart.band = _band(target, stop.get("tolerance"), stop.get("side", "both"))
        return chart
    ratios = shares / model.healthy
    surprise = np.nan_to_num(
        (ratios - 1) ** 2 * model.healthy * steps.sum(axis=1)[:, None], posinf=0
    )
    named = sorted(
        surprise.max(axis=0).argsort()[::-1][: MOST_NAMED if len(faces) <= MOST_NAMED else 3]
    )
    lines = [
        _line(face, ratios[:, at], named.index(at) if at in named else None)
        for at, face in enumerate(faces)
    ]
    lines.sort(key=lambda each: each.colour is not None)
    return LineChart("Each face, against its own share", "", [], lines, is_share=True, healthy=1.0)


def _of_numbers(model: Model, levels: Floats) -> LineChart:
    question = (model.pairs[0] if model.pairs else model).number_rule.question
    arms = model.arms.names if model.arms else ["mean"]
    by_arm = levels.reshape(len(levels), len(arms), -1)
    if question.quantiles:
        lines = [
            _line(f"{arm} p{100 * level:g}", by_arm[:, at, 2 + place], at, place % 2 == 1)
            for at, arm in enumerate(arms)
            for place, level in enumerate(question.quantiles)
        ]
        return LineChart(f"Quantiles of the latest values{_unit(model)}", "", [], lines)
    steps = np.diff(by_arm, axis=0, prepend=0)
    lines = [_line(arm, steps[:, at, 1] / steps[:, at, 0], at) for at, arm in enumerate(arms)]
    chart = LineChart(f"Mean{' of each arm' * bool(model.arms)}{_unit(model)}", "", [], lines)
    if not model.arms:
        chart.healthy = question.target
        chart.band = _band(question.target, question.tolerance, question.side)
    return chart


def _band(target: float, tolerance: object, side: str) -> tuple[float | None, float | None] | None:
    if not isinstance(tolerance, int | float):
        return None
    low, high = target - tolerance, target + tolerance
    return None if side == "above" else low, None if side == "below" else high


def _line(name: str, values: Floats, colour: int | None, is_dashed: bool = False) -> Line:
    plain = [float(f"{each:.9g}") if np.isfinite(each) else None for each in values]
    return Line(name, plain, colour, is_dashed)


def _unit(model: Model) -> str:
    return f" ({unit})" if (unit := model.definition.get("unit")) else ""
