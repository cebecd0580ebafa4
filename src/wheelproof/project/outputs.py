"""Keeping a lock from being written over anything but an earlier lock."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from wheelproof.formats.companion import is_companion
from wheelproof.formats.header import is_ours
from wheelproof.formats.lockfile import read_lock
from wheelproof.formats.locks import format_of, requirements
from wheelproof.model.errors import UsageError
from wheelproof.project.layout import header_of, is_compiled
from wheelproof.project.lock_inputs import readable_inputs
from wheelproof.project.planning import LockJob
from wheelproof.project.project import Project
from wheelproof.system.files import require_replaceable, shown


def require_safe_outputs(project: Project, jobs: Sequence[LockJob]) -> None:
    """Raise UsageError if writing one of these locks would replace an input, or any file that is no lock."""
    for job in jobs:
        if _reads_own_output(project, job):
            raise _clash(job.path)
    # One lock may include another, so only a file that no tool wrote counts as another lock's input.
    if hand_written := [job.path for job in jobs if job.path.is_file() and not is_compiled(job.path)]:
        sources = {project.layout.root / "pyproject.toml"}.union(*(inputs.files for inputs in readable_inputs(project)))
        for path in hand_written:
            if path.stat().st_size and _is_among(path, sources):
                raise _clash(path)
    for job in jobs:
        require_replaceable(job.path, "a requirements file of pins", partial(_is_lock, project, job.path))


def _is_lock(project: Project, path: Path, data: bytes) -> bool:
    """Whether the file is a lock, even a damaged one. A list of ranges is not, and nor is prose that mentions a pin."""
    if is_ours(data):
        return True
    if format_of(path, data) is not requirements or is_companion(data):
        return False
    lock = read_lock(path, project.reader, data)
    if lock.header.python and is_compiled(path):
        return True
    ranges = [pin for pin in lock.pins if not pin.is_exact and not pin.is_faulty]
    pins = [pin for pin in (*lock.pins, *lock.unnamed) if pin.is_exact or pin in lock.source_trees]
    if is_compiled(path):
        return len(pins) >= len(lock.unreadable_lines)
    return bool(pins) and not ranges and not lock.unreadable_lines


def _reads_own_output(project: Project, job: LockJob) -> bool:
    if not job.inputs or not _is_among(job.path, job.inputs.files):
        return False
    if job.path.is_symlink():
        return True
    if job.path.is_file() and not header_of(job.path).is_ours:
        return bool(job.spec.output) or not is_compiled(job.path)
    # A constraint that all locks share may be one of them.
    return bool(job.spec.output) and job.path not in project.settings.constraints


def _is_among(path: Path, files: Iterable[Path]) -> bool:
    return any(_is_same_file(path, file) for file in files)


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _clash(path: Path) -> UsageError:
    return UsageError(f"{shown(path)} cannot be both an input and the output: name another file for the lock")
