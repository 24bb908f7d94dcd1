"""The demo itself: a broker, a worker and a feeder in one process."""

import asyncio
import contextlib
import itertools
import secrets
import tempfile
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.live import Live

from deciban.bus.client.requests import request_each
from deciban.bus.client.sender import Sender
from deciban.bus.embedded import embedded_broker
from deciban.engine.local import LocalEngine
from deciban.engine.retention import Retention
from deciban.feeder.feed import Tempo, search
from deciban.feeder.tub import Tub
from deciban.inference.models.model import Model
from deciban.inference.planning.search import STRATEGIES, Strategy
from deciban.inference.planning.tubs import simulate_tubs
from deciban.present.charts import Panel, Walk, tone_of
from deciban.present.terminal import print_json
from deciban.present.tub_view import TubView
from deciban.protocol.messages import Progress
from deciban.storage.store import Store
from deciban.tasks import first
from deciban.tracking.tracker import Tracker
from deciban.web.launch import run_worker
from deciban.worker import logs
from deciban.worker.service import Worker
from deciban.worker.settings import Site

DICE, LOADED_PLACE = 100, 19
RATE, HURRY_AFTER = 100, 7.0
LIVE_RATE, LINGER = 40, 30.0
COMPARED_TUBS = 1_000

NEXT = """
Try next:
  deciban demo --live              tub after tub, with the dashboard in your browser
  deciban replay - --model d6      type the throws of a die of your own
  deciban plan --model d20         how many throws a test will take"""


class Show:
    def __init__(self, seed: int | None, *, live: bool, json: bool, plot: Path | None) -> None:
        self._seed = secrets.randbelow(10**6) if seed is None else seed
        self._live, self._json, self._plot = live, json, plot
        self._model = Model.load("tub")
        self._random = np.random.default_rng(self._seed)
        self._console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)

    async def run(self) -> None:
        logs.configure("error")
        with (
            tempfile.TemporaryDirectory(prefix="deciban-") as folder,
            contextlib.closing(Store(Path(folder, "demo.db"))) as store,
        ):
            async with embedded_broker() as broker:
                engine = LocalEngine(store, Tracker(self._model), Retention(3_600, 3_600, 3_600))
                worker = Worker(broker, engine)
                site = Site() if self._live else None
                await first(run_worker(worker, site, self._announce), self._feed(worker))
        if not self._json:
            self._compare()
            print(NEXT)

    def _announce(self, url: str) -> None:
        self._console.print(f"Dashboard: {url}")

    async def _feed(self, worker: Worker) -> None:
        await worker.online.wait()
        broker = worker.broker
        self._console.print(f"Seed {self._seed}. Every throw goes through the broker at {broker}")
        self._console.print(f"The loaded die is number {LOADED_PLACE + 1}. The worker is not told.")
        if not self._live:
            await self._search(worker, [LOADED_PLACE], "serial", Tempo(RATE, HURRY_AFTER))
            return
        self._console.print(
            f"Join in:  mosquitto_sub -h {broker.host} -p {broker.port} -v -t 'deciban/decisions/#'"
            "\nCtrl-C stops the demo."
        )
        await self._search(worker, [LOADED_PLACE], "serial", Tempo(LIVE_RATE))
        for strategy in itertools.cycle(reversed(STRATEGIES)):
            await self._search(worker, 1, strategy, Tempo(LIVE_RATE))

    async def _search(
        self, worker: Worker, loaded: int | list[int], strategy: Strategy, pace: Tempo
    ) -> None:
        tub = Tub(self._model, DICE, loaded, self._random, secrets.token_hex(3))
        view = TubView(self._model, tub.dice)
        live = Live(view, console=self._console, refresh_per_second=15, redirect_stdout=False)
        walks: dict[str, Walk] = {}

        def watch(die: str, faces: list[object], progress: Progress) -> None:
            view.watch(die, faces, progress)
            walk = walks.get(die)
            if walk is None or walk.tone != "open":
                walk = walks[die] = Walk.begin(die, walk.round + 1 if walk else 1, self._model)
            walk.step(walk.throws[-1] + len(faces), progress.log_odds)
            walk.tone = tone_of(progress)

        async with Sender(worker.broker, self._model) as sender:
            with live if self._console.is_terminal else contextlib.nullcontext():
                found = await search(tub, sender, strategy, pace, watch=watch)
        if self._json:
            print_json([found])
        else:
            print(found.told(tub))
        if self._plot and found.accepted:
            from deciban.present.throw_plot import drawn, save

            [report] = await worker.engine.queries.reports([found.accepted])
            panel = Panel(self._model, list(walks.values()), report)
            await asyncio.to_thread(lambda path: save(drawn([panel]), path), self._plot)
        if self._live:
            await asyncio.sleep(LINGER)
            # The page should speak of the next tub alone.
            await request_each(
                worker.broker, "reset", [{"die": die, "forget": True} for die in walks]
            )

    def _compare(self) -> None:
        print(f"\nThe same hunt in {COMPARED_TUBS:,} simulated tubs, with the loaded die anywhere:")
        ways = {
            "serial": "one die after another",
            "suspect": "the most suspect die first",
        }
        costs = simulate_tubs(self._model, DICE, COMPARED_TUBS, seed=self._seed)
        for strategy, cost in costs.items():
            print(
                f"  {ways[strategy]:<28}{cost.mean_throws:>6,.0f} throws on average, "
                f"missed or wrong in {cost.failure:.1%}"
            )
