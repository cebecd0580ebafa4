"""What gets installed, on which interpreters, and the user's own tests and commands."""

import re
import shutil
import sys
from xml.etree import ElementTree

import pytest
from kit import HERE, entry, sdist, wheel
from kit.packages import app, repacked, source_tree


@pytest.fixture
def with_pytest(index):
    index.publish(*repacked("pytest"))


def test_the_environment_has_the_closure_and_nothing_else(index, project, engine):
    index.publish(wheel("oak"), wheel("tool"))
    project.write("requirements/wheel.in", "tool\n")
    listing = (
        "from importlib.metadata import distributions\nassert sorted(d.name for d in distributions()) == ['app', 'oak']"
    )
    outcome = project("run", project.put(app(listing, ["oak"]))).clean()
    assert [step["name"] for step in outcome.report["steps"]] == [
        "lock",
        "move",
        "verify",
        "inspect",
        "read",
        "install",
        "import",
        "names",
    ]
    assert outcome.report["wheels"][0]["sha256"] == app(listing, ["oak"]).digest()
    assert len({request["path"] for request in index.requests}) == len(index.requests)
    assert not list(project.temporary.iterdir())


def test_a_lock_that_lacks_what_a_dependencys_extra_brings_is_stale(index, project):
    index.publish(wheel("oak", needs=["fir; extra == 'x'"], extras=["x"]), wheel("fir"))
    project("lock", "--wheel", project.put(app(needs=["oak"]))).clean()
    project("test", project.put(app(needs=["oak[x]"]))).only("stale", "fir")


def test_the_fix_for_an_extra_that_is_not_locked_works(index, project):
    index.publish(wheel("fir"))
    built = project.put(wheel("app", needs=["fir; extra == 'x'"], extras=["x"]))
    project("lock", "--wheel", built).clean()
    [finding] = project("test", built, "--all-extras").report["findings"]
    project("lock", "--wheel", built, *finding["hint"].split("`")[1].split()).clean()
    project("test", built, "--all-extras").clean()


def test_swapped_bytes_are_never_installed(index, project):
    index.publish(wheel("oak", served=wheel("oak", files={"oak.py": ""}).content))
    outcome = project("test", project.put(app("import oak", ["oak"])))
    outcome.only("hash-mismatch", "oak-1.0")
    assert not outcome.reasons("import")


def test_a_dependency_is_built_from_its_sdist(index, project, engine):
    index.publish(sdist("oak", build_needs=["tool"]), wheel("tool"))
    project("test", project.put(app("import oak", ["oak"]))).clean()


def test_a_build_that_fails_is_build_failed(index, project, engine):
    oak = index.publish(sdist("oak", build_needs=["absent"]))
    project.write("pins.txt", "--no-binary oak\n" + entry(oak))
    project("test", project.put(app(needs=["oak"])), "--lock", "pins.txt").only("build-failed", "absent")


def test_run_builds_the_wheel_by_way_of_the_sdist(index, project, engine):
    index.publish(wheel("tool"))
    for name, content in source_tree(app("import app.gone"), ["tool"]).items():
        project.write(name, content)
    project("run").only("module-missing", "app.gone")
    (project.root / "ready.zip").unlink()
    project("run").only("build-failed", "ready.zip")


def test_locked_reports_drift_and_defects_together_and_runs_nothing(index, project):
    oak, _ = index.publish(wheel("oak"), wheel("elm"))
    project("run", project.put(app(needs=["oak"]))).clean()
    oak.yanked, before = "bad", project.lock_file("wheel").read_bytes()
    outcome = project("run", project.put(app("1 / 0", ["oak", "elm"])), "--locked")
    assert outcome.found == ["stale", "yanked"] and project.lock_file("wheel").read_bytes() == before


def test_a_broken_zip_stops_the_run_before_any_lock(project):
    project.write("dist/app-1.0-py3-none-any.whl", b"PK not really")
    project("run", "dist").only("wheel-malformed", "app-1.0")
    project("run", "absent.whl").stopped(2, "absent.whl")
    assert not (project.root / "wheel_test").exists()


def test_lowest_takes_the_oldest_wheel_of_direct_dependencies_only(index, project):
    index.publish(
        sdist("oak", "0.1"), wheel("oak", "0.2", python="<3"), wheel("oak", "1.0", ["fir"]), wheel("oak", "2.0")
    )
    index.publish(wheel("fir"), wheel("fir", "2.0"))
    path = project.put(
        app("import oak, importlib.metadata as m\nassert (oak.version, m.version('fir')) == ('1.0', '2.0')", ["oak"])
    )
    project("lock", "--wheel", path).clean()
    project("test", path, "--lowest").clean()


def test_extras_that_exclude_each_other_get_an_environment_each(index, project):
    index.publish(wheel("oak"), wheel("oak", "2.0"))
    path = project.put(app(needs=["oak<2; extra == 'a'", "oak>=2; extra == 'b'"], extras=["a", "b"]))
    steps = project("test", path, "--all-extras").clean().report["steps"]
    assert [step["subject"].partition(".whl")[2] for step in steps if step["name"] == "import"] == ["", "[a]", "[b]"]


