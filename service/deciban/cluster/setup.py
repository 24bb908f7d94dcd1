"""The cluster's layout and models: setting them up, and reading them back."""

import contextlib
import secrets
from collections.abc import Sequence
from functools import partial
from typing import Self

import msgspec
from nats.js import api

from deciban.cluster.presence import roll_call
from deciban.cluster.records import (
    Batch,
    GatewayRecord,
    Ledger,
    Page,
    Pruned,
    Slot,
    Terms,
    key_of,
    unpack,
)
from deciban.cluster.streams import BUCKETS, Conflict, NotClustered, Stream, Streams
from deciban.engine.retention import Retention
from deciban.errors import InputError, ServiceError, shown
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.storage.dice import Keeper, SavedDie, Schema
from deciban.storage.migrations import FORMAT
from deciban.storage.migrations.records import stored_model
from deciban.storage.migrations.streams import OldGateway
from deciban.storage.session import Packets
from deciban.storage.store import pack
from deciban.tasks import together
from deciban.tracking.tracker import Tracker
from deciban.words import listed

PARTITIONS = 8
ACK_WAIT = 4.0
"""How long a silent worker holds up a partition."""
HEADROOM = 4_096
DAY = 86_400


class Setup:
    def __init__(self, streams: Streams, terms: Terms) -> None:
        self.streams, self.terms = streams, terms
        self._models: dict[str, Model] = {}
        self._schemas: dict[str, Schema] = {}

    @classmethod
    async def open(cls, streams: Streams, *, importing: bool = False) -> Self:
        record = await streams.last("config", "layout")
        if record is None:
            raise ServiceError(
                f"the cluster {streams.name} is not set up. Run: deciban cluster init"
            )
        terms = unpack(record.data, Terms)
        if terms.format > FORMAT:
            raise ServiceError(f"the cluster has format {terms.format}. Upgrade deciban.")
        if terms.importing and not importing:
            raise ServiceError("an import into this cluster is unfinished. Run it again.")
        setup = cls(streams, terms)
        if terms.format < FORMAT:
            running = [*await roll_call(streams, "gateway"), *await roll_call(streams, "worker")]
            if await streams.last("config", "layout") != record:  # Another has upgraded it.
                return await cls.open(streams, importing=importing)
            if running:
                raise ServiceError(
                    f"an earlier release still runs this cluster ({listed(running)}), and could "
                    "not read what this one writes. Stop those first; the broker keeps the throws."
                )
            await _upgrade_gateways(streams)
            await setup._add_streams()
            terms.format = FORMAT
            await setup.save_terms()
        return setup

    @classmethod
    async def create(
        cls,
        streams: Streams,
        catalogue: Catalogue,
        replicas: int | None,
        partitions: int | None,
        *,
        change_models: bool = False,
        max_dice: int | None = None,
        retention: Retention | None = None,
    ) -> Self:
        """Make whatever is missing. With the same arguments, a second call changes nothing."""
        served = [""] * (catalogue.default is None) + [model.digest for model in catalogue.served]
        try:
            await _add(streams, "config", replicas or 3)
        except NotClustered:
            if replicas:
                raise InputError("a lone NATS server keeps one replica.") from None
            await _add(streams, "config", 1)
        info = await streams.patiently(lambda: streams.js.stream_info(streams.stream("config")))
        room = streams.client.max_payload - HEADROOM
        copies = info.config.num_replicas or 1
        fresh = Terms(FORMAT, secrets.token_hex(6), partitions or PARTITIONS, copies, room, served)
        setup = cls(streams, fresh)
        for model in catalogue.served:
            await setup.keep(model)
        with contextlib.suppress(Conflict):
            await streams.swap("config", "layout", pack(fresh), after=0)
        setup = await cls.open(streams, importing=True)
        terms = setup.terms
        for name, asked in (("partitions", partitions), ("replicas", replicas)):
            if asked not in (None, getattr(terms, name)):
                raise InputError(
                    f"the cluster has {getattr(terms, name)} {name}, which is for good."
                )
        if terms.served != served and not change_models:
            raise InputError("the cluster has other models. To replace them, add --change-models.")
        settled = served, catalogue.overrides, max_dice, retention or Retention()
        if (terms.served, terms.overrides, terms.max_dice, terms.retention) != settled:
            terms.served, terms.overrides, terms.max_dice, terms.retention = settled
            await setup.save_terms()
        await setup._add_streams()
        return setup

    @property
    def room(self) -> int:
        """The most bytes in one of our messages. NATS's limit may be lower than it was."""
        return min(self.terms.room, self.streams.client.max_payload - HEADROOM)

    async def save_terms(self) -> None:
        await self.streams.append("config", "layout", pack(self.terms))

    async def keep(self, model: Model) -> None:
        """Store a model's definition, before any die that follows it."""
        if model.digest not in self._models:
            text = msgspec.json.encode([model.name, model.definition])
            await self.streams.append("config", f"model.{model.digest}", text)
            self._models[model.digest] = model

    async def model(self, digest: str) -> Model:
        if digest not in self._models:
            record = await self.streams.last("config", f"model.{digest}")
            if record is None:
                raise ServiceError(f"the cluster has no model {digest}.")
            name, definition = msgspec.json.decode(record.data)
            self._models[digest] = stored_model(name, definition, digest)
        return self._models[digest]

    async def keeper(self, terms: Batch | Terms | None = None) -> Keeper:
        """Of an empty tracker that serves the cluster's models, or a batch's."""
        terms = terms or self.terms
        served, tracker = [await self.model(key) for key in terms.served if key], Tracker()
        tracker.serve(Catalogue(served, terms.overrides, has_default="" not in terms.served))
        return Keeper(tracker)

    async def describe(self, keeper: Keeper) -> None:
        """Store the models and schemas of a tracker, before any of its dice."""
        for model in keeper.tracker.models.values():
            await self.keep(model)
        for key, schema in keeper.schemas().items():
            if key not in self._schemas:
                await self.streams.append("config", f"schema.{key}", pack(schema))
                self._schemas[key] = schema

    async def acquaint(self, keeper: Keeper, dice: Sequence[SavedDie]) -> None:
        """Give a tracker what it needs to load some dice."""
        for key in {k for die in dice for k in (die.schema, die.watch_schema)} - {
            "",
            *self._schemas,
        }:
            if record := await self.streams.last("config", f"schema.{key}"):
                self._schemas[key] = unpack(record.data, Schema)
        digests = {die.model_digest for die in dice}
        keeper.know([await self.model(digest) for digest in digests], self._schemas)

    async def tracker_of(self, names: Sequence[str]) -> Tracker:
        """With those of the dice that exist, as they stand."""
        streams, keeper = self.streams, Keeper(Tracker())
        records = await streams.each(lambda name: streams.last("dice", key_of(name)), names)
        saved = [die for each in records if each and (die := unpack(each.data, Slot).after.die)]
        await self.acquaint(keeper, saved)
        keeper.load(saved)
        return keeper.tracker

    async def models(self) -> list[Model]:
        """Every model that a die has followed, the served ones first."""
        stored = [
            each.subject.rpartition(".")[2] for each in await self.streams.all("config", "model.*")
        ]
        return [
            await self.model(digest)
            for digest in dict.fromkeys([*self.terms.served, *stored])
            if digest
        ]

    async def gateways(self) -> list[GatewayRecord]:
        return [
            unpack(each.data, GatewayRecord)
            for each in await self.streams.all("config", "gateway.*")
        ]

    async def gateway(self, name: str) -> GatewayRecord | None:
        return next((stored for stored in await self.gateways() if stored.name == name), None)

    async def retire(self, name: str) -> None:
        stored = await self.gateway(name)
        if stored is None:
            raise InputError(f"there is no gateway {shown(name)}.")
        if name in await roll_call(self.streams, "gateway"):
            raise InputError(f"the gateway {name} is running. Stop it first.")
        stored.wanted, stored.retired = [], True
        await self.save_gateway(stored)

    async def save_gateway(self, stored: GatewayRecord) -> None:
        await self.streams.append("config", f"gateway.{stored.name}", pack(stored))

    async def pruned(self) -> Pruned:
        record = await self.streams.last("config", "pruned")
        return unpack(record.data, Pruned) if record else Pruned()

    async def last_page(self, partition: int) -> tuple[int, Page]:
        """The partition's latest result, and its sequence."""
        record = await self.streams.last("results", partition)
        return (record.seq, unpack(record.data, Page)) if record else (0, Page(partition, Ledger()))

    async def _add_streams(self) -> None:
        names: list[Stream] = ["dice", "batches", "results", "kept", "events", "packets", "aside"]
        await together(*(_add(self.streams, name, self.terms.replicas) for name in names))
        await together(*(_add_consumer(self.streams, n) for n in range(self.terms.partitions)))


