"""The manual's two references name all that there is, and nothing that there is not."""

import inspect
import re

import click
import pytest

import deciban
from deciban.cli.main import app
from tests.programs import ROOT

INTERNAL = {
    "Broker": {"username", "password", "tls", "path"},
    "Model": {"alerts", "fields", "rounds", "symbol", "symbols", "tally"}
    | {"face_rule", "number_rule", "number", "numbers", "place_of", "plain_symbol"},
    "Tracker": {"apply", "catalogue", "model_of", "models", "serve", "standings", "warm_up"}
    | {"unfinished", "senders_of", "revision_of", "latest_throws", "timeline", "percentiles"},
}


def rows(text):
    return [
        [cell.strip() for cell in row.split("|")] for row in re.findall(r"(?m)^\|(.*)\|$", text)
    ]


def commands(group, path=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path}{name} ")
        else:
            names = (
                each for option in command.params for each in option.opts + option.secondary_opts
            )
            yield path + name, {each for each in names if each.startswith("--")}


def test_every_command_is_listed_with_exactly_its_options():
    table = rows((ROOT / "docs" / "commands.md").read_text())
    shared = {row[0]: row[1] for row in table if len(row) == 3}
    listed = {
        re.match(r"`([a-z ]+)", command)[1].strip(): set(
            re.findall(r"--[\w-]+", " ".join([own, *(shared[g] for g in groups.split(", ") if g)]))
        )
        for command, _, own, groups in (row for row in table if row[0].startswith("`"))
    }
    assert listed == dict(commands(app))


@pytest.fixture
def sections():
    page = (ROOT / "docs" / "python.md").read_text()
    return dict(re.findall(r"(?ms)^## `(\w+)`$(.*?)(?=^## |\Z)", page))


def test_every_public_name_has_a_section(sections):
    assert sorted(sections) == deciban.__all__


@pytest.mark.parametrize(
    "name", [name for name in deciban.__all__ if name not in ("Alert", "Report", "plan", "replay")]
)
def test_every_method_is_listed_with_its_parameters(name, sections):
    def written(member):
        if not callable(method := getattr(kind, member)):
            return f"`{member}`"
        parameters = inspect.signature(method).parameters.values()
        names = ["**" * (p.kind is p.VAR_KEYWORD) + p.name for p in parameters if p.name != "self"]
        return f"`{member}({', '.join(names)})`"

    kind = getattr(deciban, name)
    members = {each for each in vars(kind) if not each.startswith("_")} - INTERNAL.get(name, set())
    listed = {row[0] for row in rows(sections[name]) if row[0].startswith("`")}
    assert listed == set(map(written, members))


def test_every_field_of_a_report_is_explained():
    reports = (ROOT / "docs" / "topics.md").read_text().split("## Reports")[1].split("\n## ")[0]
    assert set(deciban.Report.__struct_fields__) <= set(re.findall(r'[`"](\w+)[`"]', reports))


def test_every_link_and_path_in_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        text = page.read_text()
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / (path or page.name)
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                anchors = {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}
                assert anchor in anchors, (page, path, anchor)
        for path in re.findall(r"`([\w/]+/\w+\.py|(?:tests|service|deploy)/[\w./-]*)`", text):
            assert (ROOT / path).exists() or (ROOT / "service/deciban" / path).exists(), (
                page,
                path,
            )
