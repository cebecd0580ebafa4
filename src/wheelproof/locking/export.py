"""A lock's pins as a pylock.toml."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wheelproof.index.indexes import Indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.pins import BinaryPolicy, Lock, Pin
from wheelproof.model.releases import OTHER, IndexFile
from wheelproof.model.targets import Platform
from wheelproof.system.threads import parallel
from wheelproof.verifying.checks import check_release, check_text

_PYLOCK_NAME = re.compile(r"pylock\.([^.]+\.)?toml")


@dataclass(frozen=True)
class Exported:
    text: str
    package_count: int


def require_pylock_name(output: Path) -> None:
    """Raise UsageError for a file name that PEP 751 does not allow."""
    if not _PYLOCK_NAME.fullmatch(output.name):
        raise UsageError(f"installers take only pylock.toml or pylock.NAME.toml, not {output.name}")


def as_pylock(indexes: Indexes, lock: Lock, folder: Path) -> Exported:
    """The lock as a pylock.toml that will stand in `folder`. Raises Defect if a pin cannot be exported."""
    from wheelproof.formats.pylock import write_pylock

    _require_sound_text(lock)
    pins = distinct_pins(lock.pins)
    files = parallel(lambda pin: _locked_files(indexes, lock, pin), pins, indexes.client.connections)
    files_by_pin = dict(zip(pins, files, strict=True))
    python = None
    if lock.header.is_ours:
        python = lock.header.python
    text = write_pylock(files_by_pin, python, environment_markers(lock.header.platforms), folder)
    return Exported(text, len(pins))


def distinct_pins(pins: Iterable[Pin]) -> list[Pin]:
    """The pins to export. PEP 751 has no extras on a package, so lines that differ only in those are one."""
    distinct = {}
    for pin in pins:
        if pin.is_exact:
            distinct[pin.name, pin.version, pin.marker] = pin
    return list(distinct.values())


def environment_markers(platforms: Iterable[Platform]) -> list[str]:
    """A marker for each system and machine among the platforms."""
    traits = {platform.traits for platform in platforms}
    markers = []
    for system, machine in sorted(traits):
        markers.append(f'sys_platform == "{system}" and platform_machine == "{machine}"')
    return markers


def _require_sound_text(lock: Lock) -> None:
    findings = list(lock.problems)
    for pin in lock.pins:
        findings.extend(check_text([pin]))
    if any(finding.severity == "error" for finding in findings):
        raise Defect(*findings)


def _locked_files(indexes: Indexes, lock: Lock, pin: Pin) -> list[IndexFile]:
    """The wheels and sdists that the pin's hashes and the lock's option lines allow."""
    release = indexes.pool(lock.options).release(pin)
    errors = [finding for finding in check_release(pin, release) if finding.severity == "error"]
    if errors:
        raise Defect(*errors)
    policy = BinaryPolicy.of(lock.options)
    hashed = [file for file in release.files if file.hashes & pin.hashes and file.kind != OTHER]
    files = []
    for file in hashed:
        if file.version == hashed[0].version and policy.allows(pin.name, wheel=file.is_wheel):
            files.append(file)
    if not files:
        raise Defect(Rule.NO_INSTALLABLE_FILE.at(pin, f"{pin} has no locked wheel or sdist to export"))
    return files
