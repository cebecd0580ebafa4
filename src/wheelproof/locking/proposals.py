"""Examining a proposed set of pins as the finished lock would be examined."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from wheelproof.index.pool import Index
from wheelproof.index.store import Gone
from wheelproof.locking.hashes import HashChooser
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.inputs import TargetInputs
from wheelproof.model.locks import Lock, Option
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.policy import forbidden_sdist
from wheelproof.model.targets import Target
from wheelproof.system.threads import parallel
from wheelproof.verifying.closure import Closure
from wheelproof.verifying.evidence import EvidenceByPin
from wheelproof.verifying.verification import examine

# Other versions cannot cure a hash that went astray: the finished lock's own verification reports it.
_INCURABLE = (Rule.HASH_UNKNOWN.code, Rule.HASH_MISMATCH.code)
_STATED_SHA256 = re.compile(r"[#&]sha256=(\w+)")


@dataclass(frozen=True)
class Proposal:
    """Pins with their hashes, and what is wrong with them."""

    evidence_by_pin: EvidenceByPin
    closure: Closure
    errors: list[Finding]  # only those that other versions might cure

    @property
    def pins(self) -> dict[str, Pin]:
        return {pin.name: pin for pin in self.evidence_by_pin}


@dataclass(frozen=True)
class Examiner:
    index: Index
    target: Target
    inputs: TargetInputs
    options: tuple[Option, ...]
    hashes: HashChooser
    is_ignored: Callable[[Finding], bool]
    path: str = ""  # of the old lock

    def examine(self, pins: Iterable[Pin]) -> Proposal:
        """Hash the pins and verify them. Raises Unavailable if the index could not answer for one."""
        pins = list(pins)
        hashed = parallel(self.hashes.with_hashes, pins, self.index.threads_for(pins))
        lock = Lock(self.path, tuple(hashed), self.options)
        verification = examine(self.index, lock, self.inputs, self.target)
        if outage := verification.outages.get(self.target):
            raise Unavailable(outage)
        return Proposal(
            evidence_by_pin=verification.evidence_by_pin[self.target],
            closure=verification.closures[self.target],
            errors=list(filter(self._is_curable_error, verification.findings)),
        )

    def _is_curable_error(self, finding: Finding) -> bool:
        if finding.severity != "error" or self.is_ignored(finding):
            return False
        return finding.code not in _INCURABLE


def archive_pins(index: Index, requirements: Iterable[Requirement]) -> dict[str, Pin]:
    """Pin each requirement that names a file. Raises Defect if a file is not there, or is ruled out."""
    pins = {}
    for requirement in requirements:
        if requirement.archive:
            pins[requirement.name] = _archive_pin(index, requirement)
    return pins


def _archive_pin(index: Index, requirement: Requirement) -> Pin:
    archive = requirement.archive
    assert archive
    file = index.direct_file(requirement.name, archive.url, archive.written)
    if index.policy.forbids_direct(file):
        raise Defect(forbidden_sdist(requirement))
    try:
        index.store.path(file)
    except Gone:
        message = f"{requirement.name} is not at {archive.written}"
        raise Defect(Rule.NOT_FOUND.at(requirement, message)) from None
    hashes = set()
    if stated := _STATED_SHA256.search(archive.url):
        hashes.add(f"sha256:{stated[1].lower()}")
    return Pin(
        name=requirement.name,
        version=file.version,
        hashes=frozenset(hashes),
        origin=requirement.origin,
        place=requirement.place,
    )
