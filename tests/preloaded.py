"""What every fork starts with: all of deciban, and the machine code of each kind of test.

Run as a program, it fills numba's cache, which spares each test process compiling the same loops.
"""

import gc
import importlib
import pkgutil
from pathlib import Path

import deciban
from deciban import Model, Tracker

CANARY = Path(__file__).parent.parent / "examples" / "models" / "canary.toml"

for module in pkgutil.walk_packages(deciban.__path__, "deciban."):
    if module.name != "deciban.__main__":
        importlib.import_module(module.name)
Tracker(*map(Model.load, ["tub", "d6", "d6:mean", CANARY])).warm_up()
gc.freeze()  # Or each fork's first collection would copy all of this memory.
