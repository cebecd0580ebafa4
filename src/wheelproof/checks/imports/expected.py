"""Expected failures: why a module outside the core may fail to import with nothing wrong in the wheel.

Each rule is a function whose docstring states its evidence. It returns the reason to show, or None. Evidence is what
was raised, a guard that is false here, or the wheel's metadata. Guesses are in `downgrades`.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from wheelproof.analysis.guards import CHOOSING_GUARDS, IN_LOOP_ELSE, SYSTEM_GUARDS, Guard, GuardKind
from wheelproof.analysis.import_names import (
    BUILD_TOOLS,
    DEVELOPMENT_STAPLES,
    OPTIONAL_STDLIB,
    PLATFORM_STDLIB,
    STABLE_STDLIB,
    TEST_TOOLS,
    is_platform_attribute,
    mentions_another_system,
)
from wheelproof.analysis.module_names import is_private, is_within
from wheelproof.checks.imports.evidence import FailedImport, vendored_package
from wheelproof.dist.paths import is_test_file, is_test_path
from wheelproof.model.catalogue import Rule
from wheelproof.model.targets import Python, Target
from wheelproof.project.config_files import text_of
from wheelproof.testenv.failures import CANNOT_IMPORT
from wheelproof.testenv.providers import extras_providing, on_other_systems, platform_dependency

Expectation = Callable[[FailedImport], str | None]
_RUN_TIME_GUARDS = CHOOSING_GUARDS | {GuardKind.FUNCTION}
_NO_ATTRIBUTE = re.compile(r"module '(?P<module>\w+)' has no attribute '(?P<name>\w+)'")
LACKS_LIBRARY = "needs a system library that this machine lacks"
_LOADS_LIBRARY = re.compile(r"\b(find_library|CDLL|LoadLibrary|dlopen)\(")
_BUILD_GROUPS = ("distutils.", "setuptools.", "egg_info.")
_FAR_FUTURE = Python(999)


def needs_platform_stdlib(case: FailedImport) -> str | None:
    """The missing module is in the standard library of some platforms only."""
    top = _missing_top(case)
    if top in PLATFORM_STDLIB:
        return f"needs {top}, which another platform's standard library has"
    return None


def needs_optional_stdlib(case: FailedImport) -> str | None:
    """The missing module is a part of the standard library that an interpreter can be built without."""
    top = _missing_top(case)
    if top in OPTIONAL_STDLIB:
        return f"needs {top}, which this interpreter was built without"
    return None


def needs_platform_attribute(case: FailedImport) -> str | None:
    """A standard module lacks a name that it is known to have on another platform."""
    message = case.failure.message
    lacks = _NO_ATTRIBUTE.match(message) or CANNOT_IMPORT.match(message)
    if lacks and is_platform_attribute(lacks["module"], lacks["name"]):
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
    if requirement := platform_dependency(case.wheel, case.run.target, top):
        return f"needs {requirement.name}, a dependency on another platform"
    return None


def needs_extra(case: FailedImport) -> str | None:
    """The wheel requires the missing package in an extra that is not installed."""
    missing = case.failure.missing or _reported_by_dependency(case)
    if not missing or case.wheel.owns(missing):
        return None
    extras = extras_providing(case.wheel, case.run.target, missing)
    if not extras and case.fault.rule is Rule.UNDECLARED_DEPENDENCY:
        extras = list(filter(None, [case.run.extra_holding(missing)]))
    if extras and case.run.extra not in extras:
        return f"needs {missing}, which comes with the extra {extras[0]}"
    return None


def _reported_by_dependency(case: FailedImport) -> str:
    """Name the missing module that led another project to raise an exception of its own."""
    frames = case.failure.frames
    if frames and frames[-1].path and frames[-1].path not in case.wheel.sources:
        return case.failure.behind
    return ""


def needs_system_library(case: FailedImport) -> str | None:
    """With an extra, a dependency's extension did not load, or its code that looks for a library gave up."""
    failure = case.failure
    if not case.is_enabled_by_extra or failure.missing or not {"OSError", "ImportError"}.intersection(failure.types):
        return None
    path = next((frame.path for frame in reversed(failure.frames) if frame.path), "")
    if failure.path.endswith((".so", ".pyd")) and not CANNOT_IMPORT.match(failure.message):
        return None if case.wheel.archive.member_at(failure.path) else LACKS_LIBRARY
    if path not in case.wheel.sources and case.run.site and _LOADS_LIBRARY.search(text_of(case.run.site / path)):
        return LACKS_LIBRARY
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
    if case.lacks_module_everywhere or case.module not in case.run.unused:
        return None
    if case.module in case.wheel.only_under(SYSTEM_GUARDS):
        return "is imported only on another platform or Python"
    return None


