"""The checks of a wheel that need no install. Each is a function of the archive's snapshot, and a line in CHECKS."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelproof.artifacts import names
from wheelproof.artifacts.archive import Archive
from wheelproof.artifacts.guards import GuardKind
from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.outline import KNOWN_METADATA_VERSION
from wheelproof.inspection.native import native_findings
from wheelproof.inspection.payload import missing_code
from wheelproof.inspection.scripts import does_not_parse, script_faults
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.text import some
from wheelproof.system.secrets import one_line

_UNHASHED = ("RECORD", "RECORD.jws", "RECORD.p7s")


@dataclass(frozen=True)
class Subject:
    """A wheel, with the settings that its checks need."""

    modules: Modules
    max_size: int | None
    is_skipped: Callable[[str], object]  # given a module's name

    @property
    def archive(self) -> Archive:
        return self.modules.archive


def inspect(modules: Modules, max_size: int | None, is_skipped: Callable[[str], object]) -> Iterator[Finding]:
    subject = Subject(modules, max_size, is_skipped)
    for check in CHECKS:
        yield from check(subject)


def record(subject: Subject) -> Iterator[Finding]:
    archive = subject.archive
    unhashed = {f"{archive.info}/{name}" for name in _UNHASHED}
    files = [name for name in archive.members if name not in unhashed]
    listed = [name for name in archive.record if not name.endswith("/")]
    faults = {
        "does not list": [name for name in files if name not in archive.record],
        "lists the absent": [name for name in listed if name not in archive.members],
        "has the wrong hash or size for": [name for name in files if _is_misrecorded(archive, name)],
    }
    clauses = [f"{fault} {some(found)}" for fault, found in faults.items() if found]
    if clauses:
        yield Rule.RECORD_MISMATCH.at(archive.wheel, f"the RECORD of {archive.path.name} {'; and '.join(clauses)}")


def _is_misrecorded(archive: Archive, name: str) -> bool:
    entry = archive.record.get(name)
    if entry is None:
        return False
    digest = archive.longer_digests.get(name) or archive.digests[name]
    if entry.digest.rstrip("=") != digest:
        return True
    return entry.size not in ("", str(archive.members[name]))


def metadata(subject: Subject) -> Iterator[Finding]:
    """Faults that installers overlook and indexes refuse. The worse ones stop the wheel from being read at all."""
    archive = subject.archive
    name = archive.path.name
    if not KNOWN_METADATA_VERSION.fullmatch(archive.metadata_version):
        stated = one_line(archive.metadata_version, 40) or "none"
        yield Rule.METADATA_INVALID.at(archive.wheel, f"{name} has no known Metadata-Version (it says {stated})")
    requires_python = archive.wheel.requires_python or ""
    try:
        SpecifierSet(requires_python)
    except InvalidSpecifier:
        message = f"{name} has the invalid Requires-Python {one_line(requires_python, 80)}, which pip ignores"
        yield Rule.METADATA_INVALID.at(archive.wheel, message)


def payload(subject: Subject) -> Iterator[Finding]:
    return missing_code(subject.modules)


def scripts(subject: Subject) -> Iterator[Finding]:
    return script_faults(subject.archive, subject.is_skipped)


def strays(subject: Subject) -> Iterator[Finding]:
    wheel = subject.archive.wheel
    installed = subject.archive.installed
    folders = {path.partition("/")[0] for path in installed if "/" in path}
    tops = {name for name in subject.modules.all if "." not in name}
    tops |= folders & names.STRAY_FOLDERS
    if "__init__.py" in installed:
        tops.add("__init__")
    for top in sorted(filter(subject.modules.is_stray, tops)):
        message = f"{wheel.name} installs {top} at the top level of site-packages"
        yield Rule.STRAY_TOP_LEVEL.at(wheel, message, module=top)


def shadows(subject: Subject) -> Iterator[Finding]:
    modules = subject.modules
    wheel = subject.archive.wheel
    for name, path in modules.shadowed:
        message = f"{name} is both {path} and a package, and only the package is ever imported"
        yield Rule.MODULE_SHADOWED.at(Place(path), message, package=wheel.name, module=name)
    for name in modules.roots:
        if name not in names.STABLE_STDLIB or modules.is_stray(name):
            continue
        # A backport is named after what it stands in for, and means to give way.
        if not names.could_supply(wheel.name, name):
            message = f"{name} can never be imported, because the standard library has a module of that name"
            yield Rule.MODULE_SHADOWED.at(wheel, message, module=name)


def unskipped_syntax(subject: Subject) -> Iterator[Finding]:
    for finding in syntax(subject.modules):
        if not subject.is_skipped(finding.module or ""):
            yield finding


def syntax(modules: Modules) -> Iterator[Finding]:
    """Modules that the oldest allowed Python would import, and cannot parse."""
    archive = modules.archive
    for name, module in sorted(modules.all.items()):
        problem = modules.source(name).syntax_error
        if not problem or name in modules.only_under(frozenset([GuardKind.VERSION])):
            continue
        if not modules.is_product(name):
            continue
        message = f"{module.path} {does_not_parse(archive, problem)}"
        place = Place(module.path or "", problem.line)
        yield Rule.SYNTAX_ERROR.at(place, message, package=archive.wheel.name, module=name)


def native_code(subject: Subject) -> Iterator[Finding]:
    yield from native_findings(subject.archive)


def size(subject: Subject) -> Iterator[Finding]:
    archive = subject.archive
    budget = subject.max_size
    if budget is None:
        return
    actual = archive.path.stat().st_size
    if actual > budget:
        largest = sorted(archive.members, key=lambda name: -archive.members[name])[:3]
        excess = f"{archive.path.name} is {actual:,} bytes, over the budget of {budget:,}"
        yield Rule.TOO_LARGE.at(archive.wheel, f"{excess}; its largest files: {some(largest)}")


CHECKS: tuple[Callable[[Subject], Iterator[Finding]], ...] = (
    record,
    metadata,
    payload,
    strays,
    shadows,
    unskipped_syntax,
    scripts,
    native_code,
    size,
)
