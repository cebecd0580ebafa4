"""What a pdm.lock leaves to the pyproject.toml beside it: indexes, overrides and the project's own dependencies."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from wheelproof.formats.filenames import parse_version
from wheelproof.formats.lines import expand
from wheelproof.formats.locks.entries import MAIN, Project, parse_dependencies, standard_groups
from wheelproof.formats.locks.extra_markers import condition_of
from wheelproof.formats.locks.toml_fields import Table
from wheelproof.model.locks import Option
from wheelproof.model.overrides import Overrides
from wheelproof.model.pins import Requirement, parse_requirement

DEFAULT_GROUP = "default"


@dataclass(frozen=True)
class Source:
    option: Option
    included: tuple[str, ...]  # patterns for the packages that come from here alone

    def includes(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.included)


def read_sources(pyproject: Table) -> list[Source]:
    sources = []
    for table in _settings(pyproject).tables("source"):
        if url := table.text("url"):  # otherwise it is in the user's own configuration
            option = Option(_option_name(table), value=expand(url), written=url)
            sources.append(Source(option, tuple(table.names("include_packages"))))
    return sources


def index_of(name: str, sources: list[Source]) -> str | None:
    """The index that a package is tied to, if there is just one."""
    tied = [source for source in sources if source.includes(name)]
    if len(tied) == 1 and tied[0].option.name != "--find-links":
        return tied[0].option.value
    return None


def read_overrides(pyproject: Table) -> Overrides:
    resolution = _settings(pyproject).table("resolution")
    table = resolution.table("overrides")
    replacements = tuple(_override(name, table.text(name)) for name in table)
    return Overrides(replacements, frozenset(resolution.names("excludes")))


def extra_names(pyproject: Table) -> set[str]:
    return set(map(canonicalize_name, pyproject.table("project").table("optional-dependencies")))


def read_project(pyproject: Table, locked: Collection[str]) -> Project:
    """What the project asks for in the locked groups. PDM counts an extra as a group."""
    if "project" not in pyproject:
        return Project()
    groups = standard_groups(pyproject)
    development = _settings(pyproject).table("dev-dependencies")
    for group in development:
        groups.setdefault(canonicalize_name(group), []).extend(parse_dependencies(development.texts(group)))
    standard = pyproject.table("project")
    project = Project(standard.text("name"), standard.text("version"), groups, installs_extras=True)
    if not locked:
        return project
    kept = {group: roots for group, roots in groups.items() if group in locked}
    kept[MAIN] = [dependency for dependency in groups[MAIN] if _is_locked(dependency.marker, locked)]
    return replace(project, groups=kept)


def _is_locked(marker: str, locked: Collection[str]) -> bool:
    if condition_of(marker):
        return DEFAULT_GROUP in locked
    return bool(condition_of(marker, frozenset(locked)))


def _settings(pyproject: Table) -> Table:
    return pyproject.table("tool").table("pdm")


def _option_name(source: Table) -> str:
    if source.text("type") == "find_links":
        return "--find-links"
    if source.text("name") == "pypi":
        return "--index-url"
    return "--extra-index-url"


def _override(name: str, value: str) -> Requirement:
    """The value is a version, a range or a URL."""
    if parse_version(value):
        return parse_requirement(f"{name}=={value}")
    if "://" in value:
        return parse_requirement(f"{name} @ {value}")
    return parse_requirement(name + value.removeprefix("*"))
