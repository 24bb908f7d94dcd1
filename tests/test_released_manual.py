"""Every command and Python example in a release's manual still gives its result."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import releases
from tests.manual import A_PLAN_OF_A_PRESET, Terminal, all_examples, assert_shows, examples, pages
from tests.programs import ROOT, long

FIRST_PAGES = "architecture cluster dashboard files method models operations performance planning"
FIRST_PAGES += " reliability serving topics"
LATER_PAGES = "bag brokers canary choosing commands events glossary http loot lots python split"
PAGES = {
    version: ["README.md", *sorted(f"docs/{name}.md" for name in names.split())]
    for version, names in {"0.1.0": FIRST_PAGES, "0.2.0": f"{FIRST_PAGES} {LATER_PAGES}"}.items()
}
SIMULATING = "docs/dashboard.md", "docs/planning.md", "docs/serving.md"
NEVER_STABLE = r"^python -m deciban\."  # That manual promises only the names in `deciban` itself.

# In 0.1.0 one-hypothesis models had another method. Their verdicts stay, but not their throws.
ONE_HYPOTHESIS = r"\b(d\d+|coin)\b"
VERDICT = r"(?m)^(\S.*?)(?::| {2,}\S+) +(loaded|fair|undecided)\b"
NO_FIXED_OUTPUT = (
    rf"^deciban (demo|feed(?!.*--seed)|cluster|serve|backup|plan.*{ONE_HYPOTHESIS})|^cp |&$"
)
CHANCE = r"(?<=The chance that it is loaded is ).*"
DRAWN = r"\b([0-9a-f]{8}|[0-9a-f]{12})-(?=\d)|\d{4}-\d\d-\d\d[T ][\d:.]+Z?"
STANDS_ALONE = r"^deciban (demo|feed --|plan|ask|replay(?!.*--broker))|\bTracker\("


def is_compared(example):
    """Whether only a run of the release can say what it should print."""
    return not example.shows_output and not example.matches(NO_FIXED_OUTPUT)


def to_run(release, page):
    """Less what another test checks just as closely, unless a later example may need it."""
    today, last = all_examples(ROOT), releases.checked_out("0.2.0")
    in_the_last = [] if release == last else all_examples(last.folder)

    def covered(example):
        if example in in_the_last and example.matches(f"{A_PLAN_OF_A_PRESET}|^deciban feed --seed"):
            return True
        return example in today and not is_compared(example)

    found = examples((release.folder / page).read_text())
    found = [each for each in found if not each.matches(NEVER_STABLE)]
    if all(map(covered, found)):
        return []
    return [each for each in found if not (covered(each) and each.matches(STANDS_ALONE))]


def result(example, terminal):
    """What it prints, less ids and the present time, and the file that it writes."""
    done = terminal.run(example)
    if done:
        done.stdout = re.sub(DRAWN, "", done.stdout)
    if written := example.matches(r"--out (\S+)"):
        done.stdout += (terminal.folder / written[1]).read_text()
    return done


def assert_same(example, before, done, version):
    is_first = version == "0.1.0"
    # As the changelog says, a headline now leads with the change.
    before = re.sub(r"(?m): (.*), but it has changed since", r": changed; it was \1", before)
    if "(model split)" in before:  # Nor is anything but a die called loaded.
        before = before.replace("is loaded, and", "is off, and").replace("call it fair", "clear it")
    if re.search(r"at throw [\d,]+ of ", before):  # And a chance is now from all the throws.
        done.stdout = re.sub(r"Over all its \S+ throws:(?=\s+The chance)", "", done.stdout)
        before, done.stdout = (re.sub(CHANCE, "", text) for text in (before, done.stdout))
    if is_first and example.matches("^deciban plan"):  # It has gained sentences on the watch.
        done.stdout = re.sub(r"(?m)^A .* raises .*`changed`.*\n", "", done.stdout)
    verdicts = sorted(re.findall(VERDICT, before))
    if is_first and verdicts and re.search(ONE_HYPOTHESIS, before):
        assert sorted(re.findall(VERDICT, done.stdout)) == verdicts, example.code
    elif example.shown:
        assert_shows(before, done)
    else:
        assert done.stdout.split() == before.split(), example.code


@pytest.mark.parametrize(
    ("release", "page"),
    [
        *(long("0.1.0", page) for page in PAGES["0.1.0"]),
        *(long("0.2.0", e) if e in SIMULATING else ("0.2.0", e) for e in PAGES["0.2.0"]),
    ],
    indirect=["release"],
)
def test_a_released_page_gives_the_same_results(release, page, started, tmp_path):
    assert list(map(str, pages(release.folder))) == PAGES[release.version]
    now = started(Terminal(tmp_path / "now", release.folder, forked=True))
    then = started(Terminal(tmp_path / "then", release.folder, release.environment, forked=True))
    steps = to_run(release, page)
    with ThreadPoolExecutor() as pool:
        for place, example in enumerate(steps):
            sets_up = example.matches("^deciban serve ") and any(map(is_compared, steps[place:]))
            compared = is_compared(example)
            earlier = pool.submit(result, example, then) if compared or sets_up else None
            done = result(example, now)
            before = earlier and earlier.result()
            if done and (compared or example.shown):
                assert_same(example, example.shown or before.stdout, done, release.version)
    now.stop()
