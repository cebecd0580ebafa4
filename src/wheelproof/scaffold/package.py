"""What a project says of itself, in whichever tool's table. None of its code runs."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelproof.analysis.grammar import parse
from wheelproof.formats.locks.graph import as_requires_python, parse_range
from wheelproof.formats.toml import table_at
from wheelproof.project.config_files import Document, ini_of, lines_at, pyproject_of, text_at, text_of
from wheelproof.scaffold.workflows import NativeBuilder

_PYTHON_CLASSIFIER = re.compile(r"Programming Language :: Python :: 3\.(\d{1,2})")
_NATIVE_BACKENDS = ("mesonpy", "scikit_build_core")
_NATIVE_TOOLS = ("cibuildwheel", "setuptools-rust")
_EXTENSION_KEYWORDS = frozenset({"ext_modules", "rust_extensions", "cffi_modules"})


@dataclass(frozen=True)
class PackageFacts:
    name: str = ""
    requires_python: str = ""
    classified_minors: tuple[int, ...] = ()


@dataclass(frozen=True)
class NativeBuild:
    builder: NativeBuilder
    evidence: str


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
    matches = map(_PYTHON_CLASSIFIER.fullmatch, lines_at(table, "classifiers"))
    minors = sorted({int(match[1]) for match in matches if match})
    return PackageFacts(text_at(table, "name"), pythons.strip(), tuple(minors))


def _poetry_pythons(poetry: Document) -> str:
    written = text_at(table_at(poetry, "dependencies"), "python")
    try:
        return as_requires_python(parse_range(written, is_python=True)) or ""
    except ValueError:
        return ""


def setup_keywords(root: Path) -> Document:
    """The keywords of setup.py's call to `setup`. One whose value is not a literal has None."""
    module = parse(text_of(root / "setup.py").encode(), None).tree
    if not module:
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


def native_build(root: Path) -> NativeBuild | None:
    """What builds the project's wheels for each platform, if it has native code."""
    pyproject = pyproject_of(root)
    tools = table_at(pyproject, "tool")
    backend = text_at(table_at(pyproject, "build-system"), "build-backend").partition(".")[0]
    if backend == "maturin" and "cibuildwheel" not in tools:
        return NativeBuild("maturin", "the build backend is maturin")
    for tool in _NATIVE_TOOLS:
        if tool in tools:
            return NativeBuild("cibuildwheel", f"pyproject.toml has a [tool.{tool}]")
    if backend in _NATIVE_BACKENDS:
        return NativeBuild("cibuildwheel", f"the build backend is {backend}")
    if table_at(tools, "setuptools").get("ext-modules"):
        return NativeBuild("cibuildwheel", "[tool.setuptools] has ext-modules")
    for keyword, value in setup_keywords(root).items():
        if keyword in _EXTENSION_KEYWORDS and value != []:
            return NativeBuild("cibuildwheel", f"setup.py has {keyword}")
    return None
