"""Holds all the partitions together to one `max_dice`.

A batch that brings new dice first reserves room for them, in one record that all the partitions
share. Whoever must redo the batch finds the reservation, and so refuses the same dice.
"""

import asyncio
import random
from collections.abc import Mapping

import msgspec

from deciban.cluster.judgement import Work
from deciban.cluster.records import Page, Stored, unpack
from deciban.cluster.setup import Setup
from deciban.cluster.streams import Conflict
from deciban.protocol.commands import Reset, Skip
from deciban.storage.store import pack


class Reservation(msgspec.Struct, array_like=True):
    after: int
    """The partition's last finished batch. When that moves on, its ledger has the true count."""
    held: int
    granted: int


async def allowance(setup: Setup, last: Page, work: Work, dice: Mapping[str, Stored]) -> int | None:
    """How many dice the work may add, or None if there is no limit."""
    if work.head.max_dice is None:
        return None
    thrown = {each.die for each in work.commands if not isinstance(each.what, Reset | Skip)}
    wanted = sum(dice[name].die is None for name in thrown)
    while wanted:
        try:
            return await _reserve(setup, last, wanted, work.head.max_dice)
        except _Overtaken:
            await asyncio.sleep(random.uniform(0, 0.005))
    return 0


class _Overtaken(Exception):
    """Another partition reserved first."""


async def _reserve(setup: Setup, last: Page, wanted: int, most: int) -> int:
    streams, ledger = setup.streams, last.ledger
    record = await streams.last("config", "quota")
    reserved = unpack(record.data, dict[int, Reservation]) if record else {}
    own = reserved.pop(last.partition, None)
    if own and own.after > ledger.batch:  # Others have moved on while this worker was frozen.
        raise Conflict
    if own and own.after == ledger.batch:
        return own.granted

    def free() -> int:
        return most - ledger.dice - sum(each.held + each.granted for each in reserved.values())

    # A reservation is never below the truth, so the ledgers matter only near the limit.
    others = [n for n in range(setup.terms.partitions) if n != last.partition]
    if len(reserved) < len(others) or free() < wanted:
        for _, page in await streams.each(setup.last_page, others):
            theirs = reserved.get(page.partition)
            if theirs is None or theirs.after < page.ledger.batch:
                reserved[page.partition] = Reservation(page.ledger.batch - 1, page.ledger.dice, 0)
    granted = max(0, min(wanted, free()))
    reserved[last.partition] = Reservation(ledger.batch, ledger.dice, granted)
    try:
        await streams.swap("config", "quota", pack(reserved), after=record.seq if record else 0)
    except Conflict:
        raise _Overtaken from None
    return granted
