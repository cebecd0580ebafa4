"""Whether a wheel's native code can load everywhere that its tags promise. Nothing is run, so any host will do."""

from collections.abc import Iterator

from wheelproof.artifacts.archive import Archive
from wheelproof.inspection.tags import mismatch
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding


def native_findings(archive: Archive) -> Iterator[Finding]:
    problem = mismatch(archive.wheel.tags or "", archive.tags, archive.binaries, archive.installed)
    if problem:
        yield Rule.TAG_MISMATCH.at(archive.wheel, f"{archive.path.name} {problem}")
