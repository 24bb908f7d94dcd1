"""Looks for signs that a table's values are not what its layout takes them for. Each of those would
make a die look loaded. `--as-is` turns them off."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Ints
from deciban.inference.labels import spelling
from deciban.inference.models.model import Model
from deciban.sources.files.cells import most
from deciban.sources.files.dice import Dice, Throws
from deciban.sources.files.formats.rows import Chunk
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.names import Role
from deciban.sources.files.options import Doubt, Way
from deciban.tracking.totals import Growth

KINDS, MOST_DICE = (4, 6, 8, 10, 12, 20), 2_000
LONGEST_NUMBER = 15
"""Digits that a spreadsheet keeps. It leaves a longer line as text."""


class Checker:
    def __init__(self, layout: Layout, infile: InputFile) -> None:
        self._layout, self._infile, self._options = layout, infile, infile.options
        self._throws = self._rises = self._falls = 0
        self._shown: defaultdict[int, Counter[int]] = defaultdict(Counter)
        """By die and symbol."""
        self._runs: set[tuple[int, bool]] = set()
        """Of lines of digits: the lengths, and whether they begin with a zero."""
        self._time, self._stretch, self._repeated = [""], 0, set[int]()
        self._stretches: dict[int, int] = {}
        """By a row's hash: in which stretch of rows with one time it first came."""

    def check_overlap(self, chunk: Chunk) -> None:
        """A tally's rows of one time may be alike by chance, but it does not go back for them."""
        if self._options.as_is or not self._layout.clock:
            return
        for line, row in chunk.rows:
            time = [row[each.place] for each in self._layout.clock if each.place < len(row)]
            self._stretch += time != self._time
            self._time = time
            if self._stretches.setdefault(hash(tuple(row)), self._stretch) < self._stretch:
                self._repeated.add(hash(tuple(time)))
            if len(self._repeated) > 1:
                reason = "it repeats earlier rows, as when exports that overlap are joined."
                raise self._infile.at(line, f"{reason} Remove them.")

    def check_blocks(self, die: str, model: Model, blocks: list[Counter[str]]) -> None:
        """Of one sender of one arm, oldest first."""
        if self._options.as_is:
            return
        blocks = [block for block, _ in groupby(blocks)] if len(blocks) > 4 else blocks
        faces = list(blocks[-1])
        counts, name = np.array([[block[face] for face in faces] for block in blocks]), shown(die)
        sizes = counts.sum(axis=1)
        if self._options.totals:
            falls = (np.diff(counts, axis=0) < 0).any(axis=1) & (2 * sizes[1:] > sizes[:-1])
            if falls.sum() > max(2, len(falls) / 8):
                raise InputError(
                    f"the counts of {name} keep falling, so they are not all running totals. Give "
                    "running totals in every column, or in none."
                )
        elif _are_running_totals(counts):
            reason = f"the counts of {name} only rise, as running totals do. If not, add --as-is."
            raise Doubt(reason, Way("running totals", {"totals": True}))
        elif len(blocks) > 2 and sizes.max() > 20 and (2 * counts == counts.sum(0)).all(1).any():
            reason = f"a row of {name} is the sum of the others. Call it Total, or remove it."
            when = [*self._layout.clock, *self._layout.periods][:1]
            timeless = ({"where": [f"{each.argument}!="]} for each in when)
            raise Doubt(reason, *(Way("without the rows that have no time", e) for e in timeless))
        for face, own in zip(faces, counts.T, strict=True):
            if face in model.faces.names and not self._options.totals and _runs_alone(own, sizes):
                raise InputError(
                    f"the counts of {shown(face)} in {name} only rise, as a running total does, "
                    "and the others do not keep pace. Give each period's own counts in every "
                    "column. If they are that already, add --as-is."
                )

    def note_runs(self, runs: Iterable[str]) -> None:
        self._runs.update((len(run), run[0] == "0") for run in runs if run.isdigit())

    def note_throws(self, throws: Throws) -> None:
        which, own = throws.which, throws.values if self._layout.decimal else throws.symbols
        self._throws += len(which)
        if len(throws.exposures) and not (self._options.as_is or self._options.totals):
            _check_exposures(throws)
        if not self._layout.decimal:
            width = int(own.max()) + 1
            counts = np.bincount(np.minimum(which, MOST_DICE) * width + own)
            for place in np.flatnonzero(counts).tolist():
                self._shown[place // width][place % width] += counts.item(place)
        if self._layout.decimal or self._layout.arm:  # Each arm may have been sorted by itself.
            own = own[which.argsort(kind="stable")]
        self._rises += int(np.count_nonzero(own[1:] > own[:-1]))
        self._falls += int(np.count_nonzero(own[1:] < own[:-1]))

    def check_throws(self, dice: Dice) -> None:
        """When all have been noted."""
        if self._options.as_is or not self._throws:
            return
        size, count = self._layout.known.size, len(dice.names)
        has_figures = any(each.role is Role.DERIVED for each in self._layout.ignored)
        is_in_order = size > 3 and self._falls <= (size > 9)
        if self._throws == len(self._shown[0]) == size > 1 and (has_figures or is_in_order):
            raise InputError("it lists each face once, and so holds no throws, or no counts.")
        for die, (name, model) in enumerate(zip(dice.names[:MOST_DICE], dice.models, strict=False)):
            self._check_faces(name, model, self._shown[die])
        fewer, more = sorted([self._rises, self._falls])
        rarest = min((n for each in self._shown.values() for n in each.values()), default=0)
        has_steps = more >= 3 * count and self._throws >= 30 * count
        has_one_step = count <= more < 2 * count and rarest >= 15  # As with two faces.
        if fewer < count and (has_steps or has_one_step) and not self._options.unordered:
            if self._layout.decimal and self._layout.clock:
                raise InputError(
                    "the values keep rising or falling, as a running total does. Give each "
                    "period's own. If they are that already, add --as-is."
                )
            by = "value" if self._layout.decimal else "face"
            way = Way("judged in no order", {"unordered": True})
            raise Doubt(f"the rows are sorted by {by}, which would mislead the test.", way)

    def _check_faces(self, die: str, model: Model, counts: Counter[int]) -> None:
        names, sides, throws = model.faces.names, len(counts), counts.total()
        if sides in KINDS and max(counts) < sides < len(names) and names[sides - 1] == str(sides):
            is_stated = model.rule.scenarios[0].stated
            if is_stated and model.healthy[:sides].sum() ** throws < 1e-6:
                shows = f"shows 1 to {sides} and nothing higher in {throws:,} throws"
                raise InputError(f"{shown(die)} {shows}, as a d{sides} would. Check --model.")
        zeros = [at in counts for at, name in enumerate(names[:40]) if spelling(name) == "0"]
        if sum(zeros) == 1 < len(zeros) and throws > 10 * len(names):
            raise InputError(
                "it has only one of the faces 0 and 00, as when a spreadsheet has dropped a zero. "
                "Enter that column as text."
            )
        is_intact = any(zero or length > LONGEST_NUMBER for length, zero in self._runs)
        if len(self._runs) > 1 and model.faces.find(0) is not None and not is_intact:
            raise InputError(
                "its lines differ in length, and none begins with 0, as when a spreadsheet has "
                "dropped the leading zeros. Put them back."
            )


def _check_exposures(throws: Throws) -> None:
    def only_rise(own: Throws) -> bool:
        never_fall = min(np.diff(own.exposures).min(), np.diff(own.values).min()) >= 0
        return bool(never_fall and own.exposures[-1] >= 1.5 * own.exposures[1])

    dice = np.flatnonzero(np.bincount(throws.which) > 3)[:20]
    if most(only_rise(throws.at(np.flatnonzero(throws.which == die))) for die in dice):
        reason = "its values and exposures only rise, as running totals do. If not, add --as-is."
        raise Doubt(reason, Way("running totals", {"totals": True}))


def _restarts(counts: Ints) -> Ints | None:
    """Where a counter starts again; or None if its falls are too many or too small for that."""
    falls = np.flatnonzero((np.diff(counts, axis=0) < 0).any(axis=1))
    sizes = counts.sum(axis=1)
    are_restarts = 8 * len(falls) < len(counts) and all(2 * sizes[falls + 1] < sizes[falls])
    return falls + 1 if are_restarts else None


def _are_running_totals(counts: Ints) -> bool:
    """An honest ramp rises too, but its shares scatter."""
    if len(counts) < 4 or _restarts(counts) is None:
        return False
    sizes, growth = counts.sum(axis=1), Growth()
    for block in counts.tolist():
        growth.add(block)
    is_a_ramp = growth.blocks > 7 and not growth.is_possible
    return bool(sizes.max() > sizes[1] * (1 if len(counts) > 7 else 1.5) > 0) and not is_a_ramp


def _runs_alone(counts: Ints, sizes: Ints) -> bool:
    """Whether one face's counts seem to be running totals, among others that are not."""
    restarts, rises = _restarts(counts[:, None]), (np.diff(counts) > 0).sum()
    if restarts is None or len(counts) < 6 or rises < (15 if len(restarts) else 4):
        return False
    odds = (counts + 0.5) / (sizes - counts + 0.5)
    early, _, late = np.array_split(max(np.split(odds, restarts), key=len), 3)
    return bool(late.mean() > 2.5 * early.mean())
