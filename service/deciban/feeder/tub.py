"""A simulated tub: fair dice, and a few loaded ones that look the same."""

from collections.abc import Iterator, Sequence

import numpy as np

from deciban.errors import InputError
from deciban.inference.models.model import Model
from deciban.inference.planning.tubs import hardest_die
from deciban.inference.rules.fit import UnknownBias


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
        self.model, self._random = model, random
        self.dice = [f"{label}-{place:0{len(str(dice))}}" for place in range(1, dice + 1)]
        self.loaded = [self.dice[place] for place in loaded]
        if isinstance(model.rule, UnknownBias):
            pmfs, weights = np.array([model.pmfs[0], hardest_die(model.rule)]), np.ones(1)
        else:
            pmfs, weights = model.pmfs, model.priors[1:] / model.priors[1:].sum()
        kinds = 1 + random.choice(len(weights), len(loaded), p=weights)
        self._kinds = dict(zip(self.loaded, kinds.tolist(), strict=True))
        self._cumulative = pmfs.cumsum(axis=1) / pmfs.sum(axis=1, keepdims=True)

    def throw(self, die: str, times: int) -> list[object]:
        faces = self.model.definition.faces
        steps = self._cumulative[self._kinds.get(die, 0), :-1]
        places = steps.searchsorted(self._random.random(times), side="right")
        return [faces[place] for place in places.tolist()]

    def throw_all(self, per_die: int, batch: int) -> Iterator[tuple[str, int, list[object]]]:
        """Die after die, `batch` throws at a time, each with the number of the first."""
        for done in range(0, per_die, batch):
            for die in self.dice:
                yield die, done + 1, self.throw(die, min(batch, per_die - done))
