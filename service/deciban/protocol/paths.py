"""Where a value is in a device's message: at a dotted path, a level of the topic, or JMESPath."""

import functools
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from deciban.errors import InputError, shown

Keys = tuple[str, ...]
"""The keys that a path's stars stand for, in one message."""

ABSENT = object()
"""The value of an item that a star has found, but that lacks the rest of the path."""

_compiled = functools.cache(jmespath.compile)


class Pointer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    level: Annotated[int, msgspec.Meta(ge=0)] | None = None
    """Of the topic, counted from 0."""
    jmespath: str | None = None

    def __post_init__(self) -> None:
        if (self.level is None) == (self.jmespath is None):
            raise InputError("give either `level` or `jmespath`")
        try:
            if self.jmespath is not None:
                _compiled(self.jmespath)
        except JMESPathError as error:
            cause = str(error).partition(":\n")[0]
            raise InputError(f"{shown(self.jmespath)} is not JMESPath: {cause}") from None

    def __repr__(self) -> str:
        return f"level {self.level}" if self.jmespath is None else repr(self.jmespath)


Place = str | Pointer
"""A dotted path has `*` for any one key or item, and "" is the whole payload."""


class Payload:
    """One message. A star stands for the same key in every path, and so does the place of an item
    in the lists that JMESPath gives: two devices in one message stay apart."""

    def __init__(self, levels: Sequence[str], document: object) -> None:
        self._levels, self._document = levels, document
        self._results: dict[str, Any] = {}
        self._items: int | None = None

    @property
    def topic(self) -> str:
        return "/".join(self._levels)

    def items(self, place: Place) -> list[tuple[Keys, object]]:
        """What the message has one or more of. Without any, it has one that is ABSENT."""
        if isinstance(place, str):
            found = list(walk(place.split(".") if place else [], self._document, ()))
            if (
                not found
                and place.partition("*")[1]
                and self.value(place.partition(".*")[0], ()) == []
            ):
                return []
        elif isinstance(result := self._pointed(place), list):
            found = [((str(at),), item) for at, item in enumerate(result)]
        else:
            found = [((), result)]
        self._items = len(found)
        return found if found or not isinstance(place, str) else [((), ABSENT)]

    def value(self, place: Place, keys: Keys) -> object:
        """Of the item that has these keys."""
        if isinstance(place, str):
            found = walk(place.split(".") if place else [], self._document, keys)
            return next((value for _, value in found if value not in (ABSENT, None)), ABSENT)
        result = self._pointed(place)
        if not (isinstance(result, list) and keys and keys[0].isdecimal()):
            return result
        if len(result) != self._items:  # JMESPath leaves out nulls, which would shift the rest.
            raise InputError(f"{place!r} gives {len(result):,} values for {self._items:,} items.")
        return ABSENT if (value := result[int(keys[0])]) is None else value

    def _pointed(self, place: Pointer) -> object:
        if (expression := place.jmespath) is None:
            return next(iter(self._levels[place.level :]), ABSENT)
        if expression not in self._results:
            try:
                self._results[expression] = _compiled(expression).search(self._document)
            except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
                cause = ascii(str(error)[:200])[1:-1]  # It quotes the message, whatever is in it.
                raise InputError(f"{place!r} fails on this message: {cause}") from None
        return ABSENT if (result := self._results[expression]) is None else result


def walk(path: list[str], value: object, keys: Keys) -> Iterator[tuple[Keys, object]]:
    if not path:
        yield (), value
        return
    if not isinstance(value, dict | list):
        return
    step, *rest = path
    if step != "*":
        if (member := _member(value, step)) is not ABSENT:
            yield from walk(rest, member, keys)
        return
    for key in keys[:1] or (value if isinstance(value, dict) else map(str, range(len(value)))):
        if (member := _member(value, key)) is not ABSENT:
            found = list(walk(rest, member, keys[1:]))
            # A plain member of an object, such as its time, stands beside the items.
            if not found and (isinstance(value, list) or isinstance(member, dict)):
                found = [((), ABSENT)]
            yield from (((key, *more), end) for more, end in found)


def _member(value: dict[str, Any] | list[Any], key: str) -> object:
    if isinstance(value, dict):
        return value.get(key, ABSENT)
    return value[int(key)] if key.isdecimal() and len(key) < 9 and int(key) < len(value) else ABSENT
