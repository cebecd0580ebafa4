"""One failed import, with all the evidence that a rule may look at."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wheelproof.analysis.guards import CHOOSING_GUARDS, Guard, GuardKind
from wheelproof.analysis.import_names import DEVELOPMENT_STAPLES, VENDOR_FOLDERS
from wheelproof.analysis.module_names import is_private, lineage
from wheelproof.analysis.source import Import
from wheelproof.analysis.wheel import Wheel
from wheelproof.model.catalogue import Rule
from wheelproof.model.targets import Target
from wheelproof.testenv.failures import Failure, Fault, diagnose, own_module, refusal_guards

_NOT_SET_UP = re.compile(r"ImproperlyConfigured|\w*Not(Configured|Ready|Initiali[sz]ed)\w*")
# What a copy keeps of its origin: a licence, its metadata, or the list of pins that the `vendoring` tool works from.
_PROVENANCE = re.compile(r"(?i)(LICEN[CS]E|COPYING)(?!.*\.py[ci]?$)[^/]*|[^/]+\.(dist|egg)-info/.+|vendor(ed)?\.txt")


@dataclass(frozen=True)
class ImportRun:
    """The wheel and its environment, as importing found them."""

    wheel: Wheel
    target: Target
    core: Collection[str] = frozenset()  # must import, whatever the reason why not
    passed: Collection[str] = frozenset()
    extra: str = ""  # the one that is installed
    enabled: Collection[str] = frozenset()  # failed without the extra, for a package that it brings
    loaded: Collection[str] = frozenset()  # by importing the core
    site: Path | None = None
    extra_holding: Callable[[str], str | None] = lambda module: None
    last_release: Callable[[], Wheel | None] = lambda: None

    @cached_property
    def unused(self) -> frozenset[str]:
        """The modules whose every import stands under a condition that is false here."""
        return self.wheel.only_through(self._is_kept_out).difference(self.loaded)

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
    run: ImportRun

    @property
    def wheel(self) -> Wheel:
        return self.run.wheel

    @cached_property
    def fault(self) -> Fault:
        return diagnose(self.wheel, self.failure)

    @property
    def culprit(self) -> str:
        """The module whose own line failed."""
        return own_module(self.wheel, self.failure.frames) or self.module

    @property
    def refusal(self) -> tuple[Guard, ...] | None:
        """The guards around the wheel's own `raise` or `assert`. None if something else failed."""
        return refusal_guards(self.wheel, self.failure)

    @property
    def sys_platform(self) -> str:
        return self.run.target.platform.sys_platform

    @property
    def is_mistake_in_source(self) -> bool:
        return not {"NameError", "SyntaxError"}.isdisjoint(self.failure.types)

    @property
    def lacks_module_everywhere(self) -> bool:
        """Whether it needs a module of the wheel's own that no other platform's wheel could have."""
        return self.fault.rule is Rule.MODULE_MISSING and self.wheel.is_pure

    @property
    def is_imported_by_wheel(self) -> bool:
        return self.module in self.wheel.importers

    @property
    def is_extension(self) -> bool:
        found = self.wheel.modules.get(self.module)
        return found is not None and found.is_extension

    @property
    def is_enabled_by_extra(self) -> bool:
        return self.module in self.run.enabled

    @property
    def may_lack_optional_package(self) -> bool:
        """Whether the wheel may leave the missing package undeclared on purpose."""
        if self.fault.rule is not Rule.UNDECLARED_DEPENDENCY:
            return False
        if self.fault.missing in DEVELOPMENT_STAPLES:
            return False
        return not self.is_enabled_by_extra

    @property
    def asks_for_set_up(self) -> bool:
        """Whether the exception is of a class that frameworks raise before an application is set up."""
        failure = self.failure
        if self.fault.missing or (failure.behind and self.wheel.owns(failure.behind)):
            return False  # it only rewords the lack of a module
        return bool(failure.types and _NOT_SET_UP.fullmatch(failure.types[0]))

    def is_unused_part(self, is_inside: Callable[[str], bool]) -> bool:
        """Whether only guarded imports enter some code at this module, which lacks a package or more of that code."""
        missing = self.fault.missing
        if not missing or (self.wheel.owns(missing) and not is_inside(missing)):
            return False
        for importer, statement in self.wheel.importers.get(self.module, ()):
            if not is_inside(importer) and not statement.guard_kinds & CHOOSING_GUARDS:
                return False
        return True


def vendored_package(wheel: Wheel, module: str) -> str | None:
    """Name the outermost package around a private module that is named for vendored code, and shows that it is.

    A licence alone is not enough. A fork that the wheel maintains has one too, and must be complete.
    """
    if not is_private(module):
        return None
    for package in lineage(module):
        if not VENDOR_FOLDERS.search(f"{package}."):
            continue
        folder = package.replace(".", "/") + "/"
        inside = (path.removeprefix(folder) for path in wheel.archive.installed if path.startswith(folder))
        if any(map(_PROVENANCE.fullmatch, inside)):
            return package
    return None
