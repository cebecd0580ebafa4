"""The top-level modules that only the checkout has: which are the project's own code, and which may serve its tests."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelproof.analysis.guards import GuardKind
from wheelproof.analysis.module_names import module_of
from wheelproof.analysis.parsing import parse_module
from wheelproof.dist.startup import MAX_SOURCE_BYTES
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.project.project import Project
from wheelproof.system.files import absolute, read_bytes, shown

SOURCE_FOLDERS = (".", "src", "lib", "python")
_TEST_WORD = re.compile(
    r"(?i)(conf|py|unit|doc)?test(s|ing|utils?|lib|app|project|data|suite|helpers?|support|settings)?"
    r"|helpers?|support|fixtures?|factories|mocks?|fakes?|stubs?"
)
_UPKEEP_WORD = re.compile(
    r"(?i)docs?|examples?|samples?|demos|scripts?|(dev)?tools?|bench(marks?)?|ci|dev"
    r"|setup|manage|noxfile|tasks|build|versioneer"
)
_TEST_FILES = ("conftest.py", "test_*.py", "*_test.py")
_IMPORTS_PYTEST = re.compile(rb"(?m)^(import|from) _?pytest\b")
_NOT_NEEDED = frozenset([GuardKind.TRY, GuardKind.TYPING])
_SHIP_IT = "include it in the build; if it only serves the tests, move it among them or name it in the `skip` setting"


@dataclass(frozen=True)
class Unshipped:
    """Top-level modules in the checkout that no wheel under test has, by name."""

    hidden: dict[str, list[Path]] = field(default_factory=dict)  # the project's code, which the tests cannot import
    doubtful: dict[str, list[Path]] = field(default_factory=dict)  # could be a helper, so its import is only reported

    def hint_for(self, failure: str) -> str | None:
        """The fix for a failure that a hidden module caused."""
        for name, paths in self.hidden.items():
            if f"No module named '{name}'" in failure:
                return f"{shown(paths[0])} is in the checkout but not in the wheel: {_SHIP_IT}"
        return None

    def warnings(self, imported: Iterable[str]) -> Iterator[Finding]:
        """A warning for each doubtful module that the tests did import from the checkout."""
        for name in sorted(self.doubtful.keys() & set(imported)):
            path = self.doubtful[name][0]
            if path.is_dir() and not any(path.rglob("*.py")):
                continue
            message = f"the tests imported {name} from the checkout, and the wheel does not have it"
            hint = _SHIP_IT
            if name in SOURCE_FOLDERS:
                hint = f"import the code by the name that it has in the wheel, without `{name}.`"
            yield Rule.FILE_MISSING.at(Place(shown(path)), message, hint, module=name, severity="warning")


def find_unshipped(project: Project, top_levels: Collection[str], site: Path) -> Unshipped:
    """Sort what the checkout has beside `top_levels`, which are the modules of the wheels installed in `site`."""
    unshipped = Unshipped()
    if not top_levels:
        return unshipped
    roots = _project_folders(project)
    candidates = dict(_candidates(project, roots, top_levels))
    needed = _imported_by_wheels(set(candidates.values()), top_levels, site)
    homes = {folder for folder in _source_folders(roots) if _holds_any(folder, top_levels)}
    for path, name in candidates.items():
        is_beside_package = path.parent in homes and not _serves_tests(path, name, project)
        # A root has all sorts of things, but a folder such as src/ is there for what is shipped.
        is_in_place = path.parent not in roots or _is_named_after(name, top_levels)
        is_upkeep = _has_word(name, _UPKEEP_WORD)
        is_own_code = is_beside_package and is_in_place and not is_upkeep
        may_be_own_code = is_beside_package and (is_in_place or not is_upkeep)
        if name in needed or is_own_code:
            unshipped.hidden.setdefault(name, []).append(path)
        elif may_be_own_code or path in homes:  # `import src.demo` would test the checkout
            unshipped.doubtful.setdefault(name, []).append(path)
    return unshipped


def _project_folders(project: Project) -> list[Path]:
    folders = [project.settings.root]
    if project.workspace:
        folders += [member.folder for member in project.workspace.packages]
    return list(dict.fromkeys(folders))


def _source_folders(roots: Sequence[Path]) -> list[Path]:
    folders = [root / name for root in roots for name in SOURCE_FOLDERS]
    return [folder for folder in folders if folder.is_dir() and os.access(folder, os.R_OK)]


def _modules_in(folder: Path) -> Iterator[tuple[Path, str]]:
    """What could be imported from a folder on sys.path. Any folder in it could be a namespace package."""
    for path in sorted(folder.iterdir()):
        name = module_of(path.name)
        if os.path.isdir(path):
            name = module_of(f"{path.name}/__init__.py")
        if name and name != "__main__":
            yield path, name


def _holds_any(folder: Path, names: Collection[str]) -> bool:
    return any(name in names for _, name in _modules_in(folder))


def _candidates(project: Project, roots: Sequence[Path], top_levels: Collection[str]) -> Iterator[tuple[Path, str]]:
    """The checkout's top-level modules, but for the wheels' own, the tests, and those that the user skips."""
    settings = project.settings
    tests = {absolute(path) for path in settings.tests}
    tests.add(project.layout.folder)
    for folder in _source_folders(roots):
        for path, name in _modules_in(folder):
            is_test_code = path in tests or name in ("tests", "conftest")
            if name not in top_levels and not is_test_code and not settings.why_skipped(name):
                yield path, name


def _has_word(name: str, words: re.Pattern[str]) -> bool:
    return any(map(words.fullmatch, name.split("_")))


def _serves_tests(path: Path, name: str, project: Project) -> bool:
    """Whether it holds tests, uses pytest, or is named as their helpers are. A package's own `tests` do not count."""
    if _has_word(name, _TEST_WORD):
        return True
    if any(path in tests.parents and tests.name != "tests" for tests in project.settings.tests):
        return True
    if os.path.isdir(path):
        if any(file for pattern in _TEST_FILES for file in path.glob(pattern)):
            return True
        path = path / "__init__.py"
    return bool(_IMPORTS_PYTEST.search(_source(path)))


