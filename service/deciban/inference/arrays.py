"""Names for the kinds of array that the mathematics passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

State = NDArray[np.void]
"""One record a die. Each rule and alert names the `Fields` that it keeps there."""

Fields = list[tuple[str, str, tuple[int, ...]]]

NEVER = 2**62
"""The position of something that did not happen: later than any throw."""


def fixed(values: Floats | float, scale: float) -> Ints:
    """Fixed-point numbers. Unlike floats, their sums do not depend on how they are grouped."""
    steps: Ints = np.rint(np.multiply(values, scale)).astype(np.int64)
    return steps
