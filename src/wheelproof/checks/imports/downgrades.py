"""The rules that make a warning of an error: a convincing name, a message's wording, or the last release."""

import re
from collections.abc import Callable

from wheelproof.analysis.guards import SYSTEM_GUARDS, GuardKind
from wheelproof.analysis.import_names import VENDOR_FOLDERS, could_provide, is_for_another_system
from wheelproof.analysis.module_names import is_private
from wheelproof.checks.imports.evidence import FailedImport
from wheelproof.dist.paths import is_test_file, is_test_path
from wheelproof.locks.closure import requirements_of
from wheelproof.model.catalogue import Rule
from wheelproof.testenv.failures import imports_at

_NAMES_SYSTEM = re.compile(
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
_PLACEHOLDER = re.compile("name '__[A-Z_]+__' is not defined")
_MAY_NOT_RUN = frozenset([GuardKind.FUNCTION, GuardKind.TRY, GuardKind.TYPING])
_FLAG = re.compile(r"(not )?[\w.]+(\(\))?")


def may_lack_optional_package(case: FailedImport) -> bool:
    """An undeclared package is missing, and users are not meant to import the module, or had to bring it before."""
    if not case.may_lack_optional_package:
        return False
    if is_private(case.module) or _is_named_as_vendored(case.module) or case.wheel.is_loose(case.module):
        return True
    earlier = case.run.last_release()
    if not earlier or not case.fault.place:
        return False
    needed = requirements_of(earlier.package.requires, case.run.target)
    if any(could_provide(requirement.name, case.fault.missing) for requirement in needed):
        return False
    source = earlier.source_at(case.fault.place.file)
    return any(
        before.module.partition(".")[0] == now.module.partition(".")[0]
        and before.guard_kinds & _MAY_NOT_RUN <= now.guard_kinds
        for now in imports_at(case.wheel, case.fault.place)
        for before in source.imports
    )


def may_be_script(case: FailedImport) -> bool:
    """Nothing imports the file, and its folder has no __init__.py or is named for testing."""
    if case.fault.rule is not Rule.IMPORT_FAILED or case.is_imported_by_wheel:
        return False
    return case.wheel.is_loose(case.module) or ".testing." in case.module


def may_be_test_or_example(case: FailedImport) -> bool:
    """It is named as a test is, or is in a folder of tests or examples, and only its like import it."""
    importers = [importer for importer, _ in case.wheel.importers.get(case.module, ())]
    return all(_is_named_as_test(case, module) for module in (case.module, *importers))


def _is_named_as_test(case: FailedImport, module: str) -> bool:
    found = case.wheel.modules.get(module)
    if not found or not found.path:
        return False
    root = next((root for root in case.wheel.roots if module.startswith(f"{root}.")), module)
    below_root = found.path.split("/", root.count("."))[-1]
    if is_test_path(below_root):
        return True
    has_tests = any(function.startswith("test") for function in case.wheel.source(module).functions)
    return is_test_file(found.path) and (has_tests or module.endswith(".conftest"))


def may_be_for_another_system(case: FailedImport) -> bool:
    """It is convincingly named for another system, and the fault is one that a system can cause."""
    if case.lacks_module_everywhere or case.is_mistake_in_source:
        return False
    return is_for_another_system(case.module, case.sys_platform)


def may_be_kept_out(case: FailedImport) -> bool:
    """Each import of it is under a guard that seems to be about the system, and that cannot be answered."""
    if case.lacks_module_everywhere or case.module not in case.wheel.only_under(SYSTEM_GUARDS):
        return False
    for _, statement in case.wheel.importers.get(case.module, ()):
        guards = [guard for guard in statement.guards if guard.kinds & SYSTEM_GUARDS]
        if guards and all(guard.holds(case.run.target) for guard in guards):
            return False
    return True


def may_be_trimmed(case: FailedImport) -> bool:
    """Its folder is named for vendored code. So is that of the module which it lacks, or it is private and unused."""
    if not _is_named_as_vendored(case.module):
        return False
    if _is_named_as_vendored(case.fault.missing):
        return True
    return is_private(case.module) and case.is_unused_part(_is_named_as_vendored)


def _is_named_as_vendored(module: str) -> bool:
    return bool(VENDOR_FOLDERS.search(module))


def may_need_set_up(case: FailedImport) -> bool:
    return case.asks_for_set_up


def may_be_template(case: FailedImport) -> bool:
    """A name like __THIS__ is undefined, and nothing in the wheel imports the module."""
    is_own_line = case.culprit == case.module
    return is_own_line and not case.is_imported_by_wheel and bool(_PLACEHOLDER.fullmatch(case.failure.message))


def may_refuse_this_system(case: FailedImport) -> bool:
    """Its own refusal names a system, or stands under a flag that is named for one."""
    guards = case.refusal
    if guards is None or case.culprit != case.module:
        return False
    if guards and guards[-1].kinds & SYSTEM_GUARDS and _FLAG.fullmatch(guards[-1].condition or ""):
        return True
    return bool(_NAMES_SYSTEM.search(case.failure.message))


def may_refuse_on_purpose(case: FailedImport) -> bool:
    """The refusal asks for a package, or says that the module has gone or is not for a plain import."""
    failure = case.failure
    if case.is_enabled_by_extra or case.fault.missing:
        return False
    if (case.refusal is not None or failure.behind) and _ASKS_FOR_PACKAGE.search(failure.message):
        return True
    if case.refusal is None:
        return False
    if failure.is_import_error and _LACKS_PACKAGE.search(failure.message):
        return True
    if case.culprit != case.module:
        return False
    if failure.is_import_error and _RETIRED.search(failure.message):
        return True
    return bool(_NOT_FOR_IMPORT.search(failure.message))


_DOWNGRADES: tuple[Callable[[FailedImport], bool], ...] = (
    may_lack_optional_package,
    may_be_script,
    may_be_test_or_example,
    may_be_for_another_system,
    may_be_kept_out,
    may_be_trimmed,
    may_need_set_up,
    may_be_template,
    may_refuse_this_system,
    may_refuse_on_purpose,
)


def is_only_likely(case: FailedImport) -> bool:
    return any(rule(case) for rule in _DOWNGRADES)
