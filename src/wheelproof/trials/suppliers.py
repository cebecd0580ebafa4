"""Naming the project that supplies a missing module, but only on evidence."""

from dataclasses import dataclass

from packaging.utils import canonicalize_name

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules
from wheelproof.model.pins import parse_requirement
from wheelproof.trials.installed import InstalledPackages

_STDLIB = names.STABLE_STDLIB | names.CHANGING_STDLIB | names.PLATFORM_STDLIB | names.OPTIONAL_STDLIB


@dataclass(frozen=True)
class Supplier:
    module: str
    project: str | None  # None if nothing shows which project it is

    @property
    def wording(self) -> str:
        return self.project or f"the project that supplies {self.module}"

    @property
    def package(self) -> str | None:
        """The name to file a finding under, which the ignore setting can match."""
        if self.project:
            return canonicalize_name(self.project)
        if "." in self.module:
            return None
        return canonicalize_name(self.module)


def is_installable(module: str) -> bool:
    top = module.partition(".")[0]
    return top not in _STDLIB or top in names.BUILD_TOOLS


def supplier_of(module: str, modules: Modules, installed: InstalledPackages) -> Supplier:
    project = installed.sibling_with(module) or _in_an_extra(module, modules) or _well_known(module)
    return Supplier(module, project)


def _in_an_extra(module: str, modules: Modules) -> str | None:
    wheel = modules.archive.wheel
    for requirement in map(parse_requirement, wheel.requires):
        is_in_extra = "extra" in (requirement.marker or "") and requirement.name != wheel.name
        if is_in_extra and names.could_supply(requirement.name, module):
            return requirement.name
    return None


def _well_known(module: str) -> str | None:
    if module in names.BUILD_TOOLS:
        return "setuptools"
    project = names.project_for(module)
    is_from_table = project != module.replace(".", "-")
    if is_from_table or module in names.DEVELOPMENT_STAPLES:
        return project
    return None
