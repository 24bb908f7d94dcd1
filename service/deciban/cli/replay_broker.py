"""`replay --broker`: the files' throws go to a running worker, at their recorded pace.

Every file is read to its end first, so a bad line stops the replay before anything is sent.
"""

import ast
import asyncio
import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta

import msgspec

from deciban.bus.broker import Broker
from deciban.bus.client.requests import asking, check_models, reports_from, request
from deciban.bus.client.sender import Sender
from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.present.terminal import say
from deciban.protocol.checks import checked_name
from deciban.protocol.commands import Command, Faces, Reset, join_faces
from deciban.protocol.messages import SentFile
from deciban.sources.files.options import Options
from deciban.sources.files.replay import replay_files
from deciban.sources.sending.recording import Recording
from deciban.sources.sending.resumption import Resumption, resume
from deciban.tasks import run
from deciban.tracking.outcome import Outcome
from deciban.tracking.sources import FILE
from deciban.tracking.tracker import Tracker
from deciban.words import counted, listed

MESSAGE = 1_000
"""Throws of one die in a message, when they have no times of their own."""


def send_files(
    paths: Sequence[str],
    tracker: Tracker,
    options: Options,
    broker: Broker,
    speed: float,
    source: str | None,
) -> tuple[Iterator[Report], dict[str, Model]]:
    """The worker's reports of the files' dice, and their models by digest."""
    if source is not None:
        if len(paths) > 1:
            raise InputError("--source names one file. Send the others by themselves.")
        source = checked_name("source", FILE + source.removeprefix(FILE))
    recordings: list[Recording] = []
    with ExitStack() as stack:

        def recorder(path: str, label: str) -> Callable[[Outcome], None]:
            spool = stack.enter_context(tempfile.TemporaryFile())
            recordings.append(Recording(path, label, spool, tracker))
            return recordings[-1].add

        replay_files(paths, tracker, options, say, recorder)
        run(_send_all(recordings, broker, speed, source))
    reports, models = run(reports_from(broker, tracker, say))
    return iter(reports), models


async def _send_all(
    recordings: Sequence[Recording],
    broker: Broker,
    speed: float,
    source: str | None,
) -> None:
    await check_models(broker, {m for each in recordings for m in each.models.values()})
    if len(recordings) > 1:  # So that a later file's refusal comes before anything is sent.
        for recording in recordings:
            await _plan(recording, broker, source)
    for recording in recordings:
        plan = await _plan(recording, broker, source)
        _announce(plan, broker)
        async with Sender(
            broker,
            *recording.models.values(),
            source=plan.source,
            numbers=plan.sent,
            on_trouble=say,
        ) as sender:
            await _send(plan, sender, speed)


async def _plan(recording: Recording, broker: Broker, source: str | None) -> Resumption:
    files: defaultdict[str, list[SentFile]] = defaultdict(list)
    following: dict[str, str] = {}
    known: set[str] = set()
    async with asking(broker, "get", say) as ask:
        for die in recording.dice:
            reply = {"more": True}
            while reply.get("more"):  # A new die's reply is an error.
                reply = await ask({"die": die, "files": True, "after": len(files[die])})
                files[die] += msgspec.convert(reply.get("files", []), list[SentFile])
            if "round" in reply:
                known.add(die)
            if reply.get("throws"):
                following[die] = str(reply["model"])
    plan = resume(recording, files, source)
    _check_resets(plan, known)
    _check_rounds(plan, following)
    return plan


def _check_resets(plan: Resumption, known: set[str]) -> None:
    """Where the worker drops a sender's throws as its own, it may have had their reset too."""
    numbered = set()
    for _, command, _ in plan.rest() if known else ():
        if command.seq and command.die in known:
            numbered.add(command.die)
        is_bare_reset = isinstance(command.what, Reset) and not command.what.transaction
        if is_bare_reset and command.die in numbered:
            raise InputError(
                f"nothing was sent: the worker has {shown(command.die)} already, and the file "
                "resets it with no `transaction`, which could end a round twice. Take that line "
                "out if the worker has had it, or else give it a `transaction`."
            )


def _check_rounds(plan: Resumption, following: dict[str, str]) -> None:
    """Throws that the worker refuses use up their numbers, and could never be sent again."""
    clashes = []
    for _, command, _ in plan.rest() if following else ():
        model = following.pop(command.die, None)
        if model and not isinstance(command.what, Reset) and command.model != model:
            clashes.append(f"{shown(command.die)} follows {model} (not {command.model})")
    if clashes:
        raise InputError(
            f"nothing was sent: at the worker, {listed(clashes)}. To change a die's model, "
            "start its next round with `deciban reset DIE`, then replay again."
        )


def _announce(plan: Resumption, broker: Broker) -> None:
    recording, sent = plan.recording, sum(plan.sent.values())
    unit = "item" if recording.has_counts else "throw"
    new = counted(max(recording.throws - sent, 0), f"new {unit}" if sent else unit)
    before = f"The worker has the {sent:,} before them." if sent else ""
    again = "Sending the file again, even after it has grown, counts nothing twice."
    say(f"{recording.label}: sending {new} to {broker} as {plan.source}. {before or again}")


async def _send(plan: Resumption, sender: Sender, speed: float) -> None:
    waiting: dict[str, Command] = {}

    async def send_waiting(*dice: str) -> None:
        for die in dice or list(waiting):
            await sender.send(waiting.pop(die))

    origin: tuple[float, float] | None = None
    for place, command, trail in plan.rest():
        die = command.die
        if isinstance(command.what, Reset):
            await send_waiting()
            await sender.flush()
            own = command.what.transaction  # The worker may have had it already.
            transaction = ast.literal_eval(own) if own else f"{plan.source}/{place}"
            await request(sender.broker, "reset", die=die, transaction=transaction)
            continue
        command.check = plan.check(trail)
        is_bare = command.time is None and command.seq is None and not command.arm
        if is_bare and isinstance(command.what, Faces):
            if die in waiting and not join_faces(waiting[die], command):
                await send_waiting(die)
            if waiting.setdefault(die, command).size >= MESSAGE:
                await send_waiting(die)
            elif place % (50 * MESSAGE) == 0:
                await send_waiting()
            continue
        await send_waiting()
        if (when := command.time) is not None and math.isfinite(speed):
            if origin is None:
                origin = when, time.monotonic()
                _warn_of_length((plan.recording.last_time - when) / speed)
            await asyncio.sleep(origin[1] + (when - origin[0]) / speed - time.monotonic())
        await sender.send(command)
    await send_waiting()


def _warn_of_length(seconds: float) -> None:
    if seconds >= 2:
        length = timedelta(seconds=round(min(seconds, 1e12)))
        say(f"At this pace that takes {length}. --speed changes it; inf does not wait.")
