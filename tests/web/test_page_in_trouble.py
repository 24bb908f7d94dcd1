"""Old figures look old, and the page names the cause."""

import os
import re
import signal
import time

import pytest
import trustme
from playwright.sync_api import expect

from tests.browser import row
from tests.programs import ROOT, Server, free_port, program

TOKEN = "0123456789abcdef"
LOGIN = {"username": "anyone", "password": TOKEN}

pytestmark = pytest.mark.usefixtures("requests_may_fail")


def test_the_page_recovers_after_the_worker_restarts(worker, web, bus, visit):
    bus.throw("red", *[6] * 14)
    page = visit(web.url)
    expect(page.locator("#headline")).to_have_text("red is loaded")

    worker.kill()
    expect(page.locator("#link")).to_contain_text("Stale")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    bus.throw("blue", 1, 1, 1, 1)
    worker.start()
    expect(page.locator("#link")).to_contain_text("Live")
    expect(page.get_by_role("alert")).to_be_hidden()
    for each in (page, visit(web.url)):
        expect(each.locator("#decisions li")).to_contain_text(["blue▼ fair"])
        expect(each.locator("#dice .die")).to_have_text(["red", "blue"])


def test_a_paused_page_is_of_one_moment_and_says_which(alone, web, visit):
    worker = alone()
    web.throw("red", 6)
    page = visit(web.url)
    page.get_by_label("Search dice").fill("re")
    expect(row(page, "red")).to_contain_text("undecided")
    page.get_by_role("button", name="Pause").click()
    expect(warning := page.get_by_role("alert")).to_contain_text("Paused")
    moment, before = re.search("stood at .*M", warning.inner_text())[0], page.inner_text("main")

    web.throw("red", *[6] * 13)
    time.sleep(2.5)
    worker.kill()
    expect(warning).to_contain_text("does not answer")
    expect(warning).to_contain_text(moment)
    assert page.inner_text("main") == before
    worker.start()
    page.get_by_role("button", name="Resume").click()
    expect(row(page, "red")).to_contain_text("loaded")


def test_a_frozen_worker_a_hung_broker_and_a_lost_one_are_told_apart(
    mosquitto, worker, web, bus, visit
):
    bus.throw("red", 6, 6, 6)
    page = visit(web.url)
    mosquitto.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text("does not answer", timeout=15_000)
    expect(page.locator("#link")).to_contain_text("No broker")
    worker.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#link")).to_contain_text("Stale")
    mosquitto.kill()
    worker.kill()
    worker.spawn()
    expect(page.locator("#link")).to_contain_text("No broker")
    expect(page.get_by_role("alert")).to_contain_text(mosquitto.url)
    expect(page.locator("#figures dd").first).to_have_text("3")


def test_under_a_heavy_feed_the_figures_are_dated(alone, web, visit):
    alone()
    page, total = visit(web.url), 0
    while "As of" not in page.inner_text("#link"):
        assert total < 50_000_000
        total += 10_000
        web.status("/v1/throws/red", "POST", str([2, 3, 4, 5] * 2_500))
    expect(page.locator("#figures dd").first).to_have_text(re.compile(f"{total:,}|M"))
    expect(page.locator("#link")).to_contain_text("Live")


def test_a_refusal_and_a_changed_token_give_their_cause(serve, web, bus, visit):
    worker = serve("--model=tub", "--http", web.port, "--http-token", TOKEN)
    page = visit(web.url, http_credentials=LOGIN)
    bus.throw("red", 7)
    expect(page.locator("#complaints")).to_contain_text("7 is not a face of tub")
    worker.stop()
    serve("--model=tub", "--http", web.port, "--http-token", TOKEN[::-1])
    expect(page.get_by_role("alert")).to_contain_text("no longer accepts this page's token")


class Nginx(Server):
    """With the site that the project ships, under a certificate made for the test."""

    def __init__(self, folder, upstream):
        self.port, site = free_port(), (ROOT / "deploy" / "nginx.conf").read_text()
        issued = trustme.CA().issue_cert("127.0.0.1")
        issued.private_key_and_cert_chain_pem.write_to_path(pem := folder / "both.pem")
        site = re.sub(r"/etc/ssl/\S+(?=;)", str(pem), site).replace("8080", str(upstream))
        site = site.replace("listen 443", f"listen 127.0.0.1:{self.port}")
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        paths = " ".join(f"{kind}_temp_path {folder};" for kind in kinds)
        (config := folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;"
            f"events {{}} http {{ access_log off; {paths}\n{site} }}"
        )
        super().__init__([program("nginx"), "-e", "stderr", "-c", config], folder / "nginx.log")


def test_behind_a_tls_proxy_that_is_cut_and_restored(alone, web, visit, started, tmp_path):
    worker = alone(env=os.environ | {"DECIBAN_HTTP_TOKEN": TOKEN})
    proxy = started(Nginx(tmp_path, web.port))
    url = f"https://127.0.0.1:{proxy.port}/deciban/"
    page = visit(f"{url}#throw=red", http_credentials=LOGIN, ignore_https_errors=True)
    page.get_by_label("Faces to add").fill("6 " * 14)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#headline")).to_have_text("red is loaded")
    for cut in (proxy, worker):
        cut.kill()
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        cut.start()
        expect(page.locator("#link")).to_contain_text("Live")
