"""Holds all the partitions together to one `max_dice`.

A commit that brings new dice first reserves room for them, in one record that all the partitions
share. A reservation lasts until the partition's next commit, whose ledger has the true count.
"""

import asyncio
import contextlib
import random

from deciban.cluster.setup import Setup
from deciban.cluster.streams import Conflict
from deciban.storage.log import pack, unpack

Reservations = dict[int, tuple[int, int]]
"""By partition: the commit that it follows, and how many dice it allows."""


async def reserve(setup: Setup, partition: int, after: int, wanted: int, most: int) -> int:
    """How many of the dice that it wants the partition may add, in the commit after `after`."""
    while True:
        record = await setup.streams.last("config", "reservations")
        reserved = unpack(record.data, Reservations) if record else {}
        heads = await setup.streams.each(setup.head, setup.partitions)
        if heads[partition][0] > after:  # Another has taken the partition.
            raise Conflict
        reserved = {n: each for n, each in reserved.items() if each[0] >= heads[n][0]}
        reserved.pop(partition, None)
        used = sum(head.ledger.dice for _, head in heads) + sum(n for _, n in reserved.values())
        granted = max(0, min(wanted, most - used))
        if not granted:
            return 0
        reserved[partition] = after, granted
        with contextlib.suppress(Conflict):
            last = record.seq if record else 0
            await setup.streams.swap("config", "reservations", pack(reserved), after=last)
            return granted
        await asyncio.sleep(random.uniform(0, 0.005))
