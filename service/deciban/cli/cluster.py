"""`deciban cluster`."""

import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from deciban.cli import options
from deciban.errors import InputError, ServiceError
from deciban.present.terminal import print_json, printable
from deciban.words import listed

if TYPE_CHECKING:
    from deciban.cluster.servers import Servers
    from deciban.cluster.setup import Setup

T = TypeVar("T")


@click.group()
def cluster() -> None:
    """Run on NATS JetStream, across machines."""


@cluster.command()
@click.option("--model", multiple=True, required=True, metavar="M", help=options.MODELS)
@click.option("--replicas", type=click.IntRange(1, 5), help="3, or 1 on a lone server, by default.")
@click.option(
    "--partitions", type=click.IntRange(1, 1024), help="The most workers that it can use; 8."
)
@click.option("--change-models", is_flag=True, help="Replace them. Then reload the gateways.")
@options.overrides
@options.limits
@options.servers
def init(
    model: tuple[str, ...],
    overrides: options.Bundle,
    limits: options.Bundle,
    servers: options.Bundle,
    **shape: Any,
) -> None:
    """Create the streams, and store the models and limits. Safe to repeat."""
    nats = _servers(servers)
    from deciban.cluster import layout
    from deciban.engine.retention import Retention
    from deciban.inference.models.catalogue import Catalogue
    from deciban.inference.models.model import overrides_from
    from deciban.tasks import run

    models = Catalogue.load(model, overrides_from(**overrides))
    bounds = {"max_dice": limits.pop("max_dice"), "retention": Retention.parse(**limits)}

    async def create() -> "Setup":
        async with nats.connect(wait=False) as streams:
            return await layout.create(streams, models, **shape, **bounds)

    terms, names = run(create()).terms, listed(each.name for each in models.served)
    print(printable(f"The cluster {nats.name} is ready. Models: {names}."), end=" ")
    print(f"Partitions: {terms.partitions}. Replicas: {terms.replicas}.")


@cluster.command(context_settings=options.FROM_VARIABLES)
@click.option(
    "--name", default="main", help="The one named main also takes requests and publishes."
)
@click.option("--topic", multiple=True, metavar="FILTER", help="Take only these throws.")
@options.service
@options.broker
@options.link
@options.take_over
@options.log_level
@options.servers
def gateway(
    name: str,
    topic: tuple[str, ...],
    service: options.Bundle,
    link: options.Bundle,
    take_over: bool,
    servers: options.Bundle,
    **given: Any,
) -> None:
    """Carry throws from the MQTT broker to the workers, and their decisions back."""
    nats = _servers(servers)
    from deciban.cluster.gateway_service import carry
    from deciban.worker.settings import Settings
    from deciban.worker.signals import run_until_stopped

    gather = partial(Settings.gather, **service, **link, **given)
    run_until_stopped(carry(nats, gather, name, topic, take_over=take_over))


@cluster.command()
@options.log_level
@options.servers
def worker(log_level: str | None, servers: options.Bundle) -> None:
    """Hold a share of the dice, and judge their throws. Start several, anywhere."""
    nats = _servers(servers)
    from deciban.cluster.layout import open_cluster
    from deciban.cluster.worker import ClusterWorker
    from deciban.worker import logs
    from deciban.worker.settings import Settings
    from deciban.worker.signals import Hangups, run_until_stopped

    Hangups()  # A worker has nothing to read again: each batch names its models.

    async def work() -> None:
        async with nats.connect(wait=True) as streams:
            await ClusterWorker(await open_cluster(streams)).run()

    logs.configure(Settings.gather(None, log_level=log_level).log_level)
    run_until_stopped(work())


@cluster.command()
@options.json
@options.servers
def status(json: bool, servers: options.Bundle) -> None:
    """Show the backlog of each partition, and who has done the work."""
    nats = _servers(servers)
    from deciban.cluster.status import status

    found = _once(nats, status)
    if json:
        print_json([found])
    else:
        print(*map(printable, found.lines()), sep="\n")


@cluster.command()
@click.argument("die", required=False)
@options.servers
def export(die: str | None, servers: options.Bundle) -> None:
    """Print the throws behind the decisions, for `replay` to check."""
    nats = _servers(servers)
    from deciban.cluster.journal import copy_of_journal
    from deciban.storage.export import lines

    print_json(lines(*_once(nats, lambda setup: copy_of_journal(setup, die))))


@cluster.command("import")
@click.argument("file", type=Path)
@options.servers
def import_(file: Path, servers: options.Bundle) -> None:
    """Move a stopped worker's state FILE into a new cluster."""
    nats = _servers(servers)
    from deciban.cluster.move import move_in
    from deciban.storage.store import Store

    if not file.is_file():  # A `Store` would create it.
        raise InputError(f"there is no state file {file}. The worker logs its path as it starts.")
    with contextlib.closing(Store(file)) as store:
        dice = _once(nats, lambda setup: move_in(setup, store), importing=True)
    print(f"Moved {dice:,} dice. Start the gateway on the same broker and prefix.")


@cluster.command()
@click.argument("name")
@options.servers
def retire(name: str, servers: options.Bundle) -> None:
    """Free a stopped gateway's topics for others to take."""
    _once(_servers(servers), lambda setup: setup.retire(name))
    queued = "The next gateway to start counts what the broker has queued for it."
    print(printable(f"The topics of the gateway {name} are free. {queued}"))


@cluster.command()
@options.servers
def spread(servers: options.Bundle) -> None:
    """Give NATS servers that have joined their share of the data."""
    nats = _servers(servers)
    from deciban.cluster.spread import spread

    async def show(setup: "Setup") -> None:
        async for step in spread(setup):
            print(printable(step), flush=True)

    _once(nats, show)
    print("The partitions are spread over the servers.")


def _servers(given: options.Bundle) -> "Servers":
    try:
        from deciban.cluster.servers import Servers
    except ModuleNotFoundError:
        way = "In the clone: pip install '.[cluster]'"
        raise InputError(f"the cluster needs an extra. {way}") from None
    return Servers.at(*given.values())


def _once(nats: "Servers", job: Callable[["Setup"], Awaitable[T]], importing: bool = False) -> T:
    from deciban.cluster.layout import open_cluster
    from deciban.cluster.streams import Conflict
    from deciban.tasks import run

    async def connected() -> T:
        async with nats.connect(wait=False) as streams:
            return await job(await open_cluster(streams, importing=importing))

    try:
        return run(connected())
    except Conflict:
        raise ServiceError("another member wrote meanwhile. Stop it, and run this again.") from None
