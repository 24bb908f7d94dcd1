"""`deciban get`."""

from typing import Annotated

from typer import Argument

from deciban.cli import options
from deciban.present.terminal import print_json, say


def get(
    die: Annotated[str, Argument(help="The die's id.")],
    json: options.Json = False,
    broker: options.BrokerUrl = None,
    prefix: options.Prefix = None,
    ca_file: options.CaFile = None,
    cert_file: options.CertFile = None,
    key_file: options.KeyFile = None,
) -> None:
    """Ask the worker where a die stands."""
    import msgspec

    from deciban.bus.broker import Broker
    from deciban.bus.client.requests import request
    from deciban.bus.running import run
    from deciban.inference.models.model import Model
    from deciban.present.report_text import describe
    from deciban.protocol.commands import checked_name
    from deciban.protocol.reports import Report

    link = Broker.at(broker, prefix, ca_file, cert_file, key_file)
    reply = run(request(link, "get", say=say, die=checked_name("die", die), definition=not json))
    report = msgspec.convert(reply, Report)
    if json:
        print_json([report])
    else:
        print(describe(report, Model.from_dict(report.model, reply["definition"])))
