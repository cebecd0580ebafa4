"""`lock-build`: the build lock, and builds that keep to it."""

import io
import shutil
import sys
import tarfile

import pytest
from kit.packages import sdist, source_tree, wheel
from kit.programs import require_git
from kit.project import HERE

BROKEN = {"tool/__init__.py": "raise RuntimeError('this release breaks the build')"}


def hook(distribution, *requirements):
    return f"def get_requires_for_build_{distribution}(config_settings=None): return {list(requirements)}\n"


def sdist_asking(name, requires, backend=""):
    """An sdist with these build requirements, and more code in its backend."""
    package = sdist(name)
    members = source_tree(wheel(name))
    members["pyproject.toml"] = members["pyproject.toml"].replace("[]", str(requires))
    members["own_backend.py"] += backend
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, body in members.items():
            content = body if isinstance(body, bytes) else body.encode()
            header = tarfile.TarInfo(f"{name}-1.0/{path}")
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    package.content = buffer.getvalue()
    return package


def write_package(project, tools, *, needs=(), backend="", settings=""):
    files = source_tree(wheel("app", needs=needs), tools)
    files["own_backend.py"] += backend
    files["pyproject.toml"] += f'[project]\nname = "app"\nversion = "1.0"\ndependencies = {list(needs)}\n'
    files["pyproject.toml"] += f"[tool.wheelproof]\nlock-build = true\n{settings}"
    for name, content in files.items():
        project.write(name, content)


def require(project, text, settings=""):
    project.settings(f"lock-build = true\n{settings}")
    project.write("requirements/main.in", text)


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_a_new_release_of_a_build_tool_does_not_break_a_locked_sdist(index, project, engine):
    project.env["WHEELPROOF_ENGINE"] = engine
    index.publish(wheel("tool"), wheel("extra"), sdist("yamlish", "6.0", static=False, build_needs=["tool"]))
    app = project.put(wheel("app", needs=["yamlish"]))
    project.settings("lock-build = true")
    assert project("lock", "--wheel", app).exit == 0
    assert "# via yamlish (build-system.requires)" in project.lock_file("build").read_text()
    index.publish(wheel("tool", "3.0", files=BROKEN))

    project.write("requirements/wheel.in", "extra")  # so that the resolver builds the sdist too
    outcome = project("run", app)
    assert outcome.exit == 0, outcome
    assert project.pins("build") == ["tool==1.0"]

    project.settings("")
    assert "build-failed" in project("test", app, "--engine", "uv").found


def test_plain_pip_builds_with_the_lock(index, project):
    index.publish(wheel("tool"), sdist("yamlish", "6.0", build_needs=["tool"]))
    require(project, "yamlish")
    assert project("lock").exit == 0
    index.publish(wheel("tool", "3.0", files=BROKEN))
    main = f"wheel_test/{project.lock_file().name}"
    build = f"wheel_test/{project.lock_file('build').name}"
    project.call(sys.executable, "-m", "venv", "--without-pip", "venv")
    install = [sys.executable, "-m", "pip", "--python", "venv", "install", "--no-cache-dir", "--require-hashes"]

    assert project.call(*install, "-r", main).exit == 1
    assert project.call(*install, "--build-constraint", build, "-r", main).exit == 0
    assert project.call(*install, "-r", build).exit == 0
    assert project.call(*install, "--force-reinstall", "--no-build-isolation", "-r", main).exit == 0


def test_hooks_and_tools_that_are_sdists_are_followed(index, project):
    index.publish(*map(wheel, ["tool", "packer", "compiler", "deep", "deeper"]))
    index.publish(sdist_asking("dep", ["generator"], hook("wheel", "compiler")))
    index.publish(sdist_asking("generator", ["deep"], hook("wheel", "deeper")))
    write_package(project, ["tool"], needs=["dep"], backend=hook("sdist", "packer"), settings='exclude = ["tool"]')
    outcome = project("run")
    assert outcome.exit == 0, outcome
    assert project.pins("build") == [f"{name}==1.0" for name in "compiler deep deeper generator packer tool".split()]
    assert "# via app (build backend)" in project.lock_file("build").read_text()
    before = project.snapshot()
    project("lock", "--check").clean()
    assert project("lock").reasons("move") == ""
    assert project.snapshot() == before
    assert set(project("verify").found) <= {"warning sdist-only"}


