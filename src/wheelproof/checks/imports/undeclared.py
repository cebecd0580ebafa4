"""Imports that did not fail here, of packages that the wheel does not ask for."""

from collections.abc import Callable, Collection, Iterator

from wheelproof.analysis.guards import IN_FUNCTION
from wheelproof.analysis.import_names import VENDOR_FOLDERS
from wheelproof.analysis.importing.importer import may_provide
from wheelproof.analysis.wheel import Wheel
from wheelproof.locks.closure import Closure
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import Via
from wheelproof.model.text import some
from wheelproof.testenv.providers import Installed, is_installable


def borrowed(installed: Installed, closure: Closure, loaded: Collection[str]) -> Iterator[Finding]:
    """Find the imports in the core that work only because a dependency happens to bring the package in."""
    wheel = installed.wheel
    seen = _declared(installed, closure)
    for importer in sorted(wheel.modules.keys() & set(loaded)):
        for statement in () if VENDOR_FOLDERS.search(importer) else wheel.source(importer).imports:
            if statement.guard_kinds or wheel.owns(statement.module):
                continue
            if (project := installed.of_import(statement)) and project not in seen:
                seen.add(project)
                parents = some(sorted(via.name for via in closure.via(project) if not via.is_file))
                yield Rule.UNDECLARED_DEPENDENCY.at(
                    Place(wheel.path_of(importer), statement.line),
                    f"{importer} imports {statement.module}, which is installed only because "
                    f"{parents or 'another dependency'} needs it",
                    f"add {project} to dependencies",
                    package=project,
                    module=importer,
                    severity="warning",
                    cause=(wheel.name, "borrows", project),
                )


def _declared(installed: Installed, closure: Closure) -> set[str]:
    """What the wheel asks for: by name, through an extra, or through a project that only stands for others."""
    edges = [edge for found in closure.edges.values() for edge in found]
    direct = [
        edge.requirement for edge in edges if not edge.parent and edge.requirement.via == Via(installed.wheel.name)
    ]
    extras = {(requirement.name, extra) for requirement in direct for extra in requirement.extras}
    declared = {requirement.name for requirement in direct}
    declared |= {edge.requirement.name for edge in edges if edge.parent and (edge.parent.name, edge.extra) in extras}
    bundles = declared - set(installed.project_by_module.values())
    return declared | {name for name in closure.edges if any(via.name in bundles for via in closure.via(name))}


def newly_lazy(
    installed: Installed, passed: Collection[str], last_release: Callable[[], Wheel | None]
) -> Iterator[Finding]:
    """Find the imports in functions that will fail, of packages that the last release did not import at all."""
    wheel = installed.wheel
    required = wheel.package.dependency_names
    for importer in sorted(passed):
        for statement in wheel.source(importer).imports:
            top = statement.module.partition(".")[0]
            if statement.guards != (IN_FUNCTION,) or not is_installable(top) or top in wheel.modules:
                continue
            if installed.of_import(statement) or any(may_provide(name, statement.module) for name in required):
                continue
            if VENDOR_FOLDERS.search(importer) or not (earlier := last_release()):
                continue
            if earlier.imports_anywhere(top, wheel.path_of(importer)):
                continue
            provider = installed.provider_of(top)
            yield Rule.UNDECLARED_DEPENDENCY.at(
                Place(wheel.path_of(importer), statement.line),
                f"{importer}.{statement.function} imports {top}, which {wheel.name} does not depend on, and which "
                f"{earlier.package.version} did not import",
                f"add {provider.wording} to dependencies, or to an extra",
                package=provider.package,
                module=importer,
                severity="warning",
                cause=(wheel.name, "imports", top),
            )
