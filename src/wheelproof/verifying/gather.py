"""Asking the index for everything that the checks need, side by side."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from wheelproof.index.audit import advisories
from wheelproof.index.integrity import Mismatch
from wheelproof.index.pool import Index
from wheelproof.model.binary_policy import BinaryPolicy
from wheelproof.model.errors import Unavailable
from wheelproof.model.pins import Pin
from wheelproof.model.policy import FilePolicy
from wheelproof.model.releases import IndexFile, Release, best_file, locked_files
from wheelproof.model.targets import Target
from wheelproof.system.threads import Once, parallel
from wheelproof.verifying.evidence import Depth, Evidence, EvidenceByPin
from wheelproof.verifying.python_caps import without_cap, without_caps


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
    found = parallel(_Gatherer(index, depth).evidence, jobs, threads)
    by_target: dict[Target, dict[Pin, Evidence]] = {target: {} for target in pins}
    for job, evidence in zip(jobs, found, strict=True):
        by_target[job.target][job.pin] = evidence
    return dict(by_target)


class _Gatherer:
    """Asks about each release and each file once, however many targets share it."""

    def __init__(self, index: Index, depth: Depth) -> None:
        self._index = index
        self._depth = depth
        self._once = Once()

    def evidence(self, job: _Job) -> Evidence:
        """Ask about one pin on one target. What was learnt before a failure is kept."""
        pin = job.pin
        if not pin.is_exact:
            return Evidence(pin)
        known = self._once(pin, lambda: self._about_release(pin))
        release = known.release
        if release is None:
            return known
        file = _file_to_install(pin, release, job.target, self._index.policy)
        if file is None:
            return known
        return self._once((pin, file), lambda: self._about_file(pin, release, file))

    def _about_release(self, pin: Pin) -> Evidence:
        try:
            release = _dated_release(self._index, pin)
        except Mismatch as mismatch:
            return Evidence(pin, mismatch=str(mismatch))
        except Unavailable as outage:
            return Evidence(pin, outage=str(outage))
        if self._depth.ignores_caps:
            release = without_caps(release)
        return Evidence(pin, release)

    def _about_file(self, pin: Pin, release: Release, file: IndexFile) -> Evidence:
        index = self._index
        depth = self._depth
        evidence = Evidence(pin, release, file)
        try:
            metadata = index.metadata(file, pin, deep=depth.deep)
            if depth.ignores_caps:
                metadata = replace(metadata, requires_python=without_cap(metadata.requires_python))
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
    locked = locked_files(release.files, pin)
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
