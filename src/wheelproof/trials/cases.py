"""One failed import, with all the evidence that an excuse may look at."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules
from wheelproof.model.catalogue import Rule
from wheelproof.model.targets import Target
from wheelproof.trials.diagnosis import Fault, diagnose
from wheelproof.trials.failures import Failure, Frame, own_module_frame


@dataclass(frozen=True)
class ImportContext:
    """The wheel and its environment, as one sweep found them."""

    modules: Modules
    target: Target
    core: Collection[str] = frozenset()  # must import, whatever the reason why not
    passed: Collection[str] = frozenset()
    extra: str = ""  # the one that is installed
    enabled: Collection[str] = frozenset()  # failed without the extra, for a package that it brings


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
