"""`deciban reset`."""

from typing import Annotated

from typer import Argument, Option

from deciban.cli import options
from deciban.present.terminal import printable, say


def reset(
    die: Annotated[str, Argument(help="The die's id.")],
    forget: Annotated[bool, Option("--forget", help="Remove the die altogether.")] = False,
    broker: options.BrokerUrl = None,
    prefix: options.Prefix = None,
    ca_file: options.CaFile = None,
    cert_file: options.CertFile = None,
    key_file: options.KeyFile = None,
) -> None:
    """Start a die's next round, or remove the die."""
    from deciban.bus.broker import Broker
    from deciban.bus.client.requests import request
    from deciban.bus.running import run
    from deciban.protocol.commands import checked_name

    link = Broker.at(broker, prefix, ca_file, cert_file, key_file)
    checked_name("die", die)
    # Without a worker, the broker would keep the reset and spring it on the next one.
    run(request(link, "ping"))
    reply = run(request(link, "reset", say=say, die=die, forget=forget))
    print(printable(f"{die} is removed." if forget else f"{die} starts round {reply['round']}."))
