"""Building the project's sdist, and wheels from an sdist."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.artifacts.sdist import Sdist, open_sdist
from wheelproof.engines.engine import BackendFailed
from wheelproof.engines.selection import Engines
from wheelproof.engines.view import IndexView
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.index.indexes import Indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable, UsageError
from wheelproof.model.findings import Finding, Place
from wheelproof.model.inputs import LocalPackage
from wheelproof.model.pythons import OLDEST_MINOR, Python
from wheelproof.project.build_system import project_field
from wheelproof.project.checkout import copy_project
from wheelproof.project.project import Project
from wheelproof.system.files import shown
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.process import Runner

_MINORS_AHEAD = 5  # how far past the running Python to look for an interpreter


@dataclass(frozen=True)
class Builder:
    """What a build works with."""

    project: Project
    indexes: Indexes
    engines: Engines
    runner: Runner

    def tools(self, interpreter: Interpreter, folder: Path | None) -> contextlib.AbstractContextManager[IndexView]:
        """The build tools, for a block that builds the project in `folder`: the locked ones, or else the index's."""
        if self.engines.build_lock:
            return self.engines.build_lock.for_project(interpreter.python, folder)
        return contextlib.nullcontext(IndexView(self.indexes.pool(), self.project.host.target(interpreter.python)))

    def interpreters(self, pythons: Iterable[Python], requires_python: str | None) -> Iterator[Interpreter]:
        """Those of these Pythons that this machine has and Requires-Python allows. Each is looked for when needed."""
        for python in pythons:
            if not python.satisfies(requires_python):
                continue
            interpreter = self.engines.interpreter(python)
            if interpreter and interpreter.python.satisfies(requires_python):
                yield interpreter

    def interpreter(self, requires_python: str | None, preferred: Sequence[Python] = ()) -> Interpreter:
        """The allowed interpreter nearest to the running one, a preferred one first. Raises Unavailable if none."""
        running = self.project.host.python

        def distance(python: Python) -> tuple[int, bool]:
            return abs(python.minor - running.minor), python.free_threaded

        every = map(Python, range(OLDEST_MINOR, running.minor + _MINORS_AHEAD + 1))
        pythons = [*sorted(preferred, key=distance), *sorted(every, key=distance)]
        for interpreter in self.interpreters(pythons, requires_python):
            return interpreter
        raise Unavailable(f"the build needs Python {requires_python}, which was not found")


@dataclass(frozen=True)
class WheelBuild:
    """One attempt to build a wheel, which has either the wheel or the failure."""

    interpreter: Interpreter
    wheel: LocalPackage | None = None
    failure: BackendFailed | None = None


@dataclass(frozen=True)
class ProjectBuild:
    sdist: Path
    wheels: list[LocalPackage]


def build_project(builder: Builder, folder: Path, pythons: Sequence[Python]) -> ProjectBuild:
    """Build the sdist, and from that wheels for those of the Pythons that are here. Raises Defect if a build fails."""
    path = build_sdist(builder, folder)
    try:
        sdist = open_sdist(path)
    except Defect as defect:
        raise defect.in_file(path.name) from None
    requires_python = sdist.headers["Requires-Python"]
    first = _first_interpreter(builder, folder, requires_python, pythons)
    interpreters = list(builder.interpreters(pythons, requires_python))
    others = [interpreter for interpreter in interpreters if interpreter != first]
    builds = list(build_wheels(builder, sdist, [first, *others], folder))
    failed = [build for build in builds if build.failure]
    if failed:
        raise Defect(_wheel_failure(builder, folder, failed))
    wheels = [build.wheel for build in builds if build.wheel]
    return ProjectBuild(path, _without_spare(builder, wheels, interpreters))


def _first_interpreter(
    builder: Builder, folder: Path, requires_python: str | None, preferred: Sequence[Python] = ()
) -> Interpreter:
    """With a build lock, only a Python that has one will do."""
    if build_lock := builder.engines.build_lock:
        return build_lock.interpreter(folder)
    return builder.interpreter(requires_python, preferred)