def is_unused_alternative(case: FailedImport) -> str | None:
    """Every import of the module is in a branch that was not taken, and the fault could go with the other choice."""
    if case.fault.rule is Rule.MODULE_MISSING or case.is_mistake_in_source:
        return None
    if case.module in case.run.unused and not case.is_enabled_by_extra:
        return "is imported only under a condition that is false here"
    return None


def needs_test_tool(case: FailedImport) -> str | None:
    """The missing module is a test tool, and the file is one that a runner loads."""
    found = case.wheel.modules.get(case.module)
    if not found or not found.path or _missing_top(case) not in TEST_TOOLS:
        return None
    if is_test_file(found.path) or is_test_path(found.path):
        return f"is for a test runner, and needs {_missing_top(case)}"
    return None


def is_for_type_checkers(case: FailedImport) -> str | None:
    """The module is private, and every import of it is under TYPE_CHECKING."""
    if is_private(case.module) and case.module in case.wheel.only_for_typing:
        return "is private, and is imported only for type checkers"
    return None


def is_unused_vendored_code(case: FailedImport) -> str | None:
    """The module is in a private copy of another project, is not loaded, and lacks a package or a part of the copy."""
    package = vendored_package(case.wheel, case.module)
    if package and case.is_unused_part(lambda module: is_within(module, package)):
        return f"is a part of a vendored package that the wheel does not load, and needs {case.fault.missing}"
    return None


def is_plugin_without_host(case: FailedImport) -> str | None:
    """An entry point names the module or its package as a plugin, and its group is named for the missing package."""
    if case.fault.rule is not Rule.UNDECLARED_DEPENDENCY or case.is_enabled_by_extra:
        return None
    for point in case.wheel.archive.entry_points:
        if point.is_script or point.module in case.wheel.main:
            continue
        if is_within(case.module, point.module) and _is_host(case.fault.missing, point.group):
            return f"is a plugin, and needs its host {case.fault.missing}"
    return None


def _is_host(module: str, group: str) -> bool:
    if module in BUILD_TOOLS:
        return group.startswith(_BUILD_GROUPS)
    return module.strip("_").partition(".")[0].lower() in group.lower()


def is_imported_conditionally(case: FailedImport) -> str | None:
    """Every import of the module is guarded, and an undeclared package is missing."""
    if case.may_lack_optional_package and case.module in case.wheel.only_under(_RUN_TIME_GUARDS):
        return f"is imported only conditionally, and needs {case.fault.missing}"
    return None


def needs_configured_application(case: FailedImport) -> str | None:
    """The exception asks for set-up, and set-up could prevent it: it is no `raise` that this target always reaches."""
    if not case.asks_for_set_up:
        return None
    guards = case.refusal
    if guards is not None and all(guard.holds(case.run.target) for guard in guards):
        return None
    return f"needs an application to be set up first ({case.failure.types[0]})"


def refuses_this_system(case: FailedImport) -> str | None:
    """The target alone decides the test around the refusal, and that test asks for another system or a newer Python."""
    if not case.refusal:
        return None
    guard = case.refusal[-1]
    target = case.run.target
    if guard.holds(target) and (_asks_for_newer_python(guard, target) or _asks_for_another_system(guard, target)):
        return "refuses this platform or Python"
    return None


