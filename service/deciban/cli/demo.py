"""`deciban demo`."""

from typing import Annotated

from typer import Option

from deciban.cli import options


def demo(
    seed: options.Seed = None,
    live: Annotated[
        bool, Option("--live", help="Go on, tub after tub, and let other MQTT clients join.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Watch the loaded die being found, over a broker of its own."""
    from deciban.cli.demo_show import Show
    from deciban.cli.signals import run_until_stopped

    run_until_stopped(Show(seed, live=live, json=json).run())
