"""Waits at a gate: a worker's, or one of its own that runs a config file's pulls."""

import asyncio
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from deciban.cli.remote import Remote
from deciban.errors import InputError, ServiceError, shown
from deciban.present.terminal import printable, say
from deciban.protocol.commands import Command
from deciban.protocol.messages import GateReply
from deciban.tasks import first
from deciban.tracking.tracker import Tracker
from deciban.words import listed
from deciban.worker import logs
from deciban.worker.gate import check_suits, gate
from deciban.worker.pulls.puller import Puller
from deciban.worker.settings import Settings

PAUSE, PLAIN_EVERY = 0.5, 30.0


class Progress:
    """At a terminal it is drawn again in place. Elsewhere it is plain lines, now and then."""

    def __init__(self) -> None:
        self._began, self._drawn = time.monotonic(), 0
        self._told: list[str] = []
        self._told_at = -PLAIN_EVERY

    def show(self, lines: list[str]) -> None:
        waited = time.monotonic() - self._began
        clock = f"[{int(waited // 60)}:{int(waited % 60):02}] "
        timed = [printable(each) for each in (clock + lines[0], *lines[1:])]
        if sys.stderr.isatty():
            self.clear()
            width, height = shutil.get_terminal_size()
            rows = [row for each in timed for row in _wrapped(each, width - 1)][: height - 1]
            print(*rows, sep="\n", file=sys.stderr, flush=True)
            self._drawn = len(rows)
        elif _gist(lines) != _gist(self._told) or waited >= self._told_at + PLAIN_EVERY:
            print(*timed, sep="\n", file=sys.stderr, flush=True)
            self._told, self._told_at = lines, waited

    def clear(self) -> None:
        if self._drawn:
            print(f"\x1b[{self._drawn}F\x1b[J", end="", file=sys.stderr, flush=True)
            self._drawn = 0


async def wait_at(
    worker: Remote, dice: Sequence[str], revision: str | None, seconds: float
) -> GateReply:
    """A worker that goes away is waited for, once it has answered."""
    latest = await worker.gate(dice, revision, starts=True)
    rounds = dict(latest.rounds)
    if page := worker.page_of_gate(dice, revision):
        say(f"Follow it at {page}")

    async def ask() -> GateReply:
        try:
            reply = await worker.gate(dice, revision, starts=False)
        except ServiceError as error:
            return GateReply(status="wait", text=f"wait: {error}", rounds={}, reports=[])
        if taken := [die for die, own in rounds.items() if reply.rounds.get(die) != own]:
            names = listed(map(shown, taken))
            raise ServiceError(f"the round of {names} was taken by another revision, or reset.")
        rounds.update(reply.rounds)
        return reply

    return await _wait(latest, ask, seconds)


class _Memory:
    """Takes the place of a worker and its state file."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker

    async def take(self, commands: list[Command]) -> None:
        for refusal in self._tracker.apply(commands, time.time()).refusals:
            if refusal.throws:
                raise InputError(refusal.reason)

    async def bookmarks(self) -> dict[str, int]:
        return {}

    async def save(self, bookmarks: dict[str, int]) -> None:
        pass


async def wait_alone(
    config: Path, dice: Sequence[str], since: float | None, seconds: float
) -> GateReply:
    settings, tracker, began = Settings.gather(config), Tracker(), since or time.time()
    tracker.serve(settings.catalogue())
    if not (pulls := settings.pulls_for(tracker.catalogue)):
        raise InputError(f"{config} has no [[pulls]]. To ask a worker, leave out --config.")
    if began > time.time():
        raise InputError("--since is in the future. A time with no zone is in UTC.")
    if None not in (known := {pull.die for pull in pulls}) and (others := set(dice) - known):
        raise InputError(f"no pull of {config} is of {listed(map(shown, sorted(others)))}.")
    for pull in pulls:
        if not dice or pull.die in dice:
            check_suits(pull.model)
    logs.configure("error")  # The gate's own text tells of the pulls.
    tracker.warm_up()
    puller = Puller(_Memory(tracker), began)
    puller.take_up(pulls)

    async def ask() -> GateReply:
        return gate(tracker, dice or puller.dice, None, puller, is_over_all=not dice)

    async def wait() -> GateReply:
        await puller.caught_up()
        return await _wait(await ask(), ask, seconds)

    return await first(wait(), puller.run())


async def _wait(
    reply: GateReply, ask: Callable[[], Awaitable[GateReply]], seconds: float
) -> GateReply:
    progress, deadline = Progress(), time.monotonic() + seconds
    try:
        while reply.status == "wait" and (left := deadline - time.monotonic()) > 0:
            progress.show(reply.text.split("\n"))
            await asyncio.sleep(min(PAUSE, left))
            reply = await ask()
    finally:
        progress.clear()
    if reply.status == "wait" and seconds:
        say("Time has run out, and there is no verdict.")
    return reply


def _wrapped(line: str, width: int) -> list[str]:
    return textwrap.wrap(line, max(width, 20), subsequent_indent="    ")


def _gist(lines: list[str]) -> set[str]:
    """Without their figures."""
    return {re.sub(r"[-+]?[0-9][0-9.,]*", "", each) for each in lines}
