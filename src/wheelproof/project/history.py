"""Reading a lock from the working tree or from the project's history."""

from wheelproof.formats.lockfile import read_lock
from wheelproof.model.pins import Lock
from wheelproof.project.project import Project
from wheelproof.system.files import absolute
from wheelproof.system.git import read_blob, revision_path
from wheelproof.system.process import Runner


def read_file_or_revision(project: Project, runner: Runner, name: str) -> Lock:
    """The lock in a file, or at `REV:path` in git."""
    committed = revision_path(name)
    if not committed:
        return read_lock(absolute(name), project.reader)
    content = read_blob(runner, committed)
    return read_lock(absolute(committed.path), project.reader, content)
