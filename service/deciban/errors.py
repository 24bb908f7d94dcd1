"""Both kinds of error, and a safe way to show what a user has sent."""

import json
import reprlib

_BRIEF = reprlib.Repr()
_BRIEF.maxlevel = 2
_BRIEF.maxstring = 60


class InputError(ValueError):
    """Wrong input or settings. The message names the place, the cause and the way out."""


class ServiceError(Exception):
    """The work could not be finished: a broker, a worker or a disk let it down."""


class StorageTrouble(ServiceError):
    """The dice cannot be stored just now, as when a disk is full. This may pass."""


class NoAnswer(StorageTrouble):
    """A question about some dice cannot be answered just now. Throws can still be stored."""


def shown(value: object) -> str:
    """A short, printable form of a value that may be huge or hold control characters."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return _BRIEF.repr(value)
