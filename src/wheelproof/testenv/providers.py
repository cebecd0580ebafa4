"""Which distribution provides a module: among those that are installed, or else on evidence."""

import contextlib
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.utils import canonicalize_name

from wheelproof.analysis.import_names import (
    BUILD_TOOLS,
    CHANGING_STDLIB,
    DEVELOPMENT_STAPLES,
    OPTIONAL_STDLIB,
    PLATFORM_STDLIB,
    STABLE_STDLIB,
    could_provide,
    project_for,
)
from wheelproof.analysis.module_names import is_within, lineage, module_of
from wheelproof.analysis.source import Import
from wheelproof.analysis.wheel import Wheel
from wheelproof.locks.closure import requirements_of, version_of
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Defect
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.model.targets import ALIASES, Platform, Target
from wheelproof.project.context import Context, shared
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import Records, environment_for
from wheelproof.testenv.selection import select
from wheelproof.testenv.spec import EnvSpec

_QUOTED_MODULE = re.compile(r"(?:module|from|named) '([\w.]+)'")
_STDLIB = STABLE_STDLIB | CHANGING_STDLIB | PLATFORM_STDLIB | OPTIONAL_STDLIB
_LARGEST_TO_LIST = 5 * 10**6  # bytes of a wheel that is downloaded only to see which modules it has
_SYSTEM_MARKER = re.compile("platform|os_name|implementation")


@dataclass(frozen=True)
class Provider:
    module: str
    project: str | None  # None if nothing shows which project it is

    @property
    def wording(self) -> str:
        return self.project or f"the project that provides {self.module}"

    @property
    def package(self) -> str | None:
        """The name to file a finding under, which the ignore setting can match."""
        if self.project:
            return canonicalize_name(self.project)
        if "." in self.module:
            return None
        return canonicalize_name(self.module)


@dataclass
class Installed:
    """What an environment holds beside the wheel, before any test tool is added."""

    wheel: Wheel
    target: Target
    extra: str = ""
    records: Records = field(default_factory=dict)
    versions: Mapping[str, object] = field(default_factory=dict)
    siblings: Sequence[Wheel] = ()

    @cached_property
    def _project_by_file(self) -> dict[str, str]:
        return {
            path: project for project, paths in self.records.items() if project != self.wheel.name for path in paths
        }

    @cached_property
    def project_by_module(self) -> dict[str, str]:
        return {module: project for path, project in self._project_by_file.items() if (module := module_of(path))}

    def of(self, module: str) -> str | None:
        """Name the project that provides a module, or else the nearest package around it."""
        return next(filter(None, map(self.project_by_module.get, reversed(lineage(module)))), None)

    def of_file(self, path: str) -> str | None:
        return self._project_by_file.get(path)

    def of_import(self, statement: Import) -> str | None:
        """In a namespace package, each name may come from another project."""
        modules = [*(f"{statement.module}.{name}" for name in statement.names), statement.module]
        return next(filter(None, map(self.of, modules)), None)

    def named_in(self, message: str) -> str | None:
        """Name the project whose module an exception's message quotes."""
        quoted = _QUOTED_MODULE.search(message)
        return self.of(quoted[1]) if quoted and not self.wheel.owns(quoted[1]) else None

    def release(self, project: str) -> str:
        """Spell a project with its version, if that is known."""
        return f"{project} {self.versions.get(project) or ''}".strip()

    def provider_of(self, module: str) -> Provider:
        """Who would provide a module that is missing."""
        projects = {other.name for other in self.siblings if module in other.modules} - {self.wheel.name}
        sibling = projects.pop() if len(projects) == 1 else None
        return Provider(module, sibling or _in_an_extra(module, self.wheel) or _well_known(module))


@shared
def installed_in(context: Context, spec: EnvSpec) -> Installed:
    versions = {pin.name: version_of(evidence) for pin, evidence in select(context, spec).evidence_by_pin.items()}
    records = environment_for(context, spec).records()
    return Installed(spec.wheel, spec.target, spec.extra, records, versions, spec.subject.siblings)


def is_installable(module: str) -> bool:
    """Whether a project could supply the module, rather than only the standard library."""
    top = module.partition(".")[0]
    return top not in _STDLIB or top in BUILD_TOOLS


def _in_an_extra(module: str, wheel: Wheel) -> str | None:
    for requirement in map(parse_requirement, wheel.package.requires):
        is_in_extra = "extra" in (requirement.marker or "") and requirement.name != wheel.name
        if is_in_extra and could_provide(requirement.name, module):
            return requirement.name
    return None


def _well_known(module: str) -> str | None:
    if module in BUILD_TOOLS:
        return "setuptools"
    project = project_for(module)
    is_from_table = project != module.replace(".", "-")
    if is_from_table or module in DEVELOPMENT_STAPLES:
        return project
    return None


def platform_dependency(wheel: Wheel, target: Target, module: str) -> Requirement | None:
    """Find the wheel's requirement that could supply a module, and that only another platform installs."""
    for requirement in map(parse_requirement, wheel.package.requires):
        if could_provide(requirement.name, module) and _is_for_elsewhere(requirement.marker, target):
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


def extras_providing(wheel: Wheel, target: Target, module: str) -> list[str]:
    """List the wheel's extras that have a requirement which could supply a module."""
    markers = []
    for requirement in map(parse_requirement, wheel.package.requires):
        if could_provide(requirement.name, module) and not target.matches(requirement.marker):
            markers.append(requirement.marker or "")
    extras = []
    for extra in sorted(wheel.package.extras):
        if any(f'extra == "{extra}"' in marker for marker in markers):
            extras.append(extra)
    return extras


def named_by_extra(plain: EnvSpec, extra: str) -> list[Requirement]:
    always = {each.name for each in requirements_of(plain.package.requires, plain.target)}
    return [each for each in requirements_of(plain.package.requires, plain.target, extra) if each.name not in always]


@shared
def extra_holding(context: Context, plain: EnvSpec, module: str) -> str | None:
    """The smallest extra that names a project whose wheel has the module, whatever that project is called."""

    def size_if_holding(extra: str) -> int:
        with contextlib.suppress(Defect, Unavailable):  # resolving for each target reports it
            listed = (name for each in named_by_extra(plain, extra) for name in _modules_of(context, plain, each))
            if any(is_within(name, module) for name in listed):
                return len(select(context, plain.with_extra(extra)).files)
        return 0

    extras = sorted(plain.package.extras)
    sizes = dict(zip(extras, parallel(size_if_holding, extras), strict=True))
    return min(filter(sizes.get, extras), key=sizes.__getitem__, default=None)


@shared
def _modules_of(context: Context, plain: EnvSpec, requirement: Requirement) -> list[str]:
    """Those in the wheel of the newest release that a requirement allows."""
    view = select(context, plain).view
    if requirement.archive:
        files = [view.index.direct_file(requirement.name, requirement.archive.url)]
    else:
        offered = [] if requirement.name in view.local_packages else view.offered(requirement.name)
        files = [file for file in offered if file.yanked is None and requirement.allows(file.version)]
    file = min(files, key=lambda file: bool(file.version and file.version.is_prerelease), default=None)
    if not file or not file.is_wheel or (file.size or 0) > _LARGEST_TO_LIST:
        return []
    try:
        with zipfile.ZipFile(context.indexes.store.path(file)) as archive:
            return list(filter(None, map(module_of, archive.namelist())))
    except (zipfile.BadZipFile, Mismatch, Unavailable):
        return []