def test_the_project_is_built_with_its_pins_until_they_are_moved(index, project):
    index.publish(wheel("tool"))
    write_package(project, ["tool"])
    project("run", "--locked").only("stale", "build_lock", "does not exist")
    project("run").clean()
    index.publish(wheel("tool", "3.0", files=BROKEN))
    project("run", "--locked").clean()
    project("run", "-P", "tool").only("build-failed", "breaks the build")
    assert project.pins("build") == ["tool==1.0"]


def test_the_backend_tells_the_dependencies_with_locked_tools(index, project):
    index.publish(wheel("tool"))
    write_package(project, ["tool"])
    pyproject = project.root / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace("dependencies = []", 'dynamic = ["dependencies"]'))
    assert "told the dependencies" in project("lock").clean().reasons("build")
    index.publish(wheel("tool", "3.0", files=BROKEN))
    project("lock", "--check").clean()
    project("lock").clean()


def test_prove_builds_as_users_do(index, project):
    index.publish(wheel("tool"))
    write_package(project, ["tool"])
    project("lock").clean()
    index.publish(wheel("tool", "3.0", files=BROKEN))
    assert "build-failed" in project("prove").found


def test_a_build_that_asks_for_more_is_stale(index, project):
    index.publish(wheel("tool"), wheel("other"))
    write_package(project, ["tool"])
    project("lock").clean()
    index.publish(wheel("tool", "2.0"))
    write_package(project, ["tool"], backend=hook("wheel", "other"))
    project("run", "--locked").only("stale", "asks for other")
    write_package(project, ["tool"], backend=hook("wheel", "tool>=2"))
    project("run", "--locked").only("stale", "tool>=2", "pins tool 1.0")
    write_package(project, ["tool", "other"])
    project("lock", "--check").only("stale", "has gained other")


def test_a_tool_with_another_hash_never_runs(index, project):
    tool = wheel("tool")
    index.publish(tool)
    write_package(project, ["tool"])
    project("lock").clean()
    lock = project.lock_file("build")
    lock.write_text(lock.read_text().replace(tool.digest(), "0" * 64))
    outcome = project("run", "--locked")
    assert outcome.exit == 1 and outcome.found[0].startswith("hash-"), outcome
    assert not outcome.report["wheels"]


def test_the_check_sees_a_new_sdist(index, project):
    index.publish(wheel("tool"), wheel("plain"), sdist("dep", build_needs=["tool"]))
    require(project, "plain")
    project("lock").clean()
    require(project, "plain\ndep")
    assert project("lock", "requirements/main.in").exit == 0
    project("lock", "--check").only("stale", "lacks the build requirements of dep 1.0")


def test_only_the_platforms_that_build_get_the_tools(index, project):
    index.publish(wheel("tool"), sdist("dep", build_needs=["tool"]), wheel("dep", tag="py3-none-manylinux1_x86_64"))
    require(project, "dep", 'platforms = ["linux", "windows"]')
    assert project("lock").exit == 0
    [pin] = project.pins("build")
    assert pin.startswith("tool==1.0 ;") and "win32" in pin
    project("lock", "--check").clean()


def test_conflicting_builds_are_one_finding_and_nothing_is_written(index, project):
    index.publish(
        wheel("tool"), wheel("tool", "3.0"), sdist_asking("old", ["tool<3"]), sdist_asking("new", ["tool>=3"])
    )
    require(project, "old\nnew")
    outcome = project("lock")
    [error] = [finding for finding in outcome.report["findings"] if finding["severity"] == "error"]
    assert error["code"] == "unresolvable"
    assert all(word in error["message"] for word in ("old (", "new (", "tool<3", "tool>=3"))
    assert not project.lock_file().exists()