def _is_named_after(name: str, top_levels: Collection[str]) -> bool:
    """Whether it is to `demo` as `_demo` or `demo_cli` is."""
    return any(f"{name.lstrip('_')}_".startswith(f"{shipped}_") for shipped in top_levels)


def _imported_by_wheels(names: Collection[str], top_levels: Collection[str], site: Path) -> set[str]:
    """Those of the names that the wheels' code imports, and cannot do without."""
    if not names:
        return set()
    choices = "|".join(map(re.escape, names))
    mention = re.compile(rf"\b(from|import)\s+([\w., ]+,\s*)?({choices})\b".encode())
    needed = set()
    for file in _installed_sources(top_levels, site):
        data = _source(file)
        if not mention.search(data):
            continue
        for found in parse_module(data, file.relative_to(site).as_posix()).imports:
            if not found.guard_kinds & _NOT_NEEDED:
                needed.add(found.module.partition(".")[0])
    return needed.intersection(names)


def _installed_sources(top_levels: Collection[str], site: Path) -> Iterator[Path]:
    """The wheels' Python files. Tests that are shipped may need helpers that are not, so they are left out."""
    for name in top_levels:
        for file in (site / f"{name}.py", *(site / name).rglob("*.py")):
            is_test = "tests" in file.relative_to(site).parts or any(map(file.match, _TEST_FILES))
            if not is_test:
                yield file


def _source(path: Path) -> bytes:
    """A Python file's bytes. Empty for any other path, and for a file that is too large to parse."""
    if path.suffix != ".py" or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return b""
    if path.stat().st_size > MAX_SOURCE_BYTES:
        return b""
    return read_bytes(path)
