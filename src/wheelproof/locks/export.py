"""A lock's pins as a pylock.toml."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.formats.locks.pylock import write_pylock
from wheelproof.index.pool import Index, Indexes
from wheelproof.index.sources import on_configured_index
from wheelproof.locks.pin_checks import check_release, check_text
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Defect
from wheelproof.model.locks import Lock
from wheelproof.model.markers import NOWHERE
from wheelproof.model.origins import is_hashable
from wheelproof.model.pins import Pin
from wheelproof.model.releases import OTHER, BinaryPolicy, IndexFile, locked_files
from wheelproof.model.targets import Platform
from wheelproof.model.text import counted, some
from wheelproof.system.secrets import refuse_secrets
from wheelproof.system.threads import parallel

_PYLOCK_NAME = re.compile(r"pylock\.([^.]+\.)?toml")


@dataclass(frozen=True)
class Exported:
    text: str
    package_count: int
    notes: tuple[str, ...] = ()


def require_pylock_name(output: Path) -> None:
    """Raise UsageError for a file name that PEP 751 does not allow."""
    if not _PYLOCK_NAME.fullmatch(output.name):
        raise UsageError(f"installers take only pylock.toml or pylock.NAME.toml, not {output.name}")


def as_pylock(indexes: Indexes, lock: Lock, folder: Path) -> Exported:
    """The lock as a pylock.toml that will stand in `folder`. Raises Defect if a pin cannot be exported."""

    whole = lock
    if lock.tool:
        lock = _default_install(on_configured_index(lock))
    _require_sound_text(lock)
    pins = distinct_pins(lock.pins)
    index = indexes.pool(lock.options, lock=lock)
    files = parallel(lambda pin: _locked_files(index, lock, pin), pins, indexes.client.connections)
    text = write_pylock(_with_scope(lock), dict(zip(pins, files, strict=True)), folder)
    refuse_secrets(text, "the pylock.toml")
    return Exported(text, len(pins), tuple(_left_out(whole, lock)))


def _default_install(lock: Lock) -> Lock:
    """What another tool installs when it is given no extras or groups."""
    pins = [replace(pin, marker=pin.default_marker, groups=frozenset()) for pin in lock.pins]
    installed = tuple(pin for pin in pins if pin.marker != NOWHERE)
    return replace(lock, pins=installed, extras=(), groups=(), default_groups=())


def _left_out(whole: Lock, exported: Lock) -> Iterator[str]:
    """Notes on what another tool's lock holds besides its default install."""
    if not whole.tool:
        return
    kept = {pin.place for pin in exported.pins}
    others = {}
    for choice in whole.choices:
        others.update({pin.place: pin for pin in choice.pins if pin.place not in kept})
    if others:
        groups = sorted({group for pin in others.values() for group in pin.groups or ["other members"]})
        yield f"only the default install was exported, without {counted(len(others), 'package')} for {some(groups)}"
    if whole.members:
        names = sorted(member.name for member in whole.members)
        yield f"the project and its folders were not exported, so install them too: {some(names)}"


def _with_scope(lock: Lock) -> Lock:
    """The lock with its header's Python and platforms as a pylock states them."""
    header = lock.header
    if header.is_ours and header.python:
        lock = replace(lock, requires_python=f"==3.{header.python.minor}.*")
    if header.platforms:
        lock = replace(lock, environments=tuple(environment_markers(header.platforms)))
    return lock


def distinct_pins(pins: Iterable[Pin]) -> list[Pin]:
    """The pins to export. Installers refuse a package that is listed twice, so lines for the same files are one."""
    by_files: dict[Pin, Pin] = {}
    for pin in _without_repeats(pins):
        key = replace(pin, marker=None)
        first = by_files.setdefault(key, pin)
        by_files[key] = replace(first, marker=_either(first.marker, pin.marker))
    return list(by_files.values())


def _without_repeats(pins: Iterable[Pin]) -> list[Pin]:
    """Make one of lines that differ only in extras, which PEP 751 lacks, or hashes, of which pip takes the shared."""
    distinct: dict[Pin, Pin] = {}
    for pin in pins:
        key = replace(pin, extras=frozenset(), via=(), hashes=frozenset())
        first = distinct.get(key, pin)
        distinct[key] = replace(key, hashes=first.hashes & pin.hashes)
    return list(distinct.values())


def _either(first: str | None, second: str | None) -> str | None:
    if first == second:
        return first
    if first is None or second is None:
        return None
    return f"({first}) or ({second})"


def environment_markers(platforms: Iterable[Platform]) -> list[str]:
    """A marker for each system and machine among the platforms."""
    traits = {platform.traits for platform in platforms}
    markers = []
    for system, machine in sorted(traits):
        markers.append(f'sys_platform == "{system}" and platform_machine == "{machine}"')
    return markers


def _require_sound_text(lock: Lock) -> None:
    findings = lock.other_problems
    for pin in lock.unnamed:
        message = "this folder or repository cannot be exported, because no requirement gives it a name"
        findings.append(Rule.LOCK_INVALID.at(pin.place, message, "write it as NAME @ URL, or add #egg=NAME"))
    applying_together: dict[str | None, list[Pin]] = {}
    for pin in lock.pins:
        if lock.tool and not is_hashable(pin.origin):
            continue
        applying_together.setdefault(pin.stated_marker or pin.marker, []).append(pin)
    for pins in applying_together.values():
        findings.extend(check_text(pins, needs_hashes=not lock.is_uv))
    if any(finding.severity == "error" for finding in findings):
        raise Defect(*findings)


def _locked_files(index: Index, lock: Lock, pin: Pin) -> list[IndexFile]:
    """The wheels and sdists that the pin's hashes and the lock's option lines allow."""
    if not is_hashable(pin.origin):
        return []
    release = index.release(pin)
    errors = [finding for finding in check_release(pin, release) if finding.severity == "error"]
    if errors:
        raise Defect(*errors)
    if pin.archive:  # pip applies neither option to a file that is named directly
        return list(release.files)
    policy = BinaryPolicy.of(lock.options)
    files: dict[str, IndexFile] = {}
    for file in locked_files(release.files, pin):
        if file.kind != OTHER and policy.allows(pin.name, wheel=file.is_wheel):
            files.setdefault(file.filename, file)
    if not files:
        raise Defect(Rule.NO_INSTALLABLE_FILE.at(pin, f"{pin} has no locked wheel or sdist to export"))
    if lock.tool:
        return [_at_locked_url(file, pin) for file in files.values()]
    return list(files.values())


def _at_locked_url(file: IndexFile, pin: Pin) -> IndexFile:
    """The file where the lock says that it is, and not on the mirror that it was checked against."""
    checked_url, _, _ = file.url.partition("#")
    for listed in pin.listed:
        if listed.filename == file.filename and listed.url and listed.url != checked_url:
            return file._replace(base="", href=listed.url, source=replace(file.source, is_flat=True))
    return file
