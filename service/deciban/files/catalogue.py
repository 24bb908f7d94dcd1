"""The models of one replay: those that the user gave, and the presets that files name."""

from collections.abc import Mapping, Sequence

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.inference.models.presets import NAMES, preset_name
from deciban.tracking.tracker import Tracker

NO_MODEL = f"Say what the die should be with --model: a preset ({NAMES}) or a TOML file."


class Catalogue:
    """The user's `[stop]` overrides hold for every model, however it comes to be used."""

    def __init__(
        self, sources: Sequence[str], stop: Mapping[str, object], kind: type[Tracker] = Tracker
    ) -> None:
        self.overrides = {name: value for name, value in stop.items() if value is not None}
        self.given = [Model.load(source, **self.overrides) for source in sources]
        # A tracker must have a default. With none given, `default()` keeps throws away from it.
        self.tracker = kind(*self.given or [Model.load("d6")], keep_rounds=True)
        self._by_name = {model.name.casefold(): model for model in reversed(self.given)}

    def default(self) -> Model:
        if not self.given:
            raise InputError(f"no model is named. {NO_MODEL}")
        return self.given[0]

    def knows(self, name: str) -> bool:
        return name.strip().casefold() in self._by_name or preset_name(name) is not None

    def find(self, name: str) -> Model | None:
        """The given model or the preset of that name, in any letter case."""
        key = name.strip().casefold()
        if key not in self._by_name and (preset := preset_name(key)):
            self._by_name[key] = Model.load(preset, **self.overrides)
            self.tracker.roster.serve(self._by_name[key])
        return self._by_name.get(key)

    def for_row(self, name: str | None) -> Model:
        """The model of a row whose model column, if there is one, says `name`."""
        if name is not None and (model := self.find(name)):
            return model
        if name is not None and not self.given:
            raise InputError(f"{shown(name)} names no model. {NO_MODEL}")
        return self.default()
