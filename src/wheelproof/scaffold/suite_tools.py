"""Where a project lists what its tests need: a dependency group, an extra, or a list in another tool's settings."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelproof.formats.pyproject import all_groups
from wheelproof.formats.toml import table_at
from wheelproof.project.config_files import Document, ini_of, lines_at, pyproject_of, text_of, toml_of
from wheelproof.project.identity import setup_keywords
from wheelproof.project.layout import is_compiled
from wheelproof.project.suite import TEST_NAMES
from wheelproof.system.files import relative

_TEST_NAME = re.compile(r"(?<![a-z])test(s|ing)?(?![a-z])")
_FOR_MAINTAINERS = re.compile(r"all|full|dev.*|docs?|lint.*|typing|test.*|bench.*")
_REQUIREMENT_FILES = ("*requirements*", "requirements/*", "test*/requirements*")
_TRAILER = re.compile(r"(^|\s)(#|--hash|\\$).*")


@dataclass(frozen=True)
class SuiteTools:
    origin: str = ""  # such as "the dependency group tests"
    groups: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    copied: tuple[str, ...] = ()  # requirements from a place that no setting can name


@dataclass(frozen=True)
class _Candidate:
    name: str
    packages: frozenset[str]
    tools: SuiteTools

    @property
    def has_pytest(self) -> bool:
        return any(name.partition("-")[0] == "pytest" for name in self.packages)


def find_tools(root: Path, imported: Collection[str]) -> SuiteTools:
    """What the tests need, with each of the project's extras that they import a package of."""
    pyproject = pyproject_of(root)
    extras = _extras(root, pyproject)
    tools = _from_tox(root, pyproject, extras) or _best(_candidates(root, pyproject, extras))
    used = [name for name, needs in extras.items() if _is_used(name, needs, imported)]
    return replace(tools, extras=tuple(dict.fromkeys([*tools.extras, *used])))


def group_lines(root: Path, groups: Iterable[str]) -> tuple[str, ...]:
    """The requirements of dependency groups and of those that they include, to be copied into another project."""
    by_name = _groups(root)
    waiting = list(groups)
    lines = []
    while waiting:
        for item in by_name.pop(canonicalize_name(waiting.pop(0)), []):
            match item:
                case str():
                    lines.append(item)
                case {"include-group": str(included)}:
                    waiting.append(included)
    return _plain_requirements(lines)


def is_standard_group(root: Path, name: str) -> bool:
    """Whether all of a group is in [dependency-groups], which is the only table that a lock's `groups` reads."""
    standard = table_at(pyproject_of(root), "dependency-groups")
    items = _groups(root).get(name)
    return any(canonicalize_name(written) == name and own == items for written, own in standard.items())


def _groups(root: Path) -> dict[str, list[Any]]:
    """The groups that `test-groups` can name: the standard ones, and those of uv, Poetry and PDM."""
    try:
        return all_groups(pyproject_of(root), root)
    except ValueError:
        return {}


def _best(candidates: Iterable[_Candidate]) -> SuiteTools:
    """The list that is named for tests, or else the shortest that has pytest, since `dev` has linters too."""
    listed = [candidate for candidate in candidates if candidate.packages]
    with_pytest = [candidate for candidate in listed if candidate.has_pytest]
    exact = [candidate for candidate in listed if candidate.name in TEST_NAMES]
    named = [candidate for candidate in with_pytest if _TEST_NAME.search(candidate.name)]
    shortest = sorted(with_pytest, key=lambda candidate: len(candidate.packages))
    return next((candidate.tools for candidate in (*exact, *named, *shortest)), SuiteTools())


def _candidates(root: Path, pyproject: Document, extras: Mapping[str, list[str]]) -> Iterator[_Candidate]:
    groups = _groups(root)
    for name, items in groups.items():
        tools = SuiteTools(f"the dependency group {name}", groups=(name,))
        packages = _names(lines_at(groups, name))
        if items and not packages:
            packages = frozenset([name])  # it has only other groups, folders and URLs
        yield _Candidate(name, packages, tools)
    for name, needs in extras.items():
        yield _Candidate(canonicalize_name(name), _names(needs), SuiteTools(f"the extra {name}", extras=(name,)))
    yield from _hatch_environments(pyproject)
    yield from _requirement_files(root)


