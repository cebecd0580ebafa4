"""Reading a wheel for its targets: which modules fail on each, and whether they are meant for it."""

import functools
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.utils import canonicalize_name

from wheelproof.analysis import stdlib
from wheelproof.analysis.guards import GuardKind, StdlibName
from wheelproof.analysis.import_names import is_for_another_system, project_for
from wheelproof.analysis.importing.expressions import is_plain_type
from wheelproof.analysis.importing.importer import Evaluation, Importer, WheelCode
from wheelproof.analysis.importing.statements import execute
from wheelproof.analysis.importing.values import (
    COMMON_PLATFORMS,
    UNION,
    Feature,
    OwnImport,
    SureFailure,
    ThirdPartyImport,
    Usage,
    absence,
    is_newer_than,
    is_platform_matter,
)
from wheelproof.analysis.module_names import lineage
from wheelproof.analysis.names import Lookup, Names, names_of
from wheelproof.analysis.source import NONE, Import, Operation, Where, dotted
from wheelproof.analysis.wheel import Wheel, reachable
from wheelproof.formats.metadata import ZIP_ERRORS
from wheelproof.formats.wheelfile import malformed
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place, Severity
from wheelproof.model.targets import Target

_NAMED_FOR_UNIX = re.compile(r"(?i)\..*(posix|unix)")
_REFUSAL = "refusal"  # in `Reading.failing`, for a module that raises or exits with nothing missing
_PLATFORM_HINT = "guard the line with a test of sys.platform, or stop claiming that platform"
_PYTHON_HINT = "guard the line with a test of sys.version_info, depend on a backport, or narrow requires-python"


class TargetImports:
    """The result of importing every module of a wheel on one target."""

    def __init__(self, importer: Importer, modules: list[str], entries: list[str]) -> None:
        """`modules` are all that are read, and `entries` are the main package, the scripts and the API modules."""
        self.importer = importer
        self.target = importer.target
        self.modules = modules
        self.entries = entries
        self.failures = importer.import_all([*entries, *modules])

    @cached_property
    def core(self) -> set[str]:
        """The entries, and all that they surely import."""
        return reachable(self.entries, self.importer.needed_by)

    def third_party_imports(self, module: str) -> set[ThirdPartyImport]:
        imports = self.importer.outcomes[module].imports
        return {each for each in imports if isinstance(each, ThirdPartyImport)}

    def is_for_others(self, module: str) -> bool:
        """Whether a module is plainly a back end for other targets: named for them, refusing this one, or guarded."""
        if module in self.core:
            return False
        return self._shows_it_is_for_others(module) or module in self._guarded

    def is_named_for_others(self, name: str) -> bool:
        """Whether the dotted name of a module or a function says that it is for another system."""
        system = self.target.platform.sys_platform
        return is_for_another_system(name, system) or (system == "win32" and bool(_NAMED_FOR_UNIX.search(name)))

    def _shows_it_is_for_others(self, module: str) -> bool:
        failure = self.failures.get(module)
        wheel = self.importer.code.wheel
        if failure and (failure.is_deliberate or wheel.is_alias_of_back_end(module, self.target.platform.sys_platform)):
            return True
        return self.is_named_for_others(module) or module in wheel.only_for_typing

    @cached_property
    def _guarded(self) -> frozenset[str]:
        outcomes = self.importer.outcomes
        reached: set[Place] = set()
        for outcome in outcomes.values():
            reached.update(each.place for each in outcome.imports if isinstance(each, OwnImport))
        back_ends = {name for name in outcomes if name not in self.core and self._shows_it_is_for_others(name)}

        def is_guarded(importer: str, statement: Import) -> bool:
            if importer in back_ends:
                return True
            if Place(self.importer.code.path(importer), statement.line) in reached:
                return False
            return bool(statement.guard_kinds - {GuardKind.FUNCTION})

        return self.importer.code.wheel.only_through(is_guarded)


@dataclass(frozen=True)
class Reading:
    findings: list[Finding]  # each for one target
    in_functions: frozenset[Finding]  # those of the findings that importing would not show
    failing: Mapping[Target, Mapping[str, str]]  # each module that fails to import, with what it misses


def read_wheel_for(
    wheel: Wheel,
    targets: Sequence[Target],
    *,
    api_modules: Sequence[str] = (),
    is_skipped: Callable[[str], object],
) -> Reading:
    """Find what the wheel's code needs that a target lacks."""
    readable = [name for name in sorted(wheel.modules) if _is_read(wheel, name) and not is_skipped(name)]
    entries = _entries(wheel, api_modules, readable)
    wanted = list(dict.fromkeys(targets))
    try:
        with zipfile.ZipFile(wheel.archive.path) as opened:
            code = WheelCode(wheel, opened)
            all_views = _import_on_each(code, wanted, readable, entries)
            views = all_views[: len(wanted)]
            in_functions = list(_function_findings(code, views))
    except (OSError, *ZIP_ERRORS) as error:
        raise malformed(wheel.archive.path, str(error)) from None

    def unskipped(findings: Iterable[Finding]) -> list[Finding]:
        return [each for each in dict.fromkeys(findings) if not is_skipped(each.module or "")]

    on_import = unskipped(_import_findings(views, all_views))
    causes = {(finding.module, finding.message) for finding in on_import}
    later = unskipped(
        replace(finding, cause=(wheel.name, finding.module, finding.message))  # so a module's first use is shown
        for finding in sorted(in_functions, key=lambda finding: finding.line or 0)
        if (finding.module, finding.message) not in causes
    )
    failing = {view.target: _failing(view) for view in views}
    return Reading([*on_import, *later], frozenset(later), failing)


def read_program_for(wheel: Wheel, targets: Sequence[Target]) -> list[Finding]:
    """What a target lacks for the wheel's top-level `__main__`, when that is run as a program."""
    with zipfile.ZipFile(wheel.archive.path) as opened:
        views = _import_on_each(WheelCode(wheel, opened), list(targets), ["__main__"], ["__main__"])
        return [finding.on(view.target) for view in views[: len(targets)] for finding in import_failures(view, views)]


def _is_read(wheel: Wheel, name: str) -> bool:
    """A package's `__main__` is never imported, but it is part of the product."""
    return not wheel.why_not_imported(name.removesuffix(".__main__"))


def _entries(wheel: Wheel, api_modules: Sequence[str], readable: list[str]) -> list[str]:
    scripts = [point.module for point in wheel.archive.entry_points if point.is_script and not point.extras]
    named = [part for name in (*wheel.main, *scripts, *api_modules) for part in lineage(name)]
    return [name for name in dict.fromkeys(named) if name in readable]


def _import_on_each(
    code: WheelCode, targets: list[Target], modules: list[str], entries: list[str]
) -> list[TargetImports]:
    """Import on the targets, then on each system that they leave out, which shows what is a branch for a platform."""
    systems = {target.platform.sys_platform for target in targets}
    others = [platform for platform in COMMON_PLATFORMS if platform.sys_platform not in systems]
    if targets:
        targets = targets + [replace(targets[0], platform=platform) for platform in others]
    evaluations: dict[str, list[Evaluation]] = {}
    return [TargetImports(Importer(code, target, evaluations, execute), modules, entries) for target in targets]


def _import_findings(views: list[TargetImports], all_views: list[TargetImports]) -> Iterator[Finding]:
    for view in views:
        for check in (import_failures, undeclared_imports):
            yield from (finding.on(view.target) for finding in check(view, all_views))


def _function_findings(code: WheelCode, views: list[TargetImports]) -> Iterator[Finding]:
    """What functions use that a target lacks. Importing does not run them."""
    names = names_of(code.wheel)
    for feature, error, module, line, where in _standard_features(names):
        for view in views:
            if view.importer.has(feature) is not False or module not in view.modules:
                continue
            if view.importer.outcomes[module].failure or view.is_for_others(module):
                continue
            if view.is_named_for_others(f"{module}.{where.function}") and is_platform_matter(feature, view.target):
                continue
            if not names.is_covered(module, where, error, view.target):
                failure = SureFailure(None, module, Place(code.path(module), line), feature)
                yield missing_feature(code, failure, view.target, is_core=False).on(view.target)


