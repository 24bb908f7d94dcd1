"""Every command and Python example in the manual works, and prints what the manual shows."""

import pytest

from tests.manual import Terminal, assert_shows, examples, pages
from tests.programs import ROOT


def follow(page, terminal):
    for example in examples(page):
        done = terminal.run(example)
        if example.shown and done:
            assert_shows(example.shown, done)
    terminal.stop()


@pytest.mark.parametrize("page", pages(ROOT), ids=str)
def test_a_page_can_be_followed(page, started, tmp_path):
    terminal = Terminal(tmp_path, forked=page.name != "README.md")
    follow((ROOT / page).read_text(), started(terminal))


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\nmake dice\n```", "NOT_RUN"),
        ("```\ncat missing | cat\n```", "No such file"),
        ("```console\n$ echo fair\nloaded\n```", "should print"),
        ("```sh\necho fair\n```\n\nprints\n\n```\nloaded\n```", "should print"),
        ("```python\nprint(13)  # 14\n```", "should print"),
        ("```python\n>>> 13\n14\n```", "Expected"),
    ],
    ids=["unknown", "failing", "console", "next block", "comment", "doctest"],
)
def test_a_wrong_page_is_found_out(page, complaint, started, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(page, started(Terminal(tmp_path)))
