"""Imports that importing a module does not run: those in a script's function, and those that look absent."""

from collections.abc import Iterator
from typing import NamedTuple

from wheelproof.artifacts import names
from wheelproof.artifacts.guards import IN_FUNCTION, SYSTEM_GUARDS, GuardKind
from wheelproof.artifacts.modules import Modules, is_within
from wheelproof.artifacts.source import Import
from wheelproof.model.findings import Severity
from wheelproof.model.targets import Target
from wheelproof.trials.vendoring import vendored_package


class ImportSite(NamedTuple):
    importer: str
    statement: Import

    def always_runs(self, target: Target) -> bool:
        """Whether the statement runs on the target whenever its function does."""
        return all(guard == IN_FUNCTION or guard.holds(target) for guard in self.statement.guards)


def script_imports(modules: Modules, module: str, function: str) -> Iterator[ImportSite]:
    """Yield the imports in a script's function, and in the wheel's functions that it is certain to call."""
    seen = set()
    pending = [(module, function)]
    while pending:
        module, function = pending.pop()
        if (module, function) in seen:
            continue
        seen.add((module, function))
        source = modules.source(module)
        if function not in source.calls:
            pending += [(origin, function) for origin in _origins(modules, module, function)]
            continue
        pending += [(module, called) for called in source.calls[function]]
        for statement in source.imports:
            if statement.function == function and statement.guards.count(IN_FUNCTION) == 1:
                yield ImportSite(module, statement)


def _origins(modules: Modules, module: str, name: str) -> Iterator[str]:
    """Yield the modules that a name is imported from, unconditionally."""
    for statement in modules.source(module).imports:
        if name in statement.names and set(statement.guards) <= {IN_FUNCTION}:
            yield statement.module


def weigh_absence(modules: Modules, site: ImportSite, target: Target) -> Severity | None:
    """Say how much it matters that an import names a module which the wheel lacks. None if it does not run here."""
    kinds = _undecided_kinds(site, target)
    if kinds is None or kinds & {GuardKind.TYPING, *SYSTEM_GUARDS}:
        return None
    imported = site.statement.module
    vendored = vendored_package(modules, site.importer)
    if vendored and is_within(imported, vendored):
        return None
    if names.VENDOR_FOLDERS.search(site.importer) and names.VENDOR_FOLDERS.search(f"{imported}."):
        return "warning"
    is_foreign = names.is_for_another_system(f"{site.importer}.{imported}", target.platform.sys_platform)
    if GuardKind.OTHER in kinds or (is_foreign and not modules.is_pure):
        return "warning"
    return "error"


def _undecided_kinds(site: ImportSite, target: Target) -> set[GuardKind] | None:
    """Return the kinds of the guards that the target does not decide. None if one of them is false."""
    kinds: set[GuardKind] = set()
    is_program = site.importer.endswith(".__main__")
    for guard in site.statement.guards:
        holds = guard.holds(target)
        if holds is False:
            return None
        is_start = is_program and guard.branch and (guard.condition or "").startswith("__name__ ==")
        if holds is None and not is_start:
            kinds |= guard.kinds
    return kinds
