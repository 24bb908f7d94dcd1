"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

MODEL_HELP = "A preset (tub, coin, d2 to d100, d%, dF, 2d6) or a TOML file."

Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Seed = Annotated[int | None, Option(min=0, help="Fix the simulated throws.")]

Tolerance = Annotated[
    float | None, Option(help="How far off a face may be on a fair die; 0.25 is 25% of itself.")
]
Alpha = Annotated[float | None, Option(help="How often a fair die may be called loaded.")]
Beta = Annotated[float | None, Option(help="How often a loaded die may be called fair.")]
P1 = Annotated[float | None, Option("--p1", help="Reject when P(loaded) falls to this.")]
P2 = Annotated[float | None, Option("--p2", help="Accept when P(loaded) rises to this.")]
Repeat = Annotated[
    bool | None, Option("--repeat", help="Start the next round after each decision.")
]

BrokerUrl = Annotated[
    str | None,
    Option(
        "--broker",
        envvar="DECIBAN_BROKER",
        metavar="URL",
        help="mqtt://[USER@]HOST[:PORT], or mqtts://, ws:// or wss://. "
        "mqtt://localhost:1883 by default. A password comes from DECIBAN_PASSWORD.",
    ),
]
Prefix = Annotated[
    str | None, Option(envvar="DECIBAN_PREFIX", help="The topics' first level, deciban by default.")
]
CaFile = Annotated[
    str | None, Option(envvar="DECIBAN_CA_FILE", metavar="FILE", help="Trust this private CA.")
]
CertFile = Annotated[
    str | None, Option(envvar="DECIBAN_CERT_FILE", metavar="FILE", help="A client certificate.")
]
KeyFile = Annotated[
    str | None, Option(envvar="DECIBAN_KEY_FILE", metavar="FILE", help="That certificate's key.")
]
State = Annotated[
    str | None,
    Option(
        envvar="DECIBAN_STATE",
        metavar="FILE",
        help="The worker's state file. By default it is named after the broker and the prefix.",
    ),
]

Http = Annotated[
    str | None,
    Option(
        metavar="HOST:PORT",
        help="Serve the dashboard, /metrics and /readyz. A port alone is on loopback.",
    ),
]
HttpToken = Annotated[
    str | None,
    Option(metavar="TOKEN", help="Needed on any address but loopback. Prefer the variable."),
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML file of these options, and of [[inputs]].")
]
Username = Annotated[str | None, Option(help="The user name at the broker.")]
Password = Annotated[
    str | None, Option(help="Prefer the variable: other users can see a command's flags.")
]
LogLevel = Annotated[str | None, Option(help="debug, info, warning or error.")]
TakeOver = Annotated[
    bool,
    Option("--take-over", help="Serve a prefix that was last served from other state."),
]
ForgetAfter = Annotated[
    str | None, Option(metavar="TIME", help="Remove dice idle for this long, such as 30d.")
]
PruneAfter = Annotated[
    str | None, Option(metavar="TIME", help="Drop the throws of rounds over for this long.")
]
PruneHistoryAfter = Annotated[
    str | None, Option(metavar="TIME", help="Drop decisions and alerts this old from the history.")
]