def _to_copy(name: str, origin: str, lines: Iterable[str]) -> _Candidate:
    requirements = _plain_requirements(lines)
    return _Candidate(name, _names(requirements), SuiteTools(origin, copied=requirements))


def _hatch_environments(pyproject: Document) -> Iterator[_Candidate]:
    environments = table_at(pyproject, "tool", "hatch", "envs")
    for name in environments:
        environment = table_at(environments, name)
        lines = lines_at(environment, "dependencies") + lines_at(environment, "extra-dependencies")
        yield _to_copy(name.removeprefix("hatch-"), f"Hatch's environment {name}", lines)


def _requirement_files(root: Path) -> Iterator[_Candidate]:
    paths = {path for pattern in _REQUIREMENT_FILES for path in root.glob(pattern)}
    for path in sorted(paths):
        if path.suffix not in (".in", ".txt") or path.stem == "wheel":
            continue
        spelled = relative(path, root)
        name = re.sub(r"[-_/]?requirements[-_/]?", "", spelled.removesuffix(path.suffix))
        if path.suffix == ".txt" and is_compiled(path):
            # Its pins are for one Python, and may have no release for the others.
            if not path.with_suffix(".in").is_file():
                yield _to_copy(name, spelled, sorted(_names(text_of(path).splitlines())))
        else:
            yield _to_copy(name, spelled, text_of(path).splitlines())


def _from_tox(root: Path, pyproject: Document, extras: Collection[str]) -> SuiteTools | None:
    """What tox installs for every environment. Lines with a condition or a substitution are left out."""
    base = (
        table_at(ini_of(root / "tox.ini"), "testenv")
        or table_at(pyproject, "tool", "tox", "env_run_base")
        or table_at(toml_of(root / "tox.toml"), "env_run_base")
    )
    deps = lines_at(base, "deps")
    if any(line.startswith("-r") for line in deps):
        return None  # the file is among the other candidates
    tools = SuiteTools(
        origin="tox's settings",
        groups=_known(lines_at(base, "dependency_groups"), _groups(root)),
        extras=_known(lines_at(base, "extras"), extras),
        copied=_plain_requirements(deps),
    )
    if tools.groups or tools.extras or "pytest" in _names(tools.copied):
        return tools
    return None


def _known(lines: Iterable[str], names: Collection[str]) -> tuple[str, ...]:
    asked = {canonicalize_name(word.strip()) for line in lines if ":" not in line for word in line.split(",")}
    return tuple(name for name in names if canonicalize_name(name) in asked)


def _extras(root: Path, pyproject: Document) -> dict[str, list[str]]:
    table = (
        table_at(pyproject, "project", "optional-dependencies")
        or table_at(pyproject, "tool", "poetry", "extras")
        or table_at(ini_of(root / "setup.cfg"), "options.extras_require")
        or table_at(setup_keywords(root), "extras_require")
    )
    return {name: lines_at(table, name) for name in table if isinstance(name, str) and ":" not in name}


def _is_used(extra: str, needs: Iterable[str], imported: Collection[str]) -> bool:
    """Whether the tests import a package of the extra, going by the usual ways to name a package after its module."""
    if _FOR_MAINTAINERS.fullmatch(canonicalize_name(extra)):
        return False
    for package in _names(needs):
        bare = re.sub(r"^(python-|py)", "", package)
        modules = (package.replace("-", "_"), bare.replace("-", "_"), package.partition("-")[0])
        if any(module in imported and module != "pytest" for module in modules):
            return True
    return False


def _plain_requirements(lines: Iterable[str]) -> tuple[str, ...]:
    """The lines that name a package on an index. Options, folders and URLs would not hold in another file."""
    kept = []
    for line in lines:
        text = _TRAILER.sub("", line).strip()
        try:
            if not Requirement(text).url:
                kept.append(text)
        except InvalidRequirement:
            continue
    return tuple(kept)


def _names(lines: Iterable[str]) -> frozenset[str]:
    return frozenset(canonicalize_name(Requirement(text).name) for text in _plain_requirements(lines))
