"""Putting a selection of packages into an environment."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.artifacts.modules import Modules
from wheelproof.locks.closure import Closure, version_of
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect
from wheelproof.model.pins import Via
from wheelproof.resolver.protocol import BuildFailed, ResolverFailed
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel
from wheelproof.trials.context import TrialContext
from wheelproof.trials.environment import Environment
from wheelproof.trials.installed import InstalledPackages
from wheelproof.trials.pins import PinChoice, Selection


@dataclass(frozen=True)
class Installation:
    environment: Environment
    selection: Selection

    def packages(self, modules: Modules, siblings: Sequence[Modules] = ()) -> InstalledPackages:
        """Which installed project supplies which module, and why each project is there."""
        closure = self.selection.closure
        versions = {pin.name: version_of(evidence) for pin, evidence in self.selection.evidence_by_pin.items()}
        parents = {}
        for name in closure.edges:
            parents[name] = {via.name for via in closure.via(name) if not via.is_file}
        declared = _declared_by(modules.archive.wheel.name, closure)
        return InstalledPackages(modules, self.environment.records(), versions, declared, parents, siblings)


def empty_environment(context: TrialContext, interpreter: Interpreter, *, keep: bool) -> Environment:
    """Make a venv, which goes when the run ends unless it is to be kept."""
    host = context.project.host
    if keep:
        folder = Path(tempfile.mkdtemp(prefix="wheelproof-kept-"))
        return Environment.create(context.runner, host, interpreter, folder.resolve())
    return Environment.create(context.runner, host, interpreter, context.runner.folder("venv").resolve())


def fetch(context: TrialContext, selection: Selection, installed: Selection | None = None) -> dict[str, Path]:
    """The file of each package that is not yet installed, checked against its hash."""
    wanted = dict(selection.evidence_by_pin)
    wheels = selection.wheels
    built = selection.built
    if installed:
        present = {(pin.name, pin.version) for pin in installed.evidence_by_pin}
        wanted = {pin: evidence for pin, evidence in wanted.items() if (pin.name, pin.version) not in present}
        wheels = [wheel for wheel in wheels if wheel not in installed.wheels]
        built = {name: path for name, path in built.items() if name not in installed.built}
    files = [evidence.file for evidence in wanted.values() if evidence.file]
    paths = parallel(context.indexes.store.path, files, context.indexes.client.connections)
    fetched = {file.name: path for file, path in zip(files, paths, strict=True)}
    given = {wheel.name: wheel.path for wheel in wheels if wheel.path}
    return {**fetched, **built, **given}


def install(pins: PinChoice, environment: Environment, files: dict[str, Path]) -> str:
    """Install exactly these files. Returns the name of the engine that did it."""
    context = pins.context
    try:
        return context.resolvers.install(pins.view, environment.python, files)
    except BuildFailed as failure:
        raise Defect(failure.finding(pins.wheel.place)) from None
    except ResolverFailed as failure:
        said = str(failure).replace(context.runner.scratch().as_posix(), "...")
        message = f"{pins.wheel.name} or a dependency cannot be installed:\n{said}"
        raise Defect(Rule.INSTALL_FAILED.at(pins.wheel, message)) from None


def _declared_by(wheel: str, closure: Closure) -> set[str]:
    """The projects that the wheel asks for: by name, or through an extra of one that it names."""
    edges = [edge for found in closure.edges.values() for edge in found]
    direct = [edge.requirement for edge in edges if not edge.parent and edge.requirement.via == Via(wheel)]
    extras = {(requirement.name, extra) for requirement in direct for extra in requirement.extras}
    through_extras = [edge.requirement for edge in edges if edge.parent and (edge.parent.name, edge.extra) in extras]
    return {requirement.name for requirement in (*direct, *through_extras)}
