"""Runs that take turns, and the row of a table that they make."""

import math
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

DECIBAN = Path(sys.executable).with_name("deciban")


def medians(*measures, runs=3):
    turns = [[measure() for measure in measures] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*turns, strict=True)]


def row(work, ours, against, theirs, unit, *, least=None, most=None):
    ratio = ours / theirs
    target = f"at least {least}" if least else f"at most {most}" if most else "none"
    missed = ": missed" * (not (least or 0) <= ratio <= (most or math.inf))
    shown = [f"{value:,.{0 if value > 99 else 2}f} {unit}" for value in (ours, theirs)]
    print(
        f"| {work} | {shown[0]} | {against} | {shown[1]} | {ratio:,.2f} | {target}{missed} |",
        flush=True,
    )


def seconds(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def command(*words):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return partial(seconds, partial(subprocess.run, words, check=True, **quiet))
