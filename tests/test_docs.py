"""The manual says what the product does."""

import re
import shlex
import tomllib
from pathlib import Path

import click
import pytest

from wheelproof.cli.commands import cli
from wheelproof.project.settings import PARSERS, load_settings
from wheelproof.report.explanations import explanation

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def blocks(language):
    return [
        body for page in sorted(PAGES) for body in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text("utf-8"))
    ]


def test_the_page_of_findings_is_current():
    assert (ROOT / "docs/findings.md").read_text("utf-8") == explanation(None, "markdown")


def test_every_setting_is_described():
    text = (ROOT / "docs/settings.md").read_text("utf-8")
    assert [key for key in PARSERS if f"`{key}`" not in text] == []


def _anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]+)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target).read_text("utf-8"))
            assert not anchor or anchor in [_anchor(heading) for heading in headings], (page, target)


@pytest.mark.parametrize(
    "line", [line for body in blocks("sh") for line in body.splitlines() if line.startswith("wheelproof ")]
)
def test_every_command_parses(line):
    _, name, *arguments = shlex.split(line, comments=True)
    assert cli.commands[name].make_context(name, arguments, click.Context(cli)).args == []


@pytest.mark.parametrize("text", blocks("toml"), ids=lambda text: text.splitlines()[1][:20])
def test_every_example_of_settings_loads(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text)
    settings = load_settings(tmp_path, {})
    assert all(getattr(settings, key.replace("-", "_")) for key in tomllib.loads(text)["tool"]["wheelproof"])
