"""A round's running sums at some moments, for its chart over time. It is of a bounded size."""

from typing import NamedTuple

import msgspec

FIRST_POINT, MOST_POINTS = 60, 48
MOST_SYMBOLS = 40


class Point(NamedTuple):
    throws: int
    time: float | None
    """Of the latest throw, if it had one."""
    levels: list[float]


class Timeline(msgspec.Struct, array_like=True, gc=False):
    lines: bytes = b""
    """A point in JSON on each. As objects, they would take ten times the memory."""
    due: int = 0
    """The throws at which the next is."""

    def points(self) -> list[Point]:
        return msgspec.json.Decoder(Point).decode_lines(self.lines)

    def add(self, throws: int, time: float | None, levels: list[float]) -> None:
        if self.lines.count(b"\n") >= MOST_POINTS:  # The older half gets coarser.
            lines = self.lines.splitlines(keepends=True)
            del lines[: MOST_POINTS // 2 : 2]
            self.lines = b"".join(lines)
        self.lines += msgspec.json.encode((throws, time, levels)) + b"\n"
        self.due = next_after(throws)

    def cut(self, throws: int) -> None:
        """Drop what came after so many."""
        pairs = zip(self.lines.splitlines(keepends=True), self.points(), strict=True)
        self.lines = b"".join(line for line, point in pairs if point.throws <= throws)
        self.due = min(self.due, next_after(throws))


def next_after(throws: int) -> int:
    return throws + max(FIRST_POINT, throws // 24)
