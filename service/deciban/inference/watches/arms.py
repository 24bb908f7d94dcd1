"""The watch of two arms, which goes block by block, so that the base rate may drift."""

import math
from collections.abc import Sequence

import numpy as np

from deciban.inference.arrays import Field, Floats, Ints
from deciban.inference.rules import blocks
from deciban.inference.rules.blocks import AGAINST, BLOCK, FOR
from deciban.inference.rules.odds_ratio import block_ratios
from deciban.inference.rules.watch import LARGEST_STEP, Findings, Watch, cells_of, least_shift
from deciban.words import counted, rate


class ArmWatch(Watch):
    """`cell_of` gives each symbol's place in a block, and `logs` the odds ratios to look for."""

    def __init__(
        self, every: float, logs: Floats, cell_of: Ints, arms: Sequence[str], event: str
    ) -> None:
        self._logs, self._cell_of, self._arms, self._event = logs, cell_of, arms, event
        fields = [
            Field("since", shape=(len(logs), BLOCK)),  # Since each mark.
            *(Field(name, shape=(BLOCK,)) for name in ("waiting", "spell", "lately")),
            Field("hover"),  # A healthy sum is around this, over its log odds ratio squared.
            Field("least"),  # The smallest log odds ratio to bet on.
            Field("halfway"),
        ]
        super().__init__(every, np.zeros(len(logs)), fields)

    def step(
        self, cells: Floats, slots: Ints, rows: Ints, symbols: Ints, start: int, stop: int
    ) -> int:
        tables = self._cell_of, self._logs, self._threshold
        return blocks.watch_step(cells, slots, rows, symbols, start, stop, *tables)

    def step_counts(self, spot: np.void, counts: Ints) -> bool:
        spot["at"] += counts.sum()
        if (block := blocks.filled(spot["waiting"], self._cells(counts))) is None:
            return False
        spot["waiting"][:] = block
        ratios = block_ratios(block, np.append(self._logs, spot["halfway"]))
        gains = np.exp(ratios.clip(-LARGEST_STEP, LARGEST_STEP))
        tables = self._logs, self._threshold
        return blocks.watch_block(
            cells_of(spot), block[:FOR].sum(), gains[:-1], 1 / gains[-1], *tables
        )

    def begin(self, spot: np.void, die: np.void, fault: Ints | None) -> None:
        shares = (self._cells(die["seen"]) + 1) / (die["total"] + 4)
        events, second = shares[1::2].sum(), shares[2:].sum()
        spot["hover"] = 2 / (events * (1 - events) * second * (1 - second))
        super().begin(spot, die, fault)

    def change(self, spot: np.void, die: np.void) -> Findings:
        earlier = self._cells(die["seen"]) - (spot["spell"] + spot["waiting"])[:FOR]
        return self._found(spot["spell"], earlier, spot["spell_at"])

    def _recovery(self, spot: np.void, die: np.void) -> Findings:
        found = self._found(spot["lately"], spot["spell"] - spot["lately"], spot["quiet_at"])
        return found | {"message": f"the arms look alike again: {found['message']}"}

    def _found(self, lately: Floats, earlier: Floats, mark: float) -> Findings:
        first, second = (lately[at + 1] / max(lately[at : at + 2].sum(), 1) for at in (0, 2))
        before, span = earlier[3] / max(earlier[2:FOR].sum(), 1), int(lately[:FOR].sum())
        message = (
            f"in the last {counted(span, 'throw')}, {self._event} came up in {rate(second)} of "
            f"{self._arms[1]} ({rate(before)} before), and in {rate(first)} of {self._arms[0]} "
            f"({rate(earlier[1] / max(earlier[:2].sum(), 1))} before)"
        )
        shares = {"share": second, "expected": first, "before": before}
        found: Findings = {"message": message, "arm": self._arms[1], "face": self._event}
        found |= {name: round(float(share), 6) for name, share in shares.items()}
        return found | {"span": span, "began": int(mark) + 1}

    def _blame(self, spot: np.void, die: np.void, counts: Ints) -> int:
        spot["spell"][:] = *self._cells(counts), *die["weights"]
        return int(die["ratios"][: len(self._logs)].argmax())

    def _take_over(self, spot: np.void, culprit: int) -> None:
        spot["spell"][:] = spot["since"][culprit]

    def _accuse(self, spot: np.void, die: np.void, culprit: int) -> None:
        super()._accuse(spot, die, culprit)
        shift = math.log((spot["spell"][FOR] + 0.5) / (spot["spell"][AGAINST] + 0.5))
        spot["least"] = least_shift(shift, self._logs[culprit])
        blocks.start_over(cells_of(spot), len(self._logs))

    def _cells(self, counts: Ints) -> Floats:
        return np.bincount(self._cell_of, counts, FOR).astype(float)
