"""Which extras a wheel's modules and scripts are waiting for, and so are worth installing."""

import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from packaging.utils import canonicalize_name

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import is_within, module_of
from wheelproof.index.store import Mismatch
from wheelproof.locks.closure import requirements_of
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect
from wheelproof.model.releases import IndexFile
from wheelproof.model.targets import Target
from wheelproof.proving.environments import TrialResult
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel
from wheelproof.trials.deferred import ImportSite, script_imports
from wheelproof.trials.pins import Selection
from wheelproof.trials.suppliers import is_installable

_LARGEST_TO_LIST = 5 * 10**6  # bytes of a wheel that is downloaded only to see which modules it has


def awaited_extras(release: ReleaseUnderProof, wheel: WheelClaims) -> dict[str, str | None]:
    """The extras that something is waiting for, each with the reason not to install it, if there is one."""
    if not wheel.newest or not wheel.modules.archive.wheel.extras:
        return {}
    finder = _Finder(release, wheel, wheel.newest)
    return release.environments.once((awaited_extras, wheel.modules.archive.path), finder.find)


@dataclass(frozen=True)
class _Finder:
    release: ReleaseUnderProof
    wheel: WheelClaims
    interpreter: Interpreter

    def find(self) -> dict[str, str | None]:
        """Installing one extra can show that a module also waits for a second, so go on until none is new."""
        plain = self._trial("")
        missing = {*plain.imports.wanted.values(), *self._missing_in_scripts(plain)}
        wanted = self._named() | self._suppliers(missing)
        awaited: dict[str, str | None] = {}
        while fresh := sorted(wanted - awaited.keys()):
            awaited |= {extra: self._why_too_costly(extra) for extra in fresh}
            affordable = [extra for extra in fresh if not awaited[extra]]
            for trial in parallel(self._trial, affordable, self.release.context.jobs):
                wanted |= self._suppliers(set(trial.imports.wanted.values()) - missing)
                missing.update(trial.imports.wanted.values())
        return awaited

    def _trial(self, extra: str) -> TrialResult:
        return self.release.environments.newest(self.wheel.modules, self.interpreter, extra)

    def _named(self) -> set[str]:
        """The extras that the settings or an entry point name."""
        settings = self.release.settings
        named = {extra for point in self.wheel.modules.archive.entry_points for extra in point.extras}
        named.update(map(canonicalize_name, settings.asked_extras))
        if settings.all_extras:
            named.update(self.wheel.modules.archive.wheel.extras)
        return {extra for extra in named if extra in self._selections}

    def _missing_in_scripts(self, plain: TrialResult) -> Iterator[str]:
        """What the scripts' functions import that is not installed without an extra."""
        if not plain.installation:
            return
        modules = self.wheel.modules
        sites: list[ImportSite] = []
        for point in modules.archive.entry_points:
            if point.is_script and point.module in modules.all:
                sites += script_imports(modules, point.module, point.attribute)
        installed = plain.installation.packages(modules)
        for imported in {site.statement.module for site in sites}:
            if is_installable(imported) and not modules.owns(imported) and not installed.of(imported):
                yield imported.partition(".")[0]

    @property
    def _target(self) -> Target:
        return self.release.host.target(self.interpreter.python)

    @cached_property
    def _selections(self) -> dict[str, Selection]:
        """What each extra that resolves would install here."""
        selections = {}
        for extra in sorted(self.wheel.modules.archive.wheel.extras):
            try:
                selections[extra] = self.release.environments.selection(self.wheel.modules, self._target, extra)
            except (Defect, Unavailable):
                continue  # resolving for each target reports it
        return selections

    def _suppliers(self, missing: Collection[str]) -> set[str]:
        extras = (self._by_name(module) or self._by_contents(module) for module in missing if is_installable(module))
        return {extra for extra in extras if extra}

    def _by_name(self, module: str) -> str | None:
        """The extra that brings a project named like the module. A direct, small one beats `all` or `dev`."""
        ranks = {}
        for extra, selection in self._selections.items():
            if _supplies(selection.closure.reached, module):
                is_indirect = not _supplies(self._direct(extra), module)
                ranks[extra] = (is_indirect, len(selection.evidence_by_pin))
        return min(ranks, key=lambda extra: ranks[extra], default=None)

    def _by_contents(self, module: str) -> str | None:
        """The smallest extra that names a project whose wheel has the module, whatever that project is called."""
        for extra in sorted(self._selections, key=lambda extra: len(self._files(extra))):
            direct = self._direct(extra)
            files = [file for file in self._files(extra) if file.name in direct]
            for listed in parallel(self._modules_in, files):
                if any(is_within(name, module) for name in listed):
                    return extra
        return None

    def _modules_in(self, file: IndexFile) -> list[str]:
        if not file.is_wheel or (file.size or 0) > _LARGEST_TO_LIST:
            return []
        try:
            with zipfile.ZipFile(self.release.context.indexes.store.path(file)) as archive:
                return list(filter(None, map(module_of, archive.namelist())))
        except (zipfile.BadZipFile, Mismatch):
            return []

    def _direct(self, extra: str) -> list[str]:
        requirements = requirements_of(self.wheel.modules.archive.wheel.requires, self._target, extra)
        return [requirement.name for requirement in requirements]

    def _files(self, extra: str) -> list[IndexFile]:
        return [evidence.file for evidence in self._selections[extra].evidence_by_pin.values() if evidence.file]

    def _why_too_costly(self, extra: str) -> str | None:
        if not self._is_within_budget(extra):
            return "it is larger than max-extra-size"
        if extra in self._named():
            return None
        environments = self.release.environments
        needed_anyway = {pin.name for pin in environments.to_compile(self.wheel.modules, self._target)}
        for pin in environments.to_compile(self.wheel.modules, self._target, extra):
            if pin.name not in needed_anyway:
                return f"{pin.name} would have to be compiled; --extra {extra} does that"
        return None

    def _is_within_budget(self, extra: str) -> bool:
        """Where the index gives no sizes, files are downloaded only until they pass the budget."""
        files = self._files(extra)
        left = self.release.settings.max_extra_size - sum(file.size or 0 for file in files)
        for file in files:
            if file.size is None and left >= 0:
                left -= self.release.context.indexes.store.path(file).stat().st_size
        return left >= 0


def _supplies(projects: Collection[str], module: str) -> bool:
    return any(names.could_supply(project, module) for project in projects)
