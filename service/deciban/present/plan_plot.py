"""A plan as a picture: the operating characteristic, and the throws needed."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Floats
from deciban.inference.models.model import Model
from deciban.inference.planning.plan import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf")
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")


def check(path: Path) -> None:
    """Refuse a plot that cannot be made, before any work is spent on it."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"--plot {path}: the name must end in {', '.join(FORMATS)}.")
    if not path.parent.is_dir():
        raise InputError(f"--plot {path}: there is no folder {path.parent}. Make it first.")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise InputError("--plot needs matplotlib. In the clone: pip install '.[plot]'") from None


def draw(model: Model, path: Path, lines: Sequence[Curve]) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    label, positions = _horizontal(model, lines)
    style = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with rc_context(style):  # type: ignore[arg-type]
        figure = Figure(figsize=(11, 4.4), dpi=130, layout="constrained")
        chances, throws = figure.subplots(1, 2, sharex=True)
        for curve, along, colour in zip(lines, positions, COLOURS, strict=False):
            prefix = f"towards {plain(curve.towards)}: " if len(lines) > 1 else ""
            _chances(chances, curve, along, colour, prefix, plain(model.verdicts.cleared))
            _throws(throws, curve, along, colour, prefix)
        ends = {
            0: model.verdicts.cleared,
            1: "as modelled" if label.startswith("Strength") else lines[0].towards,
        }
        for axes in (chances, throws):
            axes.set_xlabel(label)
            axes.ticklabel_format(useOffset=False)
            axes.grid(alpha=0.2)
            axes.legend(fontsize="small", framealpha=0.9, edgecolor="none")
            for strength, name in ends.items():
                _mark(axes, float(np.interp(strength, lines[0].strengths, positions[0])), name)
        chances.set(ylabel="Chance of the decision", ylim=(-0.02, 1.02))
        throws.set(ylabel="Throws to a decision", ylim=(0, None))
        figure.suptitle(f"{plain(model.name)}: what to expect ({_method(lines)})")
        figure.savefig(path)


def _horizontal(model: Model, lines: Sequence[Curve]) -> tuple[str, list[Floats]]:
    """One curve runs along the face that changes most; several, along the strength of the bias."""
    if model.rule.planning.measure:
        name, weights = model.rule.planning.measure
        return plain(name), [curve.pmfs @ weights for curve in lines]
    changes = lines[0].pmfs[-1] - lines[0].pmfs[0]
    if len(lines) > 1 or not changes.any():
        return "Strength of the bias", [curve.strengths for curve in lines]
    face = int((abs(changes) + 1e-6 * changes).argmax())
    return f"True probability of {plain(model.faces.names[face])}", [lines[0].pmfs[:, face]]


def _chances(
    axes: "Axes", curve: Curve, along: Floats, colour: str, prefix: str, fair: str
) -> None:
    accepted = f"{prefix}any fault found" if prefix else f"called {plain(curve.towards)}"
    for decision, dashes, label in (
        ("accept", "-", accepted),
        ("reject", "--", f"called {fair}"),
        ("inconclusive", ":", "inconclusive"),
    ):
        values = [getattr(each, decision) for each in curve.forecasts]
        if decision == "accept" or (any(values) and not prefix):
            axes.plot(along, values, dashes, color=colour, label=label)
            bands = [each.intervals[decision] for each in curve.forecasts if each.intervals]
            if bands:
                low, high = np.transpose(bands)
                axes.fill_between(along, low, high, color=colour, alpha=0.15, linewidth=0)


def _throws(axes: "Axes", curve: Curve, along: Floats, colour: str, prefix: str) -> None:
    means = [each.mean_throws for each in curve.forecasts]
    axes.plot(along, means, color=colour, label=f"{prefix}mean")
    if not prefix:
        for percent, dashes in (("50", ":"), ("95", "--")):
            values = [each.quantiles[percent] for each in curve.forecasts]
            axes.plot(along, values, dashes, color=colour, label=f"{percent}% done")


def _mark(axes: "Axes", position: float, name: str) -> None:
    axes.axvline(position, color="grey", linewidth=0.8)
    top = axes.get_xaxis_transform()
    axes.text(position, 1.01, plain(name), transform=top, ha="center", color="dimgrey")


def _method(lines: Sequence[Curve]) -> str:
    forecasts = [each for curve in lines for each in curve.forecasts]
    if any(each.open for each in forecasts):
        return "simulated and cut short: the throws shown are too low"
    if any(each.coarse for each in forecasts):
        return "simulated in blocks, so approximate"
    return "simulated, with 95% intervals" if forecasts[0].dice else "exact"


def plain(text: str, most: int = 40) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text[:most])
