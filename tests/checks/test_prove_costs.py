"""What `prove` leaves untried to stay quick, and what it says of claims that it could not show."""

import sys

import pytest
from kit.packages import sdist, wheel
from kit.project import HERE

OTHER_PYTHON = "cp36-cp36m-manylinux_2_17_x86_64"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the native wheels are for Linux")


def prove(project, needs=(), files=None, *flags, **more):
    project.settings("publish = false")
    path = project.put(wheel("app", needs=needs, files={"app/__init__.py": "", **(files or {})}, **more))
    return project("prove", path, *flags)


def claims(outcome, kind):
    rows = [row for row in outcome.report["claims"] if row["claim"] == kind]
    return {row["subject"]: (row["how"], row["status"]) for row in rows}


def publish_uncompiled(index, name, version):
    """A native release with no wheel for any Python here, whose sdist would fail if it were built."""
    index.publish(wheel(name, version, tag=OTHER_PYTHON), sdist(name, version, build_needs=["absent"]))


@on_linux
def test_the_newest_python_that_has_wheels_is_run(index, project):
    publish_uncompiled(index, "oak", "1.0")
    outcome = prove(project, [f"oak; python_version > '{HERE}'"], None, "--platform=linux", python=f">={HERE}")
    assert claims(outcome, "newest") == {"dependencies": ("ran", "passed")}
    assert [python for python, (how, _) in claims(outcome, "python").items() if how == "ran"] == [HERE]


@on_linux
def test_an_extra_is_not_compiled_unasked(index, project):
    publish_uncompiled(index, "oak", "1.0")
    outcome = prove(project, ["oak; extra == 'x'"], {"app/tree.py": "import oak"}, "--platform=linux", extras=["x"])
    assert claims(outcome, "extra") == {"x": ("read", "passed")}


@on_linux
def test_what_an_old_release_needs_is_not_compiled(index, project):
    index.publish(wheel("elm", tag=OTHER_PYTHON), sdist("elm"))
    index.publish(wheel("oak", "1.0", needs=["elm"]), wheel("oak", "2.0"))
    outcome = prove(project, ["oak>=1"], {"app/__init__.py": "import oak\nassert oak.version == '2.0'"}).clean()
    assert claims(outcome, "lowest") == {"dependencies": ("ran", "passed")}


def test_an_extra_with_no_bounds_is_not_bisected(index, project):
    index.publish(wheel("oak", "1.0"), wheel("oak", "2.0", files={"oak.py": "new = 1"}))
    outcome = prove(project, ["oak; extra == 'x'"], {"app/tree.py": "from oak import new"}, extras=["x"]).clean()
    assert claims(outcome, "lowest")["[x]"] == ("read", "passed")


def test_stated_bounds_are_searched_before_the_trials_run_out(index, project):
    unbounded = [f"ash{number}" for number in range(8)]
    for name in [*unbounded, "yew"]:
        index.publish(wheel(name, "1.0"), wheel(name, "2.0", files={f"{name}.py": "new = 1"}))
    source = "\n".join(f"from {name} import new" for name in [*unbounded, "yew"])
    outcome = prove(project, [*unbounded, "yew>=1"], {"app/__init__.py": source})
    assert outcome.found.count("lower-bound") == 1
    assert 0 < outcome.found.count("warning lower-bound") < len(unbounded)


def test_nothing_passes_by_reading_if_the_package_imports_nowhere(project):
    outcome = prove(project, (), {"app/__init__.py": "raise ValueError"}, python=f">={HERE}")
    for kind in ("python", "platform", "lowest"):
        assert "passed" not in {status for _, status in claims(outcome, kind).values()}


def test_an_invalid_requires_python_is_one_finding(project):
    prove(project, python="three").only("metadata-invalid")


@pytest.mark.parametrize(("parameters", "found"), [("argv", 1), ("*, argv", 1), ("argv=None, *more, flag=0", 0)])
def test_a_launcher_passes_no_arguments(parameters, found, project):
    files = {"app/__init__.py": f"def main({parameters}): pass"}
    outcome = prove(project, (), files, entry_points="[console_scripts]\napp = app:main")
    assert outcome.found == ["entry-point-broken"] * found


