"""What every fork starts with: all of deciban, and the machine code of each kind of test.

Run as a program, it fills numba's cache for the models that it is given, which spares each test
process compiling the same loops.
"""

import gc
import importlib
import os
import pkgutil
import sys

import numpy as np

from tests.forks import MODELS, NUMBERS
from tests.releases import COMMITS, HOME

RELEASED = {}
"""By its folder: the modules of the last release, for a fork that is to be that."""


def take_out_deciban():
    names = [name for name in sys.modules if name.split(".")[0] == "deciban"]
    return {name: sys.modules.pop(name) for name in names}


def load(models):
    deciban = importlib.import_module("deciban")
    for module in pkgutil.walk_packages(deciban.__path__, "deciban."):
        if module.name != "deciban.__main__":
            importlib.import_module(module.name)
    deciban.Tracker(*map(deciban.Model.load, models)).warm_up()


def simulate(models):
    from deciban import Model
    from deciban.inference.planning.simulation import play

    for model in map(Model.load, set(models) - set(NUMBERS)):
        play(model, model.healthy[None], np.zeros(2, int), np.random.default_rng(), budget=1)


if __name__ == "__main__":
    load(sys.argv[1:])
    if "PYTHONPATH" not in os.environ:  # Or it is a release.
        simulate(sys.argv[1:])
else:
    load([*MODELS, *NUMBERS])
    if (last := HOME / COMMITS["0.2.0"] / "service").is_dir():
        today = take_out_deciban()
        sys.path.insert(0, str(last))
        load(MODELS)
        RELEASED[sys.path.pop(0)] = take_out_deciban()
        sys.modules.update(today)
gc.freeze()  # Or each fork's first collection would copy all of this memory.
