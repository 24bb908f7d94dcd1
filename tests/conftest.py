import os
import secrets
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.cluster_programs import Cluster, Nats
from tests.programs import ROOT, SEARCH_PATH, Bus, Embedded, Mosquitto, Serve, program, require

pytest_plugins = ["tests.browser"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("exploring", deadline=None)
settings.load_profile("seeded" if os.environ.get("CI") else "exploring")


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path):
    """No test sees the user's settings or touches the user's state."""
    for name in [name for name in os.environ if name.startswith("DECIBAN_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def deciban():
    """Runs the command as a user would, to its end."""

    def run(*arguments, timeout=120, **options):
        command = [sys.executable, "-m", "deciban", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)

    return run


@pytest.fixture
def real_data():
    """Other people's real throws, which are kept beside the project and not in it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the folder of real throws is not beside this checkout")
    return folder


@pytest.fixture
def started():
    """Starts a program, and ends it with the test."""
    running = []

    def start(one):
        running.append(one)
        return one.start() if hasattr(one, "start") else one

    yield start
    for each in reversed(running):
        each.kill()


@pytest.fixture
def mosquitto(started, tmp_path):
    return started(Mosquitto(tmp_path))


@pytest.fixture
def broker(request, started):
    """Mosquitto where there is one, so that a machine without it still tests the bus."""
    if os.environ.get("CI") or shutil.which("mosquitto", path=SEARCH_PATH):
        return request.getfixturevalue("mosquitto")
    return started(Embedded())


@pytest.fixture
def bus(started, broker):
    return started(Bus(broker.port))


@pytest.fixture
def serve(started, broker, tmp_path):
    """Starts a worker on the broker, and waits until it is online."""

    def start(*arguments, state="state.db", **options):
        arguments = arguments or ("--model", "tub")
        return started(Serve(broker.url, tmp_path / state, *arguments, **options))

    return start


@pytest.fixture(scope="session")
def nats(tmp_path_factory):
    """Three servers, which the tests share. Each test has streams of its own."""
    servers = Nats(tmp_path_factory.mktemp("nats")).start()
    yield servers
    servers.kill()


@pytest.fixture
def cluster(nats, started, tmp_path):
    return started(Cluster(nats.url, tmp_path, secrets.token_hex(4)))


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The environment in which `python -m deciban` is release 0.1.0, from this clone's history."""
    archive = [program("git"), "-C", ROOT, "archive", "9d1e056", "service", "examples"]
    done = subprocess.run(archive, capture_output=True)
    require(done.returncode == 0, "the history of release 0.1.0")
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x", "-C", folder], input=done.stdout, check=True)
    return {"PATH": os.environ["PATH"], "PYTHONPATH": str(folder / "service")}
