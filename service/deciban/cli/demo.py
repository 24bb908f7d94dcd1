"""`deciban demo`."""

from pathlib import Path

import click

from deciban.cli import options


@click.command()
@options.seed
@click.option("--live", is_flag=True, help="Go on, tub after tub, with the dashboard.")
@options.plot
@options.json
def demo(seed: int | None, live: bool, plot: Path | None, json: bool) -> None:
    """Watch the loaded die being found, over a broker of its own."""
    from deciban.cli.demo_show import Show
    from deciban.present import plan_plot
    from deciban.worker.signals import run_until_stopped

    if plot:
        plan_plot.check(plot)
    run_until_stopped(Show(seed, live=live, json=json, plot=plot).run())
