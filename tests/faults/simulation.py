"""The real worker loop and store, on a scripted link and a failing disk.

Every choice comes from one seed, so a failure can be run again:

    python -m tests.faults.simulation FIRST_SEED [COUNT]
"""

import asyncio
import contextlib
import json
import os
import random
import sqlite3
import sys
import tempfile
from pathlib import Path
from unittest import mock

from deciban import Broker, Model
from deciban.bus.link import LinkDown
from deciban.worker import logs, service, sweep
from deciban.worker.local import LocalEngine
from deciban.worker.store import Store
from tests.faults.oracle import check
from tests.faults.world import Crash, Finished, World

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
        super().write(commit)
        if self.world:
            if commit.packets:
                self.world.committed()
            self.world.step("after the commit")


async def live(world, path, worker_class):
    """One process of the worker, from its start to its crash."""
    with contextlib.closing(FailingStore(path)) as store:
        worker = worker_class(BROKER, LocalEngine(store, [TUB]))
        store.world, world.alive = world, True
        while True:
            with contextlib.suppress(LinkDown):
                await worker._connect()


def simulate(seed, worker_class=service.Worker):
    """Raises an AssertionError that names the seed. Returns the faults that came up."""
    world = World(random.Random(seed))
    logs.configure("error")
    with (
        tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder,
        mock.patch.object(service, "connect", world.connect),
        mock.patch.object(sweep, "SLACK", 0),
    ):
        path = Path(folder, "state.db")
        try:
            with contextlib.suppress(Finished):
                while True:
                    with contextlib.suppress(Crash):
                        asyncio.run(live(world, path, worker_class))
            check(world, path, TUB)
        except Exception as error:
            raise AssertionError(f"seed {seed} fails: {error!r}") from error
    return world.faults


if __name__ == "__main__":
    first, count = int(sys.argv[1]), int((sys.argv[2:] or [1])[0])
    faults = sum((simulate(seed) for seed in range(first + 1, first + count)), simulate(first))
    print(f"{count} seeds pass, through these faults: {json.dumps(faults)}")
