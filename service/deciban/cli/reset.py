"""`deciban reset`."""

import click

from deciban.cli import options
from deciban.present.terminal import printable, say


@click.command()
@click.argument("die")
@click.option("--forget", is_flag=True, help="Remove the die altogether.")
@options.broker
@options.link
def reset(die: str, forget: bool, broker: str | None, link: options.Bundle) -> None:
    """Start a die's next round, or remove the die."""
    from deciban.bus.broker import Broker
    from deciban.bus.client.requests import reset_die
    from deciban.bus.running import run

    number = run(reset_die(Broker.at(broker, **link), die, say, forget=forget))
    print(printable(f"{die} is removed." if forget else f"{die} starts round {number}."))
