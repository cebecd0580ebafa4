"""What a project says of itself, in whichever tool's table. None of its code runs."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.dist.targets import classified_minors
from wheelproof.formats.locks.graph import as_requires_python, parse_range
from wheelproof.formats.metadata import parse_version
from wheelproof.formats.toml import table_at
from wheelproof.model.locks import LocalPackage
from wheelproof.project.config_files import Document, ini_of, lines_at, pyproject_of, text_at, text_of

_SETUP_NAME = re.compile(r"""(?im)(?:^|[\s(,])(?:package_|project_)?name\s*=\s*["']([\w.-]+)["']""")


class _Identity(NamedTuple):
    name: object
    version: object = None


def is_source_of(root: Path, wheel: LocalPackage) -> bool:
    """Whether the folder is the wheel's project, and states no other version than the wheel's."""
    for identity in _from_pyproject(root) or _from_setup_cfg(root) or _from_setup_py(root):
        if canonicalize_name(str(identity.name)) != wheel.name:
            continue
        version = parse_version(str(identity.version))
        if not version or not wheel.version or not any(version.release):  # a build replaces 0.0.0
            return True
        return version.release == wheel.version.release
    return False


def _from_pyproject(root: Path) -> list[_Identity]:
    document = pyproject_of(root)
    tables = table_at(document, "project"), table_at(document, "tool", "poetry")
    return [_Identity(table["name"], table.get("version")) for table in tables if "name" in table]


def _from_setup_cfg(root: Path) -> list[_Identity]:
    table = table_at(ini_of(root / "setup.cfg"), "metadata")
    return [_Identity(table["name"], table.get("version"))] if "name" in table else []


def _from_setup_py(root: Path) -> list[_Identity]:
    return [_Identity(name) for name in _SETUP_NAME.findall(text_of(root / "setup.py"))]


def declared_name(root: Path) -> str | None:
    """The project's name in pyproject.toml: the standard one, or else Poetry's."""
    match pyproject_of(root):
        case {"project": {"name": str(name)}} | {"tool": {"poetry": {"name": str(name)}}}:
            return canonicalize_name(name)
    return None


def project_field(root: Path, key: str) -> str | None:
    """A text in the [project] table."""
    table = table_at(pyproject_of(root), "project")
    return text_at(table, key) or None


@dataclass(frozen=True)
class PackageFacts:
    name: str = ""
    requires_python: str = ""
    classified_minors: tuple[int, ...] = ()


def metadata_of(root: Path) -> PackageFacts:
    """Each field from the first place that states it: [project], Poetry's table, setup.cfg, then setup.py."""
    stated = list(_statements(root))
    return PackageFacts(
        name=next((one.name for one in stated if one.name), ""),
        requires_python=next((one.requires_python for one in stated if one.requires_python), ""),
        classified_minors=next((one.classified_minors for one in stated if one.classified_minors), ()),
    )


def _statements(root: Path) -> Iterator[PackageFacts]:
    pyproject = pyproject_of(root)
    project = table_at(pyproject, "project")
    yield _metadata(project, text_at(project, "requires-python"))
    poetry = table_at(pyproject, "tool", "poetry")
    yield _metadata(poetry, _poetry_pythons(poetry))
    setup_cfg = ini_of(root / "setup.cfg")
    yield _metadata(table_at(setup_cfg, "metadata"), text_at(table_at(setup_cfg, "options"), "python_requires"))
    keywords = setup_keywords(root)
    yield _metadata(keywords, text_at(keywords, "python_requires"))


def _metadata(table: Document, pythons: str) -> PackageFacts:
    minors = sorted(classified_minors(lines_at(table, "classifiers")))
    return PackageFacts(text_at(table, "name"), pythons.strip(), tuple(minors))


def _poetry_pythons(poetry: Document) -> str:
    written = text_at(table_at(poetry, "dependencies"), "python")
    try:
        return as_requires_python(parse_range(written, is_python=True)) or ""
    except ValueError:
        return ""


def setup_keywords(root: Path) -> Document:
    """The keywords of setup.py's call to `setup`. One whose value is not a literal has None."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text_of(root / "setup.py"))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    keywords = {}
    for node in ast.walk(module):
        match node:
            case ast.Call(func=ast.Name(id="setup") | ast.Attribute(attr="setup")):
                keywords.update({keyword.arg: _literal(keyword.value) for keyword in node.keywords if keyword.arg})
    return keywords


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
