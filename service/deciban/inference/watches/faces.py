"""The watch of a die whose throws all have the same chances while it is healthy."""

import math
from collections.abc import Sequence

import numpy as np

from deciban.inference.arrays import Field, Floats, Ints, Mask
from deciban.inference.compiling import Lean
from deciban.inference.rules.alternatives import Alternatives
from deciban.inference.rules.watch import (
    AT,
    CULPRIT,
    DOUBT,
    FAULTY,
    FIRST_SUM,
    FORTUNE,
    LARGEST_STEP,
    LARGEST_SUM,
    NEW,
    QUIET_AT,
    RECOVERY,
    SPELL_AT,
    UNWATCHED,
    Findings,
    Watch,
    cells_of,
    least_shift,
)
from deciban.words import counted, rate

LARGEST_BET = 0.75

# Its own cells, counted from the end of the row.
HOVER, HEALTHY, LOWEST, HIGHEST, LEAST, BOOST, SCORE, HALFWAY, BET = range(-9, 0)
_OWN = (
    "hover",  # How much higher than supposed this die's healthy sums are.
    *("healthy", "lowest", "highest"),  # The culprit's score: its healthy mean, and its range.
    "least",  # The smallest shift to bet on, with its sign.
    "boost",  # How much less the score varies than its range allows.
    "score",  # Its sum since the change.
    *("halfway", "bet"),  # The CUSUM bets that the score's mean is on the healthy side of this.
)


