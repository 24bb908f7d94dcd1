"""The page in a real browser, in front of a real worker and broker."""

import re
import signal
import sys

from playwright.sync_api import expect

from tests.programs import ROOT, Process

HOSTILE = "<img src=x onerror=alert(1)>"


def row(page, die):
    return page.get_by_role("row").filter(has=page.get_by_role("button", name=die, exact=True))


def test_a_throw_shows_and_so_does_its_decision(worker, web, bus, visit):
    page = visit(web.url)
    expect(page.locator("#headline")).to_have_text("Waiting for the first throw")

    bus.throw(HOSTILE, 6)
    # Odds of 1 to 99, times 0.35 / (1/6), are a chance of 2.08%.
    expect(row(page, HOSTILE)).to_contain_text(re.compile(r"undecided\s*2\.1%"))
    expect(page.locator("#next")).to_contain_text(f"Throw next: {HOSTILE}")
    expect(page.locator("#odds")).to_have_accessible_name(f"{HOSTILE}: 2.1% after 1 throw")

    bus.throw(HOSTILE, *[6] * 29)
    expect(page.locator("#headline")).to_have_text(f"{HOSTILE} is loaded")
    expect(page.locator("#decisions li")).to_contain_text([f"{HOSTILE}▲ loaded99.7% after 14"])
    expect(page.locator("#alerts li")).to_contain_text([f"{HOSTILE}! stuck"])
    expect(page.locator("#faces-title")).to_have_text(f"Faces of {HOSTILE}")
    expect(page.locator("main img")).to_have_count(0)

    bus.throw("blue", 2, 3)
    expect(page.locator("#faces")).to_have_accessible_name("1: 0, 2: 1, 3: 1, 4: 0, 5: 0, 6: 0")


def test_the_page_recovers_after_the_worker_restarts(worker, web, bus, visit, complaints):
    bus.throw("red", *[6] * 14)
    page = visit(web.url)
    expect(page.locator("#headline")).to_have_text("red is loaded")
    assert complaints == []

    worker.kill()
    expect(page.locator("#link")).to_contain_text("Stale")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    bus.throw("blue", 1, 1, 1, 1)
    worker.start()
    expect(page.locator("#link")).to_contain_text("Live")
    expect(page.get_by_role("alert")).to_be_hidden()
    for each in (page, visit(web.url)):
        expect(each.locator("#decisions li")).to_contain_text(["blue▼ fair", "red▲ loaded"])
        expect(each.locator("#dice .die")).to_have_text(["red", "blue"])

    # Chromium itself logs each connection that fails; no page can prevent that.
    complaints[:] = [each for each in complaints if "Failed to load resource: net::" not in each]


def test_a_frozen_worker_and_a_lost_broker_are_told_apart(mosquitto, worker, web, visit):
    page = visit(web.url)
    worker.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#link")).to_contain_text("Stale")
    mosquitto.kill()
    worker.process.send_signal(signal.SIGCONT)
    expect(page.locator("#link")).to_contain_text("No broker")
    expect(page.get_by_role("alert")).to_contain_text(mosquitto.url)


def test_100_000_dice_are_searched_and_chosen_by_keyboard_on_a_phone(worker, web, bus, visit):
    for part in range(5):
        dice = range(20_000 * part, 20_000 * (part + 1))
        bus.publish("deciban/throws", [{"die": f"D{die}", "face": 2} for die in dice])
    bus.throw("D777", 6, 6)
    page = visit(web.url, viewport={"width": 360, "height": 740}, color_scheme="dark")
    expect(page.locator("#dice .die").first).to_have_text("D777")
    expect(page.locator("#range")).to_have_text("1 to 25 of 100,000 dice")
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.locator("#range")).to_have_text("26 to 50 of 100,000 dice")

    page.keyboard.type("/d54321")
    expect(page.locator("#dice .die")).to_have_text(["D54321"])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#faces-title")).to_have_text("Faces of D54321")
    expect(page.locator("#dice .die")).to_be_focused()
    bus.throw("D54321", 5)
    expect(page.locator("#faces")).to_have_accessible_name("1: 0, 2: 1, 3: 0, 4: 0, 5: 1, 6: 0")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_other_kinds_of_model_behind_a_token(serve, web, bus, visit):
    token = "0123456789abcdef"
    model = ROOT / "examples" / "models" / "two_faults.toml"
    serve("--model", model, "--http", web.port, "--http-token", token)
    page = visit(web.url, http_credentials={"username": "anyone", "password": token})
    expect(page.locator("#odds-title")).to_contain_text("Chance that the die is not ")

    bus.throw("red", *[6] * 9, model="d6")
    expect(page.locator("#odds-title")).to_have_text("Evidence that the die is loaded")
    expect(page.locator("#subline")).to_contain_text("6 came up in 100.0%, not 16.7%")


def test_the_live_demo_prints_the_address_of_its_page(started, tmp_path, visit):
    command = [sys.executable, "-m", "deciban", "demo", "--live", "--seed", "1"]
    demo = started(Process(command, tmp_path / "demo.log")).spawn().wait_for("Ctrl-C")
    page = visit(re.search(r"Dashboard: (http://127\.0\.0\.1:\d+/)", demo.output())[1])
    expect(page.locator("#decisions li").first).to_contain_text("fair")
    page.close()
    assert demo.stop() == 0
