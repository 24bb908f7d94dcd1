"""What a table says of its values' unit: in their name, in the row under that, or in a column."""

import re

from deciban.errors import InputError
from deciban.sources.files.cells import folded
from deciban.sources.files.layouts.columns import Column, key
from deciban.sources.files.layouts.layout import Layout

_SIZES = (
    {
        "ns|nanos(econds)?": 1e-9,
        "[uμ]s(ec)?|micros(econds)?": 1e-6,
        "ms(ecs?)?|millis(econds)?": 1e-3,
        "s|secs?|seconds": 1,
        "minutes": 60,
    },
    {"[uμ]m|microns?": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1, "in|inch(es)?": 0.0254},
    {"mg": 1e-3, "g|grams?": 1, "kg": 1e3, "oz": 28.349523125, "lbs?": 453.59237},
)
"""Of time, of length and of mass."""
_MEASURED = re.compile(
    r"(characteristic|measure(ment)?|metric|parameter|feature|quantity|variable|dimension|unit)"
    r"( name)?|uo ?m|unit of measure"
)


def describes(column: Column) -> bool:
    """Whether it says what each row measures."""
    return bool(_MEASURED.fullmatch(key(column.name)))


def scale_of(layout: Layout, under_names: dict[str, str]) -> float:
    """From the values' unit to the model's. `under_names` has the row of units, by name."""
    wanted = layout.known.models[0].definition.get("unit") or ""
    if not (layout.decimal and (target := _unit(wanted))):
        return 1
    beside = [each.filled[0] for each in layout.ignored if describes(each) and each.filled]
    scales = set()
    for column in layout.faces:
        *rest, last = re.findall(r"\w+", key(column.name)) or [""]
        said = [under_names.get(key(column.name), ""), *beside, last * bool(rest or last[1:])]
        said += [word for word in rest[1:] if word[1:] and word != "in"]
        quantity, size = next(filter(None, map(_unit, said)), target)
        if quantity != target[0]:
            raise InputError(
                f"{column} is in a unit that is no measure of {wanted}. "
                "Check --model, or add --as-is."
            )
        scales.add(size / target[1])
    if len(scales) > 1:
        raise InputError("by their names, its columns are in different units. Convert them to one.")
    return scales.pop()


def _unit(text: str) -> tuple[int, float] | None:
    """What it measures, and its size."""
    for quantity, sizes in enumerate(_SIZES):
        for names, size in sizes.items():
            if re.fullmatch(names, folded(text).strip("[]()")):
                return quantity, size
    return None
