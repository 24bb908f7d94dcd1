"""The models that need no file."""

from collections.abc import Iterable
from typing import Any

from deciban.inference.definition import Label

NAMES = "tub, coin, d2 to d100, d%, dF, 2d6, and twins such as d20:mean"

_FIVE_POINTS = {2: 0.1, 3: 0.15, 4: 0.2}
"""With few faces, 25% of a face's probability is a gross bias: allow five percentage points."""


def _die(
    faces: Iterable[Label], aliases: dict[str, Label] | None = None, pmf: object = "uniform"
) -> dict[str, Any]:
    faces = list(faces)
    stop = {"tolerance": _FIVE_POINTS.get(len(faces), 0.25), "alpha": 0.001, "beta": 0.01}
    hypotheses = {"fair": {"pmf": pmf}}
    return {"faces": faces, "aliases": aliases or {}, "hypotheses": hypotheses, "stop": stop}


def _twin(die: dict[str, Any]) -> dict[str, Any]:
    """Asks only about the average, to within what a +1 is to a d20."""
    values = [int(face) for face in die["faces"]]
    tolerance = len(values) * (values[1] - values[0]) / 20
    return {
        "kind": "mean",
        "faces": die["faces"],
        "aliases": die.get("aliases", {}),
        "pmf": die["hypotheses"]["fair"]["pmf"],
        "target": (values[0] + values[-1]) / 2,
        "stop": {"tolerance": tolerance, "alpha": 0.001, "beta": 0.01},
    }


PRESETS: dict[str, dict[str, Any]] = {
    "tub": {
        "faces": [1, 2, 3, 4, 5, 6],
        "hypotheses": {
            "fair": {"pmf": "uniform", "prior": 0.99},
            "loaded": {"pmf": [0.05, 0.15, 0.15, 0.15, 0.15, 0.35], "prior": 0.01},
        },
        "stop": {"p1": 1e-4, "p2": 0.995},
    },
    "coin": _die(["H", "T"], {"heads": "H", "tails": "T", "1": "H", "0": "T"}),
    **{f"d{sides}": _die(range(1, sides + 1)) for sides in range(2, 101)},
    "d10": _die(range(1, 11), {"0": 10}),
    "d%": _die(["00", *range(10, 100, 10)], {"100": "00"}),
    "dF": _die([-1, 0, 1], {"-": -1, "minus": -1, "blank": 0, "+": 1, "plus": 1}),
    "2d6": _die(range(2, 13), pmf=[f"{6 - abs(total - 7)}/36" for total in range(2, 13)]),
}
for _name in ("d6", "d8", "d10", "d12", "d20", "d%"):  # Their opposite faces have one sum.
    PRESETS[_name]["stop"]["suspect"] = ["any", "one face", "opposite faces"]
PRESETS |= {f"{name}:mean": _twin(each) for name, each in PRESETS.items() if name != "coin"}

_FOLDED = {name.casefold(): name for name in PRESETS}


def preset_name(name: str) -> str | None:
    """The preset that a name means, in any letter case, or None. `1d6` is `d6`."""
    return _FOLDED.get(name.strip().casefold().removeprefix("1"))
