"""Verifying a lock against the indexes that its option lines name, and saying where those are not the project's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from wheelproof.index.indexes import Indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.pins import Lock, Option, TargetInputs
from wheelproof.model.targets import Target
from wheelproof.verifying.evidence import Depth
from wheelproof.verifying.verification import Verification, verify_lock


def verify_with_overrides(
    indexes: Indexes,
    lock: Lock,
    inputs: Mapping[Target, TargetInputs | None],
    input_options: Sequence[Option],
    depth: Depth,
) -> Verification:
    """Verify a lock, with a finding too for each index that neither the settings nor its inputs name."""
    index = indexes.pool(lock.options, input_options)
    verification = verify_lock(index, lock, inputs, depth)
    findings = list(verification.findings)
    # A line with no `via` was carried over from the old lock, so no input vouches for it.
    vouched_for = [option for option in input_options if option.via]
    for option in indexes.choice.overriding(lock.options, vouched_for):
        message = f"{lock.path} names the index {option.written}, which is not a configured one"
        findings.append(Rule.INDEX_OVERRIDE.at(option.place, message))
    return replace(verification, findings=findings)
