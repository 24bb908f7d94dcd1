"""A Producer in a plain rig: one that blocks, raises, restarts, or has a bad die."""

import asyncio
import subprocess
import sys

import pytest

from deciban import InputError, Model, Producer, ServiceError
from tests.programs import ROOT

LINE = ROOT / "examples" / "models" / "production_line.toml"
RIG = """
import asyncio, os, sys, time
from deciban import Producer

async def main():
    async with Producer(sys.argv[1]) as rig:
        for _ in range(200):
            await rig.throw("red", 3)
            time.sleep(0.001)
        {ending}

asyncio.run(main())
"""


async def test_a_rig_of_five_lines_gets_its_answer(broker, serve):
    serve()
    async with Producer(broker.url, Model.load("tub")) as rig:
        for face in [6] * 14:
            await rig.throw("red", face)
        with pytest.raises(InputError, match="not a face"):
            await rig.throw("red", 7)
        with pytest.raises(InputError, match="use `tally`"):
            await rig.throw("red", {1: 50, 6: 200})
        progress = await rig.confirmed("red")
    assert (progress.seq, progress.decision) == (14, "accept")


@pytest.mark.parametrize("ending", ["raise OSError('unplugged')", "os._exit(1)"])
def test_a_rig_that_blocks_and_then_dies_loses_no_throw(mosquitto, serve, bus, ending):
    serve()
    command = [sys.executable, "-c", RIG.format(ending=ending), mosquitto.url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "no receipt" in done.stderr) == (1, False)
    bus.metrics(throws=200)


async def test_a_rig_that_blocks_still_outlives_its_broker(mosquitto, serve, bus):
    worker = serve()
    async with Producer(mosquitto.url) as rig:
        worker.stop()
        await rig.throw("red", [3] * 5)
        mosquitto.kill()
        mosquitto.start()
        worker.start()
        bus.metrics(throws=5)  # This blocks the caller's event loop all the while.


async def test_leaving_on_an_exception_says_what_has_no_receipt(broker, serve):
    worker = serve()
    with pytest.raises(KeyError, match="no receipt has come for 3 throws"):
        async with Producer(broker.url) as rig:
            worker.kill()
            await rig.throw("red", [3, 3, 3])
            raise KeyError


async def test_giving_up_the_wait_on_leaving_says_so_too(broker, serve):
    worker = serve()
    with pytest.raises(TimeoutError) as raised:
        async with asyncio.timeout(None) as patience, Producer(broker.url) as rig:
            worker.kill()
            await rig.throw("red", 3)
            patience.reschedule(asyncio.get_running_loop().time() + 0.1)
    assert "no receipt has come for 1 throw," in raised.value.__context__.__notes__[0]


async def test_a_rig_that_restarts_under_one_name_counts_in_full(broker, serve, bus, deciban):
    worker = serve("--model", LINE)
    for faces in (["pass"] * 60, ["pass"] * 8 + ["fail"] * 50):
        async with Producer(broker.url, source="station 4") as rig:
            for face in faces:
                await rig.throw("line", face)
    bus.metrics(throws=118, duplicates=0)
    assert '"source":"station 4/' in deciban("export", "--state", worker.state).stdout


async def test_one_bad_die_does_not_stop_the_others(broker, serve, bus):
    serve()
    async with asyncio.timeout(30), Producer(broker.url) as rig:
        await rig.throw("bad", 43)
        await rig.throw("good", 3)
        await rig.confirmed("good")
        with pytest.raises(ServiceError, match=r"'bad': 43 is not a face of tub.*sent nothing"):
            await rig.throw("bad", 3)
        for die in ("good", "bad"):
            await rig.throw(die, 3)
    assert [bus.ask("get", die=die)["throws"] for die in ("good", "bad")] == [2, 1]


async def test_a_refusal_that_no_call_has_raised_is_raised_on_leaving(broker, serve):
    serve()
    with pytest.raises(ServiceError, match="43 is not a face of tub"):
        async with Producer(broker.url) as rig:
            await rig.throw("red", 43)


async def test_a_producer_goes_on_after_its_die_is_forgotten(broker, serve, bus):
    serve()
    async with asyncio.timeout(30), Producer(broker.url) as rig:
        await rig.throw("red", [3, 3])
        await rig.flush()
        bus.ask("reset", die="red", forget=True)
        await rig.throw("red", 3)
    assert bus.ask("get", die="red")["throws"] == 1
