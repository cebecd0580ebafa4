"""The excuses for a module that refuses to load on purpose. Their order is in `excuses.EXCUSES`."""

import re
from dataclasses import replace

from wheelproof.artifacts import names
from wheelproof.artifacts.guards import IN_LOOP_ELSE, Guard, GuardKind
from wheelproof.model.targets import Python, Target
from wheelproof.trials.cases import FailedImport
from wheelproof.trials.suppliers import on_other_systems

_FAR_FUTURE = Python(999)


def needs_configured_application(case: FailedImport) -> str | None:
    """The exception asks for set-up, and set-up could prevent it: it is no `raise` that this target always reaches."""
    if not case.asks_for_set_up:
        return None
    guards = case.refusal
    if guards is not None and all(guard.holds(case.context.target) for guard in guards):
        return None
    return f"needs an application to be set up first ({case.failure.types[0]})"


def refuses_this_system(case: FailedImport) -> str | None:
    """The target alone decides the test around the refusal, and that test asks for another system or a newer Python."""
    if not case.refusal:
        return None
    guard = case.refusal[-1]
    target = case.context.target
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
    if case.modules.owns(absent) or absent in names.DEVELOPMENT_STAPLES:
        return None
    return f"refuses to load without {absent}"


def refuses_without_optional_package(case: FailedImport) -> str | None:
    """The refusal is an ImportError that tests for a package which the file tries, or ends a search for one."""
    if not case.refusal or not case.failure.is_import_error:
        return None
    if case.is_enabled_by_extra or case.fault.subject:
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
    for statement in case.modules.archive.sources[path].imports:
        top = statement.module.partition(".")[0]
        if statement.guard_kinds and not case.modules.owns(statement.module) and top not in names.STABLE_STDLIB:
            tried.add(top.lower())
    return tried
