"""The lines of a lock that could not be read."""

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Lock


def unreadable_lines(lock: Lock) -> list[Finding]:
    """The problems which mean that a pin may be missing from `lock.pins`."""
    return [problem for problem in lock.problems if problem.code == Rule.LOCK_INVALID.code]
