"""From a failed import to its finding: the diagnosis, the severity, the grouping and the wording."""

import pytest
from kit.imports import LINUX, app_wheel, not_found, raised
from wheelproof.trials.cases import ImportContext
from wheelproof.trials.causes import group_by_cause, order_fault, weighed_fault
from wheelproof.trials.diagnosis import trace_optional_import
from wheelproof.trials.installed import InstalledPackages

from wheelproof.checks.imports.evidence import FailedImport
from wheelproof.model.catalogue import Rule
from wheelproof.testenv.failures import Failure, FailureKind, Fault, diagnose, finding_for

FILES = {
    "a.py": "call()\nraise Error",
    "b.py": "import app._c, app.p.q.r.s",
    "_c.py": "try:\n    import fir, json\nexcept ImportError:\n    pass\nimport elm",
    "loose/tool.py": "",
    "p/q/r/s.py": "",
}


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    return app_wheel(tmp_path_factory.mktemp("wheel"), FILES, needs=["yew; extra == 'x'"], extras=["x"])


def cannot_import(name, module):
    return raised(ImportError, f"cannot import name '{name}' from '{module}'")


def findings(modules, failures, **context):
    context = ImportContext(modules, LINUX, **context)
    installed = InstalledPackages(modules, {"oak": {"oak/__init__.py": ""}}, {"oak": "2.0"}, ["oak"], {})
    groups = group_by_cause(FailedImport(module, failure, context) for module, failure in failures.items())
    return [finding_for(group, context, installed) for group in groups.values()]


@pytest.mark.parametrize(
    ("failure", "fault"),
    [
        (not_found("app.gone"), Fault(Rule.MODULE_MISSING, "app.gone")),
        (cannot_import("gone", "app"), Fault(Rule.MODULE_MISSING, "app.gone")),
        (cannot_import("gone", "app.a"), Fault(Rule.IMPORT_FAILED)),
        (not_found("fir"), Fault(Rule.UNDECLARED_DEPENDENCY, "fir")),
        (not_found("distutils"), Fault(Rule.UNDECLARED_DEPENDENCY, "distutils")),
        (not_found("tomllib"), Fault(Rule.IMPORT_FAILED)),
        (not_found("oak.gone", has_parent=True), Fault(Rule.IMPORT_FAILED)),
        (raised(behind="fir"), Fault(Rule.IMPORT_FAILED)),
        (raised(behind="fir", line=2), Fault(Rule.UNDECLARED_DEPENDENCY, "fir")),
        (raised(ImportError, behind="fir"), Fault(Rule.UNDECLARED_DEPENDENCY, "fir")),
    ],
)
def test_diagnosis(modules, failure, fault):
    assert diagnose(modules, failure) == fault


@pytest.mark.parametrize(("name", "missing"), [("fir", "fir"), ("json", ""), ("elm", "")])
def test_an_absent_name_is_traced_only_to_a_guarded_import_of_another_project(modules, name, missing):
    assert trace_optional_import(modules, cannot_import(name, "app._c")).missing == missing


@pytest.mark.parametrize(
    ("module", "failure", "severity"),
    [
        ("app", not_found("fir"), "error"),
        ("app.a", not_found("fir"), "warning"),
        ("app.a", not_found("six"), "error"),
        ("app.a", raised(), "error"),
        ("app.loose.tool", raised(), "warning"),
        ("app.p.q.r.s", raised(), "error"),
    ],
)
def test_severity(modules, module, failure, severity):
    case = FailedImport(module, failure, ImportContext(modules, LINUX, core={"app"}))
    assert weighed_fault(case).severity == severity


def test_order_matters_as_far_as_a_user_would_import_the_module_first(modules):
    assert order_fault(modules, "app.a") == Fault(Rule.IMPORT_ORDER)
    assert order_fault(modules, "app.p.q.r") == Fault(Rule.IMPORT_ORDER)
    assert order_fault(modules, "app.p.q.r.s") == Fault(Rule.IMPORT_ORDER, severity="warning")
    assert order_fault(modules, "app._c") is None


def test_one_cause_is_one_finding_for_the_module_whose_line_failed(modules):
    failure = raised(at="app/b.py")
    [finding] = findings(modules, {"app.a": failure, "app.b": failure})
    assert finding.message == "importing app.b raised ValueError: no; 1 more module affected: app.a"
    assert (finding.file, finding.line) == ("app/b.py", 1)


def test_crashes_with_no_stack_are_separate_causes(modules):
    crash = Failure(FailureKind.CRASHED, "crashed")
    found = findings(modules, {"app.a": crash, "app.b": crash})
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
def test_message(modules, failure, message):
    [finding] = findings(modules, {"app.a": failure})
    assert finding.message == message


@pytest.mark.parametrize(
    ("missing", "context", "hint"),
    [
        ("yaml", {}, "add PyYAML to dependencies, or to an extra"),
        ("yaml", {"core": {"app.a"}}, "add PyYAML to dependencies"),
        ("yaml", {"extra": "x", "enabled": {"app.a"}}, "add PyYAML to the extra x"),
    ],
)
def test_hint(modules, missing, context, hint):
    [finding] = findings(modules, {"app.a": not_found(missing)}, **context)
    assert (finding.hint, finding.package) == (hint, "pyyaml")


@pytest.mark.parametrize(("missing", "package"), [("fir", "fir"), ("acme.metrics", "app")])
def test_a_hint_invents_no_project(modules, missing, package):
    [finding] = findings(modules, {"app.a": not_found(missing)}, core={"app.a"})
    assert (finding.hint, finding.package) == (f"add the project that supplies {missing} to dependencies", package)


def test_a_hint_names_the_project_behind_an_absent_namespace(tmp_path):
    modules = app_wheel(tmp_path, {"a.py": "from google.protobuf import message"})
    [finding] = findings(modules, {"app.a": not_found("google")}, core={"app.a"})
    assert finding.hint == "add protobuf to dependencies"


def test_what_is_taken_from_a_package_may_have_been_a_name(tmp_path):
    modules = app_wheel(tmp_path, {"a.py": "from app import gone"})
    [finding] = findings(modules, {"app.a": cannot_import("gone", "app")})
    assert finding.message == "app.a imports gone from app, but app.gone is neither a module nor a name there"
