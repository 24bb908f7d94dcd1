"""Checks the parts of a command, from whichever door they come, and makes plain values of them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.labels import MAX_NUMBER, measurement
from deciban.inference.numbers.histograms import Histogram

MAX_NAME = 200
MAX_COUNT = 10**12
MAX_BUCKETS = 1_000
LEAST_EXPOSURE, MOST_EXPOSURE = 1e-9, 1e15


def faces_in(faces: object) -> list[object]:
    """One face, or several in their order, as a list of plain values."""
    if type(faces) in (int, str, float):
        return [faces]
    # pandas gives these names to what `value_counts` returns.
    is_counts = hasattr(faces, "iloc") and getattr(faces, "name", None) in ("count", "proportion")
    if is_counts or isinstance(faces, Mapping | Set) or hasattr(faces, "columns"):
        raise InputError(
            f"{'value_counts()' if is_counts else f'a {type(faces).__name__}'} is not a list of "
            "faces. Give the faces in the order thrown, such as one column of a table; "
            "or, for how often each came up, use `tally`."
        )
    if isinstance(faces, np.ndarray) and faces.ndim == 1 and faces.dtype.kind in "iuf":
        return list(faces.tolist())
    several = faces if isinstance(faces, Iterable) and not isinstance(faces, str) else [faces]
    return [face.item() if isinstance(face, np.generic) else face for face in several]


def counts_in(counts: Any) -> dict[Any, int]:
    """A mapping or a pandas Series, as plain values."""
    if not hasattr(counts, "items") or hasattr(counts, "columns"):
        raise InputError("a tally gives each face's count, such as {1: 50, 6: 200}.")
    plain: Counter[object] = Counter()
    for face, count in counts.items():
        if not isinstance(count, Real) or not 0 <= float(count) <= MAX_COUNT or count % 1:
            raise InputError("a count must be a whole number from 0 to a million million.")
        plain[faces_in([face])[0]] += int(float(count))
    return dict(plain)


def exposure_in(exposure: object) -> float | None:
    if exposure is None:
        return None
    size = measurement(faces_in([exposure])[0])
    if size is None or not LEAST_EXPOSURE <= size <= MOST_EXPOSURE:
        raise InputError(f"`exposure` must be a number from 1e-9 to 1e15, not {shown(exposure)}.")
    return float(size)


def histogram_in(buckets: Mapping[Any, int], total: object) -> Histogram:
    """From counts by upper bound, which are cumulative as in Prometheus."""
    if len(buckets) > MAX_BUCKETS:
        raise InputError(f"`buckets` is past the limit of {MAX_BUCKETS:,}.")
    by_bound: dict[float, int] = {}
    for text, count in buckets.items():
        is_last = str(text).strip().lower().removeprefix("+") in ("inf", "infinity")
        bound = math.inf if is_last else measurement(text)
        if bound is None or bound in by_bound or MAX_NUMBER < abs(bound) < math.inf:
            raise InputError(f"in `buckets`, {shown(text)} is no upper bound, or is there twice.")
        by_bound[float(bound)] = count
    if math.inf not in by_bound:
        raise InputError('`buckets` needs "+Inf", with the count of all the values.')
    bounds = sorted(by_bound)
    if (below := [by_bound[bound] for bound in bounds]) != sorted(below):
        raise InputError("`buckets` are cumulative: each counts all the values up to its bound.")
    if (number := measurement(total)) is None or abs(number) > MAX_NUMBER:
        raise InputError(f"`buckets` needs the `sum` of its values, not {shown(total)}.")
    histogram = Histogram(bounds[:-1], below, float(number))
    if not histogram.is_possible:
        raise InputError("the values in `buckets` cannot add up to `sum`. Are its units the same?")
    return histogram


def checked_name(what: str, value: object) -> str:
    """A die id or a source, as text: the number 7 and "7" name the same die."""
    if type(value) is str and 0 < len(value) <= MAX_NAME and value.isascii():
        return value
    if value is None:
        raise InputError(f"`{what}` is missing.")
    if isinstance(value, bool) or not isinstance(value, str | int | np.integer):
        raise InputError(f"`{what}` must be text or a whole number, not {shown(value)}.")
    name = str(value)
    if not name:
        raise InputError(f"`{what}` is empty.")
    if len(name) > MAX_NAME:
        raise InputError(f"`{what}` is longer than the limit of {MAX_NAME} characters.")
    if not name.isascii() and any("\ud800" <= letter <= "\udfff" for letter in name):
        raise InputError(f"`{what}` is not valid Unicode.")
    return name
