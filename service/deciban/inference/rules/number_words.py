"""What is said of a die of numbers, in their own units."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from deciban.inference.definition import SIGNS, Side
from deciban.inference.reports import Estimate, Report
from deciban.inference.rules.base import Explanation, Ranges
from deciban.words import counted, figure, listed, signed_percent

Summary = Mapping[str, Any]

_WAIVED = {
    "values": "An arm has under 300 values. A rare, large value that has not come yet could "
    "change this verdict.",
    "blocks": "Its values came in too few runs to test across, so this takes them as independent. "
    "A drift or a burst could mislead it.",
}


@dataclass(frozen=True)
class Question:
    """What a model of numbers asks."""

    alpha: float
    beta: float
    side: Side
    tolerance: float
    unit: str
    target: float = 0.0
    arms: Sequence[str] = ()
    is_relative: bool = False
    quantiles: Sequence[float] = ()

    @property
    def measure(self) -> str:
        """What `estimate` is of."""
        if not self.arms:
            return "mean"
        return "ratio of the means" if self.is_relative else "difference of the means"

    @property
    def healthy(self) -> float:
        """As `estimate` would have it."""
        return 1.0 if self.is_relative else self.target

    def amount(self, value: float, *, with_unit: bool = True) -> str:
        """With enough digits to tell it from one that is a tolerance away."""
        step = self.tolerance * (abs(value) if self.is_relative else 1)
        text = figure(value)
        if 0 < step < abs(value) / 50:
            text = f"{value:,.{max(0, 1 - math.floor(math.log10(step)))}f}"
        if not 1e-9 < abs(value) < 1e15:
            text = f"{value:.6g}"
        return f"{text} {self.unit}".rstrip() if with_unit else text

    def span(self, estimate: Estimate) -> str:
        return f"{self.amount(estimate.low, with_unit=False)} to {self.amount(estimate.high)}"


def explained(
    question: Question, explanation: Explanation, suspicion: str, report: Report | None
) -> Explanation:
    arms = question.arms
    explanation.subject = f"that {arms[1] if arms else 'the mean'} is {suspicion}"
    explanation.ranges = _ranges(question, report)
    if report is None or not report.summary:
        return explanation
    size = _of_the_arms(question, report) if arms else _of_the_mean(question, report.summary)
    explanation.bias = size
    explanation.meaning = [f"{size[0].upper()}{size[1:]}."] if size else []
    explanation.meaning += [*_of_the_estimate(question, report), *_of_the_verdict(question, report)]
    explanation.progress = f"; {report.cleared or 0:.0%} of the way to within"
    return explanation


def change_in(question: Question, values: int, excess: float, means: Sequence[float]) -> str:
    """What the watch has seen. `excess` is of one arm's mean, and `means` are of two."""
    latest = f"in the last {counted(values, 'value')}"
    if not question.arms:
        mean, target = question.amount(question.target + excess), question.amount(question.target)
        return f"{latest} the mean is {mean}, against a target of {target}"
    first, second = map(question.amount, means)
    return f"{latest} the mean is {second} in {question.arms[1]}, and {first} in {question.arms[0]}"


def summary_table(question: Question, summary: Summary, has_arms: bool) -> list[list[str]]:
    """With its header."""
    levels = [f"{level:g}" for level in question.quantiles]
    rows = [["arm", "values", "mean", "sd", *(f"p{100 * level:g}" for level in question.quantiles)]]
    for arm, own in (summary if has_arms else {"": summary}).items():
        figures = [own.get("mean"), own.get("sd"), *map(own.get("quantiles", {}).get, levels)]
        cells = ["" if each is None else question.amount(each) for each in figures]
        rows.append([arm, f"{own['count']:,}", *cells])
    return rows if has_arms else [row[1:] for row in rows]


