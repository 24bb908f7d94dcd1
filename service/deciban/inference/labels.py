"""Faces are labels: `6`, `"6"`, `6.0` and `" 06 "` are one face, and text ignores letter case."""

import bisect
import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from deciban.errors import InputError, shown

MAX_NUMBER = 1e100

_DECIMAL = re.compile(r"([+-]?)([0-9]+)(?:\.([0-9]*))?")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def spelling(value: object) -> str | None:
    """The one spelling of a label, or None for a value that cannot be a label."""
    if not isinstance(value, int | float | str):
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    text = str(value).strip().casefold().replace("\N{MINUS SIGN}", "-")
    if number := _DECIMAL.fullmatch(text):
        sign, whole, fraction = number.groups("")
        digits = f"{whole.lstrip('0') or '0'}.{fraction}".rstrip("0").rstrip(".")
        return f"-{digits}" if sign == "-" and digits != "0" else digits
    return text or None


class Labels:
    """An ordered set of labels, such as a die's faces, with their other spellings."""

    def __init__(
        self,
        setting: str,
        labels: Sequence[object],
        aliases: Mapping[str, object] | None = None,
        limits: Sequence[float] = (),
    ) -> None:
        """With `limits` between them, the labels also stand for ranges of numbers."""
        self.names = tuple(
            str(label).lower() if isinstance(label, bool) else str(label).strip()
            for label in labels
        )
        self.limits: Sequence[float] = ()
        self._keep_their_limit: set[int] = set()
        """The places of the labels to which the limit above them belongs."""
        self._places: dict[str, int] = {}
        self._as_named: dict[str, int] = {}
        self._zeros = {"00": self.names.index("00")} if {"0", "00"} <= set(self.names) else {}
        """An American wheel has both."""
        for place, label in enumerate(labels):
            if self._zeros.get(self.names[place]) != place or self.names.count("00") > 1:
                self._add(setting, label, place)
        for alias, label in (aliases or {}).items():
            target = self.find(label)
            if target is None:
                raise InputError(f"aliases: {shown(alias)} stands for {shown(label)}, not a face.")
            if self.find(alias) != target:
                self._add("aliases", alias, target)
        if limits:
            self._check(limits)
            self.limits = limits
        self._as_named = {name: place for place, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        first, last = self.names[0], self.names[-1]
        if len(self) > 2 and re.fullmatch(r"-?[0-9]{1,9}", first):
            counted = tuple(str(int(first) + step) for step in range(len(self)))
            if counted == self.names:
                return f"{first} to {last}"
        return ", ".join(self.names if len(self) <= 12 else (*self.names[:10], "...", last))

    @cached_property
    def values(self) -> list[float] | None:
        """The labels as numbers, if they all are."""
        numbers = [number for name in self.names if (number := measurement(name)) is not None]
        return numbers if len(numbers) == len(self) else None

    @property
    def has_aliases(self) -> bool:
        """Whether anything but its own name can stand for a label."""
        return len(self._places) > len(self) or bool(self.limits)

    @property
    def spellings(self) -> dict[str, str]:
        """The label that each plain spelling stands for."""
        return {key: self.names[place] for key, place in self._places.items()}

    def favour(self, chances: Sequence[float]) -> None:
        """A number on a limit belongs to the likelier of the labels beside it, or to the upper."""
        for place, (below, above) in enumerate(pairwise(chances)):
            if below > above and not math.isclose(below, above):
                self._keep_their_limit.add(place)

    def find(self, value: object) -> int | None:
        """The place of a label, however it is spelled, or None."""
        if type(value) is str and value in self._as_named:
            return self._as_named[value]
        if self._zeros and isinstance(value, str) and value.strip() == "00":
            return self._zeros["00"]
        if self.limits and (number := measurement(value)) is not None:
            below = bisect.bisect_left(self.limits, number)
            is_on_a_limit = below < len(self.limits) and self.limits[below] == number
            return below + (is_on_a_limit and below not in self._keep_their_limit)
        return self._places.get(spelling(value) or "")

    def _check(self, limits: Sequence[float]) -> None:
        if len(limits) != len(self) - 1:
            raise InputError(
                f"limits go between the faces, so {len(self)} faces have {len(self) - 1}."
            )
        if not all(low < high for low, high in pairwise([-math.inf, *limits, math.inf])):
            raise InputError("limits must be numbers in rising order.")
        for key in self._places:
            if measurement(key) is not None:
                raise InputError(
                    f"with limits a number is a measurement, so name the face {key} in words."
                )

    def _add(self, setting: str, label: object, place: int) -> None:
        key = spelling(label)
        if key is None:
            raise InputError(f"{setting}: {shown(label)} is neither a number nor a word.")
        if key in self._places:
            raise InputError(f"{setting}: {shown(label)} is there twice.")
        self._places[key] = place


class AnyNumber(Labels):
    """The one face of a model of numbers."""

    def __init__(self) -> None:
        super().__init__("faces", ["value"])

    def __str__(self) -> str:
        return "any number"

    @property
    def has_aliases(self) -> bool:
        return False

    def find(self, value: object) -> int | None:
        return None if measurement(value) is None else 0


def measurement(value: object) -> float | None:
    """A finite number, also if it is written as text."""
    if isinstance(value, str):
        text = value.strip().replace("\N{MINUS SIGN}", "-")
        value = float(text) if _NUMBER.fullmatch(text) else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if -math.inf < value < math.inf else None
