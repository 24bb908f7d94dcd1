"""The state file: damage, clashes, a full disk, backups, pruning and idle dice."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from deciban import Model
from deciban.storage.log import Commit
from deciban.storage.statefile import back_up
from deciban.storage.store import Store
from tests.forks import DECIBAN
from tests.programs import Bus, assert_no_alarm, program, until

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


def test_a_second_state_file_must_take_a_prefix_over_on_purpose(serve, broker, bus, deciban):
    def refused(worker):
        done = deciban("serve", "--model=tub", "--state", worker, "--broker", broker.url)
        return done.returncode == 1 and "--take-over" in done.stderr

    first = serve(state="a.db")
    bus.throw("red", *[6] * 14)
    bus.heard("decisions/red", 1)
    first.stop()
    bus.throw("blue", 3)
    assert refused(first.state.with_name("b.db"))
    second = serve("--model=tub", "--take-over", state="b.db")
    assert bus.heard("decisions/red", 2)[1] is None
    bus.throw("red", 3)
    assert [bus.ask("get", die=die)["throws"] for die in ("red", "blue")] == [1, 1]
    bus.ask("reset", die="red", forget=True)
    second.stop()

    assert refused(first.state)
    again = serve("--model=tub", "--take-over", state="a.db")
    assert bus.ask("get", die="red")["throws"] == 14
    assert "no die" in bus.ask("get", die="blue")["error"]
    assert_no_alarm(bus, again)


def test_a_state_file_is_refused_once_a_copy_of_it_has_served(serve, broker, deciban, tmp_path):
    (original := serve()).stop()
    deciban("backup", tmp_path / "copy.db", "--state", original.state)
    serve(state="copy.db").stop()
    done = deciban("serve", "--model=tub", "--state", original.state, "--broker", broker.url)
    assert (done.returncode, "--take-over" in done.stderr) == (1, True)


@pytest.mark.long
def test_an_export_into_a_stalled_pipe_does_not_make_the_wal_grow(serve, bus, started):
    worker = serve("--model=tub", "--repeat")
    bus.throw("red", *[1] * 20_000)
    bus.metrics(throws=20_000)
    command = [sys.executable, "-m", "deciban", "export", "--state", worker.state]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as export:
        export.stdout.readline()
        wal = worker.state.with_name("state.db-wal")
        before = wal.stat().st_size
        for _ in range(1_500):
            bus.ask("get", die="red")
        assert export.poll() is None
        assert wal.stat().st_size < max(before, 5_000_000) + 1_000_000
        assert len(export.stdout.readlines()) == 5_000


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_draft_of_a_backup_that_was_killed_is_cleaned_up(deciban, tmp_path, how):
    with contextlib.closing(Store(path := tmp_path / "state.db")) as store:
        store.write(Commit(settings={"ballast": bytes(300_000_000)}))
    command = [sys.executable, "-m", "deciban", "backup", tmp_path / "a.db", "--state", path]
    with subprocess.Popen(command) as backup:
        [draft] = until(lambda: [each for each in tmp_path.glob("*.draft") if each.stat().st_size])
        backup.send_signal(how)
    assert draft.exists() == (how == signal.SIGKILL)
    until(lambda: not draft.exists() or time.time() - draft.stat().st_mtime > 1)
    assert deciban("backup", tmp_path / "b.db", "--state", path).returncode == 0
    assert [each.name for each in tmp_path.glob("[ab].db*")] == ["b.db"]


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


def test_a_backup_that_is_copied_over_a_killed_workers_file_is_not_mixed_with_it(
    serve, bus, tmp_path
):
    worker = serve()
    bus.throw("red", 6, 2)
    bus.ask("get", die="red")
    back_up(worker.state, tmp_path / "monday.db")
    bus.throw("red", 6, 6, 6)
    bus.ask("get", die="red")
    bus.ask("get", die="red")  # The throws have been acknowledged by now.
    worker.kill()
    worker.state.write_bytes((tmp_path / "monday.db").read_bytes())
    worker.start()
    assert bus.ask("get", die="red")["throws"] == 2


def test_a_backup_and_its_name_are_on_the_disk_before_it_is_called_saved(tmp_path, monkeypatch):
    Store(path := tmp_path / "state.db").close()
    (folder := tmp_path / "backups").mkdir()
    copy, synced = folder / "monday.db", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, copy.exists())))
    back_up(path, copy)
    assert synced == [(copy.stat().st_ino, False), (folder.stat().st_ino, True)]


@linux_only
@pytest.mark.parametrize("left", ["nothing", "the WAL", "the WAL and its index"])
def test_a_state_file_that_cannot_be_written_is_exported_and_backed_up(serve, bus, tmp_path, left):
    (folder := tmp_path / "mount").mkdir()
    worker = serve(state="mount/state.db")
    bus.throw("red", 6, 2)
    bus.ask("get", die="red")
    worker.stop(signal.SIGTERM if left == "nothing" else signal.SIGKILL)
    if left == "the WAL":
        (folder / "state.db-shm").unlink()
    for path in [*folder.iterdir(), folder]:
        path.chmod(0o555)
    # Root may write anywhere, until it gives that up.
    as_a_user = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def run(*arguments):
        return subprocess.check_output([*as_a_user, *DECIBAN, *arguments], text=True)

    try:
        run("backup", tmp_path / "copy.db", "--state", worker.state)
        for state in (worker.state, tmp_path / "copy.db"):
            assert '"faces":["6","2"]' in run("export", "--state", state)
    finally:
        folder.chmod(0o755)


@pytest.mark.parametrize("how", ["restored", "taken over"])
def test_a_worker_goes_on_when_the_broker_forgets_that_the_prefix_changed_hands(
    serve, mosquitto, bus, deciban, tmp_path, how
):
    first = serve()
    if how == "restored":
        assert deciban("backup", tmp_path / "next.db", "--state", first.state).returncode == 0
    first.stop()
    mosquitto.stop()
    [saved] = tmp_path.glob("mosquitto-*.db")
    before = saved.read_bytes()
    mosquitto.start()
    worker = serve("--model=tub", *["--take-over"] * (how != "restored"), state="next.db")
    mosquitto.kill()
    saved.write_bytes(before)
    mosquitto.start()
    until(lambda: worker.output().count('"online"') == 2)
    bus.throw("red", 6)
    assert bus.ask("get", die="red")["throws"] == 1
    worker.stop()
    refused = deciban("serve", "--model=tub", "--state", first.state, "--broker", mosquitto.url)
    assert "last served from other state" in refused.stderr
    serve("--model=tub", "--take-over").stop()
    refused = deciban("serve", "--model=tub", "--state", worker.state, "--broker", mosquitto.url)
    assert "last served from other state" in refused.stderr
