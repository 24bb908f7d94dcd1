"""What a tracker can be told, after parsing. Faces are still as the sender wrote them."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import msgspec
import numpy as np

from deciban.errors import InputError, shown

MAX_NAME = 200
_COUNTED = ("count", "proportion")
"""What pandas names the result of `value_counts`."""


class Throws(msgspec.Struct, tag="throws", array_like=True, gc=False):
    """Some throws of one die, and perhaps a reading of evidence after them."""

    die: str
    faces: list[Any]
    evidence: dict[str, Any] | None = None
    source: str | None = None
    seq: int | None = None
    """The first throw's number."""
    model: str | None = None
    time: float | None = None
    settled: int = 0
    """The sender will never send the numbers up to this one again."""
    fault: str | None = None
    """Why these throws are refused already. They come this far to use up their numbers."""
    check: str | None = None
    """The sender's own digest of its throws so far, kept for it."""


class Reset(msgspec.Struct, tag="reset", array_like=True, gc=False):
    """Start the die's next round, or remove the die."""

    die: str
    forget: bool = False
    transaction: str | None = None
    """A reset takes effect once for each of these, for its die."""
    if_idle_since: float | None = None
    """It is passed over if the die has been told something after this time."""


Command = Throws | Reset


def faces_in(faces: object) -> list[object]:
    """One face, or several in their order, as a list of plain values."""
    is_counts = hasattr(faces, "value_counts") and getattr(faces, "name", None) in _COUNTED
    if is_counts or isinstance(faces, Mapping | Set) or hasattr(faces, "columns"):
        raise InputError(
            f"{'value_counts()' if is_counts else f'a {type(faces).__name__}'} is not a list of "
            "faces. Give the faces in the order thrown, such as one column of a table; "
            "or, for how often each came up, use `tally`."
        )
    several = faces if isinstance(faces, Iterable) and not isinstance(faces, str) else [faces]
    return [face.item() if isinstance(face, np.generic) else face for face in several]


def checked_name(what: str, value: object) -> str:
    """A die id or a source, as text: the number 7 and "7" name the same die."""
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
