"""Judging one failed import. The rules are tried in order, and the first that applies decides."""

import re
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from wheelproof.artifacts import names
from wheelproof.artifacts.archive import is_test_path
from wheelproof.artifacts.modules import Modules, is_private, is_within, lineage, module_of
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Severity
from wheelproof.model.pins import parse_requirement
from wheelproof.model.targets import Target
from wheelproof.trials.sweep import Failure, Frame

_ANY_GUARD = frozenset(["function", "try", "version", "platform", "if"])
_SYSTEM_GUARDS = frozenset(["version", "platform"])
_REFUSES_SYSTEM = re.compile(
    r"(?i)(only|requires?|support|available|needs?).{0,40}\b(windows|win32|mac ?os|os ?x|darwin|linux|python \d|pypy)"
    r"|\b(windows|win32|mac ?os|darwin|linux|pypy)\b.{0,12}\bonly|(unsupported|on this) (platform|operating system)"
)
_ASKS_FOR_PACKAGE = re.compile(
    r"(?i)pip install|(please|must|need to|needs to be|to use .{0,60}) install|not installed"
)
_LACKS_PACKAGE = re.compile(r"(?i)\b(install|requires?|required|optional|extra)\b")
_RETIRED = re.compile(r"(?i)\b(moved|removed|renamed|no longer|deprecated|separately|instead)\b")
_CANNOT_IMPORT = re.compile(
    r"cannot import name '(?P<name>\w+)' from (?:partially init\w+ module )?'(?P<module>[\w.]+)'"
)
_NO_ATTRIBUTE = re.compile(r"module '(?P<module>\w+)' has no attribute '(?P<name>\w+)'")
_NOT_FOR_IMPORT = re.compile(
    r"(?i)only (be )?(use|run|call)\w* .{0,30}\b(inside|within|from|as)\b|not (\w+ ){0,3}imported directly"
)
_DEEP = 4  # levels below the wheel's own package
_UNCONFIGURED = re.compile(r"Configured|NotReady|NotInitiali[sz]ed")


@dataclass(frozen=True)
class Skip:
    reason: str


@dataclass(frozen=True)
class Fault:
    rule: Rule
    subject: str = ""  # the module that is missing, if one is
    severity: Severity = "error"


