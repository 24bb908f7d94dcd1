"""Fixtures for a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import program

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def complaints():
    return []


@pytest.fixture
def visit(browser, complaints):
    """Opens a page, and fails the test on any error, dialog or request to another origin."""
    contexts = []

    def open_page(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("dialog", lambda dialog: (complaints.append("a dialog"), dialog.dismiss()))
        page.on("request", lambda each: each.url.startswith(url) or complaints.append(each.url))
        page.goto(url)
        expect(page.locator("#link")).to_contain_text("Live")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
