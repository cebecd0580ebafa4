"""The wheel lacks no file of its packages that the source tree has, or in a proof the sdist or another wheel."""

import posixpath
from collections.abc import Hashable, Iterable, Iterator, Sequence

from wheelproof.analysis.gaps import Gap, find_gaps
from wheelproof.analysis.module_names import module_of
from wheelproof.analysis.references import (
    Reference,
    ReferenceKind,
    dependency_names,
    from_earlier,
    from_sibling,
    from_sources,
    from_tree,
    package_folders,
)
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import Plan, ReleaseFiles
from wheelproof.dist.published import closest_wheel, wheels_before
from wheelproof.dist.source_tree import SourceTree, open_source_tree
from wheelproof.index.pool import wheel_members
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.report import StepKind
from wheelproof.model.results import CONTENTS, Result
from wheelproof.model.text import some
from wheelproof.project.context import Context
from wheelproof.project.identity import is_source_of

_MOST_PATHS_NAMED = 5


def check_contents(plan: Plan, context: Context) -> Iterator[Result]:
    for release in plan.releases:
        tree = _source_tree(context, release)
        for wheel in release.wheels if tree or plan.is_proof else ():
            others = [from_tree(wheel, tree)] if tree else []
            result = Result(StepKind.COMPARE, wheel.filename, (), [CONTENTS], wheel.name, "read")
            if plan.is_proof:
                with result:  # an outage of the index leaves the other comparisons standing
                    others.extend(_other_files(context, release, wheel))
            result.add(gap_findings(wheel, find_gaps(wheel, others)))
            labels = ("other wheels" if other.kind is ReferenceKind.SIBLING else other.label for other in others)
            result.reason = f"against {', '.join(dict.fromkeys(labels))}"
            yield result if others else result.skip("there is nothing to compare the wheel with")


def _source_tree(context: Context, release: ReleaseFiles) -> SourceTree | None:
    root = context.project.folder_of(release.name)
    if release.wheels and (release.is_from_project or is_source_of(root, release.wheels[0].package)):
        return open_source_tree(root, context.runner)
    return None


def _other_files(context: Context, release: ReleaseFiles, wheel: Wheel) -> Iterator[Reference]:
    if release.sdist:
        yield from_sources(wheel, release.sdist.paths, ReferenceKind.SDIST, "the sdist")
    yield from (from_sibling(wheel, sibling.archive) for sibling in release.wheels if sibling is not wheel)

    index = context.indexes.pool()
    packages = tuple(each.package for each in release.wheels)
    if index.client.offline or not (
        files := context.once((wheels_before, packages), lambda: wheels_before(index, packages))
    ):
        return
    file = closest_wheel(files, wheel.package)
    members = wheel_members(index, file, likely_size=wheel.archive.path.stat().st_size)
    requires = set() if package_folders(wheel) else dependency_names(index.store.metadata(file).requires)
    reference = from_earlier(wheel, members, f"release {file.version}", requires)
    if reference.paths or reference.lost_package:
        yield reference


def gap_findings(wheel: Wheel, gaps: Iterable[Gap]) -> list[Finding]:
    """One finding for the gaps that one mistake explains. A module that is imported stands alone, like its import."""
    imported = {
        wheel.absence(f"{each.module}.{name}".strip(".").replace(".", "/"))
        for each in wheel.own_imports
        for name in ("", *each.names)
    }
    groups: dict[Hashable, list[Gap]] = {}
    for gap in gaps:
        key: Hashable = gap.reference.label, posixpath.dirname(gap.path), gap.evidence
        if gap.reference.kind is ReferenceKind.EARLIER and gap.severity == "warning":
            key = gap.reference.label
        elif gap.path.endswith("/"):
            key = gap.path
        groups.setdefault(gap.path if wheel.absence(gap.path) in imported else key, []).append(gap)
    return [_finding(wheel, group) for group in groups.values()]


def _finding(wheel: Wheel, gaps: Sequence[Gap]) -> Finding:
    first = gaps[0]
    paths = sorted(map(_described, gaps), key=lambda path: not path.endswith("py.typed"))
    message = f"{wheel.filename} lacks {some(paths, _MOST_PATHS_NAMED)}, which {first.reference.label} has"
    hint = None
    if first.severity == "error":
        message += f": {first.evidence}"
    if any(map(module_of, first.files)) or first.path == first.reference.lost_package:
        hint = "include it in the build: check the backend's package discovery"
    if first.reference.kind is ReferenceKind.EARLIER and first.severity == "warning":
        hint = "include it in the build, unless it was removed on purpose"
    module = module_of(first.path) or posixpath.dirname(first.path).replace("/", ".")
    cause: Hashable = wheel.absence(first.path) if len(gaps) == 1 else None
    if first.path == first.reference.lost_package:
        cause = wheel.name, Rule.WHEEL_EMPTY.code
    return Rule.FILE_MISSING.at(wheel.package, message, hint, module=module, severity=first.severity, cause=cause)


def _described(gap: Gap) -> str:
    if gap.files == (gap.path,):
        return gap.path
    inside = [file.removeprefix(gap.path) for file in gap.files]
    return f"{gap.path} ({some(inside)})"
