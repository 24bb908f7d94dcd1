"""What a release stored opens whole, and goes on as it would have under that release itself."""

import contextlib
import json
import os
import shutil
import socket
import sqlite3
import threading
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from tests.cluster_programs import Cluster, Nats
from tests.programs import Bus, Mosquitto, Serve, assert_no_alarm, until

PER_FACE = """
faces = ["common", "rare", "epic"]
hypotheses.as_published.pmf = [0.7, 0.2, 0.1]
stop = { tolerance = [0.1, 0.3, 0.5], alpha = 0.001, beta = 0.01 }
"""
TOTALS = "throws", "late", "duplicates", "missing", "accepted", "rejected", "alerts", "dice", "open"
PUBLISH, PUBACK = 3, 4


def throws(die, model, faces, **fields):
    return {"die": die, "model": model, "faces": list(faces), **fields}


def reading(die, model, **evidence):
    return {"die": die, "model": model, "evidence": evidence}


def drawn(seed, count, faces="123456", weights=None):
    return Random(seed).choices(faces, weights, k=count)


def loot(seed, count, *weights):
    return drawn(seed, count, ["common", "rare", "epic"], weights)


DIAGNOSIS = "posteriors", "map", "readings", "action", "expected_utility", "utilities"
HEAVY = [1, 3, 3, 3, 3, 7]
RESET = {"die": "reset", "transaction": "first"}

# The throws come in four parts, and the upgrade falls between the last two. Each round of a
# one-hypothesis model begins before it, since new rounds of those take a new method.
PUBLISHED = [
    throws("open", "tub", [6] * 10),
    throws("late", "tub", [6, 6, 6, 6, 2] * 5),
    throws("reset", "tub", [1] * 5),
    throws("streak", "tub", [3] * 8),
    throws("drifting", "tub", [1] * 4 + [6, 6, 6, 2] * 4),
    throws("gaps", "tub", [6, 2, 6], source="rig", seq=1),
    throws("gaps", "tub", [6, 3], source="rig", seq=7),
    throws("gaps", "tub", [6], source="rig", seq=12),
    throws("d6 fair", "d6", drawn(1, 900)),
    throws("d6 loaded", "d6", drawn(2, 30, weights=HEAVY)),
    throws("d6 drifting", "d6", drawn(3, 4_000) + drawn(4, 60, weights=HEAVY)),
    throws("d6 cycling", "d6", "123456" * 12),
    throws("coin fair", "coin", drawn(5, 500, "HT")),
    throws("coin loaded", "coin", drawn(6, 40, "HT", [2, 1])),
    throws("loot fair", "per_face", loot(7, 300, 7, 2, 1)),
    throws("loot loaded", "per_face", loot(8, 30, 6, 2, 2)),
    throws("diagnosed", "diagnosis", [6, 6, 6, 2]),
    reading("diagnosed", "diagnosis", float_test="tilts"),
    throws("line", "production_line", ["pass"] * 30 + ["fail"] * 2 + ["pass"] * 5),
    throws("retired", "two_faults", [3, 4, 3, 4, 6]),
    reading("retired", "two_faults", float_test="tilts", spin_test="wobbles"),
]
UNSENT = [throws("unsent fair", "tub", [1] * 4), throws("unsent stuck", "tub", [6] * 25)]
QUEUED = [
    throws("open", "tub", [6, 2]),
    throws("queued", "tub", [1] * 6),
    throws("d6 fair", "d6", drawn(9, 50)),
    throws("line", "production_line", ["fail"] * 3),
]
AFTERWARDS = [
    throws("open", "tub", [6] * 5),
    throws("late", "tub", [6, 5, 6]),
    throws("reset", "tub", [6, 6, 2]),
    throws("streak", "tub", [3] * 8),
    throws("drifting", "tub", [6, 6, 6, 2] * 10),
    throws("gaps", "tub", [6, 2, 6, 4, 6, 5, 6, 3, 6], source="rig", seq=1),
    throws("gaps", "tub", [6], source="rig", seq=12),
    throws("d6 fair", "d6", drawn(10, 3_000)),
    throws("d6 loaded", "d6", drawn(11, 300, weights=HEAVY)),
    throws("d6 drifting", "d6", drawn(12, 800, weights=HEAVY)),
    throws("d6 cycling", "d6", "123456" * 12),
    throws("coin fair", "coin", drawn(13, 3_000, "HT")),
    throws("coin loaded", "coin", drawn(14, 400, "HT", [2, 1])),
    throws("loot fair", "per_face", loot(15, 2_000, 7, 2, 1)),
    throws("loot loaded", "per_face", loot(16, 600, 6, 2, 2)),
    reading("diagnosed", "diagnosis", float_test="tilts"),
    throws("diagnosed", "diagnosis", [6, 6, 2, 6, 6, 6]),
    throws("line", "production_line", ["pass"] * 40),
    {"die": "retired", "evidence": {"calipers": "flat"}},
    {"die": "retired", "faces": [3, 4, 6] * 10},
]
DICE = sorted({each["die"] for each in PUBLISHED + UNSENT + QUEUED})


