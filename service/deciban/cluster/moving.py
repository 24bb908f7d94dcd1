"""Moves a single worker's state into an unused cluster, open rounds and all."""

from collections import defaultdict
from itertools import islice

import msgspec

from deciban.cluster import judging
from deciban.cluster.catalog import Catalog
from deciban.cluster.gateway import LEAD
from deciban.cluster.records import Ledger, Page, Post, Slot, Standing, key_of, partition_of
from deciban.cluster.results import LEDGER_ROOM
from deciban.inference.errors import InputError
from deciban.tracking.tracker import Tracker
from deciban.worker.local import restore
from deciban.worker.store import Store, pack


async def move_in(catalog: Catalog, store: Store) -> int:
    """Returns the number of dice. An import that was cut short can be run again."""
    streams, layout = catalog.streams, catalog.layout
    if layout.importing and layout.log != store.setting("log"):
        raise InputError("the import of another state file is unfinished. Run that one again.")
    if not layout.importing and (await catalog.posts() or await streams.length("results")):
        raise InputError(
            "this cluster has been used. Import into a new one, before any gateway starts."
        )
    layout.importing, layout.log = True, store.setting("log")
    await catalog.save_layout()

    tracker = Tracker(*await catalog.served())
    restore(store, tracker)
    for model in judging.models_of(tracker):
        await catalog.keep(model)
    await _move_dice(catalog, store, tracker)
    number = await streams.length("events")
    while payloads := store.history(number, 1_000):
        for payload in payloads:
            number = await streams.swap("events", "all", payload, after=number)
    await _move_results(catalog, store, tracker)

    # The gateway takes over the worker's session, so what the broker has queued meanwhile counts.
    remembered = store.packets()[-200:]
    after = last.seq if (last := await streams.last("packets", LEAD)) else 0
    for packets in remembered[after:]:
        after = await streams.swap("packets", LEAD, pack(packets), after=after)
    filters = msgspec.json.decode(store.setting("filters") or b"[]")
    post = Post(LEAD, store.setting("client_id"), subscribed=filters)
    await streams.append("config", f"gateway.{LEAD}", pack(post))
    layout.importing = False
    await catalog.save_layout()
    return len(tracker)


async def _move_dice(catalog: Catalog, store: Store, tracker: Tracker) -> None:
    resets: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    for transaction, reply in store.resets():
        if die := msgspec.json.decode(reply).get("die"):
            resets[die][transaction] = reply

    async def put(name: str) -> None:
        replies = dict([*resets.get(name, {}).items()][-judging.RESETS_KEPT :])
        standing = Standing(tracker.roster.save(name) if name in tracker else None, replies)
        await catalog.streams.append("dice", key_of(name), pack(Slot(after=standing)))

    await catalog.streams.each(put, list(tracker.roster.dice.keys() | resets.keys()))


async def _move_results(catalog: Catalog, store: Store, tracker: Tracker) -> None:
    streams, layout = catalog.streams, catalog.layout
    there, count = await streams.length("results"), 0

    async def write(page: Page) -> None:
        nonlocal count
        for part in page.split(layout.room - LEDGER_ROOM):
            count += 1
            if count > there:
                await streams.append("results", page.partition, pack(part), once=f"import.{count}")

    journal = store.journal()
    while entries := list(islice(journal, 5_000)):
        await write(Page(0, Ledger(), journal=entries))
    await write(Page(0, Ledger(), letters=[letter for _, letter in store.outbox(0, -1)]))
    by_partition = defaultdict(list)
    for name in tracker.roster.dice:
        by_partition[partition_of(name, layout.partitions)].append(name)
    for partition in range(layout.partitions):
        changed = list(judging.log_odds_of(tracker, by_partition[partition]))
        ledger = Ledger(
            open=sum(is_open for *_, is_open in changed),
            verdicts=dict(judging.verdicts_of(tracker, by_partition[partition])),
        )
        if partition == 0:
            ledger.totals = store.totals()
        await write(Page(partition, ledger, changed=changed))
