"""Whether auditwheel agrees with a Linux wheel's tags."""

import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from wheelproof.artifacts.archive import Archive
from wheelproof.inspection.native import native_findings
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.targets import Platform, expand_tags
from wheelproof.system.process import Runner
from wheelproof.system.secrets import last_lines

_TIMEOUT_SECONDS = 1800
_VERDICT = re.compile(r'platform\s+tag:\s+"(\w+)"')


def audit_tags(runner: Runner, archive: Archive) -> Iterator[Finding]:
    tags = {tag.platform for tag in expand_tags(archive.wheel.tags or "")}
    claimed = [Platform.parse(tag) for tag in tags if tag.startswith(("manylinux", "musllinux"))]
    if not claimed or not archive.binaries:
        return
    fit = _audited_tag(runner, archive.path)
    oldest = min(claimed, key=lambda platform: platform.version)
    is_unfit = fit.startswith("linux_") or Platform.parse(fit).version > oldest.version
    if is_unfit and not _is_reported(archive):
        message = f"{archive.path.name} is tagged {oldest}, but auditwheel finds it fit only for {fit}"
        yield Rule.TAG_MISMATCH.at(archive.wheel, message, "run `auditwheel repair`, or build on an older image")


def _is_reported(archive: Archive) -> bool:
    """Whether our own checks fail the wheel. They name the file, which auditwheel's verdict does not."""
    return any(finding.severity == "error" for finding in native_findings(archive))


def _audited_tag(runner: Runner, wheel: Path) -> str:
    program = shutil.which("auditwheel") or shutil.which("auditwheel", path=Path(sys.executable).parent)
    if not program:
        raise Unavailable("the auditwheel setting is on, but auditwheel is not installed")
    finished = runner.run([program, "show", wheel], timeout=_TIMEOUT_SECONDS)
    match = _VERDICT.search(finished.stdout)
    if not match:
        raise Unavailable(f"auditwheel gave no verdict: {last_lines(finished.output, 1)}")
    return match[1]
