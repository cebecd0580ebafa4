"""The files that a project starts with. Nothing here overwrites one."""

import importlib.metadata
import json
import re
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wheelproof.model.errors import UsageError
from wheelproof.model.targets import Platform
from wheelproof.model.text import without_login
from wheelproof.project.kinds import Kind
from wheelproof.project.layout import Layout
from wheelproof.scaffold.suite_tools import SuiteTools
from wheelproof.scaffold.survey import NativeBuild, Survey
from wheelproof.scaffold.workflows import WORKFLOWS_FOLDER, Package, WorkflowPlan, workflow_files
from wheelproof.system.files import decode_text, read_bytes, relative, shown, write_text

_NOT_IN_NAMES = re.compile(r"[^\w.-]+")
_REMOTE_URL = re.compile("https?:|ssh:")
_WHEEL_IN = "# Tools and downstream projects that the tests in {folder}/ need. pytest is added for you.\n"
_SMOKE_TEST = '''\
"""These tests run against the installed wheel, never the checkout. Add what a user would try first."""

from importlib.metadata import distribution


def test_the_wheel_installs_files():
    assert [path for path in distribution({name}).files if ".dist-info" not in str(path)]
'''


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


def wheel_input(layout: Layout, found: Survey) -> StarterFile:
    """The input of the wheel's lock, with the tools of the project's tests if no setting can name them."""
    folder = relative(layout.folder, layout.root)
    text = _WHEEL_IN.format(folder=folder)
    text += tools_input(layout, found.tools)
    return StarterFile(layout.inputs_folder / "wheel.in", text)


def tools_input(layout: Layout, tools: SuiteTools) -> str:
    """The lines that bring the tests' tools into an input. A file of the project's is included, and not copied."""
    if tools.file:
        return f"-r {shlex.quote(relative(tools.file, layout.inputs_folder))}\n"
    return copied_input(tools.origin, tools.copied) if tools.copied else ""


def copied_input(origin: str, requirements: Sequence[str]) -> str:
    """The text of an input file with requirements from elsewhere."""
    return "\n".join([f"# Taken from {origin}.", *requirements, ""])


def constraints_file(layout: Layout, requirements: Sequence[str]) -> StarterFile:
    """A file for the constraints that uv keeps in its settings."""
    return StarterFile(
        layout.inputs_folder / "uv-constraints.txt", copied_input("uv's constraint-dependencies", requirements)
    )


def first_test(layout: Layout, found: Survey) -> StarterFile | None:
    """A test to start from, for a package that has a name and no tests."""
    if found.kind.kind is not Kind.PACKAGE or not found.metadata.name or found.tests or layout.tests():
        return None
    text = _SMOKE_TEST.format(name=json.dumps(found.metadata.name))
    return StarterFile(layout.folder / "test_smoke.py", text)


def workflows(found: Survey, platforms: Sequence[Platform], install_source: str) -> list[StarterFile]:
    """The GitHub workflows, which install wheelproof from `install_source`. GitHub reads them only at the root."""
    repository = found.repository
    plan = WorkflowPlan(
        default_branch=repository.default_branch,
        folder=found.root.relative_to(repository.root).as_posix(),
        packages=_released_packages(found),
        platforms=tuple(platforms),
        install_source=install_source,
    )
    if found.root != repository.root:
        plan = replace(plan, name=f"{plan.name}-{_NOT_IN_NAMES.sub('-', plan.folder)}")
    folder = repository.root / WORKFLOWS_FOLDER
    return [StarterFile(folder / name, text) for name, text in workflow_files(plan).items()]


def _released_packages(found: Survey) -> tuple[Package, ...]:
    if found.is_application:
        return ()
    if found.kind.kind is not Kind.WORKSPACE or not found.members:
        return (_package(".", found.native),)
    return tuple(_package(relative(each.member.folder, found.root), each.native) for each in found.members)


def _package(folder: str, native: NativeBuild | None) -> Package:
    if native:
        return Package(folder, native.builder)
    return Package(folder)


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