def test_an_extra_that_fails_on_one_python_only(project):
    needs = ["absent; python_version < '3.9' and extra == 'x'"]
    outcome = prove(project, needs, None, "--python=3.8", f"--python={HERE}", "--platform=linux", extras=["x"])
    outcome.only("unresolvable", "absent")
    [finding] = outcome.report["findings"]
    assert [target.split()[0] for target in finding["targets"]] == ["3.8"]


def test_an_extra_that_an_entry_point_names_is_installed(index, project):
    index.publish(wheel("oak"))
    outcome = prove(project, ["oak; extra == 'x'"], extras=["x"], entry_points="[app.plugins]\ntree = app [x]").clean()
    assert claims(outcome, "extra") == {"x": ("ran", "passed")}


def test_the_python_flag_replaces_the_metadata(project):
    outcome = prove(project, (), None, f"--python={HERE}", python=">=3.8").clean()
    assert claims(outcome, "python") == {HERE: ("ran", "passed")}


def test_a_python_that_cannot_be_fetched_leaves_the_others_checked(project):
    outcome = prove(project, (), None, f"--python={HERE}", "--python=3.30", "--fetch-python", "--offline")
    assert outcome.exit == 3
    assert claims(outcome, "python") == {HERE: ("ran", "passed"), "3.30": ("unchecked", "incomplete")}


def test_a_refused_wheel_that_was_built_goes_by_its_name(project):
    outcome = project("prove", project.put(sdist("app", "1.0+local")))
    files = {finding["file"] for finding in outcome.report["findings"] if finding["code"] == "upload-refused"}
    assert "app-1.0+local-py3-none-any.whl" in files


def test_a_wheel_that_is_already_on_the_index_was_not_dropped(index, project):
    tags = ["py3-none-win_amd64", "py3-none-win_arm64", "py3-none-macosx_11_0_arm64"]
    index.publish(*(wheel("app", "0.9", tag=tag) for tag in tags))
    for tag in tags[:2]:
        project.put(wheel("app", tag=tag))
    project.settings("publish = false")
    project("prove", "dist").only("warning wheel-missing")
    index.publish(wheel("app", tag=tags[2]))
    project("prove", "dist").clean()


def test_a_search_repeats_only_the_check_that_failed_and_its_answer_passes_all(index, project):
    """The package imports from 3.0, and its script starts from 6.0."""
    for major in range(1, 9):
        names = "first = 1\n" * (major >= 3) + "second = 1\n" * (major >= 6)
        index.publish(wheel("oak", f"{major}.0", files={"oak.py": names}))
    files = {"app/__init__.py": "from oak import first\ndef main():\n    eval('__import__(\"oak\").second')"}
    outcome = prove(project, ["oak>=1"], files, entry_points="[console_scripts]\napp = app:main")
    assert outcome.only("lower-bound")["hint"].endswith("oak>=6.0")


@on_linux
def test_a_search_for_the_first_release_that_installs_imports_only_that_one(index, project, tmp_path):
    """Releases install from 3.0, and have the name from 5.0. Each leaves a file when it is imported."""
    for major in range(1, 17):
        source = f"open({str(tmp_path / f'oak-{major}')!r}, 'w').close()\n" + "name = 1\n" * (major >= 5)
        index.publish(wheel("oak", f"{major}.0", needs=["elm"] * (major < 3), files={"oak.py": source}))
    publish_uncompiled(index, "elm", "1.0")
    prove(project, ["oak>=1"], {"app/__init__.py": "import oak"}).clean()
    assert sorted(path.name for path in tmp_path.glob("oak-*")) == ["oak-16", "oak-3"]
    for path in tmp_path.glob("oak-*"):
        path.unlink()
    outcome = prove(project, ["oak>=1"], {"app/__init__.py": "from oak import name"})
    assert outcome.only("lower-bound")["hint"].endswith("oak>=5.0")
