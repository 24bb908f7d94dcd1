"""The keypad, on a phone: no throw is lost or doubled."""

from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE, row
from tests.programs import ROOT, until

pytestmark = pytest.mark.usefixtures("requests_may_fail")


def tap(page, *faces):
    for face in faces:
        page.locator("#keypad").get_by_role("button", name=str(face), exact=True).tap()


def type_in(page, text):
    page.get_by_label("Faces to add").fill(text)
    page.keyboard.press("Enter")


def confirmed(page, step):
    page.get_by_role("button", name=step).click()
    page.get_by_role("dialog").get_by_role("button", name=step).click()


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
    confirmed(page, "Start afresh")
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
    expect(page.locator("#hand-trouble")).to_contain_text("40 throws are kept here")
    expect(page.locator("#held")).to_have_text("42 throws, 40 not sent yet.")
    page.get_by_role("button", name="Remove 1", exact=True).click()
    expect(page.locator("#held")).to_have_text("Took back 1. 41 throws, 41 not sent yet.")
    expect(page.locator("#hand-trouble")).to_contain_text("still counts 1 throw that you took back")
    tap(page, 1)
    for part in ("#hand-trouble", "#held"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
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
    expect(page.locator("#hand-kind")).to_have_text("canary")


def test_refused_throws_are_owned_up_to_and_lots_are_named(alone, web, visit):
    alone("--model=tub", "--repeat")
    page = visit(f"{web.url}#throw=mix&kind=d10", **PHONE)
    expect(page.locator("#hand-kind")).to_have_text("d10")
    page.context.set_offline(True)
    type_in(page, "0 3")
    expect(page.locator("#latest button")).to_have_text(["3", "10"])
    web.throw("mix", 1)
    page.context.set_offline(False)
    expect(page.locator("#hand-trouble")).to_contain_text("Not counted: die 'mix'")
    expect(page.locator("#hand-kind")).to_have_text("tub")

    type_in(page, "1 1 1" + " 6" * 14 + " 2")
    expect(page.locator("#lots li")).to_contain_text(["loadedRound 2", "fairRound 1"])


def test_any_recent_throw_is_removed_also_from_another_window(alone, web, visit):
    alone()
    page = visit(f"{web.url}#throw=red&kind=d6", **PHONE)
    expect(page.locator("#hand-kind")).to_have_text("d6")
    type_in(page, "1 2 3 4")
    other = page.context.new_page()
    other.goto(f"{web.url}#throw=red")
    other.get_by_role("button", name="Remove 2").tap()
    expect(page.locator("#latest button")).to_have_text(["4", "3", "1"])

    page.context.set_offline(True)
    tap(page, 5)
    page.get_by_role("button", name="Take back").click()
    tap(page, 6)
    page.context.set_offline(False)
    other.reload()
    assert saved(page, web, "red") == {"1": 1, "3": 1, "4": 1, "6": 1}


def test_a_die_is_picked_from_the_bag_given_another_kind_and_removed(alone, web, visit):
    alone()
    web.throw("Red", 1, 2, 3, model="d4")
    page = visit(web.url, **PHONE)
    expect(row(page, "Red")).to_be_in_viewport()
    expect(row(page, "Red").get_by_role("cell").last).to_have_text("3")
    page.get_by_role("link", name="Throw", exact=True).click()
    expect(page.locator("#bag li")).to_contain_text(["d4 · 3 throws"])
    page.get_by_label("Name of the die").fill("rED")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#hand-title")).to_have_text("Red")

    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("Its 3 throws will no longer count")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Change its kind").click()
    page.get_by_label("New kind").select_option("d20")
    page.locator("#confirmed").click()
    tap(page, 17)
    expect(page.locator("#advice")).to_contain_text("1 throw in round 2")
    assert (web.get("Red")["model"], web.get("Red")["throws"]) == ("d20", 1)

    page.locator("#remove").click()
    page.locator("#confirmed").click()
    page.get_by_role("button", name="Start", exact=True).wait_for()
    until(lambda: web.status("/v1/dice/Red") == 404)


def test_measurements_are_typed(alone, web, visit):
    alone("--model", ROOT / "examples/models/bore.toml")
    page = visit(f"{web.url}#throw=lathe", **PHONE)
    for text in ("74,002 73.998, 74.1", "74 mm"):
        page.get_by_label("Measurements to add").fill(text)
        page.keyboard.press("Enter")
    expect(page.locator("#held")).to_contain_text('"mm" is not a number')
    page.get_by_role("button", name="Remove 74.1").tap()
    until(lambda: web.get("lathe").get("summary", {}).get("mean") == 74)
