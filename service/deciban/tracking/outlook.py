"""Adds to a die's report what its extras say, and what is true of it now."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from deciban.inference.arrays import Ints, rounded_one
from deciban.inference.driver import OPEN
from deciban.inference.models.model import Model
from deciban.inference.reports import Report, Stretch
from deciban.inference.rules.series import divided
from deciban.inference.watches.alerts import has_changed
from deciban.tracking.extras import Extras
from deciban.tracking.reporter import by_arm, by_face, shares_of
from deciban.tracking.verdicts import Scratch, blind_spot, hold_on

_NO_EXTRAS = Extras()
_DIAGNOSIS = ("posteriors", "map", "readings", "action", "expected_utility", "utilities")


class Outlook:
    def __init__(self, model: Model, scratch: Scratch) -> None:
        self._model, self._series, self._scratch = model, model.rule.series, scratch

    def amended(self, report: Report, die: np.void, extras: Extras) -> Report:
        model, periods, is_open = self._model, extras.senders.periods, die["ending"] == OPEN
        unpaired = by_arm(model, extras.unpaired).items() if extras.unpaired else ()
        silent = periods.silent if periods else None
        names = model.arms.names if model.arms else list(report.counts)
        report = replace(
            report,
            periods=extras.periods if extras.periods > 1 or extras.is_series else None,
            scatter=rounded_one(extras.scatter.value)
            if extras.scatter and extras.periods > 1
            else None,
            waiting=(periods and periods.throws) or None,
            silent=None if silent is None else names[silent],
            unpaired={arm: sum(counts.values()) for arm, counts in unpaired} or None,
            unknown=dict(extras.unknown) or None,
            held=hold_on(model, die, extras) if is_open else None,
        )
        if extras.weakening > 1:
            self._scratch.weaken(die, extras.weakening)
            report = self._weakened(report)
        if is_open and report.cleared:
            report = replace(report, cleared=min(report.cleared, 0.99))
        return (
            replace(report, watch="changed")
            if has_changed(die["ending"], die["turned"])
            else report
        )

    def overall(
        self, report: Report, die: np.void, extras: Extras | None, watch: np.void | None
    ) -> Stretch:
        if not report.late:
            return self._stretch(report)
        extras = extras or _NO_EXTRAS
        paired, readings = self._paired(die, extras, watch), self._readings(die, extras)
        return self._of(die["seen"].copy(), paired, _factor(extras), extras.unpaired, readings)

    def detailed(
        self, report: Report, die: np.void, extras: Extras | None, watch: np.void | None = None
    ) -> Report:
        report = self.amended(report, die, extras) if extras else report
        now, overall = report.code, self.overall(report, die, extras, watch)
        if die["turned"]:
            now = 1 if has_changed(die["ending"], die["turned"]) else -abs(now)
        fields: dict[str, Any] = {"now": now, "overall": overall}
        if now == -1 and extras and (held := blind_spot(self._model, die, extras)):
            fields |= {"now": 0, "held": held}
        extras, seen = extras or _NO_EXTRAS, die["seen"]
        factor = _factor(extras)
        if extras.seen_at_turn:
            paired = self._paired(die, extras, watch)
            since = [max(0, a - b) for a, b in zip(paired, extras.paired_at_turn, strict=False)]
            fields["recent"] = self._of(seen - extras.seen_at_turn, since, factor)
        if extras.alerts:
            alerts = sorted([*extras.alerts, *(report.alerts or ())], key=lambda each: each.throw)
            fields["alerts"] = alerts
        if factor > 1:
            [wide] = shares_of(self._model, by_face(self._model, divided(seen, factor))[None])
            shares = (report.shares or {}).items()
            fields["shares"] = {face: replace(wide[face], share=s.share) for face, s in shares}
        if report.posteriors and (report.late or extras.readings):
            fields |= self._diagnosis(die, extras)
        return replace(report, **fields)

    def _of(
        self,
        counts: Ints,
        paired: Sequence[float],
        factor: float,
        unpaired: Sequence[int] = (),
        readings: Ints | None = None,
    ) -> Stretch:
        model, compared = self._model, counts - (unpaired or 0)
        self._scratch.suppose(self._with_readings(compared, readings), paired)
        report = self._scratch.report()
        if factor > 1:
            self._scratch.weaken(self._scratch.record, factor)
            report = self._weakened(report)
        if model.arms:
            report = replace(report, arms=by_arm(model, compared.tolist()), scatter=factor)
        return replace(
            self._stretch(report),
            throws=int(counts.sum()),
            counts=dict(zip(model.faces.names, by_face(model, counts).tolist(), strict=True)),
            arms=by_arm(model, counts.tolist()) if model.arms else None,
        )

    def _paired(self, die: np.void, extras: Extras, watch: np.void | None) -> list[float]:
        return extras.paired or self._series.paired(die, watch)

    def _stretch(self, report: Report) -> Stretch:
        return Stretch(
            throws=report.throws,
            counts=report.counts,
            log_odds=report.log_odds,
            estimate=report.estimate,
            arms=report.arms,
            **self._series.differences(report),
        )

    def _weakened(self, report: Report) -> Report:
        """With the evidence of the spare record. Fewer counts would round an average."""
        weak, estimate = self._scratch.report(), report.estimate
        if estimate and weak.estimate:
            estimate = replace(weak.estimate, value=estimate.value)
        return replace(report, log_odds=weak.log_odds, cleared=weak.cleared, estimate=estimate)

    def _diagnosis(self, die: np.void, extras: Extras) -> dict[str, Any]:
        """From all the throws and readings; or, if it has turned, from the start of that turn."""
        counts = die["seen"] - (extras.seen_before_turn or 0)
        self._scratch.suppose(self._with_readings(counts, self._readings(die, extras)), [])
        report = self._scratch.report()
        return {name: getattr(report, name) for name in _DIAGNOSIS}

    def _readings(self, die: np.void, extras: Extras) -> Ints:
        own = die["counts"][len(die["seen"]) :] * (not extras.seen_at_turn)
        readings: Ints = own + (extras.readings or 0)
        return readings

    def _with_readings(self, counts: Ints, readings: Ints | None) -> Ints:
        more = self._model.rule.sample.width - len(counts)
        return np.append(counts, np.zeros(more, np.int64) if readings is None else readings)


def _factor(extras: Extras) -> float:
    return extras.scatter.weakening if extras.scatter else 1.0
