"""The parts behind the page: ranking, following dice, and sending to slow browsers."""

import asyncio
import contextlib
import math

import pytest
from aiohttp import web as server
from aiohttp.test_utils import TestClient as Client
from aiohttp.test_utils import TestServer as Server

from deciban import Model
from deciban.engine.delivery import Delivery
from deciban.engine.local import LocalEngine
from deciban.present.charts import MAX_POINTS, Walk
from deciban.protocol.commands import Command, Faces, Reset
from deciban.storage.store import Store
from deciban.tracking import standings
from deciban.tracking.tracker import Tracker
from deciban.web.dashboard.board import Broadcast
from deciban.web.dashboard.trace import Trace

PRIOR, SIX = math.log(1 / 99), math.log(0.35 * 6)


@pytest.fixture
def engine(tmp_path):
    with contextlib.closing(Store(tmp_path / "state.db")) as store:
        yield LocalEngine(store, Tracker(Model.load("tub")))


async def test_dice_are_ranked_across_pages_and_models(engine, monkeypatch):
    monkeypatch.setattr(standings, "PAGE_BYTES", 1_000)
    throws = [Command(f"Six-{sixes}", Faces([6] * sixes)) for sixes in (3, 14, 1, 9, 2, 12, 5)]
    others = [
        Command("ones", Faces([1] * 4)),
        Command("coin", Faces(["H"]), model="coin"),
        Command("Six-12", Reset(forget=True)),
    ]
    await engine.submit(Delivery([*throws, *others]))

    assert await engine.queries.suspects(4) == (["Six-14", "Six-9", "coin", "Six-5"], 8)
    assert await engine.queries.suspects(9, "six-1") == (["Six-1", "Six-14"], 2)
    assert await engine.queries.suspects(1, only=standings.Attention.OPEN) == (["Six-9"], 6)
    assert await engine.queries.groups() == {
        ("tub", "loaded", 1, ""): 1,
        ("tub", "fair", -1, ""): 1,
        ("tub", "undecided", 0, ""): 5,
        ("coin", "undecided", 0, ""): 1,
    }


async def test_the_trace_has_a_point_for_each_commit_and_starts_again_after_a_reset(engine):
    trace = Trace(engine.queries)
    for command in [
        *[Command("red", Faces([6]))] * 15,
        Command("red", Reset()),
        Command("red", Faces([6, 6])),
    ]:
        trace.observe(await engine.submit(Delivery([command])))
        await trace.sample()
    first, second = trace.shown()
    assert first.log_odds == pytest.approx([PRIOR + SIX * n for n in range(15)], abs=1e-5)
    assert (first.verdict, second.round, second.throws) == ("loaded", 2, [0, 2])

    trace.observe(await engine.submit(Delivery([Command("red", Reset(forget=True))])))
    assert (trace.shown(), trace.current) == ([], None)


async def test_in_a_flood_the_trace_follows_a_few_dice_and_the_loaded_one(engine):
    trace = Trace(engine.queries)
    flood = [
        Command(str(die), Faces([6] * 14 if die == 4_000 else [1] * 4)) for die in range(5_000)
    ]
    trace.observe(await engine.submit(Delivery(flood)))
    await trace.sample()
    dice = [walk.die for walk in trace.shown()]
    assert "4000" in dice
    assert len(dice) < 12


def test_a_long_walk_stays_small_and_even():
    walk = Walk.begin("red", 1, Model.load("d6"))
    for throws in range(1, 100_001):
        walk.step(throws, throws / 2)
    assert MAX_POINTS / 3 < len(walk.throws) <= MAX_POINTS
    assert (walk.throws[0], walk.throws[-1]) == (0, 100_000)
    assert walk.log_odds == [throws / 2 for throws in walk.throws]
    assert max(b - a for a, b in zip(walk.throws, walk.throws[1:], strict=False)) < 2_000


async def test_a_stalled_browser_holds_nobody_up_and_skips_to_the_newest():
    broadcast, application = Broadcast(), server.Application()
    application.router.add_get("/", broadcast.stream)

    async def versions_until(response, last):
        seen = []
        while last not in seen:
            if (line := await response.content.readline()).startswith(b"data: "):
                seen.append(int(line[7:].partition(b",")[0]))
        return seen

    async with (
        asyncio.timeout(60),
        Client(Server(application, handler_cancellation=True)) as client,
    ):
        stalled, awake = await client.get("/"), await client.get("/")
        for version in range(1_000):
            broadcast.publish("dice", [version, "x" * 50_000])
            assert await versions_until(awake, version) == [version]
        assert len(await versions_until(stalled, 999)) < 500
        stalled.close()
        awake.close()
