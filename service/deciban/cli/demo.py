"""`deciban demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from deciban.cli import options


def demo(
    seed: options.Seed = None,
    live: Annotated[
        bool, Option("--live", help="Go on, tub after tub, with the dashboard.")
    ] = False,
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Draw the odds and the loaded die's faces: .png, .svg or .pdf."
        ),
    ] = None,
    json: options.Json = False,
) -> None:
    """Watch the loaded die being found, over a broker of its own."""
    from deciban.cli.demo_show import Show
    from deciban.cli.signals import run_until_stopped
    from deciban.present import plan_plot

    if plot:
        plan_plot.check(plot)
    run_until_stopped(Show(seed, live=live, json=json, plot=plot).run())
