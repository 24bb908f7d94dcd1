"""The settings of `serve`: a flag, else a DECIBAN_* variable, else the config file."""

import dataclasses
import ipaddress
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec

from deciban.bus.broker import Broker
from deciban.engine.retention import Retention
from deciban.errors import InputError, shown
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import overrides_from
from deciban.inference.models.presets import NAMES, preset_name
from deciban.protocol.inputs import Input
from deciban.protocol.topics import Topics
from deciban.storage.statefile import default_path
from deciban.worker.pulls.table import Pull, PullTable
from deciban.worker.webhook import Webhook, WebhookTable

SHORTEST_TOKEN = 16

_ADDRESS = re.compile(r"(?:(?P<host>\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]*):)?(?P<port>[0-9]{1,5})")
MAX_DICE = 1_000_000

OVERRIDES = ("tolerance", "alpha", "beta", "p1", "p2", "min_throws", "max_throws", "repeat", "set")
_PATHS = ("state", "ca_file", "cert_file", "key_file")


def is_loopback(host: str) -> bool:
    """No name but `localhost` counts: what another one resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Site:
    """An address to listen on. Port 0 takes any free one."""

    host: str = "127.0.0.1"
    port: int = 0
    token: str | None = field(default=None, repr=False)
    writes: bool = False

    def __post_init__(self) -> None:
        make_one = "Set DECIBAN_HTTP_TOKEN to a long random one: openssl rand -hex 24"
        if self.token is None and not is_loopback(self.host):
            raise InputError(
                f"--http {self} is open to other machines, so it needs a token. {make_one}"
            )
        if self.token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", self.token):
            raise InputError(
                f"the HTTP token must be {SHORTEST_TOKEN} or more ASCII characters, "
                f"with no spaces. {make_one}"
            )

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def at(
        cls, address: str | int | None, token: str | None = None, *, writes: bool = False
    ) -> Self | None:
        """From `HOST:PORT`, or from a port alone, on loopback. No address means no site."""
        if address is None:
            return None
        match = _ADDRESS.fullmatch(str(address))
        if not match or int(match["port"]) > 65_535:
            raise InputError(
                f"--http is {shown(address)}; give HOST:PORT, such as 127.0.0.1:8080, "
                "or a port alone for loopback."
            )
        return cls((match["host"] or cls.host).strip("[]"), int(match["port"]), token, writes)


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
    http_write: bool = False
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
    min_throws: int | None = None
    max_throws: int | None = None
    repeat: bool | None = None
    set: list[str] = []
    inputs: list[Input] = []
    webhooks: list[WebhookTable] = []
    pulls: list[PullTable] = []

    def __repr__(self) -> str:
        return "Settings(...)"  # They may hold a password or a token.

    @classmethod
    def gather(cls, config: Path | None, **given: Any) -> Self:
        """`given` holds the flags and variables, with None for those that are not set."""
        from_file = _read(config) if config else {}
        chosen = {name: value for name, value in given.items() if value not in (None, ())}
        for place, values in ((config, from_file), ("options", from_file | chosen)):
            try:
                settings = msgspec.convert(values, cls)
            except msgspec.ValidationError as error:
                raise InputError(f"{place}: {error}.".replace("`$.", "`")) from None
        return settings

    def site(self) -> Site | None:
        if self.http is None and self.http_write:
            raise InputError("--http-write needs --http.")
        if self.link() is None and (self.inputs or not (self.http_write or self.pulls)):
            raise InputError(
                "--broker none needs --http and --http-write, or pulls, and takes no inputs."
            )
        return Site.at(self.http, self.http_token, writes=self.http_write)

    def link(self) -> Broker | None:
        if self.broker == "none":
            return None
        files = self.ca_file, self.cert_file, self.key_file
        return Broker.at(
            self.broker, self.prefix, *files, username=self.username, password=self.password
        )

    def state_path(self) -> Path:
        if self.state:
            return Path(self.state)
        if (broker := self.link()) is None:
            return default_path("none", 0, Topics(self.prefix or "deciban").prefix)
        return default_path(broker.host, broker.port, broker.topics.prefix)

    def catalogue(self) -> Catalogue:
        if not self.model:
            raise InputError(f"say what the dice should be, with --model: {NAMES}, or a TOML file.")
        overrides = overrides_from(**{name: getattr(self, name) for name in OVERRIDES})
        self.check_inputs(catalogue := Catalogue.load(self.model, overrides))
        return catalogue

    def check_inputs(self, catalogue: Catalogue) -> None:
        for each in self.inputs:
            if each.model and not catalogue.find(each.model):
                raise InputError(
                    f"the input for {each.topic} names the model {shown(each.model)}, "
                    "which is neither a preset nor given with --model."
                )

    def hooks(self) -> list[Webhook]:
        hooks: list[Webhook] = []
        for place, table in enumerate(self.webhooks, 1):
            try:
                hooks.append(Webhook.of(table))
                if hooks[-1].url in (each.url for each in hooks[:-1]):
                    raise InputError("an earlier one has the same url. Join their `on`.")
            except InputError as error:
                raise InputError(f"webhook {place}: {error}") from None
        return hooks

    def pulls_for(self, catalogue: Catalogue) -> list[Pull]:
        pulls: list[Pull] = []
        for place, table in enumerate(self.pulls, 1):
            try:
                pulls.append(pull := Pull(table, catalogue, place))
                for other in pulls[:-1]:
                    if other.source == pull.source:
                        raise InputError(f"it is the same as {other}, and would count twice.")
                    if other.die and other.die == pull.die and other.group != pull.group:
                        raise InputError(f"{other} has that die, with another model. Rename one.")
            except InputError as error:
                raise InputError(f"pull {place}: {error}") from None
        return pulls

    def retention(self) -> Retention:
        return Retention.parse(
            **{f.name: getattr(self, f.name) for f in dataclasses.fields(Retention)}
        )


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
