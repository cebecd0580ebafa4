"""`lock --check` for an application whose main lock something else keeps."""

from pathlib import Path

from wheelproof.commands.session import Session
from wheelproof.formats.locks import read_lock
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.locks.other_tools import check_against_project
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Defect
from wheelproof.model.report import StepKind
from wheelproof.project.main_lock import is_unreadable, targets_of, tool_lock_paths
from wheelproof.system.files import shown


def check_main_file(session: Session, path: Path) -> None:
    """Compare a uv.lock, poetry.lock or pdm.lock with its pyproject.toml. Raises UsageError for any other file."""

    project = session.project
    if path not in tool_lock_paths(project.layout.root):
        name = shown(path)
        raise UsageError(f"{name} has no input to be compared with: check it with `wheelproof verify {name}`")
    lock = read_lock(path, project.reader)
    targets = targets_of(project, lock, max(NEWEST_MINOR, session.host.python.minor))
    with session.step(StepKind.LOCK, shown(path), targets) as step:
        if is_unreadable(lock):
            raise Defect(*lock.problems)
        step.add(check_against_project(session.builder, lock, path, targets))
        step.reason = "current"
