"""The `build` steps of `prove`: the project's sdist, and the wheels of an sdist that comes with none."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wheelproof.artifacts.sdist import Sdist
from wheelproof.artifacts.source_tree import open_source_tree
from wheelproof.commands.session import Session
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import StepKind, WheelDigest
from wheelproof.model.targets import OLDEST_MINOR, Python
from wheelproof.project.building import Builder, WheelBuild, build_sdist, build_wheels
from wheelproof.project.workspace import folders_to_build
from wheelproof.proving.build_failures import build_failure, doubt_about
from wheelproof.system.files import file_digest, shown
from wheelproof.system.interpreters import Interpreter


def project_sdists(session: Session) -> list[Path]:
    """Build the project's sdist, or that of each member of its workspace. Returns none if a build fails."""
    root = session.settings.root
    folders = folders_to_build(root)
    paths = []
    for folder in folders:
        subject = None if folder == root else shown(folder)
        with session.step(StepKind.BUILD, subject) as step:
            paths.append(build_sdist(_builder(session), folder))
            step.reason = paths[-1].name
    if len(paths) < len(folders):
        return []
    return paths


def wheels_of(session: Session, sdist: Sdist, place: Place, name: str, *, is_from_project: bool) -> list[LocalPackage]:
    """Build the sdist's wheel. If that is for one Python only, also build for the oldest and the newest."""
    builder = _builder(session)
    wheels: list[LocalPackage] = []
    with session.step(StepKind.BUILD, sdist.path.name) as step:
        for build in build_wheels(builder, sdist, _interpreters(builder, sdist, wheels)):
            if build.wheel and build.wheel.path:
                wheels.append(build.wheel)
                session.collector.wheels.append(WheelDigest(build.wheel.path.name, file_digest(build.wheel.path)))
                step.reason = ", ".join(str(wheel.place) for wheel in wheels)
            elif wheels and not _is_claimed(session, sdist, build.interpreter.python):
                step.add([build_failure(sdist, place, name, build, "it does not name that Python")])
            else:
                step.add([_failure(session, sdist, place, name, build, is_from_project=is_from_project)])
                step.is_cut_short = not wheels
    return wheels


def _builder(session: Session) -> Builder:
    return replace(session.builder(), resolvers=session.resolvers.with_fallback())


def _interpreters(builder: Builder, sdist: Sdist, built: list[LocalPackage]) -> Iterator[Interpreter]:
    """The nearest, the oldest and the newest. The last two are looked for only if what is built is not for all."""
    settings = builder.project.settings
    requires_python = sdist.headers["Requires-Python"]
    stated = settings.chosen_pythons or settings.python
    yield builder.interpreter(requires_python, stated)
    if any("py3-none-" in (wheel.tags or "") for wheel in built):
        return
    pythons = sorted(stated or _allowed(sdist))
    for order in (pythons, pythons[::-1]):
        if interpreter := next(builder.interpreters(order, requires_python), None):
            yield interpreter


def _allowed(sdist: Sdist) -> list[Python]:
    """The Pythons to hold against Requires-Python. With no such field, those of the classifiers."""
    every = [Python(minor) for minor in range(OLDEST_MINOR, NEWEST_MINOR + 1)]
    if sdist.headers["Requires-Python"]:
        return every
    return [python for python in every if _is_classified(sdist, python)]


def _is_classified(sdist: Sdist, python: Python) -> bool:
    return f"Programming Language :: Python :: {python.series}" in sdist.headers.get_all("Classifier", [])


def _is_claimed(session: Session, sdist: Sdist, python: Python) -> bool:
    """With no cap, a release cannot have meant a Python that is newer than any that it names."""
    settings = session.settings
    if settings.chosen_pythons or settings.python or python.minor <= session.host.python.minor:
        return True
    is_capped = not Python(NEWEST_MINOR + 1).satisfies(sdist.headers["Requires-Python"])
    return is_capped or _is_classified(sdist, python)


def _failure(
    session: Session, sdist: Sdist, place: Place, name: str, build: WheelBuild, *, is_from_project: bool
) -> Finding:
    """The finding for a failed build. Raises Unavailable if this machine may be the cause."""
    assert build.failure
    known: frozenset[str] = frozenset()
    if is_from_project:
        known = open_source_tree(session.project.folder_of(name), session.runner).paths
    doubt = doubt_about(sdist, build.failure.output, session.host, known=known)
    finding = build_failure(sdist, place, name, build, doubt)
    if doubt:
        raise Unavailable(finding.message)
    return finding
