"""Writing results to a terminal or a pipe."""

import sys
from collections.abc import Iterable


def printable(text: str) -> str:
    """Users' text with its control characters escaped, so that it cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def print_json(values: Iterable[object]) -> None:
    """One line of JSON for each value."""
    import msgspec

    encode = msgspec.json.Encoder().encode
    sys.stdout.flush()
    sys.stdout.buffer.writelines(encode(value) + b"\n" for value in values)
    sys.stdout.buffer.flush()


def say(text: str) -> None:
    """A remark for a person, apart from the results."""
    print(printable(text), file=sys.stderr)
