"""Every command and Python example in the manual of 0.1.0 still gives its result."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.manual import Terminal, assert_shows, examples, pages
from tests.programs import ROOT, program

PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("architecture", "cluster", "dashboard", "files", "method")),
    *(f"docs/{name}.md" for name in ("models", "operations", "performance", "planning")),
    *(f"docs/{name}.md" for name in ("reliability", "serving", "topics")),
]
NEVER_STABLE = r"^python -m deciban\."  # That manual promises only the names in `deciban` itself.

# One-hypothesis models have a new method. Their verdicts stay; their throws and plans do not.
ONE_HYPOTHESIS = r"\b(d\d+|coin)\b"
VERDICT = r"(?m)^(\S.*?)(?::| {2,}\S+) +(loaded|fair|undecided)\b"
NO_FIXED_OUTPUT = (
    rf"^deciban (demo|feed(?!.*--seed)|cluster|serve|backup|plan.*{ONE_HYPOTHESIS})|^cp |&$"
)
STANDS_ALONE = r"^deciban (demo|feed --|plan|ask|replay(?!.*--broker))|\bTracker\("


@pytest.fixture(scope="module")
def checkout(released, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    paths = "README.md", "docs", "examples", "deploy"
    archive = subprocess.check_output([program("git"), "-C", ROOT, "archive", "9d1e056", *paths])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    assert list(map(str, pages(folder))) == PAGES
    return folder


def is_compared(example):
    """Whether only a run of 0.1.0 can say what it should print."""
    return not example.shows_output and not example.matches(NO_FIXED_OUTPUT)


def to_run(page):
    """Less what tests/test_manual.py checks just as closely, unless a later example may need it."""
    today = [each for path in pages(ROOT) for each in examples((ROOT / path).read_text())]

    def covered(example):
        return example in today and not is_compared(example)

    found = [each for each in examples(page) if not each.matches(NEVER_STABLE)]
    if all(map(covered, found)):
        return []
    return [each for each in found if not (covered(each) and each.matches(STANDS_ALONE))]


def result(example, terminal):
    """What it prints, less the ids that `feed` draws, and the file that it writes."""
    done = terminal.run(example)
    if done:
        done.stdout = re.sub(r"\b[0-9a-f]{8}-(?=\d)", "", done.stdout)
    if written := example.matches(r"--out (\S+)"):
        done.stdout += (terminal.folder / written[1]).read_text()
    return done


def assert_same(example, before, done):
    if example.matches("^deciban plan"):  # It has gained sentences on the watch.
        done.stdout = re.sub(r"(?m)^A .* raises .*`changed`.*\n", "", done.stdout)
    verdicts = sorted(re.findall(VERDICT, before))
    if verdicts and re.search(ONE_HYPOTHESIS, before):
        assert sorted(re.findall(VERDICT, done.stdout)) == verdicts, example.code
    elif example.shown:
        assert_shows(before, done)
    else:
        assert done.stdout.split() == before.split(), example.code


@pytest.mark.parametrize("page", PAGES)
def test_a_released_page_gives_the_same_results(page, checkout, released, started, tmp_path):
    now = started(Terminal(tmp_path / "now", checkout))
    then = started(Terminal(tmp_path / "then", checkout, released))
    steps = to_run((checkout / page).read_text())
    with ThreadPoolExecutor() as pool:
        for place, example in enumerate(steps):
            sets_up = example.matches("^deciban serve ") and any(map(is_compared, steps[place:]))
            compared = is_compared(example)
            earlier = pool.submit(result, example, then) if compared or sets_up else None
            done = result(example, now)
            before = earlier and earlier.result()
            if compared or example.shown:
                assert_same(example, example.shown or before.stdout, done)
    now.stop()
