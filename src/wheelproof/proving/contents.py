"""The claim `contents`: the wheel lacks no file of its packages."""

from collections.abc import Iterator, Sequence

from wheelproof.artifacts.identity import is_source_of
from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.published import closest_wheel, wheels_before
from wheelproof.artifacts.source_tree import SourceTree, open_source_tree
from wheelproof.index.pool import wheel_members
from wheelproof.inspection.contents import references
from wheelproof.inspection.contents.gaps import find_gaps
from wheelproof.inspection.contents.references import Origin, Reference
from wheelproof.inspection.contents.reporting import report_gaps
from wheelproof.inspection.opened_files import missing_files
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.report import ClaimKind
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import ClaimResult, checking

_SUBJECT = "files"


def check_contents(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    tree = _source_tree(release)
    for wheel in release.wheels:
        others = list(_local_references(release, wheel.modules, tree))
        # An outage of the index leaves the other comparisons standing.
        with checking(ClaimKind.CONTENTS, _SUBJECT, "read") as result:
            others.extend(_earlier_release(release, wheel.modules))
        if others:
            result.findings += _findings(release, wheel, others)
            result.reason = f"against {_summary(others)}"
        else:
            result.leave_unchecked("there is nothing to compare the wheel with")
        yield result


def _source_tree(release: ReleaseUnderProof) -> SourceTree | None:
    root = release.context.project.folder_of(release.files.name)
    wheels = release.files.wheels
    if wheels and (release.files.is_from_project or is_source_of(root, wheels[0].archive.wheel)):
        return open_source_tree(root, release.context.runner)
    return None


def _local_references(release: ReleaseUnderProof, modules: Modules, tree: SourceTree | None) -> Iterator[Reference]:
    if tree:
        yield references.from_tree(modules, tree)
    if sdist := release.files.sdist:
        yield references.from_sources(modules, sdist.paths, Origin.SDIST, "the sdist")
    for sibling in release.files.wheels:
        if sibling is not modules:
            yield references.from_sibling(modules, sibling.archive)


def _earlier_release(release: ReleaseUnderProof, modules: Modules) -> Iterator[Reference]:
    index = release.context.indexes.pool()
    if index.client.offline:
        return
    wheels = [each.archive.wheel for each in release.files.wheels]
    files = release.environments.once(("wheels before", wheels[0].path), lambda: wheels_before(index, wheels))
    if not files:
        return
    file = closest_wheel(files, modules.archive.wheel)
    members = wheel_members(index, file, likely_size=modules.archive.path.stat().st_size)
    requires: set[str] = set()
    if not references.package_folders(modules):
        requires = references.dependency_names(index.store.metadata(file).requires)
    reference = references.from_earlier(modules, members, f"release {file.version}", requires)
    if reference.paths or reference.lost_package:
        yield reference


def _findings(release: ReleaseUnderProof, wheel: WheelClaims, others: Sequence[Reference]) -> list[Finding]:
    gaps = find_gaps(wheel.modules, others)
    if not gaps:
        return []
    findings = report_gaps(wheel.modules, gaps, list(_known_findings(release, wheel)))
    # Repeating another claim's finding fails this claim too, and the report merges the two.
    return [*findings.new, *findings.known]


def _known_findings(release: ReleaseUnderProof, wheel: WheelClaims) -> Iterator[Finding]:
    """What inspecting, importing and reading the wheel find. An import comes before a reading, as in the report."""
    place = wheel.modules.archive.wheel.place
    for finding in release.files.inspection:
        if finding.code != Rule.WHEEL_EMPTY.code or (place and finding.file == place.file):
            yield finding
    for interpreter in wheel.interpreters:
        for stage in release.environments.newest(wheel.modules, interpreter).stages:
            yield from stage.findings
    opened = missing_files(wheel.modules, release.settings.why_skipped)
    yield from opened.later
    yield from opened.at_import


def _summary(others: Sequence[Reference]) -> str:
    labels = ["other wheels" if other.origin is Origin.SIBLING else other.label for other in others]
    return ", ".join(dict.fromkeys(labels))
