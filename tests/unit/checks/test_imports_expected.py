"""Each expected failure, with its evidence and with look-alikes that are faults. Then the downgrades to a warning."""

from dataclasses import dataclass, field, replace

import pytest
from kit.imports import LINUX, app_wheel, not_found, raised

from wheelproof.checks.imports.evidence import FailedImport, ImportRun
from wheelproof.checks.imports.expected import _EXPECTED, why_expected
from wheelproof.checks.imports.judging import weighed
from wheelproof.testenv.failures import Failure, FailureKind


class AppNotReady(Exception):
    pass


@dataclass(frozen=True)
class Example:
    failure: Failure
    files: dict = field(default_factory=lambda: {"a.py": ""})
    module: str = "app.a"
    wheel: dict = field(default_factory=dict)
    run: dict = field(default_factory=dict)

    def case(self, folder):
        wheel = app_wheel(folder, self.files, **self.wheel)
        return FailedImport(self.module, self.failure, ImportRun(wheel, LINUX, **self.run))


def imported_by(source):
    return {"a.py": "", "b.py": source}


RAISES = {"a.py": "raise Error"}
GUARDED = "import sys\nif sys.platform == 'win32':\n    import app.a"
LAZY = "import sys\ndef f():\n    if {}:\n        import app.a"
TYPING = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import app.a, app._a"
VENDORED = {"_vendor/a.py": "", "_vendor/LICENSE.txt": ""}
TRIES = "if not HAS_{0}:\n    raise Error\ndef load():\n    import {0}"

