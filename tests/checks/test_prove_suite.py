"""`prove` with the project's own tests: what each failure depends on."""

import tarfile

import pytest
from kit import wheel
from kit.packages import app, repacked, source_tree
from kit.project import HERE

VERSIONED = "import oak\ndef major():\n    return int(float(oak.version))\n"


@pytest.fixture(autouse=True)
def packages(index, project):
    project.settings("publish = false")
    index.publish(*repacked("pytest"), *(wheel("oak", f"{major}.0") for major in (1, 2, 3)))


def prove(project, tests, needs=("oak>=1",), source=VERSIONED):
    project.write("tests/test_it.py", f"import app\n{tests}")
    return project("prove", project.put(app(source, needs)), "--python", HERE, "--tests", "tests")


def rows(outcome):
    return {
        row["subject"]: (row["status"], row["reason"]) for row in outcome.report["claims"] if row["claim"] == "tests"
    }


def test_each_failure_is_put_down_to_its_own_cause(project):
    project.write("tests/test_lost.py", "import absent")
    tests = """
import pytest
@pytest.mark.parametrize("number", range(30))
def test_new(number):
    assert app.major() >= 2
def test_old():
    assert app.major() < 3
"""
    outcome = prove(project, tests)
    found = {finding["code"]: finding for finding in outcome.report["findings"]}
    assert outcome.found == ["lower-bound", "test-failed", "upper-bound"], outcome
    assert "test_new" in found["lower-bound"]["message"] and found["lower-bound"]["hint"].endswith(": oak>=2.0")
    assert "test_old" in found["upper-bound"]["message"] and found["upper-bound"]["hint"].endswith(": oak<3,>=1")
    assert "absent" in found["test-failed"]["message"] and "test-groups" in found["test-failed"]["hint"]


def test_test_lowest_names_the_dependency(project):
    project.write("tests/test_it.py", "import app\ndef test_new():\n    assert app.major() >= 2")
    outcome = project("test", project.put(app(VERSIONED, ["oak"])), "--lowest", "--tests", "tests")
    assert outcome.only("lower-bound", "test_new")["hint"].endswith(": oak>=2.0")


def test_a_flaky_test_is_a_warning_and_one_that_depends_on_order_is_not(project):
    tests = """
import os
def test_flaky():
    if not os.path.exists("seen"):
        open("seen", "w").close()
        assert False
def test_first():
    app.spoiled = True
def test_second():
    assert not hasattr(app, "spoiled")
"""
    outcome = prove(project, tests, needs=(), source="")
    assert [(each["severity"], each["line"]) for each in outcome.report["findings"]] == [("error", 11), ("warning", 7)]


def test_a_test_that_reaches_a_missing_name_adds_no_finding(index, project):
    index.publish(wheel("oak", "4.0", files={"oak/__init__.py": ""}))
    prove(project, "def test_it():\n    app.major()", ["oak>=3"]).only("upper-bound", "oak.version does not exist")


def test_a_tool_lifts_a_bound_no_further_than_it_must_and_the_row_says_so(index, project):
    index.publish(wheel("helper", needs=["oak>=2"]))
    project.write("requirements-test.txt", "pytest\nhelper\n")
    outcome = prove(project, "import helper\ndef test_it(): pass").clean()
    assert rows(outcome) == {
        HERE: ("passed", "1 passed"),
        "lowest": ("passed", "1 passed, with oak 2.0, as the test tools require"),
    }


def test_the_sdists_tests_run_only_when_asked_for(project, tmp_path):
    built = app()
    for name, content in {**source_tree(built), "tests/test_it.py": "def test_it():\n    assert False"}.items():
        (path := tmp_path / "app-1.0" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    project.put(built)
    with tarfile.open(project.root / "dist/app-1.0.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "app-1.0", "app-1.0")
    assert rows(project("prove", "dist", "--python", HERE).clean()) == {
        "suite": ("skipped", "not run; add --tests tests")
    }
    finding = project("prove", "dist", "--python", HERE, "--tests", "tests").only("test-failed")
    assert (finding["file"], finding["line"]) == ("tests/test_it.py", 2)
    project("prove", "dist", "--tests", "absent").stopped(2, "neither in the project nor in app-1.0.tar.gz")


def test_a_run_of_no_tests_is_no_pass(project):
    project.write("tests/test_it.py", "def test_it(): pass")
    project("test", project.put(app()), "--tests", "tests", "--", "--version").stopped(3, "ran no test")
