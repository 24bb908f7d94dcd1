"""Devices that publish in their own shape, mapped to throws by a table in the config file."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.labels import spelling
from deciban.protocol.checks import checked_name
from deciban.protocol.commands import (
    Bundle,
    Command,
    Counts,
    Kind,
    RunningTotals,
    Skip,
    Wrong,
    join_faces,
)
from deciban.protocol.messages import MAX_THROWS
from deciban.protocol.parser import addressed, parse_one
from deciban.protocol.paths import ABSENT, Keys, Payload, Place, Pointer, walk

_PURPOSES = {
    "face": "hold the face",
    "value": "hold the value",
    "exposure": "hold the exposure",
    "counts": "hold the counts",
    "totals": "hold the running totals",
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


class Listed(Pointer, frozen=True):
    """Where counts are, which may also be a list whose items each have a `name` and a `count`."""

    name: Place | None = None
    count: Place | None = None

    def __post_init__(self) -> None:
        if self.name is None and self.count is None:
            super().__post_init__()
        elif None in (self.name, self.count) or (self.level, self.jmespath) != (None, None):
            raise InputError("over a list, give `name` and `count`, and nothing else")


class Input(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Says where a device's message has each field of a throw."""

    topic: str
    die: Place | list[Place]
    face: Place | None = None
    value: Place | None = None
    exposure: Place | None = None
    counts: str | Listed | None = None
    totals: str | Listed | None = None
    arm: Place | None = None
    time: Place | None = None
    seq: Place | None = None
    source: Place | list[Place] | None = None
    model_from: Place | None = None
    model: str | None = None
    where: dict[str, Any] = {}
    also: bool = False
    round: bool = False

    def __post_init__(self) -> None:
        levels = self.topic.split("/")
        check_filter(self.topic)
        if levels[0] == "$share":
            raise InputError("a shared subscription would split one die's throws between workers")
        if [self.face, self.value, self.counts, self.totals].count(None) != 3:
            raise InputError("give either `face` or `counts`, or else `totals` or `value`")
        if self.exposure is not None and self.value is None:
            raise InputError("`exposure` goes with `value`")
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
        if self._listed is not None:
            found = _summed(found)
        if self.seq is not None and len(found) > 1:
            found = bundled(found)
        return [*found, *self._skips(payload, filtered)]

    @property
    def _thrown(self) -> tuple[str, Place]:
        if self.face is not None:
            return "face", self.face
        if self.value is not None:
            return "value", self.value
        name, place = ("totals", self.totals) if self.counts is None else ("counts", self.counts)
        return name, (place.count or place if isinstance(place, Listed) else place or "")

    @property
    def _listed(self) -> Place | None:
        """Where each item's name is."""
        place = self.counts or self.totals
        return place.name if isinstance(place, Listed) else None

    def _items(self, payload: Payload) -> list[tuple[Keys, object]]:
        items = payload.items(self._thrown[1])
        if len(items) > MAX_THROWS:
            raise InputError(f"the message is past the limit of {MAX_THROWS:,} throws.")
        return items

    def _fields(self, payload: Payload, keys: Keys, thrown: object) -> dict[str, Any]:
        """The item as a message of our own."""
        name, place = self._thrown
        thrown = _present(name, place, keys, thrown)
        if self._listed is not None:
            face = _present("face", self._listed, keys, payload.value(self._listed, keys))
            thrown = {face if isinstance(face, str) else spelling(face) or shown(face): thrown}
        if self.round and isinstance(thrown, dict):
            thrown = {face: _rounded(count) for face, count in thrown.items()}
        fields = {name: thrown, "model": self.model}
        fields |= self._numbering(payload, keys)
        if name in ("face", "value") and isinstance(thrown, list | dict):
            raise InputError(
                f"{shown(thrown)} is not a {name}. For each item of a list, end the path in `.*`."
            )
        places = {"arm": self.arm, "model": self.model_from, "exposure": self.exposure}
        for name, where in places.items():
            if where is not None:
                fields[name] = _present(name, where, keys, payload.value(where, keys))
        if self.time is not None and (time := payload.value(self.time, keys)) is not ABSENT:
            fields["time"] = time
        return fields

    def _numbering(self, payload: Payload, keys: Keys) -> dict[str, Any]:
        fields: dict[str, Any] = {"die": _joined("die", self.die, payload, keys)}
        if self.seq is not None:
            fields["seq"] = _present("seq", self.seq, keys, payload.value(self.seq, keys))
        if self.seq is not None or self.totals is not None:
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


def _rounded(count: object) -> object:
    """Prometheus writes its numbers as text."""
    with contextlib.suppress(ValueError, OverflowError):
        if isinstance(count, float | str):
            return round(float(count))
    return count


def _summed(found: list[Command | InputError]) -> list[Command | InputError]:
    """The items of a list are one block, where they differ in nothing but their faces."""
    blocks: dict[object, Command] = {}
    others: list[Command | InputError] = []
    for each in found:
        if isinstance(each, InputError) or not isinstance(each.what, Counts | RunningTotals):
            others.append(each)
            continue
        key = each.die, each.source, each.seq, each.model, each.time, each.arm
        if (block := blocks.setdefault(key, each)) is not each:
            [counts], [more] = (msgspec.structs.astuple(one.what) for one in (block, each))
            counts |= {face: counts.get(face, 0) + count for face, count in more.items()}
    return [*blocks.values(), *others]


def bundled(found: list[Command | InputError]) -> list[Command | InputError]:
    """A message may have one number for several throws of a die. They are no duplicates."""
    bundles: dict[tuple[str, str | None, int | None], list[Command]] = {}
    others: list[Command | InputError] = []
    for each in found:
        if isinstance(each, InputError) or each.seq is None:
            others.append(each)
            continue
        parts = bundles.setdefault((each.die, each.source, each.seq), [])
        each.seq = None
        if not (parts and join_faces(parts[-1], each)):
            parts.append(each)
    commands = [
        Command(die, Bundle(parts), source, seq, parts[0].model)
        for (die, source, seq), parts in bundles.items()
    ]
    return [*commands, *others]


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