def _without_spare(builder: Builder, wheels: list[LocalPackage], used: Sequence[Interpreter]) -> list[LocalPackage]:
    """Leave out the first wheel if the others serve every Python, as an abi3 wheel from an older Python does."""
    others = wheels[1:]
    targets = [builder.project.host.target(interpreter.python) for interpreter in used]
    if others and all(any(wheel.fits(target) for wheel in others) for target in targets):
        return others
    return wheels


def _wheel_failure(builder: Builder, folder: Path, failed: Sequence[WheelBuild]) -> Finding:
    pythons = ", ".join(str(build.interpreter.python.series) for build in failed)
    heading = f"{_label(builder, folder)} does not build from its sdist on Python {pythons}"
    return Rule.BUILD_FAILED.at(None, f"{heading}:\n{failed[0].failure}")


def _label(builder: Builder, folder: Path) -> str:
    if folder == builder.project.settings.root:
        return "the project"
    return f"the project in {shown(folder)}"


def build_sdist(builder: Builder, folder: Path) -> Path:
    """Build a project's sdist, from a copy of its folder. Raises Defect if that fails."""
    _require_buildable(folder)
    interpreter = _first_interpreter(builder, folder, project_field(folder, "requires-python"))
    source = copy_project(folder, builder.runner)
    try:
        with builder.tools(interpreter, folder) as view:
            return builder.engines.build_one(view, source, "sdist", interpreter.executable)
    except BackendFailed as failure:
        raise Defect(Rule.BUILD_FAILED.at(None, f"{_label(builder, folder)} does not build:\n{failure}")) from None


def build_wheels(
    builder: Builder, sdist: Sdist, interpreters: Iterable[Interpreter], folder: Path | None = None
) -> Iterator[WheelBuild]:
    """Build with each interpreter that no earlier wheel serves, so once if the wheel is pure or abi3.

    If the first build fails, no other is tried. `folder` is the project that the sdist was built from.
    """
    tag_sets: list[str] = []
    for interpreter in interpreters:
        target = builder.project.host.target(interpreter.python)
        if any(target.rank(tags) is not None for tags in tag_sets):
            continue
        build = build_from_sdist(builder, sdist, interpreter, folder)
        if build.wheel and build.wheel.tags in tag_sets:
            continue
        yield build
        if build.wheel:
            tag_sets.append(build.wheel.tags or "")
        elif not tag_sets:
            return


def build_from_sdist(
    builder: Builder, sdist: Sdist, interpreter: Interpreter, folder: Path | None = None
) -> WheelBuild:
    """Build one wheel from a fresh copy of the sdist. Raises Defect if no installer would take that wheel."""
    source = _unpacked(builder.runner, sdist)
    try:
        with builder.tools(interpreter, folder) as view:
            path = builder.engines.build_one(view, source, "wheel", interpreter.executable)
    except BackendFailed as failure:
        return WheelBuild(interpreter, failure=failure)
    try:
        return WheelBuild(interpreter, replace(read_wheel(path), place=Place(path.name)))
    except Defect as defect:
        raise defect.in_file(path.name) from None


def _require_buildable(root: Path) -> None:
    if not any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise UsageError("no wheel was named, and there is no pyproject.toml or setup.py to build one from")


def build_member(engines: Engines, view: IndexView, folder: Path, python: str) -> Path:
    """Build the wheel of a workspace's member that another one needs, from its sdist. Raises BackendFailed."""
    sdist = engines.build_one(view, copy_project(folder, engines.runner), "sdist", python)
    return engines.build_one(view, _unpacked(engines.runner, open_sdist(sdist)), "wheel", python)


def unpacked(runner: Runner, sdist: Path) -> Path:
    """A fresh folder with the sdist's files."""
    return _unpacked(runner, open_sdist(sdist))


def _unpacked(runner: Runner, sdist: Sdist) -> Path:
    folder = runner.folder("sdist") / sdist.top
    sdist.unpack(folder)
    return folder
