"""What all of a cluster's members share: its terms, its models and its gateways."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from deciban.cluster.calls import roll_call
from deciban.cluster.records import GatewayRecord, Head, Place, Rules, Terms
from deciban.cluster.streams import Streams
from deciban.errors import InputError, ServiceError, StorageTrouble, shown
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.storage.dice import Keeper, SavedDie
from deciban.storage.log import pack, unpack
from deciban.storage.migrations.records import stored_model
from deciban.storage.schemas import Schema

LEAD = "main"
"""The name of the gateway that takes requests and publishes."""
LEASE = 3.0
"""How long a silent worker keeps its partitions."""


class Setup:
    def __init__(self, streams: Streams, terms: Terms) -> None:
        self.streams, self.terms = streams, terms
        self.partitions = range(terms.partitions)
        self._models: dict[str, Model] = {}
        self._schemas: dict[str, Schema] = {}

    @property
    def rules(self) -> Rules:
        return Rules(self.terms.served, self.terms.overrides, self.terms.max_dice)

    @property
    def own_streams(self) -> list[str]:
        """Those of the partitions, which hold nearly all the data."""
        return [f"{kind}{number}" for kind in ("log", "journal") for number in self.partitions]

    async def add_streams(self) -> None:
        streams, replicas = self.streams, self.terms.replicas
        await streams.create("leases", replicas, max_age=LEASE, max_msgs_per_subject=1)
        await streams.create("packets", replicas, max_msgs_per_subject=256)
        others = "history", "aside", *self.own_streams
        await streams.each(lambda name: streams.create(name, replicas), others)

    async def save_terms(self) -> None:
        await self.streams.append("config", "layout", pack(self.terms))

    async def keep(self, models: Iterable[Model], schemas: Mapping[str, Schema]) -> None:
        """Store them, before any die that names them."""
        for model in models:
            if model.digest not in self._models:
                text = msgspec.json.encode([model.name, model.definition])
                await self.streams.append("config", f"model.{model.digest}", text)
                self._models[model.digest] = model
        for key in schemas.keys() - self._schemas.keys():
            await self.streams.append("config", f"schema.{key}", pack(schemas[key]))
            self._schemas[key] = schemas[key]

    async def model(self, digest: str) -> Model:
        if digest not in self._models:
            record = await self.streams.last("config", f"model.{digest}")
            if record is None:
                raise ServiceError(f"the cluster has no model {digest}.")
            name, definition = msgspec.json.decode(record.data)
            self._models[digest] = stored_model(name, definition, digest)
        return self._models[digest]

    async def models(self) -> list[Model]:
        """Every model that a die has followed, the served ones first."""
        stored = [each.key async for each in self.streams.all("config", "model.*")]
        digests = dict.fromkeys([*self.terms.served, *stored])
        return [await self.model(digest) for digest in digests if digest]

    async def schemas(self) -> dict[str, Schema]:
        async for record in self.streams.all("config", "schema.>"):
            self._schemas[record.subject.partition(".schema.")[2]] = unpack(record.data, Schema)
        return self._schemas

    async def catalogue(self, rules: Rules) -> Catalogue:
        served = [await self.model(digest) for digest in rules.served if digest]
        return Catalogue(served, rules.overrides, has_default="" not in rules.served)

    async def load(self, keeper: Keeper, dice: Sequence[SavedDie]) -> None:
        named = {key for die in dice for key in (die.schema, die.watch_schema) if key}
        schemas = self._schemas if named <= self._schemas.keys() else await self.schemas()
        digests = {die.model_digest for die in dice}
        keeper.know([await self.model(digest) for digest in digests], schemas)
        keeper.load(dice)

    async def head(self, partition: int) -> tuple[int, Head]:
        """The partition's latest commit, and its sequence."""
        record = await self.streams.last(f"log{partition}", "commit")
        if record:
            return record.seq, unpack(record.data, Head)
        if (await self.streams.info(f"log{partition}")).state.first_seq > 1:
            raise StorageTrouble(
                f"the log of partition {partition} has lost its commits. Restore it from a backup."
            )
        return 0, Head()

    async def place(self) -> tuple[int, Place]:
        record = await self.streams.last("config", "lead")
        return (record.seq, unpack(record.data, Place)) if record else (0, Place())

    async def gateways(self) -> list[GatewayRecord]:
        records = self.streams.all("config", "gateway.*")
        return [unpack(each.data, GatewayRecord) async for each in records]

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
