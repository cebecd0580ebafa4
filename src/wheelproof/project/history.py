"""Reading a lock from the working tree or from the project's history."""

from dataclasses import replace
from pathlib import Path

from wheelproof.formats.locks import read_lock
from wheelproof.model.locks import Lock
from wheelproof.project.project import Project
from wheelproof.system.files import absolute, relative
from wheelproof.system.git import locate, read_blob, revision_path
from wheelproof.system.process import Runner


def read_file_or_revision(project: Project, runner: Runner, name: str) -> Lock:
    """The lock in a file, or at `REV:path` in git with its includes as they were at that revision."""
    committed = revision_path(name)
    if not committed:
        return read_lock(absolute(name), project.reader)
    located = locate(runner, committed)

    def load(include: Path) -> bytes:
        path = relative(include, Path.cwd())
        if located != committed:  # found from the current folder, so its includes are too
            path = f"./{path}"
        return read_blob(runner, replace(located, path=path))

    reader = replace(project.reader, load=load)
    return read_lock(absolute(committed.path), reader, read_blob(runner, located))
