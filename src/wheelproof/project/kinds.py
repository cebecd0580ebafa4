"""Which kind a project is, from evidence in its files. None of its code runs."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from wheelproof.formats.toml import table_at
from wheelproof.project.config_files import Document, pyproject_of
from wheelproof.project.workspace import has_only_applications
from wheelproof.system.files import read_bytes

_SETUP_SECTION = re.compile(rb"(?m)^\[(metadata|options)\]")
_VIRTUAL_ROOT = re.compile(rb'(?m)^source = \{ virtual = "\." \}')
_PACKAGING_TOOLS = ("setuptools", "poetry", "flit")
_ENTRY_POINT_KEYS = ("scripts", "gui-scripts", "entry-points")
_PROGRAM_MODULES = frozenset({"main", "app"})
_NOT_SHIPPED = frozenset(
    {"test", "tests", "doc", "docs", "examples", "scripts", "tools", "benchmarks", "build", "dist", "venv", "env"}
    | {"conftest", "noxfile", "tasks", "fabfile", "wheel_test"}
)


class Kind(StrEnum):
    PACKAGE = "package"  # builds a wheel, pure or native
    APPLICATION = "application"  # runs from its folder
    WORKSPACE = "workspace"  # its members build the wheels


@dataclass(frozen=True)
class ProjectKind:
    kind: Kind
    evidence: str  # a clause, such as "pyproject.toml has a [build-system]"


def kind_of(root: Path) -> ProjectKind:
    """The kind of the project in a folder. Raises UsageError if its pyproject.toml cannot be read."""
    document = pyproject_of(root)
    if has_only_applications(root):
        return ProjectKind(Kind.APPLICATION, "no member of the workspace is a package")
    return _stated(document) or _from_build_settings(root, document) or _from_layout(root, document)


def is_application(root: Path) -> bool:
    return kind_of(root).kind is Kind.APPLICATION


def _stated(document: Document) -> ProjectKind | None:
    match document.get("tool"):
        case {"uv": {"workspace": {"members": [_, *_]}}}:
            return ProjectKind(Kind.WORKSPACE, "pyproject.toml has a [tool.uv.workspace]")
        case {"uv": {"package": False}}:
            return ProjectKind(Kind.APPLICATION, "[tool.uv] has package = false")
        case {"poetry": {"package-mode": False}}:
            return ProjectKind(Kind.APPLICATION, "[tool.poetry] has package-mode = false")
        case {"pdm": {"distribution": False}}:
            return ProjectKind(Kind.APPLICATION, "[tool.pdm] has distribution = false")
        case {"uv": {"package": True}}:
            return ProjectKind(Kind.PACKAGE, "[tool.uv] has package = true")
    return None


def _from_build_settings(root: Path, document: Document) -> ProjectKind | None:
    if "build-system" in document:
        return ProjectKind(Kind.PACKAGE, "pyproject.toml has a [build-system]")
    if (root / "setup.py").is_file():
        return ProjectKind(Kind.PACKAGE, "there is a setup.py")
    if _contains(root / "setup.cfg", _SETUP_SECTION):
        return ProjectKind(Kind.PACKAGE, "setup.cfg describes a package")
    for tool in _PACKAGING_TOOLS:
        if tool in table_at(document, "tool"):
            return ProjectKind(Kind.PACKAGE, f"pyproject.toml has a [tool.{tool}]")
    return None


def _from_layout(root: Path, document: Document) -> ProjectKind:
    """Decide with no backend named. An installer would try setuptools, which needs code that it can discover."""
    table = document.get("project")
    if table is None:
        return ProjectKind(Kind.APPLICATION, "there is no [project], [build-system] or setup.py")
    if not isinstance(table, dict) or any(key in table for key in _ENTRY_POINT_KEYS):
        return ProjectKind(Kind.PACKAGE, "pyproject.toml describes a package")
    if _contains(root / "uv.lock", _VIRTUAL_ROOT):
        return ProjectKind(Kind.APPLICATION, "there is no [build-system], and uv.lock has the project as virtual")
    if (root / "manage.py").is_file():
        return ProjectKind(Kind.APPLICATION, "there is a manage.py and no [build-system]")
    names = _top_levels(root)
    if names and names <= _PROGRAM_MODULES:
        return ProjectKind(Kind.APPLICATION, "there is a program and no [build-system]")
    own = re.sub(r"[-.]", "_", str(table.get("name"))).lower()
    has_own_code = own in names or (root / own).is_dir() or (root / "src").is_dir()
    if len(names) > 1 and not has_own_code:
        return ProjectKind(Kind.APPLICATION, "there is no [build-system], and no one package to build")
    return ProjectKind(Kind.PACKAGE, "pyproject.toml has a [project]")


def _top_levels(root: Path) -> set[str]:
    """What setuptools would consider for a flat layout: the packages, or else the modules."""
    packages = {path.parent.name for path in root.glob("*/__init__.py")} - _NOT_SHIPPED
    if packages or (root / "src").is_dir():
        return packages
    return {path.stem for path in root.glob("*.py") if not path.stem.startswith("test_")} - _NOT_SHIPPED


def _contains(path: Path, pattern: re.Pattern[bytes]) -> bool:
    return path.is_file() and bool(pattern.search(read_bytes(path)))


def is_package(root: Path) -> bool:
    """Whether there is something to build. A pyproject.toml may hold nothing but the settings of tools."""
    if is_application(root):
        return False
    if (root / "setup.py").is_file():
        return True
    tables = pyproject_of(root)
    if "build-system" in tables or "project" in tables:
        return True
    return bool(tables) and (root / "setup.cfg").is_file()
