"""A simulated tub: fair dice, and a few loaded ones that look the same."""

import contextlib
import csv
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec
import numpy as np

from deciban.errors import InputError
from deciban.inference.models.model import Model
from deciban.inference.planning.population import Population
from deciban.inference.planning.simulation import Cup, faulty_kinds, pmfs_in
from deciban.protocol.commands import Command, Faces, Values, as_fields


class Tub:
    """`loaded` is how many dice are loaded, at random places, or the places themselves."""

    def __init__(
        self,
        model: Model,
        dice: int,
        loaded: int | Sequence[int],
        random: np.random.Generator,
        label: str = "die",
        population: Population | None = None,
    ) -> None:
        if isinstance(loaded, int):
            if loaded > dice:
                raise InputError(f"--loaded is {loaded}, but the tub has only {dice} dice.")
            loaded = sorted(random.choice(dice, loaded, replace=False).tolist())
        self.model = model
        self.dice = [f"{label}-{place:0{len(str(dice))}}" for place in range(1, dice + 1)]
        self.loaded = [self.dice[place] for place in loaded]
        kinds = faulty_kinds(model.rule.scenarios, len(loaded), random)
        self._kinds = dict(zip(self.loaded, kinds.tolist(), strict=True))
        self._cup = Cup(pmfs_in(model.rule.scenarios), random)
        self._population, self._random = population, random

    def throw(self, die: str, times: int) -> Iterator[Command]:
        """One command, or one for each run of an arm."""
        kind = self._kinds.get(die, 0)
        symbols = self._cup.throw(np.array([kind]), times).tolist()
        if self._population:
            yield from self._measure(die, symbols, self._population, kind)
            return
        faces, arms = self.model.definition["faces"], self.model.arms
        for arm, run in groupby(symbols, lambda symbol: symbol // len(faces)):
            thrown = [faces[symbol % len(faces)] for symbol in run]
            yield Command(die, Faces(thrown), arm=arms.names[arm] if arms else None)

    def _measure(
        self, die: str, symbols: list[int], population: Population, kind: int
    ) -> Iterator[Command]:
        """For numbers a symbol is an arm."""
        arms = self.model.arms.names if self.model.arms else [None]
        _, values = population.draw(population.truths[kind], len(symbols) * len(arms), self._random)
        drawn = zip(symbols, values.reshape(-1, len(arms)).tolist(), strict=True)
        for arm, run in groupby(drawn, itemgetter(0)):
            yield Command(die, Values([by_arm[arm] for _, by_arm in run]), arm=arms[arm])

    def throw_all(self, per_die: int, batch: int) -> Iterator[tuple[int, Command]]:
        """Die after die, `batch` throws at a time, each with the number of the first."""
        for done in range(0, per_die, batch):
            for die in self.dice:
                seq = done + 1
                for throws in self.throw(die, min(batch, per_die - done)):
                    yield seq, throws
                    seq += throws.size


def record(tub: Tub, path: Path, per_die: int, batch: int, source: str) -> None:
    """As CSV, or else as JSON Lines, each a numbered message as the bus would carry it."""
    numbered, one = tub.throw_all(per_die, batch), "value" if tub.model.takes_numbers else "face"
    messages = (({"die": each.die} | as_fields(each), seq) for seq, each in numbered)
    with contextlib.ExitStack() as stack:
        out = (
            sys.stdout
            if str(path) == "-"
            else stack.enter_context(path.open("w", encoding="utf-8"))
        )
        if path.suffix.lower() == ".csv":
            header = ["die", "arm", one] if tub.model.arms else ["die", one]
            writer = csv.writer(out, lineterminator="\n")
            writer.writerow(header)
            for message, _ in messages:
                faces = message.pop(f"{one}s")
                writer.writerows([*message.values(), face] for face in faces)
            return
        for message, seq in messages:
            if batch == 1:
                message[one] = message.pop(f"{one}s")[0]
            out.write(msgspec.json.encode(message | {"source": source, "seq": seq}).decode() + "\n")