class FaceWatch(Watch):
    """`is_stated` says whether the model promises the pmf `healthy`, or only supposes it."""

    def __init__(
        self,
        every: float,
        alternatives: Alternatives,
        faces: Sequence[str],
        healthy: Floats,
        is_stated: bool,
    ) -> None:
        own = alternatives.own.clip(-LARGEST_STEP, LARGEST_STEP)
        self._ways = ways = alternatives._replace(own=own)
        self._faces, self._healthy, self._is_stated = faces, healthy, is_stated
        self._rises = np.sign(ways.faulty - ways.healthy)
        # Counts are kept of the faces that concern an alternative.
        count, width = len(ways.base), 1 if ways.per_face else len(faces)
        fields = [
            Field("since", shape=(count, width)),  # Since each mark.
            Field("spell", shape=(width,)),  # Since the change.
            Field("lately", shape=(width,)),  # Since the CUSUM stood at 1.
            *map(Field, _OWN),
        ]
        # Of two faces that say the same, as a coin's do, name the rarer, or the one that rose.
        super().__init__(every, 0.01 * self._rises - ways.healthy * ways.per_face, fields)
        # A healthy die's sum hovers around the throws that it takes to gain one nat against it.
        self._low = 1 / np.maximum(-ways.log_ratios(healthy), 1e-18)
        self._tables = np.exp(ways.base), np.exp(own), ways.scores, self._low

    def step(
        self, cells: Floats, slots: Ints, rows: Ints, symbols: Ints, start: int, stop: int
    ) -> int:
        return _step(cells, slots, rows, symbols, start, stop, *self._tables, self._threshold)

    def step_counts(self, spot: np.void, counts: Ints) -> bool:
        sums, throws = spot["sums"], counts.sum()
        self._mark(spot, sums < self._low * spot["hover"])
        spot["at"] += throws
        spot["since"][:] += self._concerning(counts)
        with np.errstate(divide="ignore"):
            logs = np.log(sums + throws) + self._ways.log_ratios(counts)
        sums[:] = np.exp(logs.clip(max=math.log(LARGEST_SUM)))
        self._mark(spot, sums < self._low * spot["hover"])
        if not spot["faulty"]:
            return bool(sums.sum() >= self._threshold)

        culprit = int(spot["culprit"])
        own, scores = self._concerning(counts)[culprit], self._scores(culprit)
        gains = np.log1p(spot["bet"] * (spot["halfway"] - np.append(scores, 0)))
        gained = own @ gains[:-1] + (throws - own.sum()) * (gains[-1] if own.size == 1 else 0)
        spot["fortune"] *= math.exp(min(gained, LARGEST_STEP))
        spot["score"] += own @ scores
        spot["spell"][:] += own
        spot["lately"][:] += own
        if spot["fortune"] <= 1:
            _start_over(cells_of(spot), len(sums), own.size)
        return bool(spot["fortune"] >= RECOVERY)

    def begin(self, spot: np.void, die: np.void, fault: Ints | None) -> None:
        own, supposed = (self._tightness(0, each) for each in (die["seen"], self._healthy))
        spot["hover"] = 1.0 if self._is_stated else own / supposed
        super().begin(spot, die, fault)

    def change(self, spot: np.void, die: np.void) -> Findings:
        culprit, span = int(spot["culprit"]), int(spot["at"] - spot["spell_at"])
        earlier = self._concerning(die["seen"])[culprit] - spot["spell"]
        face, found = self._found(culprit, spot["spell"], span, earlier / max(spot["spell_at"], 1))
        before = earlier[face if earlier.size > 1 else 0] / max(spot["spell_at"], 1)
        found["message"] += f", against {rate(before)} before"
        if abs(before - (expected := found.get("expected", before))) > expected / 8:
            found["message"] += f" and {rate(expected)} by the model"
        return found | {"before": round(float(before), 6), "began": int(spot["spell_at"]) + 1}

    def _recovery(self, spot: np.void, die: np.void) -> Findings:
        culprit, span = int(spot["culprit"]), int(spot["at"] - spot["quiet_at"])
        faulty = spot["spell"] - spot["lately"]
        shares = faulty / max(spot["quiet_at"] - spot["spell_at"], 1)
        face, found = self._found(culprit, spot["lately"], span, shares, is_fault=False)
        before = float(shares[face if shares.size > 1 else 0])
        what = "the face that was off" if self._ways.per_face else "it"
        found["message"] = (
            f"{what} looks right again: {found['message']}, against {rate(before)} before"
        )
        return found | {"before": round(before, 6), "began": int(spot["quiet_at"]) + 1}

    def _overshoots(self, spot: np.void) -> bool:
        share = spot["lately"][0] / max(spot["at"] - spot["quiet_at"], 1)
        beyond = (spot["healthy"] - share) / (spot["halfway"] - spot["healthy"])
        return self._ways.per_face and bool(beyond > 1)

    def _found(
        self, culprit: int, counts: Floats, span: int, before: Floats, *, is_fault: bool = True
    ) -> tuple[int, Findings]:
        """Of the alternative's own face, or else of the one that has moved most."""
        shares, last = counts / max(span, 1), counted(span, "throw")
        if self._ways.per_face:
            face, share, gist = culprit // self._ways.own.shape[1], float(shares[0]), ""
        else:
            usual = self._healthy if self._is_stated and is_fault else before
            moves = (shares - usual) / np.sqrt(usual * (1 - usual) + 1e-9)
            face = int((abs(moves) + 1e-6 * moves).argmax())
            share, gist = float(shares[face]), self._ways.gist(culprit, counts) * is_fault
        name = self._faces[face]
        message = f"{name} came up in {rate(share)} of the last {last}"
        if gist:
            message = f"the last {last} {gist}: {name} came up in {rate(share)}"
        found = {"message": message, "face": name, "share": round(share, 6), "span": span}
        if self._is_stated:
            found["expected"] = round(float(self._healthy[face]), 6)
        if is_fault and self._ways.names:
            found["hypothesis"] = self._ways.names[culprit]
        return face, found

    def _blame(self, spot: np.void, die: np.void, counts: Ints) -> int:
        ways = self._ways
        spreads = ways.totals(self._healthy, 2) - ways.totals(self._healthy) ** 2
        shifts = ways.totals(counts) - counts.sum() * ways.healthy
        surprises = self._rises * shifts / np.sqrt(spreads.clip(1e-18))
        culprit = int((surprises * self._favour).argmax())
        spot["spell"][:] = self._concerning(counts)[culprit]
        return culprit

    def _take_over(self, spot: np.void, culprit: int) -> None:
        spot["spell"][:] = spot["since"][culprit]

    def _accuse(self, spot: np.void, die: np.void, culprit: int) -> None:
        super()._accuse(spot, die, culprit)
        ways, scores, span = self._ways, self._scores(culprit), spot["at"] - spot["spell_at"]
        spot["healthy"] = ways.healthy[culprit]
        spot["lowest"], spot["highest"] = (0, 1) if ways.per_face else (scores.min(), scores.max())
        spot["score"] = spot["spell"] @ scores
        shift = spot["score"] / max(span, 1) - spot["healthy"]
        spot["least"] = least_shift(shift * bool(span), ways.faulty[culprit] - spot["healthy"])
        spot["boost"] = self._tightness(culprit, die["seen"])
        _start_over(cells_of(spot), len(ways.base), spot["spell"].size)

    def _tightness(self, alternative: int, counts: Ints | Floats) -> float:
        """The largest variance that a score could have at its mean, over the one that it has."""
        if self._ways.per_face:
            return 1.0
        scores, pmf = self._scores(alternative), (counts + self._healthy) / (counts.sum() + 1)
        mean = pmf @ scores
        return float(
            (mean - scores.min()) * (scores.max() - mean) / (pmf @ (scores - mean) ** 2 + 1e-300)
        )

    def _scores(self, culprit: int) -> Floats:
        return np.ones(1) if self._ways.per_face else self._ways.scores[:, culprit]

    def _concerning(self, counts: Ints) -> Ints:
        """By alternative: the counts of its faces."""
        if self._ways.per_face:
            return counts.repeat(self._ways.own.shape[1])[:, None]
        return np.broadcast_to(counts, (len(self._ways.base), len(counts)))

    def _mark(self, spot: np.void, which: Mask) -> None:
        spot["marks"][which], spot["since"][which] = spot["at"], 0


