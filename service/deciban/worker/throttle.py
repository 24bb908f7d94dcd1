"""A token bucket, so that a flood of input cannot become a flood of output."""

import time


class Throttle:
    def __init__(self, per_second: float, burst: int) -> None:
        self._rate, self._burst = per_second, burst
        self._tokens, self._then = float(burst), time.monotonic()
        self._held_back = 0

    def admit(self) -> int | None:
        """None if this one must be dropped; otherwise how many were dropped since the last."""
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._then) * self._rate)
        self._then = now
        if self._tokens < 1:
            self._held_back += 1
            return None
        self._tokens -= 1
        held_back, self._held_back = self._held_back, 0
        return held_back
