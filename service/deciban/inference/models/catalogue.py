"""The models that a name may mean: those that are served, and the presets."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from deciban.errors import InputError, shown
from deciban.inference.definition import keys_of
from deciban.inference.models.model import PAIRS, SHARED_KEYS, Model, Overrides
from deciban.inference.models.presets import NAMES, PRESETS, preset_name
from deciban.inference.rules import OF_NUMBERS, RULES, rule_of
from deciban.inference.rules.base import Rule
from deciban.inference.watches.base import WatchTable

_EVERY_RULE = *RULES.values(), *OF_NUMBERS.values()
NO_MODEL = f"Say what the die should be with --model: a preset ({NAMES}) or a TOML file."


class Catalogue:
    """`overrides` reach any preset that a throw names."""

    def __init__(
        self,
        served: Sequence[Model] = (),
        overrides: Overrides | None = None,
        *,
        has_default: bool = True,
    ) -> None:
        self.served, self.overrides = list(served), dict(overrides or {})
        self._has_default = has_default
        for key in self.overrides:
            is_served = any(
                key.split(".")[0] in {*SHARED_KEYS, *keys_of(model.rule.Definition)}
                for model in served
            )
            if not is_served and not any(key in _stop_keys(rule) for rule in _EVERY_RULE):
                raise InputError(f"the override {key} reaches no model. Try one like stop.alpha.")
        self._exact: dict[str, Model] = {}
        for model in served:
            if self._exact.setdefault(model.name, model).digest != model.digest:
                raise InputError(f"two different models are named {shown(model.name)}.")
        self._folded = {model.name.casefold(): model for model in reversed(served)}

    @classmethod
    def load(cls, sources: Iterable[str], overrides: Overrides) -> Self:
        """A folder's models are never the default: their order is an accident of their names."""
        sources = list(sources)
        folders = [each for each in sources if not preset_name(each) and Path(each).is_dir()]
        named = [each for each in sources if each not in folders]
        files = (str(path) for folder in folders for path in _files_in(Path(folder)))
        models = [Model.load(source, overrides) for source in (*named, *files)]
        return cls(models, overrides, has_default=bool(named))

    @property
    def default(self) -> Model | None:
        """For a throw that names no model."""
        return self.served[0] if self.served and self._has_default else None

    def knows(self, name: str) -> bool:
        return name.strip().casefold() in self._folded or preset_name(name) is not None

    def find(self, name: str) -> Model | None:
        """In any letter case. A name is never read as a path."""
        key = name.strip().casefold()
        if key not in self._folded and (preset := preset_name(key)):
            self._folded[key] = Model.load(preset, self._overrides_for(preset))
        return self._exact.get(name) or self._folded.get(key)

    def named(self, name: str | None) -> Model:
        """The model of a throw that names this one, or none."""
        if name is None and not self.default:
            way = "A folder has no default: name one in each throw, or give one with --model too."
            raise InputError(f"no model is named. {way if self.served else NO_MODEL}")
        if model := self.default if name is None else self.find(name):
            return model
        raise InputError(f"the model {shown(name)} is neither served nor a preset.")

    def successor(self, model: Model) -> Model:
        """Today's definition of a model, which may have been edited."""
        return self._exact.get(model.name, model)

    def _overrides_for(self, preset: str) -> Overrides:
        """Those that suit it: `--p1` must not shut out a d20, nor `--alpha` alone the tub."""
        stop, keys = PRESETS[preset]["stop"], _stop_keys(rule_of(PRESETS[preset]))
        for pair in PAIRS:
            if not all(key in stop or f"stop.{key}" in self.overrides for key in pair):
                keys -= {f"stop.{key}" for key in pair}
        return {key: value for key, value in self.overrides.items() if key in keys}


def _files_in(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.suffix.lower() == ".toml"]
    if not (files := sorted(path for path in files if not path.name.startswith("."))):
        raise InputError(f"the folder {folder} holds no .toml file.")
    return files


def _stop_keys(rule: type[Rule]) -> set[str]:
    """With those of the watch."""
    stop = {f"stop.{key}" for key in keys_of(rule.Definition, "stop")}
    return stop | {f"watch.{key}" for key in keys_of(WatchTable)}
