"""Naming the project that supplies a missing module, but only on evidence."""

import re
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.model.targets import ALIASES, Platform, Target
from wheelproof.trials.installed import InstalledPackages

_STDLIB = names.STABLE_STDLIB | names.CHANGING_STDLIB | names.PLATFORM_STDLIB | names.OPTIONAL_STDLIB
_SYSTEM_MARKER = re.compile("platform|os_name|implementation")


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
    """Whether a project could supply the module, rather than only the standard library."""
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


def platform_dependency(modules: Modules, target: Target, module: str) -> Requirement | None:
    """Find the wheel's requirement that could supply a module, and that only another platform installs."""
    for requirement in map(parse_requirement, modules.archive.wheel.requires):
        if names.could_supply(requirement.name, module) and _is_for_elsewhere(requirement.marker, target):
            return requirement
    return None


def _is_for_elsewhere(marker: str | None, target: Target) -> bool:
    """Whether it is the platform, and not the Python version or an extra, that makes a marker false."""
    if not marker or not _SYSTEM_MARKER.search(marker) or "extra" in marker or target.matches(marker):
        return False
    if "_version" in marker:
        return any(other.matches(marker) for other in on_other_systems(target))
    return True


def on_other_systems(target: Target) -> list[Target]:
    """Return the same Python on each of the other common operating systems."""
    platforms = map(Platform.parse, ALIASES)
    others = [platform for platform in platforms if platform.sys_platform != target.platform.sys_platform]
    return [replace(target, platform=platform) for platform in others]


def extras_supplying(modules: Modules, target: Target, module: str) -> list[str]:
    """List the wheel's extras that have a requirement which could supply a module."""
    wheel = modules.archive.wheel
    markers = []
    for requirement in map(parse_requirement, wheel.requires):
        if names.could_supply(requirement.name, module) and not target.matches(requirement.marker):
            markers.append(requirement.marker or "")
    extras = []
    for extra in sorted(wheel.extras):
        if any(f'extra == "{extra}"' in marker for marker in markers):
            extras.append(extra)
    return extras