@dataclass(frozen=True)
class Judge:
    modules: Modules
    target: Target
    core: Collection[str]  # must import, whatever the reason why not
    passed: Collection[str]
    extra: str = ""  # the one that is installed
    enabled: Collection[str] = field(default_factory=frozenset)  # failed without it, for a package that it brings

    def traced(self, failure: Failure) -> Failure:
        """A name that is absent because the wheel's own guarded import of it failed stands for that import."""
        if not (taken := _CANNOT_IMPORT.match(failure.message)):
            return failure
        for found in self.modules.source(taken["module"]).imports:
            top = found.module.partition(".")[0]
            is_optional = (
                "try" in found.guard_kinds and not self.modules.owns(top) and top not in sys.stdlib_module_names
            )
            if is_optional and taken["name"] in (found.names or [top]):
                return replace(failure, missing=top)
        return failure

    def verdict(self, module: str, failure: Failure) -> Skip | Fault:
        fault = self._fault(failure)
        if module in self.core:
            return fault
        rules: tuple[Callable[[str, Failure], Skip | None], ...] = (self._elsewhere, self._with_extra, self._refused)
        if skip := next(filter(None, (rule(module, failure) for rule in rules)), None):
            return skip
        if skip := self._never_imported_here(module, failure, fault):
            return skip
        is_unknown = fault.rule is Rule.UNDECLARED_DEPENDENCY and fault.subject not in names.DEVELOPMENT_STAPLES
        if is_unknown and module not in self.enabled:
            return self._optional(module, fault)
        is_aside = self.modules.is_loose(module) or ".testing." in module
        if fault.rule is Rule.IMPORT_FAILED and is_aside and module not in self.modules.importers:
            return Fault(fault.rule, severity="warning")  # perhaps a script that only looks like a module
        return fault

    def order_verdict(self, module: str) -> Skip | Fault:
        """For a module that imports once its siblings have. What matters is whether a user would import it first."""
        if is_private(module) and module in self.modules.importers:
            return Skip("is private, and the wheel imports it in an order that works")
        root = next((name for name in self.modules.roots if is_within(module, name)), module)
        is_plumbing = module.count(".") - root.count(".") >= _DEEP and module in self.modules.importers
        return Fault(Rule.IMPORT_ORDER, severity="warning" if is_plumbing else "error")

    def own_frame(self, failure: Failure, *, module_level: bool = False) -> Frame | None:
        """The innermost frame that is the wheel's own."""
        frames = (frame for frame in reversed(failure.frames) if not module_level or frame.function == "<module>")
        return next((frame for frame in frames if module_of(frame.path) in self.modules.all), None)

    def extras_with(self, name: str) -> list[str]:
        requirements = [
            requirement
            for requirement in map(parse_requirement, self.modules.archive.wheel.requires)
            if names.could_supply(requirement.name, name)
        ]
        optional = [requirement.marker for requirement in requirements if not self.target.matches(requirement.marker)]
        extras = sorted(self.modules.archive.wheel.extras)
        return [extra for extra in extras if any(f'extra == "{extra}"' in (marker or "") for marker in optional)]

    def _fault(self, failure: Failure) -> Fault:
        name = failure.missing or (failure.behind if "ImportError" in failure.types or self._is_raised(failure) else "")
        taken = _CANNOT_IMPORT.match(failure.message)
        if taken and self.modules.would_be_module(taken["module"], taken["name"]):
            return Fault(Rule.MODULE_MISSING, f"{taken['module']}.{taken['name']}")
        if taken and not failure.missing:
            return Fault(Rule.IMPORT_FAILED)
        if name and self.modules.owns(name):
            return Fault(Rule.MODULE_MISSING, name)
        top = name.partition(".")[0]
        is_stdlib = top in names.STABLE_STDLIB | names.CHANGING_STDLIB | names.PLATFORM_STDLIB | names.OPTIONAL_STDLIB
        if name and not failure.has_parent and (not is_stdlib or top in names.BUILD_TOOLS):
            return Fault(Rule.UNDECLARED_DEPENDENCY, name)
        return Fault(Rule.IMPORT_FAILED)

    def _elsewhere(self, module: str, failure: Failure) -> Skip | None:
        top = failure.missing.partition(".")[0]
        if top in names.PLATFORM_STDLIB:
            return Skip(f"needs {top}, which another platform's standard library has")
        if top in names.OPTIONAL_STDLIB:
            return Skip(f"needs {top}, which this interpreter was built without")
        lacks = _NO_ATTRIBUTE.match(failure.message) or _CANNOT_IMPORT.match(failure.message)
        if lacks and lacks["module"] in names.STABLE_STDLIB and names.is_platform_attribute(lacks["name"]):
            return Skip(f"needs {lacks['module']}.{lacks['name']}, which another platform has")
        if failure.message == "name 'WindowsError' is not defined" or (
            failure.frames and failure.message == "win32 only"
        ):
            return Skip("needs a part of the standard library that only Windows has")
        for requirement in map(parse_requirement, self.modules.archive.wheel.requires if top else ()):
            is_for_system = re.search(
                "platform|os_name|implementation", requirement.marker or ""
            ) and "extra" not in str(requirement.marker)
            if (
                is_for_system
                and not self.target.matches(requirement.marker)
                and names.could_supply(requirement.name, top)
            ):
                return Skip(f"needs {requirement.name}, a dependency on another platform")
        return None

    def _with_extra(self, module: str, failure: Failure) -> Skip | None:
        is_foreign = failure.missing and not self.modules.owns(failure.missing)
        extras = self.extras_with(failure.missing) if is_foreign else []
        if extras and self.extra not in extras:
            return Skip(f"needs {failure.missing}, which comes with the extra {extras[0]}")
        return None

    def _is_raised(self, failure: Failure) -> bool:
        return self._refusal(failure) is not None

    def _refusal(self, failure: Failure) -> frozenset[str] | None:
        """The guards around the wheel's own `raise` or `assert`, if that is what failed."""
        frame = failure.frames[-1] if failure.frames and failure.types else None
        source = self.modules.archive.sources.get(frame.path) if frame else None
        return source.refusal_kinds(frame.line) if frame and source else None

    def _refused(self, module: str, failure: Failure) -> Skip | None:
        guards, is_import_error = self._refusal(failure), "ImportError" in failure.types
        if failure.types and _UNCONFIGURED.search(failure.types[0]):
            return Skip(f"needs an application to be set up first ({failure.types[0]})")
        if guards is None and failure.behind and _ASKS_FOR_PACKAGE.search(failure.message):
            guards = frozenset()  # a dependency's refusal, on the wheel's behalf
        if guards is None:
            return None
        if guards & _SYSTEM_GUARDS or _REFUSES_SYSTEM.search(failure.message):
            return Skip("refuses this platform or Python")
        if _NOT_FOR_IMPORT.search(failure.message):
            return Skip("says that it is not for a plain import")
        absent = failure.missing or failure.behind
        if module in self.enabled or (absent and self.modules.owns(absent)):
            return None
        if absent:
            return Skip(f"refuses to load without {absent}")
        if (
            _ASKS_FOR_PACKAGE.search(failure.message)
            or (is_import_error and _LACKS_PACKAGE.search(failure.message))
            or (is_import_error and guards and self._tries_optional_packages(failure.frames[-1]))
        ):
            return Skip("refuses to load without an optional package")
        if is_import_error and not guards and _RETIRED.search(failure.message):
            return Skip("only says that it was moved or removed")
        return None

    def _tries_optional_packages(self, frame: Frame) -> bool:
        guarded = (found.module for found in self.modules.archive.sources[frame.path].imports if found.guard_kinds)
        return any(
            not self.modules.owns(name) and name.partition(".")[0] not in names.STABLE_STDLIB for name in guarded
        )

    def _never_imported_here(self, module: str, failure: Failure, fault: Fault) -> Skip | None:
        modules, found = self.modules, self.modules.all.get(module)
        if found and found.is_extension and failure.missing == module:
            return Skip("is built for another Python or platform")
        if found and found.is_extension and "export function" in failure.message and module not in modules.importers:
            return Skip("is a shared library, not a module")
        if module in modules.only_under(_SYSTEM_GUARDS):
            # The guard held if a module that has it imported without trouble. Inside a function, it has yet to run.
            guards = [
                (who, s)
                for part in lineage(module)
                for who, s in modules.importers.get(part, ())
                if s.guard_kinds & _SYSTEM_GUARDS
            ]
            if all(
                who in self.passed and ("function" not in s.guard_kinds or "version" in s.guard_kinds)
                for who, s in guards
            ):
                return Skip("is imported only on another platform or Python")
        frame = self.own_frame(failure, module_level=True)
        culprit = (frame and module_of(frame.path)) or module
        if frame and is_test_path(frame.path):
            return Skip("imports tests")
        if re.fullmatch("name '__[A-Z_]+__' is not defined", failure.message) and module not in modules.importers:
            return Skip("is a template, with placeholders to fill in")
        if is_private(module) and module in modules.only_for_typing:
            return Skip("is private, and is imported only for type checkers")
        if names.is_for_another_system(culprit, self.target.platform.sys_platform):
            return Skip("is for another platform")
        if names.VENDOR_FOLDERS.search(module) and fault.subject:
            return Skip(f"is a part of a vendored package that the wheel does not load, and needs {fault.subject}")
        return None

    def _optional(self, module: str, fault: Fault) -> Skip | Fault:
        plugins = [point.module for point in self.modules.archive.entry_points if not point.is_script]
        if any(is_within(module, plugin) and plugin not in self.modules.main for plugin in plugins):
            return Skip(f"is a plugin, and needs its host {fault.subject}")
        if fault.subject in names.BUILD_TOOLS:
            return Skip(f"is a build plugin, and needs {fault.subject}")
        if module in self.modules.only_under(_ANY_GUARD):
            return Skip(f"is imported only conditionally, and needs {fault.subject}")
        return Fault(fault.rule, fault.subject, "warning")
