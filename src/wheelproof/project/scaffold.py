"""The files that a project starts with. Nothing here overwrites one."""

import importlib.metadata
import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelproof.model.errors import UsageError
from wheelproof.model.text import without_login
from wheelproof.project.layout import Layout
from wheelproof.system.files import decode_text, read_bytes, read_toml, relative, shown, write_text

_WORKFLOW_TEMPLATE = Path(__file__).parent / "templates/workflow.yml"
_REMOTE_URL = re.compile("https?:|ssh:")
_WHEEL_IN = "# Tools and downstream projects that the tests in {folder}/ need. pytest is added for you.\n"
_SMOKE_TEST = '''\
"""These tests run against the installed wheel, never the checkout. Add what a user would try first."""

from importlib.metadata import distribution


def test_the_wheel_installs_files():
    assert [path for path in distribution({name}).files if ".dist-info" not in str(path)]
'''


@dataclass(frozen=True)
class Pyproject:
    """What a pyproject.toml, which need not exist, says that bears on setting a project up."""

    path: Path
    name: str | None
    requires_python: str
    has_settings: bool


@dataclass(frozen=True)
class StarterFile:
    path: Path
    text: str

    def create(self) -> bool:
        """Write the file unless something is in its place, and return whether it was written."""
        if self.path.exists() or self.path.is_symlink():
            return False
        write_text(self.path, self.text)
        return True


def read_pyproject(root: Path) -> Pyproject:
    path = root / "pyproject.toml"
    document = {}
    if path.exists():
        document = read_toml(path)
    project = _table(document, "project")
    name = project.get("name")
    if not isinstance(name, str):
        name = None
    return Pyproject(
        path=path,
        name=name,
        requires_python=str(project.get("requires-python", "")),
        has_settings="wheelproof" in _table(document, "tool"),
    )


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    value = document.get(key)
    if isinstance(value, dict):
        return value
    return {}


def append_table(path: Path, table: str) -> None:
    """Add a table to a TOML file, in the file's own line endings. Raises UsageError if that would break it."""
    before = b""
    if path.exists():
        before = read_bytes(path)
    addition = _separator(before) + table
    if b"\r\n" in before:
        addition = addition.replace("\n", "\r\n")
    try:
        tomllib.loads(decode_text(before + addition.encode()))
    except ValueError:
        raise UsageError(f"settings cannot be appended to {shown(path)}; add these by hand:\n{table}") from None
    write_text(path, addition, append=True)


def _separator(before: bytes) -> str:
    """What leaves a blank line after the existing text."""
    if not before:
        return ""
    if before.endswith(b"\n"):
        return "\n"
    return "\n\n"


def wheel_input(layout: Layout) -> StarterFile:
    """The input of the wheel's lock."""
    folder = relative(layout.folder, layout.root)
    return StarterFile(layout.inputs_folder / "wheel.in", _WHEEL_IN.format(folder=folder))


def constraints_file(layout: Layout, requirements: Sequence[str]) -> StarterFile:
    """A file for the constraints that uv keeps in its settings."""
    lines = ["# Taken from uv's constraint-dependencies.", *requirements]
    return StarterFile(layout.inputs_folder / "uv-constraints.txt", "\n".join(lines) + "\n")


def first_test(layout: Layout, project_name: str | None) -> StarterFile | None:
    """A test to start from, for a project that has a name and no tests."""
    if project_name is None or layout.tests():
        return None
    text = _SMOKE_TEST.format(name=json.dumps(project_name))
    return StarterFile(layout.folder / "test_smoke.py", text)


def workflow(root: Path, install_source: str) -> StarterFile:
    """The GitHub workflow, which installs wheelproof from `install_source`."""
    template = _WORKFLOW_TEMPLATE.read_text("utf-8")
    text = template.replace('SOURCE: ""', f"SOURCE: {json.dumps(install_source)}")
    return StarterFile(root / ".github/workflows/wheelproof.yml", text)


def own_install_source() -> str:
    """Where this copy came from, if CI can get it there too. A bare name could fetch a stranger's package."""
    try:
        distribution = importlib.metadata.distribution("wheelproof")
    except importlib.metadata.PackageNotFoundError:
        return ""
    direct_url = json.loads(distribution.read_text("direct_url.json") or "{}")
    return remote_source(direct_url)


def remote_source(direct_url: dict[str, Any]) -> str:
    """What to give pip for the origin in a direct_url.json. Empty unless another machine can reach it."""
    url = without_login(direct_url.get("url", ""))
    if not _REMOTE_URL.match(url):
        return ""
    if vcs := direct_url.get("vcs_info"):
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return url
