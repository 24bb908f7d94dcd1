import json
import re
import signal
import sys

import numpy as np

from deciban import Model
from deciban.bus.broker import Broker
from deciban.bus.client.sender import Sender
from deciban.feeder.feed import Tempo, search
from deciban.feeder.tub import Tub
from deciban.protocol.commands import Command, Faces
from tests.programs import Bus, Process


def test_the_demo_finds_the_twentieth_die(deciban):
    found, *_ = deciban("demo", "--seed=1").stdout.splitlines()
    assert re.fullmatch(r"\w+-020 is the loaded die, found in \d+ throws. That is right.", found)


def test_other_clients_can_join_the_live_demo(started, tmp_path):
    demo = Process([sys.executable, "-m", "deciban", "demo", "--live", "--json"], tmp_path / "log")
    try:
        port = re.search(r"-p (\d+)", demo.spawn().wait_for("mosquitto_sub").output())[1]
        bus = started(Bus(int(port)))
        bus.throw("mine", *[6] * 14)
        assert bus.heard("decisions/mine", 1)[0]["verdict"] == "loaded"
        assert demo.stop(signal.SIGINT) == 0
        assert "Traceback" not in demo.output()
    finally:
        demo.kill()


def test_a_seed_fixes_a_file_whose_replay_finds_the_loaded_dice(deciban, tmp_path):
    def write(name):
        arguments = "--dice=20 --loaded=2 --throws=300 --batch=7 --seed=3 --json --out"
        return json.loads(deciban("feed", *arguments.split(), tmp_path / name).stdout)["loaded"]

    loaded = write("a.jsonl")
    assert write("b.jsonl") == write("c.csv") == loaded
    assert (tmp_path / "a.jsonl").read_bytes() == (tmp_path / "b.jsonl").read_bytes()
    for name in ("a.jsonl", "c.csv"):
        lines = deciban("replay", tmp_path / name, "--model=tub", "--json").stdout.splitlines()
        assert [r["die"] for r in map(json.loads, lines) if r["code"] == 1] == loaded


def test_the_simulated_dice_follow_the_model():
    tub = Tub(Model.load("tub"), 2, [1], np.random.default_rng(0))
    fair, loaded = (
        np.bincount(next(tub.throw(die, 100_000)).what.faces)[1:] / 100_000 for die in tub.dice
    )
    assert np.allclose(fair, 1 / 6, atol=0.005)
    assert np.allclose(loaded, [0.05, 0.15, 0.15, 0.15, 0.15, 0.35], atol=0.005)


async def test_a_search_that_misses_the_loaded_die_starts_new_rounds(broker, serve, bus):
    class Unlucky(Tub):
        thrown = 0

        def throw(self, die, times):
            self.thrown += 1
            yield Command(die, Faces([6 if die in self.loaded and self.thrown > 12 else 1]))

    serve()
    model = Model.load("tub")
    async with Sender(Broker.at(broker.url), model) as producer:
        tub = Unlucky(model, 3, [1], np.random.default_rng(0))
        found = await search(tub, producer, "suspect", Tempo(None))
    assert (found.accepted, found.right, found.throws) == ("die-2", True, 12 + 1 + 14)
    assert bus.ask("get", die="die-2")["round"] == 2


def test_a_tub_with_no_loaded_die_is_used_up_once(broker, serve, deciban):
    serve()
    done = deciban("feed", "--dice=3", "--loaded=0", "--seed=0", "--json", "--broker", broker.url)
    assert json.loads(done.stdout).items() >= {"accepted": None, "right": True}.items()
