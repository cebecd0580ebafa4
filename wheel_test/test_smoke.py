"""What a user of the installed wheel does first. These run in wheelproof's own clean environment."""

import hashlib
import json
import subprocess
import sys
import zipfile
from importlib import resources

import pytest

import wheelproof


@pytest.fixture
def project(tmp_path):
    """A project with one input, and a folder that holds the one wheel it asks for."""
    (tmp_path / "requirements").mkdir()
    (tmp_path / "requirements/main.in").write_text("leaf\n")
    with zipfile.ZipFile(tmp_path / "leaf-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("leaf-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: leaf\nVersion: 1.0\n")
        wheel.writestr("leaf-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    return tmp_path


def test_the_installed_copy_is_the_one_under_test():
    assert "site-packages" in wheelproof.__file__


@pytest.mark.parametrize("engine", ["pip-tools", "uv"])
def test_each_engine_locks_with_only_the_declared_dependencies(project, engine):
    options = {"project": project, "no_index": True, "find_links": project, "cache_dir": project / "cache"}
    assert wheelproof.lock(engine=engine, **options).ok
    [lock] = (project / "wheel_test").iterdir()
    assert hashlib.sha256((project / "leaf-1.0-py3-none-any.whl").read_bytes()).hexdigest() in lock.read_text()
    assert wheelproof.verify(**options).ok


def test_the_data_files_are_shipped(tmp_path):
    subprocess.run([sys.executable, "-m", "wheelproof", "init", "--project", tmp_path], check=True)
    assert "run --locked" in (tmp_path / ".github/workflows/wheelproof.yml").read_text()
    assert "$defs" in json.loads(resources.files("wheelproof").joinpath("report/report.schema.json").read_text())
