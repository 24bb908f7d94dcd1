"""`deciban serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from deciban.cli import options


def serve(
    model: Annotated[
        list[str] | None,
        Option(help=f"{options.MODEL_HELP} Repeat it to serve several; the first is the default."),
    ] = None,
    state: options.State = None,
    http: options.Http = None,
    http_token: options.HttpToken = None,
    config: options.Config = None,
    broker: options.BrokerUrl = None,
    prefix: options.Prefix = None,
    username: options.Username = None,
    password: options.Password = None,
    ca_file: options.CaFile = None,
    cert_file: options.CertFile = None,
    key_file: options.KeyFile = None,
    tolerance: options.Tolerance = None,
    alpha: options.Alpha = None,
    beta: options.Beta = None,
    p1: options.P1 = None,
    p2: options.P2 = None,
    repeat: options.Repeat = None,
    max_dice: Annotated[
        int | None, Option(help="Refuse new dice past this, 1,000,000 by default.")
    ] = None,
    forget_after: options.ForgetAfter = None,
    prune_after: options.PruneAfter = None,
    prune_history_after: options.PruneHistoryAfter = None,
    take_over: options.TakeOver = False,
    log_level: options.LogLevel = None,
) -> None:
    """Run the worker: throws in over MQTT, decisions out."""
    given = {name: value for name, value in locals().items() if name != "take_over"}

    import contextlib

    import structlog

    from deciban.cli.signals import run_until_stopped
    from deciban.storage import statefile
    from deciban.storage.store import Store
    from deciban.web.site import Site, run_worker
    from deciban.worker import logs
    from deciban.worker.local import LocalEngine
    from deciban.worker.service import Worker
    from deciban.worker.settings import Settings

    settings = Settings.gather(**given)
    models, link = settings.models(), settings.link()
    retention = settings.retention()
    site = Site.at(settings.http, settings.http_token)
    logs.configure(settings.log_level)
    log = structlog.get_logger()
    path = Path(settings.state) if settings.state else statefile.default_path(link)
    with contextlib.closing(Store(path)) as store:
        engine = LocalEngine(store, models, max_dice=settings.max_dice, retention=retention)
        names = [each.name for each in models]
        log.info("starting", state=str(path), models=names, dice=len(engine.tracker))
        worker = Worker(link, engine, settings.inputs, take_over=take_over)
        run_until_stopped(run_worker(worker, site, lambda url: log.info("dashboard", url=url)))
        engine.settle()
    log.info("stopped")
