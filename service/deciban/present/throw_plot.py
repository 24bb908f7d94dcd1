"""The page's two charts as a picture: the odds die after die, and one die's faces."""

import math
import warnings
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from deciban.inference.models.model import Model
from deciban.inference.reports import Report, noun_of
from deciban.present.charts import Panel, RangesChart, faces_chart, odds_chart
from deciban.present.line_charts import LineChart
from deciban.present.plan_plot import plain
from deciban.present.report_text import in_its_words, standing
from deciban.present.stretches import lately
from deciban.words import counted

LOADED, FAIR, OPEN = "#b93a0a", "#0a7268", "#3457d5"
_LOOKS = {
    "flagged": (LOADED, "^"),
    "cleared": (FAIR, "v"),
    "open": (OPEN, "o"),
    "inconclusive": ("#855a00", "s"),
}
_COLOURS = OPEN, LOADED, "#7b3fb5", "#855a00", "#b0307a", "#171b26"
_SHAPES = "DP*X"
_MOST_NAMES = 8
_STYLE = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "date.converter": "concise",
    "svg.fonttype": "none",
}


def drawn(panels: Sequence[Panel], note: str = "") -> Figure:
    with rc_context(_STYLE):  # type: ignore[arg-type]
        count = sum(1 + bool(each.lines) for each in panels)
        figure = Figure(figsize=(12, 4.4 * count), dpi=130, layout="constrained")
        grid, row = figure.add_gridspec(count, 2, width_ratios=[2, 1]), 0
        for panel in panels:
            odds, faces = (figure.add_subplot(grid[row, column]) for column in range(2))
            _walks(odds, panel, *_scale(odds, panel))
            _faces(faces, panel.model, in_its_words(panel.report, panel.model))
            for column, chart in enumerate(panel.lines):
                place = grid[row + 1, column] if panel.lines[1:] else grid[row + 1, :]
                _lines(figure.add_subplot(place), chart, panel.report.die)
            row += 1 + bool(panel.lines)
        if note:
            figure.suptitle(plain(note, 140))
    return figure


def save(figure: Figure, path: Path) -> None:
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A box in a name harms nothing.
        figure.savefig(path)


def _scale(axes: Axes, panel: Panel) -> tuple[float, float]:
    """Draws the axes and the bounds. Returns the range that a line may take up."""
    chart = odds_chart(panel.model, panel.walks)
    axes.set_yticks(*zip(*chart.ticks, strict=True))
    axes.set(ylim=(chart.low, chart.high), xlabel=f"{noun_of(panel.report).title()}s, {panel.note}")
    axes.set_title(f"{plain(chart.title, 70)} (model {plain(panel.model.name)}, log-odds scale)")
    axes.grid(axis="y", alpha=0.25)
    for value, edge, tone, label in chart.bounds:
        colour, along = _LOOKS[tone][0], axes.get_yaxis_transform()
        axes.axhspan(value, edge, color=colour, alpha=0.08, linewidth=0)
        axes.axhline(value, color=colour, linestyle="--", linewidth=1)
        height = edge + 0.2 * (value - edge)
        axes.text(0.01, height, plain(label, 70), color=colour, transform=along, va="center")
    inset = 0.07 * (chart.high - chart.low)
    return chart.low + inset, chart.high - inset


def _walks(axes: Axes, panel: Panel, low: float, high: float) -> None:
    report, start = panel.report, 0
    total = max(1, sum(walk.throws[-1] for walk in panel.walks))
    for walk in panel.walks:
        colour, marker = _LOOKS[walk.tone]
        chosen = (walk.die, walk.round) == (report.die, report.round)
        along, odds = np.add(walk.throws, start), np.clip(walk.log_odds, low, high)
        # Where the throws between two points are not known, the line says so.
        gaps = [after - before > 2 * walk.stride for before, after in pairwise(walk.throws)]
        known = gaps.index(True) if any(gaps) else len(gaps)
        width = 1.9 if chosen else 1.1
        axes.plot(along[: known + 1], odds[: known + 1], color=colour, linewidth=width)
        axes.plot(along[known:], odds[known:], ":", color=colour, linewidth=width)
        axes.plot(along[-1], odds[-1], marker, color=colour, markersize=8 if chosen else 5)
        if chosen or (len(panel.walks) <= _MOST_NAMES and walk.throws[-1] > total / 16):
            on_right = along[-1] > total / 5
            axes.annotate(
                plain(walk.die),
                (along[-1] if on_right else start, odds.max()),
                (-6 if on_right else 6, 6),
                textcoords="offset points",
                ha="right" if on_right else "left",
                weight="bold" if chosen else "normal",
            )
        start += walk.throws[-1]
    axes.set_xlim(0, 1.02 * total)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")


