"""Tables for a terminal."""

import io
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from deciban.present.terminal import printable


def table(rows: Iterable[Sequence[str]], sides: str, gap: int = 2) -> list[str]:
    """As lines. `sides` has an l or an r for each column. Nothing is cut, wrapped or styled."""
    columns = (Column(justify="right" if side == "r" else "left") for side in sides)
    grid = Table.grid(*columns, padding=(0, gap))
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    out = io.StringIO()
    Console(file=out, width=100_000, color_system=None, force_jupyter=False).print(grid)
    return [line.rstrip() for line in out.getvalue().splitlines()]
