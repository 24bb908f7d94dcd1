"""The flat numbers on the `metrics` topic."""

import bisect
import math
import time
from collections import deque

import msgspec

from deciban.protocol.messages import Metrics
from deciban.protocol.receipts import Totals

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, math.inf)
"""Of latency, in seconds."""


class Meter:
    def __init__(self) -> None:
        self.latest = Metrics()
        self.by_bucket, self.waited = [0] * len(BUCKETS), 0.0
        self._started = time.monotonic()
        self._read_at: float | None = None
        self._latencies: deque[float] = deque(maxlen=1_000)

    def decided(self, arrived: float) -> None:
        self._latencies.append(latency := time.monotonic() - arrived)
        self.by_bucket[bisect.bisect_left(BUCKETS, latency)] += 1
        self.waited += latency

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
