"""Asking the index for everything that the checks need, side by side."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from wheelproof.index.audit import advisories
from wheelproof.index.pool import Index
from wheelproof.index.store import Mismatch
from wheelproof.model.errors import Unavailable
from wheelproof.model.pins import BinaryPolicy, Pin
from wheelproof.model.releases import best_file
from wheelproof.model.targets import Target
from wheelproof.system.threads import parallel
from wheelproof.verifying.evidence import Depth, Evidence, EvidenceByPin


def gather(
    index: Index, pins: Mapping[Target, Iterable[Pin]], policy: BinaryPolicy, depth: Depth
) -> dict[Target, EvidenceByPin]:
    """The file that a target takes does not depend on the closure, so nothing has to wait for its parent."""
    jobs = [(target, pin) for target, active in pins.items() for pin in active]
    threads = 1 if index.trust_cache and index.has_recalled(pin for _, pin in jobs) else index.client.connections
    found = parallel(lambda job: _evidence(index, job[1], job[0], policy, depth), jobs, threads)
    evidence_by_pin: dict[Target, dict[Pin, Evidence]] = {target: {} for target in pins}
    for (target, pin), evidence in zip(jobs, found, strict=True):
        evidence_by_pin[target][pin] = evidence
    return dict(evidence_by_pin)


def _evidence(index: Index, pin: Pin, target: Target, policy: BinaryPolicy, depth: Depth) -> Evidence:
    evidence = Evidence(pin)
    if not pin.is_exact:
        return evidence
    try:
        release = index.release(pin)
        # If no hash is known, that is the finding. Go on with the whole release, to check the rest in the same run.
        locked = [file for file in release.files if file.hashes & pin.hashes] or release.files
        file = best_file(locked, target, BinaryPolicy() if pin.archive else policy)
        evidence = Evidence(pin, release, file)
        if file:
            evidence = Evidence(pin, release, file, index.metadata(file, pin, deep=depth.deep))
            if depth.audit:
                evidence = replace(evidence, advisories=tuple(advisories(index, file)))
            if depth.uploaded_before and not file.uploaded and not file.source.is_local:
                raise Unavailable(f"{file.source.label}: ages were not checked, because it gives no upload times")
    except Mismatch as mismatch:
        return replace(evidence, mismatch=str(mismatch))
    except Unavailable as outage:
        return replace(evidence, outage=str(outage))
    return evidence
