"""The error for a user's mistake, and a safe way to show what they sent."""

import json
import reprlib

_BRIEF = reprlib.Repr()
_BRIEF.maxlevel = 2
_BRIEF.maxstring = 60


class InputError(ValueError):
    """Wrong input or settings. The message names the place, the cause and the way out."""


def shown(value: object) -> str:
    """A short, printable form of a value that may be huge or hold control characters."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return _BRIEF.repr(value)
