"""`diff` and `export`: commands that read locks and change none."""

import os
import re
from pathlib import Path

from wheelproof.commands.session import Session, opened
from wheelproof.formats.lockfile import read_lock
from wheelproof.locking.changes import changes_between
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.pins import BinaryPolicy, Lock, Pin
from wheelproof.model.releases import OTHER, IndexFile
from wheelproof.model.report import Report
from wheelproof.model.text import counted
from wheelproof.project.settings import Settings
from wheelproof.system.excerpts import last_lines
from wheelproof.system.files import absolute, shown, write_text
from wheelproof.system.threads import parallel
from wheelproof.verifying.checks import check_release, check_text


def diff(settings: Settings, old: str, new: str) -> Report:
    with opened("diff", settings) as session:
        sides = _side(session, old), _side(session, new)
        with session.step("diff", f"{old} {new}") as step:
            # A line that cannot be read would show as a removal.
            step.add(problem for lock in sides for problem in lock.problems if problem.code == Rule.LOCK_INVALID.code)
            session.collector.changes += changes_between(*sides)
            step.reason = counted(len(session.collector.changes), "change")
    return session.collector.report()


def _side(session: Session, name: str) -> Lock:
    """A file, or `REV:path` from git. The path is tried from the current folder, then from the repository's top."""
    revision, colon, path = name.partition(":")
    if not colon or os.path.exists(name) or os.path.splitdrive(name)[0] or name.startswith("-"):
        return read_lock(absolute(name), session.project.reader)
    for spelling in (f"{revision}:./{path}", name):
        finished = session.runner.run(
            ["git", "cat-file", "blob", spelling], timeout=60, cwd=Path.cwd(), confidential=True
        )
        if finished.status == 0:
            return read_lock(absolute(path), session.project.reader, finished.data)
    raise UsageError(f"cannot read {name}: {last_lines(finished.stderr, 1)}")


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
