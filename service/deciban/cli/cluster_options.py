"""The options that find NATS, for every command that needs them."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from deciban.errors import InputError

if TYPE_CHECKING:
    from deciban.cluster.servers import Servers

DEFAULT_URL = "nats://localhost:4222"


def _file(name: str, meaning: str) -> Any:
    return Option(envvar=f"DECIBAN_NATS_{name}", metavar="FILE", help=meaning)


def _servers(
    nats: Annotated[
        str,
        Option(
            envvar="DECIBAN_NATS",
            metavar="URL",
            help="nats://[USER@]HOST[:PORT] or tls://..., with commas between several. "
            "A password comes from DECIBAN_NATS_PASSWORD.",
        ),
    ] = DEFAULT_URL,
    cluster: Annotated[
        str,
        Option(envvar="DECIBAN_CLUSTER", help="The name of the streams, for several on one NATS."),
    ] = "deciban",
    nats_creds: Annotated[str | None, _file("CREDS", "A NATS credentials file.")] = None,
    nats_ca_file: Annotated[str | None, _file("CA_FILE", "Trust this private CA.")] = None,
    nats_cert_file: Annotated[str | None, _file("CERT_FILE", "A client certificate.")] = None,
    nats_key_file: Annotated[str | None, _file("KEY_FILE", "That certificate's key.")] = None,
) -> "Servers":
    try:
        from deciban.cluster.servers import Servers
    except ModuleNotFoundError:
        raise InputError(
            "the cluster needs an extra. In the clone: pip install '.[cluster]'"
        ) from None
    return Servers.at(nats, cluster, nats_creds, nats_ca_file, nats_cert_file, nats_key_file)


def with_servers(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command those options in place of its first parameter, which takes the `Servers`."""
    _, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(_servers).parameters

    @functools.wraps(command)
    def wrapped(**given: Any) -> None:
        command(_servers(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own, *shared.values()]
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapped
