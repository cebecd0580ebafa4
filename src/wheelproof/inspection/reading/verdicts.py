"""Turning what reading saw on one target into findings."""

from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from wheelproof.artifacts import names
from wheelproof.inspection.reading import library
from wheelproof.inspection.reading.survey import Survey
from wheelproof.inspection.reading.values import Failure, ThirdPartyImport
from wheelproof.inspection.reading.wheel import WheelCode
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Severity
from wheelproof.model.targets import Target

_PLATFORM_HINT = "guard the line with a test of sys.platform, or stop claiming that platform"
_PYTHON_HINT = "guard the line with a test of sys.version_info, depend on a backport, or narrow requires-python"


def import_failures(survey: Survey, everywhere: Sequence[Survey]) -> Iterator[Finding]:
    for module in survey.modules:
        failure = survey.failures.get(module)
        if not failure or survey.is_for_others(module):
            continue
        is_core = module in survey.core
        own = survey.importer.outcomes[module].failure
        if own and own.feature and not own.is_deliberate and not library.is_platform_matter(own.feature, survey.target):
            failure = own  # its package's failure would hide this one until that is fixed
        if failure.feature:
            yield lacking(survey.importer.code, failure, survey.target, is_core=is_core)
        elif is_core and any(module not in other.failures for other in everywhere):
            message = f"{failure.module} refuses to be imported on a target that the wheel installs on"
            hint = "narrow requires-python or the platforms"
            package = survey.importer.code.modules.archive.wheel.name
            yield Rule.NOT_PORTABLE.at(failure.place, message, hint, package=package, module=failure.module)


def lacking(code: WheelCode, failure: Failure, target: Target, *, is_core: bool) -> Finding:
    assert failure.feature
    is_platform = library.is_platform_matter(failure.feature, target)
    message = f"{failure.module} uses {failure.feature}, which {library.absence(failure.feature, target)}"
    oldest = code.modules.archive.oldest_minor
    if oldest and not is_platform and library.is_newer_than(failure.feature, target):
        message += f", though the wheel allows 3.{oldest}"
    return Rule.NOT_PORTABLE.at(
        failure.place,
        message,
        _PLATFORM_HINT if is_platform else _PYTHON_HINT,
        package=code.modules.archive.wheel.name,
        module=failure.module,
        severity="warning" if is_platform and not is_core else "error",
    )


def undeclared_imports(survey: Survey, everywhere: Sequence[Survey]) -> Iterator[Finding]:
    """Find imports for this target that no dependency supplies. One that is the same everywhere is left to a run."""
    code = survey.importer.code
    for module in survey.modules:
        for needed in sorted(survey.third_party_imports([module])):
            if code.may_register(needed.name) or code.dependency_supplies(needed.name, survey.target):
                continue
            is_core = module in survey.core
            is_left_out = any(code.dependency_supplies(needed.name, other.target) for other in everywhere)
            if not is_left_out and not _is_in_branch(needed, module, everywhere, is_core=is_core):
                continue
            if not is_core and (code.extra_supplies(needed.name, survey.target) or survey.is_for_others(module)):
                continue
            yield _undeclared(needed, _severity(survey, needed, is_core=is_core, is_left_out=is_left_out))


def _is_in_branch(needed: ThirdPartyImport, module: str, everywhere: Sequence[Survey], *, is_core: bool) -> bool:
    """Whether some other target gets by without this import."""
    for other in everywhere:
        if module not in other.failures and needed not in other.importer.outcomes[module].imports:
            return True
        if is_core and module not in other.core and other.failures.keys().isdisjoint(other.entries):
            return True
    return False


def _severity(survey: Survey, needed: ThirdPartyImport, *, is_core: bool, is_left_out: bool) -> Severity:
    """Any other dependency may bring the package in, unless the wheel's own markers say that it is not wanted."""
    code = survey.importer.code
    if code.dependencies(survey.target) and not is_left_out:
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
