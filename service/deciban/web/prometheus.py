"""`/metrics`, labelled by model, verdict, code and alert kind. Never by die: there are too many."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, get_args

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from deciban.errors import ServiceError
from deciban.inference.driver import OPEN, REJECT, code_of
from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Kind, Report
from deciban.protocol.messages import Totals
from deciban.tracking.outcome import Outcome
from deciban.tracking.standings import Group
from deciban.worker.answers import VERSION
from deciban.worker.core import BUCKETS, Core

_BY_VERDICT = "model", "verdict", "code"
_TOTALS = {
    "throws": ("throws", "Valid throws, each counted once, late ones included."),
    "late": ("late_throws", "Throws that came after their round's decision."),
    "duplicates": ("duplicate_throws", "Throws dropped because their number had been seen."),
    "invalid": ("invalid_throws", "Throws and messages that were refused."),
    "qos0": ("qos0_throws", "Throws that came at QoS 0, which MQTT may drop."),
    "skipped": ("skipped_messages", "Messages of devices that no input matched."),
    "losses": ("losses", "Times that throws may have been dropped."),
    "uncertain": ("uncertain_throws", "Throws that may have counted twice."),
}


@dataclass
class _Collected(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


class Exporter:
    def __init__(self, worker: Core) -> None:
        self._worker = worker
        self._process = ProcessCollector(registry=None)
        self._decisions: Counter[tuple[str, str, int]] = Counter()
        self._alerts: Counter[tuple[str, str]] = Counter()
        self._scraping = asyncio.Lock()
        worker.observers.append(self._observe)

    async def scrape(self) -> bytes:
        queries = self._worker.engine.queries
        for model in queries.catalogue.served:
            self._start_at_zero(model)
        totals, _, undecided = await queries.census()
        stored = list(self._totals(totals))
        # Dice that are out of reach must not hide the gauge that says so.
        with contextlib.suppress(ServiceError, TimeoutError):
            async with asyncio.timeout(5), self._scraping:
                stored += self._dice(undecided, await queries.groups())
        return generate_latest(_Collected([*self._own(), *stored, *self._process.collect()]))

    def _observe(self, outcome: Outcome) -> None:
        for event in outcome.events:
            if isinstance(event, Report):
                self._decisions[event.model, event.verdict, event.code] += 1
            elif isinstance(event, Alert):
                self._alerts[event.model, event.kind] += 1

    def _start_at_zero(self, model: Model) -> None:
        """Prometheus sees no increase in a series that is born at 1."""
        for ending in (OPEN, REJECT, *range(1, len(model.verdicts.names))):
            self._decisions[model.name, model.verdicts.verdict(ending), code_of(ending)] += 0
        self._alerts.update({(model.name, kind): 0 for kind in get_args(Kind)})

    def _own(self) -> Iterator[Metric]:
        info = GaugeMetricFamily("deciban_build_info", "The version.", labels=["version"])
        info.add_metric([VERSION], 1)
        yield info
        meaning = "1 while the worker is taking throws, and no part of it is stalled."
        yield GaugeMetricFamily("deciban_ready", meaning, self._worker.is_ready)
        meaning = "Parts that have work, and get no further with it."
        yield GaugeMetricFamily("deciban_stalls", meaning, len(self._worker.stalls.causes))
        decisions = CounterMetricFamily("deciban_decisions", "Since the start.", labels=_BY_VERDICT)
        yield _filled(decisions, self._decisions)
        alerts = CounterMetricFamily("deciban_alerts", "Since the start.", labels=["model", "kind"])
        yield _filled(alerts, self._alerts)
        meaning = "Pulls that cannot be read, or match nothing."
        yield GaugeMetricFamily("deciban_failing_pulls", meaning, self._worker.puller.failing)
        notifier, meter = self._worker.notifier, self._worker.meter
        meaning = "Webhooks whose last request failed."
        yield GaugeMetricFamily("deciban_failing_webhooks", meaning, len(notifier.failing))
        meaning = "Events that were set aside, because a webhook would not take them."
        yield CounterMetricFamily("deciban_refused_webhook_events", meaning, notifier.set_aside)
        yield HistogramMetricFamily(
            "deciban_decision_latency_seconds",
            "From a deciding throw's arrival to its commit.",
            list(zip(map(floatToGoString, BUCKETS), accumulate(meter.by_bucket), strict=True)),
            meter.waited,
        )
        latest = self._worker.meter.latest
        for percent, milliseconds in ((50, latest.latency_p50_ms), (99, latest.latency_p99_ms)):
            yield GaugeMetricFamily(
                f"deciban_decision_latency_p{percent}_seconds",
                "From a deciding throw's arrival to its commit, over the last 1,000 such commits.",
                milliseconds / 1000,
            )

    def _totals(self, totals: Totals) -> Iterator[Metric]:
        for field, (name, meaning) in _TOTALS.items():
            yield CounterMetricFamily(f"deciban_{name}", meaning, getattr(totals, field))
        yield GaugeMetricFamily(
            "deciban_missing_throws",
            "Gaps in the numbers of throws. They may fill.",
            totals.missing,
        )

    def _dice(self, undecided: int, groups: Counter[Group]) -> Iterator[Metric]:
        yield GaugeMetricFamily("deciban_open_rounds", "Dice that need more throws.", undecided)
        catalogue = self._worker.engine.queries.catalogue
        for in_use in filter(None, map(catalogue.find, {each.model for each in groups})):
            self._start_at_zero(in_use)
        dice = Counter(dict.fromkeys(self._decisions, 0))
        changed = Counter({(model,): 0 for model, *_ in (*dice, *groups)})
        for (model, verdict, code, concern), count in groups.items():
            if concern == "past":
                continue
            self._decisions[model, verdict, code] += 0
            dice[model, verdict, code] += count
            changed[model,] += count * (concern == "changed")
        yield _filled(GaugeMetricFamily("deciban_dice", "As they stand.", labels=_BY_VERDICT), dice)
        meaning = "Dice whose watch says `changed`."
        yield _filled(GaugeMetricFamily("deciban_changed_dice", meaning, labels=["model"]), changed)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, counts: Counter[Any]) -> Metric:
    for labels, count in sorted(counts.items()):
        family.add_metric(list(map(str, labels)), count)
    return family
