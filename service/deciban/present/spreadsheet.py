"""CSV that a spreadsheet opens as it was meant."""

import csv
import io
import sys
from collections.abc import Iterable

from deciban.present.terminal import printable


def print_rows(rows: Iterable[Iterable[object]], *, may_mark: bool = True) -> None:
    """Without a byte order mark at its start, Excel takes UTF-8 for a code page."""
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    text = table.getvalue()
    sys.stdout.buffer.write(
        text.encode("utf-8-sig" if may_mark and not text.isascii() else "utf-8")
    )
    sys.stdout.buffer.flush()


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
