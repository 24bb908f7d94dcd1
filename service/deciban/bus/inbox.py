"""The messages that have been read from a connection, and wait to be taken in batches."""

import time
from collections import deque

from deciban.bus.codec import Message

BATCH_MESSAGES = 1_000
BATCH_BYTES = 2 * 2**20


class Inbox:
    def __init__(self) -> None:
        self.arrived = 0.0
        """When the first message of the last batch came in, by `time.monotonic`."""
        self._messages: list[Message] = []
        self._bytes = self._taken = 0
        self._reads: deque[tuple[int, float]] = deque()  # The messages so far, and the time.

    def __len__(self) -> int:
        return len(self._messages)

    @property
    def full(self) -> bool:
        return len(self._messages) >= 2 * BATCH_MESSAGES or self._bytes >= 2 * BATCH_BYTES

    def add(self, messages: list[Message]) -> None:
        self._messages += messages
        self._reads.append((self._taken + len(self._messages), time.monotonic()))
        self._bytes += sum([len(message.payload) for message in messages])

    def batch(self) -> list[Message]:
        messages = self._messages[:BATCH_MESSAGES]
        size = 0
        for count, message in enumerate(messages, 1):
            size += len(message.payload)
            if size >= BATCH_BYTES:
                del messages[count:]
                break
        del self._messages[: len(messages)]
        self._bytes -= size
        self._taken += len(messages)
        self.arrived = self._reads[0][1]
        while self._reads and self._reads[0][0] <= self._taken:
            self._reads.popleft()
        return messages
