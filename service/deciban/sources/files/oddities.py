"""Signs, over a whole table, that it is not what it seems. Each would make a die look loaded."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from deciban.errors import shown
from deciban.inference.arrays import Floats, Ints
from deciban.inference.labels import spelling
from deciban.sources.files.dice import Dice
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.columns import Role
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.options import Doubt, Way

LONGEST_NUMBER = 15
"""Digits that a spreadsheet keeps. It leaves a longer line as text."""
KINDS = (4, 6, 8, 10, 12, 20)
MOST_DICE = 2_000


class Oddities:
    def __init__(self, layout: Layout, dice: Dice, infile: InputFile) -> None:
        self._layout, self._dice, self._infile = layout, dice, infile
        self._throws = self._rises = self._falls = 0
        self._shown: defaultdict[int, Counter[int]] = defaultdict(Counter)
        self._runs: set[tuple[int, bool]] = set()
        """Of lines of digits: the lengths, and whether they begin with a zero."""

    def note(self, which: Ints, faces: Ints, values: Floats) -> None:
        self._throws += len(faces)
        own = values if len(values) else faces
        if len(values) or self._layout.arm:  # Each arm may have been sorted by itself.
            own = own[which.argsort(kind="stable")]
        steps = np.diff(own)
        self._rises += int((steps > 0).sum())
        self._falls += int((steps < 0).sum())
        if len(self._dice.names) <= MOST_DICE and not len(values):
            width = KINDS[-1] + 1
            counts = np.bincount(which * width + faces.clip(max=width - 1))
            for place in np.flatnonzero(counts).tolist():
                self._shown[place // width][place % width] += int(counts[place])

    def note_runs(self, runs: Iterable[str]) -> None:
        self._runs.update((len(run), run[0] == "0") for run in runs if run.isdigit())

    def check(self) -> None:
        options, dice = self._infile.options, len(self._dice.names)
        if options.as_is:
            return
        if self._is_a_list():
            raise self._infile.error("it lists each face once, and so holds no throws.")
        for reason in (*self._dropped_zeros(), *self._smaller_dice()):
            raise self._infile.error(reason)
        fewer, more = sorted([self._rises, self._falls])
        is_sorted = fewer < dice and more >= 3 * dice and self._throws >= 30 * dice
        # With two faces there is just one step.
        rarest = min((min(each.values()) for each in self._shown.values()), default=0)
        is_sorted |= fewer < dice <= more < 2 * dice and rarest >= 15 and not self._layout.decimal
        if is_sorted and not options.unordered:
            by = "value" if self._layout.decimal else "face"
            error = self._infile.error(
                f"the rows are sorted by {by}, which would mislead the test."
            )
            raise Doubt(str(error), [Way("judged in no order", {"unordered": True})])

    def _is_a_list(self) -> bool:
        layout, size = self._layout, self._layout.known.size
        is_each_once = self._throws == size > 1 and len(self._shown) == 1
        is_each_once = is_each_once and len(self._shown[0]) == min(size, KINDS[-1] + 1)
        has_figures = any(each.role is Role.DERIVED for each in layout.ignored)
        return is_each_once and (has_figures or (size > 3 and self._falls <= (size > 9)))

    def _dropped_zeros(self) -> Iterator[str]:
        for (model, _), seen in self._dice.cells.items():
            zeros = {at for at, name in enumerate(model.faces.names) if spelling(name) == "0"}
            plenty = self._throws > 10 * len(model.faces)
            if plenty and len(zeros & {*seen.values()}) == 1 < len(zeros):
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

    def _smaller_dice(self) -> Iterator[str]:
        for die, counts in self._shown.items():
            model, sides = self._dice.models[die], max(counts) + 1
            is_whole = len(counts) == sides < len(model.faces) and model.faces.names[
                sides - 1
            ] == str(sides)
            chance = model.healthy[:sides].sum() ** counts.total()
            if sides in KINDS and is_whole and model.rule.scenarios[0].stated and chance < 1e-6:
                yield (
                    f"{shown(self._dice.names[die])} shows 1 to {sides} and nothing higher in "
                    f"{counts.total():,} throws, as a d{sides} would. Check --model."
                )
