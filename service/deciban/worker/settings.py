"""The settings of `serve`: a flag, else a DECIBAN_* variable, else the config file."""

import dataclasses
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec

from deciban.bus.broker import Broker
from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.inference.models.presets import NAMES, preset_name
from deciban.protocol.inputs import Input
from deciban.storage.pruning import Retention

MAX_DICE = 1_000_000

_STOP = ("tolerance", "alpha", "beta", "p1", "p2", "repeat")
_PATHS = ("state", "ca_file", "cert_file", "key_file")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: list[str] = []
    broker: str | None = None
    prefix: str | None = None
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    state: str | None = None
    http: str | int | None = None
    http_token: str | None = None
    max_dice: Annotated[int, msgspec.Meta(ge=1)] = MAX_DICE
    forget_after: str | float | None = None
    prune_after: str | float | None = None
    prune_history_after: str | float | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    tolerance: float | None = None
    alpha: float | None = None
    beta: float | None = None
    p1: float | None = None
    p2: float | None = None
    repeat: bool | None = None
    inputs: list[Input] = []

    def __repr__(self) -> str:
        return "Settings(...)"  # They may hold a password or a token.

    @classmethod
    def gather(cls, config: Path | None, **given: Any) -> Self:
        """`given` holds the flags and variables, with None for those that are not set."""
        from_file = _read(config) if config else {}
        chosen = {name: value for name, value in given.items() if value not in (None, [])}
        for place, values in ((config, from_file), ("options", from_file | chosen)):
            try:
                settings = msgspec.convert(values, cls)
            except msgspec.ValidationError as error:
                raise InputError(f"{place}: {error}.".replace("`$.", "`")) from None
        return settings

    def link(self) -> Broker:
        files = self.ca_file, self.cert_file, self.key_file
        return Broker.at(
            self.broker, self.prefix, *files, username=self.username, password=self.password
        )

    def models(self) -> list[Model]:
        if not self.model:
            raise InputError(f"say what the dice should be, with --model: {NAMES}, or a TOML file.")
        stop = {name: getattr(self, name) for name in _STOP}
        models = [Model.load(source, **stop) for source in self.model]
        self.check_inputs(models)
        return models

    def check_inputs(self, models: Sequence[Model]) -> None:
        served = {model.name for model in models}
        for each in self.inputs:
            if each.model and each.model not in served and not preset_name(each.model):
                raise InputError(
                    f"the input for {each.topic} names the model {shown(each.model)}, "
                    "which is neither a preset nor given with --model."
                )

    def retention(self) -> Retention:
        names = [each.name for each in dataclasses.fields(Retention)]
        return Retention(*(_seconds(name, getattr(self, name)) for name in names))


def _seconds(name: str, value: str | float | None) -> float | None:
    if value is None:
        return None
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?([smhd]?)", str(value).strip())
    if not match or not float(match[1]):
        raise InputError(f"{name} is {shown(value)}; give a time such as 90s, 15m, 12h or 30d.")
    return float(match[1]) * _SECONDS[match[2]]


def _read(config: Path) -> dict[str, Any]:
    """The file's settings, with its paths taken from the file's own folder."""
    try:
        values = tomllib.loads(config.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{config} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{config} is not TOML in UTF-8: {error}.") from None

    def located(path: object) -> object:
        return str(config.parent / Path(path).expanduser()) if isinstance(path, str) else path

    values |= {name: located(values[name]) for name in _PATHS if name in values}
    models = values.get("model", [])
    values["model"] = [
        each if isinstance(each, str) and preset_name(each) else located(each)
        for each in (models if isinstance(models, list) else [models])
    ]
    return values
