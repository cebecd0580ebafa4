"""Building the project's sdist, and wheels from an sdist."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.artifacts.sdist import Sdist, open_sdist
from wheelproof.engines.build_lock import BuildLock
from wheelproof.engines.engine import BackendFailed, EngineFailed
from wheelproof.engines.selection import Engines
from wheelproof.engines.view import IndexView
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.index.indexes import Indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable, UsageError
from wheelproof.model.findings import Place
from wheelproof.model.pins import LocalPackage
from wheelproof.model.targets import OLDEST_MINOR, Python
from wheelproof.project.checkout import copy_project
from wheelproof.project.project import Project
from wheelproof.system.files import read_toml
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

    def view(self, interpreter: Interpreter) -> IndexView:
        return IndexView(self.indexes.pool(), self.project.host.target(interpreter.python))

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


def build_sdist(builder: Builder) -> Path:
    """Build the project's sdist, from a copy of its folder. Raises Defect if that fails."""
    root = builder.project.settings.root
    _require_buildable(root)
    interpreter = builder.interpreter(_requires_python(root))
    source = copy_project(root, builder.runner)
    try:
        return builder.engines.build_one(builder.view(interpreter), source, "sdist", interpreter.executable)
    except BackendFailed as failure:
        raise Defect(Rule.BUILD_FAILED.at(None, f"the project does not build:\n{failure}")) from None


def build_wheels(builder: Builder, sdist: Sdist, interpreters: Iterable[Interpreter]) -> Iterator[WheelBuild]:
    """Build with each interpreter that no earlier wheel serves, so once if the wheel is pure or abi3.

    If the first build fails, no other is tried.
    """
    tag_sets: list[str] = []
    for interpreter in interpreters:
        target = builder.project.host.target(interpreter.python)
        if any(target.rank(tags) is not None for tags in tag_sets):
            continue
        build = build_from_sdist(builder, sdist, interpreter)
        if build.wheel and build.wheel.tags in tag_sets:
            continue
        yield build
        if build.wheel:
            tag_sets.append(build.wheel.tags or "")
        elif not tag_sets:
            return


def build_from_sdist(builder: Builder, sdist: Sdist, interpreter: Interpreter) -> WheelBuild:
    """Build one wheel from a fresh copy of the sdist. Raises Defect if no installer would take that wheel."""
    source = builder.runner.folder("sdist") / sdist.top
    sdist.unpack(source)
    try:
        path = builder.engines.build_one(builder.view(interpreter), source, "wheel", interpreter.executable)
    except BackendFailed as failure:
        return WheelBuild(interpreter, failure=failure)
    # A built wheel goes by its name, since its folder is a temporary one.
    try:
        return WheelBuild(interpreter, replace(read_wheel(path), place=Place(path.name)))
    except Defect as defect:
        raise Defect(*(replace(finding, file=path.name) for finding in defect.findings)) from None


def _require_buildable(root: Path) -> None:
    if not any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise UsageError("no wheel was named, and there is no pyproject.toml or setup.py to build one from")


def _requires_python(root: Path) -> str | None:
    """What pyproject.toml states. The build itself reports a table that is wrong."""
    pyproject = root / "pyproject.toml"
    if not pyproject.is_file():
        return None
    try:
        return str(read_toml(pyproject)["project"]["requires-python"])
    except (LookupError, TypeError):
        return None


def build_project(builder: Builder) -> LocalPackage:
    """Build the sdist, and from that the wheel. Raises Defect if either fails."""
    project = builder.project
    root = project.settings.root
    _require_buildable(root)
    try:
        if build_lock := builder.engines.build_lock:
            path = _build_with_locked_tools(builder, build_lock)
        else:
            target = project.host.target(project.host.python)
            path = builder.engines.build(IndexView(builder.indexes.pool(), target), root)
    except EngineFailed as failure:
        raise Defect(Rule.BUILD_FAILED.at(None, f"the project does not build:\n{failure}")) from None
    return replace(read_wheel(path), place=Place(path.name))  # its folder is a temporary one


def _build_with_locked_tools(builder: Builder, build_lock: BuildLock) -> Path:
    """Build under a Python that has a lock, which need not be the running one."""
    engines = builder.engines
    interpreter = build_lock.interpreter()
    with build_lock.for_project() as view:
        if interpreter.python == builder.project.host.python:
            return engines.build(view, build_lock.root)
        copy = copy_project(build_lock.root, builder.runner)
        sdist = engines.build_one(view, copy, "sdist", interpreter.executable)
        return engines.build_one(view, unpacked(builder, sdist), "wheel", interpreter.executable)


def unpacked(builder: Builder, sdist: Path) -> Path:
    """A fresh folder with the sdist's files."""
    opened = open_sdist(sdist)
    folder = builder.runner.folder("sdist") / opened.top
    opened.unpack(folder)
    return folder