@pytest.fixture
def models(release, tmp_path_factory):
    """The options that serve them. The last is dropped at the upgrade."""
    shipped = release.folder / "examples" / "models"
    folder = tmp_path_factory.mktemp("models")
    (per_face := folder / "per_face.toml").write_text(PER_FACE)
    line = folder / "production_line.toml"
    line.write_text((shipped / line.name).read_text() + "repeat = true\n")
    files = per_face, line, shipped / "diagnosis.toml", shipped / "two_faults.toml"
    return [f"--model={each}" for each in ("tub", *files)]


def send_the_first_part(bus):
    bus.publish("deciban/throws", PUBLISHED)
    assert bus.ask("reset", **RESET)["round"] == 2


def reports(bus):
    return {die: without(bus.ask("get", die=die), "transaction") for die in DICE}


@pytest.fixture
def oracle(released, models, tmp_path_factory):
    """What the release makes of all four parts, with no upgrade."""
    folder = tmp_path_factory.mktemp("oracle")
    with contextlib.ExitStack() as stack:
        stack.callback((broker := Mosquitto(folder)).kill)
        stack.callback((worker := Serve(broker.url, folder / "db", *models, env=released)).kill)
        broker.start()
        worker.start()
        stack.callback((bus := Bus(broker.port)).kill)
        send_the_first_part(bus)
        bus.publish("deciban/throws", UNSENT + QUEUED)
        earlier = len(bus.history())
        bus.publish("deciban/throws", AFTERWARDS)
        found = SimpleNamespace(reports=reports(bus), history=bus.history())
        worker.stop()
        until(lambda: bus.raw("deciban/status")[-1] == b"offline")
        found.totals = {name: bus.heard("metrics")[-1][name] for name in TOTALS}
        assert not bus.heard("errors")

    # The throws must do what their dice's names say, and only after the upgrade.
    assert {
        (each["die"], each.get("kind") or each["verdict"]) for each in found.history[earlier:]
    } >= {
        *[("streak", "stuck"), ("drifting", "changed"), ("d6 drifting", "changed")],
        *[("d6 cycling", "dependent"), ("d6 fair", "fair"), ("d6 loaded", "loaded")],
        *[("coin fair", "fair"), ("coin loaded", "loaded"), ("loot fair", "as_published")],
        *[("loot loaded", "loaded"), ("diagnosed", "six_heavy"), ("retired", "both")],
    }
    return found


def without(report, *names):
    return {name: value for name, value in report.items() if name not in names}


