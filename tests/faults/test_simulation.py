from collections import Counter

import pytest
from msgspec.structs import replace

from deciban.sources.mqtt.markers import Markers
from deciban.sources.mqtt.redelivery import Redeliveries
from deciban.tracking.runs import Sorter
from deciban.tracking.sources import wanted_apart
from deciban.worker.service import Worker
from tests.faults.broker import HABITS
from tests.faults.simulation import simulate
from tests.faults.world import FAULTS
from tests.programs import long


@pytest.mark.parametrize("first", [0, *map(long, [60, 120])])
def test_every_throw_counts_once_through_every_fault(first):
    faults = sum((simulate(seed) for seed in range(first, first + 60)), Counter())
    assert set(faults) == {*FAULTS, *HABITS}


def test_a_replay_that_is_partly_known_leaves_missing_true():
    assert simulate(672)["replay"]


def assert_red(reason, worker_class=Worker):
    with pytest.raises(AssertionError, match=rf"seed \d+ fails.*{reason}"):
        for seed in range(100):
            simulate(seed, worker_class)


def test_acknowledging_before_the_commit_turns_it_red():
    class Hasty(Worker):
        async def _consume(self, inlet):
            while True:
                messages = await inlet.link.take()
                packets = inlet.number(messages)
                delivery = self.intake.read(messages)
                delivery.packets = packets
                await inlet.acknowledge(messages)
                await self._tell(delivery, await self.engine.submit(delivery))

    assert_red("was lost", Hasty)


def test_forgetting_the_committed_packets_turns_it_red(monkeypatch):
    async def none(_):
        return []

    monkeypatch.setattr("deciban.engine.local.LocalEngine.packets", none)
    assert_red("")


def test_overlooking_missing_markers_turns_it_red(monkeypatch):
    monkeypatch.setattr(Markers, "missing", [])
    assert_red("a loss was silent")


def test_trusting_a_broker_that_renumbers_turns_it_red(monkeypatch):
    monkeypatch.setattr(Redeliveries, "_is_doubtful", lambda *_: False)
    assert_red("twice in silence")


def test_overlooking_the_first_sender_of_a_replayed_throw_turns_it_red(monkeypatch):
    def without_origins(commands, crowded):
        own = [replace(each, origin=None) for each in commands]
        return wanted_apart(own, crowded)

    monkeypatch.setattr("deciban.engine.partition.wanted_apart", without_origins)
    assert_red("")


def test_taking_a_new_run_for_a_repeat_turns_it_red(monkeypatch):
    monkeypatch.setattr(Sorter, "_differs_from_first", lambda _: False)
    assert_red("")
