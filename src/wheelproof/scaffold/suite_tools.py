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
from wheelproof.project.layout import is_compiled, requirement_files
from wheelproof.project.suite import DEVELOPMENT, TEST_NAMES
from wheelproof.system.files import absolute, relative
from wheelproof.system.secrets import redact, secrets_in

_TEST_NAME = re.compile(r"(?<![a-z])test(s|ing)?(?![a-z])")
_FOR_MAINTAINERS = re.compile(r"all|full|dev.*|docs?|lint.*|typing|test.*|bench.*")
_INCLUDE = re.compile(r"(?P<kind>-[rc]|--requirement|--constraint)[ =]*(?P<path>[^\s{$]+)")
_FOLDER = re.compile(r"(?P<flag>-e\s*|--editable[ =]+)?(?P<path>\.[^\s;\[]*)(?P<rest>.*)")
_TRAILER = re.compile(r"(^|\s)(#|--hash|\\$).*")


@dataclass(frozen=True)
class SuiteTools:
    origin: str = ""  # such as "the dependency group tests"
    groups: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    copied: tuple[str, ...] = ()  # requirements from a place that no setting can name
    file: Path | None = None  # that has just those, and so can be included instead
    left_out: tuple[str, ...] = ()  # lines that a copy lacks


@dataclass(frozen=True)
class _Candidate:
    name: str
    packages: frozenset[str]
    tools: SuiteTools

    @property
    def has_pytest(self) -> bool:
        return any(name.partition("-")[0] == "pytest" for name in self.packages)


def find_tools(root: Path, imported: Collection[str]) -> SuiteTools:
    """What the tests need, with each of the project's extras that they import a package of. Folders are from `root`."""
    pyproject = pyproject_of(root)
    extras = _extras(root, pyproject)
    tools = _from_tox(root, pyproject, extras) or _best(_candidates(root, pyproject, extras), imported)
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
    return _to_copy("", "", lines, root).tools.copied


def lists_pytest(lines: Iterable[str]) -> bool:
    return _Candidate("", _names(lines), SuiteTools()).has_pytest


def plain_requirements(lines: Iterable[str]) -> list[str]:
    """The lines that name a package on an index."""
    return [line for line in lines if (parsed := _parsed(line)) and not parsed.url]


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


def _best(candidates: Iterable[_Candidate], imported: Collection[str]) -> SuiteTools:
    """The list that is named for tests, or else the shortest that has pytest, since `dev` has linters too.

    With no pytest anywhere, `dev` is taken if the tests import from it.
    """
    listed = [candidate for candidate in candidates if candidate.packages]
    with_pytest = [candidate for candidate in listed if candidate.has_pytest]
    exact = [candidate for candidate in listed if candidate.name in TEST_NAMES]
    named = [candidate for candidate in with_pytest if _TEST_NAME.search(candidate.name)]
    shortest = sorted(with_pytest, key=lambda candidate: len(candidate.packages))
    used = [each for each in listed if each.name == DEVELOPMENT and _is_imported(each.packages, imported)]
    return next((candidate.tools for candidate in (*exact, *named, *shortest, *used)), SuiteTools())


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
    yield from _hatch_environments(root, pyproject)
    yield from _requirement_files(root)


def _to_copy(name: str, origin: str, lines: Iterable[str], root: Path, file: Path | None = None) -> _Candidate:
    copied: list[str] = []
    left_out: list[str] = []
    for line in _flattened(lines, file.parent if file else root, {file}):
        is_tree = _FOLDER.fullmatch(line) or line.removeprefix("-e").strip().startswith("git+")
        is_kept = (is_tree or _parsed(line)) and "{" not in line.replace("${", "") and not secrets_in(line)
        (copied if is_kept else left_out).append(redact(line))
    return _Candidate(
        name, _names(copied), SuiteTools(origin, copied=tuple(copied), file=file, left_out=tuple(left_out))
    )


def _flattened(lines: Iterable[str], folder: Path, seen: set[Path | None]) -> Iterator[str]:
    """The lines that say something, with those of each file that they include."""
    for line in filter(None, (_TRAILER.sub("", line).strip() for line in lines)):
        include = _INCLUDE.fullmatch(line)
        path = absolute(include["path"], folder) if include and include["kind"] in ("-r", "--requirement") else None
        if not path or not path.is_file():
            yield line
        elif path not in seen:
            seen.add(path)
            yield from _flattened(_unpinned_if_compiled(path), path.parent, seen)


