"""Holds a whole table to what its first rows showed, and looks for signs that it is not what it
seems. Each of those would make a die look loaded."""

from collections.abc import Iterable, Iterator

import numpy as np

from deciban.errors import shown
from deciban.inference.arrays import Floats, Ints
from deciban.inference.labels import spelling
from deciban.sources.files.cells import Row, extent
from deciban.sources.files.dice import Dice
from deciban.sources.files.formats.rows import Chunk
from deciban.sources.files.layouts.columns import Role
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.options import Doubt, Way
from deciban.sources.files.sample import Sample

MOST_SURPRISES = 20
"""A column with more new cells than this, and no harm in them, is not steady after all."""
LONGEST_NUMBER = 15
"""Digits that a spreadsheet keeps. It leaves a longer line as text."""
KINDS = (4, 6, 8, 10, 12, 20)
MOST_DICE, WIDTH = 2_000, KINDS[-1] + 1


class Lookout:
    def __init__(self, sample: Sample, layout: Layout, header: Row | None) -> None:
        self._sample, self._layout, self._header = sample, layout, header
        self._infile, asked = sample.infile, sample.infile.options
        self._is_settled = bool((asked.layout and asked.face_column) or asked.count_column)
        self._width = None if layout.open_ended or asked.skip_invalid else len(layout.columns)
        self._steady = {
            each.place: {"", *each.distinct}
            for each in layout.ignored
            if each.role is not Role.ASIDE and len(each.distinct) <= 1 + len(each.formulas)
        }
        self._throws = self._rises = self._falls = 0
        self._shown = np.zeros((MOST_DICE, WIDTH), np.int64)
        """By die and symbol. The last column has all the higher ones."""
        self._symbols = np.zeros(0, np.int64)
        self._runs: set[tuple[int, bool]] = set()
        """Of lines of digits: the lengths, and whether they begin with a zero."""

    def check_rows(self, chunk: Chunk) -> None:
        """A row that is unlike the first ones is surveyed with them."""
        if self._is_settled:
            return
        steady = self._steady.items()
        is_usual = all(seen.issuperset(chunk.column(place).distinct) for place, seen in steady)
        if is_usual and not (self._width and chunk.width > self._width):
            return
        if news := [each for each in chunk.rows if self._is_new(each[1])]:
            self._sample.rows += news[:50]
            if _places(self._sample.layout()) != _places(self._layout):
                reason = "the rows from here on are laid out in another way. Split the file."
                raise self._infile.error(reason, news[0][0])
        self._steady = {place: seen for place, seen in steady if len(seen) <= MOST_SURPRISES}

    def note_throws(self, which: Ints, symbols: Ints, values: Floats) -> None:
        self._throws += len(symbols)
        own = values if len(values) else symbols
        if len(values) or self._layout.arm:  # Each arm may have been sorted by itself.
            own = own[which.argsort(kind="stable")]
        self._rises += int(np.count_nonzero(own[1:] > own[:-1]))
        self._falls += int(np.count_nonzero(own[1:] < own[:-1]))
        if not len(values):
            self._symbols = np.union1d(self._symbols, np.flatnonzero(np.bincount(symbols)))
        if not len(values) and which.max(initial=0) < MOST_DICE:
            places = which * WIDTH + np.minimum(symbols, WIDTH - 1)
            self._shown += np.bincount(places, minlength=self._shown.size).reshape(-1, WIDTH)

    def note_runs(self, runs: Iterable[str]) -> None:
        self._runs.update((len(run), run[0] == "0") for run in runs if run.isdigit())

    def check_the_whole(self, dice: Dice) -> None:
        options, count = self._infile.options, len(dice.names)
        if options.as_is:
            return
        if self._is_a_list():
            raise self._infile.error("it lists each face once, and so holds no throws.")
        for reason in (*self._dropped_zeros(dice), *self._smaller_dice(dice)):
            raise self._infile.error(reason)
        fewer, more = sorted([self._rises, self._falls])
        is_sorted = fewer < count and more >= 3 * count and self._throws >= 30 * count
        # With two faces there is just one step.
        is_one_step = fewer < count <= more < 2 * count and self._shown.any()
        is_sorted |= bool(is_one_step and self._shown[self._shown > 0].min() >= 15)
        if is_sorted and not options.unordered:
            by = "value" if self._layout.decimal else "face"
            reason = f"the rows are sorted by {by}, which would mislead the test."
            way = Way("judged in no order", {"unordered": True})
            raise Doubt(str(self._infile.error(reason)), [way])

    def _is_new(self, row: Row) -> bool:
        is_new = self._width is not None and extent(row) > self._width
        for place, seen in self._steady.items():
            if place < len(row) and row[place] not in seen and row != self._header:
                seen.add(row[place])
                is_new = True
        return is_new

    def _is_a_list(self) -> bool:
        layout, size = self._layout, self._layout.known.size
        is_each_once = self._throws == self._shown[0].sum() == len(self._symbols) == size > 1
        has_figures = any(each.role is Role.DERIVED for each in layout.ignored)
        return is_each_once and (has_figures or (size > 3 and self._falls <= (size > 9)))

    def _dropped_zeros(self, dice: Dice) -> Iterator[str]:
        for model, _ in dice.kinds:
            zeros = [at for at, name in enumerate(model.faces.names) if spelling(name) == "0"]
            is_plenty = self._throws > 10 * len(model.faces)
            if is_plenty and np.isin(zeros, self._symbols).sum() == 1 < len(zeros):
                yield (
                    "it has only one of the faces 0 and 00, as when a spreadsheet has dropped a "
                    "zero. Enter that column as text."
                )
            intact = any(zero or length > LONGEST_NUMBER for length, zero in self._runs)
            if len(self._runs) > 1 and model.faces.find(0) is not None and not intact:
                yield (
                    "its lines differ in length, and none begins with 0, as when a spreadsheet "
                    "has dropped the leading zeros. Put them back."
                )

    def _smaller_dice(self, dice: Dice) -> Iterator[str]:
        for name, model, counts in zip(dice.names, dice.models, self._shown.tolist(), strict=False):
            sides, throws = WIDTH - counts.count(0), sum(counts)
            if sides not in KINDS or sides >= len(model.faces) or any(counts[sides:]):
                continue
            is_numbered = model.faces.names[sides - 1] == str(sides)
            chance = model.healthy[:sides].sum() ** throws
            if is_numbered and model.rule.scenarios[0].stated and chance < 1e-6:
                yield (
                    f"{shown(name)} shows 1 to {sides} and nothing higher in {throws:,} throws, "
                    f"as a d{sides} would. Check --model."
                )


def _places(layout: Layout) -> list[list[int]]:
    return [[each.place for each in used] for used in (layout.faces, layout.dice, layout.counts)]
