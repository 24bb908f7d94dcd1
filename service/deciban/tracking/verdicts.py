"""A second look at a die with extras: the tests take every throw as independent and well sent.

A verdict of theirs stands only if it survives the scatter between periods, and nothing holds it.
"""

from collections.abc import Sequence

import numpy as np

from deciban.inference.arrays import NEVER, Field, Ints, fresh_state
from deciban.inference.blocks import FEWEST
from deciban.inference.driver import INCONCLUSIVE, OPEN, tally_each
from deciban.inference.models.model import Model
from deciban.inference.reports import Hold, Report
from deciban.inference.watches.alerts import has_changed
from deciban.tracking.extras import Extras, Trail
from deciban.tracking.periods import LATELY
from deciban.tracking.reporter import Reporter

MOST_UNKNOWN, MOST_UNPAIRED = 0.01, 0.25
OF_CLEARING = ("changed", "silent")
"""Under these holds a die may yet be flagged."""


class Scratch:
    """A spare record, on which the model's own test is tried with other counts."""

    def __init__(self, model: Model, fields: Sequence[Field]) -> None:
        self._state = fresh_state(fields, 2)  # One would be another type to numba.
        self._series, self._reporter = model.rule.series, Reporter(model, self._state)
        rounds = model.rounds(self._state)._replace(min_throws=0, max_throws=NEVER)
        like = np.empty(0, np.int64), np.empty((0, 0), np.int64)
        self._tally, self.record = tally_each.given(rounds, like=like), self._state[0]

    def weaken(self, die: np.void, factor: float) -> None:
        die, self._state[0] = die.copy(), self._state[1]
        self._take(self._series.weakened(self.record, die, factor))

    def suppose(self, counts: Ints, paired: Sequence[float]) -> None:
        self._state[0] = self._state[1]
        self._take(self._series.supposed(self.record, counts, paired))

    def report(self) -> Report:
        return self._reporter.report("", 0)

    def _take(self, block: Ints) -> None:
        self._tally(np.zeros(1, np.int64), block[None])


def reviewed(model: Model, die: np.void, extras: Extras, scratch: Scratch, *, is_last: bool) -> int:
    """The ending of a round that its test has ended. With `is_last`, no more periods will come."""
    ending, is_at_max = int(die["ending"]), die["throws"] >= model.max_throws
    is_last |= bool(is_at_max)
    if ending == INCONCLUSIVE:
        return ending
    if extras.scatter and extras.periods > 1:
        scratch.weaken(die, extras.weakening)
        ending = int(scratch.record["ending"])
        can_be_tested = extras.periods > FEWEST or (extras.is_series and not is_last)
        if ending and can_be_tested:
            ending *= model.rule.series.confirms(extras.scatter, ending, scratch.record)
    is_decisive = die["counts"][list(model.rule.sample.decisive)].any()
    hold = hold_on(model, die, extras)
    if (hold == "periods" and (is_last or is_decisive)) or (hold in OF_CLEARING and ending > 0):
        hold = None
    if ending and not hold:
        return ending
    return INCONCLUSIVE if is_at_max else OPEN


def hold_on(model: Model, die: np.void, extras: Extras) -> Hold | None:
    """Why an open round can have no verdict just now."""
    if extras.cumulative:
        return "totals"
    for arm, unknown in extras.unknown_by_arm.items():  # A canary's are few beside its baseline.
        known = die["seen"].reshape(-1, len(model.faces))[arm].sum()
        if unknown > MOST_UNKNOWN * (known + unknown):
            return "unknown"
    if unpaired_arm(model, die, extras) is not None:
        return "unpaired"
    if has_changed(OPEN, die["turned"]):
        return "changed"
    if extras.alone >= LATELY:
        return "silent"
    return "periods" if extras.is_series and extras.periods < FEWEST else None


def blind_spot(model: Model, die: np.void, extras: Extras) -> Hold | None:
    """Why the watch, which has found nothing, cannot vouch for a die's latest throws."""
    trail, periods = extras.trail or Trail(), extras.senders.periods
    seen = die["seen"] - np.array(trail.seen or 0)
    if extras.cumulative == "likely":
        return "totals"
    for arm, total in extras.unknown_by_arm.items():
        unknown = total - trail.unknown_by_arm.get(arm, 0)
        if unknown > MOST_UNKNOWN * (seen.reshape(-1, len(model.faces))[arm].sum() + unknown):
            return "unknown"
    if periods and periods.silent is not None:
        return "silent"
    if not (model.arms and extras.unpaired):
        return None
    unpaired = np.floor(extras.unpaired - np.array(trail.unpaired or 0)).clip(0)
    part, whole = (model.rule.series.period_of(each.tolist())[2:] for each in (unpaired, seen))
    return "unpaired" if _is_much(part, whole) else None


def unpaired_arm(model: Model, die: np.void, extras: Extras) -> int | None:
    """One of which too little has been compared. The first arm may have run for long by itself,
    and its periods show where they belong; so of that, only blocks that came out of turn matter."""
    if not extras.unpaired:
        return None
    series, before = model.rule.series, np.array(extras.before_pairs or extras.unpaired)
    if _is_much(series.period_of(extras.unpaired)[2:], series.period_of(die["seen"])[2:]):
        return 1
    unpaired, seen = (series.period_of(each - before) for each in (extras.unpaired, die["seen"]))
    return 0 if _is_much(unpaired[:2], seen[:2]) else None


def _is_much(part: list[float], whole: list[float]) -> bool:
    """Each is an arm's other faces, and its events."""
    return sum(part) > MOST_UNPAIRED * sum(whole) or part[1] > MOST_UNPAIRED * whole[1]
