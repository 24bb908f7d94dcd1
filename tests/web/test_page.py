"""What the page says, in a real browser, in front of a real worker."""

import json
import random
import re
import sys

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser import PHONE, row
from tests.programs import ROOT, Process

HOSTILE = "<img src=x onerror=alert(1)>"
MODELS = ROOT / "examples" / "models"


def test_a_throw_shows_and_so_does_its_decision(worker, web, bus, visit):
    page = visit(web.url)
    expect(page.locator("#headline")).to_have_text("Waiting for the first throw")
    expect(page.get_by_role("link", name="Throw")).to_be_hidden()

    bus.throw(HOSTILE, 6)
    # Odds of 1 to 99, times 0.35 / (1/6), are a chance of 2.08%.
    expect(row(page, HOSTILE)).to_contain_text(re.compile(r"undecided\s*2\.1%"))
    expect(page.locator("#next")).to_contain_text(f"Throw next: {HOSTILE}")
    expect(page.locator("#odds")).to_have_accessible_name(f"{HOSTILE}: 2.1% after 1 throw")

    page.locator("#subline a").focus()
    bus.throw(HOSTILE, *[6] * 29)
    expect(page.locator("#headline")).to_have_text(f"{HOSTILE} is loaded")
    expect(page.locator("#subline a")).to_be_focused()
    expect(page.locator("#flagged li")).to_contain_text([re.compile("▲ loaded.*99.7% after 14")])
    expect(page.locator("#alerts li")).to_contain_text([f"{HOSTILE}! stuck"])
    expect(page.locator("main img")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(page.locator("#die-title")).to_contain_text(f"{HOSTILE}: loaded at throw 14 of 30")


def test_bad_lots_are_counted_numbered_dated_and_opened(alone, web, visit):
    alone("--model", MODELS / "production_line.toml", "--repeat")
    good, bad = ["pass"] * 24, ["fail"] * 2
    for day, lot in enumerate([good, bad, good, ["pass", *bad], bad, *[good] * 3], 1):
        web.throw("press", *lot, time=f"2026-03-0{day}T12:00:00Z")
    page = visit(web.url, locale="en-GB", timezone_id="UTC")
    expect(page.locator("#headline")).to_have_text("3 of 8 rounds were bad")

    web.throw("press", *good * 40)
    expect(page.locator("#headline")).to_have_text("3 of 48 rounds were bad")
    lots = [f"Round {day} · {day} Mar 2026, 12:00:00" for day in (5, 4, 2)]
    expect(page.locator("#flagged li")).to_contain_text(lots)
    expect(page.locator("#tally")).to_contain_text("▲ bad3")
    expect(page.locator("#subline")).to_contain_text("press (round 5) is bad")
    page.locator("#flagged a").nth(1).click()
    expect(page.locator("#die-words")).to_contain_text("4 Mar 2026, 12:00:00")
    for _ in range(2):
        expect(page.locator("#die-title")).to_contain_text("press (round 4): bad at throw 3")
        expect(page.locator("#faces")).to_have_accessible_name("pass: 1, fail: 2")
        page.reload()
    page.go_back()
    expect(page.locator("#headline")).to_be_visible()

    page.get_by_role("navigation").get_by_role("link", name="History").click()
    rounds = page.locator("#events li")
    expect(rounds).to_contain_text([f"Round {number} " for number in range(48, 23, -1)])
    page.get_by_role("link", name="Older").click()
    expect(rounds).to_have_count(23)
    page.get_by_label("Flagged", exact=True).last.check()
    expect(rounds).to_have_count(3)
    page.get_by_label("From").fill("2026-03-03T00:00")
    page.get_by_label("Before").fill("2026-03-05T12:00")
    page.get_by_role("button", name="Filter").click()
    page.reload()
    expect(rounds).to_have_text([re.compile("Round 4 ")])
    expect(page.get_by_label("From")).to_have_value("2026-03-03T00:00")
    page.get_by_label("Line", exact=True).fill("other")
    page.keyboard.press("Enter")
    expect(rounds).to_have_text(["Nothing matches."])


def test_the_faces_agree_with_get(serve, web, bus, visit, deciban, broker):
    serve("--model=d20", "--http", web.port)
    weights = [{20: 2.2, 13: 1.9}.get(face, 1) for face in range(1, 21)]
    bus.throw("heavy", *(faces := random.Random(1).choices(range(1, 21), weights, k=3_000)))
    said = deciban("get", "heavy", "--broker", broker.url).stdout
    off = [line.split() for line in said.splitlines() if line.endswith("too often")]
    assert [line[0] for line in off] == ["20", "13"]

    page = visit(f"{web.url}#die=heavy", **PHONE)
    expect(page.locator("#die-title")).to_have_text(said.splitlines()[0])
    counts = ", ".join(f"{face}: {faces.count(face)}" for face in range(1, 21))
    expect(page.locator("#faces")).to_have_accessible_name(counts)
    expect(page.locator("#faces-key")).to_contain_text(re.compile(r"off: 13 \S+, 20 \S+%\)│"))
    shown = page.locator("#face-table tr", has_text="too ").all_inner_texts()
    assert sorted([face, *rest] for face, _, *rest in map(str.split, shown)) == sorted(off)


def test_what_a_verdict_does_not_say_is_marked(alone, web, visit, requests_may_fail):
    worker = alone()
    web.throw("threes", *[3] * 40)
    web.throw("plain", 6, 6)
    page = visit(web.url)
    expect(page.locator("#headline")).to_have_text("threes has raised an alert")
    expect(row(page, "threes")).to_contain_text("! stuck")
    expect(page.locator("#next")).to_contain_text("plain")

    web.throw("swapped", 1, 1, 1, 1, *[6, 6, 6, 2] * 12)
    expect(page.locator("#headline")).to_have_text("swapped has changed")
    expect(row(page, "swapped")).to_contain_text("changed (was fair)")
    for only, dice in [("Changed", ["swapped"]), ("With alerts", ["swapped", "threes"])]:
        page.get_by_label("Which dice").select_option(only)
        expect(page.locator("#dice .die")).to_have_text(dice)

    many = [{"die": die, "faces": [1] * 4} for die in range(10_000)]
    assert web.status("/v1/throws", "POST", json.dumps(many)) == 200
    worker.kill()
    worker.start()
    alerts = visit(web.url).locator("#alerts li")
    expect(alerts).to_contain_text(["swapped◆ changed", "threes! stuck"])


def test_a_diagnosis_names_its_fault_reading_and_action(alone, web, visit):
    alone("--model", MODELS / "diagnosis.toml")
    web.throw("a", 6, 6, 6, 2, evidence={"float_test": "tilts"})
    page = visit(web.url)
    expect(page.locator("#subline")).to_contain_text(re.compile("six_heavy 54%.*action: discard"))
    expect(page.locator("#odds-title")).to_have_text("Chance of the likeliest fault")
    page.locator("#subline a").click()
    for words in ("float_test: tilts", "six_heavy 54.3%, fair 45.6%, one_heavy 0.16%", "discard"):
        expect(page.locator("#die-words")).to_contain_text(words)


def test_counts_and_the_headline_go_by_code_across_models(alone, web, visit):
    worker = alone("--model", MODELS / "lots.toml")
    for die in "abc":
        web.throw(die, *["pass"] * 24)
    worker.stop()
    alone("--model=d6")
    page = visit(web.url)
    expect(page.locator("#headline")).to_have_text("All 3 dice are good")

    web.throw("likely", *[6] * 9, model="d6")
    web.throw("d", *[6] * 14, model="tub")  # Its odds are the lower.
    expect(page.locator("#headline")).to_have_text("d is loaded")
    expect(page.locator("#subline a")).to_have_text("d")
    expect(page.locator("#tally dd")).to_have_text(["1", "3", "1"])


def test_an_unknown_or_forgotten_die_says_so(alone, web, visit):
    alone()
    web.throw("red", 6)
    web.throw("blue", 2)
    page = visit(f"{web.url}#die=green")
    expect(page.locator("#die-title")).to_have_text("There is no such die: green")
    page.goto(f"{web.url}#die=red")
    expect(page.locator("#faces-title")).to_have_text("red: faces")
    web.call("/v1/dice/red/reset", {"forget": True})
    expect(page.locator("#die-title")).to_have_text("There is no such die: red")
    expect(page.locator("#faces")).to_be_hidden()


def test_the_empty_page_suggests_a_throw_that_counts(alone, web, visit):
    alone("--model", MODELS / "canary.toml")
    hint = visit(web.url).locator("#subline")
    expect(hint).to_contain_text("POST")
    assert web.call("/v1/throws", re.search("{.*}", hint.inner_text())[0])[0] == 200
    assert web.json("/api/die?die=red")["charts"]["faces"]["top"] <= 1


def test_100_000_dice_are_searched_and_chosen_by_keyboard_on_a_phone(worker, web, bus, visit):
    for part in range(5):
        dice = range(20_000 * part, 20_000 * (part + 1))
        bus.publish("deciban/throws", [{"die": f"D{die}", "face": 2} for die in dice])
    bus.throw(long := "the translucent green one with gold ink", 6, 6)
    page = visit(web.url, **PHONE)
    expect(name := page.locator("#dice .die").first).to_have_text(long)
    assert name.evaluate("({parentNode: cell}) => cell.scrollWidth <= cell.clientWidth")
    expect(page.locator("#range")).to_have_text("1 to 25 of 100,001 dice")
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.locator("#range")).to_have_text("26 to 50 of 100,001 dice")

    page.keyboard.type("/d54321")
    expect(page.locator("#dice .die")).to_have_text(["D54321"])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#faces-title")).to_have_text("D54321: faces")
    expect(page.locator("#die-title")).to_be_focused()
    bus.throw("D54321", 5)
    expect(page.locator("#faces")).to_have_accessible_name("1: 0, 2: 1, 3: 0, 4: 0, 5: 1, 6: 0")


