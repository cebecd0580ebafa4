"""Turning what reading saw on one target into findings."""

from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from wheelproof.artifacts import names
from wheelproof.inspection.reading import features
from wheelproof.inspection.reading.target_imports import TargetImports
from wheelproof.inspection.reading.values import Failure, ThirdPartyImport
from wheelproof.inspection.reading.wheel import WheelCode
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Severity
from wheelproof.model.targets import Target

_PLATFORM_HINT = "guard the line with a test of sys.platform, or stop claiming that platform"
_PYTHON_HINT = "guard the line with a test of sys.version_info, depend on a backport, or narrow requires-python"


def import_failures(view: TargetImports, all_views: Sequence[TargetImports]) -> Iterator[Finding]:
    for module in view.modules:
        failure = view.failures.get(module)
        if not failure or view.is_for_others(module):
            continue
        is_core = module in view.core
        failure = _own_version_failure(view, module) or failure
        if failure.feature:
            yield missing_feature(view.importer.code, failure, view.target, is_core=is_core)
        elif is_core and any(module not in other.failures for other in all_views):
            message = f"{failure.module} refuses to be imported on a target that the wheel installs on"
            hint = "narrow requires-python or the platforms"
            package = view.importer.code.modules.archive.wheel.name
            yield Rule.NOT_PORTABLE.at(failure.place, message, hint, package=package, module=failure.module)


def _own_version_failure(view: TargetImports, module: str) -> Failure | None:
    """A module's own use of what this Python lacks. Its package's failure would hide that until it is fixed."""
    failure = view.importer.outcomes[module].failure
    if not failure or not failure.feature or failure.is_deliberate:
        return None
    if features.is_platform_matter(failure.feature, view.target):
        return None
    return failure


def missing_feature(code: WheelCode, failure: Failure, target: Target, *, is_core: bool) -> Finding:
    assert failure.feature
    is_platform = features.is_platform_matter(failure.feature, target)
    message = f"{failure.module} uses {failure.feature}, which {features.absence(failure.feature, target)}"
    oldest = code.modules.archive.oldest_minor
    if oldest and not is_platform and features.is_newer_than(failure.feature, target):
        message += f", though the wheel allows 3.{oldest}"
    return Rule.NOT_PORTABLE.at(
        failure.place,
        message,
        _PLATFORM_HINT if is_platform else _PYTHON_HINT,
        package=code.modules.archive.wheel.name,
        module=failure.module,
        severity="warning" if is_platform and not is_core else "error",
    )


def undeclared_imports(view: TargetImports, all_views: Sequence[TargetImports]) -> Iterator[Finding]:
    """Find imports for this target that no dependency supplies. One that is the same everywhere is left to a run."""
    code = view.importer.code
    for module in view.modules:
        for needed in sorted(view.third_party_imports(module)):
            if code.may_register(needed.name) or code.dependency_supplies(needed.name, view.target):
                continue
            is_core = module in view.core
            is_left_out = any(code.dependency_supplies(needed.name, other.target) for other in all_views)
            if not is_left_out and not _is_in_branch(needed, module, all_views, is_core=is_core):
                continue
            if not is_core and (code.extra_supplies(needed.name, view.target) or view.is_for_others(module)):
                continue
            yield _undeclared(needed, _severity(view, needed, is_core=is_core, is_left_out=is_left_out))


def _is_in_branch(needed: ThirdPartyImport, module: str, all_views: Sequence[TargetImports], *, is_core: bool) -> bool:
    """Whether some other target gets by without this import."""
    for other in all_views:
        if module not in other.failures and needed not in other.importer.outcomes[module].imports:
            return True
        if is_core and module not in other.core and other.failures.keys().isdisjoint(other.entries):
            return True
    return False


def _severity(view: TargetImports, needed: ThirdPartyImport, *, is_core: bool, is_left_out: bool) -> Severity:
    """Any other dependency may bring the package in, unless the wheel's own markers say that it is not wanted."""
    code = view.importer.code
    if code.dependencies(view.target) and not is_left_out:
        return "warning"
    if is_core or _is_guarded(code, needed):
        return "error"
    return "warning"


def _is_guarded(code: WheelCode, needed: ThirdPartyImport) -> bool:
    statements = [each for each in code.sources[needed.module].imports if each.line == needed.place.line]
    return any(each.guard_kinds for each in statements)


def _undeclared(needed: ThirdPartyImport, severity: Severity) -> Finding:
    top = needed.name.partition(".")[0]
    project = names.project_for(top)
    return Rule.UNDECLARED_DEPENDENCY.at(
        needed.place,
        f"{needed.module} imports {top} on targets for which no dependency supplies it",
        f"add {project} to dependencies with a marker that covers these targets, or guard the import",
        package=canonicalize_name(project),
        module=needed.module,
        severity=severity,
    )
