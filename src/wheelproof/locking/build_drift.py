"""Whether a build lock still covers all that gets built. It goes by the lock's record, so no build runs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from wheelproof.formats.build_record import BuildRequirements
from wheelproof.index.indexes import Indexes
from wheelproof.locking.build_sources import BuildScope, merged, sdists_in
from wheelproof.locking.drift import Drift, find_drift
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import Lock
from wheelproof.model.text import some
from wheelproof.project.build_system import PROJECT, project_requirements, record_in
from wheelproof.project.project import Project
from wheelproof.system.files import shown


def find_build_drift(project: Project, indexes: Indexes, scope: BuildScope, lock: Lock | None, *, quick: bool) -> Drift:
    """As `find_drift`, for a build lock."""
    if not lock:
        return find_drift(project, indexes, scope.job, lock, quick=quick)
    record = record_in(scope.job.path)
    index = indexes.pool(lock.options, scope.inputs.options, trust_cache=quick)
    sources = merged([*scope.sources, *sdists_in(index, lock, scope.targets)])
    subjects = {source.subject for source in sources}
    findings = list(_scope_drift(lock, subjects, record))
    for source in sources:
        if source.folder and source.subject in record:
            findings.extend(project_drift(source.folder, scope.job.path, source.subject))
    if findings:
        return Drift(findings, outages={})
    drift = find_drift(project, indexes, scope.job_for(sources, record), lock, quick=quick)
    return replace(drift, findings=[*drift.findings, *_platform_drift(scope, lock, drift)])


def _scope_drift(lock: Lock, subjects: set[str], record: Mapping[str, BuildRequirements]) -> Iterator[Finding]:
    place = Place(lock.path)
    if new := sorted(subjects - record.keys()):
        yield Rule.STALE.at(place, f"{lock.path} lacks the build requirements of {some(new)}")
    elif gone := sorted(record.keys() - subjects):
        yield Rule.STALE.at(place, f"{lock.path} has the build requirements of {some(gone)}, which nothing builds now")


def _platform_drift(scope: BuildScope, lock: Lock, drift: Drift) -> Iterator[Finding]:
    absent = [str(platform) for platform in scope.platforms if platform not in lock.header.platforms]
    if absent and not drift.findings:
        yield Rule.STALE.at(Place(lock.path), f"{lock.path} was not made for {some(absent)}, as other locks were")


def project_drift(root: Path, lock: Path, subject: str = PROJECT) -> Iterator[Finding]:
    """Why the lock at this path cannot build the project, as far as pyproject.toml tells."""
    path = shown(lock)
    stated = project_requirements(root)
    recorded = record_in(lock).get(subject)
    if not lock.exists():
        yield Rule.STALE.at(Place(path), f"{path} does not exist")
    elif not recorded:
        yield Rule.STALE.at(Place(path), f"{path} lacks the build requirements of {subject}")
    elif gained := sorted(set(stated) - set(recorded.stated)):
        yield Rule.STALE.at(Place(path), f"build-system.requires has gained {some(gained)} since {path} was made")
    elif lost := sorted(set(recorded.stated) - set(stated)):
        yield Rule.STALE.at(Place(path), f"build-system.requires has lost {some(lost)} since {path} was made")