def test_each_wheel_of_a_folder_meets_the_targets_that_it_fits(project):
    project.put(app("import core", ["core"]))
    project.put(wheel("core", tag=f"py{HERE.replace('.', '')}-none-any"))
    project.put(wheel("core", tag="cp38-cp38-win32", files={"core/__init__.py": "", "tests/__init__.py": ""}))
    project.write("dist/app-1.0.tar.gz", "")
    outcome = project("test", "dist/*")
    outcome.only("stray-top-level", "core")
    assert outcome.reasons("import") == "1 module | 1 module" and "win32" in outcome.reasons("install")


def test_installs_side_by_side_never_read_a_half_filled_sysconfig(project):
    slowed = (
        "import sys, time\n"
        "def hook(event, arguments):\n"
        "    if event == 'import' and arguments[0].startswith('_sysconfigdata'):\n"
        "        time.sleep(0.5)\n"
        "sys.addaudithook(hook)\n"
        "from wheelproof.cli import main\n"
        "main()"
    )
    outcome = project.call(sys.executable, "-c", slowed, "test", project.put(app()), project.put(wheel("core")))
    assert outcome.exit == 0 and "1 module" in outcome.out, outcome


def test_against_the_latest_release(index, project):
    index.publish(wheel("app", "0.9", files={"app/__init__.py": "", "app/old.py": ""}), wheel("app", "5.0"))
    project("test", project.put(app()), "--against", "latest").only("warning module-removed", "app.old", "0.9")
    index.fail_with(500)
    project("test", "dist", "--against", "latest").stopped(3, "HTTP 500")


def test_commands_run_in_the_environment(project):
    project.settings('commands = ["go", ["python", "-c", "import app"], "go --fail", "git --version"]')
    main = "import sys\ndef main():\n    return 'it broke' if sys.argv[1:] else 0"
    outcome = project("test", project.put(app(main, entry_points="[console_scripts]\ngo = app:main\n")))
    assert [finding["message"] for finding in outcome.report["findings"]] == [
        "`git --version` cannot run: the environment has no git",
        "`go --fail` exited with 1\nit broke",
    ]


def test_keep_says_how_to_enter_an_environment_that_works(project):
    [note] = project("test", project.put(app()), "--keep").clean().report["notes"]
    [kept] = project.temporary.iterdir()
    python = shutil.which("python", path=kept / "bin") or shutil.which("python", path=kept / "Scripts")
    assert kept.name in note and "activate" in note and project.call(python, "-c", "import app").exit == 0


def test_the_checkout_never_shadows_the_wheel(project, with_pytest):
    project.write("app/__init__.py", "origin = 'checkout'")
    project.write("conftest.py", "raise SystemExit('the checkout conftest ran')")
    project.write("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["."]\naddopts = "--cov"\n')
    project.write("wheel_test/__init__.py", "")
    project.write("wheel_test/conftest.py", f"import sys\nsys.path.insert(0, {str(project.root)!r})\n")
    project.write(
        "wheel_test/test_it.py",
        f"""
        import subprocess, sys, app
        def test_here():
            assert app.origin == "wheel"
        def test_in_a_child():
            program = "import app; assert app.origin == 'wheel'"
            subprocess.run([sys.executable, "-c", program], cwd={str(project.root)!r}, check=True)
        """,
    )
    path = project.put(app("origin = 'wheel'"))
    project.env["PYTHONPATH"], before = str(project.root), project.snapshot()
    assert project("test", path).clean().reasons("pytest") == "2 passed"
    assert project.snapshot() == before


def test_failed_tests_are_findings_and_junit_cases(project, with_pytest):
    project.write("wheel_test/test_it.py", "def test_good():\n    assert 1\ndef test_bad():\n    assert 1 == 2\n")
    path = project.put(app())
    finding = project("run", path, "--junit", "out.xml").only("test-failed", "test_bad", "1 == 2")
    assert (finding["file"], finding["line"]) == ("wheel_test/test_it.py", 4)
    cases = ElementTree.parse(project.root / "out.xml").findall(".//testcase[@classname='test_it']")
    assert {case.get("name"): len(case) for case in cases} == {"test_good": 0, "test_bad": 1}
    project("test", path, "--", "-k", "good").clean()
    project("test", path, "--", "wheel_test/test_it.py::test_good").clean()
    project("test", path, "--", "-k", "nothing").stopped(3, "no test")
    project.write("wheel_test/test_it.py", "import absent")
    project("test", path).only("test-failed", "absent")
    project.write("wheel_test/test_it.py", "import os\ndef test_leaves():\n    os._exit(0)")
    project("test", path).only("test-failed", "pytest ended")


def test_a_downstream_projects_tests_run_against_the_wheel(index, project, with_pytest):
    files = {"user/__init__.py": "", "user/test_user.py": "import app\ndef test_it():\n    assert app.mine\n"}
    index.publish(wheel("user", needs=["app"], files=files), wheel("app", "9"))
    project.write("requirements/wheel.in", "user\n")
    project.settings('pytest-args = ["--pyargs", "user"]')
    assert project("run", project.put(app("mine = True"))).clean().reasons("pytest") == "1 passed"
    assert not [pin for pin in project.pins("wheel") if re.match("app=", pin)]


def test_a_clash_over_a_file_that_both_records_list_and_neither_ships_is_no_crash(index, project, engine):
    def claiming(name, text, **more):
        files = {f"{name}/__init__.py": "", "both/__init__.py": text}
        return wheel(name, files=files, tamper={"both/__init__.py": None}, **more)

    index.publish(claiming("oak", "a = 1"))
    assert "record-mismatch" in project("test", project.put(claiming("app", "a = 2", needs=["oak"]))).found
