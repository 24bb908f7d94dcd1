"""The options that several commands share, each declared once."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click import IntRange, option

from deciban.errors import InputError

Command = Callable[..., None]
Decorator = Callable[[Command], Command]
Bundle = dict[str, Any]

MODEL = "A preset (tub, coin, d2 to d100, d%, dF, 2d6, d20:mean and so on) or a TOML file."
MODELS = f"{MODEL} Give it again for more, or give a folder; the first is the default."


class Strict(click.Command):
    """Refuses an option that is given twice, where the first would be dropped."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for each in given:
            if not each.multiple and given.count(each) > 1:
                raise click.UsageError(f"{each.opts[0]} is given twice. Keep one.", ctx)
        return super().parse_args(ctx, args)


def bundle(name: str, **options: dict[str, Any]) -> Decorator:
    """Some options, which reach a command together as one dictionary of that name."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**given: Any) -> None:
            together = {key: given.pop(key) for key in options}
            command(**given, **{name: together})

        for key, settings in reversed(options.items()):
            option(f"--{key.replace('_', '-')}", key, **settings)(bundled)
        return bundled

    return decorate


def check_one_format(json: bool, csv: bool) -> None:
    if json and csv:
        raise InputError("give --json or --csv, not both.")


def _file(variable: str, meaning: str) -> Bundle:
    return {"envvar": f"DECIBAN_{variable}", "metavar": "FILE", "help": meaning}


def _time(meaning: str) -> Bundle:
    return {"metavar": "TIME", "help": meaning}


def _number(meaning: str, kind: Any = float) -> Bundle:
    return {"type": kind, "help": meaning}


json = option("--json", is_flag=True, help="Print JSON Lines.")
header = option("--header/--no-header", default=None, help="Whether a row names the columns.")
seed = option("--seed", type=IntRange(min=0), help="Fix the simulated throws.")
plot = option("--plot", type=Path, metavar="FILE", help="Also draw it: .png, .svg or .pdf.")
state = option("--state", **_file("STATE", "By default it is named after the broker and prefix."))
log_level = option("--log-level", envvar="DECIBAN_LOG_LEVEL", help="debug, info, warning or error.")
take_over = option("--take-over", is_flag=True, help="Serve a prefix that other state served last.")
broker = option(
    "--broker",
    envvar="DECIBAN_BROKER",
    metavar="URL",
    help="mqtt://[USER@]HOST[:PORT], or mqtts://, ws:// or wss://. mqtt://localhost:1883 by "
    "default. A password comes from DECIBAN_PASSWORD. A worker also takes none.",
)
url = option(
    "--url",
    envvar="DECIBAN_URL",
    help="A worker's HTTP address, in place of a broker. A token comes from DECIBAN_HTTP_TOKEN.",
)
_PREFIX: Bundle = {
    "envvar": "DECIBAN_PREFIX",
    "help": "The topics' first level, deciban by default.",
}
prefix = option("--prefix", **_PREFIX)
link = bundle(
    "link",
    prefix=_PREFIX,
    ca_file=_file("CA_FILE", "Trust this private CA."),
    cert_file=_file("CERT_FILE", "A client certificate."),
    key_file=_file("KEY_FILE", "That certificate's key."),
)
overrides = bundle(
    "overrides",
    tolerance=_number("How far off a face may be on a fair die; 0.25 is 25% of itself."),
    alpha=_number("How often a fair die may be called loaded."),
    beta=_number("How often a loaded die may be called fair."),
    p1=_number("Reject when P(loaded) falls to this."),
    p2=_number("Accept when P(loaded) rises to this."),
    min_throws=_number("Decide no sooner than this throw.", int),
    max_throws=_number("Give up at this throw.", int),
    repeat={"is_flag": True, "default": None, "help": "Start a new round after each decision."},
    set={"multiple": True, "metavar": "KEY=VALUE", "help": "Override any key of the model."},
)
spread = bundle(
    "spread",
    sd=_number("For a model of numbers: their standard deviation."),
    mean=_number("With --sd and a relative tolerance: the first arm's mean."),
    values={"metavar": "FILE", "help": "In place of --sd: some of your own values."},
    value_column={"metavar": "C", "help": "Their column in that file."},
)
limits = bundle(
    "limits",
    max_dice=_number("Refuse new dice past this; for serve, a million by default.", IntRange(1)),
    forget_after=_time("Remove dice idle for this long, such as 30d."),
    prune_after=_time("Drop the throws of rounds over for this long."),
    prune_history_after=_time("Drop decisions and alerts this old from the history."),
)
service = bundle(
    "service",
    config={
        "type": Path,
        "metavar": "FILE",
        "help": "A TOML file of options, inputs, pulls and webhooks.",
    },
    http={"metavar": "HOST:PORT", "help": "The page, /v1 and /metrics. A port alone is loopback."},
    http_token={"metavar": "TOKEN", "help": "Needed beyond loopback. Prefer the variable."},
    http_write={"is_flag": True, "default": None, "help": "Also take throws and resets there."},
    username={"help": "The user name at the broker."},
    password={"help": "Prefer the variable: other users can see a command's flags."},
)
servers = bundle(
    "servers",
    nats={
        "envvar": "DECIBAN_NATS",
        "metavar": "URL",
        "default": "nats://localhost:4222",
        "help": "nats://[USER@]HOST[:PORT] or tls://..., with commas between several. "
        "A password comes from DECIBAN_NATS_PASSWORD.",
    },
    cluster={
        "envvar": "DECIBAN_CLUSTER",
        "default": "deciban",
        "help": "The name of the streams, for several on one NATS.",
    },
    nats_creds=_file("NATS_CREDS", "A NATS credentials file."),
    nats_ca_file=_file("NATS_CA_FILE", "Trust this private CA."),
    nats_cert_file=_file("NATS_CERT_FILE", "A client certificate."),
    nats_key_file=_file("NATS_KEY_FILE", "That certificate's key."),
)
FROM_VARIABLES = {"auto_envvar_prefix": "DECIBAN"}
"""For a service, each of whose options is also a variable."""