# For each rule: words of its reason, a failure that it expects, and changes to that which each make it unexpected.
TABLE = {
    "needs_platform_stdlib": (
        "needs winreg",
        Example(not_found("winreg")),
        [{"failure": not_found("winregistry")}],
    ),
    "needs_optional_stdlib": (
        "needs _tkinter",
        Example(not_found("_tkinter")),
        [{"failure": not_found("tomllib")}],
    ),
    "needs_platform_attribute": (
        "needs ctypes.windll",
        Example(raised(AttributeError, "module 'ctypes' has no attribute 'windll'")),
        [
            {"failure": raised(AttributeError, "module 'ctypes' has no attribute 'typo'")},
            {"failure": raised(AttributeError, "module 'fir' has no attribute 'windll'")},
        ],
    ),
    "needs_windows_stdlib": (
        "only Windows has",
        Example(raised(NameError, "name 'WindowsError' is not defined")),
        [{"failure": raised(NameError, "name 'WindowError' is not defined")}],
    ),
    "needs_platform_dependency": (
        "needs fir, a dependency",
        Example(not_found("fir"), wheel={"needs": ["fir; sys_platform == 'win32'"]}),
        [
            {"wheel": {"needs": ["fir; sys_platform == 'linux'"]}},
            {"wheel": {"needs": ["fir; python_version < '3.9'"]}},
            {"wheel": {"needs": ["fir; python_version < '3.9' and sys_platform == 'linux'"]}},
            {"failure": not_found("elm")},
        ],
    ),
    "needs_extra": (
        "the extra x",
        Example(not_found("fir"), wheel={"needs": ["fir; extra == 'x'"], "extras": ["x"]}),
        [{"run": {"extra": "x"}}, {"failure": not_found("app.fir")}, {"failure": not_found("elm")}],
    ),
    "needs_system_library": (
        "a system library",
        Example(
            raised(ImportError, "libfuse.so.2: cannot open shared object file", path="fir/_c.so"),
            run={"extra": "x", "enabled": {"app.a"}},
        ),
        [
            {"run": {}},
            {"failure": raised(ImportError, "undefined symbol", path="app/_c.so"), "files": {"a.py": "", "_c.so": ""}},
            {"failure": raised(ImportError, "cannot import name 'gone' from 'fir._c'", path="fir/_c.so")},
            {"failure": raised(path="fir/_c.so")},
        ],
    ),
    "needs_configured_application": (
        "(AppNotReady)",
        Example(raised(AppNotReady, line=2), {"a.py": "if not ready:\n    raise Error"}),
        [
            {"failure": raised(RuntimeError, "AppNotReady", line=2)},
            {"failure": raised(AppNotReady, line=2, chain=[not_found("app.gone")])},
            {"failure": raised(AppNotReady, line=2, chain=[not_found("typing_extensions")])},
            {"files": {"a.py": "import sys\nraise Error"}},
            {"files": {"a.py": "import sys\nif sys.platform == 'linux': raise Error"}},
        ],
    ),
    "refuses_this_system": (
        "refuses this platform",
        Example(raised(line=3), {"a.py": "import sys\nif sys.platform != 'win32':\n    raise Error"}),
        [
            {"files": {"a.py": "import sys\nif sys.platform == 'linux':\n    raise Error"}},
            {"files": {"a.py": "import sys\nif sys.version_info >= (3, 8):\n    raise Error"}},
            {"files": {"a.py": "if sys.platform != 'win32':\n    if not found:\n        raise Error"}},
            {"files": {"a.py": "import sys\nif not found:  # windows\n    raise Error"}},
            {"files": {"a.py": "import sys\nif sys.argv:\n    raise Error"}},
            {"files": {"a.py": "import sys\nif sys.platform != 'win32':\n    1 / 0"}},
        ],
    ),
    "refuses_without_named_package": (
        "without fir",
        Example(raised(chain=[not_found("fir")]), RAISES),
        [
            {"failure": raised(chain=[not_found("app.fir")])},
            {"run": {"enabled": {"app.a"}}},
            {"files": {"a.py": "call()"}},
        ],
    ),
    "refuses_without_optional_package": (
        "an optional package",
        Example(raised(ImportError, line=2), {"a.py": TRIES.format("qt")}),
        [
            {"files": {"a.py": TRIES.format("json")}},
            {"files": {"a.py": TRIES.format("app")}},
            {"files": {"a.py": TRIES.format("qt").replace("HAS_qt", "schema")}},
            {"failure": raised(ValueError, line=2)},
        ],
    ),
    "is_foreign_extension": (
        "built for another",
        Example(not_found("app.a", at=None), {"a.cp39-win_amd64.pyd": ""}),
        [{"failure": not_found("fir")}, {"files": {"a.py": ""}}],
    ),
    "is_shared_library": (
        "a shared library",
        Example(raised(ImportError, "does not define module export function", at=None), {"a.so": ""}),
        [{"files": {"a.so": "", "b.py": "import app.a"}}, {"failure": raised(ImportError, "undefined symbol")}],
    ),
    "is_imported_only_elsewhere": (
        "only on another platform",
        Example(raised(), imported_by(LAZY.format("sys.version_info < (3, 9)")), run={"passed": {"app.b"}}),
        [
            {"failure": not_found("app.gone")},
            {"files": imported_by(GUARDED + "\nimport app.a")},
            {"files": imported_by(LAZY.format("sys.platform == 'linux'"))},
        ],
    ),
    "is_unused_alternative": (
        "false here",
        Example(raised(), imported_by("if NEW:\n    import app.a"), run={"passed": {"app.b"}}),
        [
            {"run": {}},
            {"run": {"passed": {"app.b"}, "loaded": {"app.a"}}},
            {"failure": not_found("app.gone")},
            {"failure": raised(NameError)},
            {"files": imported_by("def f():\n    if NEW:\n        import app.a")},
            {"files": imported_by("try:\n    import app.a\nexcept Exception:\n    pass")},
        ],
    ),
    "needs_test_tool": (
        "test runner",
        Example(not_found("pytest", at=None), {"conftest.py": "", "a.py": ""}, "app.conftest"),
        [{"module": "app.a"}, {"failure": not_found("fir")}],
    ),
    "is_for_type_checkers": (
        "type checkers",
        Example(raised(at=None), {"a.py": "", "_a.py": "", "b.py": TYPING}, "app._a"),
        [{"module": "app.a"}, {"files": {"_a.py": "", "b.py": TYPING + "\nimport app._a"}}],
    ),
    "is_unused_vendored_code": (
        "vendored",
        Example(not_found("fir", at=None), {**VENDORED, "vendor/a.py": "", "vendor/LICENSE": ""}, "app._vendor.a"),
        [
            {"failure": raised()},
            {"failure": not_found("app.gone", at=None)},
            {"module": "app.vendor.a"},
            {"files": {"_fork/a.py": "", "_fork/LICENSE": ""}, "module": "app._fork.a"},
            {"files": {"_vendor/a.py": "", "_vendor/license.py": ""}},
            {"files": {**VENDORED, "b.py": "import app._vendor.a"}},
        ],
    ),
    "is_plugin_without_host": (
        "its host fir",
        Example(not_found("fir"), wheel={"entry_points": "[fir]\na = app.a\n"}),
        [
            {"wheel": {"entry_points": "[fir]\na = app\n"}},
            {"wheel": {"entry_points": "[fir]\na = app.b\n"}},
            {"wheel": {"entry_points": "[console_scripts]\na = app.a:main\n"}},
            {"failure": not_found("typing_extensions")},
            {"failure": not_found("elm")},
        ],
    ),
    "is_imported_conditionally": (
        "only conditionally",
        Example(not_found("fir"), imported_by("def f():\n    import app.a")),
        [{"files": imported_by("import app.a")}, {"failure": raised()}],
    ),
}
every_rule = pytest.mark.parametrize("rule", _EXPECTED, ids=lambda rule: rule.__name__)


