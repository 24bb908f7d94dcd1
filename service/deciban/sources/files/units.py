"""Units of measure, as a column's name or its cells spell them."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from deciban.inference.models.model import Model

_UNITS = (
    {"ns|nanos(econds)?": 1e-9, "[uμ]s(ec)?|micros(econds)?": 1e-6}
    | {"ms(ecs?)?|millis(econds)?": 1e-3, "s|secs?|seconds": 1, "minutes": 60},
    {"[uμ]m|microns?": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1, "in|inch(es)?": 0.0254},
    {"mg": 1e-3, "g|grams?": 1, "kg": 1e3, "oz": 28.349523125, "lbs?": 453.59237},
    {"cents?|pence": 0.01, "eur|usd|gbp": 1},
)
"""Of time, of length, of mass and of money."""
LENGTH = 1
_MEASURE = re.compile(r"(.*\d) ?([^\W\d]+) *")


class Unit(NamedTuple):
    quantity: int
    size: float


@lru_cache(maxsize=1_000)
def unit_in(text: str) -> Unit | None:
    name = unicodedata.normalize("NFKC", text).casefold().strip("[]() ")
    for quantity, sizes in enumerate(_UNITS):
        for names, size in sizes.items():
            if re.fullmatch(names, name):
                return Unit(quantity, size)
    return None


def unit_of(model: Model) -> Unit | None:
    return unit_in(model.definition.get("unit") or "")


def measure_in(cell: str, model: Model) -> tuple[str, float | None]:
    """Of a cell such as `120 ms`: its number, and the factor to the model's unit."""
    if (wanted := unit_of(model)) and (found := _MEASURE.fullmatch(cell[:400])):
        own = unit_in(found[2])
        if own and own.quantity == wanted.quantity:
            return found[1], own.size / wanted.size
    return cell, None
