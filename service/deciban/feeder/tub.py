"""A simulated tub: fair dice, and a few loaded ones that look the same."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from deciban.errors import InputError
from deciban.inference.models.model import Model
from deciban.inference.planning.cup import Cup, faulty_kinds, pmfs_in
from deciban.protocol.commands import Command, Faces


class Tub:
    """`loaded` is how many dice are loaded, at random places, or the places themselves."""

    def __init__(
        self,
        model: Model,
        dice: int,
        loaded: int | Sequence[int],
        random: np.random.Generator,
        label: str = "die",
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

    def throw(self, die: str, times: int) -> Iterator[Command]:
        """One command, or one for each run of an arm."""
        symbols = self._cup.throw(np.array([self._kinds.get(die, 0)]), times).tolist()
        faces, arms = self.model.definition["faces"], self.model.arms
        for arm, run in groupby(symbols, lambda symbol: symbol // len(faces)):
            thrown = [faces[symbol % len(faces)] for symbol in run]
            yield Command(die, Faces(thrown), arm=arms.names[arm] if arms else None)

    def throw_all(self, per_die: int, batch: int) -> Iterator[tuple[int, Command]]:
        """Die after die, `batch` throws at a time, each with the number of the first."""
        for done in range(0, per_die, batch):
            for die in self.dice:
                seq = done + 1
                for throws in self.throw(die, min(batch, per_die - done)):
                    yield seq, throws
                    seq += throws.size
