"""Where a project keeps its tests, and what they import."""

import glob
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from wheelproof.formats.locks.toml_fields import table_at
from wheelproof.project.config_files import Document, ini_of, lines_at, pyproject_of, text_of, toml_of
from wheelproof.project.workspace import Workspace, excluded_projects

_USUAL_FOLDERS = ("tests", "test", "testing")
_DEFAULT_PATTERNS = ("test_*.py", "*_test.py")
_IMPORT = re.compile(r"""(?m)^\s*(?:import|from)\s+(\w+)|importorskip\(\s*["'](\w+)""")


def find_tests(root: Path, locks_folder: Path, *, is_installed: bool) -> list[Path]:
    """The folders and files that hold tests: pytest's `testpaths`, else the usual folders, else files at the top.

    `is_installed` says that they are to run against a wheel, and not against the code beside them.
    """
    settings = pytest_settings(root)
    if _needs_djangos_runner(root, settings):
        return []
    patterns = _words(settings, "python_files") or _DEFAULT_PATTERNS
    stated = stated_test_paths(root)
    usual = [root / name for name in _USUAL_FOLDERS]
    loose = [path for path in sorted(root.glob("*.py")) if _is_test(path, patterns)]
    for candidates in (stated, usual, loose):
        found = [path for path in candidates if path != locks_folder and _holds_tests(path, patterns)]
        if is_installed:
            found = [path for path in found if _is_apart_from_code(path, root)]
        if found:
            return found
    return []


def find_workspace_tests(workspace: Workspace, locks_folder: Path) -> list[Path]:
    """The tests of the root and of each member, without those of a project that the workspace excludes."""
    root = workspace.root
    installed = [member.folder for member in workspace.packages]
    found = find_tests(root, locks_folder, is_installed=root in installed)
    for folder in excluded_projects(root):
        found = [path for path in found if not path.is_relative_to(folder) and not folder.is_relative_to(path)]
    for member in workspace.members:
        if member.folder != root:
            own = find_tests(member.folder, member.folder / locks_folder.name, is_installed=member.is_package)
            found += [path for path in own if not any(map(path.is_relative_to, found))]
    return found


def stated_test_paths(root: Path) -> list[Path]:
    """What pytest's `testpaths` matches."""
    patterns = _words(pytest_settings(root), "testpaths")
    return [root / name for pattern in patterns for name in sorted(glob.glob(pattern, root_dir=root))]


def pytest_settings(root: Path) -> Document:
    """The first of the places that pytest reads."""
    in_pyproject = table_at(pyproject_of(root), "tool", "pytest")
    tables = (
        table_at(toml_of(root / "pytest.toml"), "pytest"),
        table_at(ini_of(root / "pytest.ini"), "pytest"),
        table_at(ini_of(root / ".pytest.ini"), "pytest"),
        table_at(in_pyproject, "ini_options") or in_pyproject,
        table_at(ini_of(root / "tox.ini"), "pytest"),
        table_at(ini_of(root / "setup.cfg"), "tool:pytest"),
    )
    return next(filter(None, tables), {})


def _needs_djangos_runner(root: Path, settings: Document) -> bool:
    """Whether this is a Django site with no sign that pytest can set it up."""
    if not (root / "manage.py").is_file() or settings:
        return False
    return not any(root.glob("conftest.py")) and not any(root.glob("test*/conftest.py"))


def _words(settings: Document, key: str) -> list[str]:
    if isinstance(settings.get(key), str):
        return str(settings[key]).split()
    return lines_at(settings, key)


def _is_apart_from_code(path: Path, root: Path) -> bool:
    """Tests inside the package would be imported from the checkout, with the package around them."""
    if not path.is_relative_to(root) or path == root:
        return False
    top = path.relative_to(root).parts[0]
    if top in ("src", ".."):
        return False
    return "test" in top or not (root / top / "__init__.py").is_file()


def _is_test(path: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(path.name, pattern.rpartition("/")[2]) for pattern in patterns)


def _holds_tests(path: Path, patterns: Sequence[str]) -> bool:
    if path.is_file():
        return path.suffix == ".py"
    return any(_is_test(file, patterns) for file in path.rglob("*.py"))


def imported_by(tests: Iterable[Path]) -> set[str]:
    """The top-level modules that the tests import, in lower case."""
    names = set()
    for path in tests:
        for file in (path, *path.rglob("*.py")):
            for imported, optional in _IMPORT.findall(text_of(file)):
                names.add((imported or optional).lower())
    return names
