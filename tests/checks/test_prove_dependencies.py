"""The claims python, platform, newest, lowest and extra."""

import sys

import pytest
from kit.packages import sdist, wheel
from kit.project import HERE

TAGS = {
    "Linux": "py3-none-manylinux_2_17_x86_64",
    "macOS": "py3-none-macosx_11_0_arm64",
    "Windows": "py3-none-win_amd64",
}
FOREIGN_SYSTEM = "macOS" if sys.platform == "win32" else "Windows"


def prove(project, needs=(), files=None, *flags, **more):
    project.settings("publish = false\n" + more.pop("settings", ""))
    path = project.put(wheel("app", needs=needs, files={"app/__init__.py": "", **(files or {})}, **more))
    return project("prove", path, *flags)


def claims(outcome, kind):
    rows = [row for row in outcome.report["claims"] if row["claim"] == kind]
    return {row["subject"]: (row["how"], row["status"]) for row in rows}


def publish_history(index, name, first_good):
    for number in range(1, 6):
        body = "new = 1" if number >= first_good else ""
        index.publish(wheel(name, f"{number}.0", files={f"{name}/__init__.py": body}))


def test_two_wrong_bounds_have_fixes_that_clear_them(index, project):
    publish_history(index, "elm", 2)
    publish_history(index, "oak", 4)
    files = {"app/__init__.py": "from oak import new\nfrom elm import new"}
    outcome = prove(project, ["oak>=1", "elm"], files)
    assert outcome.found == ["lower-bound", "warning lower-bound"], outcome
    fixes = sorted(finding["hint"].rpartition("require: ")[2] for finding in outcome.report["findings"])
    assert fixes == ["elm>=2.0", "oak>=4.0"]
    prove(project, fixes, files).clean()


def test_the_bound_of_an_extra_whose_module_has_another_name(index, project):
    index.publish(wheel("oak", "1.0", files={"quercus.py": ""}), wheel("oak", "2.0", files={"quercus.py": "new = 1"}))
    outcome = prove(project, ["oak>=1; extra == 'x'"], {"app/tree.py": "from quercus import new"}, extras=["x"])
    assert claims(outcome, "extra") == {"x": ("ran", "passed")}
    hint = outcome.only("lower-bound")["hint"]
    assert hint == "imports from 2.0; run your tests to confirm, then require in the extra x: oak>=2.0"


def test_the_bound_of_an_extra_that_a_script_needs_names_the_extra_once(index, project):
    index.publish(wheel("oak", "1.0", files={"oak.py": ""}), wheel("oak", "2.0", files={"oak.py": "new = 1"}))
    files = {"app/cli.py": "def main():\n    import oak\n    eval('oak.new')"}
    script = "[console_scripts]\napp = app.cli:main [x]"
    outcome = prove(project, ["oak>=1; extra == 'x'"], files, extras=["x"], entry_points=script)
    assert "in the extra x" in outcome.only("lower-bound", "oak 1.0, with which `app --help` fails")["hint"]


def test_an_oldest_release_that_does_not_build_is_no_fault(index, project):
    index.publish(sdist("oak", "1.0", static=False, build_needs=["absent"]), sdist("oak", "2.0"))
    outcome = prove(project, ["oak>=1"], {"app/__init__.py": "import oak"}).clean()
    assert claims(outcome, "lowest") == {"dependencies": ("ran", "passed")}


def test_first_choices_that_clash_are_left_to_an_engine(index, project):
    index.publish(wheel("oak", "1.0"), wheel("oak", "2.0"), wheel("elm", needs=["oak<2"]))
    prove(project, ["oak", "elm"], {"app/__init__.py": "import oak\nassert oak.version == '1.0'"}).clean()


def test_extras_that_fail_on_one_platform_for_one_cause_are_one_finding(project):
    needs = [f"absent; sys_platform == 'win32' and extra == '{extra}'" for extra in ("all", "x")]
    outcome = prove(project, needs, None, "--platform=linux", "--platform=windows", extras=["all", "x"])
    outcome.only("unresolvable", "absent")
    assert claims(outcome, "extra") == {"all": ("read", "failed"), "x": ("read", "failed")}
    assert set(claims(outcome, "platform")) == {"linux", "windows"}


def test_only_a_dependency_that_leaves_a_system_out_is_warned_of(index, project):
    index.publish(sdist("oak", static=False, build_needs=["absent"]), sdist("elm", static=False))
    index.publish(*(wheel("oak", tag=tag) for system, tag in TAGS.items() if system != FOREIGN_SYSTEM))
    outcome = prove(project, ["oak; extra == 'x'", "elm; extra == 'x'"], extras=["x"])
    outcome.only("warning no-installable-file", "oak", FOREIGN_SYSTEM)


def test_extras_are_installed_for_a_script_and_for_a_second_missing_package(index, project):
    index.publish(wheel("oak"), wheel("elm"), wheel("ash"), wheel("yew"))
    names = ["oak", "elm", "ash", "yew"]
    files = {"app/both.py": "import oak\nimport elm", "app/cli.py": "def main():\n    import ash"}
    needs = [f"{name}; extra == '{name}'" for name in names]
    outcome = prove(project, needs, files, extras=names, entry_points="[console_scripts]\napp = app.cli:main")
    hows = {extra: how for extra, (how, _) in claims(outcome, "extra").items()}
    assert hows == {"oak": "ran", "elm": "ran", "ash": "ran", "yew": "read"}


@pytest.mark.parametrize("form", ["json", "html"])
def test_an_extra_over_the_budget_is_only_resolved(form, index, project):
    index.form = form
    index.publish(wheel("oak"))
    files = {"app/tree.py": "import oak"}
    outcome = prove(project, ["oak; extra == 'x'"], files, extras=["x"], settings="max-extra-size = 10").clean()
    assert claims(outcome, "extra") == {"x": ("read", "passed")}


def test_an_outage_leaves_only_its_claims_unchecked(index, project):
    index.intercept = lambda request: "/oak" in request.path and request.send(503, b"", {})
    outcome = prove(project, ["oak; extra == 'x'"], extras=["x"])
    assert outcome.exit == 3, outcome
    assert claims(outcome, "extra") == {"x": ("unchecked", "incomplete")}
    assert claims(outcome, "python")[HERE] == ("ran", "passed")


def test_a_wheelhouse_is_read_where_it_cannot_run_and_siblings_satisfy_it(project):
    for system in ("Windows", "macOS"):
        project.put(wheel("app", needs=["oak"], tag=TAGS[system]))
    project.put(wheel("oak"))
    project.settings("publish = false")
    outcome = project("prove", "dist").clean()
    assert claims(outcome, "platform")[FOREIGN_SYSTEM.lower()] == ("read", "passed")


@pytest.mark.parametrize(
    "settings",
    [
        "ignore = [{code = 'lower-bound', package = 'oak', reason = 'known'}]",
        "skip = [{module = 'app.tree', reason = 'known'}]",
    ],
)
def test_a_wrong_bound_can_be_ignored_or_its_module_skipped(settings, index, project):
    publish_history(index, "oak", 2)
    prove(project, ["oak>=1"], {"app/tree.py": "from oak import new"}, settings=settings).clean()


def test_a_fault_that_the_newest_dependencies_only_hide_is_no_lower_bound(index, project):
    index.publish(wheel("elm"), wheel("oak", "1.0", needs=["elm"]), wheel("oak", "2.0"))
    prove(project, ["oak>=1"], {"app/__init__.py": "import elm", "app/more.py": "import absent"}).only(
        "undeclared-dependency"
    )
