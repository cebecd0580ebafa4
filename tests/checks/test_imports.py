"""Importing every module of an installed wheel, and reporting what fails."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from kit import wheel

SCRIPT = "[console_scripts]\napp = app.cli:main\n"
NEEDS_X = {"needs": ["fir; extra == 'x'"], "extras": ["x"]}
ELSEWHERE = "sys.platform == 'elsewhere'"


def app(files=None, **options):
    modules = {f"app/{name}.py": text for name, text in {"__init__": "", **(files or {})}.items()}
    return wheel("app", files=modules, **options)


@pytest.fixture
def smoke(index, project):
    index.publish(wheel("oak", needs=["fir"]), wheel("fir"))
    return lambda package, *flags: project("test", project.put(package), *flags)


FAULTY = {
    "a submodule taken by name": (app({"__init__": "from . import gone"}), "module-missing", "app.gone"),
    "a lazy submodule": (
        app({"a": "def f(kind):\n    if kind == 1:\n        from . import gone"}),
        "module-missing",
        "app.gone",
    ),
    "behind an extra": (app({"a": "import fir\nimport app.gone"}, **NEEDS_X), "module-missing", "app.gone"),
    "a wrapped absence": (
        app({"a": "try:\n    import app._ext\nexcept ImportError as e:\n    raise ImportError('build it') from e"}),
        "module-missing",
        "app._ext",
    ),
    "a staple": (app({"a": "import typing_extensions"}), "undeclared-dependency", "typing_extensions"),
    "a script's module": (
        app({"cli": "import fir"}, entry_points=SCRIPT, **NEEDS_X),
        "undeclared-dependency",
        "only the extra x",
    ),
    "a single module": (wheel("app", files={"app.py": "import fir"}), "undeclared-dependency", "fir"),
    "a namespace package": (wheel("app", files={"acme/app/__init__.py": "1 / 0"}), "import-failed", "acme.app"),
    "a .data folder": (wheel("app", files={"app-1.0.data/purelib/app.py": "1 / 0"}), "import-failed", "ZeroDivision"),
    "a submodule that others load": (
        app({"a": "import json, xml\nxml.dom", "b": "import xml.dom"}),
        "import-order",
        "app.a",
    ),
    "one that the probe might load": (app({"a": "import importlib\nimportlib.metadata"}), "import-failed", "metadata"),
    "a guard that holds here": (
        app({"a": f"import sys\nif not {ELSEWHERE}:\n    from . import b", "b": "1 / 0"}),
        "import-failed",
        "app.b",
    ),
    "an exit, with its importers": (
        app({"z": "import os\nos._exit(0)", "a": "import app.z"}),
        "import-failed",
        "app.z ended",
    ),
    "bad syntax, seen twice": (app({"a": "def ("}, python=">=3.8"), "syntax-error", "app/a.py"),
    "sys.exit": (app({"a": "import sys\nsys.exit('usage')"}), "import-failed", "SystemExit"),
    "a script that is not callable": (
        app({"cli": "main = 1"}, entry_points=SCRIPT),
        "entry-point-broken",
        "not callable",
    ),
    "a script with no module": (app(entry_points=SCRIPT), "entry-point-broken", "app.cli"),
    "a plugin with no attribute": (app(entry_points="[host]\na = app:gone\n"), "entry-point-broken", "gone"),
    "a borrowed import": (
        app({"__init__": "import fir"}, needs=["oak"]),
        "warning undeclared-dependency",
        "because oak",
    ),
    "a look-up": (
        app({"a": "import socket\ntry:\n    socket.getaddrinfo('index.example', 1)\nexcept OSError:\n    pass"}),
        "warning import-side-effect",
        "index.example",
    ),
    "a deep cycle": (
        app(
            {
                "p/__init__": "",
                "p/q/__init__": "",
                "p/q/r/__init__": "",
                "p/q/r/a": "X = 1\nfrom .b import Y",
                "p/q/r/b": "from .a import X\nY = 1",
            }
        ),
        "warning import-order",
        "app.p.q.r.b",
    ),
}
# One wheel holds all of these, and each must be skipped for its own reason.
EXCUSED = {
    "win": ("import ctypes, os\nos.fork if os.name == 'nt' else ctypes.windll", "another platform has"),
    "other": (f"import sys\nif not {ELSEWHERE}:\n    raise OSError('no')", "refuses this platform"),
    "future": ("import sys\nassert sys.version_info >= (4,)", "refuses this platform or Python"),
    "plot": ("try:\n    import elm\nexcept ImportError:\n    raise RuntimeError('no plots')", "without elm"),
    "fast": ("import fir", "the extra x"),
    "faster": ("from .compat import fir", "the extra x"),
    "plugin": ("import host", "plugin"),
    "lazy": ("import yew", "only conditionally"),
    "models": ("from .conf import setting\nsetting('APPS')", "set up first"),
    "bsd_only": (
        "import select\nraise AttributeError(\"module 'select' has no attribute 'KQ_EV_ADD'\")",
        "select.KQ_EV_ADD",
    ),
    "client": (
        "def load():\n    import qt\nfor _ in []:\n    load()\nelse:\n    raise ImportError('no toolkit')",
        "optional package",
    ),
    "_hints": ("from typing import Invented", "type checkers"),
    "_cycle": ("from .compat2 import X\nY = 1", "order that works"),
    "_elsewhere": ("1 / 0", "another platform or Python"),
    "__main__": ("raise SystemExit(2)", "runs a program"),
    "test_it": ("import pytest", "test runner"),
}
HELPERS = {
    "conf": "class ImproperlyConfigured(Exception): pass\ndef setting(name):\n    raise ImproperlyConfigured(name)",
    "compat": "try:\n    import fir\nexcept ImportError:\n    pass\ndef later():\n    from . import lazy",
    "compat2": f"X = 1\nfrom ._cycle import Y\nimport sys\nif {ELSEWHERE}:\n    from . import _elsewhere",
    "typed": "TYPE_CHECKING = False\nif TYPE_CHECKING:\n    from ._hints import Invented",
    "pair": "import socket\nsocket.socketpair()",
    "rude": "import os\nos.closerange(0, 3)\nos.chdir(os.sep)\nos.environ.clear()",
    "speedups": "def _load():\n    import app._c\ntry:\n    _load()\nexcept ImportError:\n    pass",
    "tests/test_it": "1 / 0",
    "cli/__init__": "",
    "cli/main": "def run(): pass",
    "templates/project/env": "1 / 0",
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_defect_is_one_finding(smoke, name):
    package, code, words = FAULTY[name]
    smoke(package).only(code, words)


@pytest.mark.parametrize("mode", ["--fork", "--no-fork"])
def test_what_cannot_import_by_design_is_skipped_with_its_reason(smoke, mode):
    points = "[host]\na = app.plugin\nb = app:compat\nc = other:thing\n"
    points += "[console_scripts]\napp = app.cli:main.run\nfast = app.fast:main [x]\n"
    package = app({**{name: text for name, (text, _) in EXCUSED.items()}, **HELPERS}, entry_points=points, **NEEDS_X)
    outcome = smoke(package, mode)
    if os.name == "nt":  # reading also sees what `win` uses there
        outcome.only("warning not-portable", "os.fork")
    else:
        outcome.clean()
    skipped = {entry["module"]: entry["reason"] for entry in outcome.report["skipped"]}
    assert {
        name: words for name, (_, words) in EXCUSED.items() if words not in skipped[f"app.{name.replace('/', '.')}"]
    } == {}


@pytest.mark.parametrize("mode", ["--fork", "--no-fork"])
def test_a_crash_or_a_hang_costs_one_finding_with_its_line(smoke, mode):
    files = {"crash": "import os\n\nos.abort()", "hang": "import time\ntime.sleep(99)", "late": "1 / 0"}
    files |= {"uses_crash": "import app.crash", "uses_hang": "import app.hang", "fine": ""}
    outcome = smoke(app(files), "--import-timeout", "2", mode)
    assert [(f["file"], f["line"], f["module"]) for f in outcome.report["findings"]] == [
        ("app/crash.py", 3, "app.crash"),
        ("app/hang.py", 2, "app.hang"),
        ("app/late.py", 1, "app.late"),
    ]


def test_a_module_that_needs_its_packages_thread_is_no_false_alarm(smoke):
    start = "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)\npool.submit(int).result()"
    smoke(app({"__init__": start, "a": "import app\napp.pool.submit(int).result(timeout=2)"})).clean()


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_a_module_that_kills_the_probe_costs_no_other(smoke):
    kill = "import os, app\nif os.getpid() != app.pid:\n    os.kill(app.pid, 9)"
    smoke(app({"__init__": "import os\npid = os.getpid()", "a": kill, "z": "1 / 0"})).only("import-failed", "app.z")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs a C compiler on Linux")
def test_compiled_extensions_are_imported_and_plain_libraries_are_not(smoke, project):
    source = project.write(
        "x.c", "extern int undefined_elsewhere;\nint *PyInit__x(void) { return &undefined_elsewhere; }\n"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-o", project.root / "x.so", source], check=True)
    binary, python = (project.root / "x.so").read_bytes(), f"cp3{sys.version_info.minor}"
    files = {
        "app/__init__.py": "",
        f"app/_x{sysconfig.get_config_var('EXT_SUFFIX')}": binary,
        "app/libhelper.so": binary,
    }
    tag = f"{python}-{python}-{sysconfig.get_platform().replace('-', '_')}"
    smoke(wheel("app", files=files, tag=tag)).only("import-failed", "app._x", "undefined_elsewhere")


def test_an_extra_must_make_its_modules_import(smoke):
    package = app({"a": "import fir\nimport elm", "b": "import fir\nfir.gone", "c": "import fir"}, **NEEDS_X)
    smoke(package).clean()
    outcome = smoke(package, "--all-extras")
    assert outcome.found == ["import-failed", "undeclared-dependency"]
    assert outcome.report["findings"][0]["hint"] == "add the project that provides elm to the extra x"


def test_api_modules_must_import_and_skip_patterns_give_their_reason(smoke, project):
    files = {"app/__init__.py": "", "app/gpu/a.py": "1 / 0", "app/io.py": "import elm", "app/api.txt": "app.io  # a\n"}
    project.settings('skip = [{module = "app.gpu", reason = "needs a GPU"}]\napi-modules-file = "app/api.txt"')
    outcome = smoke(wheel("app", files=files))
    outcome.only("undeclared-dependency", "elm")
    assert outcome.report["skipped"][0]["reason"] == "needs a GPU"
    project.settings('api-modules = ["app.promised"]')
    smoke(app()).only("module-missing", "app.promised")


def test_siblings_that_share_their_opening_imports_are_still_each_first(smoke, project):
    """Five modules begin alike, and what they begin with imports one of them."""
    files = dict.fromkeys(["a", "b", "c", "d", "e"], "from app.base import X\nY = 1")
    files["base"] = "X = 1\nfrom app.e import Y"
    files["d"] += "\nimport sys\nassert 'app.a' not in sys.modules"
    smoke(app(files)).only("import-order", "app.e")
    files["base"] = (
        "import socket\nX = socket.socket().connect_ex\ntry:\n    X(('127.0.0.1', 9))\nexcept OSError:\n    pass"
    )
    assert smoke(app(files)).only("warning import-side-effect")["module"] == "app.base"


def test_a_dependency_that_many_modules_start_from_is_refused_in_their_name(index, project):
    connecting = "import socket\ntry:\n    socket.socket().connect(('127.0.0.1', 9))\nexcept OSError:\n    pass"
    index.publish(wheel("oak", files={"oak.py": connecting}))
    outcome = project("test", project.put(app({"a": "import oak"}, needs=["oak"])))
    assert outcome.only("warning import-side-effect")["module"] == "app.a"


def test_a_wheel_with_much_source_is_judged_whole(smoke):
    files = {f"m{n}": f"{'#' * 600_000}\ndef f():\n    import app.gone{n}" for n in range(4)}
    assert smoke(app(files), "--jobs", "3").found == ["module-missing"] * 4


def test_a_trimmed_copy_of_another_project_is_skipped(smoke):
    files = {"app/__init__.py": "", "app/_vendor/LICENSE": "", "app/_vendor/fir/extra.py": "import app._vendor.trimmed"}
    outcome = smoke(wheel("app", files=files)).clean()
    assert "vendored" in outcome.report["skipped"][0]["reason"]
