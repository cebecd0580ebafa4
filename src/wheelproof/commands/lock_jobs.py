"""Planning a run's locks, and recording those that need no work."""

from collections.abc import Sequence

from wheelproof.commands.session import Session
from wheelproof.model.errors import UsageError
from wheelproof.model.pins import LocalPackage
from wheelproof.model.report import StepKind
from wheelproof.project.layout import LockSpec
from wheelproof.project.planning import LockJob, plan
from wheelproof.system.files import shown

_LEFT_ALONE = "no wheel was named, and the project has no static dependencies to stand in for it"


def planned_jobs(
    session: Session, wheels: Sequence[LocalPackage], only: LockSpec | None = None, *, writing: bool = False
) -> list[LockJob]:
    """Plan the run's locks, and record those that the wheel's Requires-Python rules out."""
    planned = plan(session.project, wheels, only, writing=writing)
    for path, reason in planned.excluded.items():
        session.collector.record(StepKind.LOCK, "skipped", reason, shown(path))
    for job in planned.jobs:
        if job.inputs:
            session.indexes.remember_logins(job.inputs.requirements)
    return planned.jobs


def require_jobs(session: Session, jobs: Sequence[LockJob]) -> None:
    """Raise UsageError for a run that would have nothing to report."""
    if jobs or session.collector.steps:
        return
    folder = shown(session.project.layout.inputs_folder)
    raise UsageError(
        f"there is nothing to lock: add {folder}/NAME.in, name an input, pass --wheel, or run `wheelproof init`"
    )


def record_left_alone(session: Session, job: LockJob) -> None:
    """Record that a lock was skipped, because its inputs are not at hand."""
    session.collector.record(StepKind.LOCK, "skipped", _LEFT_ALONE, shown(job.path))
