"""Whether a wheel has code to install, and if it has no modules, what it is for."""

import re
from collections.abc import Iterator
from pathlib import Path

from wheelproof.artifacts.archive import Archive
from wheelproof.artifacts.grammar import text_of
from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.paths import site_path
from wheelproof.artifacts.startup import PthLine, pth_lines, script_members
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.text import some
from wheelproof.system.secrets import one_line

_PAPERWORK = re.compile(r"(?i)(licen[cs]e|copying|notice|readme|authors|change(s|log))[^/]*")
_SEPARATORS = re.compile(r"[\s;,]+")
_QUOTED_ABSOLUTE_PATH = re.compile(r"""['"](/[^/'"\s]|[A-Za-z]:[/\\])""")


def editable_lines(archive: Archive) -> list[PthLine]:
    """The .pth lines that lead to code on the machine that built the wheel."""
    return [line for line in pth_lines(archive) if line.is_absolute or _loads_editable_finder(archive, line)]


def _loads_editable_finder(archive: Archive, line: PthLine) -> bool:
    """Build backends write a top-level module that maps the project's names to absolute paths."""
    if not line.is_code:
        return False
    imported = _SEPARATORS.split(line.text)[1]
    member = archive.member_at(f"{imported}.py")
    if not member:
        return False
    source = text_of(archive.read(member))
    is_finder = "editable" in imported or "editables.redirector" in source
    return is_finder and bool(_QUOTED_ABSOLUTE_PATH.search(source))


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
    if archive.wheel.requires and not files:
        return "its dependencies"
    return None


def missing_code(modules: Modules) -> Iterator[Finding]:
    archive = modules.archive
    if editable := editable_lines(archive):
        yield _editable(archive, editable[0])
    elif not modules.all and not purpose(archive):
        yield _without_code(archive)


def left_in_checkout(modules: Modules, root: Path) -> Iterator[Finding]:
    """Doubt a wheel that passes for a metapackage, when the checkout has a package of its name."""
    archive = modules.archive
    if _files(archive) or not archive.wheel.requires:
        return
    name = archive.wheel.name.replace("-", "_")
    candidates = (f"{name}/__init__.py", f"src/{name}/__init__.py", f"{name}.py", f"src/{name}.py")
    found = [path for path in candidates if (root / path).is_file()]
    if found:
        message = f"{archive.path.name} installs only its dependencies, though the project has {found[0]}"
        yield Rule.WHEEL_EMPTY.at(archive.wheel, message, severity="warning")


def _editable(archive: Archive, line: PthLine) -> Finding:
    return Rule.WHEEL_EMPTY.at(
        line.place,
        f"{archive.path.name} is an editable wheel: {line.place.file} leads to code on the machine that built it "
        f"({one_line(line.text, 200)})",
        "build a regular wheel, as `python -m build` does, and leave this .pth file out",
        package=archive.wheel.name,
    )


def _without_code(archive: Archive) -> Finding:
    name = archive.path.name
    files = _files(archive)
    if not files:
        return Rule.WHEEL_EMPTY.at(archive.wheel, f"{name} has no files to install and no dependencies")
    markers = _typed_markers(archive)
    if markers and not any(path.endswith(".pyi") for path in files):
        return Rule.WHEEL_EMPTY.at(archive.wheel, f"{name} has {markers[0]}, which marks typed code, but no module")
    return Rule.WHEEL_EMPTY.at(
        archive.wheel,
        f"{name} has no module to import, only {some(files)}",
        "check the build backend's package discovery; if the wheel is meant to have no code, ignore wheel-empty",
        severity="warning",
    )


def _typed_markers(archive: Archive) -> list[str]:
    return [path for path in archive.installed if path.rpartition("/")[2] == "py.typed"]


def _files(archive: Archive) -> list[str]:
    """What the wheel installs, less its metadata and any licence or readme at the top level."""
    members = [name for name in archive.members if not name.startswith(f"{archive.info}/")]
    return sorted(name for name in members if not _PAPERWORK.fullmatch(name))
