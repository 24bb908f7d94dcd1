"""Moves a single worker's state into an unused cluster, open rounds and all."""

from collections import defaultdict
from itertools import islice

import msgspec

from deciban.cluster import judgement
from deciban.cluster.batches import LAST
from deciban.cluster.gateway import LEAD
from deciban.cluster.records import (
    GatewayRecord,
    Ledger,
    Page,
    Slot,
    Stored,
    key_of,
    partition_of,
    source_key,
)
from deciban.cluster.results import LEDGER_ROOM
from deciban.cluster.setup import Setup
from deciban.errors import InputError
from deciban.storage.dice import Keeper
from deciban.storage.session import Packets
from deciban.storage.store import Store, pack
from deciban.tracking.standings import Attention
from deciban.tracking.tracker import Tracker

IMPORTED = -1
"""A `life` that no batch gives."""


async def move_in(setup: Setup, store: Store) -> int:
    """Returns the number of dice. An import that was cut short can be run again."""
    streams, terms = setup.streams, setup.terms
    if terms.importing and terms.log != store.setting("log"):
        raise InputError("the import of another state file is unfinished. Run that one again.")
    if not terms.importing and (await setup.gateways() or await streams.length("results")):
        raise InputError(
            "this cluster has been used. Import into a new one, before any gateway starts."
        )
    terms.importing, terms.log = True, store.setting("log")
    await setup.save_terms()

    keeper = await setup.keeper()
    tracker = keeper.tracker
    store.restore(keeper)
    await setup.describe(keeper)
    await _move_dice(setup, store, keeper)
    await _move_history(setup, store)

    # The gateway takes over the worker's session, so what the broker has queued meanwhile counts.
    remembered, session = store.packets(), store.session()
    await _move_results(setup, store, tracker, session.last_serial(remembered))
    await streams.purge("packets", LEAD)
    for packets in _merged(remembered):
        await streams.append("packets", LEAD, pack(packets))
    await setup.save_gateway(GatewayRecord(LEAD, msgspec.structs.replace(session, tenure="")))
    await streams.append("config", "bookmarks", pack(store.bookmarks()))
    terms.importing = False
    await setup.save_terms()
    return len(tracker)


def _merged(remembered: list[Packets]) -> list[Packets]:
    """A gateway keeps only so many records, however few messages each is of."""
    merged: list[Packets] = []
    for packets in remembered:
        last = merged[-1] if merged else None
        if last and last.count + len(packets.ids) == packets.count and len(last.ids) < 500:
            merged[-1] = Packets(
                packets.count, last.ids + packets.ids, last.digests + packets.digests
            )
        else:
            merged.append(packets)
    return merged


async def _move_history(setup: Setup, store: Store) -> None:
    streams = setup.streams
    number = await streams.length("events")
    while number < store.pruned():  # An event's number is its sequence, so these must be used up.
        stand_ins = range(number, min(store.pruned(), number + 10_000))
        await streams.each(lambda n: streams.append("events", "all", b"", once=f"i{n}"), stand_ins)
        number = await streams.length("events")
    await streams.purge("events", through=store.pruned())
    while payloads := store.events(range(number + 1, number + 1_001)):
        for payload in payloads:
            number = await streams.append("events", "all", payload, once=f"i{number}")


async def _move_dice(setup: Setup, store: Store, keeper: Keeper) -> None:
    resets: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    for die, transaction, reply in store.resets():
        resets[die][transaction] = reply

    async def put(name: str) -> None:
        replies = dict([*resets.get(name, {}).items()][-judgement.RESETS_KEPT :])
        die = keeper.save(name) if name in keeper.tracker else None
        life = IMPORTED if die and die.apart else 0
        slots = {key_of(name): Stored(die, replies, life)}
        for source, seen in store.sources(name).items() if life else ():
            slots[source_key(name, life, source)] = Stored(seen=seen)
        for key, stored in slots.items():
            await setup.streams.append("dice", key, pack(Slot(after=stored)))

    await setup.streams.each(put, list({*keeper.tracker, *resets}))


async def _move_results(setup: Setup, store: Store, tracker: Tracker, serial: int) -> None:
    """`serial` is that of the last message taken, which the broker may send the gateway again."""
    streams, terms = setup.streams, setup.terms
    there, count = await streams.length("results"), 0

    async def write(page: Page) -> None:
        nonlocal count
        for part in page.split(setup.room - LEDGER_ROOM):
            count += 1
            if count > there:
                await streams.append("results", page.partition, pack(part), once=f"import.{count}")

    journal = store.journal()
    while entries := list(islice(journal, 5_000)):
        await write(Page(0, Ledger(), journal=entries))
    await write(Page(0, Ledger(), outbox=[entry for _, entry in store.outbox(0, -1)]))
    by_partition = defaultdict(list)
    for name in tracker:
        by_partition[partition_of(name, terms.partitions)].append(name)
    for partition in range(terms.partitions):
        changed = judgement.log_odds_of(tracker, by_partition[partition])
        ledger = Ledger(
            open=sum(attention & Attention.OPEN for *_, attention in changed),
            marks={LEAD: (serial, LAST)},
            has_forgotten=bool(store.setting("has_forgotten")),
        )
        judgement.count_in(ledger, tracker.standings(by_partition[partition]))
        if partition == 0:
            ledger.totals = store.totals()
        await write(Page(partition, ledger, changed=changed))
