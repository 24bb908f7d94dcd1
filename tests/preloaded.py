"""What every fork starts with: all of deciban, and the machine code of each kind of test.

Run as a program, it fills numba's cache, which spares each test process compiling the same loops.
"""

import gc
import importlib
import pkgutil
import sys

from tests.programs import ROOT
from tests.releases import COMMITS, HOME

RELEASED = {}
"""By its folder: the modules of the last release, for a fork that is to be that."""


def take_out_deciban():
    names = [name for name in sys.modules if name.split(".")[0] == "deciban"]
    return {name: sys.modules.pop(name) for name in names}


def load():
    deciban = importlib.import_module("deciban")
    for module in pkgutil.walk_packages(deciban.__path__, "deciban."):
        if module.name != "deciban.__main__":
            importlib.import_module(module.name)
    models = "tub", "d6", "d6:mean", ROOT / "examples" / "models" / "canary.toml"
    deciban.Tracker(*map(deciban.Model.load, models)).warm_up()


load()
if __name__ != "__main__" and (last := HOME / COMMITS["0.2.0"] / "service").is_dir():
    today = take_out_deciban()
    sys.path.insert(0, str(last))
    load()
    RELEASED[sys.path.pop(0)] = take_out_deciban()
    sys.modules.update(today)
gc.freeze()  # Or each fork's first collection would copy all of this memory.
