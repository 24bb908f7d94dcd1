"""What a tracker can be told, after parsing. Faces are still as the sender wrote them."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from deciban.inference.errors import InputError, shown

MAX_NAME = 200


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


class Reset(msgspec.Struct, tag="reset", array_like=True, gc=False):
    """Start the die's next round, or remove the die."""

    die: str
    forget: bool = False
    transaction: str | None = None
    """A reset takes effect once for each of these."""


Command = Throws | Reset


def listed(faces: object) -> list[object]:
    """One face, or several, as a list of plain values."""
    several = faces if isinstance(faces, Iterable) and not isinstance(faces, str) else [faces]
    return [face.item() if isinstance(face, np.generic) else face for face in several]


def checked_name(what: str, value: object) -> str:
    """A die id or a source, as text: the number 7 and "7" name the same die."""
    if value is None:
        raise InputError(f"`{what}` is missing.")
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"`{what}` must be text or a whole number, not {shown(value)}.")
    name = str(value)
    if not name:
        raise InputError(f"`{what}` is empty.")
    if len(name) > MAX_NAME:
        raise InputError(f"`{what}` is longer than the limit of {MAX_NAME} characters.")
    if not name.isascii() and any("\ud800" <= letter <= "\udfff" for letter in name):
        raise InputError(f"`{what}` is not valid Unicode.")
    return name
