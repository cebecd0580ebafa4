"""Reading uv.lock."""

from __future__ import annotations

import re
import tomllib
from dataclasses import replace
from pathlib import Path

from wheelproof.formats.lines import credentials_in
from wheelproof.formats.locks.uv_graph import Choice, UvGraph, UvPackage, UvUse, marker_in, uv_choices
from wheelproof.formats.requirements import Reader
from wheelproof.formats.toml import Table, inside, line_of, packages_of
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import LocalPackage, Lock, LockTool
from wheelproof.model.markers import marker_of, parse_condition
from wheelproof.model.origins import FolderOrigin, IndexOrigin
from wheelproof.model.pins import Overrides, PackageOverrides, Pin, Requirement, Via, parse_requirement
from wheelproof.system.files import decode_text, shown
from wheelproof.system.secrets import one_line

UV = LockTool("uv", relock="uv lock", upgrade="uv lock --upgrade-package NAME")
_VERSION = 1  # a later `revision` of it only adds fields
_OPENING = re.compile(rb"version = \d+\s+(revision = \d+\s+)?requires-python = ")


def matches(path: Path, data: bytes) -> bool:
    """A script's lock is named after the script, and a copy may have any name."""
    name = path.name.lower()
    return name == "uv.lock" or name.endswith(".py.lock") or bool(_OPENING.match(data))


def read(path: Path, data: bytes, reader: Reader) -> Lock:
    """Read the lock. Each pin has its index as the lock spells it, until `with_default_index`."""
    file = shown(path)
    try:
        text = decode_text(data)
        document = Table(tomllib.loads(text))
        version = document.number("version")
        if version is None:
            raise ValueError("version is missing")
        if version > _VERSION:
            return Lock(file, problems=(_too_new(file, version),), tool=UV)
        if version < _VERSION:
            raise ValueError(f"there is no version {version} of the format")
        graph = UvGraph(packages_of(document, text), document.table("manifest"), path.parent)
        lock = _lock(document, graph, file)
    except (ValueError, RecursionError) as error:
        return Lock(file, problems=(_invalid(file, error),), tool=UV)
    return replace(lock, problems=tuple(credentials_in(text, file)))


def with_default_index(lock: Lock, default_url: str) -> Lock:
    """Leave the pins of pip's built-in index to the configured one. uv names that index even if nobody chose it."""
    pins = []
    for pin in lock.pins:
        if isinstance(pin.origin, IndexOrigin) and (pin.origin.url or "").rstrip("/") == default_url.rstrip("/"):
            pins.append(replace(pin, origin=replace(pin.origin, url=None)))
        else:
            pins.append(pin)
    alternatives = tuple(with_default_index(other, default_url) for other in lock.alternatives)
    return replace(lock, pins=tuple(pins), alternatives=alternatives)


def _too_new(file: str, version: int) -> Finding:
    message = f"{file} is in version {version} of uv's format, and this wheelproof reads only version {_VERSION}"
    return Rule.LOCK_INVALID.at(Place(file), message, "upgrade wheelproof")


def _invalid(file: str, error: Exception) -> Finding:
    message = f"{file} is not a valid uv.lock: {one_line(str(error))}"
    hint = f"restore the file, or remove it and run `{UV.relock}`"
    return Rule.LOCK_INVALID.at(Place(file, line_of(error)), message, hint)


def _lock(document: Table, graph: UvGraph, file: str) -> Lock:
    manifest = document.table("manifest")
    document.required("requires-python")
    common = Lock(
        path=file,
        constraints=constraints_of(manifest, file),
        requires_python=str(document.specifier("requires-python")) or None,
        environments=_environments(document),
        overrides=overrides_of(manifest),
        tool=UV,
    )
    default, *others = [_chosen(common, choice, graph) for choice in uv_choices(graph, document)]
    return replace(default, alternatives=tuple(others))


def _environments(document: Table) -> tuple[str, ...]:
    """The markers that the lock is limited to. Empty if it is for everywhere."""
    markers = [marker_of(parse_condition(marker, {})) for marker in document.texts("supported-markers")]
    if None in markers:
        return ()
    return tuple(filter(None, markers))


