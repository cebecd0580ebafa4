"""Whether a build lock still covers all that gets built. It goes by the lock's record, so no build runs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from wheelproof.formats.build_record import BuildRequirements
from wheelproof.index.indexes import Indexes
from wheelproof.locking.build_sources import BuildScope, BuildSource, merged, sdists_in
from wheelproof.locking.drift import Drift, find_drift
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Lock
from wheelproof.model.text import some
from wheelproof.project.build_system import project_requirements, record_in
from wheelproof.project.project import Project
from wheelproof.system.files import shown


def find_build_drift(project: Project, indexes: Indexes, scope: BuildScope, lock: Lock | None, *, quick: bool) -> Drift:
    """As `find_drift`, for a build lock."""
    if not lock:
        return find_drift(project, indexes, scope.job, lock, quick=quick)
    record = record_in(scope.job.path)
    index = indexes.pool(lock.options, scope.inputs.options, trust_cache=quick)
    sources = merged([*scope.sources, *sdists_in(index, lock, scope.targets)])
    findings = list(_scope_drift(lock, sources, record))
    for source in sources:
        if not source.folder or source.subject not in record:
            continue
        if finding := project_drift(source.folder, scope.job.path, source.subject):
            findings.append(finding)
    if findings:
        return Drift(findings, outages={})
    drift = find_drift(project, indexes, scope.job_for(sources, record), lock, quick=quick)
    if drift.findings:
        return drift
    return replace(drift, findings=list(_platform_drift(scope, lock)))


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


def _platform_drift(scope: BuildScope, lock: Lock) -> Iterator[Finding]:
    absent = [str(platform) for platform in scope.platforms if platform not in lock.header.platforms]
    if absent:
        yield _stale(lock.path, f"{lock.path} was not made for {some(absent)}, as other locks were")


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
