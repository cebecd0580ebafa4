"""Keeping a lock from being written over a file that locks are made from."""

import os
from collections.abc import Iterable
from pathlib import Path

from wheelproof.model.errors import UsageError
from wheelproof.project.layout import header_of, is_compiled
from wheelproof.project.lock_inputs import readable_inputs
from wheelproof.project.planning import LockJob
from wheelproof.project.project import Project
from wheelproof.system.files import shown


def require_safe_outputs(project: Project, jobs: Iterable[LockJob]) -> None:
    """Raise UsageError if writing one of these locks would replace an input."""
    hand_written = []
    for job in jobs:
        if _reads_own_output(project, job):
            raise _clash(job.path)
        if job.path.is_file() and not is_compiled(job.path):
            hand_written.append(job.path)
    if not hand_written:
        return
    # One lock may include another, so only a file that no tool wrote counts as another lock's input.
    sources = {project.layout.root / "pyproject.toml"}
    for inputs in readable_inputs(project):
        sources.update(inputs.files)
    for path in hand_written:
        if path.stat().st_size and _is_among(path, sources):
            raise _clash(path)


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
