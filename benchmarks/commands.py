"""The part of `benchmarks.speed` that times whole commands."""

import functools
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.backlog import BASELINES, interleaved, open_faces
from benchmarks.timing import DECIBAN, command, medians, row
from tests.programs import ROOT

FOLDER = tempfile.TemporaryDirectory()


@functools.cache
def table(rows, is_timed):
    dice, faces = interleaved(open_faces(1_000, rows // 1_000))
    lines = (f"die-{die},{face}" for die, face in zip(dice.tolist(), faces.tolist(), strict=True))
    if is_timed:
        times = np.datetime64("2026-03-01") + np.arange(rows) * np.timedelta64(137, "ms")
        lines = (f"{line},{time}Z" for line, time in zip(lines, times.astype(str), strict=True))
    with (path := Path(FOLDER.name, f"{rows}.csv")).open("w") as file:
        file.write("die,face,time\n" if is_timed else "die,face\n")
        file.writelines(f"{line}\n" for line in lines)
    return path


def replay():
    files = {
        "`replay`, ten million rows": (table(10**7, False), 0.2),
        "`replay`, three million, each with its time": (table(3 * 10**6, True), None),
    }
    for work, (path, most) in files.items():
        ours, script = medians(
            command(DECIBAN, "replay", path, "--model=tub", "--json"),
            command(sys.executable, BASELINES / "csv_and_dict.py", path),
        )
        row(work, ours, "`csv.DictReader` and a dict", script, "s", most=most)


def start_up():
    jobs = {
        "`deciban --help`": (["--help"], 2),
        "`replay` of 400 throws": (["replay", ROOT / "examples/throws/d20.txt", "--model=d20"], 8),
        "`plan --model tub`": (["plan", "--model=tub"], 8),
    }
    commands = [command(DECIBAN, *words) for words, _ in jobs.values()]
    numpy, *times = medians(command(sys.executable, "-c", "import numpy"), *commands, runs=3)
    for (work, (_, most)), took in zip(jobs.items(), times, strict=True):
        row(work, 1_000 * took, "`import numpy`", 1_000 * numpy, "ms", most=most)