def test_the_project_is_built_again_when_a_dependency_holds_its_tool_back(index, project):
    index.publish(wheel("tool"), wheel("tool", "2.0"), sdist_asking("dep", ["tool<2"]))
    write_package(project, ["tool"], needs=["dep"])
    outcome = project("run")
    assert outcome.exit == 0, outcome
    assert outcome.reasons("build").count(".whl") == 2
    assert len(outcome.report["wheels"]) == 1


def test_the_users_own_build_input_is_a_further_input(index, project):
    index.publish(wheel("tool"), wheel("tool", "3.0", files=BROKEN), wheel("mine"))
    index.publish(
        sdist("dep", static=False, build_needs=["tool"]), sdist_asking("late", ["mine", "more"]), wheel("more")
    )
    project.write("requirements/build.in", "mine\ntool<3")
    project("lock").clean()
    assert "build requirements" not in project.lock_file("build").read_text()

    require(project, "dep")
    project.write("requirements/layered.in", f"-c ../wheel_test/build_lock_{HERE.replace('.', '_')}.txt\ntool\nlate")
    outcome = project("lock")
    assert outcome.exit == 0, outcome.report["findings"][0]["message"]
    assert project.pins("build") == ["mine==1.0", "more==1.0", "tool==1.0"]
    assert project.pins("layered") == ["late==1.0", "tool==1.0"]
    project("lock", "--check").clean()
    assert project("lock", "requirements/build.in").clean().reasons("move") == ""
    assert "warning unused-pin" not in project("verify").found


def test_a_backend_that_fails_is_a_warning(index, project):
    index.publish(sdist_asking("dep", [], "raise SystemExit('no compiler here')"))
    require(project, "dep")
    outcome = project("lock")
    assert outcome.exit == 0 and "warning unverified" in outcome.found
    assert "no compiler here" in outcome.out


@pytest.mark.parametrize("kind", ["git", "folder", "sibling"])
def test_a_folder_or_a_repository_is_built_with_the_locked_tools(kind, index, project):
    index.publish(wheel("tool"))
    files = source_tree(wheel("lib"), ["tool"])
    for name, content in files.items():
        project.write(f"lib/{name}", content)
    needs, settings = "lib", '[tool.uv.sources]\nlib = { path = "lib" }'
    if kind == "sibling":
        project.write("lib/pyproject.toml", files["pyproject.toml"] + '[project]\nname = "lib"\nversion = "1.0"')
        settings = '[tool.uv.workspace]\nmembers = ["lib"]'
    elif kind == "git":
        require_git()
        git = ["git", "-C", "lib", "-c", "user.name=a", "-c", "user.email=a@index.example"]
        for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Add"]):
            assert project.call(*git, *words).exit == 0
        needs, settings = f"lib @ git+{(project.root / 'lib').as_uri()}", ""
    project.settings(f"lock-build = true\n{settings}")
    app = project.put(wheel("app", needs=[needs]))
    project("run", app).clean()
    assert project.pins("build") == ["tool==1.0"]
    index.publish(wheel("tool", "3.0", files=BROKEN))
    shutil.rmtree(project.cache)
    project("run", app, "--locked").clean()
    project("run", app).clean()


@pytest.mark.parametrize("asker", ["pyproject.toml", "its backend", "a wheel that it names"])
def test_only_binary_holds_for_a_build_tool_that_is_a_url(asker, index, project, engine, tmp_path):
    witness = tmp_path / "built"
    tool = index.publish(sdist_asking("tool", [], f"open({str(witness)!r}, 'w').close()\n"))
    by_url = f"tool @ {index.file_url(tool)}"
    if asker == "a wheel that it names":
        by_url = f"helper @ {index.file_url(index.publish(wheel('helper', needs=[by_url])))}"
    is_stated = asker != "its backend"
    index.publish(sdist_asking("fir", [by_url] if is_stated else [], "" if is_stated else hook("wheel", by_url)))
    outcome = project("test", project.put(wheel("app", needs=["fir"])), "--only-binary", ":all:", "--no-binary", "fir")
    outcome.only("no-installable-file", "the URL of tool")
    assert not witness.exists()
