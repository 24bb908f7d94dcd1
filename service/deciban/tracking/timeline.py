"""A round's running sums at some moments, for its chart over time. It is of a bounded size."""

from typing import NamedTuple

import msgspec

FIRST_POINT, MOST_POINTS = 60, 48
MOST_SYMBOLS = 40

_encode = msgspec.json.Encoder().encode


class Point(NamedTuple):
    throws: int
    time: float | None
    """Of the latest throw, if it had one."""
    levels: list[float]


class Timeline(msgspec.Struct, array_like=True, frozen=True, gc=False):
    lines: bytes = b""
    """A point in JSON on each. As objects, they would take ten times the memory."""
    due: int = 0
    """The throws at which the next is."""

    def points(self) -> list[Point]:
        return msgspec.json.Decoder(Point).decode_lines(self.lines)

    def then(self, point: tuple[int, float | None, list[float]]) -> "Timeline":
        lines = self.lines
        if lines.count(b"\n") >= MOST_POINTS:  # The older half gets coarser.
            kept = lines.splitlines(keepends=True)
            del kept[: MOST_POINTS // 2 : 2]
            lines = b"".join(kept)
        return Timeline(lines + _encode(point) + b"\n", next_after(point[0]))

    def up_to(self, throws: int) -> "Timeline":
        pairs = zip(self.lines.splitlines(keepends=True), self.points(), strict=True)
        lines = b"".join(line for line, point in pairs if point.throws <= throws)
        return Timeline(lines, min(self.due, next_after(throws)))


def next_after(throws: int) -> int:
    return throws + max(FIRST_POINT, throws // 24)
