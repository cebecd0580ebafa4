"""One failed import, with all the evidence that an excuse may look at."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from wheelproof.artifacts import names
from wheelproof.artifacts.guards import SYSTEM_GUARDS, Guard, GuardKind
from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.source import Import
from wheelproof.model.catalogue import Rule
from wheelproof.model.targets import Target
from wheelproof.trials.diagnosis import Fault, diagnose, refusal_guards
from wheelproof.trials.failures import Failure, Frame, module_at, own_module_frame

CHOOSING_GUARDS = SYSTEM_GUARDS | {GuardKind.TRY, GuardKind.OTHER}
_NOT_SET_UP = re.compile(r"ImproperlyConfigured|\w*Not(Configured|Ready|Initiali[sz]ed)\w*")


@dataclass(frozen=True)
class ImportContext:
    """The wheel and its environment, as one sweep found them."""

    modules: Modules
    target: Target
    core: Collection[str] = frozenset()  # must import, whatever the reason why not
    passed: Collection[str] = frozenset()
    extra: str = ""  # the one that is installed
    enabled: Collection[str] = frozenset()  # failed without the extra, for a package that it brings
    loaded: Collection[str] = frozenset()  # by importing the core

    @cached_property
    def unused(self) -> frozenset[str]:
        """The modules whose every import stands under a condition that is false here."""
        return self.modules.only_through(self._is_kept_out).difference(self.loaded)

    def _is_kept_out(self, importer: str, statement: Import) -> bool:
        if any(guard.holds(self.target) is False for guard in statement.guards):
            return True
        kinds = statement.guard_kinds
        if not kinds or kinds & {GuardKind.FUNCTION, GuardKind.TRY}:
            return False
        return importer in self.passed  # had the import run, its failure would have been the importer's


@dataclass(frozen=True)
class FailedImport:
    module: str
    failure: Failure
    context: ImportContext

    @property
    def modules(self) -> Modules:
        return self.context.modules

    @cached_property
    def fault(self) -> Fault:
        return diagnose(self.modules, self.failure)

    @cached_property
    def module_frame(self) -> Frame | None:
        """The innermost top-level line of the wheel's own that was running."""
        return own_module_frame(self.modules, self.failure.frames)

    @property
    def culprit(self) -> str:
        """The module whose own line failed."""
        return module_at(self.module_frame) or self.module

    @property
    def refusal(self) -> tuple[Guard, ...] | None:
        """The guards around the wheel's own `raise` or `assert`. None if something else failed."""
        return refusal_guards(self.modules, self.failure)

    @property
    def sys_platform(self) -> str:
        return self.context.target.platform.sys_platform

    @property
    def is_mistake_in_source(self) -> bool:
        return not {"NameError", "SyntaxError"}.isdisjoint(self.failure.types)

    @property
    def lacks_module_everywhere(self) -> bool:
        """Whether it needs a module of the wheel's own that no other platform's wheel could have."""
        return self.fault.rule is Rule.MODULE_MISSING and self.modules.is_pure

    @property
    def is_imported_by_wheel(self) -> bool:
        return self.module in self.modules.importers

    @property
    def is_extension(self) -> bool:
        found = self.modules.all.get(self.module)
        return found is not None and found.is_extension

    @property
    def is_enabled_by_extra(self) -> bool:
        return self.module in self.context.enabled

    @property
    def may_lack_optional_package(self) -> bool:
        """Whether the wheel may leave the missing package undeclared on purpose."""
        if self.fault.rule is not Rule.UNDECLARED_DEPENDENCY:
            return False
        if self.fault.subject in names.DEVELOPMENT_STAPLES:
            return False
        return not self.is_enabled_by_extra

    @property
    def asks_for_set_up(self) -> bool:
        """Whether the exception is of a class that frameworks raise before an application is set up."""
        failure = self.failure
        if self.fault.subject or (failure.behind and self.modules.owns(failure.behind)):
            return False  # it only rewords the lack of a module
        return bool(failure.types and _NOT_SET_UP.fullmatch(failure.types[0]))

    def is_unused_part(self, is_inside: Callable[[str], bool]) -> bool:
        """Whether only guarded imports enter some code at this module, which lacks a package or more of that code."""
        missing = self.fault.subject
        if not missing or (self.modules.owns(missing) and not is_inside(missing)):
            return False
        for importer, statement in self.modules.importers.get(self.module, ()):
            if not is_inside(importer) and not statement.guard_kinds & CHOOSING_GUARDS:
                return False
        return True
