"""`deciban feed`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from deciban.cli import options
from deciban.errors import InputError
from deciban.present.terminal import print_json, say

if TYPE_CHECKING:
    from deciban.feeder.feeding import Found
    from deciban.feeder.tub import Tub


def feed(
    model: Annotated[str, Option(help=options.MODEL_HELP)] = "tub",
    dice: Annotated[int, Option(min=1, max=1_000_000, help="How many dice the tub holds.")] = 100,
    loaded: Annotated[int, Option(min=0, metavar="COUNT", help="How many of them are loaded.")] = 1,
    strategy: Annotated[
        Literal["serial", "suspect", "all"] | None,
        Option(
            help="serial: each die to its decision (the default). suspect: always the most "
            "suspect die. all: every die, --throws times (the default with --out or --throws)."
        ),
    ] = None,
    throws: Annotated[
        int | None, Option(min=1, metavar="PER_DIE", help="With all; 200 by default.")
    ] = None,
    batch: Annotated[int, Option(min=1, max=100_000, help="Throws in a message.")] = 1,
    rate: Annotated[
        float | None, Option(min=0.001, help="At most this many throws a second.")
    ] = None,
    seed: options.Seed = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write .csv or JSON Lines here, or to -, and use no broker."),
    ] = None,
    json: options.Json = False,
    tolerance: options.Tolerance = None,
    alpha: options.Alpha = None,
    beta: options.Beta = None,
    p1: options.P1 = None,
    p2: options.P2 = None,
    broker: options.BrokerUrl = None,
    prefix: options.Prefix = None,
    ca_file: options.CaFile = None,
    cert_file: options.CertFile = None,
    key_file: options.KeyFile = None,
) -> None:
    """Throw a simulated tub of dice at a running worker."""
    import secrets

    import numpy as np

    from deciban.bus.broker import Broker
    from deciban.bus.client.sender import Sender
    from deciban.bus.running import run
    from deciban.feeder import feeding
    from deciban.feeder.tub import Tub
    from deciban.inference.models.model import Model

    way = strategy or ("all" if out or throws else "serial")
    if way != "all" and (out or throws):
        raise InputError(f"--out and --throws go with --strategy all; {way} follows the worker.")
    chosen = Model.load(model, tolerance=tolerance, alpha=alpha, beta=beta, p1=p1, p2=p2)
    if way != "all" and chosen.repeat and batch > 1:
        raise InputError("a model with `repeat` hides its decisions in a batch. Use --batch 1.")
    label = "die" if out else secrets.token_hex(4)
    tub, per_die = Tub(chosen, dice, loaded, np.random.default_rng(seed), label), throws or 200
    summary = {"dice": dice, "throws": dice * per_die, "loaded": tub.loaded}
    if out:
        source = secrets.token_hex(4) if seed is None else f"{seed}-{dice}-{loaded}-{batch}"
        _record(tub, out, per_die, batch, f"feed-{source}")
        if json and str(out) != "-":
            print_json([summary])
        say(f"Wrote {dice * per_die:,} throws of {dice:,} dice. Loaded: {_listed(tub.loaded)}.")
        return

    async def throw() -> None:
        link = Broker.at(broker, prefix, ca_file, cert_file, key_file)
        async with Sender(link, chosen, on_trouble=say) as sender:
            pace = feeding.Pace(rate)
            if way != "all":
                print_found(await feeding.search(tub, sender, way, pace, batch), tub, json=json)
                return
            accepted = await feeding.throw_all(tub, sender, pace, per_die, batch)
        if json:
            print_json([summary | {"accepted": accepted}])
        else:
            print(f"The worker has all {dice * per_die:,} throws of {dice:,} dice.")
            print(f"Loaded: {_listed(tub.loaded)}.\nAccepted as loaded: {_listed(accepted)}.")

    run(throw())


def print_found(found: "Found", tub: "Tub", *, json: bool) -> None:
    if json:
        print_json([found])
    elif found.accepted is None:
        print(f"No die was called loaded in {found.throws:,} throws. That is right: none is.")
    else:
        truth = (
            "That is right." if found.right else f"That is wrong. Loaded: {_listed(tub.loaded)}."
        )
        print(f"{found.accepted} is the loaded die, found in {found.throws:,} throws. {truth}")


def _record(tub: "Tub", out: Path, per_die: int, batch: int, source: str) -> None:
    from contextlib import nullcontext

    from deciban.feeder.recording import write_csv, write_messages

    with nullcontext(sys.stdout) if str(out) == "-" else out.open("w", encoding="utf-8") as file:
        if out.suffix.lower() == ".csv":
            write_csv(tub, file, per_die, batch)
        else:
            write_messages(tub, file, per_die, batch, source)


def _listed(dice: list[str]) -> str:
    more = f" and {len(dice) - 10:,} more" if len(dice) > 10 else ""
    return (", ".join(dice[:10]) or "none") + more
