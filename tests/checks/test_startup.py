"""What runs without being imported, and which of several wheels answers for the user's checks."""

import sys

import pytest
from kit import wheel
from kit.project import FOREIGN_MODULE

SCRIPTS = "app-1.0.data/scripts"
NAMESPACE_HOOK = "import sys, os; os.path.join(sys._getframe(1).f_locals['sitedir'], 'app')\n"


def app(files, **options):
    return wheel("app", files={"app/__init__.py": "", **files}, **options)


def test_each_broken_script_is_one_finding_and_changes_no_file(project, tmp_path):
    witness = tmp_path / "ran"
    scripts = {
        "absent": "from app.gone import main",
        "name": "from app import Main",
        "old": "print 'hello'",
        "undeclared": f"def main():\n    open({str(witness)!r}, 'w')\n    import fir\nmain()",
        "through": "import app.needy",
        "bounded": "import oak",
        "redirected": "import sys\nsys.path.append('lib')\nimport elm",
    }
    files = {f"{SCRIPTS}/{name}": f"#!python\n{body}\n" for name, body in scripts.items()}
    on_old_pythons = f"oak; python_version < '3.9' and sys_platform == '{sys.platform}'"
    outcome = project("test", project.put(app({**files, "app/needy.py": "import yew"}, needs=[on_old_pythons])))
    found = [(f["file"].rpartition("/")[2], f["code"], f["severity"]) for f in outcome.report["findings"]]
    assert sorted(found) == [
        ("absent", "module-missing", "error"),
        ("bounded", "undeclared-dependency", "error"),
        ("name", "import-failed", "error"),
        ("needy.py", "undeclared-dependency", "error"),
        ("old", "syntax-error", "error"),
        ("redirected", "undeclared-dependency", "error"),
        ("undeclared", "undeclared-dependency", "error"),
    ]
    assert not witness.exists()


def test_sound_scripts_and_hooks_pass(project):
    files = {
        f"{SCRIPTS}/tool": "#!python\nimport app, helper, inside\nraise SystemExit(1)",
        f"{SCRIPTS}/helper.py": "import json",
        f"{SCRIPTS}/shell": "#!/bin/sh\nexec python -m app",
        f"{SCRIPTS}/foreign": f"#!python\nimport {FOREIGN_MODULE}",
        f"{SCRIPTS}/optional": "#!python\nimport fir",
        "app.pth": f"# a comment\napp-lib\nimport app\n{NAMESPACE_HOOK}",
        "app-lib/inside.py": "",
        "sitecustomize.py": "import app",
    }
    outcome = project("test", project.put(app(files, needs=["fir; extra == 'x'"], extras=["x"])))
    outcome.only("warning undeclared-dependency", "fir", "only the extra x")
    assert outcome.reasons("import") == "2 modules, 2 scripts, 2 skipped"


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        ({"app.pth": "import app.gone"}, "module-missing", "app.pth needs app.gone"),
        ({"app.pth": "import app; app.start()"}, "import-failed", "AttributeError"),
        ({"app.pth": "import app.hook", "app/hook.py": "import fir"}, "undeclared-dependency", "fir"),
        ({"app.pth": "lib"}, "module-missing", "adds lib to sys.path"),
        ({"app.pth": "import sys; sys.exit(3)"}, "import-failed", "Python does not start"),
        ({"sitecustomize.py": "import fir"}, "undeclared-dependency", "fir"),
        ({"usercustomize.py": "import fir"}, "undeclared-dependency", "fir"),
        ({f"{SCRIPTS}/app.py": "#!python\nimport app"}, "module-shadowed", "finds itself"),
    ],
)
def test_broken_start(project, files, code, words):
    project("test", project.put(app(files))).only(code, words)


@pytest.mark.parametrize("table", ["project", "tool.poetry"])
def test_the_named_project_answers_for_the_commands(project, table):
    project.put(wheel("app"))
    project.put(wheel("app-plugin", needs=["app"]))
    project.write("pyproject.toml", f'[{table}]\nname = "App"\n[tool.wheelproof]\ncommands = ["python -V"]\n')
    report = project("test", "dist").clean().report
    assert [step["subject"] for step in report["steps"] if step["name"] == "commands"] == ["app-1.0-py3-none-any.whl"]
    assert not report["notes"]


def test_with_no_name_each_api_module_goes_to_the_wheel_that_ships_it(project):
    project.put(wheel("app"))
    project.put(wheel("other", files={"other/__init__.py": "", "other/api.py": "import app"}))
    project.settings('api-modules = ["app", "other.api"]')
    outcome = project("test", "dist")
    assert outcome.only("undeclared-dependency", "other.api imports app")["hint"].startswith("add app to dep")
    assert any("other was chosen for the API modules (other.api)" in note for note in outcome.report["notes"])
