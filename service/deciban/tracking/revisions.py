"""Keeps a round to its own time: a release must not be judged by the throws of the one before."""

import math

from deciban.inference.models.model import Model
from deciban.protocol.commands import Command
from deciban.tracking.counts import sender_of
from deciban.tracking.extras import Senders, Start


def start_of(senders: Senders, revision: str | None, now: float) -> Start | None:
    """For the round that a reset begins."""
    if revision is None and not (senders.pulled or senders.start):
        return None
    return Start(now, revision, straddling=set(senders.counters if revision else ()))


def is_pulled_again(senders: Senders, command: Command) -> bool:
    """A pull reads some slices again after a crash. This also notes those that are new."""
    if command.pulled is None or command.time is None:
        return False
    if command.time < senders.pulled.get(sender_of(command), -math.inf):
        return True
    senders.pulled[sender_of(command)] = command.pulled.until
    return False


def is_from_before(senders: Senders, command: Command, model: Model) -> bool:
    """Whether some of its throws may be older than the round. After a plain reset, senders are
    trusted to know what they send, which may well be old."""
    start, time = senders.start, command.time
    if start is None:
        return False
    if command.pulled and command.pulled.earliest < start.time:
        return True
    if start.revision is None:
        return False
    if sender_of(command) in start.straddling:
        if time is None or time >= start.time:
            start.straddling.remove(sender_of(command))
        return True
    return time is not None and time < first_whole_period(start, model)


def first_whole_period(start: Start, model: Model) -> float:
    return math.ceil(start.time / model.period) * model.period if model.period else start.time
