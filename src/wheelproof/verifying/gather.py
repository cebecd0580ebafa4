"""Asking the index for everything that the checks need, side by side."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from wheelproof.index.audit import advisories
from wheelproof.index.pool import Index
from wheelproof.index.store import Mismatch
from wheelproof.model.errors import Unavailable
from wheelproof.model.pins import BinaryPolicy, Pin
from wheelproof.model.policy import FilePolicy
from wheelproof.model.releases import IndexFile, Release, best_file
from wheelproof.model.targets import Target
from wheelproof.system.threads import parallel
from wheelproof.verifying.evidence import Depth, Evidence, EvidenceByPin


class _Job(NamedTuple):
    target: Target
    pin: Pin


def gather(
    index: Index,
    pins: Mapping[Target, Iterable[Pin]],
    depth: Depth,
) -> dict[Target, EvidenceByPin]:
    """Collect the evidence about each target's pins.

    The file that a target takes does not depend on the closure, so nothing has to wait for its parent.
    """
    index = index.for_pins(pins)
    jobs = [_Job(target, pin) for target, active in pins.items() for pin in active]
    threads = index.client.connections
    if index.trust_cache and index.has_recalled(job.pin for job in jobs):
        threads = 1

    def run(job: _Job) -> Evidence:
        return _evidence(index, job.pin, job.target, depth)

    found = parallel(run, jobs, threads)
    by_target: dict[Target, dict[Pin, Evidence]] = {target: {} for target in pins}
    for job, evidence in zip(jobs, found, strict=True):
        by_target[job.target][job.pin] = evidence
    return dict(by_target)


def _evidence(index: Index, pin: Pin, target: Target, depth: Depth) -> Evidence:
    """Ask about one pin. What was learnt before a failure is kept."""
    evidence = Evidence(pin)
    if not pin.is_exact:
        return evidence
    try:
        release = _dated_release(index, pin)
        file = _file_to_install(pin, release, target, index.policy)
        evidence = Evidence(pin, release, file)
        if file is None:
            return evidence
        metadata = index.metadata(file, pin, deep=depth.deep)
        evidence = Evidence(pin, release, file, metadata)
        if depth.audit:
            known_flaws = tuple(advisories(index, file))
            evidence = replace(evidence, advisories=known_flaws)
        if depth.uploaded_before:
            _require_upload_time(file)
        if not pin.archive and index.policy.lacks_date(file):
            raise Unavailable(f"{file.source.label}: --exclude-newer needs upload times, and it gives none")
    except Mismatch as mismatch:
        return replace(evidence, mismatch=str(mismatch))
    except Unavailable as outage:
        return replace(evidence, outage=str(outage))
    return evidence


def _dated_release(index: Index, pin: Pin) -> Release:
    """The pin's release. A cached record will not do if it lacks an upload time that the cut-off needs."""
    release = index.release(pin)
    if index.trust_cache and not pin.archive and any(map(index.policy.lacks_date, release.files)):
        return replace(index, trust_cache=False).release(pin)
    return release


def _file_to_install(pin: Pin, release: Release, target: Target, policy: FilePolicy) -> IndexFile | None:
    """The file that pip would take. It may be past the cut-off, of which the lock tells pip nothing."""
    locked = [file for file in release.files if file.hashes & pin.hashes]
    # If no hash is known, that is the finding. Go on with the whole release, to check the rest in the same run.
    files = locked or policy.old_enough(release.files) or release.files
    if not pin.archive:
        return best_file(files, target, policy.binary)
    allowed = [file for file in files if not policy.forbids_direct(file)]
    return best_file(allowed, target, BinaryPolicy())


def _require_upload_time(file: IndexFile) -> None:
    source = file.source
    if not file.uploaded and not source.is_local:
        raise Unavailable(f"{source.label}: ages were not checked, because it gives no upload times")
