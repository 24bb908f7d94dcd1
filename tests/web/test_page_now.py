"""The page leads with what is true now, for all that lasts."""

import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import row
from tests.programs import ROOT

MODELS = ROOT / "examples" / "models"


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def minutes(web, rng, die, rates, first=0):
    """The baseline's rate is 1%."""
    start, sent = time.time() - 20_000, []
    for minute, rate in enumerate(rates, first):
        for arm, own in (("baseline", 0.01), ("canary", rate)):
            errors = int(rng.binomial(10_000, own))
            counts = {"ok": 10_000 - errors, "error": errors}
            sent.append({"die": die, "arm": arm, "counts": counts, "time": start + 60 * minute})
    assert web.call("/v1/throws", sent)[0] == 200


def rates_in(label):
    return [float(each) for each in re.findall(r": ([0-9.]+)%", label)]


def test_a_canary_that_doubles_and_one_that_recovers(alone, web, visit, rng):
    worker = alone("--model", MODELS / "canary.toml")
    minutes(web, rng, "doubles", [0.01] * 40 + [0.02] * 40)
    worker.kill()
    worker.start()
    page = visit(f"{web.url}#die=doubles")
    expect(course := page.locator("#course")).to_have_accessible_name(
        re.compile("within; changed$")
    )
    assert rates_in(course.get_attribute("aria-label")) == pytest.approx([1, 2], rel=0.25)
    bars = re.findall(r"\d+", page.locator("#faces").get_attribute("aria-label"))
    assert int(bars[1]) == pytest.approx(2 * int(bars[0]), rel=0.1)
    expect(page.locator("#die-words")).not_to_contain_text(re.compile("swapped|die\\b|loaded"))

    web.call("/v1/dice/doubles/reset", {"forget": True})
    minutes(web, rng, "api", [0.03] * 10 + [0.01] * 30)
    page.goto(web.url)
    expect(page.locator("#headline")).to_have_text("api has recovered")
    expect(page).to_have_title("deciban")
    expect(row(page, "api")).to_contain_text("▼ recovered (was higher)")
    page.get_by_label("Which dice").select_option("attention")
    expect(page.locator("#range")).to_have_text("No check matches.")
    page.get_by_label("Which dice").select_option("alerts")
    expect(row(page, "api")).to_be_visible()


def test_an_item_that_halves_and_returns(alone, web, visit, rng, tmp_path):
    (model := tmp_path / "loot.toml").write_text(
        "hypotheses.as_planned.weights = { common = 90, rare = 9, epic = 1 }\n"
        "stop = { tolerance = 0.25, alpha = 0.001, beta = 0.01 }"
    )
    alone("--model", model)
    for epic in [0.01] * 10 + [0.005] * 10 + [0.01] * 20:
        counts = rng.multinomial(20_000, [0.91 - epic, 0.09, epic]).tolist()
        web.call(
            "/v1/throws/chest",
            {"counts": dict(zip(("common", "rare", "epic"), counts, strict=True))},
        )
    page = visit(f"{web.url}#die=chest")
    expect(page.locator("#table-note")).to_contain_text("since it recovered")
    expect(page.locator("#face-table")).not_to_contain_text("too seldom")
    expect(page.locator("#faces-title")).to_contain_text("against what each should be")
    assert min(web.json("/api/die?die=chest")["charts"]["faces"]["shares"]) > 0.9


def test_a_diagnosis_follows_the_die_after_its_verdict(alone, web, visit):
    alone("--model", MODELS / "diagnosis.toml")
    web.throw("red", *[1, 2, 3, 4, 5, 6] * 40)
    page = visit(f"{web.url}#die=red")
    expect(words := page.locator("#die-words")).to_contain_text("Best action: keep")
    web.throw("red", *[6, 1, 6, 2, 6, 3, 6, 4, 6, 5] * 30)
    expect(page.locator("#die-title")).to_contain_text("changed")
    expect(words).not_to_contain_text("Best action: keep")


