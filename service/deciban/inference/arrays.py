"""The arrays that the mathematics passes around."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

State = NDArray[np.void]
"""One record a die. The rule and the alerts each name the `Field`s that they keep there."""

NO_THROWS: tuple[Ints, Ints] = np.empty(0, np.int64), np.empty(0, np.uint16)
"""Rows and symbols, of the types that the loops take."""

as_index: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
"""Without a sign, which spares compiled code from checking for one that counts from the end."""

NEVER = 2**62
"""Later than any throw."""


class Field(NamedTuple):
    name: str
    type: str = "<i8"
    shape: tuple[int, ...] = ()
    initial: float = 0


def record_of(fields: Sequence[Field]) -> np.dtype[np.void]:
    return np.dtype([field[:3] for field in fields], align=True)


def fresh_state(fields: Sequence[Field], dice: int) -> State:
    state = np.zeros(dice, record_of(fields))
    for field in fields:
        if field.initial:
            state[field.name] = field.initial
    return state


def as_array(numbers: Sequence[int], kind: Literal["q", "h", "H"] = "q") -> Ints:
    """For many numbers, in a third of the time that `np.array` takes."""
    if len(numbers) < 32:
        return np.array(numbers, kind)
    return np.frombuffer(bytearray(struct.pack(f"{len(numbers)}{kind}", *numbers)), kind)


def part_of(state: State, fields: Sequence[Field]) -> State:
    """A view of some fields. If they stand together, its type is the same for every model."""
    places: Any = state.dtype.fields
    offsets = [places[each.name][1] for each in fields]
    layout: Any = {
        "names": [each.name for each in fields],
        "formats": [(each.type, each.shape) for each in fields],
        "offsets": [offset - min(offsets) for offset in offsets],
    }
    return np.ndarray(len(state), np.dtype(layout, align=True), state, min(offsets), state.strides)


def without_gaps(state: State, name: str) -> Floats:
    """A field's view, widened to the whole record. Only then does numba know that its cells are
    neighbours, and work on several at once. The columns past the field must be left alone."""
    shape = len(state), state.itemsize // state[name].itemsize
    return np.lib.stride_tricks.as_strided(state[name], shape)


def rounded(values: Floats) -> Any:
    """As lists of numbers with six decimals, and no negative zero."""
    return (values.round(6) + 0.0).tolist()


def rounded_one(value: float) -> float:
    """As `rounded` would."""
    return round(value * 1e6) / 1e6
