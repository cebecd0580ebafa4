"""The `build` steps of `run`: an sdist of each project, and from that a wheel for each target's Python."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelproof.commands.session import Session
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import StepKind, WheelDigest
from wheelproof.model.targets import Target
from wheelproof.project.building import build_project
from wheelproof.project.layout import header_of
from wheelproof.project.workspace import folders_to_build
from wheelproof.system.files import file_digest, shown


@dataclass
class RunFiles:
    """The files that a run is about."""

    wheels: list[LocalPackage] = field(default_factory=list)
    digests: dict[Path, str] = field(default_factory=dict)  # of sdists too, taken before any was checked


def own_targets(session: Session, lock: Path | None) -> list[Target]:
    """The run's targets whose platform is this machine's. `lock` is the one that the command line names."""
    project = session.project
    headers = [header_of(lock)] if lock else project.headers()
    platforms = list(filter(session.host.can_run, project.platforms(headers)))
    return [Target(python, platform) for python in project.pythons(headers) for platform in platforms]


def build_projects(session: Session, targets: Sequence[Target]) -> RunFiles:
    """A `build` step for the project, or for each member of its workspace."""
    builder = session.builder()
    pythons = sorted({target.python for target in targets})
    root = session.settings.root
    files = RunFiles()
    for folder in folders_to_build(root):
        subject = None if folder == root else shown(folder)
        with session.step(StepKind.BUILD, subject) as step:
            built = build_project(builder, folder, pythons)
            files.digests[built.sdist] = file_digest(built.sdist)
            for wheel in built.wheels:
                _add_wheel(session, files, wheel)
            step.reason = ", ".join(str(wheel.place) for wheel in built.wheels)
    return files


def _add_wheel(session: Session, files: RunFiles, wheel: LocalPackage) -> None:
    assert wheel.path
    digest = file_digest(wheel.path)
    files.wheels.append(wheel)
    files.digests[wheel.path] = digest
    session.collector.wheels.append(WheelDigest(wheel.path.name, digest))


def record_unbuilt(session: Session, wheels: Sequence[LocalPackage], targets: Sequence[Target]) -> None:
    """Record as incomplete each target that got no wheel only because its Python is not here."""
    for target in targets:
        python = target.python
        if any(wheel.fits(session.host.target(python)) for wheel in wheels):
            continue  # the trials report that Python
        is_allowed = any(python.satisfies(wheel.requires_python) for wheel in wheels)
        if is_allowed and not session.resolvers.interpreter(python):
            reason = f"Python {python} was not found on PATH, or through pyenv or uv, so no wheel was built for it"
            session.collector.record(StepKind.BUILD, "incomplete", reason, targets=[target])
