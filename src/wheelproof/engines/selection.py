"""Choosing the engine for a job, and running it behind the gateway."""

import contextlib
import re
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from wheelproof.engines.engine import DEADLINE, Engine, EngineFailed, Resolution, require_finished
from wheelproof.engines.gateway import Gateway
from wheelproof.engines.piptools import OLDEST_PYTHON, PipTools
from wheelproof.engines.uv import Uv
from wheelproof.engines.view import IndexView
from wheelproof.formats.lockfile import read_lock
from wheelproof.formats.requirements import Reader
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.host import Host
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.targets import Python, Target
from wheelproof.system.excerpts import last_lines
from wheelproof.system.files import file_digest
from wheelproof.system.interpreters import Interpreter, find_interpreter
from wheelproof.system.process import Runner
from wheelproof.system.threads import Once


@dataclass(frozen=True)
class ResolveRequest:
    requirements: Sequence[Requirement]
    constraints: Sequence[Requirement]
    preferred: Mapping[str, Version]
    pre: bool = False
    lowest: bool = False


class Engines:
    """`choice` is auto, pip-tools or uv. At most `jobs` engines run at once."""

    def __init__(self, runner: Runner, host: Host, choice: str, cache: Path, jobs: int) -> None:
        self._runner, self._choice, self._cache = runner, choice, cache
        self._pip_tools, self._uv = PipTools(runner), Uv(runner, host)
        self.host = host
        self._slots = threading.Semaphore(jobs)
        self._once = Once()

    def interpreter(self, python: Python) -> Interpreter | None:
        return self._once(python, lambda: find_interpreter(python, self._cache / "interpreters", self.host))

    def engine_for(self, target: Target, *, lowest: bool = False) -> Engine:
        if self._choice == "uv":
            return self._uv
        obstacle = self._against_pip_tools(target, lowest)
        if obstacle and self._choice == "pip-tools":
            raise obstacle
        return self._uv if obstacle else self._pip_tools

    def _against_pip_tools(self, target: Target, lowest: bool) -> Exception | None:
        advice = "use --engine auto or uv"
        if lowest:
            return UsageError(f"pip-tools cannot resolve for --lowest: {advice}")
        if not self.host.can_run(target.platform):
            return UsageError(f"pip-tools cannot resolve for {target.platform} on this machine: {advice}")
        found = self.interpreter(target.python) if target.python >= OLDEST_PYTHON else None
        if (found.python if found else target.python) < OLDEST_PYTHON:
            return Unavailable(f"pip-tools does not run under Python {target.python}: {advice}")
        return None if found else Unavailable(f"pip-tools needs Python {target.python}, which was not found: {advice}")

    def resolve(self, view: IndexView, request: ResolveRequest) -> tuple[list[Pin], str]:
        """The chosen pins, with no hashes yet, and the engine's name. Raises EngineFailed if there are none."""
        engine = self.engine_for(view.target, lowest=request.lowest)
        try:
            return self._resolve(engine, view, request), engine.name
        except EngineFailed as failure:
            if engine is self._uv:
                raise
            # pip names little more than the packages, where uv gives the reasoning, or shows that pip was at fault.
            pins = self._resolve(self._uv, view, request)
            if self._choice == "pip-tools":
                said = last_lines(str(failure), 1)
                raise Unavailable(f"pip-tools failed where uv finds a solution, so use --engine auto: {said}") from None
            return pins, self._uv.name

    def install(self, view: IndexView, python: Path, files: Mapping[str, Path]) -> str:
        """Install these archives, by package name, into the environment of `python`. Returns the engine's name."""
        engine = self.engine_for(view.target)
        listing = self._runner.folder("install") / "files.txt"
        _write(listing, (f"{name} @ {path.as_uri()} --hash=sha256:{file_digest(path)}" for name, path in files.items()))
        builds = any(path.suffix != ".whl" for path in files.values())
        with self._slots, Gateway(view).serving() if builds else contextlib.nullcontext() as url:
            engine.install(python, listing, url)
        return engine.name

    def build(self, view: IndexView, project: Path) -> Path:
        """Build the project's sdist, and from that its wheel, so that what the sdist leaves out shows."""
        folder = self._runner.folder("dist")
        with Gateway(view).serving() as url:
            installer, env = self.engine_for(view.target).build_options(url)
            command: list[str | Path] = [sys.executable, "-m", "build", "--installer", installer, "-o", folder, project]
            finished = self._runner.run(command, timeout=DEADLINE, env=env)
            require_finished("the build", finished)
            if finished.status or not (wheels := list(folder.glob("*.whl"))):
                raise EngineFailed(last_lines(finished.output, 6))
        return wheels[0]

    def _resolve(self, engine: Engine, view: IndexView, request: ResolveRequest) -> list[Pin]:
        target, folder = view.target, self._runner.folder("resolve")
        found = self.interpreter(target.python)
        executable, python = (found.executable, found.python) if found else (sys.executable, self.host.python)
        is_native = target.python.covers(python) and self.host.can_run(target.platform)
        gateway = Gateway(view, None if is_native else self.host.target(python))
        with self._slots, gateway.serving() as url:
            gateway.expect(requirement.name for requirement in request.requirements if not requirement.archive)
            job = Resolution(folder, target, executable, url, request.pre, request.lowest)
            _write(job.requirements, (_line(requirement, view) for requirement in request.requirements))
            _write(
                job.constraints,
                (_line(replace(requirement, extras=frozenset()), view) for requirement in request.constraints),
            )
            _write(job.pins, (f"{name}=={version}" for name, version in request.preferred.items()))
            engine.resolve(job)
        return [pin for pin in read_lock(job.pins, Reader(folder)).pins if pin.name not in view.local_packages]


def _line(requirement: Requirement, view: IndexView) -> str:
    """Markers are already settled. A direct URL is fetched by us, so that its login stays with us."""
    if requirement.name in view.local_packages:
        return requirement.bare
    if requirement.archive:
        file = view.index.direct_file(requirement.name, requirement.archive.url, requirement.archive.written)
        subdirectory = "".join(f"#{part}" for part in re.findall(r"subdirectory=[^&]+", requirement.archive.url))
        return f"{requirement.bare} @ {view.index.store.path(file).as_uri()}{subdirectory}"
    return str(requirement)


def _write(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
