"""One target's view of the wheel: which modules fail, which are its core, and which are not meant for it."""

import re
from functools import cached_property

from wheelproof.artifacts import names
from wheelproof.artifacts.guards import GuardKind
from wheelproof.artifacts.modules import reachable
from wheelproof.artifacts.source import Import
from wheelproof.inspection.reading.importer import Importer
from wheelproof.inspection.reading.values import OwnImport, ThirdPartyImport
from wheelproof.model.findings import Place

_NAMED_FOR_UNIX = re.compile(r"(?i)\..*(posix|unix)")


class TargetImports:
    """The result of importing every module of a wheel on one target."""

    def __init__(self, importer: Importer, modules: list[str], entries: list[str]) -> None:
        """`modules` are all that are read, and `entries` are the main package, the scripts and the API modules."""
        self.importer = importer
        self.target = importer.target
        self.modules = modules
        self.entries = entries
        self.failures = importer.import_all([*entries, *modules])

    @cached_property
    def core(self) -> set[str]:
        """The entries, and all that they surely import."""
        return reachable(self.entries, self.importer.needed_by)

    def third_party_imports(self, module: str) -> set[ThirdPartyImport]:
        imports = self.importer.outcomes[module].imports
        return {each for each in imports if isinstance(each, ThirdPartyImport)}

    def is_for_others(self, module: str) -> bool:
        """Whether a module is plainly a back end for other targets: named for them, refusing this one, or guarded."""
        if module in self.core:
            return False
        return self._shows_it_is_for_others(module) or module in self._guarded

    def _shows_it_is_for_others(self, module: str) -> bool:
        system = self.target.platform.sys_platform
        if names.is_for_another_system(module, system) or (system == "win32" and _NAMED_FOR_UNIX.search(module)):
            return True
        failure = self.failures.get(module)
        return bool(failure and failure.is_deliberate) or module in self.importer.code.modules.only_for_typing

    @cached_property
    def _guarded(self) -> frozenset[str]:
        outcomes = self.importer.outcomes
        reached: set[Place] = set()
        for outcome in outcomes.values():
            reached.update(each.place for each in outcome.imports if isinstance(each, OwnImport))
        excused = {name for name in outcomes if name not in self.core and self._shows_it_is_for_others(name)}

        def is_guarded(importer: str, statement: Import) -> bool:
            if importer in excused:
                return True
            if Place(self.importer.code.path(importer), statement.line) in reached:
                return False
            return bool(statement.guard_kinds - {GuardKind.FUNCTION})

        return self.importer.code.modules.only_through(is_guarded)
