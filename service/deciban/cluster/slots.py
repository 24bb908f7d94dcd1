"""The keys that one batch reads and writes: its dice, and the sources kept apart from them."""

from collections.abc import Mapping, Sequence

from deciban.cluster.records import Slot, Stored, key_of, source_key, unpack
from deciban.cluster.streams import Streams
from deciban.protocol.commands import Command
from deciban.storage.store import pack
from deciban.tracking.outcome import Apart
from deciban.tracking.sources import wanted_apart


class Slots:
    def __init__(self, streams: Streams, batch: int) -> None:
        self._streams, self._batch = streams, batch
        self._found: dict[str, tuple[int, Slot]] = {}
        self._former_lives: list[str] = []

    @property
    def any_written(self) -> bool:
        """Whether a worker had begun to store this batch's result."""
        return any(slot.batch >= self._batch for _, slot in self._found.values())

    async def read_dice(self, names: Sequence[str], *, any_replica: bool) -> dict[str, Stored]:
        """As they stood before the batch."""
        found = await self._read(list(map(key_of, names)), any_replica)
        return dict(zip(names, found, strict=True))

    async def read_sources(self, commands: Sequence[Command], dice: Mapping[str, Stored]) -> Apart:
        crowded = {name for name, each in dice.items() if each.life}
        wanted = list(wanted_apart(commands, crowded.__contains__)) if crowded else []
        keys = [source_key(die, dice[die].life, source) for die, source in wanted]
        apart: Apart = {}
        for (die, source), stored in zip(wanted, await self._read(keys, False), strict=True):
            apart.setdefault(die, {})[source] = stored.seen
        return apart

    async def write(self, dice: Mapping[str, Stored], apart: Apart) -> None:
        """The dice go first, so that no source is written from a die that was read out of date."""
        for name, stored in dice.items():
            life = self._before(key_of(name)).life
            if life and life != stored.life:
                self._former_lives.append(f"{key_of(name)}.{life}.>")
        await self._write({key_of(name): stored for name, stored in dice.items()})
        await self._write(
            {
                source_key(die, dice[die].life, source): Stored(seen=seen)
                for die, sources in apart.items()
                for source, seen in sources.items()
            }
        )

    async def tidy(self) -> None:
        """Once the batch is finished: drop the sources of the dice that it removed."""
        for keys in self._former_lives:
            await self._streams.purge("dice", keys)

    async def _read(self, keys: list[str], any_replica: bool) -> list[Stored]:
        async def read(key: str) -> None:
            if record := await self._streams.last("dice", key, any_replica=any_replica):
                self._found[key] = record.seq, unpack(record.data, Slot)

        await self._streams.each(read, keys)
        return list(map(self._before, keys))

    async def _write(self, changed_dice: Mapping[str, Stored]) -> None:
        async def write(key: str) -> None:
            seq, slot = self._found.get(key) or (0, Slot())
            if slot.batch != self._batch:
                new = Slot(self._batch, changed_dice[key], slot.after)
                await self._streams.swap("dice", key, pack(new), after=seq)

        await self._streams.each(write, list(changed_dice))

    def _before(self, key: str) -> Stored:
        return self._found[key][1].stored_before(self._batch) if key in self._found else Stored()
