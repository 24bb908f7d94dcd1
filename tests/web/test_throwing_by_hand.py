"""The keypad, on a phone: no throw is lost or doubled."""

from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE
from tests.programs import ROOT, until

pytestmark = pytest.mark.usefixtures("requests_may_fail")


def tap(page, *faces):
    for face in faces:
        page.locator("#keypad").get_by_role("button", name=str(face), exact=True).tap()


def type_in(page, text):
    page.get_by_label("Faces to add").fill(text)
    page.keyboard.press("Enter")


def saved(page, web, die):
    """The counts at the worker, once the page has nothing left to send."""
    page.get_by_role("link", name="Details").click()
    until(lambda: not page.evaluate("localStorage.length"))
    report = web.get(die)
    return Counter(report["counts"]) + Counter(report.get("late_counts"))


def test_a_die_is_thrown_to_its_verdict_with_a_slip_on_the_way(alone, web, visit):
    alone()
    page = visit(web.url, **PHONE)
    page.get_by_role("link", name="Throw", exact=True).click()
    page.get_by_label("Name of the die").fill("red/1")
    page.get_by_role("button", name="Start").click()
    expect(advice := page.locator("#advice")).to_contain_text("about 35 more if it is fair")
    where = page.locator("#keypad").evaluate("keypad => keypad.offsetTop")
    key = page.locator("#keypad button").first.bounding_box()
    assert min(key["width"], key["height"]) >= 44

    tap(page, 6)
    expect(odds := page.locator("#hand-odds")).to_have_text("2.1%")
    tap(page, 1)
    expect(odds).to_have_text("0.63%")
    page.get_by_role("button", name="Take back").click()
    expect(odds).to_have_text("2.1%")
    page.wait_for_timeout(400)
    page.locator("#keypad button").last.dblclick()
    expect(page.locator("#held")).to_contain_text("A double tap counts once.")
    type_in(page, "6 6 7")
    expect(page.locator("#held")).to_contain_text('"7" is not a face')
    expect(advice).to_contain_text("2 throws so far")
    type_in(page, "6, " * 12)
    expect(advice).to_have_text("You can stop. It is loaded, at throw 14.")
    assert page.locator("#keypad").evaluate("keypad => keypad.offsetTop") == where

    page.context.set_offline(True)
    page.get_by_role("button", name="Start a new round").click()
    tap(page, 2)
    page.context.set_offline(False)
    expect(advice).to_contain_text("1 throw in round 2")
    expect(page.locator("#held")).to_have_text("Every throw is saved.")
    assert [(e["verdict"], e["throws"]) for e in web.json("/v1/history")["events"]] == [
        ("loaded", 14)
    ]
    assert saved(page, web, "red/1") == {"2": 1}


def test_a_cut_network_a_kill_a_lost_reply_and_reloads_change_no_count(alone, web, visit):
    worker = alone()
    page = visit(f"{web.url}#throw=red&kind=d20", **PHONE)
    tap(page, 1, 2)
    page.reload()
    expect(advice := page.locator("#advice")).to_contain_text("2 throws so far")

    page.context.set_offline(True)
    type_in(page, "3 " * 40)
    expect(page.locator("#hand-trouble")).to_contain_text("10 throws are kept here")
    worker.kill()
    page.context.set_offline(False)
    tap(page, 4, 5)
    page.get_by_role("button", name="Take back").click()
    page.goto("about:blank")
    worker.start()

    lost = []
    page.route("**/v1/throws", lambda route: (lost.append(route.fetch()), route.abort()), times=2)
    page.goto(f"{web.url}#throw=red&kind=d20")
    other = page.context.new_page()
    other.goto(f"{web.url}#throw=red&kind=d20")
    expect(advice).to_contain_text("of 43")
    tap(other, 6)
    tap(page, 6, 7)
    other.get_by_role("link", name="Another die").click()
    assert saved(page, web, "red") == {"1": 1, "2": 1, "3": 40, "4": 1, "6": 2, "7": 1}
    assert lost


def test_arms_and_a_kind_that_the_die_does_not_have(alone, web, visit, requests_may_fail):
    alone("--model", ROOT / "examples/models/canary.toml")
    page = visit(f"{web.url}#throw=release", **PHONE)
    tap(page, "ok")
    page.get_by_label("Arm").select_option("canary")
    tap(page, "error")
    saved(page, web, "release")
    by_arm = {"baseline": {"ok": 1, "error": 0}, "canary": {"ok": 0, "error": 1}}
    assert web.get("release")["arms"] == by_arm

    page.goto(f"{web.url}#throw=release&kind=coin")
    expect(page.locator("#hand-trouble")).to_contain_text("canary")
    expect(page.locator("#keypad")).to_be_hidden()


def test_refused_throws_are_owned_up_to_and_lots_are_named(alone, web, visit):
    alone("--model=tub", "--repeat")
    page = visit(f"{web.url}#throw=mix&kind=d10", **PHONE)
    type_in(page, "0 3")
    expect(page.locator("#held")).to_have_text("Latest: 10 3")
    web.throw("mix", 1)
    expect(page.locator("#keypad")).to_be_hidden()
    page.get_by_role("button", name="Start").wait_for()
    page.goto(f"{web.url}#throw=mix")
    expect(page.locator("#hand-trouble")).to_contain_text("2 throws were not counted")

    type_in(page, "1 1 1" + " 6" * 14 + " 2")
    expect(page.locator("#lots li")).to_contain_text(["loadedRound 2", "fairRound 1"])
