"""Which of a report's figures to show: those of its verdict, of all its throws, or of late."""

import math

import msgspec
import numpy as np

from deciban.inference.intervals import average
from deciban.inference.models.model import Model
from deciban.inference.reports import Estimate, Report, Stretch
from deciban.tracking.reporter import with_shares


def current(report: Report) -> Report:
    """With the figures of all its throws in place of those of its verdict."""
    return as_of(report, report.overall) if report.overall and report.late else report


def lately(report: Report, model: Model) -> Report:
    """With the figures since the watch last turned; or if it has not, of all its throws."""
    if not (report.recent and report.recent.throws) or report.comparisons:
        return current(report)
    return with_shares(as_of(report, report.recent), model)


def as_of(report: Report, stretch: Stretch) -> Report:
    names = "throws", "counts", "log_odds", "estimate", "arms", "summary"
    fields = {name: getattr(stretch, name) for name in names}
    if report.posterior is not None:
        fields["posterior"] = (1 + math.tanh(stretch.log_odds / 2)) / 2
    return msgspec.structs.replace(report, **fields, late=0, late_counts=None)


def has_turned(report: Report) -> bool:
    return report.watch == "changed" or has_recovered(report)


def has_recovered(report: Report) -> bool:
    """Of a die that was flagged."""
    return report.code > 0 and report.now == -1


def is_contradicted(report: Report) -> bool:
    """Whether all its throws are past the other bound, although the watch has not turned."""
    if report.lower is None or report.overall is None or has_turned(report):
        return False
    log_odds = report.overall.log_odds
    return (
        log_odds >= report.upper
        if report.code < 0
        else report.code > 0 and log_odds <= report.lower
    )


def average_of(report: Report, model: Model) -> Estimate | None:
    """Over all its throws, if its faces are numbers."""
    if model.takes_numbers and not model.arms:
        return current(report).estimate
    values = model.faces.values if model.rule.sample.values is None else model.rule.sample.values
    if values is None or model.arms:
        return None
    if estimate := current(report).estimate:
        return estimate
    return average(np.array(all_counts(report)), np.array(values, float))


def all_counts(report: Report) -> list[int]:
    late = report.late_counts or {}
    return [count + late.get(face, 0) for face, count in report.counts.items()]