def _asks_for_newer_python(guard: Guard, target: Target) -> bool:
    if guard.holds(replace(target, python=_FAR_FUTURE)) is False:
        return True
    # No target is a Python 4, so its version is written into the condition.
    on_python_4 = (guard.condition or "").replace("sys.version_info", "(4, 0, 0)")
    return guard._replace(condition=on_python_4).holds(target) is False


def _asks_for_another_system(guard: Guard, target: Target) -> bool:
    """Tell a demand for another system from code that singles this one out, and then fails on it."""
    if GuardKind.PLATFORM not in guard.kinds:
        return False
    if target.platform.sys_platform == "win32":
        return True  # to single out Windows is to ask for POSIX
    return any(guard.holds(other) for other in on_other_systems(target))


def refuses_without_named_package(case: FailedImport) -> str | None:
    """The refusal follows a failed import of another project's module."""
    absent = case.failure.absent_module
    if not absent or case.refusal is None or case.is_enabled_by_extra:
        return None
    if case.wheel.owns(absent) or absent in DEVELOPMENT_STAPLES:
        return None
    return f"refuses to load without {absent}"


def refuses_without_optional_package(case: FailedImport) -> str | None:
    """The refusal is an ImportError that tests for a package which the file tries, or ends a search for one."""
    if not case.refusal or not case.failure.is_import_error:
        return None
    if case.is_enabled_by_extra or case.fault.missing:
        return None
    guard = case.refusal[-1]
    tried = _tried_packages(case)
    tested = re.findall("[a-z0-9]+", (guard.condition or "").lower())
    if tried.intersection(tested) or (tried and guard == IN_LOOP_ELSE):
        return "refuses to load without an optional package"
    return None


def _tried_packages(case: FailedImport) -> set[str]:
    """Name, in lower case, the other projects that the refusing file imports under a guard."""
    path = case.failure.frames[-1].path
    tried = set()
    for statement in case.wheel.sources[path].imports:
        top = statement.module.partition(".")[0]
        if statement.guard_kinds and not case.wheel.owns(statement.module) and top not in STABLE_STDLIB:
            tried.add(top.lower())
    return tried


# These show that a module is for another system. They say nothing for a public module that imports it regardless.
_FOR_ANOTHER_SYSTEM: tuple[Expectation, ...] = (
    needs_platform_stdlib,
    needs_platform_attribute,
    needs_windows_stdlib,
    needs_platform_dependency,
    refuses_this_system,
)


_EXPECTED: tuple[Expectation, ...] = (
    *_FOR_ANOTHER_SYSTEM,
    # What it needs is somewhere else.
    needs_optional_stdlib,
    needs_extra,
    needs_system_library,
    # It refuses on purpose.
    needs_configured_application,
    refuses_without_named_package,
    refuses_without_optional_package,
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


def why_expected(case: FailedImport) -> str | None:
    """Return the reason that the first rule to apply gives. No failure of the core is expected."""
    if case.module in case.run.core:
        return None
    for rule in _EXPECTED:
        if rule in _FOR_ANOTHER_SYSTEM and _is_meant_for_every_system(case):
            continue
        if reason := rule(case):
            return reason
    return None


def _is_meant_for_every_system(case: FailedImport) -> bool:
    """Whether this is a public module that failed in another of the wheel's, with no sign of being a back end."""
    if case.culprit == case.module or is_private(case.module):
        return False
    if mentions_another_system(case.module, case.sys_platform) or case.wheel.is_alias_of_back_end(
        case.module, case.sys_platform
    ):
        return False
    return case.module not in case.wheel.only_under(CHOOSING_GUARDS)


def _missing_top(case: FailedImport) -> str:
    return case.failure.missing.partition(".")[0]
