"""The locks that an application lacks: one to run with, and one for its tests' tools."""

from dataclasses import dataclass, field
from pathlib import Path

from wheelproof.formats.locks.poetry import dependencies_of
from wheelproof.formats.toml import Table, table_at
from wheelproof.project.config_files import Document, lines_at, pyproject_of, text_of
from wheelproof.project.layout import WHEEL, Layout
from wheelproof.project.main_lock import MAIN_NAMES, TEST_LOCK_NAMES, TOOL_NAMES
from wheelproof.project.workspace import has_only_applications
from wheelproof.scaffold.adoption import AdoptedLock, adopted_locks
from wheelproof.scaffold.starters import StarterFile, copied_input, tools_input, wheel_input
from wheelproof.scaffold.suite_tools import group_lines, included_by, is_standard_group, lists_pytest
from wheelproof.scaffold.survey import Survey

_MAIN = "main"
_EMPTY_MAIN = "# What the application needs to run, one requirement on each line.\n"


@dataclass
class ApplicationLocks:
    tables: list[AdoptedLock] = field(default_factory=list)  # for the settings
    files: list[StarterFile] = field(default_factory=list)


def application_locks(layout: Layout, found: Survey) -> ApplicationLocks:
    """What to add so that `run` has a main lock. Another tool's lock serves as it is, for the tests too."""
    locks = ApplicationLocks()
    names = [spec.name for spec in layout.specs() if spec.inputs]
    names += [lock.name for lock in adopted_locks(layout)]
    main = next((name for name in MAIN_NAMES if name in names), None)
    if not main and found.tool_locks:
        return locks
    if not main and (_has_own_dependencies(found.root) or has_only_applications(found.root)):
        if found.tools.copied:
            locks.files.append(wheel_input(layout, found))
        return locks
    if not main and set(names) <= set(TOOL_NAMES):
        main = _add_main(locks, layout)
    locked = {path for spec in layout.specs() for path in spec.inputs}
    locked.update(lock.input for lock in (*adopted_locks(layout), *locks.tables))
    has_test_lock = found.tools.file in locked or set(names) & {*TEST_LOCK_NAMES, WHEEL}
    if found.tests and not has_test_lock:
        _add_test_lock(locks, layout, found, main)
    return locks


def _has_own_dependencies(root: Path) -> bool:
    return bool(lines_at(table_at(pyproject_of(root), "project"), "dependencies"))


def _add_main(locks: ApplicationLocks, layout: Layout) -> str | None:
    """Add the main lock and return its name. A requirements.txt that has hashes is a lock already."""
    listed = layout.root / "requirements.txt"
    if "--hash" in text_of(listed):
        return None
    named = [layout.inputs_folder / f"{name}.txt" for name in MAIN_NAMES]
    for path in (listed, *named, *_shared_by_tools(layout)):
        if path.is_file():
            locks.tables.append(AdoptedLock(_MAIN, path))
            return _MAIN
    poetry = table_at(pyproject_of(layout.root), "tool", "poetry", "dependencies")
    text = _EMPTY_MAIN
    if requirements := _poetry_requirements(poetry):
        text = copied_input("[tool.poetry.dependencies]", requirements)
    locks.files.append(StarterFile(layout.inputs_folder / f"{_MAIN}.in", text))
    return _MAIN


def _shared_by_tools(layout: Layout) -> list[Path]:
    """The lists that those for tests, documentation and development include, and that are not for such tools."""
    lists = [path for path in layout.inputs_folder.glob("*.txt") if path.stem in TOOL_NAMES]
    included = {part for path in lists for part, constrains in included_by(path).items() if not constrains}
    return sorted(included.difference(lists))


def _poetry_requirements(table: Document) -> list[str]:
    """A table of Poetry's dependencies in standard form, without optional ones and those from outside an index."""
    from_index = {name: value for name, value in table.items() if not _has_own_origin(value)}
    try:
        return list(map(str, dependencies_of(Table({"dependencies": from_index}))))
    except ValueError:
        return []


def _has_own_origin(constraint: object) -> bool:
    if isinstance(constraint, list):
        return any(map(_has_own_origin, constraint))
    return isinstance(constraint, dict) and not constraint.keys().isdisjoint(("path", "git", "url", "file"))


def _add_test_lock(locks: ApplicationLocks, layout: Layout, found: Survey, main: str | None) -> None:
    tools = found.tools
    groups = [name for name in tools.groups if is_standard_group(found.root, name)]
    others = group_lines(found.root, [name for name in tools.groups if name not in groups])
    path = tools.file
    if not path or others or not lists_pytest(tools.copied):
        path = layout.inputs_folder / "test.in"
        text = "# The tools of the application's tests.\npytest\n" + tools_input(layout, tools)
        locks.files.append(StarterFile(path, text + (copied_input(tools.origin, others) if others else "")))
    locks.tables.append(AdoptedLock("test", path, groups=groups, constrained_by=[main] if main else []))
