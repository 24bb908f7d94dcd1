"""The watch of a die whose throws all have the same chances while it is healthy."""

import math
from typing import NamedTuple

import numpy as np

from deciban.inference.arrays import Field, Floats, Ints, as_index
from deciban.inference.compiler import compiled_methods
from deciban.inference.labels import Labels
from deciban.inference.watches.alternatives import Alternatives
from deciban.inference.watches.base import (
    DOUBT,
    LARGEST_STEP,
    LARGEST_SUM,
    Findings,
    Watch,
    WatchLoop,
    least_shift,
)
from deciban.words import counted, rate

LARGEST_BET = 0.75

# The CUSUM bets that the mean of the culprit's score is on the healthy side of `halfway`.
_OWN = (
    Field("healthy", "<f8"),  # That mean for a healthy die.
    Field("lowest", "<f8"),
    Field("highest", "<f8"),
    Field("boost", "<f8"),  # How much less the score varies than its range allows.
    Field("score", "<f8"),  # Its sum since the fault began.
    Field("bet", "<f8"),
)


@compiled_methods
class FaceSteps(NamedTuple):
    """Counts are kept of the faces that concern an alternative: its own, or all of them."""

    per_face: bool
    log_base: Floats
    log_own: Floats
    base: Floats
    own: Floats
    scores: Floats
    low: Floats
    """By alternative: where a healthy die's sum stays, for a `level` of 1."""

    def note(self, loop: WatchLoop, slot: int, face: int) -> bool:
        status = loop.status[slot]
        first, cell = self.concern(face)

        # 1. The face's own alternatives. Only here can a sum turn from falling to rising.
        for column in range(self.own.shape[1]):
            each = as_index(first + column)
            before, level = loop.sums[slot, each], self.low[each] * status["level"]
            after = (before + 1) * self.own[face, column]
            loop.sums[slot, each] = after - 1
            is_low = after * self.base[each] < level
            if is_low or before < level:
                loop.mark(slot, each, status["at"] if is_low else status["at"] - 1)
            loop.since[slot, each, cell] += not is_low

        # 2. All of them. Their total matters only when one is large.
        count, is_any_large = len(self.base), False
        for each in range(count):
            grown = min((loop.sums[slot, each] + 1) * self.base[each], LARGEST_SUM)
            loop.sums[slot, each] = grown
            is_any_large |= grown * count >= loop.threshold

        if not status["faulty"]:
            return is_any_large
        status["recovery"] *= 1 + self.settle_bet(loop, slot, face, 1)
        return True

    def note_block(self, loop: WatchLoop, slot: int, counts: Ints, weight: float) -> bool:
        status, throws = loop.status[slot], 0
        for count in counts:
            throws += count
        for each in range(len(self.base)):
            level = self.low[each] * status["level"]
            if loop.sums[slot, each] < level:
                loop.mark(slot, each, status["at"] - throws)
            log_ratio = throws * self.log_base[each] + self.count_in(loop, slot, each, counts)
            log_sum = math.log(loop.sums[slot, each] + throws) + weight * log_ratio
            loop.sums[slot, each] = math.exp(min(log_sum, math.log(LARGEST_SUM)))
            if loop.sums[slot, each] < level:
                loop.mark(slot, each, status["at"])
        if status["faulty"]:
            gained = 0.0
            for face, count in enumerate(counts):
                gained += count * math.log1p(self.settle_bet(loop, slot, face, count))
            status["recovery"] *= math.exp(min(weight * gained, LARGEST_STEP))
        return True

    def concern(self, face: int) -> tuple[int, int]:
        """The first alternative that a face concerns, and the cell in which it is counted."""
        if self.per_face:
            return face * self.own.shape[1], 0
        return 0, face

    def count_in(self, loop: WatchLoop, slot: int, alternative: int, counts: Ints) -> float:
        """Add a block to an alternative's `since`. Returns the `own` part of its log ratio."""
        first_face, column = divmod(alternative, self.own.shape[1])
        log_ratio = 0.0
        for cell in range(loop.since.shape[2]):
            face = first_face + cell
            loop.since[slot, alternative, cell] += counts[face]
            log_ratio += counts[face] * self.log_own[face, column]
        return log_ratio

    def settle_bet(self, loop: WatchLoop, slot: int, face: int, times: int) -> float:
        """Count throws of a faulty die. Returns what each wins, as a share of `recovery`."""
        status = loop.status[slot]
        first, cell = self.concern(face)
        column, score = status["culprit"] - first, 0.0
        if 0 <= column < self.own.shape[1]:
            score = self.scores[face, column]
            loop.fault[slot, cell] += times
            loop.lately[slot, cell] += times
        status["score"] += times * score
        return float(status["bet"] * (status["halfway"] - score))

    def place_bet(self, loop: WatchLoop, slot: int) -> None:
        status = loop.status[slot]
        lowest, highest, boost = status["lowest"], status["highest"], status["boost"]
        span = max(status["at"] - status["fault_at"], 1)
        mean = status["score"] / span
        variance = max((mean - lowest) * (highest - mean), 0.0) / boost
        error = math.sqrt((variance + (highest - lowest) ** 2 / span / boost) / span)

        least = status["least"]
        shift = (mean - status["healthy"]) * np.sign(least)
        half = math.copysign(max(min(shift / 2, shift - DOUBT * error), abs(least)), least)
        status["halfway"] = status["healthy"] + half

        # For a score with two values, this is the likelihood ratio of healthy to halfway.
        below, above = status["halfway"] - lowest, highest - status["halfway"]
        stake = abs(half) / (below if half > 0 else above)
        status["bet"] = half / (below * above) * max(1.0, min(boost, LARGEST_BET / stake))


