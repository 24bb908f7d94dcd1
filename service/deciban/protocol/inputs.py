"""Devices that publish in their own shape, mapped to throws by a table in the config file."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.labels import spelling
from deciban.protocol.commands import Bundle, Command, Kind, Skip, Wrong, checked_name, join_faces
from deciban.protocol.messages import MAX_THROWS
from deciban.protocol.parser import addressed, parse_one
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

    def commands(self, levels: Sequence[str], document: object) -> list[Command | InputError]:
        """The message's throws, and the numbers of any that `where` filters out.

        An item that lacks a field is an error, and the others still count.
        """
        payload = Payload(levels, document)
        if not self._meets_condition(payload):
            with contextlib.suppress(InputError):  # What is filtered out may have any shape.
                items = self._items(payload) if self.seq is not None else []
                return [*self._skips(payload, (keys for keys, _ in items))]
            return []
        found: list[Command | InputError] = []
        filtered: list[Keys] = []
        for keys, thrown in self._items(payload):
            try:
                if self._passes(document, keys):
                    found += parse_one(self._fields(payload, keys, thrown))
                else:
                    filtered.append(keys)
            except InputError as error:
                # A wrong item uses up its number, as a wrong throw does.
                found.append(self._numbered(payload, keys, Wrong(str(error))) or error)
        if self.seq is not None and len(found) > 1:
            found = _bundled(found)
        return [*found, *self._skips(payload, filtered)]

    @property
    def _thrown(self) -> tuple[str, Place]:
        return ("face", self.face or "") if self.counts is None else ("counts", self.counts)

    def _items(self, payload: Payload) -> list[tuple[Keys, object]]:
        items = payload.items(self._thrown[1])
        if len(items) > MAX_THROWS:
            raise InputError(f"the message is past the limit of {MAX_THROWS:,} throws.")
        return items

    def _fields(self, payload: Payload, keys: Keys, thrown: object) -> dict[str, Any]:
        """The item as a message of our own."""
        name, place = self._thrown
        fields = {name: _present(name, place, keys, thrown), "model": self.model}
        fields |= self._numbering(payload, keys)
        if name == "face" and isinstance(thrown, list | dict):
            raise InputError(
                f"{shown(thrown)} is not a face. For each item of a list, end the path in `.*`."
            )
        for name, where in (("arm", self.arm), ("model", self.model_from)):
            if where is not None:
                fields[name] = _present(name, where, keys, payload.value(where, keys))
        if self.time is not None and (time := payload.value(self.time, keys)) is not ABSENT:
            fields["time"] = time
        return fields

    def _numbering(self, payload: Payload, keys: Keys) -> dict[str, Any]:
        fields: dict[str, Any] = {"die": _joined("die", self.die, payload, keys)}
        if self.seq is not None:
            fields["seq"] = _present("seq", self.seq, keys, payload.value(self.seq, keys))
            fields["source"] = payload.topic
        if self.source is not None:
            fields["source"] = _joined("source", self.source, payload, keys)
        return fields

    def _numbered(self, payload: Payload, keys: Keys, what: Kind) -> Command | None:
        """In place of an item, if that has a die and a number."""
        with contextlib.suppress(InputError):
            return None if self.seq is None else addressed(self._numbering(payload, keys), what)
        return None

    def _skips(self, payload: Payload, filtered: Iterable[Keys]) -> list[Command]:
        skips = filter(None, (self._numbered(payload, keys, Skip()) for keys in filtered))
        return list({(each.die, each.source, each.seq): each for each in skips}.values())

    def _meets_condition(self, payload: Payload) -> bool:
        if "jmespath" not in self.where:
            return True
        verdict = payload.value(Pointer(jmespath=self.where["jmespath"]), ())
        return not (verdict is ABSENT or verdict is False or verdict in ("", [], {}))

    def _passes(self, document: object, keys: Keys) -> bool:
        return all(
            any(_same(value, want) for _, value in walk(path, document, keys) for want in allowed)
            for path, allowed in _conditions(self.where)
            if path != ["jmespath"]
        )


def _present(name: str, place: Place, keys: Keys, value: object) -> object:
    if value is ABSENT:
        item = f"the item {shown('.'.join(keys))}" if keys else "the message"
        raise InputError(f"{item} has no {shown(place)}, which should {_PURPOSES[name]}.")
    return value


def _joined(name: str, places: Place | list[Place], payload: Payload, keys: Keys) -> str:
    parts = places if isinstance(places, list) else [places]
    values = (_present(name, place, keys, payload.value(place, keys)) for place in parts)
    return " ".join(checked_name(name, value) for value in values)


def _bundled(found: list[Command | InputError]) -> list[Command | InputError]:
    """A message may have one number for several throws of a die. They are no duplicates."""
    bundles: dict[tuple[str, str | None, int | None], list[Command]] = {}
    for each in found:
        if isinstance(each, Command):
            parts = bundles.setdefault((each.die, each.source, each.seq), [])
            each.seq = None
            if not (parts and join_faces(parts[-1], each)):
                parts.append(each)
    commands = [
        Command(die, Bundle(parts), source, seq, parts[0].model)
        for (die, source, seq), parts in bundles.items()
    ]
    return [*commands, *(each for each in found if isinstance(each, InputError))]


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