def _unpinned_if_compiled(path: Path) -> list[str]:
    """A lock's pins are for one Python, and may have no release for the others. A first lock still starts from them."""
    lines = text_of(path).splitlines()
    return [re.sub(r"^([\w.\[\],-]+)==[^\s;]+", r"\1", line) for line in lines] if is_compiled(path) else lines


def included_by(path: Path) -> dict[Path, bool]:
    """The files that a requirements file names, each with whether it only constrains."""
    includes = (_INCLUDE.fullmatch(_TRAILER.sub("", line).strip()) for line in text_of(path).splitlines())
    return {absolute(each["path"], path.parent): each["kind"] in ("-c", "--constraint") for each in includes if each}


def rebased(line: str, folder: Path, root: Path) -> str:
    """A line of the project in `folder`, as the one in `root` must spell it."""
    match = _FOLDER.fullmatch(line)
    if not match:
        return line
    path = relative(absolute(match["path"], folder), root)
    return f"{match['flag'] or ''}{path if path.startswith('.') else f'./{path}'}{match['rest']}"


def _hatch_environments(root: Path, pyproject: Document) -> Iterator[_Candidate]:
    environments = table_at(pyproject, "tool", "hatch", "envs")
    for name in environments:
        environment = table_at(environments, name)
        lines = lines_at(environment, "dependencies") + lines_at(environment, "extra-dependencies")
        yield _to_copy(name.removeprefix("hatch-"), f"Hatch's environment {name}", lines, root)


def _requirement_files(root: Path) -> Iterator[_Candidate]:
    for path in requirement_files(root):
        is_lock = path.suffix == ".txt" and is_compiled(path)
        if path.stem == "wheel" or (path.suffix == ".txt" and path.with_suffix(".in").is_file()):
            continue
        spelled = relative(path, root)
        name = re.sub(r"[-_/]?requirements[-_/]?", "", spelled.removesuffix(path.suffix))
        yield _to_copy(name, spelled, _unpinned_if_compiled(path), root, None if is_lock else path)


def _from_tox(root: Path, pyproject: Document, extras: Collection[str]) -> SuiteTools | None:
    """What tox installs for every environment. If that is one file, the file's input stands for it."""
    base = (
        table_at(ini_of(root / "tox.ini"), "testenv")
        or table_at(pyproject, "tool", "tox", "env_run_base")
        or table_at(toml_of(root / "tox.toml"), "env_run_base")
    )
    deps = [re.sub(r"\{(toxinidir|tox_root)\}", ".", line) for line in lines_at(base, "deps")]
    if len(deps) == 1 and (include := _INCLUDE.fullmatch(deps[0])):
        listed = absolute(include["path"], root)
        found = (
            each.tools
            for each in _requirement_files(root)
            if each.tools.origin.rpartition(".")[0] == relative(listed.with_suffix(""), root)
        )
        copy = next(found, None) or _to_copy("", "tox's settings", deps, root).tools
    else:
        copy = _to_copy("", "tox's settings", deps, root).tools
    tools = replace(
        copy,
        groups=_known(lines_at(base, "dependency_groups"), _groups(root)),
        extras=_known(lines_at(base, "extras"), extras),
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
    return not _FOR_MAINTAINERS.fullmatch(canonicalize_name(extra)) and _is_imported(_names(needs), imported)


def _is_imported(packages: Iterable[str], imported: Collection[str]) -> bool:
    """Whether the tests import one, going by the usual ways to name a package after its module."""
    for package in packages:
        bare = re.sub(r"^(python-|py)", "", package)
        modules = (package.replace("-", "_"), bare.replace("-", "_"), package.partition("-")[0])
        if any(module in imported and module != "pytest" for module in modules):
            return True
    return False


def _parsed(line: str) -> Requirement | None:
    try:
        return Requirement(_TRAILER.sub("", line).strip())
    except InvalidRequirement:
        return None


def _names(lines: Iterable[str]) -> frozenset[str]:
    return frozenset(canonicalize_name(each.name) for each in map(_parsed, lines) if each)
