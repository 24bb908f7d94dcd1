"""`deciban feed`."""

import secrets
from pathlib import Path
from typing import Literal

import click

from deciban.cli import options
from deciban.errors import InputError
from deciban.present.terminal import print_json, say
from deciban.words import listed


@click.command()
@click.option("--model", default="tub", metavar="M", help=f"{options.MODEL} tub by default.")
@click.option(
    "--dice", type=click.IntRange(1, 10**6), default=100, help="In the tub; 100 by default."
)
@click.option("--loaded", type=click.IntRange(0), default=1, help="Of those; 1 by default.")
@click.option(
    "--strategy",
    type=click.Choice(["serial", "suspect", "all"]),
    help="serial: each die to its decision (the default). suspect: always the most suspect die. "
    "all: every die, --throws times (the default with --out or --throws).",
)
@click.option("--throws", type=click.IntRange(1), help="Of each die, with all; 200 by default.")
@click.option("--batch", type=click.IntRange(1, 100_000), default=1, help="Throws in a message.")
@click.option("--rate", type=click.FloatRange(0.001), help="At most this many throws a second.")
@options.spread
@options.seed
@click.option("--out", type=Path, metavar="FILE", help="Write .csv or JSON Lines here, or to -.")
@options.json
@options.overrides
@options.broker
@options.link
def feed(
    model: str,
    dice: int,
    loaded: int,
    strategy: Literal["serial", "suspect", "all"] | None,
    throws: int | None,
    batch: int,
    rate: float | None,
    spread: options.Bundle,
    seed: int | None,
    out: Path | None,
    json: bool,
    overrides: options.Bundle,
    broker: str | None,
    link: options.Bundle,
) -> None:
    """Throw a simulated tub of dice at a running worker."""
    import numpy as np

    from deciban.bus.broker import Broker
    from deciban.bus.client.sender import Sender
    from deciban.feeder import feed
    from deciban.feeder.tub import Tub, record
    from deciban.inference.models.model import Model, overrides_from
    from deciban.plans import population_for
    from deciban.tasks import run

    way = strategy or ("all" if out or throws else "serial")
    if way != "all" and (out or throws):
        raise InputError(f"--out and --throws go with --strategy all; {way} follows the worker.")
    chosen = Model.load(model, overrides_from(**overrides))
    if way != "all" and chosen.repeat and batch > 1:
        raise InputError("a model with `repeat` hides its decisions in a batch. Use --batch 1.")
    label = "die" if out else secrets.token_hex(4)
    population = population_for(chosen, **spread)
    tub = Tub(chosen, dice, loaded, np.random.default_rng(seed), label, population)
    per_die = throws or 200
    summary = {"dice": dice, "throws": dice * per_die, "loaded": tub.loaded}
    size, truth = f"{dice * per_die:,} throws of {dice:,} dice", listed(tub.loaded, 11) or "none"
    if out:
        source = secrets.token_hex(4) if seed is None else f"{seed}-{dice}-{loaded}-{batch}"
        record(tub, out, per_die, batch, f"feed-{source}")
        if json and str(out) != "-":
            print_json([summary])
        say(f"Wrote {size}. Loaded: {truth}.")
        return

    async def throw() -> tuple[object, str]:
        async with Sender(Broker.at(broker, **link), chosen, on_trouble=say) as sender:
            if way != "all":
                found = await feed.search(tub, sender, way, feed.Tempo(rate), batch)
                return found, found.told(tub)
            accepted = await feed.throw_all(tub, sender, feed.Tempo(rate), per_die, batch)
        ending = f"Loaded: {truth}.\nAccepted as loaded: {listed(accepted, 11) or 'none'}."
        return summary | {"accepted": accepted}, f"The worker has all {size}.\n{ending}"

    result, text = run(throw())
    if json:
        print_json([result])
    else:
        print(text)
