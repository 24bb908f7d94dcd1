"""`deciban get`."""

import click

from deciban.cli import options
from deciban.present.terminal import print_json, say


@click.command()
@click.argument("die")
@options.json
@options.broker
@options.link
def get(die: str, json: bool, broker: str | None, link: options.Bundle) -> None:
    """Ask the worker where a die stands."""
    from deciban.bus.broker import Broker
    from deciban.bus.client.requests import reports_from
    from deciban.bus.running import run
    from deciban.present.report_text import describe

    [report], models = run(reports_from(Broker.at(broker, **link), [die], say))
    if json:
        print_json([report])
    else:
        print(describe(report, models[report.model_digest]))
