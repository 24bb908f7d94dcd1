"""The engine of a single worker: a tracker in memory, and one SQLite file."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence

import msgspec

from deciban.bus.codec import Message
from deciban.bus.running import together
from deciban.inference.models.model import Model
from deciban.protocol.commands import Reset
from deciban.protocol.reports import Report, SentFile, Totals
from deciban.storage.compaction import Compaction
from deciban.storage.pruning import Retention, pause_for, pruned_pages
from deciban.storage.store import Changes, Commit, Letter, Reader, Store
from deciban.tracking.outcome import Cleared, Outcome
from deciban.tracking.sources import FILE, sent_files, wanted_apart
from deciban.tracking.tracker import Tracker
from deciban.worker import ranking
from deciban.worker.engine import HISTORY_PAGE, History, Tell, letter, stamped
from deciban.worker.intake import Delivery
from deciban.worker.redelivery import Packets
from deciban.worker.settings import MAX_DICE

OUTBOX_PAGE = 500


def restore(reader: Reader, tracker: Tracker) -> int:
    """Load the stored dice. Returns how many copies were read."""
    roster, copies = tracker.roster, 0
    for model in reader.models():
        roster.table_of(model)
    dice, removed = roster.dice, set[str]()
    for changes in reader.changes():
        roster.load(
            [die for die in changes.saved if die.name not in dice and die.name not in removed]
        )
        removed.update(changes.removed)
        copies += len(changes.saved) + len(changes.removed)
    return copies


class LocalEngine:
    def __init__(
        self,
        store: Store,
        models: Sequence[Model],
        *,
        max_dice: int = MAX_DICE,
        retention: Retention | None = None,
    ) -> None:
        self.models = models
        self.session = store.session()
        self.log: str = store.setting("log")
        self.tracker = Tracker(*models, max_dice=max_dice)
        self._store = store
        self._retention = retention or Retention()
        self._compaction = Compaction(
            self.tracker.roster, store.last_sweep(), restore(store, self.tracker)
        )
        self._stored_models = {model.digest for model in store.models()}
        self._totals = store.totals()
        self._number = store.last_number()
        self._unwritten: deque[Commit] = deque()
        self._offered = self._delivered = self._deleted = 0
        self._posted = asyncio.Event()
        self._write(Commit(models=self._new_models()))

    async def recover(self) -> None:
        self._write()

    async def packets(self) -> list[Packets]:
        return self._store.packets()

    async def save_session(self) -> None:
        self._write(Commit(settings={"session": msgspec.json.encode(self.session)}))

    def is_behind(self) -> bool:
        return False

    async def ready(self) -> None:
        return

    def sift(self, messages: list[Message]) -> list[Message]:
        return [message for message in messages if not message.resent]

    async def commit(self, delivery: Delivery) -> Outcome:
        now, roster = time.time(), self.tracker.roster
        self._write()  # What is read back below must be up to date.
        for die, source in wanted_apart(delivery.commands, roster.dice):
            if seen := self._store.source(die, source):
                roster.apart.setdefault(die, {})[source] = seen
        outcome = self.tracker.apply(delivery.commands, now, self._answered(delivery))
        roster.apart.clear()
        outcome.totals.add(delivery.totals)
        self._totals.add(outcome.totals)

        commit = Commit(now, packets=delivery.packets, apart=outcome.apart)
        commit.settings["totals"] = msgspec.json.encode(self._totals)
        commit.models = self._new_models()
        commit.changes = Changes(list(outcome.removed), list(map(roster.save, outcome.changed)))
        commit.journal = outcome.journal
        commit.resets = outcome.transactions
        self._compaction.extend(commit)
        self._post(outcome, commit)
        self._write(commit)
        return outcome

    async def unsent(self) -> list[Letter]:
        while not (entries := self._store.outbox(self._delivered, OUTBOX_PAGE)):
            self._posted.clear()
            await self._posted.wait()
        self._offered = entries[-1][0]
        return [entry for _, entry in entries]

    async def sent(self) -> None:
        # The entries go with the next commit: one that is sent again is the same message.
        self._delivered = self._offered

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        known = [die for die in dice if die in self.tracker]
        return list(self.tracker.reports(known, detailed=detailed))

    async def model(self, digest: str) -> Model:
        return self.tracker.roster.tables[digest].model

    async def files(self, die: str) -> list[SentFile]:
        within = self.tracker.roster.dice[die].sources
        return list(sent_files(within, self._store.sources(die, FILE)))

    async def history(self, after: int, limit: int = HISTORY_PAGE) -> History:
        return History(self._store.history(after, limit), self._store.pruned() + 1, self._number)

    async def census(self) -> tuple[Totals, int, int]:
        return self._totals, len(self.tracker), self.tracker.open

    async def suspects(
        self, limit: int, text: str = "", *, only_open: bool = False
    ) -> tuple[list[str], int]:
        return await ranking.suspects(self.tracker.roster, limit, text, only_open)

    async def verdicts(self) -> dict[tuple[str, str], int]:
        return await ranking.verdicts(self.tracker.roster)

    async def maintain(self, tell: Tell) -> None:
        kept = self._retention
        await together(
            self._tidy_outbox(),
            self._forget_idle_dice(kept.forget_after),
            self._prune_journal(kept.prune_after),
            self._prune_history(kept.prune_history_after),
        )

    def settle(self) -> None:
        """Delete the outbox's entries that have reached the broker."""
        if self._delivered > self._deleted and not self._unwritten:
            self._write(Commit())

    def _post(self, outcome: Outcome, commit: Commit) -> None:
        """Number the decisions and alerts, and put them in the history and the outbox."""
        for place, event in enumerate(outcome.events):
            if isinstance(event, Cleared):
                commit.outbox.append(letter(event))
                continue
            self._number += 1
            outcome.events[place] = stamped(event, commit.time, self.log, self._number)
            posted = letter(outcome.events[place])
            commit.outbox.append(posted)
            commit.history.append((self._number, posted.payload))

    def _write(self, *commits: Commit) -> None:
        # The tracker has moved on already, so a commit that fails is kept and tried again.
        self._unwritten += commits
        while self._unwritten:
            commit = self._unwritten[0]
            commit.delivered = self._delivered
            self._store.write(commit)
            self._deleted = self._unwritten.popleft().delivered
            if commit.outbox:
                self._posted.set()

    def _answered(self, delivery: Delivery) -> dict[tuple[str, str], bytes]:
        places = (each.command for each in delivery.requests if each.command is not None)
        resets = (delivery.commands[place] for place in places)
        keys = [(r.die, r.transaction) for r in resets if isinstance(r, Reset) and r.transaction]
        return {key: reply for key in keys if (reply := self._store.reset_reply(*key))}

    def _new_models(self) -> list[Model]:
        tables = self.tracker.roster.tables
        new = [table.model for digest, table in tables.items() if digest not in self._stored_models]
        self._stored_models.update(model.digest for model in new)
        return new

    async def _tidy_outbox(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.settle()

    async def _forget_idle_dice(self, after: float | None) -> None:
        while after:
            await asyncio.sleep(pause_for(after))
            before = time.time() - after
            idle = [name for name, die in self.tracker.roster.dice.items() if die.time < before]
            for start in range(0, len(idle), 1_000):
                page = idle[start : start + 1_000]
                await self.commit(Delivery([Reset(die, True, None, before) for die in page]))
                await asyncio.sleep(0)

    async def _prune_journal(self, after: float | None) -> None:
        while after:
            await asyncio.sleep(pause_for(after))
            open_rounds = {
                name: die.table.round(die.row)
                for name, die in self.tracker.roster.dice.items()
                if die.table.is_open(die.row)
            }
            before = time.time() - after
            pages = await asyncio.to_thread(pruned_pages, self._store.path, before, open_rounds)
            self._store.rewrite_journal(pages)
            await asyncio.sleep(min(after / 2, 6 * 3600))

    async def _prune_history(self, after: float | None) -> None:
        while after:
            found = self._store.prune_history(max(0, time.time() - after))
            await asyncio.sleep(0 if found else pause_for(after))