def test_a_name_that_is_used_again_and_an_alert_after_a_reset(alone, web, visit):
    alone()
    web.throw("red", *[6] * 30)
    web.call("/v1/dice/red/reset", {"forget": True})
    web.throw("red", 1, 2)
    page = visit(f"{web.url}#die=red&event=1")
    expect(page.locator("#die-title")).to_contain_text("red: loaded at throw 14")
    expect(page.locator("#die-words")).to_contain_text("This is past")
    page.goto(f"{web.url}#die=red&event=2")
    expect(page.locator("#die-title")).to_have_text("red: stuck")
    page.get_by_role("link", name="As it stands now").click()
    expect(page.locator("#die-title")).to_contain_text("undecided after 2")
    expect(page.locator("#rounds, #die-alerts")).to_have_text(["None.", "None."])
    [walk] = web.json("/api/die?die=red")["charts"]["walks"]
    assert (walk["tone"], walk["throws"][-1]) == ("open", 2)


def test_the_die_that_is_sought_comes_first_and_the_search_is_in_the_address(alone, web, visit):
    alone()
    web.call("/v1/throws", [{"die": f"die-{n}", "face": 6 if n > 1 else 1} for n in range(10_000)])
    page = visit(f"{web.url}#search=die-1&page=2")
    expect(page.locator("#range")).to_have_text("26 to 50 of 1,111 dice")
    page.get_by_role("button", name="Previous").click()
    expect(page.locator("#dice a").first).to_have_text("die-1")
    expect(page).to_have_url(f"{web.url}#search=die-1")
    page.get_by_label("Search dice").press("Enter")
    expect(page.locator("#die-title")).to_contain_text("die-1: undecided")


def test_every_face_of_a_d20_is_seen_and_a_stuck_die_is_not_green(alone, web, visit):
    alone()
    web.throw("big", *range(1, 21), model="d20")
    web.throw("small", 1, 2, 3, 4, *[2] * 30)
    page = visit(f"{web.url}#die=big")
    expect(page.locator("#face-table tbody tr")).to_have_count(20)
    assert page.locator(".scroll:has(#face-table)").evaluate(
        "e => e.scrollHeight <= e.clientHeight"
    )
    page.goto(f"{web.url}#die=small")
    expect(page.locator("#die")).to_have_class(re.compile("alert"))
    expect(page.locator("#die-words")).not_to_contain_text("steady")


def test_latency_the_shortlist_and_the_gate_whose_link_is_printed(alone, web, visit, rng, deciban):
    alone("--model", MODELS / "latency.toml")
    for _ in range(30):
        for arm, factor in (("baseline", 1), ("canary", 1.5)):
            values = (factor * rng.lognormal(-2, 0.4, 100)).tolist()
            web.call("/v1/throws/api", {"arm": arm, "values": values})
    done = deciban("gate", "api", "other", "--url", web.url)
    page = visit(re.search(r"Follow it at (\S+)", done.stderr)[1])
    expect(page.locator("#gate-title")).to_have_text("fail: api.")
    expect(page.locator("#gate-words")).to_contain_text("other: nothing has come for it yet")
    page.get_by_role("link", name="Shortlist").click()
    page.locator("#shortlisted a").click()
    expect(page.locator("#spread-title")).to_have_text("Each arm's distribution (s)")
    medians = [line["values"][49] for line in web.json("/api/die?die=api")["lines"][1]["lines"]]
    assert medians == pytest.approx([np.exp(-2), 1.5 * np.exp(-2)], rel=0.04)


@pytest.mark.parametrize("model", ["tub", MODELS / "revenue.toml"], ids=["faces", "numbers"])
def test_nothing_that_the_page_can_send_gets_a_500(alone, web, model):
    alone("--model", model)
    web.call("/v1/throws/a", {"face": 1, "model": "d4", "source": "page", "seq": 1})
    web.call("/v1/dice/a/reset", {})
    web.call("/v1/gate", {"dice": ["b"], "revision": "1"})
    values = "", "a", "b", "c", "d20", "coin", "0", "-1", "1e999", "9" * 30, "%00", "%ff", "x" * 300
    for view in ("die", "dice", "hand", "history", "gate", "shortlist"):
        for name in (
            "die",
            "kind",
            "event",
            "page",
            "search",
            "only",
            "before",
            "since",
            "revision",
            "fdr",
        ):
            for value in values:
                for start in ("", "die=a&"):
                    assert web.status(f"/api/{view}?{start}{name}={value}") < 500, (
                        view,
                        name,
                        value,
                    )
    for body in (
        "",
        "[]",
        '{"die": "a", "seq": -1, "transaction": "t"}',
        '{"die": 1.5}',
        '{"seq": "x"}',
    ):
        assert web.status("/api/retract", "POST", body) in (400, 404)