def _standard_features(names: Names) -> Iterator[tuple[Feature, Sequence[str], str, int, Where]]:
    """Each with the exceptions that its lack raises, and the place that uses it."""
    for use in names.uses:
        for feature in () if names.is_probed(use) else standard_features(use.lookup):
            yield feature, ["TypeError"] if feature.keyword else use.lookup.error, use.module, use.line, use.where
    for module, source in names.wheel.product.items():
        for operation, line, where in source.uses:
            if where.function and isinstance(operation, Operation) and (form := _type_feature(names, operation)):
                yield form, ["TypeError"], module, line, where


@functools.lru_cache(maxsize=2**14)
def standard_features(lookup: Lookup) -> list[Feature]:
    """What to ask the table. It knows classes, and an instance may have data that its class lacks."""
    subjects = standard_names(lookup.dotted, is_import=lookup.is_import)
    keywords = lookup.given.keywords if lookup.given else ()
    features = [Feature(subject, keyword=keyword) for subject in subjects for keyword in keywords]
    is_name_in_question = lookup.is_of_instance == bool(lookup.given)  # a function's name has a use of its own
    return [*map(Feature, subjects), *features] if is_name_in_question else features


def _type_feature(names: Names, operation: Operation) -> Feature | None:
    """The new form of a type that an operator makes: `list[int]` or `int | None`."""
    followed = [names.follower.follow(operand) for operand in operation.operands if operand is not NONE]
    standard = [next(iter(standard_names(dotted(each))), None) for each in followed]
    if operation.operator == "[]":
        is_class = standard[0] and standard[0].name and not standard[0].attribute
        return Feature(standard[0], Usage.SUBSCRIPT) if standard[0] and is_class else None
    own = [defined and defined.is_plain and not defined.bases for defined in map(names.follower.class_of, followed)]
    return UNION if all(is_own or is_plain_type(name) for is_own, name in zip(own, standard, strict=True)) else None


def standard_names(dotted_name: str, *, is_import: bool = False) -> list[StdlibName]:
    """Read a dotted name as a standard module, a name and an attribute. An import needs the module too."""
    module = next((name for name in reversed(lineage(dotted_name)) if stdlib.is_standard(name)), None)
    rest = dotted_name.split(".")[module.count(".") + 1 :] if module else []
    if not module or len(rest) > 2:
        return []
    return [*[StdlibName(module)] * (is_import and bool(rest)), StdlibName(module, *rest)]


def _failing(view: TargetImports) -> dict[str, str]:
    return {module: _missing(view.failures[module]) for module in view.modules if module in view.failures}


def _missing(failure: SureFailure) -> str:
    return str(failure.feature or _REFUSAL)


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
            package = view.importer.code.wheel.name
            yield Rule.NOT_PORTABLE.at(failure.place, message, hint, package=package, module=failure.module)


def _own_version_failure(view: TargetImports, module: str) -> SureFailure | None:
    """A module's own use of what this Python lacks. Its package's failure would hide that until it is fixed."""
    failure = view.importer.outcomes[module].failure
    if not failure or not failure.feature or failure.is_deliberate:
        return None
    if is_platform_matter(failure.feature, view.target):
        return None
    return failure


def missing_feature(code: WheelCode, failure: SureFailure, target: Target, *, is_core: bool) -> Finding:
    assert failure.feature
    is_platform = is_platform_matter(failure.feature, target)
    message = f"{failure.module} uses {failure.feature}, which {absence(failure.feature, target)}"
    oldest = code.wheel.archive.oldest_minor
    if oldest and not is_platform and is_newer_than(failure.feature, target):
        message += f", though the wheel allows 3.{oldest}"
    return Rule.NOT_PORTABLE.at(
        failure.place,
        message,
        _PLATFORM_HINT if is_platform else _PYTHON_HINT,
        package=code.wheel.name,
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
            yield _undeclared(
                code.wheel.name, needed, _severity(view, needed, is_core=is_core, is_left_out=is_left_out)
            )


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


def _undeclared(project_name: str, needed: ThirdPartyImport, severity: Severity) -> Finding:
    top = needed.name.partition(".")[0]
    project = project_for(top)
    return Rule.UNDECLARED_DEPENDENCY.at(
        needed.place,
        f"{needed.module} imports {top} on targets for which no dependency supplies it",
        f"add {project} to dependencies with a marker that covers these targets, or guard the import",
        package=canonicalize_name(project),
        module=needed.module,
        cause=(project_name, "imports", top),
        severity=severity,
    )