@pytest.mark.parametrize("look", [{"color_scheme": "light"}, PHONE], ids=["wide", "narrow"])
def test_axe_finds_nothing_serious_and_nothing_spills(alone, web, visit, look):
    alone()
    web.throw("loaded", *[6] * 30)
    web.throw("swapped", 1, 1, 1, 1, *[6, 6, 6, 2] * 12)
    web.throw("fair", 1, 1, 1, 1)
    web.throw("open", 2, model="d20")
    page = visit(web.url, bypass_csp=True, **look)
    for view, last in [
        ("", "#dice a"),
        ("die=swapped", "#face-table td"),
        ("history", "#events a"),
        ("shortlist", "#shortlisted a"),
        ("throw", "#kinds optgroup"),
        ("throw=open", "#keypad button"),
    ]:
        page.goto(f"{web.url}#{view}")
        expect(page.locator(last).first).to_be_attached()
        found = Axe().run(page).response["violations"]
        assert [each for each in found if each["impact"] in ("serious", "critical")] == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_live_demo_prints_the_address_of_its_page(started, tmp_path, visit):
    command = [sys.executable, "-m", "deciban", "demo", "--live", "--seed", "1"]
    demo = started(Process(command, tmp_path / "demo.log")).spawn().wait_for("Ctrl-C")
    page = visit(re.search(r"Dashboard: (http://127\.0\.0\.1:\d+/)", demo.output())[1])
    expect(page.locator("#decisions li").first).to_contain_text("fair")
    page.close()
    assert demo.stop() == 0
