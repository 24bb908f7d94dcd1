"""What open dashboards cost the worker: throughput with five browsers, one stalled, over none.

Run from the top of the checkout: `python -m benchmarks.dashboard [MESSAGES [PAIRS]]`.
The browsers share the machine, so their own work counts too. The runs with and without them take
turns, each with a new broker and worker and the same throws. The result is the median ratio.
"""

import contextlib
import os
import random
import signal
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, Page, Playwright, expect, sync_playwright

from tests.brokers import CONNECT, packet
from tests.programs import Bus, Mosquitto, Serve, free_port, program, until

DICE, TARGET = 100_000, 0.9


def stream(messages: int, seed: int) -> bytes:
    """Single throws of scattered dice, and then a ping, which is answered after them all."""
    choose = random.Random(seed).randint
    throws = (
        b'{"die":"die-%d","face":%d}' % (number % DICE, choose(1, 6)) for number in range(messages)
    )
    packets = (packet(number, b"deciban/throws", each) for number, each in enumerate(throws))
    return CONNECT + b"".join(packets) + packet(messages, b"deciban/request/ping", b"{}")


def seconds_for(data: bytes, broker: Mosquitto, bus: Bus) -> float:
    with socket.create_connection(("127.0.0.1", broker.port)) as sender:

        def drop_acknowledgements() -> None:
            while sender.recv(2**16):
                time.sleep(0.01)

        reader = threading.Thread(target=drop_acknowledgements)
        reader.start()
        answered, started = len(bus.raw("deciban/response/ping")), time.monotonic()
        sender.sendall(data)
        until(lambda: len(bus.raw("deciban/response/ping")) > answered, 600)
        seconds = time.monotonic() - started
        sender.shutdown(socket.SHUT_WR)
        reader.join()
    return seconds


def visit(browser: Browser, url: str) -> Page:
    page = browser.new_page()
    page.goto(url)
    expect(page.locator("#range")).to_contain_text(" of ", timeout=60_000)
    return page


@contextlib.contextmanager
def five_browsers(playwright: Playwright, url: str) -> Iterator[None]:
    """Four windows that keep up, and a browser whose processes are stopped."""
    launch = playwright.chromium.launch
    with (
        launch(executable_path=program("chromium")) as awake,
        launch(executable_path=program("chromium")) as stalled,
    ):
        pages = [visit(awake, url) for _ in range(4)]
        visit(stalled, url)
        found = stalled.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]

        def tell_stalled(what: signal.Signals) -> None:
            for process in found:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process["id"], what)

        tell_stalled(signal.SIGSTOP)
        try:
            time.sleep(3)  # Starting a browser is not what is measured.
            yield
            for page in pages:
                expect(page.locator("#link")).to_contain_text("Live")
        finally:
            tell_stalled(signal.SIGCONT)


def measure(playwright: Playwright, first: bytes, timed: bytes, *, watched: bool) -> float:
    """The seconds that `timed` takes, once `first` has brought in all the dice."""
    with contextlib.ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        broker = Mosquitto(folder, without=["autosave_interval"])  # Its saves would add noise.
        worker = Serve(broker.url, folder / "state.db", "--model", "tub", "--http", port)
        for each in (broker, worker):
            stack.callback(each.kill)
            each.start()
        bus = Bus(broker.port, "deciban/response/#")
        stack.callback(bus.kill)
        seconds_for(first, broker, bus)
        if watched:
            stack.enter_context(five_browsers(playwright, f"http://127.0.0.1:{port}/"))
        return seconds_for(timed, broker, bus)


def main(messages: int = 1_000_000, pairs: int = 5) -> None:
    first, timed, ratios = stream(DICE, seed=0), stream(messages, seed=1), []
    with sync_playwright() as playwright:
        for pair in range(pairs):
            rates = {
                watched: messages / measure(playwright, first, timed, watched=watched)
                for watched in ((False, True) if pair % 2 else (True, False))
            }
            ratios.append(rates[True] / rates[False])
            print(f"none {rates[False]:,.0f}/s, five {rates[True]:,.0f}/s: {ratios[-1]:.3f}")

    ratio = statistics.median(ratios)
    print(f"{DICE:,} dice: the median ratio is {ratio:.3f}; the target is {TARGET}")
    sys.exit(ratio < TARGET)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
