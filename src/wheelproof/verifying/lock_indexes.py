"""Verifying a lock against the indexes that its option lines name, and saying where those are not the project's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wheelproof.index.audit import is_audited
from wheelproof.index.builtin import on_configured_index
from wheelproof.index.indexes import Indexes
from wheelproof.index.pool import Index
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.inputs import InputsByTarget
from wheelproof.model.locks import VIA_EARLIER_LOCK, Lock, Option
from wheelproof.model.pins import Pin
from wheelproof.model.targets import Target
from wheelproof.verifying.evidence import Depth
from wheelproof.verifying.tool_fixes import in_tool_terms
from wheelproof.verifying.verification import Verification, verify_lock

_NOTHING_AUDITED = "vulnerabilities were not checked: the index does not serve /pypi/NAME/VERSION/json"


def verify_on_own_indexes(
    indexes: Indexes, lock: Lock, inputs: InputsByTarget, input_options: Sequence[Option], depth: Depth
) -> Verification:
    """Verify a lock, with a finding too for each index that neither the settings nor its inputs name."""
    lock = on_configured_index(lock)
    verifications = []
    for choice in lock.choices:
        active = {target: choice.active(target) for target in inputs}
        index = indexes.pool(choice.options, input_options, lock=choice, trust_cache=depth.trusts_cache).for_pins(
            active
        )
        verification = verify_lock(index, choice, inputs, depth)
        if depth.audit:
            verification = _with_unaudited(index, verification)
        verifications.append(verification)
    verification = _combined(verifications)
    findings = [*verification.findings, *_index_findings(indexes, lock, input_options)]
    return replace(verification, findings=in_tool_terms(findings, lock))


def _combined(verifications: Sequence[Verification]) -> Verification:
    """The first verification, with the findings and outages of the others too."""
    default, *others = verifications
    findings = list(default.findings)
    outages = default.outages
    for other in others:
        findings += other.findings
        outages = other.outages | outages
    return replace(default, findings=list(dict.fromkeys(findings)), outages=outages)


def _index_findings(indexes: Indexes, lock: Lock, input_options: Sequence[Option]) -> Iterator[Finding]:
    yield from indexes.insecure(lock.options)  # only ignored ones get this far, and the report counts those
    if lock.tool:  # its indexes are the project's own choice
        return
    stated = indexes.sources()
    vouched_for = [option for option in (*input_options, *stated.own_indexes, *stated.indexes) if option.via]
    vouched_for = [option for option in vouched_for if option.value and VIA_EARLIER_LOCK not in option.via]
    for option in indexes.choice.overriding(lock.options, vouched_for):
        message = f"{lock.path} names the index {option.written}, which is not a configured one"
        yield Rule.INDEX_OVERRIDE.at(option.place, message)


def _with_unaudited(index: Index, verification: Verification) -> Verification:
    """List the pins that no index audits, such as private ones. If that is all of them, nothing was checked."""
    findings = list(verification.findings)
    outages = dict(verification.outages)
    for target in verification.evidence_by_pin:
        audited = _audited_by_pin(index, verification, target)
        if audited and not any(audited.values()):
            outages.setdefault(target, _NOTHING_AUDITED)
            continue
        for pin, is_answered in audited.items():
            if not is_answered:
                message = f"{pin} was not audited: no index that has it lists vulnerabilities"
                hint = "audit it by other means, and ignore this finding for that package"
                findings.append(Rule.UNVERIFIED.at(pin, message, hint).on(target))
    return replace(verification, findings=findings, outages=outages)


def _audited_by_pin(index: Index, verification: Verification, target: Target) -> dict[Pin, bool]:
    """Whether each pin that the target installs was audited. One that failed earlier has been reported."""
    reached = verification.closures[target].reached
    audited = {}
    for pin, evidence in verification.evidence_by_pin[target].items():
        has_failed = evidence.outage or evidence.mismatch
        if evidence.file and pin.name in reached and not has_failed:
            audited[pin] = is_audited(index, evidence.file)
    return audited
