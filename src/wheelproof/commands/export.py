"""`export`: a lock's pins as a pylock.toml."""

import re
from pathlib import Path

from wheelproof.commands.session import Session, opened
from wheelproof.formats.lockfile import read_lock
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.pins import BinaryPolicy, Lock, Pin
from wheelproof.model.releases import OTHER, IndexFile
from wheelproof.model.report import Report
from wheelproof.model.text import counted
from wheelproof.project.settings import Settings
from wheelproof.system.files import shown, write_text
from wheelproof.system.threads import parallel
from wheelproof.verifying.checks import check_release, check_text


def export(settings: Settings, path: Path, output: Path) -> Report:
    from wheelproof.formats.pylock import write_pylock

    if not re.fullmatch(r"pylock\.([^.]+\.)?toml", output.name):
        raise UsageError(f"installers take only pylock.toml or pylock.NAME.toml, not {output.name}")
    with opened("export", settings) as session:
        lock = read_lock(path, session.project.reader)
        with session.step("export", lock.path) as step:
            faults = [*lock.problems, *(finding for pin in lock.pins for finding in check_text([pin]))]
            if any(fault.severity == "error" for fault in faults):
                raise Defect(*faults)
            # PEP 751 has no extras on a package, so lines that differ only in those are one.
            pins = list({(pin.name, pin.version, pin.marker): pin for pin in lock.pins if pin.is_exact}.values())
            files = parallel(lambda pin: _files(session, lock, pin), pins, session.indexes.client.connections)
            traits = {platform.traits for platform in lock.header.platforms}
            systems = [
                f'sys_platform == "{system}" and platform_machine == "{machine}"' for system, machine in sorted(traits)
            ]
            python = lock.header.python if lock.header.is_ours else None
            write_text(output, write_pylock(dict(zip(pins, files, strict=True)), python, systems, output.parent))
            step.reason = f"wrote {counted(len(pins), 'package')} to {shown(output)}"
    return session.collector.report()


def _files(session: Session, lock: Lock, pin: Pin) -> list[IndexFile]:
    release, policy = session.indexes.pool(lock.options).release(pin), BinaryPolicy.of(lock.options)
    if errors := [finding for finding in check_release(pin, release) if finding.severity == "error"]:
        raise Defect(*errors)
    files = [file for file in release.files if file.hashes & pin.hashes and file.kind != OTHER]
    files = [
        file for file in files if policy.allows(pin.name, wheel=file.is_wheel) and file.version == files[0].version
    ]
    if not files:
        raise Defect(Rule.NO_INSTALLABLE_FILE.at(pin, f"{pin} has no locked wheel or sdist to export"))
    return files
