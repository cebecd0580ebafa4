"""The reasons why a module outside the core may fail to import with nothing wrong in the wheel.

Each excuse is a function whose docstring states its evidence. It returns the reason to show, or None.
"""

import re
from collections.abc import Callable

from wheelproof.artifacts import names
from wheelproof.artifacts.archive import is_test_path
from wheelproof.artifacts.guards import GuardKind
from wheelproof.artifacts.modules import is_private, is_within, lineage
from wheelproof.model.pins import parse_requirement
from wheelproof.trials import refusals
from wheelproof.trials.cases import FailedImport
from wheelproof.trials.diagnosis import CANNOT_IMPORT, extras_supplying
from wheelproof.trials.failures import module_at
from wheelproof.trials.refusals import SYSTEM_GUARDS

Excuse = Callable[[FailedImport], str | None]

_RUN_TIME_GUARDS = SYSTEM_GUARDS | {GuardKind.FUNCTION, GuardKind.TRY, GuardKind.OTHER}
_NO_ATTRIBUTE = re.compile(r"module '(?P<module>\w+)' has no attribute '(?P<name>\w+)'")
_SYSTEM_MARKER = re.compile("platform|os_name|implementation")
_PLACEHOLDER = re.compile("name '__[A-Z_]+__' is not defined")


def needs_platform_stdlib(case: FailedImport) -> str | None:
    """The missing module is in the standard library of some platforms only."""
    top = _missing_top(case)
    if top in names.PLATFORM_STDLIB:
        return f"needs {top}, which another platform's standard library has"
    return None


def needs_optional_stdlib(case: FailedImport) -> str | None:
    """The missing module is a part of the standard library that an interpreter can be built without."""
    top = _missing_top(case)
    if top in names.OPTIONAL_STDLIB:
        return f"needs {top}, which this interpreter was built without"
    return None


def needs_platform_attribute(case: FailedImport) -> str | None:
    """A standard module lacks a name that it is known to have on another platform."""
    message = case.failure.message
    lacks = _NO_ATTRIBUTE.match(message) or CANNOT_IMPORT.match(message)
    if not lacks or lacks["module"] not in names.STABLE_STDLIB:
        return None
    if names.is_platform_attribute(lacks["name"]):
        return f"needs {lacks['module']}.{lacks['name']}, which another platform has"
    return None


def needs_windows_stdlib(case: FailedImport) -> str | None:
    """WindowsError is undefined, or the message is that of asyncio's modules for Windows."""
    failure = case.failure
    lacks_builtin = failure.message == "name 'WindowsError' is not defined"
    if lacks_builtin or (failure.frames and failure.message == "win32 only"):
        return "needs a part of the standard library that only Windows has"
    return None


def needs_platform_dependency(case: FailedImport) -> str | None:
    """The wheel requires the missing package, under a marker for another platform."""
    top = _missing_top(case)
    if not top:
        return None
    for requirement in map(parse_requirement, case.modules.archive.wheel.requires):
        marker = requirement.marker or ""
        if not _SYSTEM_MARKER.search(marker) or "extra" in marker:
            continue
        if not case.context.target.matches(marker) and names.could_supply(requirement.name, top):
            return f"needs {requirement.name}, a dependency on another platform"
    return None


def needs_extra(case: FailedImport) -> str | None:
    """The wheel requires the missing package in an extra that is not installed."""
    missing = case.failure.missing
    if not missing or case.modules.owns(missing):
        return None
    extras = extras_supplying(case.modules, case.context.target, missing)
    if extras and case.context.extra not in extras:
        return f"needs {missing}, which comes with the extra {extras[0]}"
    return None


def is_foreign_extension(case: FailedImport) -> str | None:
    """The wheel has the compiled file, but this interpreter does not take it for the module."""
    if case.is_extension and case.failure.missing == case.module:
        return "is built for another Python or platform"
    return None


def is_shared_library(case: FailedImport) -> str | None:
    """The compiled file has no init function, and nothing in the wheel imports it."""
    if not case.is_extension or case.is_imported_by_wheel:
        return None
    if "export function" in case.failure.message:
        return "is a shared library, not a module"
    return None


