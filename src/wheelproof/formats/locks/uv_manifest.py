"""What a uv.lock was made from: the members' requirements, the constraints and the overrides."""

from dataclasses import replace
from pathlib import Path

from wheelproof.formats.locks.toml_fields import Table
from wheelproof.formats.locks.toml_locks import inside
from wheelproof.formats.locks.uv_graph import Package, marker_in
from wheelproof.model.findings import Place
from wheelproof.model.inputs import LocalPackage
from wheelproof.model.origins import FolderOrigin
from wheelproof.model.overrides import Overrides, PackageOverrides
from wheelproof.model.pins import Requirement, parse_requirement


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


def local_package(package: Package, origin: FolderOrigin, file: str) -> LocalPackage:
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
