"""deciban against what one would run in its place: python -m benchmarks.speed [RUNS] [PART...]

Each ratio is of two figures taken side by side. The table has its median and range over whole runs.
"""

import compileall
import sys

from benchmarks import commands, library, on_the_bus, over_http, stored
from benchmarks.timing import print_table
from tests.programs import ROOT

PARTS = [
    library.one_at_a_time,
    library.arrays,
    library.other_kinds,
    library.numbers,
    library.watched,
    on_the_bus.bus,
    on_the_bus.numbers_on_the_bus,
    on_the_bus.models,
    on_the_bus.latency,
    over_http.http,
    over_http.questions,
    over_http.silences,
    stored.written,
    stored.million,
    commands.replay,
    commands.start_up,
]

if __name__ == "__main__":
    compileall.compile_dir(ROOT / "service", quiet=1)  # As an install does.
    names = sys.argv[1:]
    runs = int(names.pop(0)) if names and names[0].isdigit() else 3
    by_name = {part.__name__: part for part in PARTS}
    for _ in range(runs):
        for name in names or by_name:
            by_name[name]()
    print_table()
