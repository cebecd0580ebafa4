"""The `inspect` and `compare` steps: what can be said of a wheel without installing it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from wheelproof.artifacts.archive import open_archive
from wheelproof.artifacts.modules import Modules
from wheelproof.commands.session import Session
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.inspection.archive import inspect, removals
from wheelproof.inspection.auditwheel import audit_tags
from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.findings import covers_module
from wheelproof.model.pins import LocalPackage
from wheelproof.model.targets import expand_tags
from wheelproof.model.text import counted
from wheelproof.project.settings import Settings
from wheelproof.system.files import file_digest


def why_skipped(settings: Settings, module: str) -> str | None:
    return next((reason for pattern, reason in settings.skip if covers_module(pattern, module)), None)


def inspect_wheel(session: Session, wheel: LocalPackage) -> Modules | None:
    """None if the wheel must not be installed."""
    assert wheel.path
    settings, modules = session.settings, None
    with session.step("inspect", wheel.path.name) as step:
        try:
            modules = Modules(open_archive(wheel, session.runner, session.jobs))
        except Defect as defect:
            raise Defect(*(replace(f, file=wheel.place and wheel.place.file) for f in defect.findings)) from None
        step.add(inspect(modules, settings.max_size, partial(why_skipped, settings)))
        step.reason = counted(len(modules.archive.members), "file")
        if settings.auditwheel:
            step.add(audit_tags(session.runner, modules.archive))
    if modules and settings.against:
        _compare(session, modules, settings.against)
    return modules


def _compare(session: Session, modules: Modules, against: str) -> None:
    wheel = modules.archive.wheel
    with session.step("compare", modules.archive.path.name) as step:
        path = _previous_release(session, modules) if against == "latest" else Path(against)
        try:
            earlier = Modules(open_archive(read_wheel(path), scan=False)) if path else None
        except Defect as defect:
            raise Unavailable(f"the earlier release cannot be read: {defect}") from None
        if earlier and earlier.archive.wheel.name == wheel.name:
            step.add(removals(earlier, modules))
            step.reason = f"with {earlier.archive.path.name}"
        else:
            step.skip(f"there is no earlier wheel of {wheel.name}")


def _previous_release(session: Session, modules: Modules) -> Path | None:
    """The newest published wheel that is not after this one, and is not this very file."""
    wheel, own = modules.archive.wheel, file_digest(modules.archive.path)
    project, tags = session.indexes.pool().project(wheel.name), expand_tags(wheel.tags or "")
    systems = {tag.platform[:3] for tag in tags}
    for version in sorted(project.versions, key=lambda version: version.is_prerelease):  # stable: newest first
        files = [file for file in project.files(version) if file.is_wheel and file.yanked is None]
        if files and wheel.version and version <= wheel.version and all(file.sha256 != own for file in files):

            def likeness(kind: str) -> tuple[bool, bool]:
                return bool(expand_tags(kind) & tags), any(tag.platform[:3] in systems for tag in expand_tags(kind))

            return session.indexes.store.path(max(files, key=lambda file: likeness(file.kind)))
    return None
