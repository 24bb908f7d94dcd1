"""Endpoints as they really answer: slowly, not at all, or no; and from behind a proxy."""

import json
import os
import ssl
import time
from email.utils import formatdate

import pytest
import trustme

from tests.endpoint import Endpoint
from tests.over_http import Web
from tests.programs import ROOT, Serve, until


@pytest.fixture
def web():
    return Web()


@pytest.fixture
def hooked(started, web, tmp_path):
    """Starts a worker with no broker, and one webhook."""

    def start(url, *arguments, **options):
        (config := tmp_path / "hooks.toml").write_text(f'[[webhooks]]\nurl = "{url}"')
        arguments = "--model=tub", "--config", config, *web.writable, *arguments
        return started(Serve("none", tmp_path / "state.db", *arguments, **options))

    return start


def flag(web, *dice):
    for die in dice:
        web.throw(die, *[6] * 14)


@pytest.mark.parametrize("as_a_date", [False, True])
def test_retry_after_is_heeded(hooked, web, started, as_a_date):
    endpoint = started(Endpoint(lambda number: 429 if number == 1 else 200))
    hooked(endpoint.url)
    due = int(time.time()) + 4
    endpoint.headers["Retry-After"] = formatdate(due, usegmt=True) if as_a_date else "3"
    flag(web, "red")
    endpoint.events(1)
    first, second = endpoint.times
    assert second >= (due if as_a_date else first + 3) - 0.05


@pytest.mark.parametrize("status", [400, 413, 422])
def test_an_event_that_is_refused_for_what_it_is_holds_up_no_other(hooked, web, started, status):
    def answer(number):
        return status if b'"long"' in endpoint.requests[number - 1][2] else 200

    endpoint = started(Endpoint(answer, body=b"/hooks/s3cr3t: text is too long\x1b[2J"))
    worker = hooked(endpoint.url)
    flag(web, "before", "long", "after")
    assert [each["die"] for each in endpoint.events(2)] == ["before", "after"]
    [line] = [json.loads(each) for each in worker.output().splitlines() if "set aside" in each]
    assert line["id"].endswith("-2")
    assert (line["reason"], "text is too long" in line["answer"]) == (f"it answered {status}", True)
    assert "s3cr3t" not in worker.output()
    assert b"deciban_refused_webhook_events_total 1.0" in web.request("/metrics").read()


@pytest.mark.parametrize("status", [401, 404, 500])
def test_any_other_failure_loses_nothing_and_leaves_the_worker_ready(hooked, web, started, status):
    endpoint = started(Endpoint(lambda number: status if number < 6 else 200))
    hooked(endpoint.url)
    flag(web, "red", "blue")
    until(lambda: b"deciban_failing_webhooks 1.0" in web.request("/metrics").read())
    assert web.status("/readyz") == 200
    assert [each["die"] for each in endpoint.events(2)] == ["red", "blue"]


@pytest.mark.parametrize("bypassed", [False, True])
def test_the_proxy_variables_are_heeded(hooked, web, started, tmp_path, bypassed):
    authority, endpoint, proxy = trustme.CA(), Endpoint(), started(Endpoint())
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    endpoint.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(endpoint.tls)
    variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    variables |= {"HTTPS_PROXY": f"http://127.0.0.1:{proxy.port}", "SSL_CERT_FILE": str(ca)}
    variables |= {"NO_PROXY": "127.0.0.1"} if bypassed else {}
    hooked(started(endpoint).url.replace("http", "https"), env=variables, fresh=True)
    flag(web, "red")
    assert endpoint.events(1)[0]["die"] == "red"
    assert [path for path, *_ in proxy.requests] == [f"127.0.0.1:{endpoint.port}"] * (not bypassed)


def test_a_new_webhook_that_is_down_while_its_first_events_are_pruned_says_so(hooked, web):
    worker = hooked(Endpoint().url, "--prune-history-after=1s")
    flag(web, *"abcde")
    until(lambda: web.json("/v1/history")["first"] == 6)
    worker.stop()
    worker.start().wait_for("the events from 1 to 5 have been pruned", timeout=10)


def test_the_text_of_a_finding_gives_its_size(hooked, web, started):
    endpoint = started(Endpoint())
    hooked(endpoint.url, "--model", ROOT / "examples" / "models" / "canary.toml")
    web.throw("luck", *[6] * 20, model="d6:mean")
    for arm, errors in (("baseline", 10), ("canary", 30)):
        counts = {"ok": 100 - errors, "error": errors}
        web.call("/v1/throws", {"die": "api", "model": "canary", "arm": arm, "counts": counts})
    luck, release = (each["text"] for each in endpoint.events(2))
    assert "its average is 6, not 3.5" in luck
    assert "10.0% of 100 throws of baseline, and in 30.0% of 100 throws of canary" in release


def test_apprise_carries_the_text_to_ntfy_and_sets_aside_what_that_refuses(hooked, web, started):
    def answer(number):
        return 413 if b"long" in endpoint.requests[number - 1][2] else 200

    endpoint = started(Endpoint(answer, body=b"{}"))
    worker = hooked(f"ntfy://127.0.0.1:{endpoint.port}/s3cr3t?mode=private")
    flag(web, "long", "a & @all")
    [sent] = until(lambda: endpoint.taken, 60)
    assert sent["topic"] == "s3cr3t"
    assert sent["message"].startswith("`a & @\u2060all`: loaded after 14 throws")
    assert "set aside" in worker.output()
    assert "s3cr3t" not in worker.output()


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ('url = "nosuch://s3cr3t"', "Apprise does not know this one"),
        ('url = "ntfy://127.0.0.1/s3cr3t"\nsecret = "whsec_c2VjcmV0"', "Leave out `secret`"),
    ],
)
def test_a_url_that_apprise_cannot_serve_is_refused_at_the_start(
    deciban, web, tmp_path, table, reason
):
    (config := tmp_path / "hooks.toml").write_text(f"[[webhooks]]\n{table}")
    done = deciban("serve", "--model=tub", "--broker=none", *web.writable, "--config", config)
    assert (done.returncode, reason in done.stderr, "s3cr3t" in done.stderr) == (2, True, False)
