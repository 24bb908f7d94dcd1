"""What a release stored, made by its own code, goes on under this one."""

import json
from random import Random

import pytest

from tests.programs import assert_no_alarm

LOG = "die,face\n" + "".join(f"logged,{face}\n" for face in Random(0).choices("123456", k=60))


class Single:
    def __init__(self, request):
        self._serve = request.getfixturevalue("serve")

    def start(self, environment=None):
        return [self._serve(env=environment)]


class Clustered:
    def __init__(self, request):
        self._cluster, self._broker = map(request.getfixturevalue, ["cluster", "mosquitto"])

    def start(self, environment=None):
        cluster = self._cluster
        cluster.environment = environment
        if environment:
            cluster.output("init", "--model=tub", "--partitions=2")
        worker = cluster.node("worker").start()
        return [cluster.node("gateway", "--broker", self._broker.url).start(), worker]


@pytest.fixture(params=[Single, Clustered], ids=["serve", "cluster"])
def service(request):
    return request.param(request)


def test_sources_resets_files_and_the_session_carry_over(
    service, released, mosquitto, bus, deciban, tmp_path
):
    def throw_from_each():
        throws = [{"die": "red", "face": 3, "source": n, "seq": 1} for n in range(40)]
        bus.publish("deciban/throws", throws)

    def replay(text, **options):
        (path := tmp_path / "log.csv").write_text(text)
        done = deciban("replay", path, "--model=d6", "--json", "--broker", mosquitto.url, **options)
        return json.loads(done.stdout)["throws"]

    old = service.start(released)
    throw_from_each()
    bus.throw("blue", 6)
    assert bus.ask("reset", die="blue", transaction=1)["round"] == 2
    assert replay(LOG, env=released) == 60
    for program in old:
        program.stop()
    throw_from_each()
    bus.throw("blue", 6)

    front, *_ = service.start()
    assert bus.ask("reset", die="blue", transaction=1)["round"] == 2
    assert bus.ask("get", die="blue")["throws"] == 1
    assert [replay(LOG), replay(LOG + "logged,1\n"), replay(LOG + "logged,1\n")] == [60, 61, 61]
    bus.metrics(throws=103, duplicates=40)
    assert_no_alarm(bus, front)


def test_a_backup_taken_before_the_first_start_leads_back(released, deciban, serve, bus, tmp_path):
    old = serve(env=released)
    bus.throw("red", 6, 6)
    bus.metrics(throws=2)
    old.stop()
    assert deciban("backup", tmp_path / "copy.db", "--state", old.state).returncode == 0
    serve(state="copy.db", env=released)
    assert bus.ask("get", die="red")["throws"] == 2
