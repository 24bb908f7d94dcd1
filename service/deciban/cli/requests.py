"""The commands that ask a running worker: `get`, `reset`, `close`, `retract` and `history`."""

import time

import click

from deciban.cli import options
from deciban.errors import InputError, shown
from deciban.present.terminal import print_json, printable, say

_WHEN = "A date or time in UTC, such as 2026-03-01; or how long ago, such as 30d."


@click.command()
@click.argument("die")
@options.json
@options.url
@options.broker
@options.link
def get(die: str, json: bool, url: str | None, broker: str | None, link: options.Bundle) -> None:
    """Ask the worker where a die stands."""
    _show(die, json, url, broker, link)


def _show(die: str, json: bool, url: str | None, broker: str | None, link: options.Bundle) -> None:
    from deciban.cli.remote import remote
    from deciban.present.report_text import describe
    from deciban.tasks import run

    [report], models = run(remote(url, broker, link).reports([die]))
    if json:
        print_json([report])
    else:
        print(describe(report, models[report.model_digest]))


@click.command()
@click.argument("die")
@click.option("--forget", is_flag=True, help="Remove the die altogether.")
@options.url
@options.broker
@options.link
def reset(
    die: str, forget: bool, url: str | None, broker: str | None, link: options.Bundle
) -> None:
    """Start a die's next round, or remove the die."""
    from deciban.cli.remote import remote
    from deciban.tasks import run

    number = run(remote(url, broker, link).act("reset", die, forget=forget)).get("round")
    print(printable(f"{die} is removed." if forget else f"{die} starts round {number}."))


@click.command()
@click.argument("die")
@options.json
@options.url
@options.broker
@options.link
def close(die: str, json: bool, url: str | None, broker: str | None, link: options.Bundle) -> None:
    """Say that no more will come: judge what waits, and end the round."""
    from deciban.cli.remote import remote
    from deciban.tasks import run

    run(remote(url, broker, link).act("close", die))
    _show(die, json, url, broker, link)


@click.command()
@click.argument("die")
@click.option("--source", required=True, help="The throw's sender.")
@click.option("--seq", required=True, type=int, help="Its number there.")
@options.json
@options.url
@options.broker
@options.link
def retract(
    die: str,
    source: str,
    seq: int,
    json: bool,
    url: str | None,
    broker: str | None,
    link: options.Bundle,
) -> None:
    """Take back one of a die's last 100 throws."""
    from deciban.cli.remote import remote
    from deciban.tasks import run

    run(remote(url, broker, link).act("retract", die, source=source, seq=seq))
    _show(die, json, url, broker, link)


@click.command(cls=options.Strict)
@click.argument("die", required=False)
@click.option("--since", metavar="T", help=_WHEN)
@click.option("--until", metavar="T", help="The first moment to leave out.")
@click.option("--flagged", is_flag=True, help="Only decisions that found something.")
@click.option("--alerts", is_flag=True, help="Only alerts; with --flagged, both.")
@click.option("--follow", is_flag=True, help="Go on with new events as they come.")
@options.json
@click.option("--csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@options.url
@options.broker
@options.link
def history(
    die: str | None,
    since: str | None,
    until: str | None,
    flagged: bool,
    alerts: bool,
    follow: bool,
    json: bool,
    csv: bool,
    url: str | None,
    broker: str | None,
    link: options.Bundle,
) -> None:
    """List past decisions and alerts."""
    from deciban.cli.remote import remote
    from deciban.present.output import event_printer
    from deciban.protocol.checks import checked_name
    from deciban.protocol.messages import HistoryRequest
    from deciban.tasks import run
    from deciban.worker.signals import run_until_stopped

    options.check_one_format(json, csv)
    times = moment("--since", since), moment("--until", until)
    if times[0] is not None and times[1] is not None and times[0] >= times[1]:
        raise InputError("--until must be after --since: it is the first moment to leave out.")
    name = None if die is None else checked_name("die", die)
    asked = HistoryRequest(die=name, since=times[0], until=times[1], flagged=flagged, alerts=alerts)
    worker = remote(url, broker, link)

    async def show() -> None:
        show_some, count = event_printer("json" if json else "csv" if csv else "text"), 0
        async for events in worker.events(asked, follow=follow):
            show_some(events)
            count += len(events)
        if not count:
            say("No event matches.")

    (run_until_stopped if follow else run)(show())


def moment(option: str, text: str | None) -> float | None:
    from deciban.inference.definition import duration
    from deciban.protocol.parser import seconds

    if text is None:
        return None
    try:
        if text[-1:] in tuple("smhd"):
            return max(0.0, time.time() - duration(option, text))
        return seconds(text)
    except InputError:
        raise InputError(f"{option} is {shown(text)}. {_WHEN}") from None
