"""The flat numbers on the `metrics` topic."""

import time
from collections import deque

import msgspec

from deciban.protocol.messages import Metrics
from deciban.protocol.receipts import Totals


class Meter:
    def __init__(self) -> None:
        self.latest = Metrics()
        self._started = time.monotonic()
        self._read_at: float | None = None
        self._latencies: deque[float] = deque(maxlen=1_000)

    def decided(self, arrived: float) -> None:
        self._latencies.append(time.monotonic() - arrived)

    def read(self, totals: Totals, dice: int, undecided: int) -> Metrics:
        now, latencies = time.monotonic(), sorted(self._latencies) or [0.0]
        thrown = totals.throws - self.latest.throws
        rate = 0.0 if self._read_at is None else thrown / max(now - self._read_at, 1e-3)
        self._read_at = now
        self.latest = Metrics(
            **msgspec.structs.asdict(totals),
            dice=dice,
            open=undecided,
            throws_per_second=round(rate, 1),
            latency_p50_ms=round(1000 * latencies[len(latencies) // 2], 3),
            latency_p99_ms=round(1000 * latencies[len(latencies) * 99 // 100], 3),
            uptime_seconds=round(now - self._started, 1),
        )
        return self.latest