@Lean
def _step(
    cells: Floats,
    slots: Ints,
    rows: Ints,
    symbols: Ints,
    start: int,
    stop: int,
    base: Floats,
    own: Floats,
    scores: Floats,
    low: Floats,
    threshold: float,
) -> int:
    count, (faces, columns) = len(base), own.shape
    per_face = count > columns
    width = 1 if per_face else faces
    marks, since = FIRST_SUM + count, FIRST_SUM + 2 * count
    spell = since + count * width
    for place in range(start, stop):
        slot, face = slots[rows[place]], symbols[place]
        if slot == UNWATCHED or face >= faces:
            continue
        if slot == NEW:
            return place
        first, cell = (face * columns, 0) if per_face else (0, np.int64(face))
        cells[slot, AT] += 1

        # 1. The face's own alternatives. Only here can a sum turn from falling to rising.
        for column in range(columns):
            each = first + column
            before = cells[slot, FIRST_SUM + each]
            after = (before + 1) * own[face, column]
            cells[slot, FIRST_SUM + each] = after - 1
            level = low[each] * cells[slot, HOVER]
            is_low = after * base[each] < level
            if is_low or before < level:
                cells[slot, marks + each] = cells[slot, AT] - (not is_low)
                for other in range(width):
                    cells[slot, since + each * width + other] = 0
            cells[slot, since + each * width + cell] += not is_low

        # 2. All of them. Their sum matters only when one is large.
        any_large = False
        for each in range(count):
            at = np.uint64(FIRST_SUM + each)
            grown = min((cells[slot, at] + 1) * base[each], LARGEST_SUM)
            cells[slot, at] = grown
            any_large |= grown * count >= threshold
        if not cells[slot, FAULTY]:
            total = 0.0
            for each in range(count if any_large else 0):
                total += cells[slot, FIRST_SUM + each]
            if total >= threshold:
                return place
            continue

        # 3. Is the fault over?
        column, score = int(cells[slot, CULPRIT]) - first, 0.0
        if 0 <= column < columns:
            score = scores[face, column]
            cells[slot, spell + cell] += 1
            cells[slot, spell + width + cell] += 1
        cells[slot, SCORE] += score
        cells[slot, FORTUNE] *= 1 + cells[slot, BET] * (cells[slot, HALFWAY] - score)
        if cells[slot, FORTUNE] >= RECOVERY:
            return place
        if cells[slot, FORTUNE] <= 1:
            _start_over(cells[slot], count, width)
    return stop


@Lean
def _start_over(row: Floats, count: int, width: int) -> None:
    """Nothing so far speaks for a recovery. Bet afresh, on half of the shift as it now looks."""
    marks, since = FIRST_SUM + count, FIRST_SUM + 2 * count
    spell = since + count * width
    row[FORTUNE], row[QUIET_AT] = 1.0, row[AT]
    row[FIRST_SUM:marks], row[marks:since], row[since:spell] = 0.0, row[AT], 0.0
    row[spell + width : spell + 2 * width] = 0.0

    span = max(row[AT] - row[SPELL_AT], 1.0)
    mean = row[SCORE] / span
    variance = max((mean - row[LOWEST]) * (row[HIGHEST] - mean), 0.0) / row[BOOST]
    error = math.sqrt((variance + (row[HIGHEST] - row[LOWEST]) ** 2 / span / row[BOOST]) / span)
    shift = (mean - row[HEALTHY]) * np.sign(row[LEAST])
    half = math.copysign(max(min(shift / 2, shift - DOUBT * error), abs(row[LEAST])), row[LEAST])
    row[HALFWAY] = row[HEALTHY] + half
    below, above = row[HALFWAY] - row[LOWEST], row[HIGHEST] - row[HALFWAY]
    # For a score with two values, this is the likelihood ratio of healthy to halfway.
    stake = abs(half) / (below if half > 0 else above)
    row[BET] = half / (below * above) * max(1.0, min(row[BOOST], LARGEST_BET / stake))