def _ranges(question: Question, report: Report | None) -> Ranges:
    healthy = question.healthy
    low, high = (
        healthy + sign * question.tolerance if sign in SIGNS[question.side] else None
        for sign in (-1, 1)
    )
    title, name = "Mean", "mean"
    if question.arms:
        how = "as a ratio to" if question.is_relative else "less"
        title, name = f"Mean, {how} {question.arms[0]}'s", question.arms[1]
    title += f" ({question.unit})" * bool(question.unit and not question.is_relative)
    estimates = {name: report.estimate} if report and report.estimate else {}
    return Ranges(title, estimates, healthy, (low, high))


def _of_the_mean(question: Question, summary: Summary) -> str | None:
    if "mean" not in summary:
        return None
    over, target = counted(summary["count"], "value"), question.amount(question.target)
    if exposure := summary.get("exposure"):
        total = figure(summary["mean"] * exposure)
        over = f"{total} in an exposure of {figure(exposure)}"
        return (
            f"its rate is {question.amount(summary['mean'])} ({over}), against a target of {target}"
        )
    return (
        f"its mean over {over} is {question.amount(summary['mean'])}, against a target of {target}"
    )


def _of_the_arms(question: Question, report: Report) -> str | None:
    first, second = question.arms
    before, after = ((report.summary or {}).get(arm, {}) for arm in question.arms)
    pairs = {
        f"p{100 * float(level):g}": (value, after.get("quantiles", {}).get(level))
        for level, value in before.get("quantiles", {}).items()
    } or {"the mean": (before.get("mean"), after.get("mean"))}
    parts = [
        f"{name} is {question.amount(later)} against {question.amount(earlier)}"
        for name, (earlier, later) in pairs.items()
        if None not in (earlier, later)
    ]
    if not parts:
        return None
    counts = f"{counted(after['count'], 'value')} of {second} and {before['count']:,} of {first}"
    return f"over {counts}, {listed(parts)}"


def _of_the_estimate(question: Question, report: Report) -> Iterator[str]:
    if not (found := report.estimate):
        return
    if not question.arms:
        yield f"The true one is from {question.span(found)} (95% sure)."
    elif report.found_in and found.low <= 1 <= found.high:
        yield f"The means differ by {signed_percent(found.value - 1)}, which alone proves nothing."
    elif question.is_relative and (report.summary or {})[question.arms[0]].get("mean", 0) < 0:
        span = f"{figure(found.low)} to {figure(found.high)}, 95% sure"
        yield f"Side by side in time, the ratio of the means is {figure(found.value)} ({span})."
    elif question.is_relative:
        value, low, high = (
            signed_percent(each - 1) for each in (found.value, found.low, found.high)
        )
        yield f"Side by side in time, the means differ by {value} ({low} to {high}, 95% sure)."
    else:
        value, span = question.amount(found.value), question.span(found)
        yield f"Side by side in time, the means differ by {value} ({span}, 95% sure)."


def _of_the_verdict(question: Question, report: Report) -> Iterator[str]:
    if report.code > 0:
        if report.found_in in ("bulk", "mean"):
            yield f"The finding is in the {report.found_in} of the values."
        elif report.found_in:
            more = "More" if report.verdict == "higher" else "Fewer"
            where = "middle" if report.found_in == "p50" else "tail"
            first, second = question.arms
            yield (
                f"The finding is in the {where}. {more} of {second}'s values are above "
                f"{first}'s {report.found_in} than of {first}'s own."
            )
        healthy = "Equal arms get" if question.arms else "One on target gets"
        yield f"{healthy} this verdict about 1 time in {1 / question.alpha:,.0f}, or less."
    elif report.code < 0:
        far = f"{100 * question.tolerance:g}%"
        far = far if question.is_relative else question.amount(question.tolerance)
        way = "away from" if question.side == "both" else question.side
        what = listed(f"p{100 * level:g}" for level in question.quantiles) or "The mean"
        of = f"{question.arms[0]}'s" if question.arms else "the target"
        yield (
            f"{what} {'are' if question.quantiles[1:] else 'is'} not as much as {far} {way} {of}. "
            f"One that far off gets this verdict about 1 time in {1 / question.beta:,.0f}, or less."
        )
        if question.quantiles and report.periods:
            yield "A shift inside one bucket would show only in the mean, which is within too."
    if report.code and report.waived:
        yield _WAIVED[report.waived]