def assert_same(new, old, where=""):
    """Keys may have been added since."""
    if isinstance(old, dict):
        # The watch has a new method, which sees the same change at another throw.
        is_new = old.get("kind") == "changed" and "old" not in where
        # And a detailed report's diagnosis now takes in the late throws.
        follows = DIAGNOSIS if "shares" in old and old["late"] else ()
        for key in without(old, *("throw", "message", "span", "share") * is_new, *follows):
            assert_same(new.get(key), old[key], f"{where}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), f"{where}: {new} was {old}"
        for place, pair in enumerate(zip(new, old, strict=True)):
            assert_same(*pair, f"{where}/{place}")
    else:
        assert new == (pytest.approx(old, abs=2e-6) if isinstance(old, float) else old), where


def by_die(events, *ignored):
    """In a cluster, only one die's events have an order."""
    ignored = "time", "log", "number", "id", "message", *ignored
    return {die: [without(e, *ignored) for e in events if e["die"] == die] for die in DICE}


def decisions(events):
    """What an audit repeats: the journal has no late throws, and `replay` makes its own digests."""
    return by_die(
        [each for each in events if each.get("code")], "late", "model_digest", "watch", *DIAGNOSIS
    )


class Relay:
    """Stands between a release and the broker. Once `muted`, it swallows what that publishes."""

    def __init__(self, port):
        self._port, self.muted, self.acknowledged = port, False, 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def kill(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def send(self, bus, part):
        """Returns when the part has been acknowledged, and so stored."""
        before = self.acknowledged
        bus.publish("deciban/throws", part)
        until(lambda: self.acknowledged > before)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                broker = socket.create_connection(("127.0.0.1", self._port))
                for ends in ((client, broker, True), (broker, client, False)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, to_broker):
        with contextlib.suppress(OSError, IndexError), source, source.makefile("rb") as stream:
            while header := stream.read(2):
                while header[-1] > 127:
                    header += bytes([stream.read(1)[0]])
                size = sum(byte % 128 << 7 * place for place, byte in enumerate(header[1:]))
                packet, kind = header + stream.read(size), header[0] >> 4
                if not (to_broker and self.muted and kind == PUBLISH):
                    sink.sendall(packet)
                self.acknowledged += to_broker and kind == PUBACK
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Single:
    def __init__(self, request, released):
        self._started, self._deciban, folder = map(
            request.getfixturevalue, ["started", "deciban", "tmp_path"]
        )
        self._state, self._environment = folder / "state.db", released

    def start_released(self, url, models):
        self._worker = self._started(Serve(url, self._state, *models, env=self._environment))

    def stop_with_a_queue(self, relay, bus):
        self._worker.kill()
        bus.publish("deciban/throws", QUEUED)

    def upgrade(self, url, models):
        self._environment = None
        return self._started(Serve(url, self._state, *models))

    def export(self):
        return self._deciban("export", "--state", self._state, env=self._environment).stdout


class Clustered:
    def __init__(self, request, released):
        started, folder = map(request.getfixturevalue, ["started", "tmp_path"])
        self._cluster = started(Cluster(started(Nats(folder, 1)).url, folder))
        self._cluster.environment = released

    def start_released(self, url, models):
        self._cluster.output("init", "--partitions=2", *models)
        self._worker = self._cluster.node("worker").spawn()
        self._gateway = self._cluster.node("gateway", "--broker", url).start()

    def stop_with_a_queue(self, relay, bus):
        def backlog():
            return sum(each["backlog"] for each in self._cluster.status()["partitions"])

        until(lambda: not backlog())
        self._worker.stop()
        relay.send(bus, QUEUED)
        self._gateway.stop()
        assert backlog()

    def upgrade(self, url, models):
        self._cluster.environment = None
        self._cluster.output("init", "--change-models", *models)
        self._cluster.node("worker").spawn()
        return self._cluster.node("gateway", "--broker", url).start()

    def export(self):
        return self._cluster.output("export")


@pytest.mark.parametrize("kind", [Single, Clustered], ids=["serve", "cluster"])
def test_an_upgrade_changes_no_result(
    kind, request, released, models, oracle, mosquitto, bus, started, deciban
):
    def audit(export, **options):
        done = deciban("replay", "-", "--json", input=export, **options)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def published():
        events = bus.heard("decisions/+") + bus.heard("alerts/+")
        return {each["id"]: each for each in events if each}

    service, relay = kind(request, released), started(Relay(mosquitto.port))
    service.start_released(relay.url, models)
    send_the_first_part(bus)
    old_history = bus.history()
    until(lambda: len(published()) == len(old_history))
    relay.muted = True
    relay.send(bus, UNSENT)
    service.stop_with_a_queue(relay, bus)
    old_export = service.export()
    assert all(each["die"] in old_export for each in UNSENT) and '"queued"' not in old_export
    assert len(published()) == len(old_history)

    front = service.upgrade(mosquitto.url, models[:-1])
    bus.publish("deciban/throws", AFTERWARDS)
    assert bus.ask("reset", **RESET)["round"] == 2
    assert_same(reports(bus), oracle.reports, "reports")

    history = bus.history()
    assert_same(history[: len(old_history)], old_history, "old history")
    assert_same(by_die(history), by_die(oracle.history), "history")
    ids = [f"{old_history[0]['log']}-{number + 1}" for number in range(len(history))]
    assert [each["id"] for each in history] == ids
    until(lambda: published().keys() == set(ids))
    assert_same([published()[each] for each in ids], history, "published")

    old_audit = by_die(audit(old_export, env=released), "model_digest")
    assert_same(by_die(audit(old_export)), old_audit, "old export")
    assert_same(decisions(audit(service.export())), decisions(oracle.history), "new export")
    bus.metrics(**oracle.totals)
    assert_no_alarm(bus, front)


def written(worker):
    """Bytes so far. Unlike time, they find the same moment of a start on any machine."""
    counters = Path(f"/proc/{worker.process.pid}/io").read_text().split()
    return int(counters[counters.index("wchar:") + 1])


def format_of(state, scratch):
    """Reads a copy, to leave the clearing up after a kill to the worker."""
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(state.parent, scratch)
    with contextlib.closing(sqlite3.connect(scratch / state.name)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of writes")
@pytest.mark.parametrize("release", ["0.1.0"], indirect=True)
def test_kills_during_the_first_start_lose_nothing(
    released, models, mosquitto, bus, started, tmp_path
):
    (folder := tmp_path / "live").mkdir()
    state, original, resets = folder / "state.db", tmp_path / "original.db", 100_000
    old = started(Serve(mosquitto.url, state, *models, env=released))
    send_the_first_part(bus)
    bus.publish("deciban/throws", UNSENT + QUEUED)
    assert bus.ask("reset", die="reset")["round"] == 3
    old_reports, old_history = reports(bus), bus.history()
    old.stop()
    with contextlib.closing(sqlite3.connect(state, isolation_level=None)) as database:
        database.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
            "INSERT INTO resets SELECT quote('again ' || i), reply FROM n, resets "
            "WHERE request = quote('first')",
            [resets],
        )
    shutil.copy(state, original)

    def assert_whole_and_begin_again():
        for transaction in ("first", "again 1", f"again {resets // 2}", f"again {resets}"):
            assert bus.ask("reset", die="reset", transaction=transaction)["round"] == 2
        assert_same(reports(bus), old_reports, "reports")
        assert_same(bus.history(), old_history, "history")
        worker.stop()
        shutil.rmtree(folder)
        folder.mkdir()
        shutil.copy(original, state)

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    worker = started(Serve(mosquitto.url, state, *models, env=environment))
    size, formats = written(worker), []
    assert_whole_and_begin_again()
    # Until one start has migrated the file, each finds what the kill before it left.
    for share in (0.01, 0.08, 0.16, 0.24, 0.32, 0.39, 0.45, 0.75):
        worker.spawn()
        while written(worker) < share * size and '"online"' not in worker.output():
            assert worker.process.poll() is None, worker.output()
        worker.kill()
        formats.append(format_of(state, tmp_path / "scratch"))
        if formats[-1] != 1:
            worker.start()
            assert_whole_and_begin_again()
    if formats[-1] == 1:
        worker.start()
        assert_whole_and_begin_again()
    assert formats.count(1) >= 3, "the kills missed the migration"