def _faces(axes: Axes, model: Model, report: Report) -> None:
    chart = faces_chart(model, report)
    if chart.ranges:
        _ranges(axes, chart.ranges)
        axes.set_xlabel(plain(chart.title, 60))
        so_far = counted(report.throws + report.late, noun_of(report))
        axes.set_title(f"{plain(report.die)[:24]}: {plain(standing(report))}\n{so_far}")
        return
    names, places = chart.faces, np.arange(len(chart.faces))
    colours = [LOADED if place in chart.off else OPEN for place in places]
    axes.bar(places, chart.shares, 0.64, color=colours, alpha=0.42)
    if chart.intervals:
        lows, highs = np.transpose(chart.intervals)
        axes.vlines(places, lows, highs.clip(max=chart.top), "#444", linewidth=1, label="95% sure")
    if chart.expected:
        fair, pmf = chart.expected
        axes.hlines(pmf, places - 0.44, places + 0.44, FAIR, linewidth=2.2, label=plain(fair))
    for (name, pmf), shape in zip(chart.marks, _SHAPES, strict=False):
        size = 6 if len(pmf) < 25 else 2
        axes.plot(places, pmf, shape, color=LOADED, markersize=size, label=plain(name))
    if chart.band:
        low, high = np.array(chart.band)
        axes.bar(places, high - low, 0.88, low, color=FAIR, alpha=0.15, label="tolerance")
    labels = [plain(face)[:10] for face in names]
    stride = math.ceil(len(names) * (max(map(len, labels)) + 1) / 44)
    axes.set_xticks(places[::stride], labels[::stride])
    axes.set(xlabel=plain(chart.title), ylim=(0, 1.22 * chart.top))
    axes.yaxis.set_major_formatter(
        lambda share, _: f"{100 * share:.3g}%" if share <= max(1, chart.top) else ""
    )
    throws = lately(report, model).throws
    axes.set_title(f"{plain(report.die)[:24]}: {plain(standing(report))}, {throws:,} throws")
    axes.grid(axis="y", alpha=0.25)
    if chart.intervals or chart.expected:
        axes.legend(ncols=3, loc="upper left", fontsize="small")


def _ranges(axes: Axes, chart: RangesChart) -> None:
    axes.axvspan(*chart.tolerated, color=FAIR, alpha=0.12, linewidth=0, label="tolerance")
    axes.axvline(chart.healthy, color=FAIR, linewidth=1.5)
    for place, (_, value, low, high, words) in enumerate(chart.rows):
        colour = OPEN if low <= chart.healthy <= high else LOADED
        label = "" if place else "95% sure"
        axes.hlines(place, low, high, colour, linewidth=2, label=label)
        axes.plot(value, place, "o", color=colour)
        if len(chart.rows) <= _MOST_NAMES:
            along = axes.get_yaxis_transform()
            axes.text(0.5, place - 0.12, words, transform=along, ha="center", fontsize="small")
    axes.set_yticks(range(len(chart.rows)), [plain(row[0], 14) for row in chart.rows])
    axes.set(xlim=(chart.low, chart.high), ylim=(max(len(chart.rows), 1) - 0.5, -0.9))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.legend(ncols=2, loc="upper left", fontsize="small")


def _lines(axes: Axes, chart: LineChart, die: str) -> None:
    def placed(at: Any) -> Any:
        return (1000 * np.array(at)).astype("datetime64[ms]") if chart.along == "time" else at

    for line in chart.lines:
        colour = "#bbbbbb" if line.colour is None else _COLOURS[line.colour % len(_COLOURS)]
        values = np.array([*line.values, line.values[-1]], float)
        label = "" if line.colour is None else plain(line.name)
        style = "--" if line.is_dashed else "-"
        axes.step(placed(chart.edges), values, style, where="post", color=colour, label=label)
    if chart.healthy is not None:
        axes.axhline(chart.healthy, color=FAIR, linewidth=1)
    if chart.band:
        limits = zip(chart.band, axes.get_ylim(), strict=True)
        low, high = (limit if edge is None else edge for edge, limit in limits)
        axes.axhspan(low, high, color=FAIR, alpha=0.1, linewidth=0, label="tolerance")
    for place, (at, tone, word) in enumerate(chart.marks):
        colour, height = _LOOKS[tone][0], 0.96 - 0.06 * (place % 3)
        axes.axvline(placed(at), color=colour, linestyle=":", linewidth=1.2)
        along = axes.get_xaxis_transform()
        axes.text(placed(at), height, f" {plain(word)}", color=colour, transform=along)
    if chart.is_share:
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_title(f"{plain(die)}: {plain(chart.title, 60)}")
    axes.set_xlabel("Time (UTC)" if chart.along == "time" else chart.along.capitalize())
    axes.grid(axis="y", alpha=0.25)
    axes.legend(ncols=4, loc="upper center", bbox_to_anchor=(0.5, -0.16), fontsize="small")
