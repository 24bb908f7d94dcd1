"""Turns the record of a die of numbers into reports and alerts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from deciban.inference.arrays import rounded_one
from deciban.inference.definition import SIGNS
from deciban.inference.driver import OPEN
from deciban.inference.models.model import Model
from deciban.inference.numbers import figures, state
from deciban.inference.numbers.figures import OF_DIFFERENCE, OF_RATIO, estimate_at, precise
from deciban.inference.reports import Estimate, Report, Stretch
from deciban.inference.rules.number_words import change_in
from deciban.inference.watches.alerts import has_changed
from deciban.inference.watches.base import Findings
from deciban.tracking.extras import Extras
from deciban.tracking.periods import LATELY
from deciban.tracking.reporter import blank_report, watch_of

Figures = Sequence[float]
_BLIND_SPOTS = ("wild", "stuck", "silent", "totals")
"""Under these holds a cleared die is not known to be right now."""


class NumberReporter:
    def __init__(self, model: Model) -> None:
        rule = model.number_rule
        self._model, self._rule, self._question = model, rule, rule.question
        self._arms = list(rule.question.arms)
        self._levels = {f"{p:g}": rule.levels.index(p) for p in rule.question.quantiles}
        self._design = rule.design(model.watch)

    def report(self, name: str, die: np.void, standing: Figures, extras: Extras | None) -> Report:
        model, ending, throws = self._model, int(die["ending"]), int(die["throws"])
        summary = self._summary(standing)
        unpaired = dict(zip(self._arms, die["unpaired"].tolist(), strict=False))
        waiting = extras and extras.senders.periods
        cleared = standing[figures.CLEARED]
        return replace(
            blank_report(model, ending),
            die=name,
            round=int(die["round"]),
            throws=throws,
            late=int(die["total"]) - throws,
            log_odds=rounded_one(standing[figures.LOG_ODDS]),
            cleared=rounded_one(min(cleared, 0.99) if ending == OPEN else cleared),
            watch=watch_of(model, ending, has_changed(ending, die["turned"])),
            estimate=self._estimate(standing, summary),
            summary=summary,
            found_in=self._found_in(standing) if ending > 0 and self._levels else None,
            waived=figures.WAIVERS[int(standing[figures.WAIVED])] if ending else None,
            periods=(extras and extras.periods) or None,
            waiting=(waiting and waiting.throws) or None,
            silent=self._silent(extras),
            unpaired=unpaired if any(unpaired.values()) else None,
            held=self._hold(standing, extras) if ending == OPEN else None,
        )

    def _found_in(self, standing: Figures) -> str:
        """A few far slower values also move the mean of the logs, which is the bulk's test."""
        levels, place = self._rule.levels, self._rule.place_of(int(standing[figures.MEASURE]))
        by_arm = np.reshape(standing[figures.ARMS :], (2, -1))[:, figures.LEVELS :]
        if place != "bulk" or not (by_arm > 0).all():
            return place
        shifts, least = abs(np.log(by_arm[1] / by_arm[0])), np.log1p(self._question.tolerance)
        middle, most = shifts[levels.index(0.5)], shifts.max()
        is_in_the_tail = most > 2 * least and middle < max(least / 2, most / 10)
        return f"p{100 * levels[shifts.argmax()]:g}" if is_in_the_tail else place

    def now(
        self,
        report: Report,
        die: np.void,
        overall: Figures,
        recent: Figures | None,
        extras: Extras | None,
    ) -> dict[str, Any]:
        """What a detailed report adds."""
        now, stretch = report.code, self._stretch(overall, int(die["total"]))
        if die["turned"]:
            now = 1 if report.watch == "changed" else -abs(now)
        fields: dict[str, Any] = {"now": now, "overall": stretch, "summary": stretch.summary}
        hold = "silent" if report.silent else self._hold(overall, extras)
        if now == -1 and hold in _BLIND_SPOTS and (hold != "totals" or _is_cumulative(extras)):
            fields |= {"now": 0, "held": hold}
        elif now == -1 and not die["turned"] and self._is_beyond(stretch.estimate):
            fields |= {"now": 0, "held": "changed"}
        if recent:
            fields["recent"] = self._stretch(recent, int(die["total"] - die["turns"][-1]))
        sign = self._design.signs[die["culprit"]]
        has_flipped = now == 1 and (report.verdict == "lower") != (sign < 0)
        if report.watch == "changed" or has_flipped:
            fields["change"] = self.turn(die)["message"]
        return fields

    def turn(self, die: np.void) -> Findings:
        """The watch's last word."""
        fault, culprit, design = die["fault"], int(die["culprit"]), self._design
        span, (excess, _, first, second) = int(fault[state.SPAN]), fault[2:] / fault[state.HEFT]
        sign, measure = design.signs[culprit], design.measure_of[culprit]
        message = change_in(self._question, span, sign * excess, (first, second))
        if not die["faulty"]:
            message = f"it looks right again: {message}"
        elif measure >= state.SHARES:
            way, tolerance = "higher" if sign > 0 else "lower", 100 * self._question.tolerance
            place = self._rule.place_of(measure)
            message = f"{place} is over {tolerance:g}% {way} in {self._arms[1]}, and {message}"
        return {
            "kind": "changed" if die["faulty"] else "recovered",
            "message": message,
            "span": span,
            "began": max(1, int(die["total"]) - span + 1),
            "arm": self._arms[1] if self._arms else None,
        }

    def stuck(self, die: np.void) -> Findings:
        arm = int(die["runs"].argmax())
        value, span = self._question.amount(die["last"][arm]), int(die["runs"][arm])
        message = f"{value} came {span:,} times running{self._where(arm)}"
        return {"kind": "stuck", "message": message, "span": span, "arm": self._name(arm)}

    def wild(self, die: np.void) -> Findings:
        value, _, arm = die["kept_values"][0]
        message = (
            f"{self._question.amount(value)}{self._where(int(arm))} is over 1,000 standard "
            "deviations from the rest, and is set aside. It counts if it proves to be real"
        )
        return {"kind": "wild", "message": message, "arm": self._name(int(arm))}

    def _is_beyond(self, estimate: Estimate | None) -> bool:
        """Whether the mean of all its values is surely outside the tolerance."""
        question = self._question
        if estimate is None or question.quantiles:
            return False
        off = {1: estimate.low - question.healthy, -1: question.healthy - estimate.high}
        return any(off[sign] > question.tolerance for sign in SIGNS[question.side])

    def _stretch(self, found: Figures, throws: int) -> Stretch:
        summary = self._summary(found)
        return Stretch(
            throws=throws,
            counts={},
            log_odds=rounded_one(found[figures.LOG_ODDS]),
            estimate=self._estimate(found, summary),
            lift=estimate_at(found, OF_RATIO, -1.0) if self._question.is_relative else None,
            difference=estimate_at(found, OF_DIFFERENCE) if self._arms else None,
            summary=summary,
        )

    def _estimate(self, found: Figures, summary: dict[str, Any]) -> Estimate | None:
        if self._arms:
            return estimate_at(found, OF_RATIO if self._question.is_relative else OF_DIFFERENCE)
        closed = estimate_at(found, OF_DIFFERENCE, self._question.target)
        if closed is None:
            return None
        mean = precise(summary["mean"])  # That has the open block too.
        return Estimate(mean, min(closed.low, mean), max(closed.high, mean))

    def _summary(self, found: Figures) -> dict[str, Any]:
        if not self._arms:
            return figures.summary_of(found, 0, self._levels)
        return {
            name: figures.summary_of(found, arm, self._levels)
            for arm, name in enumerate(self._arms)
        }

    def _hold(self, found: Figures, extras: Extras | None) -> Any:
        if extras and extras.cumulative:
            return "totals"
        return figures.REASONS[int(found[figures.HOLD])]

    def _silent(self, extras: Extras | None) -> str | None:
        if not (extras and self._arms):
            return None
        periods, times = extras.senders.periods, extras.senders.times
        if periods and periods.silent is not None:
            return self._arms[periods.silent]
        behind = min(times, key=times.__getitem__, default=0)
        lag = max(times.values()) - times[behind] if times else 0
        return self._arms[behind] if lag > LATELY * (self._model.period or 0) else None

    def _name(self, arm: int) -> str | None:
        return self._arms[arm] if self._arms else None

    def _where(self, arm: int) -> str:
        return f" in {self._arms[arm]}" if self._arms else ""


def _is_cumulative(extras: Extras | None) -> bool:
    return extras is not None and extras.cumulative == "likely"
