"""The state file: damage, clashes, a full disk, backups, pruning and idle dice."""

import contextlib
import json
import sqlite3
import sys
from pathlib import Path

import pytest

from deciban import Model
from deciban.tracking.commands import Reset, Throws
from deciban.worker.intake import Delivery
from deciban.worker.local import LocalEngine
from deciban.worker.store import Store
from tests.programs import Bus, until

TUB = Model.load("tub")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")


@pytest.mark.parametrize("kept", [0.5, 0.9, 0])
def test_a_damaged_file_is_named_and_left_alone(serve, bus, broker, deciban, kept):
    worker = serve()
    bus.throw("red", 6, 6)
    bus.metrics(throws=2)
    worker.stop()
    whole = worker.state.read_bytes()
    worker.state.write_bytes(damaged := whole[: int(len(whole) * kept)])
    done = deciban("serve", "--model=tub", "--state", worker.state, "--broker", broker.url)
    assert done.returncode == 1
    assert done.stderr.startswith(f"deciban: the state file {worker.state} is damaged")
    assert worker.state.read_bytes() == damaged


def test_a_newer_format_is_refused(deciban, tmp_path):
    Store(path := tmp_path / "state.db").close()
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format 99" in deciban("export", "--state", path).stderr


def test_a_second_worker_is_turned_away_and_the_first_goes_on(
    serve, bus, broker, deciban, tmp_path
):
    first = serve()
    for state, clash in [(first.state, "using the state file"), (tmp_path / "b.db", "the prefix")]:
        second = deciban("serve", "--model=tub", "--state", state, "--broker", broker.url)
        assert second.returncode == 1
        assert "another worker is" in second.stderr
        assert clash in second.stderr
    bus.throw("red", 6)
    assert bus.ask("get", die="red")["throws"] == 1
    assert bus.raw("deciban/status") == [b"online"]
    assert "waiting" not in first.output()


@linux_only
def test_a_full_disk_stops_the_acknowledgements_until_there_is_room(mosquitto, serve, bus):
    import resource

    worker = serve()
    bus.throw("red", *[6] * 13)
    bus.metrics(throws=13)
    size = worker.state.with_name("state.db-wal").stat().st_size
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (size, -1))
    for _ in range(3):
        bus.throw("red", 6, source="rig", seq=1)
        bus.throw("red", 6)
    worker.wait_for("Nothing is acknowledged")
    until(lambda: bus.raw("deciban/status")[-1] == b"offline")
    assert not bus.heard("decisions/#")
    assert not bus.heard("receipts/#")

    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    bus.metrics(throws=17, duplicates=2)
    assert bus.heard("decisions/red", 1)[0]["throws"] == 14


def test_a_backup_of_a_running_worker_restores_under_a_new_log(
    serve, broker, bus, started, deciban, tmp_path
):
    worker = serve()
    bus.throw("done", 1, 1, 1, 1)
    bus.throw("open", *[6] * 10)
    bus.metrics(throws=14)
    backup = ["backup", tmp_path / "copy.db", "--state", worker.state]
    assert deciban(*backup).stderr == ""
    assert "exists already" in deciban(*backup).stderr
    bus.throw("after the backup", 1, 1, 1, 1)
    bus.heard("decisions/#", 2)
    worker.stop()

    assert (
        "No worker is using" in deciban("backup", tmp_path / "b.db", "--state", worker.state).stderr
    )
    serve("--model=tub", state="copy.db")
    bus.throw("open", *[6] * 4)
    assert bus.heard("decisions/open", 1)[0]["throws"] == 14
    assert [event["die"] for event in bus.history()] == ["done", "open"]
    assert len({each["id"] for each in bus.heard("decisions/#") if each}) == 3
    retained = started(Bus(broker.port))
    retained.metrics()
    assert {each["die"] for each in retained.heard("decisions/#", 2)} == {"done", "open"}


def test_pruning_drops_whole_finished_rounds_and_no_open_one(serve, bus, deciban):
    worker = serve("--model=tub", "--prune-after=0.4s")
    bus.throw("open", 6, 6)
    bus.throw("again", 1, 1, 1, 1)
    bus.ask("reset", die="again")
    bus.throw("again", 3)
    bus.throw("done", 1, 1, 1, 1)
    bus.metrics(throws=11)

    def replayed():
        exported = deciban("export", "--state", worker.state).stdout
        lines = deciban("replay", "-", "--json", input=exported).stdout.splitlines()
        return [(r["die"], r["round"], r["throws"]) for r in map(json.loads, lines)]

    until(lambda: replayed() == [("open", 1, 2), ("again", 2, 1)])
    assert bus.ask("get", die="done")["decision"] == "reject"


def test_idle_dice_are_forgotten_and_make_room(serve, bus):
    serve("--model=tub", "--forget-after=1s", "--max-dice=1")
    bus.publish("deciban/throws", [{"die": "a", "faces": [1] * 4}, {"die": "b", "face": 1}])
    assert "max_dice is 1" in bus.heard("errors", 1)[0]["reason"]
    assert bus.heard("decisions/a", 2)[1] is None
    bus.throw("b", 1)
    bus.metrics(throws=5)


async def test_a_commit_follows_the_changed_dice_and_old_copies_do_not_pile_up(tmp_path):
    path = tmp_path / "state.db"
    with contextlib.closing(Store(path)) as store:
        engine = LocalEngine(store, [TUB])
        await engine.commit(Delivery([Throws(str(n), [6]) for n in range(1_000)]))
        await engine.commit(Delivery([Reset("999", forget=True)]))
        for _ in range(300):
            await engine.commit(Delivery([Throws(str(n), [3]) for n in range(100)]))
        sizes = [len(changes.saved) for changes in store.changes()]
        before = sorted(engine.tracker.reports(), key=lambda report: report.die)
    assert max(sizes) <= 300
    assert sum(sizes) < 10_000
    with contextlib.closing(Store(path)) as store:
        after = LocalEngine(store, [TUB]).tracker.reports()
        assert sorted(after, key=lambda report: report.die) == before
    assert len(before) == 999


def test_a_file_of_format_1_opens_whole(serve, bus, deciban, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text())
    worker = serve()
    assert bus.heard("decisions/done", 1)[0]["log_odds"] == -9.411011
    assert bus.ask("reset", die="six", transaction="t")["round"] == 2
    bus.throw("open", *[6] * 5, source="rig", seq=10)
    bus.throw("six", *[6] * 4)
    bus.metrics(throws=29, late=1, duplicates=1)
    decided = [("done", 1, 4), ("open", 1, 14), ("six", 2, 9)]
    assert [(e["die"], e["round"], e["throws"]) for e in bus.history()] == decided
    exported = deciban("export", "--state", worker.state).stdout
    reports = map(json.loads, deciban("replay", "-", "--json", input=exported).stdout.splitlines())
    assert sorted((r["die"], r["round"], r["throws"]) for r in reports if r["code"]) == decided
