from collections import Counter

import pytest

from deciban.worker.redelivery import Redeliveries
from deciban.worker.service import Worker
from tests.faults.simulation import simulate
from tests.faults.world import FAULTS


@pytest.mark.parametrize("first", [0, 100, 200])
def test_every_throw_counts_once_through_every_fault(first):
    faults = sum((simulate(seed) for seed in range(first, first + 100)), Counter())
    assert set(faults) == set(FAULTS)


def test_acknowledging_before_the_commit_turns_it_red():
    class Hasty(Worker):
        async def _consume(self, link, fence):
            while True:
                messages = await link.take()
                delivery = self.intake.read(self.engine.sift(messages))
                link.acknowledge(messages)
                await self._speaker.respond(link, delivery, await self.engine.commit(delivery))

    with pytest.raises(AssertionError, match=r"seed \d+ fails.*was lost"):
        for seed in range(50):
            simulate(seed, Hasty)


def test_forgetting_the_committed_packets_turns_it_red(monkeypatch):
    monkeypatch.setattr("deciban.worker.local.Redeliveries", lambda *_: Redeliveries())
    with pytest.raises(AssertionError, match=r"seed \d+ fails"):
        for seed in range(50):
            simulate(seed)
