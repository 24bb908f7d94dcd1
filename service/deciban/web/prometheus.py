"""`/metrics`, labelled by model, verdict and alert kind. Never by die: there are too many."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from deciban.errors import ServiceError
from deciban.inference.reports import Alert, Report
from deciban.inference.rules.alerts import KINDS
from deciban.protocol.receipts import Totals
from deciban.tracking.outcome import Outcome
from deciban.worker.answers import VERSION
from deciban.worker.service import Worker

Counts = Mapping[tuple[str, str], int]

_TOTALS = {
    "throws": ("throws", "Valid throws, each counted once, late ones included."),
    "late": ("late_throws", "Throws that came after their round's decision."),
    "duplicates": ("duplicate_throws", "Throws dropped because their number had been seen."),
    "invalid": ("invalid_throws", "Throws and messages that were refused."),
    "qos0": ("qos0_throws", "Throws that came at QoS 0, which MQTT may drop."),
    "skipped": ("skipped_messages", "Messages of devices that no input matched."),
    "losses": ("losses", "Times that the broker may have dropped throws."),
    "uncertain": ("uncertain_throws", "Throws that may have counted twice."),
}


@dataclass
class _Collected(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


class Exporter:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._process = ProcessCollector(registry=None)
        self._decisions: Counter[tuple[str, str]] = Counter()
        self._alerts: Counter[tuple[str, str]] = Counter()
        self._scraping = asyncio.Lock()
        self._start_at_zero(
            (model.name, verdict)
            for model in worker.engine.queries.catalogue.served
            for verdict in (*model.rule.verdicts, "undecided")
        )
        worker.observers.append(self._observe)

    async def scrape(self) -> bytes:
        stored: list[Metric] = []
        # An engine that is out of reach must not hide the gauge that says so.
        with contextlib.suppress(ServiceError, TimeoutError):
            async with asyncio.timeout(5), self._scraping:
                totals, _, undecided = await self._worker.engine.queries.census()
                verdicts = await self._worker.engine.queries.verdicts()
                self._start_at_zero(verdicts)
                stored += self._stored(totals, undecided, verdicts)
        return generate_latest(_Collected([*self._own(), *stored, *self._process.collect()]))

    def _observe(self, outcome: Outcome) -> None:
        for event in outcome.events:
            if isinstance(event, Report):
                self._decisions[event.model, event.verdict] += 1
            elif isinstance(event, Alert):
                self._alerts[event.model, event.kind] += 1

    def _start_at_zero(self, verdicts: Iterable[tuple[str, str]]) -> None:
        """Prometheus sees no increase in a series that is born at 1."""
        for model, verdict in verdicts:
            self._decisions[model, verdict] += 0
            self._alerts.update({(model, kind): 0 for kind in KINDS})

    def _own(self) -> Iterator[Metric]:
        info = GaugeMetricFamily("deciban_build_info", "The version.", labels=["version"])
        info.add_metric([VERSION], 1)
        yield info
        online = self._worker.online.is_set()
        yield GaugeMetricFamily("deciban_ready", "1 while the worker is taking throws.", online)
        yield _by_model(
            CounterMetricFamily,
            "decisions",
            "Decisions since the start.",
            "verdict",
            self._decisions,
        )
        yield _by_model(
            CounterMetricFamily, "alerts", "Alerts since the start.", "kind", self._alerts
        )
        latest = self._worker.meter.latest
        for percent, milliseconds in ((50, latest.latency_p50_ms), (99, latest.latency_p99_ms)):
            yield GaugeMetricFamily(
                f"deciban_decision_latency_p{percent}_seconds",
                "From a deciding throw's arrival to its commit, over the last 1,000 such commits.",
                milliseconds / 1000,
            )

    def _stored(self, totals: Totals, undecided: int, verdicts: Counts) -> Iterator[Metric]:
        for field, (name, meaning) in _TOTALS.items():
            yield CounterMetricFamily(f"deciban_{name}", meaning, getattr(totals, field))
        yield GaugeMetricFamily(
            "deciban_missing_throws",
            "Gaps in the numbers of throws. They may fill.",
            totals.missing,
        )
        yield GaugeMetricFamily("deciban_open_rounds", "Dice that need more throws.", undecided)
        dice = {labels: verdicts.get(labels, 0) for labels in self._decisions}
        yield _by_model(GaugeMetricFamily, "dice", "Dice, as they stand now.", "verdict", dice)


def _by_model(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    label: str,
    counts: Counts,
) -> Metric:
    family = kind(f"deciban_{name}", meaning, labels=["model", label])
    for labels, count in sorted(counts.items()):
        family.add_metric(labels, count)
    return family