async def _add_consumer(streams: Streams, partition: int) -> None:
    config = api.ConsumerConfig(
        durable_name=f"p{partition}",
        filter_subject=streams.subject("batches", partition),
        ack_policy=api.AckPolicy.EXPLICIT,
        ack_wait=ACK_WAIT,
        max_ack_pending=1,  # Keeps a partition in order, whichever worker takes each batch.
    )
    await streams.patiently(partial(streams.js.add_consumer, streams.stream("batches"), config))


async def _add(streams: Streams, stream: Stream, replicas: int) -> None:
    if await streams.exists(stream):
        return
    if stream in BUCKETS:
        bucket = api.KeyValueConfig(f"{streams.name}_{stream}", replicas=replicas, direct=True)
        await streams.patiently(partial(streams.js.create_key_value, bucket))
        return
    queue = stream == "batches"
    config = api.StreamConfig(
        name=streams.stream(stream),
        subjects=[streams.subject(stream, "*")],
        num_replicas=replicas,
        storage=api.StorageType.FILE,
        retention=api.RetentionPolicy.WORK_QUEUE if queue else api.RetentionPolicy.LIMITS,
        duplicate_window=DAY if stream == "events" else 120,
        max_msgs_per_subject=256 if stream == "packets" else -1,
    )
    await streams.patiently(partial(streams.js.add_stream, config))


async def _upgrade_gateways(streams: Streams) -> None:
    """It can be run again, and by several processes at once."""
    for record in await streams.all("config", "gateway.*"):
        old = unpack(record.data, OldGateway)
        if old.client_id is not None:
            packets = [
                unpack(each.data, Packets) for each in await streams.all("packets", old.name)
            ]
            stored = GatewayRecord(old.name, old.session(packets), old.wanted)
            with contextlib.suppress(Conflict):
                await streams.swap("config", f"gateway.{old.name}", pack(stored), after=record.seq)
