"""How fast to publish on a broker that has a limit on that, and does not say what it is."""

import math

FIRST_RATE = 80.0
"""A second. AWS IoT Core allows a connection 100."""
SLOWEST = 1.0


class Pace:
    """No limit until the broker pushes back. Then a token bucket, which feels its way up again."""

    def __init__(self) -> None:
        self.rate = math.inf
        self._tokens = self._filled_at = 0.0
        self._slowed_at = -math.inf

    def wait(self, now: float) -> float:
        """The seconds until the next message may go."""
        if self.rate == math.inf:
            return 0.0
        burst = max(1.0, self.rate / 10)
        self._tokens = min(burst, self._tokens + (now - self._filled_at) * self.rate)
        self._filled_at = now
        return max(0.0, (1 - self._tokens) / self.rate)

    def spend(self) -> None:
        self._tokens -= 1

    def speed_up(self) -> None:
        """A message that had to wait has gone. That is worth 2% a second, or 20% when slow."""
        self.rate += 0.2 if self.rate < FIRST_RATE else 0.02

    def slow_down(self, sent_at: float, now: float) -> None:
        """A message was one too many. Others of the same burst tell nothing new."""
        if sent_at > self._slowed_at:
            self.rate = FIRST_RATE if self.rate == math.inf else max(SLOWEST, 0.7 * self.rate)
            # A second's rest, for the broker's own count to run out.
            self._tokens, self._filled_at, self._slowed_at = -self.rate, now, now

    def lift(self) -> None:
        """The broker was only slow."""
        self.rate = math.inf
