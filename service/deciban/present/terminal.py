"""Writing results to a terminal or a pipe."""

import io
import sys
from collections.abc import Iterable, Sequence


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


def table(rows: Iterable[Sequence[str]], sides: str, gap: int = 2) -> list[str]:
    """As lines. `sides` has an l or an r for each column. Nothing is cut, wrapped or styled."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(justify="right" if side == "r" else "left") for side in sides)
    grid = Table.grid(*columns, padding=(0, gap))
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    out = io.StringIO()
    Console(file=out, width=100_000, color_system=None, force_jupyter=False).print(grid)
    return [line.rstrip() for line in out.getvalue().splitlines()]
