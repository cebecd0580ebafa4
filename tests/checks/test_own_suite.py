"""The project's own suite, run against the installed wheel."""

import pytest
from kit import wheel
from kit.packages import app, repacked

FROM_THE_WHEEL = "import app\ndef test_origin():\n    assert app.origin == 'wheel'\n"


@pytest.fixture
def with_pytest(index):
    index.publish(*repacked("pytest"))


def test_the_suite_has_its_settings_files_and_locked_tools(index, project, with_pytest):
    index.publish(wheel("oak"), wheel("elm"))
    project.settings("""
        tests = ["tests"]
        test-groups = ["ci"]
        test-extras = ["test"]
        [dependency-groups]
        ci = ["oak"]
        [tool.pytest.ini_options]
        pythonpath = ["src"]
        filterwarnings = ["error"]
        addopts = "--strict-config --ff"
        """)
    project.write("src/app/__init__.py", "origin = 'checkout'")
    project.write(
        "conftest.py", "import pathlib, pytest\n@pytest.fixture\ndef data():\n    return pathlib.Path('data')"
    )
    project.write("data", "42")
    project.write("tests/helpers.py", "import oak, elm, importlib.resources\nimportlib.resources.files('tests')")
    checks = "import tests.helpers\ndef test_data(data):\n    print('reading')\n    assert data.read_text() == '42'\n"
    project.write("tests/test_it.py", FROM_THE_WHEEL + checks)
    project.write("wheel_test/test_more.py", FROM_THE_WHEEL)
    # pytest imports a plugin's package through its own finder.
    plugin = "[pytest11]\napp = app\n"
    path = project.put(app("origin = 'wheel'", ['elm; extra == "test"'], extras=["test"], entry_points=plugin))
    assert project("run", path).clean().reasons("pytest") == "3 passed"
    assert {"oak==1.0", "elm==1.0"} <= set(project.pins("wheel"))

    project.write("data", "0")
    before = project.snapshot()
    outcome = project("run", path, "--locked", "--", "tests/test_it.py::test_data")
    finding = outcome.only("test-failed", "    assert data.read_text() == '42'", "- 42", "reading")
    assert (finding["file"], finding["line"], len(outcome.report["tests"])) == ("tests/test_it.py", 7, 1)
    assert project.snapshot() == before


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_tests_inside_a_flat_package_meet_the_wheels_code(project, with_pytest, mode):
    project.write("pytest.ini", f"[pytest]\naddopts = --import-mode={mode}\n")
    project.write("conftest.py", "")
    project.write("app/__init__.py", "origin = 'checkout'")
    project.write("app/conftest.py", "")
    project.write("app/unshipped.py", "")
    project.write("app/tests/__init__.py", "")
    project.write("app/tests/test_it.py", FROM_THE_WHEEL + "def test_unshipped():\n    import app.unshipped\n")
    outcome = project("test", project.put(app("origin = 'wheel'")), "--tests", "app/tests")
    outcome.only("test-failed", "test_unshipped", "No module named 'app.unshipped'")
    assert sorted(test["outcome"] for test in outcome.report["tests"]) == ["failed", "passed"]


def test_a_top_level_module_that_the_wheel_lacks_is_not_taken_from_the_checkout(project, with_pytest):
    project.write("pytest.ini", "[pytest]\npythonpath = . support\n")
    for name in ("app/__init__.py", "engine.py", "other.py", "unused.py", "scripts/release.py", "support/forge.py"):
        project.write(name, "")
    project.write(
        "tests/test_it.py",
        "import app\ndef test_helpers():\n    import forge, other, scripts.release\ndef test_run():\n    app.run()\n",
    )
    outcome = project("test", project.put(app("def run():\n    import engine\n")), "--tests", "tests")
    findings = {finding["code"]: finding for finding in outcome.report["findings"]}
    assert "engine.py is in the checkout but not in the wheel" in findings["test-failed"]["hint"]
    assert (findings["file-missing"]["severity"], findings["file-missing"]["file"]) == ("warning", "other.py")
    assert outcome.reasons("pytest") == "test-failed; 1 failed, 1 passed"