@every_rule
def test_a_rule_is_the_first_to_apply_to_its_evidence(tmp_path, rule):
    words, example, _ = TABLE[rule.__name__]
    case = example.case(tmp_path)
    assert words in rule(case)
    assert why_expected(case) == rule(case)


@every_rule
def test_a_rule_does_not_apply_to_a_look_alike(tmp_path, rule):
    _, example, changes = TABLE[rule.__name__]
    assert changes
    for change in changes:
        assert rule(replace(example, **change).case(tmp_path)) is None, change


@every_rule
def test_no_failure_of_the_core_is_expected(tmp_path, rule):
    _, example, _ = TABLE[rule.__name__]
    in_core = replace(example, run={**example.run, "core": {example.module}})
    assert why_expected(in_core.case(tmp_path)) is None


def verdict(folder, example):
    case = example.case(folder)
    if why_expected(case):
        return "skipped"
    return weighed(case).severity


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        (raised(message="pip install fir"), "warning"),
        (raised(ImportError, "fir is required"), "warning"),
        (raised(message="pip install elm", at="fir/a.py", chain=[not_found("elm")]), "warning"),
        (raised(message="this requires Windows"), "warning"),
        (raised(ImportError, "this has moved"), "warning"),
        (raised(message="must not be imported directly"), "warning"),
        (raised(NameError, "name '__NAME__' is not defined"), "warning"),
        (raised(message="win32 only"), "warning"),
        (raised(AppNotReady), "warning"),
        (raised(AppNotReady, chain=[not_found("typing_extensions")]), "error"),
        (raised(message="fir is required"), "error"),
        (raised(message="pip install app", chain=[not_found("app.gone")]), "error"),
        (not_found("distutils"), "error"),
        (Failure(FailureKind.CRASHED, "pip install fir", raised().frames), "error"),
    ],
)
def test_wording_at_most_makes_a_warning(tmp_path, failure, expected):
    assert verdict(tmp_path, Example(failure, RAISES)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, "error") for name in ("win_rate", "mac_address", "nt_score", "vendor", "ab_test", "examples")),
        *((name, "warning") for name in ("win32", "backend_macosx", "mac", "conftest", "examples/plot")),
    ],
)
def test_only_a_convincing_name_makes_a_warning(tmp_path, name, expected):
    files = {f"{name}.py": "", "examples/__init__.py": ""}
    if name == "examples":
        del files["examples/__init__.py"]
    example = Example(raised(OSError, at=f"app/{name}.py"), files, f"app.{name.replace('/', '.')}")
    assert verdict(tmp_path, example) == expected


@pytest.mark.parametrize(("name", "expected"), [("api", "error"), ("_api", "skipped"), ("win_api", "skipped")])
def test_a_public_module_must_guard_its_import_of_a_back_end(tmp_path, name, expected):
    files = {"a.py": "import winreg", f"{name}.py": "import app.a"}
    assert verdict(tmp_path, Example(not_found("winreg"), files, f"app.{name}")) == expected


@pytest.mark.parametrize("chain", [[], [not_found("elm")]])
def test_a_framework_may_refuse_before_it_is_set_up(tmp_path, chain):
    assert verdict(tmp_path, Example(raised(AppNotReady, at="fir/apps.py", chain=chain))) == "skipped"


@pytest.mark.parametrize("missing", ["six", "app._vendor.gone"])
@pytest.mark.parametrize(
    ("beside", "expected"),
    [("b.py", "warning"), ("COPYING", "skipped"), ("vendor.txt", "skipped"), ("a-1.dist-info/METADATA", "skipped")],
)
def test_a_folder_named_for_vendored_code_needs_evidence(tmp_path, missing, beside, expected):
    files = {"_vendor/a.py": "", f"_vendor/{beside}": ""}
    assert verdict(tmp_path, Example(not_found(missing, at=None), files, "app._vendor.a")) == expected
