"""A report says each thing once, where it belongs."""

import pytest
from kit import sdist, wheel
from kit.packages import app
from kit.project import HERE

OPENS = "import os\ndef load():\n    open(os.path.join(os.path.dirname(__file__), 'rows.csv'))\n"


def test_a_first_lock_gives_a_count_and_idle_steps_say_nothing(index, project):
    index.publish(wheel("oak"), wheel("elm"))
    project.write("requirements/main.in", "oak")
    assert "+ 1 pin\n" in project.plain("lock").out
    project.write("requirements/main.in", "oak\nelm")
    assert "+ elm 1.0" in project.plain("lock").out
    assert "move" not in project.plain("lock").out


def test_an_sdist_in_several_locks_is_one_warning(index, project):
    index.publish(sdist("oak", static=False))
    project.write("requirements/main.in", "oak")
    project.write("requirements/dev.in", "oak")
    project("run", project.put(app(needs=["oak"]))).only("warning sdist-only")


def test_warnings_about_a_python_that_the_project_does_not_name_are_one_note(index, project):
    index.publish(
        sdist("oak"),
        *(wheel("oak", tag=f"cp3{minor}-none-any") for minor in (11, 12, 13, 14)),
    )
    project.write(
        "pyproject.toml", '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["oak"]'
    )
    assert project.uv("lock").exit == 0
    [note] = project("verify", "uv.lock").clean().report["notes"]
    assert "3.15" in note and "oak" in note
    project("verify", "uv.lock", "--python", "3.15").only("warning sdist-only")


def test_a_constraint_from_uvs_lock_is_for_uv_to_move(index, project):
    index.publish(wheel("oak", "1.0"), wheel("oak", "2.0"))
    text = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["oak{}"]\n'
    project.write("pyproject.toml", text.format("<2"))
    assert project.uv("lock").exit == 0
    project.write("pyproject.toml", text.format(">=2") + '[tool.wheelproof]\nconstraints = ["uv.lock"]')
    assert "run `uv lock`" in project("lock").only("unresolvable")["hint"]


@pytest.mark.parametrize(
    ("files", "failed"),
    [
        ({"app/__init__.py": OPENS}, {"contents"}),
        ({"app/__init__.py": OPENS + "load()"}, {"contents"}),
        ({"app/__init__.py": "", "tests/__init__.py": ""}, {"contents"}),
        ({"app/__init__.py": "import tomllib"}, {"python"}),
    ],
)
def test_a_finding_fails_the_claim_that_it_is_about(project, files, failed):
    project.settings("publish = false")
    arguments = ["prove", project.put(wheel("app", files=files, python=">=3.10")), "--python", "3.10", "--python", HERE]
    assert {row["claim"] for row in project(*arguments).report["claims"] if row["status"] == "failed"} == failed
    table = project.plain(*arguments).out.split("\n\n")[-2]
    assert "claim" in table and max(map(len, table.splitlines())) <= 80


def test_no_publish_allows_a_local_version_and_nothing_else(project):
    path = project.put(app(version="1.0+g12"))

    def refused(*flags):
        findings = project("prove", path, "--python", HERE, *flags).report["findings"]
        return {finding["message"].partition(": ")[2] for finding in findings}

    allowed = refused("--no-publish")
    assert allowed and refused() - allowed == {"1.0+g12 is a local version"}


def test_help_is_grouped_by_task(project):
    sections = project.plain("run", "--help").out.split("\n\n")
    assert max(section.count("\n  -") for section in sections) <= 8
