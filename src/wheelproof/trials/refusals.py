"""The excuses for a module that refuses to load on purpose. Their order is in `excuses.EXCUSES`."""

import re

from wheelproof.artifacts import names
from wheelproof.artifacts.guards import GuardKind
from wheelproof.trials.cases import FailedImport
from wheelproof.trials.diagnosis import refusal_guards

SYSTEM_GUARDS = frozenset([GuardKind.VERSION, GuardKind.PLATFORM])
_UNCONFIGURED = re.compile(r"Configured|NotReady|NotInitiali[sz]ed")
_REFUSES_SYSTEM = re.compile(
    r"(?i)(only|requires?|support|available|needs?).{0,40}\b(windows|win32|mac ?os|os ?x|darwin|linux|python \d|pypy)"
    r"|\b(windows|win32|mac ?os|darwin|linux|pypy)\b.{0,12}\bonly|(unsupported|on this) (platform|operating system)"
)
_ASKS_FOR_PACKAGE = re.compile(
    r"(?i)pip install|(please|must|need to|needs to be|to use .{0,60}) install|not installed"
)
_LACKS_PACKAGE = re.compile(r"(?i)\b(install|requires?|required|optional|extra)\b")
_RETIRED = re.compile(r"(?i)\b(moved|removed|renamed|no longer|deprecated|separately|instead)\b")
_NOT_FOR_IMPORT = re.compile(
    r"(?i)only (be )?(use|run|call)\w* .{0,30}\b(inside|within|from|as)\b|not (\w+ ){0,3}imported directly"
)


def needs_configured_application(case: FailedImport) -> str | None:
    """The exception's class is one that frameworks raise before an application is set up."""
    types = case.failure.types
    if types and _UNCONFIGURED.search(types[0]):
        return f"needs an application to be set up first ({types[0]})"
    return None


def refuses_this_system(case: FailedImport) -> str | None:
    """The refusal is under a test of the platform or the version, or its message names one."""
    guards = _guards(case)
    if guards is None:
        return None
    if guards & SYSTEM_GUARDS or _REFUSES_SYSTEM.search(case.failure.message):
        return "refuses this platform or Python"
    return None


def refuses_plain_import(case: FailedImport) -> str | None:
    """The refusal's message says that the module is to be used in some other way."""
    if _guards(case) is not None and _NOT_FOR_IMPORT.search(case.failure.message):
        return "says that it is not for a plain import"
    return None


def refuses_without_named_package(case: FailedImport) -> str | None:
    """The refusal follows a failed import of another project's module."""
    absent = case.failure.absent_module
    if absent and _is_excusable_refusal(case):
        return f"refuses to load without {absent}"
    return None


def refuses_without_optional_package(case: FailedImport) -> str | None:
    """The refusal asks for a package, or is a guarded ImportError in a file that tries optional packages."""
    if _is_excusable_refusal(case) and _is_about_a_package(case):
        return "refuses to load without an optional package"
    return None


def announces_removal(case: FailedImport) -> str | None:
    """The refusal is an unguarded ImportError whose message says that the module has gone."""
    if not _is_excusable_refusal(case) or _guards(case):
        return None
    if case.failure.is_import_error and _RETIRED.search(case.failure.message):
        return "only says that it was moved or removed"
    return None


def _guards(case: FailedImport) -> frozenset[str] | None:
    """Return the kinds of guard around the refusal. None if the failure is no refusal."""
    failure = case.failure
    guards = refusal_guards(case.modules, failure)
    if guards is None and failure.behind and _ASKS_FOR_PACKAGE.search(failure.message):
        return frozenset()  # a dependency's refusal, on the wheel's behalf
    return guards


def _is_excusable_refusal(case: FailedImport) -> bool:
    """Whether the module refused, and not for want of something that the wheel or its extra should supply."""
    if _guards(case) is None or case.is_enabled_by_extra:
        return False
    absent = case.failure.absent_module
    return not (absent and case.modules.owns(absent))


def _is_about_a_package(case: FailedImport) -> bool:
    failure = case.failure
    if _ASKS_FOR_PACKAGE.search(failure.message):
        return True
    if not failure.is_import_error:
        return False
    if _LACKS_PACKAGE.search(failure.message):
        return True
    return bool(_guards(case)) and _tries_optional_packages(case)


def _tries_optional_packages(case: FailedImport) -> bool:
    """Whether the file that refused has a guarded import of another project."""
    path = case.failure.frames[-1].path
    for statement in case.modules.archive.sources[path].imports:
        if not statement.guard_kinds or case.modules.owns(statement.module):
            continue
        if statement.module.partition(".")[0] not in names.STABLE_STDLIB:
            return True
    return False
