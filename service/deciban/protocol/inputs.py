"""Devices that publish in their own shape, mapped to throws by a table in the config file."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.labels import spelling
from deciban.protocol.commands import Throws, checked_name
from deciban.protocol.messages import MAX_THROWS
from deciban.protocol.parsing import parse_one
from deciban.protocol.paths import ABSENT, Keys, Payload, Place, Pointer, walk

_PURPOSES = {
    "face": "hold the face",
    "counts": "hold the counts",
    "die": "name the die",
    "source": "name the source",
    "arm": "name the arm",
    "model": "name the model",
    "seq": "number the throw",
}


def check_filter(topic: str) -> None:
    levels = topic.split("/")
    mixed = any(len(level) > 1 and set(level) & set("+#") for level in levels)
    if not 0 < len(topic) <= 1_000 or not topic.isprintable() or mixed or "#" in levels[:-1]:
        raise InputError(f"topic {shown(topic)} is not an MQTT topic filter")


class Input(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Says where a device's message has each field of a throw."""

    topic: str
    die: Place | list[Place]
    face: Place | None = None
    counts: Place | None = None
    arm: Place | None = None
    time: Place | None = None
    seq: Place | None = None
    source: Place | list[Place] | None = None
    model_from: Place | None = None
    model: str | None = None
    where: dict[str, Any] = {}

    def __post_init__(self) -> None:
        levels = self.topic.split("/")
        check_filter(self.topic)
        if levels[0] == "$share":
            raise InputError("a shared subscription would split one die's throws between workers")
        if (self.face is None) == (self.counts is None):
            raise InputError("give either `face` or `counts`")
        if self.model is not None and self.model_from is not None:
            raise InputError("give `model` or `model_from`, not both")
        if [] in (self.die, self.source):
            raise InputError("`die` and `source` cannot be empty lists")
        for field in msgspec.structs.astuple(self):
            for place in field if isinstance(field, list) else [field]:
                if (
                    isinstance(place, Pointer)
                    and (place.level or 0) >= len(levels)
                    and "#" not in levels
                ):
                    raise InputError(f"topic {self.topic} has no {place!r}; the first is 0")
        if "jmespath" in self.where:
            msgspec.convert({"jmespath": self.where["jmespath"]}, Pointer)

    def throws(self, levels: Sequence[str], document: object) -> list[Throws | InputError]:
        """The message's throws, or none if `where` filters it out.

        An item that lacks a field is an error, and the others still count.
        """
        payload, found = Payload(levels, document), list[Throws | InputError]()
        if "jmespath" in self.where:
            verdict = payload.value(Pointer(jmespath=self.where["jmespath"]), ())
            if verdict is ABSENT or verdict is False or verdict in ("", [], {}):
                return []
        items = payload.items(self._thrown[1])
        if len(items) > MAX_THROWS:
            raise InputError(f"the message is past the limit of {MAX_THROWS:,} throws.")
        for keys, thrown in items:
            try:
                if self._passes(document, keys):
                    found.append(parse_one(self._fields(payload, keys, thrown, "/".join(levels))))
            except InputError as error:
                found.append(error)
        return _bundled(found) if self.seq is not None and len(found) > 1 else found

    @property
    def _thrown(self) -> tuple[str, Place]:
        return ("face", self.face or "") if self.counts is None else ("counts", self.counts)

    def _fields(self, payload: Payload, keys: Keys, thrown: object, topic: str) -> dict[str, Any]:
        """The item as a message of our own."""

        def needed(name: str, place: Place, value: object) -> object:
            if value is ABSENT:
                item = f"the item {shown('.'.join(keys))}" if keys else "the message"
                raise InputError(f"{item} has no {shown(place)}, which should {_PURPOSES[name]}.")
            return value

        def joined(name: str, places: Place | list[Place]) -> str:
            parts = places if isinstance(places, list) else [places]
            values = (needed(name, place, payload.value(place, keys)) for place in parts)
            return " ".join(checked_name(name, value) for value in values)

        name, place = self._thrown
        fields = {
            name: needed(name, place, thrown),
            "die": joined("die", self.die),
            "model": self.model,
        }
        if name == "face" and isinstance(thrown, list | dict):
            raise InputError(
                f"{shown(thrown)} is not a face. For each item of a list, end the path in `.*`."
            )
        for name, where in (("arm", self.arm), ("seq", self.seq), ("model", self.model_from)):
            if where is not None:
                fields[name] = needed(name, where, payload.value(where, keys))
        if self.source is not None or self.seq is not None:
            fields["source"] = topic if self.source is None else joined("source", self.source)
        if self.time is not None and (time := payload.value(self.time, keys)) is not ABSENT:
            fields["time"] = time
        return fields

    def _passes(self, document: object, keys: Keys) -> bool:
        return all(
            any(_same(value, want) for _, value in walk(path, document, keys) for want in allowed)
            for path, allowed in _conditions(self.where)
            if path != ["jmespath"]
        )


def _bundled(found: list[Throws | InputError]) -> list[Throws | InputError]:
    """A message may have one number for several throws of a die. They are no duplicates."""
    numbered: dict[object, Throws] = {}
    for each in found:
        if isinstance(each, Throws):
            key = each.die, each.source, each.seq
            first = Throws(each.die, [], None, each.source, each.seq, each.model, bundle=[])
            bundle = numbered.setdefault(key, first).bundle
            assert bundle is not None
            each.seq = None
            if (
                bundle
                and each.faces
                and msgspec.structs.replace(bundle[-1], faces=each.faces) == each
            ):
                bundle[-1].faces += each.faces
            else:
                bundle.append(each)
    return [*numbered.values(), *(each for each in found if isinstance(each, InputError))]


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
