"""The claims `script` and `version`."""

import pytest
from kit import wheel

SCRIPT = "[console_scripts]\ndemo = demo:main\n"
ADVICE = """
def main():
    try:
        __import__("bee")
        __import__("{also}")
    except ImportError:
        raise SystemExit("install demo[cli]")
"""


@pytest.fixture(autouse=True)
def not_for_upload(project):
    project.settings("publish = false")


def prove(project, source, **more):
    built = wheel("demo", files={"demo/__init__.py": source}, entry_points=SCRIPT, **more)
    return project("prove", project.put(built))


def claim(outcome, kind):
    [found] = [row for row in outcome.report["claims"] if row["claim"] == kind]
    return found


def test_a_script_is_run_with_the_extra_that_it_needs(project, index):
    index.publish(wheel("bee"))
    outcome = prove(project, ADVICE.format(also="os"), needs=["bee; extra == 'cli'"], extras=["cli"])
    outcome.clean()
    assert "with the extra cli" in claim(outcome, "script")["reason"]


def test_an_extra_that_is_not_enough_is_an_error(project, index):
    index.publish(wheel("bee"))
    outcome = prove(project, ADVICE.format(also="cow"), needs=["bee; extra == 'cli'"], extras=["cli"])
    outcome.only("undeclared-dependency", "cow", "the extra cli")


def test_a_broken_entry_point_is_one_finding_and_fails_the_claim(project):
    outcome = prove(project, "")
    outcome.only("entry-point-broken")
    assert claim(outcome, "script")["status"] == "failed"


def test_a_skipped_script_is_not_run(project):
    project.settings('skip = [{ module = "demo", reason = "it formats the disk" }]')
    outcome = prove(project, "def main(): start()")
    assert claim(outcome, "script")["status"] == "skipped"


def test_a_computed_version_is_compared(project):
    outcome = prove(project, "__version__ = '.'.join('09')\ndef main(): pass")
    outcome.only("warning version-mismatch", "'0.9'")
    assert claim(outcome, "version")["how"] == "ran"


def test_a_literal_version_is_read_and_its_local_suffix_ignored(project):
    outcome = prove(project, "__version__ = '1.0.0+abc'\ndef main(): pass").clean()
    assert claim(outcome, "version")["how"] == "read"


def test_a_single_module_with_a_script_is_also_run_with_dash_m(project):
    source = "if __name__ == '__main__':\n    main()\ndef _main(): pass\n"
    built = wheel("demo", files={"demo.py": source}, entry_points=SCRIPT.replace(":main", ":_main"))
    project("prove", project.put(built)).only("script-failed", "python -m demo", "defines _main")


def test_a_main_module_that_asks_for_another_package_is_a_warning(project):
    main = "try:\n    import absent\nexcept ImportError as error:\n    raise ImportError('install it') from error"
    path = project.put(wheel("app", files={"app/__init__.py": "", "app/__main__.py": main}))
    project("test", path).only("warning undeclared-dependency")
