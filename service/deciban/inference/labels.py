"""Faces are labels: `6`, `"6"`, `6.0` and `" 06 "` are one face, and text ignores letter case."""

import math
import re
from collections.abc import Mapping, Sequence

from deciban.errors import InputError, shown

_DECIMAL = re.compile(r"([+-]?)([0-9]+)(?:\.([0-9]*))?")


def spelling(value: object) -> str | None:
    """The one spelling of a label, or None for a value that cannot be a label."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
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
        self, setting: str, labels: Sequence[object], aliases: Mapping[str, object] | None = None
    ) -> None:
        self.names = tuple(str(label).strip() for label in labels)
        self._places: dict[str, int] = {}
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

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        first, last = self.names[0], self.names[-1]
        if len(self) > 2 and re.fullmatch(r"-?[0-9]{1,9}", first):
            counted = tuple(str(int(first) + step) for step in range(len(self)))
            if counted == self.names:
                return f"{first} to {last}"
        return ", ".join(self.names if len(self) <= 12 else (*self.names[:10], "...", last))

    def find(self, value: object) -> int | None:
        """The place of a label, however it is spelled, or None."""
        if self._zeros and isinstance(value, str) and value.strip() == "00":
            return self._zeros["00"]
        return self._places.get(spelling(value) or "")

    def _add(self, setting: str, label: object, place: int) -> None:
        key = spelling(label)
        if key is None:
            raise InputError(f"{setting}: {shown(label)} is neither a number nor a word.")
        if key in self._places:
            raise InputError(f"{setting}: {shown(label)} is there twice.")
        self._places[key] = place
