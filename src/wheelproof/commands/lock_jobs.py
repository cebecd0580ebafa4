"""Planning a run's locks, and recording those that need no work."""

from collections.abc import Sequence
from dataclasses import replace

from wheelproof.commands.session import Session
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import StepKind
from wheelproof.project.building import ask_backend
from wheelproof.project.layout import LockSpec, orphaned_locks
from wheelproof.project.lock_inputs import needs_backend
from wheelproof.project.planning import LockJob, plan, require_safe_outputs
from wheelproof.system.files import shown

_LEFT_ALONE = "no wheel was named, and this lock is not for the project's static dependencies alone"


def ask_backends(session: Session, specs: Sequence[LockSpec], wheels: Sequence[LocalPackage]) -> None:
    """A `build` step for each project that these locks need, and whose dependencies only its backend can tell."""
    built = {}
    for pyproject in needs_backend(session.project, specs, has_wheels=bool(wheels)):
        # This imports the resolvers, which no other check pays for.

        with session.step(StepKind.BUILD, shown(pyproject)) as step:
            built[pyproject] = ask_backend(session.project, session.indexes, session.resolvers, pyproject)
            step.reason = "its backend told the dependencies"
    session.project = replace(session.project, built=built)


def planned_jobs(
    session: Session, wheels: Sequence[LocalPackage], only: LockSpec | None = None, *, writing: bool = False
) -> list[LockJob]:
    """Plan the run's locks, and record those that the wheel's Requires-Python rules out."""
    planned = plan(session.project, wheels, only, writing=writing)
    require_safe_outputs(session.project, planned.jobs)
    if not only:
        _record_orphans(session)
    for path, reason in planned.excluded.items():
        session.collector.record(StepKind.LOCK, "skipped", reason, shown(path))
    for job in planned.jobs:
        if job.inputs:
            session.indexes.remember_logins(job.inputs.requirements)
    return planned.jobs


def _record_orphans(session: Session) -> None:
    for path, finding in orphaned_locks(session.layout).items():
        with session.step(StepKind.LOCK, shown(path)) as step:
            step.add([finding])
            step.skip("its input is gone")


def require_jobs(session: Session, jobs: Sequence[LockJob]) -> None:
    """Raise UsageError for a run that would have nothing to report."""
    if jobs or any(step.name == StepKind.LOCK for step in session.collector.steps):
        return
    folder = shown(session.project.layout.inputs_folder)
    raise UsageError(
        f"there is nothing to lock: add {folder}/NAME.in, name an input, pass --wheel, or run `wheelproof init`"
    )


def record_left_alone(session: Session, job: LockJob) -> None:
    """Record that a lock was skipped, because its inputs are not at hand."""
    session.collector.record(StepKind.LOCK, "skipped", _LEFT_ALONE, shown(job.path))
