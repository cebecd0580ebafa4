"""What the typeshed that mypy bundles declares for a Python and a platform."""

import ast
import functools
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

ROOT = Path(str(resources.files("mypy"))) / "typeshed/stdlib"
OLDEST_MINOR = 10  # typeshed drops its guards for a Python that has reached its end of life


class Cell(NamedTuple):
    platform: str
    minor: int


class Stub(NamedTuple):
    entries: frozenset[str]  # names, and `Class.attribute`
    starred: frozenset[str]  # what `import *` takes


@functools.cache
def stub_files() -> dict[str, Path]:
    files = {}
    for path in ROOT.rglob("*.pyi"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        files[module.removesuffix(".__init__")] = path
    return files


@functools.cache
def _lifetimes() -> dict[str, range]:
    lifetimes = {}
    for line in (ROOT / "VERSIONS").read_text(encoding="utf-8").splitlines():
        module, _, versions = line.partition("#")[0].strip().partition(": ")
        if versions:
            first, last = versions.replace("3.", "").split("-")
            lifetimes[module] = range(int(first), int(last or 99) + 1)
    return lifetimes


def is_in_version(module: str, minor: int) -> bool:
    """Whether the module is not known to be newer than this Python, or removed from it."""
    if module in _lifetimes():
        return minor in _lifetimes()[module]
    parent, _, _ = module.rpartition(".")
    return not parent or is_in_version(parent, minor)


def declared(module: str, cell: Cell) -> frozenset[str]:
    """The module's entries there. For a Python older than typeshed covers, those of the oldest that it does."""
    return _stub(module, Cell(cell.platform, max(cell.minor, OLDEST_MINOR))).entries


@functools.cache
def keywords(module: str, cell: Cell) -> dict[str, set[str]]:
    """The keywords of each function, class and `Class.method` that the module's own stub defines."""
    found: dict[str, set[str]] = {}
    if cell.minor >= OLDEST_MINOR and declared(module, cell):
        for name, function in _functions(_parsed(module).body, cell):
            names = found.setdefault(name.removesuffix(".__init__").removesuffix(".__new__"), set())
            names.update(argument.arg for argument in (*function.args.args, *function.args.kwonlyargs))
    return found


def _functions(body: list[ast.stmt], cell: Cell) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    for statement in _reached(body, cell):
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            yield statement.name, statement
        elif isinstance(statement, ast.ClassDef):
            for name, function in _functions(statement.body, cell):
                yield f"{statement.name}.{name}", function


@functools.cache
def _parsed(module: str) -> ast.Module:
    return ast.parse(stub_files()[module].read_bytes())


@functools.cache
def _stub(module: str, cell: Cell) -> Stub:
    if module not in stub_files() or not is_in_version(module, cell.minor):
        return Stub(frozenset(), frozenset())
    entries: set[str] = set()
    exported: set[str] = set()
    for statement in _reached(_parsed(module).body, cell):
        if isinstance(statement, ast.ImportFrom):
            entries.update(_reexported(statement, module, cell))
        elif "__all__" in _bound(statement):
            exported.update(node.value for node in ast.walk(statement) if isinstance(node, ast.Constant))
        else:
            entries.update(_bound(statement))
        if isinstance(statement, ast.ClassDef):
            for member in _reached(statement.body, cell):
                entries.update(f"{statement.name}.{name}" for name in _bound(member))
    public = {name for name in entries if not name.startswith("_") and "." not in name}
    return Stub(frozenset(entries | exported), frozenset(exported or public))


def _reached(body: list[ast.stmt], cell: Cell) -> Iterator[ast.stmt]:
    for statement in body:
        if not isinstance(statement, ast.If):
            yield statement
        elif _holds(statement.test, cell):
            yield from _reached(statement.body, cell)
        else:
            yield from _reached(statement.orelse, cell)


def _holds(test: ast.expr, cell: Cell) -> bool:
    """A stub's conditions test only `sys.platform` and `sys.version_info`."""
    system = SimpleNamespace(platform=cell.platform, version_info=(3, cell.minor, 99))
    return bool(eval(compile(ast.Expression(test), "<stub>", "eval"), {"sys": system}))


def _bound(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            decorators = [node.id for node in statement.decorator_list if isinstance(node, ast.Name)]
            return [] if "type_check_only" in decorators else [statement.name]
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.AugAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=targets):
            return [target.id for target in targets if isinstance(target, ast.Name)]
    return []


def _reexported(statement: ast.ImportFrom, module: str, cell: Cell) -> Iterator[str]:
    for alias in statement.names:
        if alias.name == "*":
            yield from _stub(_source(statement, module), cell).starred
        elif alias.asname == alias.name:
            yield alias.name


def _source(statement: ast.ImportFrom, module: str) -> str:
    if not statement.level:
        return statement.module or ""
    parts = stub_files()[module].relative_to(ROOT).parts[: -statement.level]
    return ".".join(filter(None, (*parts, statement.module)))
