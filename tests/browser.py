"""Fixtures for a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import program

expect.set_options(timeout=30_000)


PHONE = {"viewport": {"width": 320, "height": 640}, "color_scheme": "dark", "has_touch": True}


def row(page, die):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=die, exact=True))


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def complaints():
    return []


@pytest.fixture
def requests_may_fail(visit, complaints):
    """Chromium itself logs each request that fails; no page can prevent that."""
    yield
    complaints[:] = [each for each in complaints if not each.startswith("Failed to load resource")]


@pytest.fixture
def visit(browser, complaints, started):
    """Opens a page, and fails the test on any error, dialog or request to another origin.

    It is closed before what was `started`.
    """
    contexts = []

    def open_page(url, **options):
        site = url.partition("#")[0]
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("dialog", lambda dialog: (complaints.append("a dialog"), dialog.dismiss()))
        page.on("request", lambda each: each.url.startswith(site) or complaints.append(each.url))
        page.goto(url)
        expect(page.locator("#link")).to_contain_text("Live")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
