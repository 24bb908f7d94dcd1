"""`replay --broker`: the files' throws go to a running worker, at their recorded pace.

Every file is read to its end first, so a bad line stops the replay before anything is sent.
"""

import asyncio
import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta

import msgspec

from deciban.bus.broker import Broker
from deciban.bus.client.requests import asking, check_models, request, request_each
from deciban.bus.client.sender import Sender
from deciban.bus.running import run
from deciban.cli.replay_files import read_files
from deciban.errors import InputError, shown
from deciban.files.catalogue import Catalogue
from deciban.files.input_file import Recorder, listed
from deciban.files.options import Options
from deciban.files.recording import Recording
from deciban.files.resuming import Resumption, resume
from deciban.inference.models.model import Model
from deciban.present.report_text import counted
from deciban.present.terminal import say
from deciban.protocol.commands import Reset, checked_name
from deciban.protocol.reports import Report, SentFile
from deciban.tracking.sources import FILE

MESSAGE = 1_000
"""Throws of one die in a message, when they have no times of their own."""


def send_files(
    paths: Sequence[str],
    catalogue: Catalogue,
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

        def recorder(path: str, label: str) -> Recorder:
            spool = stack.enter_context(tempfile.TemporaryFile())
            recordings.append(Recording(path, label, spool, catalogue))
            return recordings[-1].add

        dice = list(read_files(paths, catalogue, options, recorder).roster.dice)
        return run(_send_all(recordings, dice, broker, speed, source))


async def _send_all(
    recordings: Sequence[Recording],
    dice: Sequence[str],
    broker: Broker,
    speed: float,
    source: str | None,
) -> tuple[Iterator[Report], dict[str, Model]]:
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

    asked = ({"die": die, "definition": True} for die in dice)
    replies = await request_each(broker, "get", asked, say)
    latest = {reply["model_digest"]: reply for reply in replies}
    return (msgspec.convert(reply, Report) for reply in replies), {
        digest: Model.from_dict(reply["model"], reply["definition"])
        for digest, reply in latest.items()
    }


async def _plan(recording: Recording, broker: Broker, source: str | None) -> Resumption:
    files: defaultdict[str, list[SentFile]] = defaultdict(list)
    following: dict[str, str] = {}
    async with asking(broker, "get", say) as ask:
        for die in recording.dice:
            reply = {"more": True}
            while reply.get("more"):  # A new die's reply is an error.
                reply = await ask({"die": die, "files": True, "after": len(files[die])})
                files[die] += msgspec.convert(reply.get("files", []), list[SentFile])
            if reply.get("throws"):
                following[die] = str(reply["model"])
    plan = resume(recording, files, source)
    _check_rounds(plan, following)
    return plan


def _check_rounds(plan: Resumption, following: dict[str, str]) -> None:
    """Throws that the worker refuses use up their numbers, and could never be sent again."""
    clashes = []
    for _, command, _ in plan.rest() if following else ():
        model = following.pop(command.die, None)
        if model and not isinstance(command, Reset) and command.model != model:
            clashes.append(f"{shown(command.die)} follows {model} (not {command.model})")
    if clashes:
        raise InputError(
            f"nothing was sent: at the worker, {listed(clashes)}. To change a die's model, "
            "start its next round with `deciban reset DIE`, then replay again."
        )


def _announce(plan: Resumption, broker: Broker) -> None:
    recording, sent = plan.recording, sum(plan.sent.values())
    new = counted(max(recording.throws - sent, 0), "new throw" if sent else "throw")
    before = f"The worker has the {sent:,} before them." if sent else ""
    again = "Sending the file again, even after it has grown, counts nothing twice."
    say(f"{recording.label}: sending {new} to {broker} as {plan.source}. {before or again}")


async def _send(plan: Resumption, sender: Sender, speed: float) -> None:
    waiting: dict[str, tuple[list[object], Model, str]] = {}

    async def send_waiting(*dice: str) -> None:
        for die in dice or list(waiting):
            faces, model, check = waiting.pop(die)
            await sender.throw(die, faces, model=model, check=check)

    origin: tuple[float, float] | None = None
    for place, command, trail in plan.rest():
        die = command.die
        if isinstance(command, Reset):
            await send_waiting()
            await sender.flush()
            await request(sender.broker, "reset", die=die, transaction=f"{plan.source}/{place}")
            continue
        model, when, check = (
            plan.recording.models[command.model or ""],
            command.time,
            plan.check(trail),
        )
        if when is None and command.evidence is None:
            faces = waiting[die][0] if die in waiting else []
            faces += command.faces
            waiting[die] = faces, model, check
            if len(faces) >= MESSAGE:
                await send_waiting(die)
            elif place % (50 * MESSAGE) == 0:
                await send_waiting()
            continue
        await send_waiting()
        if when is not None and math.isfinite(speed):
            if origin is None:
                origin = when, time.monotonic()
                _warn_of_length((plan.recording.last_time - when) / speed)
            await asyncio.sleep(origin[1] + (when - origin[0]) / speed - time.monotonic())
        if command.evidence is None:
            await sender.throw(die, command.faces, model=model, time=when, check=check)
        else:
            await sender.throw(die, command.faces, model=model, time=when)
            await sender.observe(die, command.evidence, model=model, time=when, check=check)
    await send_waiting()


def _warn_of_length(seconds: float) -> None:
    if seconds >= 2:
        length = timedelta(seconds=round(min(seconds, 1e12)))
        say(f"At this pace that takes {length}. --speed changes it; inf does not wait.")
