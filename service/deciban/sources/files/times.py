"""The times of a table's rows, however its dates are spelled."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Floats, Ints
from deciban.protocol.parser import seconds
from deciban.sources.files.options import Doubt, Options, Way

DAY, MANY = 86_400, 20_000
_NO_DATE = datetime(1904, 1, 1, tzinfo=UTC)
"""Fills in what a cell leaves out. It is a leap year."""
_SHORT_DATE = re.compile(r"(?<![\d:/.-])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?![\d:])")
_PAST_THE_HOUR = re.compile(r"(?<=\d):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
_RESPELLINGS = (
    (re.compile(r"^(20\d{6})(\d{6})$"), r"\1T\2"),
    (re.compile(r"^(\d{13})(\d{3}|\d{6})$"), r"\1"),  # Microseconds and nanoseconds.
    (re.compile(r"(?<=[A-Za-z/]\d{4}):(?=\d\d:)| @ "), " "),  # Web servers' logs; Kibana.
    (re.compile(r"GMT(?=[+-]\d{4})| \([\w ]+\)$"), ""),  # JavaScript.
)
_FIRSTS = {"day": "{3}-{2}-{0}", "month": "{3}-{0}-{2}", "year": "{0}-{2}-{3}"}


def is_time(cell: str) -> bool:
    return any(_seconds(cell, first) is not None for first in _FIRSTS)


def times_of(cells: Sequence[str], options: Options) -> Floats:
    """In seconds. An empty cell has the time of the one above it."""
    if len(cells) > MANY and (times := _all_iso(cells)) is not None:
        return times
    distinct = list(filter(None, dict.fromkeys(cells)))
    firsts = _what_may_come_first(distinct, options)
    readings = [_read(cells, distinct, first, options) for first in firsts]
    if not np.array_equal(oldest_first(readings[0]), oldest_first(readings[-1])):
        ways = (Way(f"the {first} comes first", {f"{first}_first": True}) for first in firsts)
        raise Doubt(f"in {shown(distinct[0])} the day could come first, or the month.", *ways)
    return min(readings, key=np.ptp)


def oldest_first(times: Floats) -> Ints:
    """Their places. In a table that runs backwards, so do the rows that share a time."""
    steps = np.diff(times)
    if (steps < 0).sum() > 3 * (steps > 0).sum():
        return len(times) - 1 - times[::-1].argsort(kind="stable")
    return times.argsort(kind="stable")


def _all_iso(cells: Sequence[str]) -> Floats | None:
    """If all are as in 2026-03-01T10:19, and all or none have a zone."""
    import pyarrow

    for kind in (pyarrow.timestamp("us", "UTC"), pyarrow.timestamp("us")):
        with suppress(pyarrow.ArrowInvalid, UnicodeError):
            pyarrow.array(cells[:1], pyarrow.string()).cast(kind)  # It is slow to fail on many.
            moments = pyarrow.array(cells, pyarrow.string()).cast(kind)
            return np.frombuffer(moments.buffers()[1], np.int64, len(cells)) / 1e6
    return None


def _what_may_come_first(cells: list[str], options: Options) -> list[str]:
    dates = [match.groups() for match in map(_SHORT_DATE.search, cells) if match]
    if options.day_first or options.month_first or not dates:
        return ["month" if options.month_first else "day"]
    firsts, marks, middles, lasts = map(set, zip(*dates, strict=True))
    if max(map(len, lasts)) == 2 and len(lasts) > max(2, len(firsts), len(middles)):
        return ["year"]
    if max(map(int, middles)) > 12:
        return ["month"]
    return ["day"] if max(map(int, firsts)) > 12 or marks == {"."} else ["day", "month"]


def _read(cells: Sequence[str], distinct: list[str], first: str, options: Options) -> Floats:
    known = {cell: _seconds(cell, first) for cell in distinct}
    unread = [cell for cell, time in known.items() if time is None]
    if unread and not options.skip_invalid:
        raise InputError(f"{shown(unread[0])} is not a time, as the others in its column are.")
    times: Floats = np.array(list(map(known.get, cells)), float)
    is_known = ~np.isnan(times)
    above = np.maximum.accumulate(np.where(is_known, np.arange(len(times)), is_known.argmax()))
    times = np.nan_to_num(times[above])
    for length in (DAY, 366 * DAY):  # With no date, or no year, they go round.
        if times.max() < _NO_DATE.timestamp() + length:
            return np.unwrap(times, period=length)
    return times


def _seconds(cell: str, first: str) -> float | None:
    if not (cell.isdigit() and len(cell) > 13):
        with suppress(InputError):
            return seconds(cell)
    for pattern, plain in _RESPELLINGS:
        if (respelled := pattern.sub(plain, cell)) != cell:
            return _seconds(respelled, first)
    # The library is slow, so it is given each hour only once.
    past = _PAST_THE_HOUR.search(cell)
    hour = _hour(f"{cell[: past.start()]}:00{cell[past.end() :]}" if past else cell, first)
    if hour is None or past is None:
        return hour
    return hour + 60 * int(past[1]) + float((past[2] or "0").replace(",", "."))


@lru_cache(maxsize=10_000)
def _hour(text: str, first: str) -> float | None:
    from dateutil import parser

    def as_iso(date: re.Match[str]) -> str:
        year, month, day = map(int, _FIRSTS[first].format(*date.groups()).split("-"))
        return f"{datetime(year if year > 99 else 2000 + year, month, day):%Y-%m-%d}"

    with suppress(ValueError, OverflowError):
        text = _SHORT_DATE.sub(as_iso, text[:100])
        return parser.parse(text, default=_NO_DATE, tzinfos=lambda _, zone: zone or 0).timestamp()
    return None
