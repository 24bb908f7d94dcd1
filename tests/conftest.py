import contextlib
import gc
import os
import secrets
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

from tests import forks, releases
from tests.cluster_programs import Cluster, Nats
from tests.programs import ROOT, SEARCH_PATH, Bus, Embedded, Mosquitto, Serve

pytest_plugins = ["tests.browser"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("exploring", deadline=None)
settings.load_profile("seeded" if os.environ.get("CI") else "exploring")


KEEP_MEMORY = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(2**28))
"""For the test processes alone. A virtual machine takes long to give freed memory out again."""


def pytest_configure(config):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads spin.
    for name, value in KEEP_MEMORY.items():
        os.environ.pop(name, None)
        if config.getoption("numprocesses", None):
            os.environ[name] = value


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Each process gets an equal stretch of the tests. Those that wait go near the start of one,
    or the run would end with idle processors."""
    processes = getattr(config, "workerinput", {}).get("workercount", 1)
    waiting = [each for each in items if each.get_closest_marker("waits")]
    stretch = len(items) // processes
    items[:] = [each for each in items if each not in waiting]
    for process in range(processes):
        start = process * (stretch + 1)
        items[start:start] = waiting[process::processes]


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Most tests spend most of their time waiting for a broker or a worker."""
    return min(3 * (os.cpu_count() or 1), 12)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Compiles today's loops and the last release's, side by side, before any test wants them."""
    jobs = [(forks.NUMBERS, None), (forks.MODELS, None)]
    with contextlib.suppress(pytest.skip.Exception, pytest.fail.Exception):
        jobs.append((forks.MODELS, releases.checked_out("0.2.0").environment))
    command = [sys.executable, "-m", "tests.preloaded"]
    running = [subprocess.Popen([*command, *models], cwd=ROOT, env=env) for models, env in jobs]
    # In a new install, each test process would otherwise compile all that the tests import.
    collect = [sys.executable, "-m", "pytest", "--collect-only", *config.args]
    subprocess.run(collect, cwd=ROOT, stdout=subprocess.DEVNULL)
    for each in running:
        each.wait()


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path):
    """No test sees the user's settings or touches the user's state."""
    for name in [name for name in os.environ if name.startswith("DECIBAN_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def deciban():
    """Runs the command as a user would, to its end."""
    return lambda *arguments, **options: forks.run([*forks.DECIBAN, *arguments], **options)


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
def mosquitto(request, started, tmp_path):
    is_deep = request.node.get_closest_marker("deep_backlog")
    return started(Mosquitto(tmp_path, without=["set_tcp_nodelay"] if is_deep else []))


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


@pytest.fixture(scope="session")
def lone_nats(tmp_path_factory):
    """One server, for tests that replication has no bearing on."""
    server = Nats(tmp_path_factory.mktemp("nats"), count=1).start()
    yield server
    server.kill()


@pytest.fixture
def cluster(nats, started, tmp_path):
    yield (cluster := started(Cluster(nats.url, tmp_path, secrets.token_hex(4))))
    cluster.kill()
    nats.remove_streams()


@pytest.fixture(params=releases.COMMITS)
def release(request):
    return releases.checked_out(request.param)


@pytest.fixture
def released(release):
    """The environment in which `python -m deciban` is a release."""
    return release.environment
