"""The commands that end, begin or amend a die's round, and their replies."""

import msgspec

from deciban.errors import InputError, shown
from deciban.protocol.commands import (
    Action,
    Close,
    Reset,
    Restore,
    Resume,
)
from deciban.protocol.events import Cleared
from deciban.protocol.messages import CloseReply, Refused, ResetReply
from deciban.tracking import retraction
from deciban.tracking.counts import Intake
from deciban.tracking.extras import Start
from deciban.tracking.journal import (
    Closed,
    Ended,
    Entry,
)
from deciban.tracking.outcome import Outcome, Refusal
from deciban.tracking.queue import Queue
from deciban.tracking.revisions import start_of
from deciban.tracking.roster import Die, Roster


class Rounds:
    def __init__(
        self, roster: Roster, outcome: Outcome, queue: Queue, now: float, keep_rounds: bool
    ) -> None:
        self._roster, self._outcome, self._queue = roster, outcome, queue
        self._now, self._keep_rounds = now, keep_rounds

    def act_once(self, name: str, action: Action) -> None:
        key = name, action.transaction or ""
        if (reply := self._roster.replies.get(key)) is None:
            try:
                done = self._act(name, action)
            except InputError as error:
                done = Refused(error=str(error))
            reply = msgspec.json.encode(done)
            if action.transaction:
                self._roster.replies[key] = self._outcome.transactions[key] = reply
        self._outcome.resets[self._outcome.commands] = reply

    def _act(self, name: str, action: Action) -> ResetReply | CloseReply | Refused | None:
        if isinstance(action, Reset):
            return self.reset(name, action)
        if (die := self._roster.dice.get(name)) is None:
            return self._no_die(name)
        self._queue.flush()
        if isinstance(action, Close):
            self._close(name, die, action)
        else:
            retraction.retract(name, die, action.mark, self._now, self._outcome)
        die.time, die.only_thrown, self._outcome.changed[name] = self._now, False, None
        report = die.table.report(die.row)
        fields = ("die", "round", "decision", "verdict", "code")
        return CloseReply(**{field: getattr(report, field) for field in fields})

    def _close(self, name: str, die: Die, close: Close) -> None:
        table = die.table
        entry = Entry(name, 0, table.model.digest, Closed(), self._now)
        for pair, own in table.comparisons_of(0):
            if die.row in own.extras:
                Intake(table, die.row, self._queue, entry, pair, own).flush()
        die.tail = die.base = None
        if die.row in table.extras:
            die.senders.is_closed |= close.ends_round
        if table.is_open(die.row) and close.ends_round:
            entry.round, die.begun = table.round(die.row), True
            self._outcome.journal.append(entry)
        if die.begun:
            self._queue.tell(table.close(die.row, ends_round=close.ends_round), None)

    def _no_die(self, name: str) -> Refused:
        reason = f"there is no die {shown(name)}."
        self._outcome.refusals.append(Refusal(self._outcome.commands, reason))
        return Refused(error=reason)

    def reset(self, name: str, reset: Reset) -> ResetReply | Refused | None:
        outcome, die = self._outcome, self._roster.dice.get(name)
        if reset.if_idle_since is not None and (die is None or die.time > reset.if_idle_since):
            return None
        self._queue.flush()
        if reset.revision is not None and (die is None or die.revision == reset.revision):
            return self._keep_round(name, reset.revision)
        outcome.events.append(Cleared(name))  # Even with no die: other state may have left one.
        if die is None:
            return self._no_die(name)
        number = die.table.round(die.row)
        ended = Ended(reset.forget, die.table.epilogue(die.row), reset.transaction)
        entry = Entry(name, number, die.table.model.digest, ended, self._now)
        outcome.taken.append(entry)
        outcome.journal.append(entry)
        if self._keep_rounds:
            outcome.finished += die.table.detailed_reports([die.row])
        if reset.forget:
            self._roster.remove(name)
            outcome.changed.pop(name, None)
            outcome.removed.add(name)
            return ResetReply(die=name, forgotten=True)
        self._roster.restart(name, self._roster.successor(die.table), number + 1)
        if reset.revision is not None or die.row in die.table.extras:
            die.senders.start = start_of(die.senders, reset.revision, self._now)
        die.time, outcome.changed[name] = self._now, None
        return ResetReply(die=name, forgotten=False, round=number + 1)

    def _keep_round(self, name: str, revision: str) -> ResetReply:
        """A die that does not exist yet must remember whose its first round is."""
        if (die := self._roster.dice.get(name)) is None:
            served = self._roster.catalogue.served
            die = self._roster.enrol(name, self._roster.table_of(served[0]))
            die.senders.start = Start(self._now, revision)
            die.time, self._outcome.changed[name] = self._now, None
        return ResetReply(die=name, forgotten=False, round=die.table.round(die.row))

    def resume(self, name: str, resume: Resume) -> None:
        table = self._roster.tables[resume.model_digest]
        if name in self._roster.dice:
            self.reset(name, Reset())
        else:
            self._roster.enrol(name, table)
        self._roster.restart(name, table, resume.round)
        self._roster.begin(name, table)

    def restore(self, name: str, restore: Restore) -> None:
        self._queue.flush()
        die = self._roster.dice[name]
        if die.table.is_open(die.row) and any(restore.epilogue.late):
            raise InputError("it has late throws, but its own do not decide it.")
        die.table.restore(die.row, restore.epilogue)
