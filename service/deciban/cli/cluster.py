"""`deciban cluster`."""

from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer
from typer import Argument, Option

from deciban.cli import options
from deciban.cli.cluster_gateway import gateway
from deciban.cli.cluster_options import with_servers
from deciban.errors import InputError
from deciban.present.terminal import print_json, printable

if TYPE_CHECKING:
    from deciban.cluster.servers import Servers
    from deciban.cluster.setup import Setup

T = TypeVar("T")

cluster = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Run on NATS JetStream, across machines."
)


@cluster.command()
@with_servers
def init(
    servers: "Servers",
    model: Annotated[list[str], Option(help=f"{options.MODEL_HELP} The first is the default.")],
    replicas: Annotated[
        int | None, Option(min=1, max=5, help="Copies of everything: 3, or 1 on a lone server.")
    ] = None,
    partitions: Annotated[
        int | None, Option(min=1, max=1024, help="The most batches at work at once; 8 by default.")
    ] = None,
    change_models: Annotated[
        bool,
        Option("--change-models", help="Replace the served models. Then restart the gateways."),
    ] = False,
    tolerance: options.Tolerance = None,
    alpha: options.Alpha = None,
    beta: options.Beta = None,
    p1: options.P1 = None,
    p2: options.P2 = None,
    repeat: options.Repeat = None,
    max_dice: Annotated[int | None, Option(min=1, help="Refuse new dice past this.")] = None,
    forget_after: options.ForgetAfter = None,
    prune_after: options.PruneAfter = None,
    prune_history_after: options.PruneHistoryAfter = None,
) -> None:
    """Create the streams, and store the models and limits. Safe to repeat."""
    from deciban.bus.running import run
    from deciban.cluster.setup import Setup
    from deciban.inference.models.model import Model
    from deciban.worker.settings import Settings

    stop = {"tolerance": tolerance, "alpha": alpha, "beta": beta, "p1": p1, "p2": p2}
    models = [Model.load(source, repeat=repeat, **stop) for source in model]
    retention = Settings(
        forget_after=forget_after, prune_after=prune_after, prune_history_after=prune_history_after
    ).retention()

    async def create() -> Setup:
        async with servers.connect(wait=False) as streams:
            return await Setup.create(
                streams,
                models,
                replicas,
                partitions,
                change_models=change_models,
                max_dice=max_dice,
                retention=retention,
            )

    terms, names = run(create()).terms, ", ".join(each.name for each in models)
    print(printable(f"The cluster {servers.name} is ready. Models: {names}."), end=" ")
    print(f"Partitions: {terms.partitions}. Replicas: {terms.replicas}.")


cluster.command(context_settings={"auto_envvar_prefix": "DECIBAN"})(with_servers(gateway))


@cluster.command()
@with_servers
def worker(
    servers: "Servers",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Option(envvar="DECIBAN_LOG_LEVEL")
    ] = "info",
) -> None:
    """Judge batches of throws. Start as many as you like, anywhere."""
    from deciban.cli.signals import run_until_stopped
    from deciban.cluster.setup import Setup
    from deciban.cluster.worker import ClusterWorker
    from deciban.worker import logs

    async def work() -> None:
        async with servers.connect(wait=True) as streams:
            await ClusterWorker(await Setup.open(streams)).run()

    logs.configure(log_level)
    run_until_stopped(work())


@cluster.command()
@with_servers
def status(servers: "Servers", json: options.Json = False) -> None:
    """Show the backlog of each partition, and who has done the work."""
    from deciban.cluster.status import status

    found = _once(servers, status)
    if json:
        print_json([found])
        return
    print(printable(f"Models: {', '.join(found.models)}. Replicas: {found.replicas}."))
    print("\npartition   backlog       dice         throws")
    for each in found.partitions:
        print(f"{each.partition:>9} {each.backlog:>9,} {each.dice:>10,} {each.throws:>14,}")
    print()
    states = dict.fromkeys(found.running, "running")
    for name, topics in found.gateways.items():
        taken = ", ".join(topics) or "no throws"
        print(printable(f"Gateway {name} ({states.pop(name, 'stopped')}) takes {taken}."))
    for name, batches in (dict.fromkeys(states, 0) | found.workers).items():
        print(printable(f"Worker {name} ({states.get(name, 'stopped')}): {batches:,} batches."))
    if not states:
        print("No worker is running. Start one with: deciban cluster worker")
    print(f"Batches set aside: {found.set_aside:,}.")


@cluster.command()
@with_servers
def export(
    servers: "Servers", die: Annotated[str | None, Argument(help="Only this die.")] = None
) -> None:
    """Print the throws behind the decisions, for `replay` to check."""
    from deciban.cluster.journal import copy_of_journal
    from deciban.inference.models.model import Model
    from deciban.tracking.export import lines
    from deciban.tracking.outcome import Entry

    async def copy(setup: "Setup") -> tuple[Iterator[Entry], list[Model]]:
        # The journal goes first, so that none of its models is missed.
        return await copy_of_journal(setup), await setup.models()

    journal, models = _once(servers, copy)
    print_json(lines(models, (entry for entry in journal if die in (None, entry.die))))


@cluster.command("import")
@with_servers
def import_(
    servers: "Servers",
    state: Annotated[Path, Argument(metavar="FILE", help="A stopped worker's state file.")],
) -> None:
    """Move a single worker's dice into a new cluster."""
    import contextlib

    from deciban.cluster.moving import move_in
    from deciban.storage.store import Store

    if not state.is_file():  # A `Store` would create it.
        raise InputError(f"there is no state file {state}. The worker logs its path as it starts.")
    with contextlib.closing(Store(state)) as store:
        dice = _once(servers, lambda setup: move_in(setup, store), importing=True)
    print(f"Moved {dice:,} dice. Start the gateway on the same broker and prefix.")


@cluster.command()
@with_servers
def retire(servers: "Servers", name: Annotated[str, Argument(help="A stopped gateway.")]) -> None:
    """Free a gateway's topics for others to take."""
    _once(servers, lambda setup: setup.retire(name))
    queued = "The next gateway to start counts what the broker has queued for it."
    print(printable(f"The topics of the gateway {name} are free. {queued}"))


def _once(
    servers: "Servers", job: Callable[["Setup"], Awaitable[T]], *, importing: bool = False
) -> T:
    from deciban.bus.running import run
    from deciban.cluster.setup import Setup

    async def connected() -> T:
        async with servers.connect(wait=False) as streams:
            return await job(await Setup.open(streams, importing=importing))

    return run(connected())
