"""The real worker loop and store, on a simulated broker and a failing disk.

Every choice comes from one seed, so a failure can be run again:

    python -m tests.faults.simulation FIRST_SEED [COUNT]
"""

import asyncio
import contextlib
import json
import os
import random
import selectors
import sqlite3
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from unittest import mock

from deciban import Broker, Model
from deciban.bus import connection
from deciban.engine import partition
from deciban.engine.local import LocalEngine
from deciban.storage.store import Store
from deciban.tasks import stop
from deciban.tracking import sources
from deciban.tracking.tracker import Tracker
from deciban.worker import logs, service
from tests.faults.broker import Link
from tests.faults.oracle import check
from tests.faults.world import Crash, World

TUB, BROKER = Model.load("tub"), Broker.at("mqtt://127.0.0.1")
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # Spares waiting for the disk.


class FailingStore(Store):
    world = None

    @contextlib.contextmanager
    def _transaction(self):
        with super()._transaction() as database:
            yield database
            if self.world:
                self.world.step("before the commit")
                if self.world.happens("full disk"):
                    error = sqlite3.OperationalError("database or disk is full")
                    error.sqlite_errorcode = sqlite3.SQLITE_FULL
                    raise error

    def write(self, commit):
        if self.world:
            self.world.step(None)  # A process that has crashed writes nothing more.
        super().write(commit)
        if self.world:
            if commit.packets:
                self.world.committed()
            self.world.step("after the commit")


class Hurried(asyncio.SelectorEventLoop):
    """Its clock jumps to the next timer whenever there is nothing to do."""

    def __init__(self):
        super().__init__(selector := selectors.SelectSelector())
        self.now = 0.0
        selector.select = self._skip

    def _skip(self, timeout):
        assert timeout is not None and self.now < 3_000, "the run does not end"
        self.now += timeout
        return []

    def time(self):
        return self.now


async def live(world, path, worker_class):
    """One process of the worker, from its start to its crash or stop. True if the run is over."""
    with contextlib.closing(FailingStore(path)) as store:
        worker = worker_class(BROKER, LocalEngine(store, Tracker(TUB)))
        store.world, world.alive = world, True
        tasks = [asyncio.create_task(each) for each in (worker.run(), world.while_up(worker))]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        ended = next(task for task in tasks if task.done())
        await stop(tasks)
        with contextlib.suppress(Crash):
            return ended.result() and world.alive
    return False


def simulate(seed, worker_class=service.Worker):
    """Raises an AssertionError that names the seed. Returns the faults that came up."""
    world = World(random.Random(seed))
    logs.configure("critical")
    with (
        tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder,
        mock.patch.object(connection, "Link", partial(Link, world)),
        mock.patch.object(sources, "WITHIN", 1),
        mock.patch.object(random, "uniform", world.rng.uniform),
        mock.patch.object(partition, "SLACK", 0),
    ):
        path = Path(folder, "state.db")
        try:
            while True:
                with asyncio.Runner(loop_factory=Hurried) as runner:
                    if runner.run(live(world, path, worker_class)):
                        break
                world.while_away()
            check(world, path, TUB)
        except Exception as error:
            raise AssertionError(f"seed {seed} fails: {error!r}") from error
    return world.faults + Counter([world.broker.habit])


if __name__ == "__main__":
    first, count = int(sys.argv[1]), int((sys.argv[2:] or [1])[0])
    faults = sum((simulate(seed) for seed in range(first + 1, first + count)), simulate(first))
    print(f"{count} seeds pass, through these faults: {json.dumps(faults)}")
