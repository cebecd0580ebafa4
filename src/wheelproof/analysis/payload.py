"""Whether a wheel has code to install, and if it has no modules, what it is for."""

import re
from collections.abc import Iterator

from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.archive import Archive
from wheelproof.dist.paths import site_path
from wheelproof.dist.startup import PthLine, editable_lines, pth_lines, script_members
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.text import some
from wheelproof.system.secrets import one_line

_PAPERWORK = re.compile(r"(?i)(licen[cs]e|copying|notice|readme|authors|change(s|log))[^/]*")


def purpose(archive: Archive) -> str | None:
    """Say what a wheel with no modules installs in their place. None if nothing shows that it is meant to have none."""
    files = _files(archive)
    if any(path.endswith(".pyi") and path.partition("/")[0].endswith("-stubs") for path in archive.installed):
        return "type stubs"
    if _typed_markers(archive):
        return None
    if script_members(archive):
        return "programs"
    if archive.binaries:
        return "native code"
    if any(pth_lines(archive)):
        return "start-up hooks"
    if any(site_path(member) is None for member in files):
        return "files outside site-packages"
    if archive.package.requires and not files:
        return "its dependencies"
    return None


def missing_code(wheel: Wheel) -> Iterator[Finding]:
    archive = wheel.archive
    if editable := editable_lines(archive):
        yield _editable(archive, editable[0])
    elif not wheel.modules and not purpose(archive):
        yield _without_code(archive)


def _editable(archive: Archive, line: PthLine) -> Finding:
    return Rule.WHEEL_EMPTY.at(
        line.place,
        f"{archive.path.name} is an editable wheel: {line.place.file} leads to code on the machine that built it "
        f"({one_line(line.text, 200)})",
        "build a regular wheel, as `python -m build` does, and leave this .pth file out",
        package=archive.package.name,
    )


def _without_code(archive: Archive) -> Finding:
    name = archive.path.name
    files = _files(archive)
    cause = archive.package.name, Rule.WHEEL_EMPTY.code
    if not files:
        return Rule.WHEEL_EMPTY.at(archive.package, f"{name} has no files to install and no dependencies", cause=cause)
    markers = _typed_markers(archive)
    if markers and not any(path.endswith(".pyi") for path in files):
        return Rule.WHEEL_EMPTY.at(
            archive.package, f"{name} has {markers[0]}, which marks typed code, but no module", cause=cause
        )
    return Rule.WHEEL_EMPTY.at(
        archive.package,
        f"{name} has no module to import, only {some(files)}",
        "check the build backend's package discovery; if the wheel is meant to have no code, ignore wheel-empty",
        severity="warning",
        cause=cause,
    )


def _typed_markers(archive: Archive) -> list[str]:
    return [path for path in archive.installed if path.rpartition("/")[2] == "py.typed"]


def _files(archive: Archive) -> list[str]:
    """What the wheel installs, less its metadata and any licence or readme at the top level."""
    members = [name for name in archive.members if not name.startswith(f"{archive.info}/")]
    return sorted(name for name in members if not _PAPERWORK.fullmatch(name))
