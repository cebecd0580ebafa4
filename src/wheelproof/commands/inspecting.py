"""The `inspect` and `compare` steps: what can be said of a wheel without installing it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelproof.artifacts.archive import open_archive
from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.published import previous_wheel
from wheelproof.artifacts.source_tree import open_source_tree
from wheelproof.commands.session import Session
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.inspection.archive import inspect
from wheelproof.inspection.auditwheel import audit_tags
from wheelproof.inspection.contents.gaps import find_gaps
from wheelproof.inspection.contents.references import from_tree
from wheelproof.inspection.contents.reporting import report_gaps
from wheelproof.inspection.payload import left_in_checkout
from wheelproof.inspection.removals import removals
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import StepKind
from wheelproof.model.text import counted


def inspect_wheel(session: Session, wheel: LocalPackage) -> Modules | None:
    """Read and check the archive. Returns None if the wheel must not be installed."""
    assert wheel.path
    settings = session.settings
    modules = None
    with session.step(StepKind.INSPECT, wheel.path.name) as step:
        modules = _scanned(session, wheel)
        step.add(inspect(modules, settings.max_size, settings.why_skipped))
        step.add(left_in_checkout(modules, session.project.folder_of(wheel.name)))
        step.reason = counted(len(modules.archive.members), "file")
        if settings.auditwheel:
            step.add(audit_tags(session.runner, modules.archive))
    if modules and settings.against:
        _compare(session, modules, settings.against)
    return modules


def compare_with_source(session: Session, built: Sequence[Modules]) -> None:
    """Report the project's files that the wheels built from it lack, unless an earlier step has named them."""
    collector = session.collector
    for modules in built:
        with session.step(StepKind.COMPARE, modules.archive.path.name) as step:
            folder = session.project.folder_of(modules.archive.wheel.name)
            tree = from_tree(modules, open_source_tree(folder, session.runner))
            findings = report_gaps(modules, find_gaps(modules, [tree]), collector.findings)
            step.reason = f"with {tree.label}"
            step.add(findings.new)
            graver = [finding for finding in findings.known if finding not in collector.findings]
            for finding in graver:
                _withdraw_warning(session, finding)
            step.add(graver)


def _withdraw_warning(session: Session, error: Finding) -> None:
    """Remove an earlier step's warning of what is now known to be an error."""
    collector = session.collector
    warning = replace(error, severity="warning").on()
    collector.findings = [finding for finding in collector.findings if finding.on() != warning]


def _scanned(session: Session, wheel: LocalPackage) -> Modules:
    try:
        return Modules(open_archive(wheel, session.runner, session.jobs))
    except Defect as defect:
        file = wheel.place and wheel.place.file  # a built wheel goes by its name, not by its temporary path
        raise defect.in_file(file) from None


def _compare(session: Session, modules: Modules, against: str) -> None:
    wheel = modules.archive.wheel
    with session.step(StepKind.COMPARE, modules.archive.path.name) as step:
        earlier = _earlier_release(session, wheel, against)
        if earlier and earlier.archive.wheel.name == wheel.name:
            step.add(removals(earlier, modules))
            step.reason = f"with {earlier.archive.path.name}"
        else:
            step.skip(f"there is no earlier wheel of {wheel.name}")


def _earlier_release(session: Session, wheel: LocalPackage, against: str) -> Modules | None:
    """The wheel that the `against` setting names, listed and not scanned."""
    path: Path | None = Path(against)
    if against == "latest":
        path = previous_wheel(session.indexes.pool(), wheel)
    if not path:
        return None
    try:
        return Modules(open_archive(read_wheel(path), scan=False))
    except Defect as defect:
        raise Unavailable(f"the earlier release cannot be read: {defect}") from None
