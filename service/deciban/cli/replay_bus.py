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
from deciban.bus.producer import Producer
from deciban.bus.requests import check_models, replies_to, request, request_each
from deciban.bus.running import run
from deciban.cli.replay_files import read_files, say
from deciban.cli.wording import counted
from deciban.files.catalogue import Catalogue
from deciban.files.options import Options
from deciban.files.reading import Recorder, listed
from deciban.files.recording import Recording
from deciban.inference.errors import InputError, shown
from deciban.inference.model import Model
from deciban.tracking.commands import Reset
from deciban.tracking.reports import Report

MESSAGE = 1_000
"""Throws of one die in a message, when they have no times of their own."""


def send_files(
    paths: Sequence[str], catalogue: Catalogue, options: Options, broker: Broker, speed: float
) -> tuple[Iterator[Report], dict[str, Model]]:
    """The worker's reports of the files' dice, and their models by digest."""
    recordings: list[Recording] = []
    with ExitStack() as stack:

        def recorder(label: str) -> Recorder:
            spool = stack.enter_context(tempfile.TemporaryFile())
            recordings.append(Recording(label, spool, catalogue))
            return recordings[-1].add

        dice = list(read_files(paths, catalogue, options, recorder).roster.dice)
        return run(_send_all(recordings, dice, broker, speed))


async def _send_all(
    recordings: Sequence[Recording], dice: Sequence[str], broker: Broker, speed: float
) -> tuple[Iterator[Report], dict[str, Model]]:
    await check_models(broker, {m for each in recordings for m in each.models.values()})
    await _check_rounds(recordings, broker)
    for recording in recordings:
        models = recording.models.values()
        async with Producer(broker, *models, source=recording.source, on_trouble=say) as producer:
            say(
                f"{recording.label}: sending {counted(recording.throws, 'throw')} to {broker} as "
                f"the source {recording.source}. That name comes from the file's content, so "
                "sending it again counts nothing twice."
            )
            if (seconds := min(recording.duration / speed, 1e12)) >= 2:
                length = timedelta(seconds=round(seconds))
                say(f"At this pace that takes {length}. --speed changes it; inf does not wait.")
            await _send(recording, producer, speed)

    replies = await request_each(broker, "get", ({"die": die, "definition": True} for die in dice))
    latest = {reply["model_digest"]: reply for reply in replies}
    return (msgspec.convert(reply, Report) for reply in replies), {
        digest: Model.from_dict(reply["model"], reply["definition"])
        for digest, reply in latest.items()
    }


async def _check_rounds(recordings: Sequence[Recording], broker: Broker) -> None:
    """Throws that the worker refuses use up their numbers, and could never be sent again."""
    wanted = {die: m for each in reversed(recordings) for die, m in each.first_models.items()}
    replies = await replies_to(broker, "get", [{"die": die} for die in wanted])
    clashes = [
        f"{shown(die)} follows {reply['model']} (not {model.name})"
        for (die, model), reply in zip(wanted.items(), replies, strict=True)
        if reply.get("throws") and reply["model"] != model.name  # A new die's reply is an error.
    ]
    if clashes:
        raise InputError(
            f"nothing was sent: at the worker, {listed(clashes)}. To change a die's model, "
            "start its next round with `deciban reset DIE`, then replay again."
        )


async def _send(recording: Recording, producer: Producer, speed: float) -> None:
    waiting: defaultdict[tuple[str, Model], list[object]] = defaultdict(list)

    async def send_waiting() -> None:
        for (die, model), faces in waiting.items():
            for start in range(0, len(faces), MESSAGE):
                await producer.throw(die, faces[start : start + MESSAGE], model=model)
        waiting.clear()

    origin: tuple[float, float] | None = None
    for place, command in enumerate(recording):
        if isinstance(command, Reset):
            await send_waiting()
            await producer.flush()
            once = f"{recording.source}/{place}"
            await request(producer.broker, "reset", die=command.die, transaction=once)
            continue
        die, model, when = command.die, recording.models[command.model or ""], command.time
        if when is None and command.evidence is None:
            waiting[die, model] += command.faces
            if place % (50 * MESSAGE) == 0:
                await send_waiting()
            continue
        await send_waiting()
        if when is not None and math.isfinite(speed):
            origin = origin or (when, time.monotonic())
            await asyncio.sleep(origin[1] + (when - origin[0]) / speed - time.monotonic())
        await producer.throw(die, command.faces, model=model, time=when)
        if command.evidence is not None:
            await producer.observe(die, command.evidence, model=model, time=when)
    await send_waiting()
