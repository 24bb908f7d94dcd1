"""`deciban cluster gateway`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from deciban.cli import options
from deciban.errors import InputError

if TYPE_CHECKING:
    from deciban.cluster.servers import Servers

_NOT_HERE = (
    "model state forget_after prune_after prune_history_after tolerance alpha beta p1 p2 repeat"
)
_OWN = ("servers", "name", "topic", "take_over")


def gateway(
    servers: "Servers",
    name: Annotated[
        str, Option(help="The gateway named main also takes requests and publishes everything.")
    ] = "main",
    topic: Annotated[
        list[str] | None,
        Option(metavar="FILTER", help="Take only these throws, such as deciban/throws/red."),
    ] = None,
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
    take_over: options.TakeOver = False,
    log_level: options.LogLevel = None,
) -> None:
    """Carry throws from the MQTT broker to the workers, and their decisions back."""
    given = {key: value for key, value in locals().items() if key not in _OWN}

    import asyncio
    import contextlib

    import structlog

    from deciban.cli.signals import run_until_stopped
    from deciban.cluster.gateway import LEAD, Gateway
    from deciban.cluster.retiring import wind_up_retired
    from deciban.cluster.servers import checked_label
    from deciban.cluster.setup import Setup
    from deciban.errors import ServiceError
    from deciban.protocol.inputs import check_filter
    from deciban.web.site import Site, run_worker
    from deciban.worker import logs
    from deciban.worker.service import Worker
    from deciban.worker.settings import Settings

    settings = Settings.gather(**given)
    link, site = settings.link(), Site.at(settings.http, settings.http_token)
    leads = checked_label("--name", name) == LEAD
    for setting in _NOT_HERE.split():
        if getattr(settings, setting):
            raise InputError(
                f"{config}: a gateway takes no `{setting}`. That goes to cluster init."
            )
    for each in topic or ():
        check_filter(each)
        if (link.topics.split(each) or ("",))[0] != "throws":
            raise InputError(f"--topic must be {link.topics('throws')}, or under it.")
    if not leads and (site or not (topic or settings.inputs)):
        raise InputError(
            f"a gateway other than {LEAD} needs --topic or inputs, and takes no --http."
        )
    logs.configure(settings.log_level)
    log = structlog.get_logger()

    async def carry() -> None:
        async with servers.connect(wait=True) as streams:
            setup = await Setup.open(streams)
            engine = await Gateway.open(setup, name)
            settings.check_inputs(engine.models)
            share = topic or (None if leads else [])
            worker = Worker(
                link, engine, settings.inputs, share=share, leads=leads, take_over=take_over
            )
            worker.intake.tolerate(engine.former)
            await engine.claim(worker.intake.wanted)
            log.info("starting", gateway=name, nats=str(servers))
            await wind_up_retired(setup, link, settings.inputs, name)
            try:
                await run_worker(worker, site, lambda url: log.info("dashboard", url=url))
            finally:
                with contextlib.suppress(ServiceError, TimeoutError):
                    await asyncio.wait_for(engine.settle(), 1)

    run_until_stopped(carry())
    log.info("stopped")
