"""What a tracker can be told. Faces are still as the sender wrote them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Real
from typing import Any, NamedTuple

import msgspec
import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Ints

MAX_NAME = 200
MAX_COUNT = 10**12


class Throws(msgspec.Struct, tag="throws", array_like=True, gc=False):
    """Some throws of one die, and perhaps a reading of evidence after them. Or its counts."""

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
    counts: dict[Any, int] | None = None
    origin: tuple[str, int] | None = None
    """The `source` and `seq` that these throws had before they were passed on."""
    arm: Any = None
    bundle: "list[Throws] | None" = None
    """In place of faces: the throws of a device's message that has one number for them all."""
    arrived: float | None = None
    """When a gateway took them."""

    @property
    def size(self) -> int:
        """How many numbers it takes. A reading, a block or a bundle takes one."""
        if self.evidence is None and self.counts is None and self.bundle is None:
            return len(self.faces)
        return len(self.faces) + 1

    @property
    def count(self) -> int:
        """How many throws it holds."""
        bundled = sum(each.count for each in self.bundle) if self.bundle else 0
        return len(self.faces) + (sum(self.counts.values()) if self.counts else bundled)

    def part(self, start: int, stop: int) -> "Throws":
        part = msgspec.structs.replace(self, faces=self.faces[start:stop])
        part.seq = self.seq and self.seq + start
        part.origin = self.origin and (self.origin[0], self.origin[1] + start)
        if stop < self.size:
            part.evidence = part.counts = part.check = None
        return part


class Reset(msgspec.Struct, tag="reset", array_like=True, gc=False):
    """Start the die's next round, or remove the die."""

    die: str
    forget: bool = False
    transaction: str | None = None
    """A reset takes effect once for each of these, for its die."""
    if_idle_since: float | None = None
    """It is passed over if the die has been told something after this time."""


class Skip(msgspec.Struct, tag="skip", array_like=True, gc=False):
    """A numbered message that an input has filtered out. Its number is not missing."""

    die: str
    source: str
    seq: int


class Bulk(NamedTuple):
    """Throws of many dice, in arrays. Throw i is of `names[dice[i]]`, whose model is named at the
    same place in `models`, and shows the symbol `faces[i]` of that model."""

    names: Sequence[str]
    models: Sequence[str | None]
    dice: Ints
    faces: Ints


Command = Throws | Reset | Skip


def faces_in(faces: object) -> list[object]:
    """One face, or several in their order, as a list of plain values."""
    if type(faces) is int or type(faces) is str:
        return [faces]
    # pandas gives these names to what `value_counts` returns.
    is_counts = hasattr(faces, "iloc") and getattr(faces, "name", None) in ("count", "proportion")
    if is_counts or isinstance(faces, Mapping | Set) or hasattr(faces, "columns"):
        raise InputError(
            f"{'value_counts()' if is_counts else f'a {type(faces).__name__}'} is not a list of "
            "faces. Give the faces in the order thrown, such as one column of a table; "
            "or, for how often each came up, use `tally`."
        )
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
