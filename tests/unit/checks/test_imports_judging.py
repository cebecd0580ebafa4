"""From a failed import to its finding: the severity, the grouping and the wording."""

from types import SimpleNamespace

import pytest
from kit.imports import LINUX, app_wheel, not_found, raised

from wheelproof.checks.imports.evidence import FailedImport, ImportRun
from wheelproof.checks.imports.judging import Judge, _traced_to_optional_import, order_severity, weighed
from wheelproof.checks.imports.tasks import ImportTasks
from wheelproof.testenv.failures import Failure, FailureKind
from wheelproof.testenv.providers import Installed
from wheelproof.testenv.tasks import Outcomes

FILES = {
    "a.py": "call()\nraise Error",
    "b.py": "import app._c, app.p.q.r.s",
    "_c.py": "try:\n    import fir, json\nexcept ImportError:\n    pass\nimport elm",
    "loose/tool.py": "",
    "p/q/r/s.py": "",
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return app_wheel(tmp_path_factory.mktemp("wheel"), FILES, needs=["yew; extra == 'x'"], extras=["x"])


def cannot_import(name, module):
    return raised(ImportError, f"cannot import name '{name}' from '{module}'")


def findings(wheel, failures, **facts):
    run = ImportRun(wheel, LINUX, **facts)
    installed = Installed(wheel, LINUX, run.extra, {"oak": {"oak/__init__.py": ""}}, {"oak": "2.0"})
    tasks = ImportTasks(wheel, run.extra, [], {}.get)
    outcomes = Outcomes(failed={tasks.imports[module]: failure for module, failure in failures.items()})
    return Judge(SimpleNamespace(jobs=1), installed, tasks, outcomes, run).imports().findings


@pytest.mark.parametrize(("name", "missing"), [("fir", "fir"), ("json", ""), ("elm", "")])
def test_an_absent_name_is_traced_only_to_a_guarded_import_of_another_project(wheel, name, missing):
    assert _traced_to_optional_import(wheel, cannot_import(name, "app._c")).missing == missing


@pytest.mark.parametrize(
    ("module", "failure", "severity"),
    [
        ("app", not_found("fir"), "error"),
        ("app.a", not_found("fir"), "error"),
        ("app._c", not_found("fir"), "warning"),
        ("app._c", not_found("six"), "error"),
        ("app.a", not_found("six"), "error"),
        ("app.a", raised(), "error"),
        ("app.loose.tool", raised(), "warning"),
        ("app.p.q.r.s", raised(), "error"),
    ],
)
def test_severity(wheel, module, failure, severity):
    case = FailedImport(module, failure, ImportRun(wheel, LINUX, core={"app"}))
    assert weighed(case).severity == severity


@pytest.mark.parametrize(
    ("earlier", "needs", "severity"),
    [
        ("import fir", [], "warning"),
        ("import fir", ["fir"], "error"),
        ("def f(): import fir", [], "error"),
        ("", [], "error"),
    ],
)
def test_an_undeclared_import_is_meant_only_if_the_last_release_had_it(tmp_path_factory, earlier, needs, severity):
    last = app_wheel(tmp_path_factory.mktemp("last"), {"a.py": earlier}, needs=needs)
    wheel = app_wheel(tmp_path_factory.mktemp("new"), {"a.py": "import fir"})
    [finding] = findings(wheel, {"app.a": not_found("fir")}, last_release=lambda: last)
    assert finding.severity == severity


def test_order_matters_as_far_as_a_user_would_import_the_module_first(wheel):
    assert order_severity(wheel, "app.a") == "error"
    assert order_severity(wheel, "app.p.q.r") == "error"
    assert order_severity(wheel, "app.p.q.r.s") == "warning"
    assert order_severity(wheel, "app._c") is None


def test_one_cause_is_one_finding_for_the_module_whose_line_failed(wheel):
    failure = raised(at="app/b.py")
    [finding] = findings(wheel, {"app.a": failure, "app.b": failure})
    assert finding.message == "importing app.b raised ValueError: no; 1 more module affected: app.a"
    assert (finding.file, finding.line) == ("app/b.py", 1)


def test_crashes_with_no_stack_are_separate_causes(wheel):
    crash = Failure(FailureKind.CRASHED, "crashed")
    found = findings(wheel, {"app.a": crash, "app.b": crash})
    assert [finding.message for finding in found] == ["importing app.a crashed", "importing app.b crashed"]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (not_found("app.gone"), "app.a imports app.gone, which is not in the wheel"),
        (not_found("app.a", at=None), "the list of API modules names app.a, which is not in the wheel"),
        (not_found("yew"), "app.a imports yew, which only the extra x declares"),
        (not_found("fir", at="oak/__init__.py"), "app.a imports fir (through oak 2.0), which app does not depend on"),
        (raised(message=""), "importing app.a raised ValueError"),
        (raised(at="oak/__init__.py"), "importing app.a raised ValueError: no (in oak/__init__.py of oak 2.0)"),
        (raised(message="module 'oak'"), "importing app.a raised ValueError: module 'oak' (with oak 2.0)"),
    ],
)
def test_message(wheel, failure, message):
    [finding] = findings(wheel, {"app.a": failure}, core={"app.a"})
    assert finding.message == message


@pytest.mark.parametrize(
    ("missing", "facts", "hint"),
    [
        ("yaml", {}, "add PyYAML to dependencies, or to an extra"),
        ("yaml", {"core": {"app.a"}}, "add PyYAML to dependencies"),
        ("yaml", {"extra": "x", "enabled": {"app.a"}}, "add PyYAML to the extra x"),
    ],
)
def test_hint(wheel, missing, facts, hint):
    [finding] = findings(wheel, {"app.a": not_found(missing)}, **facts)
    assert (finding.hint, finding.package) == (hint, "pyyaml")


@pytest.mark.parametrize(("missing", "package"), [("fir", "fir"), ("acme.metrics", "app")])
def test_a_hint_invents_no_project(wheel, missing, package):
    [finding] = findings(wheel, {"app.a": not_found(missing)}, core={"app.a"})
    assert (finding.hint, finding.package) == (f"add the project that provides {missing} to dependencies", package)


def test_a_hint_names_the_project_behind_an_absent_namespace(tmp_path):
    wheel = app_wheel(tmp_path, {"a.py": "from google.protobuf import message"})
    [finding] = findings(wheel, {"app.a": not_found("google")}, core={"app.a"})
    assert finding.hint == "add protobuf to dependencies"


def test_what_is_taken_from_a_package_may_have_been_a_name(tmp_path):
    wheel = app_wheel(tmp_path, {"a.py": "from app import gone"})
    [finding] = findings(wheel, {"app.a": cannot_import("gone", "app")})
    assert finding.message == "app.a imports gone from app, but app.gone is neither a module nor a name there"
