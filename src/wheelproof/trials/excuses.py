"""The reasons why a module outside the core may fail to import with nothing wrong in the wheel.

Each excuse is a function whose docstring states its evidence. It returns the reason to show, or None. Evidence is
what was raised, a guard that is false here, or the wheel's metadata. Guesses are in `doubts`.
"""

import re
from collections.abc import Callable

from wheelproof.artifacts import names
from wheelproof.artifacts.guards import SYSTEM_GUARDS, GuardKind
from wheelproof.artifacts.modules import is_private, is_within
from wheelproof.artifacts.paths import is_test_file, is_test_path
from wheelproof.model.catalogue import Rule
from wheelproof.trials import refusals
from wheelproof.trials.cases import CHOOSING_GUARDS, FailedImport
from wheelproof.trials.diagnosis import CANNOT_IMPORT
from wheelproof.trials.suppliers import extras_supplying, platform_dependency
from wheelproof.trials.vendoring import vendored_package

Excuse = Callable[[FailedImport], str | None]

_RUN_TIME_GUARDS = CHOOSING_GUARDS | {GuardKind.FUNCTION}
_NO_ATTRIBUTE = re.compile(r"module '(?P<module>\w+)' has no attribute '(?P<name>\w+)'")
_BUILD_GROUPS = ("distutils.", "setuptools.", "egg_info.")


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
    if lacks and names.is_platform_attribute(lacks["module"], lacks["name"]):
        return f"needs {lacks['module']}.{lacks['name']}, which another platform has"
    return None


def needs_windows_stdlib(case: FailedImport) -> str | None:
    """WindowsError is undefined, or the standard library itself refuses, as asyncio's modules for Windows do."""
    failure = case.failure
    lacks_builtin = failure.message == "name 'WindowsError' is not defined"
    is_outside_packages = failure.frames and not failure.frames[-1].path
    if lacks_builtin or (is_outside_packages and failure.message == "win32 only"):
        return "needs a part of the standard library that only Windows has"
    return None


def needs_platform_dependency(case: FailedImport) -> str | None:
    """The wheel requires the missing package, under a marker for another platform."""
    top = _missing_top(case)
    if not top:
        return None
    if requirement := platform_dependency(case.modules, case.context.target, top):
        return f"needs {requirement.name}, a dependency on another platform"
    return None


def needs_extra(case: FailedImport) -> str | None:
    """The wheel requires the missing package in an extra that is not installed."""
    missing = case.failure.missing or _reported_by_dependency(case)
    if not missing or case.modules.owns(missing):
        return None
    extras = extras_supplying(case.modules, case.context.target, missing)
    if extras and case.context.extra not in extras:
        return f"needs {missing}, which comes with the extra {extras[0]}"
    return None


def _reported_by_dependency(case: FailedImport) -> str:
    """Name the missing module that led another project to raise an exception of its own."""
    frames = case.failure.frames
    if frames and frames[-1].path and frames[-1].path not in case.modules.archive.sources:
        return case.failure.behind
    return ""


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
    if case.lacks_module_everywhere or case.module not in case.context.unused:
        return None
    if case.module in case.modules.only_under(SYSTEM_GUARDS):
        return "is imported only on another platform or Python"
    return None


def is_unused_alternative(case: FailedImport) -> str | None:
    """Every import of the module is in a branch that was not taken, and the fault could go with the other choice."""
    if case.fault.rule is Rule.MODULE_MISSING or case.is_mistake_in_source:
        return None
    if case.module in case.context.unused and not case.is_enabled_by_extra:
        return "is imported only under a condition that is false here"
    return None


def needs_test_tool(case: FailedImport) -> str | None:
    """The missing module is a test tool, and the file is one that a runner loads."""
    found = case.modules.all.get(case.module)
    if not found or not found.path or _missing_top(case) not in names.TEST_TOOLS:
        return None
    if is_test_file(found.path) or is_test_path(found.path):
        return f"is for a test runner, and needs {_missing_top(case)}"
    return None


def is_for_type_checkers(case: FailedImport) -> str | None:
    """The module is private, and every import of it is under TYPE_CHECKING."""
    if is_private(case.module) and case.module in case.modules.only_for_typing:
        return "is private, and is imported only for type checkers"
    return None


def is_unused_vendored_code(case: FailedImport) -> str | None:
    """The module is in a private copy of another project, is not loaded, and lacks a package or a part of the copy."""
    package = vendored_package(case.modules, case.module)
    if package and case.is_unused_part(lambda module: is_within(module, package)):
        return f"is a part of a vendored package that the wheel does not load, and needs {case.fault.subject}"
    return None


def is_plugin_without_host(case: FailedImport) -> str | None:
    """An entry point names the module or its package as a plugin, and its group is named for the missing package."""
    if case.fault.rule is not Rule.UNDECLARED_DEPENDENCY or case.is_enabled_by_extra:
        return None
    for point in case.modules.archive.entry_points:
        if point.is_script or point.module in case.modules.main:
            continue
        if is_within(case.module, point.module) and _is_host(case.fault.subject, point.group):
            return f"is a plugin, and needs its host {case.fault.subject}"
    return None


def _is_host(module: str, group: str) -> bool:
    if module in names.BUILD_TOOLS:
        return group.startswith(_BUILD_GROUPS)
    return module.strip("_").partition(".")[0].lower() in group.lower()


def is_imported_conditionally(case: FailedImport) -> str | None:
    """Every import of the module is guarded, and an undeclared package is missing."""
    if case.may_lack_optional_package and case.module in case.modules.only_under(_RUN_TIME_GUARDS):
        return f"is imported only conditionally, and needs {case.fault.subject}"
    return None


# These show that a module is for another system. They say nothing for a public module that imports it regardless.
PLATFORM_EXCUSES: tuple[Excuse, ...] = (
    needs_platform_stdlib,
    needs_platform_attribute,
    needs_windows_stdlib,
    needs_platform_dependency,
    refusals.refuses_this_system,
)
EXCUSES: tuple[Excuse, ...] = (
    *PLATFORM_EXCUSES,
    # What it needs is somewhere else.
    needs_optional_stdlib,
    needs_extra,
    # It refuses on purpose.
    refusals.needs_configured_application,
    refusals.refuses_without_named_package,
    refusals.refuses_without_optional_package,
    # It is never imported here.
    is_foreign_extension,
    is_shared_library,
    is_imported_only_elsewhere,
    is_unused_alternative,
    is_for_type_checkers,
    is_unused_vendored_code,
    # Whoever imports it brings the package that it needs.
    needs_test_tool,
    is_plugin_without_host,
    is_imported_conditionally,
)


def find_excuse(case: FailedImport) -> str | None:
    """Return the reason that the first excuse to apply gives. Nothing excuses the core."""
    if case.module in case.context.core:
        return None
    for excuse in EXCUSES:
        if excuse in PLATFORM_EXCUSES and _is_meant_for_every_system(case):
            continue
        if reason := excuse(case):
            return reason
    return None


def _is_meant_for_every_system(case: FailedImport) -> bool:
    """Whether this is a public module that failed in another of the wheel's, with no sign of being a back end."""
    if case.culprit == case.module or is_private(case.module):
        return False
    if names.mentions_another_system(case.module, case.sys_platform):
        return False
    return case.module not in case.modules.only_under(CHOOSING_GUARDS)


def _missing_top(case: FailedImport) -> str:
    return case.failure.missing.partition(".")[0]
