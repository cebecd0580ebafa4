"""Running another Python, and installing one with uv from a mirror in a local folder."""

import json
import platform
import sys
import tarfile

import pytest
from kit import HERE, wheel

from wheelproof.model.errors import Unavailable
from wheelproof.model.targets import Python
from wheelproof.system.interpreters import detect_host, fetch_python, find_interpreter
from wheelproof.system.process import Runner

needs_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the mirror has a build for glibc only")
WANTED = Python.parse("3.9")


def app(source="", needs=(), **options):
    return wheel("app", needs=needs, files={"app/__init__.py": source}, **options)


@pytest.mark.parametrize("python", ["3.8", "3.10", "3.13"])
def test_another_python_runs_beside_this_one(index, project, python):
    if python == HERE or not find_interpreter(Python.parse(python), project.cache, detect_host()):
        pytest.skip(f"needs Python {python} as a second interpreter")
    index.publish(wheel("oak"))
    source = f"import sys\nassert sys.version_info[1] != {python[2:]}"
    outcome = project(
        "run", project.put(app(source, ["oak"])), "--python", python, "--python", HERE, "--engine", "auto", "--pre"
    )
    assert [target.split()[0] for target in outcome.only("import-failed")["targets"]] == [python]
    assert ("resolved with uv" in outcome.reasons("lock")) == (python == "3.8")


@pytest.fixture
def runner():
    runner = Runner()
    yield runner
    runner.close()


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """Where uv is told to find Python 3.9.1."""
    path = tmp_path / "python.tar.gz"
    build = {"name": "cpython", "arch": {"family": platform.machine(), "variant": None}, "os": "linux", "libc": "gnu"}
    build |= {"major": 3, "minor": 9, "patch": 1, "prerelease": "", "url": path.as_uri(), "sha256": None}
    listing = tmp_path / "builds.json"
    listing.write_text(json.dumps({f"cpython-3.9.1-linux-{platform.machine()}-gnu": build}))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS_JSON_URL", str(listing))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return path


def pack(archive):
    root = archive.parent / "python"
    (root / "bin").mkdir(parents=True)
    (root / "lib/python3.9").mkdir(parents=True)
    (root / "bin/python3.9").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (root / "bin/python3.9").chmod(0o755)
    settings = "# system configuration generated and used by the sysconfig module\nbuild_time_vars = {}\n"
    (root / "lib/python3.9/_sysconfigdata__linux.py").write_text(settings)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(root, "python")


@needs_glibc
def test_a_python_is_installed_once_and_only_in_the_folder(tmp_path, archive, runner):
    pack(archive)
    folder = tmp_path / "pythons"
    found = fetch_python(WANTED, folder, runner, detect_host())
    assert found.python == Python(9, 1)
    assert found.executable.startswith(str(folder))
    assert not (tmp_path / "home").exists()
    assert fetch_python(WANTED, folder, runner, detect_host(), offline=True) == found


@needs_glibc
def test_a_failure_names_its_cause(tmp_path, archive, runner):
    with pytest.raises(Unavailable, match=r"(?s)cannot fetch Python 3\.9.*python\.tar\.gz"):
        fetch_python(WANTED, tmp_path / "pythons", runner, detect_host())


@needs_glibc
def test_nothing_is_fetched_offline(tmp_path, archive, runner):
    pack(archive)
    with pytest.raises(Unavailable, match="offline"):
        fetch_python(WANTED, tmp_path / "pythons", runner, detect_host(), offline=True)
