"""What a uv.lock was made from: the members' requirements, the constraints and the overrides."""

from dataclasses import replace
from pathlib import Path

from wheelproof.formats.locks.uv_fields import InvalidLock, Table
from wheelproof.formats.locks.uv_graph import Package
from wheelproof.model.findings import Place
from wheelproof.model.origins import FolderOrigin
from wheelproof.model.overrides import Overrides
from wheelproof.model.pins import LocalPackage, Requirement, parse_requirement


def constraints_of(manifest: Table, file: str) -> tuple[Requirement, ...]:
    return tuple(replace(_requirement(entry), place=Place(file)) for entry in manifest.tables("constraints"))


def overrides_of(manifest: Table) -> Overrides:
    replacements = tuple(map(_requirement, manifest.tables("overrides")))
    return Overrides(replacements, frozenset(manifest.names("excludes")), keeps_extras=False)


def local_package(package: Package, origin: FolderOrigin, file: str) -> LocalPackage:
    """A member or a folder, with what it asked for when the lock was made."""
    try:
        metadata = package.table.table("metadata")
        requirements = list(map(_requirement, metadata.tables("requires-dist")))
        extras = {*package.edges, *metadata.names("provides-extras")} - {""}
    except ValueError as error:
        raise InvalidLock(f"{package.name}: {error}", package.line) from None
    lines = {}
    if package.line:
        lines = {requirement.name: package.line for requirement in requirements}
    return LocalPackage(
        name=package.name,
        version=package.version,
        requires=tuple(requirement.with_marker for requirement in requirements),
        extras=frozenset(extras),
        path=Path(origin.path),
        place=Place(file, package.line),
        lines=tuple(lines.items()),
    )


def _requirement(entry: Table) -> Requirement:
    """Its source is left out: the pin records that."""
    requirement = Requirement(
        name=entry.name(),
        specifier=entry.specifier("specifier"),
        extras=frozenset(entry.names("extras")),
        marker=entry.marker(),
    )
    return parse_requirement(requirement.with_marker)