class FaceWatch(Watch):
    """`is_stated` says whether the model promises the pmf `healthy`, or only supposes it."""

    def __init__(
        self, every: float, ways: Alternatives, faces: Labels, healthy: Floats, is_stated: bool
    ) -> None:
        self._ways, self._faces = ways, faces.names
        self._healthy, self._is_stated = healthy, is_stated
        self._rises = np.sign(ways.faulty - ways.healthy)
        # Of two faces that say the same, as a coin's do, name the rarer, or the one that rose.
        preference = 0.01 * self._rises - ways.healthy * ways.per_face
        super().__init__(every, preference, 1 if ways.per_face else len(faces), _OWN)

        own = ways.own.clip(-LARGEST_STEP, LARGEST_STEP)
        # A healthy die's sum stays around the throws that it takes to gain one nat against it.
        drift = healthy.sum() * ways.base + ways.totals(healthy, own)
        low = 1 / np.maximum(-drift, 1e-18)
        ratios = np.exp(ways.base), np.exp(own)
        self.kind = FaceSteps(ways.per_face, ways.base, own, *ratios, ways.scores, low)

    def change(self, record: np.void, die: np.void) -> Findings:
        culprit, began = int(record["culprit"]), int(record["fault_at"])
        earlier = (self._concerning(culprit, die["seen"]) - record["fault"]) / max(began, 1)
        found = self._found(culprit, record["fault"], int(record["at"]) - began, earlier)
        before = found["before"]
        found["message"] += f", against {rate(before)} before"
        expected = found["expected"] if self._is_stated else before
        if abs(before - expected) > expected / 8:
            found["message"] += f" and {rate(expected)} by the model"
        return found | {"before": round(before, 6), "began": began + 1}

    def _recovery(self, record: np.void, die: np.void) -> Findings:
        culprit, began = int(record["culprit"]), int(record["quiet_at"])
        earlier = (record["fault"] - record["lately"]) / max(began - record["fault_at"], 1)
        span = int(record["at"]) - began
        found = self._found(culprit, record["lately"], span, earlier, is_fault=False)
        what, before = "the face that was off" if self._ways.per_face else "it", found["before"]
        message = f"{what} looks right again: {found['message']}, against {rate(before)} before"
        return found | {"message": message, "before": round(before, 6), "began": began + 1}

    def _found(
        self, culprit: int, counts: Floats, span: int, earlier: Floats, *, is_fault: bool = True
    ) -> Findings:
        """Of the alternative's own face, or else of the one that has moved most."""
        shares, last = counts / max(span, 1), counted(span, "throw")
        if self._ways.per_face:
            face, cell, gist = culprit // self._ways.own.shape[1], 0, ""
        else:
            usual = self._healthy if self._is_stated and is_fault else earlier
            moves = (shares - usual) / np.sqrt(usual * (1 - usual) + 1e-9)
            face = cell = int((abs(moves) + 1e-6 * moves).argmax())
            gist = self._ways.gist(culprit, counts) if is_fault else ""
        name, share = self._faces[face], float(shares[cell])
        message = f"{name} came up in {rate(share)} of the last {last}"
        if gist:
            message = f"the last {last} {gist}: {name} came up in {rate(share)}"
        found = {"message": message, "face": name, "share": round(share, 6), "span": span}
        if self._is_stated:
            found["expected"] = round(float(self._healthy[face]), 6)
        if is_fault and self._ways.names:
            found["hypothesis"] = self._ways.names[culprit]
        return found | {"before": float(earlier[cell])}

    def _overshoots(self, record: np.void) -> bool:
        share = record["lately"][0] / max(record["at"] - record["quiet_at"], 1)
        beyond = (record["healthy"] - share) / (record["halfway"] - record["healthy"])
        return self._ways.per_face and bool(beyond > 1)

    def _level(self, die: np.void) -> float:
        if self._is_stated:
            return 1.0
        return self._tightness(0, die["seen"]) / self._tightness(0, self._healthy)

    def _blame(self, record: np.void, die: np.void, counts: Ints) -> int:
        ways, pmf = self._ways, self._healthy
        variances = ways.totals(pmf, ways.scores**2) - ways.totals(pmf, ways.scores) ** 2
        shifts = ways.totals(counts, ways.scores) - counts.sum() * ways.healthy
        surprises = self._rises * shifts / np.sqrt(variances.clip(1e-18))
        culprit = int((surprises * self._favour).argmax())
        record["fault"][:] = self._concerning(culprit, counts)
        return culprit

    def _size_up(self, record: np.void, die: np.void, culprit: int) -> None:
        ways, healthy = self._ways, self._ways.healthy[culprit]
        scores = np.ones(1) if ways.per_face else ways.scores[:, culprit]
        record["healthy"], record["score"] = healthy, record["fault"] @ scores
        record["lowest"], record["highest"] = 0 if ways.per_face else scores.min(), scores.max()
        record["boost"] = self._tightness(culprit, die["seen"])
        span = record["at"] - record["fault_at"]
        shift = record["score"] / span - healthy if span else 0.0
        record["least"] = least_shift(shift, ways.faulty[culprit] - healthy)

    def _tightness(self, alternative: int, counts: Ints | Floats) -> float:
        """The largest variance that a score could have at its mean, over the one that it has."""
        if self._ways.per_face:
            return 1.0
        scores = self._ways.scores[:, alternative]
        pmf = (counts + self._healthy) / (counts.sum() + 1)
        mean = pmf @ scores
        largest = (mean - scores.min()) * (scores.max() - mean)
        return float(largest / (pmf @ (scores - mean) ** 2 + 1e-300))

    def _concerning(self, alternative: int, counts: Ints) -> Ints:
        face = alternative // self._ways.own.shape[1]
        return counts[face : face + 1] if self._ways.per_face else counts