def _chosen(common: Lock, choice: Choice, graph: UvGraph) -> Lock:
    """The lock as it is for one choice. Its `extras` and `groups` are those that the choice includes."""
    pins = []
    members = []
    for package in graph.packages:
        if package not in choice.uses:
            continue
        if isinstance(package.origin, FolderOrigin):
            members.append(local_package(package, package.origin, common.path))
        else:
            pins.append(_pin(package, choice.uses[package], common.path))
    groups = {root.group for root in choice.roots if root.group}
    return replace(
        common,
        pins=tuple(pins),
        members=tuple(members),
        extras=tuple(sorted({root.extra for root in choice.roots if root.extra})),
        groups=tuple(sorted(groups)),
        default_groups=tuple(sorted({root.group for root in choice.roots if root.group and root.is_default})),
    )


def _pin(package: UvPackage, use: UvUse, file: str) -> Pin:
    # A pin's extras hold wherever the pin does, so one that is asked for only in some places is left out.
    extras = [extra for extra, where in use.extras.items() if use.where.implies(where)]
    return Pin(
        name=package.name,
        version=package.version,
        hashes=package.hashes,
        marker=marker_of(use.where),
        extras=frozenset(extras),
        origin=package.origin,
        via=tuple(map(Via, sorted(use.parents))),
        place=Place(file, package.table.line),
        groups=frozenset(use.labels),
        default_marker=marker_of(use.by_default),
    )


def constraints_of(manifest: Table, file: str) -> tuple[Requirement, ...]:
    return tuple(replace(_requirement(entry), place=Place(file)) for entry in manifest.tables("constraints"))


def overrides_of(manifest: Table) -> Overrides:
    """An override or an exclusion is general, or is a table that names the package whose requirements it changes."""
    replacements = []
    by_package = []
    for entry in manifest.tables("overrides"):
        if "package" in entry:
            own = tuple(map(_requirement, entry.tables("dependencies")))
            by_package.append(replace(_scope(entry.table("package")), replacements=own))
        else:
            replacements.append(_requirement(entry))
    names = []
    for item in manifest.array("excludes"):
        if isinstance(item, dict):
            entry = Table(item)
            excluded = frozenset(entry.valid_names("dependencies"))
            by_package.append(replace(_scope(entry.table("package")), excluded=excluded))
        else:
            names.append(item)
    by_package.sort(key=lambda own: own.version is not None)  # one for an exact version has the last word
    return Overrides(
        replacements=tuple(replacements),
        excluded=frozenset(Table({"excludes": names}).valid_names("excludes")),
        keeps_extras=False,
        by_package=(*by_package, *_stated_metadata(manifest)),
    )


def _scope(package: Table) -> PackageOverrides:
    return PackageOverrides(package.name(), package.version())


def _stated_metadata(manifest: Table) -> list[PackageOverrides]:
    """uv's `dependency-metadata`, which it takes in place of a package's own."""
    stated = []
    for entry in manifest.tables("dependency-metadata"):
        requirements = tuple(map(parse_requirement, entry.texts("requires-dist")))
        pythons = entry.text("requires-python") or None
        stated.append(replace(_scope(entry), replacements=requirements, is_complete=True, requires_python=pythons))
    return stated


def local_package(package: UvPackage, origin: FolderOrigin, file: str) -> LocalPackage:
    """A member or a folder, with what it asked for when the lock was made."""
    with inside(package.table):
        metadata = package.table.table("metadata")
        requirements = list(map(_requirement, metadata.tables("requires-dist")))
        extras = {*package.edges, *metadata.valid_names("provides-extras")} - {""}
    line = package.table.line
    lines = {}
    if line:
        lines = {requirement.name: line for requirement in requirements}
    return LocalPackage(
        name=package.name,
        version=package.version,
        requires=tuple(requirement.with_marker for requirement in requirements),
        extras=frozenset(extras),
        path=Path(origin.path),
        place=Place(file, line),
        lines=tuple(lines.items()),
    )


def _requirement(entry: Table) -> Requirement:
    """Its source is left out: the pin records that."""
    requirement = Requirement(
        name=entry.name(),
        specifier=entry.specifier("specifier"),
        extras=frozenset(entry.valid_names("extras")),
        marker=marker_in(entry),
    )
    return parse_requirement(requirement.with_marker)
