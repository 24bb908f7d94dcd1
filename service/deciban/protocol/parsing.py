"""From a message's bytes to commands. One bad throw does not spoil those around it."""

import json
from datetime import UTC, datetime
from typing import Any

import msgspec

from deciban.errors import InputError, shown
from deciban.protocol.commands import MAX_NAME, Throws, checked_name

MAX_BYTES = 2**20
MAX_THROWS = 100_000
MAX_SEQ = 2**53 - 1
LAST_TIME = 253_402_300_799  # The end of the year 9999.

_decode = msgspec.json.Decoder().decode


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


def parse(document: object, die: str | None = None) -> list[Throws | InputError]:
    """The throws in a decoded message. `die` is the one that its topic names."""
    items = document if isinstance(document, list) else [document]
    if len(items) > MAX_THROWS:
        raise _too_many()
    if not items:
        raise InputError("the message is an empty list.")
    if die is not None and not any(isinstance(item, dict) for item in items):
        return [Throws(die, items)]
    parsed: list[Throws | InputError] = []
    size = 0
    for item in items:
        try:
            throws = parse_one(item, die)
            size += len(throws.faces)
            parsed.append(throws)
        except InputError as error:
            parsed.append(error.with_traceback(None))
    if size > MAX_THROWS:
        raise _too_many()
    return parsed


def parse_one(item: object, die: str | None = None) -> Throws:
    """One object, or a bare face of `die`. A numbered one that is wrong comes with its `fault`."""
    if not isinstance(item, dict):
        if die is None:
            raise InputError(f'{shown(item)} names no die. Send {{"die": ..., "face": ...}}.')
        return Throws(die, [item])

    get = item.get
    if (named := get("die")) is not None:
        named = checked_name("die", named)
        if die is not None and named != die:
            raise InputError(f"the topic names the die {shown(die)}, the payload {shown(named)}.")
    elif (named := die) is None:
        raise InputError("`die` is missing.")
    if (source := get("source")) is not None:
        source = checked_name("source", source)
    if (seq := get("seq")) is not None:
        if type(seq) is not int or not 1 <= seq <= MAX_SEQ:
            raise InputError(f"`seq` must be a whole number from 1 to 2^53 - 1, not {shown(seq)}.")
        if source is None:
            raise InputError("`seq` needs a `source`, which names the sender's run.")

    throws = Throws(named, [], None, source, seq)
    try:
        _fill(throws, item)
    except InputError as error:
        if seq is None:
            raise
        throws.fault = str(error)
        if not throws.faces and throws.evidence is None:
            throws.faces = [None]
    return throws


def _fill(throws: Throws, item: dict[str, Any]) -> None:
    faces = item.get("faces")
    if faces is None:
        if "face" in item:
            throws.faces = [item["face"]]
    elif not isinstance(faces, list):
        raise InputError(f"`faces` must be a list, not {shown(faces)}.")
    else:
        throws.faces = faces
        if item.get("face") is not None:
            raise InputError("give `face` or `faces`, not both.")
    if (evidence := item.get("evidence")) is not None:
        throws.evidence = evidence if isinstance(evidence, dict) else {}
        if not isinstance(evidence, dict):
            raise InputError('`evidence` must be an object, such as {"float_test": "tilts"}.')
    elif not throws.faces:
        raise InputError("`face` is missing." if faces is None else "`faces` is empty.")
    if (model := item.get("model")) is not None:
        throws.model = checked_name("model", model)
    if (settled := item.get("settled")) is not None:
        if type(settled) is not int or not 0 <= settled < (throws.seq or 0):
            raise InputError(f"`settled` must be a whole number below `seq`, not {shown(settled)}.")
        throws.settled = settled
    if isinstance(check := item.get("check"), str) and check.isascii() and len(check) <= MAX_NAME:
        throws.check = check
    if (time := item.get("time")) is not None:
        throws.time = seconds(time)


def seconds(time: object) -> float:
    """Unix seconds, from those or from RFC 3339. A time without a zone is UTC."""
    try:
        if isinstance(time, str):
            moment = datetime.fromisoformat(time.upper())
            time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if isinstance(time, int | float) and not isinstance(time, bool) and 0 <= time <= LAST_TIME:
            return float(time)
    except (ValueError, OverflowError):
        pass
    raise InputError(f"`time` must be RFC 3339 or Unix seconds, not {shown(time)}.")


def timestamp(time: float) -> str:
    """RFC 3339, in UTC."""
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _nul(payload: bytes) -> InputError:
    if b"\0" in payload.rstrip(b"\0"):
        return InputError("the message holds a NUL byte. Send JSON in UTF-8.")
    return InputError("the message ends in a NUL byte. Leave out the end mark of a C string.")


def _too_many() -> InputError:
    return InputError(f"the message is past the limit of {MAX_THROWS:,} throws.")
