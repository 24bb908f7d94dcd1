"""Devices that publish in their own shape, mapped to throws by a table in the config file."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.labels import spelling
from deciban.protocol.commands import Throws, checked_name

Keys = tuple[str, ...]
"""The keys that a path's stars stand for, in one message."""

_ABSENT = object()
"""The value of an item that a star has found, but that lacks the rest of the path."""


def check_filter(topic: str) -> None:
    levels = topic.split("/")
    mixed = any(len(level) > 1 and set(level) & set("+#") for level in levels)
    if not 0 < len(topic) <= 1_000 or not topic.isprintable() or mixed or "#" in levels[:-1]:
        raise InputError(f"topic {shown(topic)} is not an MQTT topic filter")


class Level(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A level of the topic, counted from 0."""

    level: Annotated[int, msgspec.Meta(ge=0)]


class Input(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A value is a dotted path into the JSON, with `*` for any one key; "" is the whole payload."""

    topic: str
    die: str | Level
    face: str | Level
    where: dict[str, Any] = {}
    model: str | None = None

    def __post_init__(self) -> None:
        levels = self.topic.split("/")
        check_filter(self.topic)
        if levels[0] == "$share":
            raise InputError("a shared subscription would split one die's throws between workers")
        for place in (self.die, self.face):
            if isinstance(place, Level) and place.level >= len(levels) and levels[-1] != "#":
                raise InputError(f"topic {self.topic} has no level {place.level}; the first is 0")

    def throws(self, levels: Sequence[str], document: object) -> list[Throws | InputError]:
        """The message's throws, or none if `where` filters it out.

        A star stands for the same key in every path, so that two devices in one message stay apart.
        An item that lacks its face or its die is an error, and the others still count.
        """
        faces = list(_values(self.face, levels, document, ())) or [((), _ABSENT)]
        return [
            self._throw(levels, document, keys, face)
            for keys, face in faces
            if self._passes(document, keys)
        ]

    def _throw(
        self, levels: Sequence[str], document: object, keys: Keys, face: object
    ) -> Throws | InputError:
        place = f"the item {shown('.'.join(keys))}" if keys else "the message"
        if face is _ABSENT:
            return InputError(f"{place} has no {shown(self.face)}, which should hold the face.")
        for _, die in _values(self.die, levels, document, keys):
            if die is not _ABSENT:
                try:
                    return Throws(checked_name("die", die), [face], model=self.model)
                except InputError as error:
                    return error
        return InputError(f"{place} has no {shown(self.die)}, which should name the die.")

    def _passes(self, document: object, keys: Keys) -> bool:
        return all(
            any(_same(value, want) for _, value in _walk(path, document, keys) for want in allowed)
            for path, allowed in _conditions(self.where)
        )


def _conditions(where: dict[str, Any]) -> Iterator[tuple[list[str], list[object]]]:
    """Each path with its allowed values. TOML makes nested tables of unquoted dotted keys."""
    for key, wanted in where.items():
        if isinstance(wanted, dict):
            yield from (([*key.split("."), *path], values) for path, values in _conditions(wanted))
        else:
            yield key.split("."), wanted if isinstance(wanted, list) else [wanted]


def _same(value: object, wanted: object) -> bool:
    label = spelling(wanted)
    return spelling(value) == label if label else type(value) is type(wanted) and value == wanted


def _values(
    place: str | Level, levels: Sequence[str], document: object, keys: Keys
) -> Iterator[tuple[Keys, object]]:
    if isinstance(place, Level):
        return (((), level) for level in levels[place.level : place.level + 1])
    return _walk(place.split(".") if place else [], document, keys)


def _walk(path: list[str], value: object, keys: Keys) -> Iterator[tuple[Keys, object]]:
    if not path:
        yield (), value
        return
    is_array = isinstance(value, list)
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return
    step, *rest = path
    if step != "*":
        if step in value:
            yield from _walk(rest, value[step], keys)
        return
    for key in keys[:1] or value:
        if key in value:
            found = list(_walk(rest, value[key], keys[1:]))
            # A plain member of an object, such as its time, stands beside the items.
            if not found and (is_array or isinstance(value[key], dict)):
                found = [((), _ABSENT)]
            yield from (((key, *more), end) for more, end in found)
