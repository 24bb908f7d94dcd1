"""Holds a whole table to what its first rows showed. A row unlike them is surveyed too."""

from operator import itemgetter

from deciban.files.cells import Row, extent
from deciban.files.layout import Layout
from deciban.files.names import Role
from deciban.files.questions import Sample
from deciban.files.rows import Chunk

MOST_SURPRISES = 20
"""A column with more new cells than this, and no harm in them, is not steady after all."""


class Lookout:
    def __init__(self, sample: Sample, layout: Layout, header: Row | None) -> None:
        self._sample, self._header = sample, header
        self._places = _places(layout)
        asked = sample.infile.options
        self._settled = bool(asked.layout and asked.face_column) or bool(asked.count_column)
        self._width = None if layout.open_ended or asked.skip_invalid else len(layout.columns)
        self._steady = {
            each.place: {"", *each.distinct}
            for each in layout.ignored
            if each.role is not Role.ASIDE and len(each.distinct) <= 1 + len(each.formulas)
        }

    def check(self, chunk: Chunk) -> None:
        if self._settled:
            return
        is_long = self._width and max(map(len, chunk.rows), default=0) > self._width
        if is_long or any(self._has_news(chunk, *each) for each in self._steady.items()):
            if news := [each for each in chunk.numbered() if self._is_new(each[1])]:
                self._sample.rows += news[:50]
                if _places(self._sample.layout()) != self._places:
                    reason = "the rows from here on are laid out in another way. Split the file."
                    raise self._sample.infile.error(reason, news[0][0])
            self._steady = {
                place: seen for place, seen in self._steady.items() if len(seen) <= MOST_SURPRISES
            }

    def _has_news(self, chunk: Chunk, place: int, seen: set[str]) -> bool:
        try:
            return not seen.issuperset(map(itemgetter(place), chunk.rows))
        except IndexError:
            return True

    def _is_new(self, row: Row) -> bool:
        is_new = bool(self._width) and extent(row) > (self._width or 0)
        for place, seen in self._steady.items():
            if place < len(row) and row[place] not in seen and row != self._header:
                seen.add(row[place])
                is_new = True
        return is_new


def _places(layout: Layout) -> list[list[int]]:
    return [[each.place for each in used] for used in (layout.faces, layout.dice, layout.counts)]
