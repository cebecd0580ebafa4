"""`test` and `prove` share their checks, so they agree about a wheel."""

import os

import pytest
from kit import HERE, wheel
from kit.packages import WORKSPACE, source_tree, write_member
from kit.project import FOREIGN_MODULE

SCRIPT = "[console_scripts]\ndemo = demo.cli:main\n"
LAZY = """
import importlib.util, sys
spec = importlib.util.find_spec("demo.plots")
spec.loader = importlib.util.LazyLoader(spec.loader)
plots = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(plots)
"""


def demo(files=None, version="1.0", **more):
    return wheel("demo", version, files={"demo/__init__.py": "", **(files or {})}, **more)


def script(body):
    return demo({"demo/cli.py": f"import os, sys\ndef main():\n    {body}\n"}, entry_points=SCRIPT)


@pytest.fixture(params=["test", "prove"])
def check(request, project):
    def run(built, settings=""):
        project.settings(f"publish = false\n{settings}")
        return project(request.param, project.put(built), "--python", HERE)

    return run


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("start()", ["script-failed"]),
        ("len(1, 2)", ["script-failed"]),
        ("os.environ['DEMO_HOME']", ["warning script-failed"]),
        ("open(sys.argv[1])", []),
        ("try: __import__('elm')\n    except ImportError as error: sys.exit(error)", ["undeclared-dependency"]),
    ],
)
def test_how_a_script_ends(check, body, found):
    assert check(script(body)).found == found


def test_a_command_that_fails(check):
    check(script("sys.exit('-V' in sys.argv)"), 'commands = ["demo -V"]').only("command-failed")


@pytest.mark.parametrize(("before", "code"), [("", ""), ("import elm", "warning ")])
def test_an_undeclared_import_is_an_error_unless_the_last_release_had_it(index, check, before, code):
    index.publish(demo({"demo/export.py": before}, "0.9"))
    check(demo({"demo/export.py": "import elm"})).only(f"{code}undeclared-dependency", "elm")


def test_a_new_undeclared_import_in_a_function_is_a_warning(index, check):
    index.publish(demo(version="0.9"))
    check(demo({"demo/export.py": "def save():\n    import elm"})).only("warning undeclared-dependency", "elm")


def test_a_file_conflict_hides_nothing(index, check):
    index.publish(wheel("oak", files={"oak.py": "", "demo/shared.py": "a = 1"}))
    built = demo({"demo/shared.py": "a = 2", "demo/bad.py": "import demo.gone"}, needs=["oak"])
    assert check(built).found == ["file-conflict", "module-missing"]


def test_a_module_that_is_loaded_lazily_is_run(check):
    check(demo({"demo/__init__.py": LAZY, "demo/plots.py": "dict(1)"})).only("import-failed", "demo.plots")


def test_a_module_cannot_rely_on_a_folder_that_its_sibling_made(project):
    folder = "os.path.expanduser('~/.demo')"
    files = {"demo/a.py": f"import os\nos.mkdir({folder})", "demo/b.py": f"import os\nos.listdir({folder})"}
    project("test", project.put(demo(files)), "--jobs", "1").only("import-order", "demo.b")


def test_a_module_that_only_re_exports_a_foreign_one_is_expected(check):
    files = {
        "demo/tz/__init__.py": "try:\n    from .win import zone\nexcept ImportError:\n    zone = None\n",
        "demo/tz/win.py": f"import {FOREIGN_MODULE}\nzone = 1\n",
        "demo/zones.py": "from .tz.win import *\n",
    }
    assert check(demo(files)).exit == 0


def test_a_long_chain_of_elifs_passes(check):
    branches = "".join(f"    elif code == {code}: return {code}\n" for code in range(1, 600))
    check(demo({"demo/codes.py": f"def name(code):\n    if not code: return 0\n{branches}"})).clean()


def test_a_module_that_is_too_large_to_read_is_listed(project):
    built = demo({"demo/table.py": f"ROW = {'x' * 1000!r}\n" * 1100}, python=">=3.9")
    report = project("test", project.put(built)).clean().report
    assert [entry["module"] for entry in report["skipped"]] == ["demo/table.py"]


def test_a_command_gets_the_users_environment(project):
    project.write(
        "look.py", "import os\nassert 'NO_COLOR' not in os.environ\nassert os.environ['TMPDIR'] == os.environ['OWN']"
    )
    project.env["OWN"] = project.env["TMPDIR"]
    project.settings(f"commands = [['python', '{project.root / 'look.py'}']]")
    project("test", project.put(demo())).clean()


def test_test_builds_the_project_when_no_wheel_is_named(project):
    for name, content in source_tree(demo({"demo/a.py": "import demo.gone"})).items():
        project.write(name, content)
    project("test").only("module-missing", "demo.gone")


def test_only_flags_narrow_a_proof(project):
    project.settings(f'publish = false\npython = ["{HERE}"]')
    path = project.put(demo({"demo/a.py": "import tomllib"}, python=f">=3.10,<={HERE}.99"))
    assert project("prove", path).exit == 1
    project("prove", path, "--python", HERE).clean()


def test_an_extra_that_needs_a_system_library_is_unchecked(index, project):
    index.publish(wheel("oak", files={"oak.py": "import ctypes\nctypes.CDLL('libno-such-oak.so')"}))
    project.settings("publish = false")
    built = demo({"demo/tree.py": "import oak"}, needs=["oak; extra == 'x'"], extras=["x"])
    claims = project("prove", project.put(built), "--python", HERE).clean().report["claims"]
    assert [claim["how"] for claim in claims if claim["claim"] == "extra"] == ["unchecked"]


def test_an_extra_over_the_limit_is_not_installed(index, project):
    index.publish(wheel("oak", files={"oak.py": "raise SystemError", "oak.bin": os.urandom(200_000)}))
    project.settings('publish = false\nmax-extra-size = "100KB"')
    built = demo({"demo/tree.py": "import oak"}, needs=["oak; extra == 'x'"], extras=["x"])
    assert "larger than max-extra-size" in project("prove", project.put(built), "--python", HERE).clean().out


def test_a_root_gets_only_the_members_that_it_requires(project):
    own = '[project]\nname = "shop"\nversion = "1"\ndependencies = ["core"]\n[tool.uv]\npackage = false\n'
    project.write("pyproject.toml", own + WORKSPACE + '[tool.wheelproof]\ncommands = ["python shop.py"]')
    project.write("shop.py", "import core, addon")
    write_member(project, "core")
    write_member(project, "addon")
    project("run").only("command-failed", "addon")
