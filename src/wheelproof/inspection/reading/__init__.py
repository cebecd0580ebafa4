"""Reading a wheel's Python code for targets that are not run. None of the code is executed."""

import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from wheelproof.artifacts.modules import Modules, lineage
from wheelproof.formats.metadata import ZIP_ERRORS
from wheelproof.formats.wheelfile import malformed
from wheelproof.inspection.reading import features
from wheelproof.inspection.reading.findings import import_failures, missing_feature, undeclared_imports
from wheelproof.inspection.reading.frames import execute
from wheelproof.inspection.reading.functions import FunctionReader
from wheelproof.inspection.reading.importer import Evaluation, Importer
from wheelproof.inspection.reading.target_imports import TargetImports
from wheelproof.inspection.reading.values import Failure
from wheelproof.inspection.reading.wheel import WheelCode
from wheelproof.model.findings import Finding, merged
from wheelproof.model.targets import Target

_REFUSAL = "refusal"  # in `Reading.failing`, for a module that raises or exits with nothing missing


@dataclass(frozen=True)
class Reading:
    findings: list[Finding]
    in_functions: frozenset[Finding]  # those of the findings that importing would not show
    failing: Mapping[Target, Mapping[str, str]]  # each module that fails to import, with what it misses


def read_wheel_for(
    modules: Modules,
    targets: Sequence[Target],
    *,
    unclaimed: Collection[Target] = (),
    api_modules: Sequence[str] = (),
    is_skipped: Callable[[str], object],
) -> Reading:
    """Find what the wheel's code needs that a target lacks. A fault on an `unclaimed` target is at most a warning."""
    readable = [name for name in sorted(modules.all) if _is_read(modules, name) and not is_skipped(name)]
    entries = _entries(modules, api_modules, readable)
    wanted = list(dict.fromkeys([*targets, *unclaimed]))
    try:
        with zipfile.ZipFile(modules.archive.path) as opened:
            code = WheelCode(modules, opened)
            all_views = _import_on_each(code, wanted, readable, entries)
            views = all_views[: len(wanted)]
            in_functions = list(_function_findings(code, views, all_views))
    except (OSError, *ZIP_ERRORS) as error:
        raise malformed(modules.archive.path, str(error)) from None

    def by_cause(findings: Iterable[Finding]) -> list[Finding]:
        return _by_cause((each for each in findings if not is_skipped(each.module or "")), unclaimed)

    on_import = by_cause(_import_findings(views, all_views))
    causes = {(finding.module, finding.message) for finding in on_import}
    later = by_cause(finding for finding in in_functions if (finding.module, finding.message) not in causes)
    failing = {view.target: _failing(view) for view in views}
    return Reading([*on_import, *later], frozenset(later), failing)


def _is_read(modules: Modules, name: str) -> bool:
    """A package's `__main__` is not imported by a trial, but it is part of the product."""
    return not modules.why_not_imported(name.removesuffix(".__main__"))


def _entries(modules: Modules, api_modules: Sequence[str], readable: list[str]) -> list[str]:
    scripts = [point.module for point in modules.archive.entry_points if point.is_script and not point.extras]
    named = [part for name in (*modules.main, *scripts, *api_modules) for part in lineage(name)]
    return [name for name in dict.fromkeys(named) if name in readable]


def _import_on_each(
    code: WheelCode, targets: list[Target], modules: list[str], entries: list[str]
) -> list[TargetImports]:
    """Import on the targets, then on each system that they leave out, which shows what is a branch for a platform."""
    systems = {target.platform.sys_platform for target in targets}
    others = [platform for platform in features.PLATFORMS if platform.sys_platform not in systems]
    if targets:
        targets = targets + [replace(targets[0], platform=platform) for platform in others]
    evaluations: dict[str, list[Evaluation]] = {}
    return [TargetImports(Importer(code, target, evaluations, execute), modules, entries) for target in targets]


def _import_findings(views: list[TargetImports], all_views: list[TargetImports]) -> Iterator[Finding]:
    for view in views:
        for check in (import_failures, undeclared_imports):
            yield from (finding.on(view.target) for finding in check(view, all_views))


def _function_findings(
    code: WheelCode, views: list[TargetImports], all_views: list[TargetImports]
) -> Iterator[Finding]:
    reader = FunctionReader(code, [view.target for view in all_views])
    if not views or reader.wheel_adapts():
        return
    for module in views[0].modules:
        tree = reader.suspect_tree(module)
        if not tree:
            continue
        for view in views:
            if view.importer.outcomes[module].failure:
                continue
            for failure in reader.failures(view.importer, module, tree):
                if not view.is_for_others(module):
                    yield missing_feature(code, failure, view.target, is_core=False).on(view.target)


def _by_cause(findings: Iterable[Finding], unclaimed: Collection[Target]) -> list[Finding]:
    """Make one finding of each cause. It is an error if it is one on any target that is claimed."""
    labels = set(map(str, unclaimed))
    distinct = list(dict.fromkeys(findings))
    claimed = [finding for finding in distinct if labels.isdisjoint(finding.targets)]
    errors = {finding.on() for finding in claimed if finding.severity == "error"}
    graded = []
    for finding in distinct:
        is_error = replace(finding, severity="error", targets=()) in errors
        graded.append(replace(finding, severity="error" if is_error else "warning"))
    return sorted(merged(graded), key=lambda finding: (finding.file or "", finding.line or 0))


def _failing(view: TargetImports) -> dict[str, str]:
    return {module: _missing(view.failures[module]) for module in view.modules if module in view.failures}


def _missing(failure: Failure) -> str:
    return str(failure.feature or _REFUSAL)
