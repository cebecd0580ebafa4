"""Turning a wheel's gaps into findings, one for each cause."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from wheelproof.artifacts.modules import Modules, module_of
from wheelproof.inspection.contents.gaps import Gap
from wheelproof.inspection.contents.references import Origin
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.text import some

_ABOUT_ABSENCE = (Rule.FILE_MISSING.code, Rule.MODULE_MISSING.code, Rule.IMPORT_FAILED.code)
_MOST_PATHS_NAMED = 5


@dataclass
class GapFindings:
    new: list[Finding] = field(default_factory=list)
    known: list[Finding] = field(default_factory=list)  # made by another check, and now as grave as the gap is


def report_gaps(modules: Modules, gaps: Iterable[Gap], known: Sequence[Finding]) -> GapFindings:
    """Make findings of the gaps that none of the `known` findings already names."""
    findings = GapFindings()
    groups: dict[tuple[object, ...], list[Gap]] = {}
    for gap in gaps:
        same = next((finding for finding in known if _reports(finding, gap)), None)
        if same is None:
            groups.setdefault(_cause(gap), []).append(gap)
        elif gap.severity == "error" and same.code == Rule.FILE_MISSING.code:
            findings.known.append(replace(same, severity="error"))
        else:
            findings.known.append(same)
    findings.new = [_finding(modules, group) for group in groups.values()]
    return findings


def _reports(finding: Finding, gap: Gap) -> bool:
    """Whether the user is already told of the gap. A failed import has the path only in the exception's text."""
    if finding.code == Rule.WHEEL_EMPTY.code:
        return finding.severity == "error" and gap.path == gap.reference.lost_package
    if finding.code not in _ABOUT_ABSENCE:
        return False
    subjects = {gap.path.removesuffix("/"), *gap.files}
    subjects.update(filter(None, map(module_of, gap.files)))
    if gap.path.endswith("/"):
        subjects.add(gap.path.removesuffix("/").replace("/", "."))
    text = finding.message.replace("\\", "/")
    return any(re.search(rf"(?<![\w.]){re.escape(subject)}(?!\.?\w)", text) for subject in subjects)


def _cause(gap: Gap) -> tuple[object, ...]:
    if gap.reference.origin is Origin.EARLIER and gap.severity == "warning":
        return (gap.reference.label,)
    if gap.path.endswith("/"):
        return (gap.path,)
    return gap.reference.label, posixpath.dirname(gap.path), gap.evidence


def _finding(modules: Modules, gaps: Sequence[Gap]) -> Finding:
    first = gaps[0]
    paths = sorted(map(_described, gaps), key=lambda path: not path.endswith("py.typed"))
    message = f"{modules.archive.path.name} lacks {some(paths, _MOST_PATHS_NAMED)}, which {first.reference.label} has"
    hint = None
    if first.severity == "error":
        message += f": {first.evidence}"
    if any(map(module_of, first.files)) or first.path == first.reference.lost_package:
        hint = "include it in the build: check the backend's package discovery"
    if first.reference.origin is Origin.EARLIER and first.severity == "warning":
        hint = "include it in the build, unless it was removed on purpose"
    module = module_of(first.path) or posixpath.dirname(first.path).replace("/", ".")
    return Rule.FILE_MISSING.at(modules.archive.wheel, message, hint, module=module, severity=first.severity)


def _described(gap: Gap) -> str:
    if gap.files == (gap.path,):
        return gap.path
    inside = [file.removeprefix(gap.path) for file in gap.files]
    return f"{gap.path} ({some(inside)})"
