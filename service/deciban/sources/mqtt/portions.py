"""How much of a backlog goes into one commit.

A commit waits for the disk, so large ones are faster. But a question waits for the commit, and
some messages take ten times as long as others. So the size follows what the last one cost.
"""

import asyncio
import time

from deciban.bus.inbox import BATCH_MESSAGES

WORK = 0.05
"""Seconds of the processor's time. A slow disk is no reason for smaller commits."""
FEWEST = 100
TURNS = 8
"""Of the event loop: enough for a question to come in and be answered."""


class Portions:
    def __init__(self) -> None:
        self.size = 2 * FEWEST
        self._began = 0.0

    def begin(self) -> None:
        self._began = time.process_time()

    async def end(self, messages: int) -> None:
        if messages < FEWEST:
            return
        took = max(time.process_time() - self._began, 0.001)
        self.size = min(max(FEWEST, int(messages * WORK / took)), BATCH_MESSAGES)
        for _ in range(TURNS):
            await asyncio.sleep(0)
