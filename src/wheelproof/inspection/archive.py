"""The checks of a wheel that need no install. Each is a function of the archive's snapshot."""

import re
from collections.abc import Callable, Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelproof.artifacts import names
from wheelproof.artifacts.archive import Archive
from wheelproof.artifacts.binaries import mismatches
from wheelproof.artifacts.modules import Modules, is_private, lineage
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.text import some
from wheelproof.system.excerpts import one_line


def inspect(modules: Modules, max_size: int | None, is_skipped: Callable[[str], object]) -> Iterator[Finding]:
    archive = modules.archive
    yield from record(archive)
    yield from metadata(archive)
    yield from payload(archive)
    yield from strays(modules)
    yield from shadows(modules)
    yield from (finding for finding in syntax(modules) if not is_skipped(finding.module or ""))
    for problem in mismatches(archive.wheel.tags or "", archive.tags, archive.binaries, archive.installed):
        yield Rule.TAG_MISMATCH.at(archive.wheel, f"{archive.path.name} {problem}")
    if max_size is not None and (size := archive.path.stat().st_size) > max_size:
        largest = some(sorted(archive.members, key=lambda name: -archive.members[name])[:3])
        message = (
            f"{archive.path.name} is {size:,} bytes, over the budget of {max_size:,}; its largest files: {largest}"
        )
        yield Rule.TOO_LARGE.at(archive.wheel, message)


def record(archive: Archive) -> Iterator[Finding]:
    unhashed = {f"{archive.info}/{name}" for name in ("RECORD", "RECORD.jws", "RECORD.p7s")}
    files = [name for name in archive.members if name not in unhashed]
    listed = [(name, *archive.record[name]) for name in files if name in archive.record]
    faults = {
        "does not list": [name for name in files if name not in archive.record],
        "lists the absent": [name for name in archive.record if name not in archive.members and name[-1:] != "/"],
        "has the wrong hash or size for": [
            name
            for name, digest, size in listed
            if digest.rstrip("=") != archive.digests[name] or size not in ("", str(archive.members[name]))
        ],
    }
    if said := [f"{fault} {some(found)}" for fault, found in faults.items() if found]:
        yield Rule.RECORD_MISMATCH.at(archive.wheel, f"the RECORD of {archive.path.name} {'; and '.join(said)}")


def metadata(archive: Archive) -> Iterator[Finding]:
    """Faults that installers overlook and indexes refuse. The worse ones stop the wheel from being read at all."""
    wheel, name = archive.wheel, archive.path.name
    if not re.fullmatch(r"1\.[012]|2\.\d+", archive.metadata_version):
        stated = one_line(archive.metadata_version, 40) or "none"
        yield Rule.METADATA_INVALID.at(wheel, f"{name} has no known Metadata-Version (it says {stated})")
    try:
        SpecifierSet(wheel.requires_python or "")
    except InvalidSpecifier:
        message = (
            f"{name} has the invalid Requires-Python {one_line(wheel.requires_python or '', 80)}, which pip ignores"
        )
        yield Rule.METADATA_INVALID.at(wheel, message)


def payload(archive: Archive) -> Iterator[Finding]:
    if not archive.wheel.requires and all(name.startswith(f"{archive.info}/") for name in archive.members):
        yield Rule.WHEEL_EMPTY.at(archive.wheel, f"{archive.path.name} has no files to install and no dependencies")


def strays(modules: Modules) -> Iterator[Finding]:
    archive = modules.archive
    folders = {path.partition("/")[0] for path in archive.installed if "/" in path} & names.STRAY_FOLDERS
    code = {name for name in modules.all if "." not in name} | (
        {"__init__"} if "__init__.py" in archive.installed else set()
    )
    for top in sorted(filter(modules.is_stray, folders | code)):
        message = f"{archive.wheel.name} installs {top} at the top level of site-packages"
        yield Rule.STRAY_TOP_LEVEL.at(archive.wheel, message, module=top)


def shadows(modules: Modules) -> Iterator[Finding]:
    wheel = modules.archive.wheel
    for name, path in modules.shadowed:
        message = f"{name} is both {path} and a package, and only the package is ever imported"
        yield Rule.MODULE_SHADOWED.at(Place(path), message, package=wheel.name, module=name)
    for name in modules.roots:
        # A backport is named after what it stands in for, and means to give way.
        if name in names.STABLE_STDLIB and not modules.is_stray(name) and not names.could_supply(wheel.name, name):
            message = f"{name} can never be imported, because the standard library has a module of that name"
            yield Rule.MODULE_SHADOWED.at(wheel, message, module=name)


def syntax(modules: Modules) -> Iterator[Finding]:
    archive = modules.archive
    for name, module in sorted(modules.all.items()):
        if not (error := modules.source(name).syntax_error) or name in modules.only_under(frozenset(["version"])):
            continue
        if any(modules.why_not_imported(part) for part in lineage(name.removesuffix(".__main__"))):
            continue
        message = (
            f"{module.path} does not parse on Python 3.{archive.oldest_minor}, which Requires-Python "
            f"{archive.wheel.requires_python} allows: {one_line(error[1], 200)}"
        )
        yield Rule.SYNTAX_ERROR.at(Place(module.path or "", error[0]), message, package=archive.wheel.name, module=name)


def removals(old: Modules, new: Modules) -> Iterator[Finding]:
    """What users of the earlier release could rely on, and this one lacks."""
    before, wheel = old.archive.wheel, new.archive.wheel
    release = f"{before.name} {before.version}"
    for name in sorted(old.all):
        parent = name.rpartition(".")[0]
        is_hidden = old.why_not_imported(name.removesuffix(".__main__")) or names.VENDOR_FOLDERS.search(name)
        if not (is_private(name) or is_hidden) and name not in new.all and (not parent or parent in new.all):
            yield Rule.MODULE_REMOVED.at(wheel, f"{name} was in {release}, and is gone", module=name)
    present = {point[:2] for point in new.archive.entry_points}
    for point in old.archive.entry_points:
        if point[:2] not in present:
            yield Rule.MODULE_REMOVED.at(wheel, f"{point} was in {release}, and is gone")
    for extra in sorted(before.extras - wheel.extras):
        yield Rule.MODULE_REMOVED.at(wheel, f"the extra {extra} was in {release}, and is gone")
