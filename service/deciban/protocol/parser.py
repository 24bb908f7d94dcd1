"""From a message's bytes to commands. One bad throw does not spoil those around it."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET

from deciban.errors import InputError, shown
from deciban.inference.labels import spelling
from deciban.protocol.checks import MAX_NAME, checked_name, counts_in, exposure_in, histogram_in
from deciban.protocol.commands import (
    Buckets,
    Command,
    Counts,
    Faces,
    Kind,
    Observation,
    Reading,
    RunningTotals,
    Values,
    Wrong,
)
from deciban.protocol.messages import MAX_SEQ, MAX_THROWS, Numbering, ThrowMessage

T = TypeVar("T")

LAST_TIME = 253_402_300_799  # The end of the year 9999.
FIRST_MILLISECOND = 1e11  # As seconds this is the year 5138, and as milliseconds 1973.

_EXPECTED = {
    "seq": "a whole number from 1 to 2^53 - 1",
    "settled": "a whole number below `seq`",
    "replayed": 'a source and a number, such as ["rig-7", 41]',
    "faces": "a list",
    "evidence": 'an object, such as {"float_test": "tilts"}',
    **dict.fromkeys(
        ("counts", "totals"),
        'an object of whole numbers up to a million million, such as {"6": 200}',
    ),
    **dict.fromkeys(("time", "since", "until"), "RFC 3339, or Unix seconds or milliseconds"),
    "limit": "a whole number from 1 to 1,000",
    "dice": 'a list of up to 200 names, such as ["api"]',
    "checksum": "the revision, as text",
    "metadata": 'an object of texts, such as {"dice": "api"}',
    "fdr": "above 0 and below 1, such as 0.05",
    "after": "a whole number from 0",
    **dict.fromkeys(("forget", "definition", "files", "flagged", "alerts"), "true or false"),
}
_THROWN = ("face", "faces", "counts", "evidence")
_OPENING = re.compile(r"([0-9a-f]{2}){1,256}")
_decode = msgspec.json.Decoder().decode
_decode_one = msgspec.json.Decoder(ThrowMessage).decode


def commands_in(payload: bytes, die: str | None = None) -> Sequence[Command | InputError]:
    """Most messages are one object with nothing wrong, which can be read in a single pass."""
    if len(payload) < 2 * MAX_THROWS:
        try:
            return _commands(_decode_one(payload), die)
        except (msgspec.MsgspecError, ValueError, RecursionError):
            pass
    return parse(decode(payload), die)


def decode(payload: bytes) -> Any:
    """A payload as JSON. A bare word, such as `heads`, is that word."""
    try:
        try:
            return _decode(payload)
        except msgspec.DecodeError:
            # Python and JavaScript write NaN and the like, which must spoil only their own throw.
            text = payload.decode("utf-8-sig").strip()
            is_word = text and not text.startswith(("{", "[", '"')) and "\0" not in text
            return text if is_word else json.loads(text)
    except RecursionError:
        raise InputError("the message is nested too deeply.") from None
    except ValueError as error:
        if b"\0" in payload:
            raise _nul(payload) from None
        raise InputError(f"the message is not JSON in UTF-8: {error}.") from None


def parse(document: object, die: str | None = None) -> list[Command | InputError]:
    """The commands in a decoded message. `die` is the one that its topic names."""
    items = document if isinstance(document, list) else [document]
    if len(items) > MAX_THROWS:
        raise _too_many()
    if not items:
        raise InputError("the message is an empty list.")
    if die is not None and not any(isinstance(item, dict) for item in items):
        return [Command(die, Faces(items))]
    parsed: list[Command | InputError] = []
    size = 0
    for item in items:
        try:
            commands = parse_one(item, die)
            size += commands[0].size
            parsed += commands
        except InputError as error:
            parsed.append(error.with_traceback(None))
    if size > MAX_THROWS:
        raise _too_many()
    return parsed


def parse_one(item: object, die: str | None = None) -> list[Command]:
    """One object, or a bare face of `die`. Faces with a reading after them are two commands."""
    if not isinstance(item, dict):
        if die is None:
            raise InputError(f'{shown(item)} names no die. Send {{"die": ..., "face": ...}}.')
        return [Command(die, Faces([item]))]
    if "totals" in item and any(item.get(name) is not None for name in _THROWN):
        item = item | {"totals": None}  # Beside throws, it is a field of the sender's own.
    for name in ("counts", "totals"):
        if type(counts := item.get(name)) is dict:
            item = item | {name: {face: _whole(count) for face, count in counts.items()}}
    try:
        return _commands(converted(_with_whole_seq(item), ThrowMessage), die)
    except InputError as error:
        faces = item.get("faces", None if "face" in item else item.get("values"))
        size = len(faces) if isinstance(faces, list) else int("face" in item)
        size += item.get("evidence") is not None
        command = addressed(item, Wrong(str(error), max(1, size)), die)
        if command.seq is None:
            raise
        return [command]


def addressed(item: dict[str, Any], what: Kind, die: str | None = None) -> Command:
    """To the die, and with the number, that an object names."""
    return _envelope(converted(_with_whole_seq(item), Numbering), what, die)


def converted(fields: dict[str, Any], kind: type[T]) -> T:
    """msgspec says which field is wrong, and we say how."""
    try:
        return msgspec.convert(fields, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        place = re.search(r"at `\$\.(\w+)[^`]*`$", str(error))
        if missing := re.fullmatch(r"Object missing required field (`\w+`)", str(error)):
            raise InputError(f"{missing[1]} is missing.") from None
        if place is None:
            raise InputError("the message holds text that is not valid Unicode.") from None
        name, value = place[1], fields[place[1]]
    if name not in _EXPECTED:
        checked_name(name, value)
    raise _wrong(name, value)


def _envelope(message: Numbering, what: Kind, die: str | None) -> Command:
    name = die if message.die is None else _text("die", message.die)
    if name is None:
        raise InputError("`die` is missing.")
    if die is not None and name != die:
        raise InputError(f"the topic names the die {shown(die)}, the payload {shown(name)}.")
    if message.source is not None:
        return Command(name, what, _text("source", message.source), message.seq)
    if message.seq is not None:
        raise InputError("`seq` needs a `source`, which names the sender's run.")
    return Command(name, what)


def _observation(message: ThrowMessage) -> Observation:
    faces = message.faces
    if faces is None:
        faces = [] if message.face is UNSET else [message.face]
    elif message.face is not UNSET and message.face is not None:
        raise InputError("give `face` or `faces`, not both.")
    if message.counts is not None:
        if faces or message.evidence is not None:
            raise InputError("`counts` goes by itself, without faces or evidence.")
        return Counts(message.counts)
    if faces:
        return Faces(faces)
    if message.evidence is None and message.totals is not None:
        if message.source is None:
            raise InputError("`totals` needs a `source`, which names the counters' owner.")
        return RunningTotals(message.totals)
    return _numbers(message) if message.evidence is None else Reading(message.evidence)


def _numbers(message: ThrowMessage) -> Values | Buckets:
    """Whether each value is a number is for the model to say, so that a bad one spoils no other."""
    value, values, buckets = message.value, message.values, message.buckets
    exposure = None if message.exposure is UNSET else exposure_in(message.exposure)
    has_value, has_values = value is not UNSET, values is not UNSET and values is not None
    if buckets is not UNSET and buckets is not None:
        if has_values or (has_value and value is not None) or exposure:
            raise InputError("`buckets` goes with `sum`, and without values or `exposure`.")
        if not isinstance(buckets, dict):
            raise InputError('`buckets` must be an object, such as {"0.1": 412, "+Inf": 493}.')
        counts = counts_in({bound: _whole(count) for bound, count in buckets.items()})
        return Buckets(histogram_in(counts, None if message.sum is UNSET else message.sum))
    if not has_values and has_value:
        return Values([value], exposure)
    if not has_values:
        raise InputError("`face` is missing." if message.faces is None else "`faces` is empty.")
    if has_value and value is not None:
        raise InputError("give `value` or `values`, not both.")
    if not isinstance(values, list) or not values:
        raise InputError(f"`values` must be a list of numbers, not {shown(values)}.")
    return Values(values, exposure)


def _commands(message: ThrowMessage, die: str | None) -> list[Command]:
    command = _envelope(message, _observation(message), die)
    if message.arm is not UNSET and message.arm is not None:
        command.arm = spelling(message.arm) or shown(message.arm)
    if message.count is not UNSET and message.count not in (1, None):
        way = '`counts`, such as {"6": 200, "1": 50}, or for a file --count-column'
        raise InputError(f"a `count` beside a face is not read. For a tally, use {way}.")
    if message.model is not None:
        command.model = _text("model", message.model)
    if message.settled is not None:
        if message.settled >= (message.seq or 0):
            raise _wrong("settled", message.settled)
        command.settled = message.settled
    if isinstance(check := message.check, str) and check.isascii() and len(check) <= MAX_NAME:
        command.check = check
    if message.seq and isinstance(message.replayed, list):
        command.origin = _origin(message.replayed)
        if isinstance(message.opening, str) and _OPENING.fullmatch(message.opening):
            command.opening = bytes.fromhex(message.opening)
    if message.time is not None:
        command.time = seconds(message.time)
    if message.evidence is not None and isinstance(command.what, Faces):
        return command.followed_by(Reading(message.evidence))
    return [command]


def _with_whole_seq(item: dict[str, Any]) -> dict[str, Any]:
    return item if type(item.get("seq", 0)) is int else item | {"seq": _whole(item["seq"])}


def _origin(replayed: list[object]) -> tuple[str, int]:
    match replayed:
        case [source, seq] if type(seq) is int and 0 < seq <= MAX_SEQ:
            return checked_name("replayed", source), seq
    raise _wrong("replayed", replayed)


def _whole(value: object) -> object:
    """Many senders write 12 as 12.0 or "12"."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        return int(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _text(what: str, name: str | int) -> str:
    return name if isinstance(name, str) and name.isascii() else checked_name(what, name)


def _wrong(name: str, value: object) -> InputError:
    return InputError(f"`{name}` must be {_EXPECTED[name]}, not {shown(value)}.")


def seconds(time: object, name: str = "time") -> float:
    """Unix seconds, from those, milliseconds or RFC 3339. A time without a zone is UTC."""
    try:
        if isinstance(time, str) and not re.fullmatch(r"[0-9]{9,}(\.[0-9]*)?", time):
            moment = datetime.fromisoformat(time.upper())
            number = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        elif isinstance(time, str | int | float) and not isinstance(time, bool):
            number = float(time) / (1_000 if float(time) >= FIRST_MILLISECOND else 1)
        else:
            raise ValueError
        if 0 <= number <= LAST_TIME:
            return number
    except (ValueError, OverflowError):
        pass
    raise _wrong(name, time)


def timestamp(time: float) -> str:
    """RFC 3339, in UTC."""
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _nul(payload: bytes) -> InputError:
    if b"\0" in payload.rstrip(b"\0"):
        return InputError("the message holds a NUL byte. Send JSON in UTF-8.")
    return InputError("the message ends in a NUL byte. Leave out the end mark of a C string.")


def _too_many() -> InputError:
    return InputError(f"the message is past the limit of {MAX_THROWS:,} throws.")
