"""Creating a cluster, and opening one, which may first have to be upgraded."""

import asyncio
import contextlib
import secrets

from deciban.cluster.calls import roll_call
from deciban.cluster.move import upgrade
from deciban.cluster.records import Terms
from deciban.cluster.setup import Setup
from deciban.cluster.spread import NoRoom, spread
from deciban.cluster.streams import Conflict, NotClustered, Streams
from deciban.engine.retention import Retention
from deciban.errors import InputError, ServiceError
from deciban.inference.models.catalogue import Catalogue
from deciban.storage.log import pack, unpack
from deciban.storage.migrations import FORMAT
from deciban.storage.old_streams import OLD_STREAMS
from deciban.words import listed

PARTITIONS = 8


async def open_cluster(streams: Streams, *, importing: bool = False) -> Setup:
    while True:
        record = await streams.last("config", "layout")
        if record is None:
            raise ServiceError(
                f"the cluster {streams.name} is not set up. Run: deciban cluster init"
            )
        setup = Setup(streams, terms := unpack(record.data, Terms))
        if terms.format > FORMAT:
            raise ServiceError(f"the cluster has format {terms.format}. Upgrade deciban.")
        if terms.format == FORMAT and not terms.upgrading:
            break
        running = [*await roll_call(streams, "gateway"), *await roll_call(streams, "worker")]
        if running and await streams.last("config", "layout") == record:
            raise ServiceError(
                f"an earlier release still runs this cluster ({listed(running)}), and could "
                "not read what this one writes. Stop those first; the broker keeps the throws."
            )
        with contextlib.suppress(Conflict):  # Another member is at it.
            await upgrade(setup, record.seq)
        await asyncio.sleep(0.2)
    if terms.has_old_streams:
        await streams.each(streams.delete, OLD_STREAMS)
        terms.has_old_streams = False
        with contextlib.suppress(Conflict):
            await streams.swap("config", "layout", pack(terms), after=record.seq)
    if terms.importing and not importing:
        raise ServiceError("an import into this cluster is unfinished. Run it again.")
    return setup


async def create(
    streams: Streams,
    catalogue: Catalogue,
    replicas: int | None,
    partitions: int | None,
    *,
    change_models: bool = False,
    max_dice: int | None = None,
    retention: Retention | None = None,
) -> Setup:
    """Make whatever is missing. With the same arguments, a second call changes nothing."""
    served = [""] * (catalogue.default is None) + [model.digest for model in catalogue.served]
    try:
        await streams.create("config", replicas or 3, max_msgs_per_subject=1)
    except NotClustered:
        if replicas:
            raise InputError("a lone NATS server keeps one replica.") from None
        await streams.create("config", 1, max_msgs_per_subject=1)
    copies = (await streams.info("config")).config.num_replicas or 1
    fresh = Terms(FORMAT, secrets.token_hex(6), partitions or PARTITIONS, copies, 0, served)
    await Setup(streams, fresh).keep(catalogue.served, {})
    with contextlib.suppress(Conflict):
        await streams.swap("config", "layout", pack(fresh), after=0)
    setup = await open_cluster(streams, importing=True)
    terms = setup.terms
    for name, asked in (("partitions", partitions), ("replicas", replicas)):
        if asked not in (None, getattr(terms, name)):
            raise InputError(f"the cluster has {getattr(terms, name)} {name}, which is for good.")
    if terms.served != served and not change_models:
        raise InputError("the cluster has other models. To replace them, add --change-models.")
    settled = served, catalogue.overrides, max_dice, retention or Retention()
    if (terms.served, terms.overrides, terms.max_dice, terms.retention) != settled:
        terms.served, terms.overrides, terms.max_dice, terms.retention = settled
        await setup.save_terms()
    await setup.add_streams()
    if terms.log == fresh.log:  # NATS may have put all the new streams on the same servers.
        with contextlib.suppress(InputError, NoRoom):
            async for _ in spread(setup):
                pass
    return setup
