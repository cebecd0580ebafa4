"""Whether a build lock still covers all that gets built. It goes by the lock's record, so no build runs."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from wheelproof.formats.build_record import BuildRequirements
from wheelproof.locking.build_sources import BuildScope, BuildSource, merged, sdists_in
from wheelproof.locking.stale import require_current
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Lock
from wheelproof.model.text import some
from wheelproof.project.build_system import project_requirements, record_in
from wheelproof.project.building import Builder
from wheelproof.system.files import shown


def require_current_build_lock(builder: Builder, scope: BuildScope, lock: Lock | None, *, quick: bool) -> None:
    """As `require_current`. The record stands for what the backends would answer."""
    job = scope.job
    if lock:
        record = record_in(job.path)
        index = builder.indexes.pool(lock.options, scope.inputs.options, lock=lock, trust_cache=quick)
        sources = merged([*scope.sources, *sdists_in(index, lock, scope.targets)])
        findings = list(_scope_drift(lock, sources, record))
        for source in sources:
            if source.folder and source.subject in record:
                findings += filter(None, [project_drift(source.folder, job.path, source.subject)])
        if findings:
            raise Defect(*findings)
        job = scope.job_for(sources, record)
    require_current(builder, job, lock, scope.platforms, quick=quick)


def _scope_drift(
    lock: Lock, sources: Iterable[BuildSource], record: Mapping[str, BuildRequirements]
) -> Iterator[Finding]:
    subjects = {source.subject for source in sources}
    new = sorted(subjects - record.keys())
    gone = sorted(record.keys() - subjects)
    if new:
        yield _stale(lock.path, f"{lock.path} lacks the build requirements of {some(new)}")
    elif gone:
        yield _stale(lock.path, f"{lock.path} has the build requirements of {some(gone)}, which nothing builds now")


def project_drift(root: Path, lock: Path, subject: str) -> Finding | None:
    """Why the lock at this path cannot build the project, as far as pyproject.toml tells."""
    path = shown(lock)
    stated = set(project_requirements(root))
    recorded = record_in(lock).get(subject)
    if not lock.exists():
        return _stale(path, f"{path} does not exist")
    if not recorded:
        return _stale(path, f"{path} lacks the build requirements of {subject}")
    gained = sorted(stated.difference(recorded.stated))
    if gained:
        return _stale(path, f"build-system.requires has gained {some(gained)} since {path} was made")
    lost = sorted(set(recorded.stated) - stated)
    if lost:
        return _stale(path, f"build-system.requires has lost {some(lost)} since {path} was made")
    return None


def _stale(path: str, message: str) -> Finding:
    return Rule.STALE.at(Place(path), message)
