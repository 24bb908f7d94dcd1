"""Runs that take turns, and the table that they make."""

import math
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

DECIBAN = Path(sys.executable).with_name("deciban")


class Row(NamedTuple):
    work: str
    against: str
    unit: str
    least: float | None
    most: float | None


measured = defaultdict(list)
"""By row: ours and theirs, from each whole run."""


def medians(*measures, runs=1):
    turns = [[measure() for measure in measures] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*turns, strict=True)]


def row(work, ours, against, theirs, unit, *, least=None, most=None):
    measured[Row(work, against, unit, least, most)].append((ours, theirs))
    print(f"{work}: {_figure(ours)} {unit}, {ours / theirs:.2f} of {against}", file=sys.stderr)


def print_table():
    print("| Work | deciban | Against | Ratio | Range | Target |\n|---|---|---|---|---|---|")
    for (work, against, unit, least, most), runs in measured.items():
        ratios = sorted(ours / theirs for ours, theirs in runs)
        ratio, ours = statistics.median(ratios), statistics.median(ours for ours, _ in runs)
        target = f"≥ {least}" if least else f"≤ {most}" if most else ""
        if not (least or 0) <= ratio <= (most or math.inf):
            target += ": missed"
        span = f"{_figure(ratios[0])}\N{EN DASH}{_figure(ratios[-1])}"
        cells = work, f"{_figure(ours)} {unit}", against, _figure(ratio), span, target
        print(f"| {' | '.join(cells)} |")


def seconds(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def command(*words):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return partial(seconds, partial(subprocess.run, words, check=True, **quiet))


def _figure(value):
    return f"{float(f'{value:.3g}'):,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
