"""The page's two charts as a picture: the odds die after die, and one die's faces."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from deciban.inference.models.model import Model
from deciban.inference.rules.fit import UnknownBias
from deciban.present.plan_plot import plain
from deciban.present.walks import Walk
from deciban.protocol.reports import Report

LOADED, FAIR, OPEN = "#b93a0a", "#0a7268", "#3457d5"
_LOOKS = {
    "accept": (LOADED, "^"),
    "reject": (FAIR, "v"),
    "open": (OPEN, "o"),
    "inconclusive": ("#855a00", "s"),
}
_SHAPES = "DP*X"
_MOST_NAMES = 6
_STYLE = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "svg.fonttype": "none",
}


@dataclass(frozen=True)
class Panel:
    """A row of the picture: some rounds of one model, and the one whose faces are shown."""

    model: Model
    walks: Sequence[Walk]
    report: Report
    note: str = "die after die"


def draw(panels: Sequence[Panel], path: Path) -> None:
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A box in a name harms nothing.
        figure = Figure(figsize=(12, 4.4 * len(panels)), dpi=130, layout="constrained")
        rows = figure.subplots(len(panels), 2, width_ratios=[2, 1], squeeze=False)
        for (odds, faces), panel in zip(rows, panels, strict=True):
            _walks(odds, panel, *_scale(odds, panel))
            _faces(faces, panel.model, panel.report)
        figure.savefig(path)


def _scale(axes: Axes, panel: Panel) -> tuple[float, float]:
    """Draws the axes and the bounds. Returns the range that a line may take up."""
    model, (fair, loaded, *others) = panel.model, map(plain, panel.model.verdicts)
    lower, upper, has_prior = model.rule.lower, model.rule.upper, model.rule.lower is not None
    label = _chance if has_prior else _factor
    lowest = min(-3, *(min(walk.log_odds) for walk in panel.walks)) if lower is None else lower
    margin = 0.17 * (upper - lowest)
    low, high = lowest - margin, upper + margin
    powers = MaxNLocator(9, integer=True).tick_values(low / math.log(10), high / math.log(10))
    ticks = [
        math.copysign(math.log(10.0 ** abs(power) - (has_prior and power != 0)), power)
        for power in np.clip(powers, -300, 300)
    ]
    axes.set_yticks(ticks, map(label, ticks))
    loaded = f"not {fair}" if others else loaded
    title = f"{'Chance' if has_prior else 'Evidence'} that the die is {loaded}"
    axes.set(ylim=(low, high), xlabel=f"Throws, {panel.note}")
    axes.set_title(f"{title} (model {plain(model.name)}, log-odds scale)")
    axes.grid(axis="y", alpha=0.25)
    for bound, edge, colour, words in (
        (upper, high, LOADED, f"{loaded} at {'p2 = ' * has_prior}"),
        (lower, low, FAIR, f"{fair} at p1 = "),
    ):
        if bound is not None:
            axes.axhspan(bound, edge, color=colour, alpha=0.08, linewidth=0)
            axes.axhline(bound, color=colour, linestyle="--", linewidth=1)
            place = 0.01, edge + 0.2 * (bound - edge)
            along = axes.get_yaxis_transform()
            axes.text(*place, words + label(bound), color=colour, transform=along, va="center")
    return low + margin / 2, high - margin / 2


def _walks(axes: Axes, panel: Panel, low: float, high: float) -> None:
    report, start = panel.report, 0
    total = max(1, sum(walk.throws[-1] for walk in panel.walks))
    for walk in panel.walks:
        colour, marker = _LOOKS[walk.decision]
        chosen = (walk.die, walk.round) == (report.die, report.round)
        along, odds = np.add(walk.throws, start), np.clip(walk.log_odds, low, high)
        # Where the throws between two points are not known, the line says so.
        gaps = [after - before > 2 * walk.stride for before, after in pairwise(walk.throws)]
        known = gaps.index(True) if any(gaps) else len(gaps)
        width = 1.9 if chosen else 1.1
        axes.plot(along[: known + 1], odds[: known + 1], color=colour, linewidth=width)
        axes.plot(along[known:], odds[known:], ":", color=colour, linewidth=width)
        axes.plot(along[-1], odds[-1], marker, color=colour, markersize=8 if chosen else 5)
        if chosen or (len(panel.walks) <= _MOST_NAMES and walk.throws[-1] > total / 12):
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
    names, places = model.faces.names, np.arange(len(model.faces))
    shares = np.array([report.counts[face] for face in names]) / max(report.throws, 1)
    axes.bar(places, shares, 0.64, color=OPEN, alpha=0.42, label="thrown")
    fair, *others = map(plain, model.hypotheses)
    axes.hlines(model.pmfs[0], places - 0.44, places + 0.44, FAIR, linewidth=2.2, label=fair)
    for name, pmf, shape in zip(others, model.pmfs[1:], _SHAPES, strict=False):
        axes.plot(
            places, pmf, shape, color=LOADED, markersize=6 if len(pmf) < 25 else 2, label=name
        )
    if isinstance(model.rule, UnknownBias):
        high, low = model.rule.edges.clip(0, 1)
        axes.bar(places, high - low, 0.88, low, color=FAIR, alpha=0.15, label="tolerance")
    labels = [plain(face)[:10] for face in names]
    stride = math.ceil(len(names) * (max(map(len, labels)) + 1) / 44)
    axes.set_xticks(places[::stride], labels[::stride])
    axes.set(xlabel="Face", ylim=(0, 1.22 * axes.get_ylim()[1]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%" if share <= 1 else "")
    axes.set_title(f"{plain(report.die)[:24]}: {plain(report.verdict)}, {report.throws:,} throws")
    axes.grid(axis="y", alpha=0.25)
    axes.legend(ncols=3, loc="upper left", fontsize="small")


def _chance(log_odds: float) -> str:
    doubt = float(f"{100 * np.exp(-np.logaddexp(0, abs(log_odds))):.2g}")
    if log_odds <= 0:
        return f"{doubt:g}%"
    return f"{100 - doubt:.10g}%" if doubt > 1e-7 else f"100% - {doubt:g}%"


def _factor(log_odds: float) -> str:
    size = math.exp(min(abs(log_odds), 700))
    text = f"{size:,.0f}" if size < 2e6 else f"{size:.0e}"
    return f"{text} : 1" if log_odds > 0 else f"1 : {text}"
