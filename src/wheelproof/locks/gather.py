"""Asking the index for everything that the checks need, side by side."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelproof.formats.metadata import classify
from wheelproof.index.audit import advisories
from wheelproof.index.pool import Index
from wheelproof.locks.closure import Depth, Evidence, EvidenceByPin
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.locks import Lock
from wheelproof.model.origins import digests_of
from wheelproof.model.pins import Pin
from wheelproof.model.releases import BinaryPolicy, FilePolicy, IndexFile, Release, best_file, locked_files
from wheelproof.model.targets import Target
from wheelproof.system.threads import Once, parallel


class _PinOnTarget(NamedTuple):
    target: Target
    pin: Pin


def gather(
    index: Index,
    lock: Lock,
    pins: Mapping[Target, Iterable[Pin]],
    depth: Depth,
) -> dict[Target, EvidenceByPin]:
    """Collect the evidence about each target's pins.

    The file that a target takes does not depend on the closure, so nothing has to wait for its parent.
    """
    index = index.for_pins(pins)
    jobs = [_PinOnTarget(target, pin) for target, active in pins.items() for pin in active]
    found = parallel(_Gatherer(index, lock, depth).evidence, jobs, index.threads_for(job.pin for job in jobs))
    by_target: dict[Target, dict[Pin, Evidence]] = {target: {} for target in pins}
    for job, evidence in zip(jobs, found, strict=True):
        by_target[job.target][job.pin] = evidence
    return dict(by_target)


class _Gatherer:
    """Asks about each release and each file once, however many targets share it."""

    def __init__(self, index: Index, lock: Lock, depth: Depth) -> None:
        self._lock = lock
        self._index = index
        self._depth = depth
        self._once = Once()

    def evidence(self, job: _PinOnTarget) -> Evidence:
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
        if self._lock.is_uv:
            files = (
                each._replace(requires_python=as_uv_reads(pin, each.requires_python, self._lock))
                for each in release.files
            )
            release = replace(release, files=tuple(files))
        return Evidence(pin, replace(release, spare_hashes=_spare_hashes(pin, release, self._index.targets)))

    def _about_file(self, pin: Pin, release: Release, file: IndexFile) -> Evidence:
        index = self._index
        depth = self._depth
        evidence = Evidence(pin, release, file)
        try:
            metadata = index.metadata(file, pin, deep=depth.deep)
            if self._lock.is_uv:
                metadata = replace(metadata, requires_python=as_uv_reads(pin, metadata.requires_python, self._lock))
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


def _spare_hashes(pin: Pin, release: Release, targets: Iterable[Target]) -> frozenset[str]:
    """The hashes of the files that the lock names, the index lacks, and none of the targets would install."""
    absent = {listed.filename for listed in pin.listed} - {file.filename for file in release.files}
    if not absent or not release.files:
        return frozenset()
    kinds = {listed.filename: classify(listed.filename, pin.name) for listed in pin.listed}
    named = [
        release.files[0]._replace(filename=name, kind=kind[1], requires_python=None)
        for name, kind in kinds.items()
        if kind
    ]
    for target in targets:
        if target.matches(pin.marker) and (best := best_file(named, target, BinaryPolicy())):
            absent.discard(best.filename)
    return digests_of(listed for listed in pin.listed if listed.filename in absent)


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


@functools.cache
def without_cap(requires_python: str | None) -> str | None:
    """Only the lower bounds of a range."""
    try:
        clauses = SpecifierSet(requires_python or "")
    except InvalidSpecifier:
        return None
    bounds = []
    for clause in clauses:
        if clause.operator in (">", ">="):
            bounds.append(str(clause))
        elif clause.operator in ("==", "~="):
            bounds.append(f">={clause.version.removesuffix('.*')}")
    return ",".join(sorted(bounds)) or None


def as_uv_reads(pin: Pin, requires_python: str | None, lock: Lock) -> str | None:
    """A package's range: that of the lock's `dependency-metadata`, or else its own, with no upper bound."""
    for stated in lock.overrides.by_package:
        if stated.is_complete and stated.name == pin.name and stated.version in (None, pin.version):
            requires_python = stated.requires_python
    return without_cap(requires_python)