def is_imported_only_elsewhere(case: FailedImport) -> str | None:
    """Every import of the module is under a test of the platform or the version, and each test kept it out."""
    if case.module not in case.modules.only_under(SYSTEM_GUARDS):
        return None
    for part in lineage(case.module):
        for importer, statement in case.modules.importers.get(part, ()):
            guards = statement.guard_kinds
            if guards & SYSTEM_GUARDS and not _guard_held(case, importer, guards):
                return None
    return "is imported only on another platform or Python"


def imports_tests(case: FailedImport) -> str | None:
    """The top-level line that failed is in the wheel's tests."""
    if case.module_frame and is_test_path(case.module_frame.path):
        return "imports tests"
    return None


def is_template(case: FailedImport) -> str | None:
    """A name like __THIS__ is undefined, and nothing in the wheel imports the module."""
    if _PLACEHOLDER.fullmatch(case.failure.message) and not case.is_imported_by_wheel:
        return "is a template, with placeholders to fill in"
    return None


def is_for_type_checkers(case: FailedImport) -> str | None:
    """The module is private, and every import of it is under TYPE_CHECKING."""
    if is_private(case.module) and case.module in case.modules.only_for_typing:
        return "is private, and is imported only for type checkers"
    return None


def is_named_for_another_platform(case: FailedImport) -> str | None:
    """The module whose line failed has another operating system in its name."""
    culprit = module_at(case.module_frame) or case.module
    if names.is_for_another_system(culprit, case.context.target.platform.sys_platform):
        return "is for another platform"
    return None


def is_unused_vendored_code(case: FailedImport) -> str | None:
    """The module is in a folder of vendored code, and fails for want of another module."""
    missing = case.fault.subject
    if missing and names.VENDOR_FOLDERS.search(case.module):
        return f"is a part of a vendored package that the wheel does not load, and needs {missing}"
    return None


def is_plugin_without_host(case: FailedImport) -> str | None:
    """An entry point names the module or its package as a plugin, and an undeclared package is missing."""
    if not case.may_lack_optional_package:
        return None
    for point in case.modules.archive.entry_points:
        if point.is_script or point.module in case.modules.main:
            continue
        if is_within(case.module, point.module):
            return f"is a plugin, and needs its host {case.fault.subject}"
    return None


def is_build_plugin(case: FailedImport) -> str | None:
    """The undeclared package is a build tool, which is there whenever it loads its plugins."""
    if case.may_lack_optional_package and case.fault.subject in names.BUILD_TOOLS:
        return f"is a build plugin, and needs {case.fault.subject}"
    return None


def is_imported_conditionally(case: FailedImport) -> str | None:
    """Every import of the module is guarded, and an undeclared package is missing."""
    if case.may_lack_optional_package and case.module in case.modules.only_under(_RUN_TIME_GUARDS):
        return f"is imported only conditionally, and needs {case.fault.subject}"
    return None


EXCUSES: tuple[Excuse, ...] = (
    # What it needs is somewhere else.
    needs_platform_stdlib,
    needs_optional_stdlib,
    needs_platform_attribute,
    needs_windows_stdlib,
    needs_platform_dependency,
    needs_extra,
    # It refuses on purpose.
    refusals.needs_configured_application,
    refusals.refuses_this_system,
    refusals.refuses_plain_import,
    refusals.refuses_without_named_package,
    refusals.refuses_without_optional_package,
    refusals.announces_removal,
    # It is never imported here.
    is_foreign_extension,
    is_shared_library,
    is_imported_only_elsewhere,
    imports_tests,
    is_template,
    is_for_type_checkers,
    is_named_for_another_platform,
    is_unused_vendored_code,
    # Whoever imports it brings the package that it needs.
    is_plugin_without_host,
    is_build_plugin,
    is_imported_conditionally,
)


def find_excuse(case: FailedImport) -> str | None:
    """Return the reason that the first excuse to apply gives. Nothing excuses the core."""
    if case.module in case.context.core:
        return None
    for excuse in EXCUSES:
        if reason := excuse(case):
            return reason
    return None


def _missing_top(case: FailedImport) -> str:
    return case.failure.missing.partition(".")[0]


def _guard_held(case: FailedImport, importer: str, guards: frozenset[str]) -> bool:
    """Whether a guard kept its import from running, as shown by its module importing without trouble."""
    if importer not in case.context.passed:
        return False
    has_yet_to_run = GuardKind.FUNCTION in guards
    return not has_yet_to_run or GuardKind.VERSION in guards
