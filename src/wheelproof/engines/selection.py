"""Choosing the engine for a job, and running it behind the gateway."""

import contextlib
import re
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from wheelproof.engines.documents import as_text
from wheelproof.engines.engine import DEADLINE, Engine, EngineFailed, Resolution, require_finished
from wheelproof.engines.gateway import Gateway
from wheelproof.engines.piptools import OLDEST_PYTHON, PipTools
from wheelproof.engines.uv import Uv
from wheelproof.engines.view import IndexView
from wheelproof.formats.lockfile import read_lock
from wheelproof.formats.metadata import parse_metadata
from wheelproof.formats.requirements import Reader
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.host import Host
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.releases import Metadata
from wheelproof.model.targets import Python, Target
from wheelproof.system.excerpts import last_lines
from wheelproof.system.files import file_digest
from wheelproof.system.interpreters import Interpreter, find_interpreter
from wheelproof.system.process import Runner
from wheelproof.system.threads import Once

_ASK_BACKEND = Path(__file__).with_name("ask_backend.py")


@dataclass(frozen=True)
class ResolveRequest:
    requirements: Sequence[Requirement]
    constraints: Sequence[Requirement]
    preferred: Mapping[str, Version]
    pre: bool = False
    lowest: bool = False


class Engines:
    """Runs the right engine for each job, at most `jobs` at once. `choice` is auto, pip-tools or uv."""

    def __init__(self, runner: Runner, host: Host, choice: str, cache: Path, jobs: int) -> None:
        self._runner = runner
        self._choice = choice
        self._cache = cache
        self._pip_tools = PipTools(runner)
        self._uv = Uv(runner, host)
        self.host = host
        self._slots = threading.Semaphore(jobs)
        self._once = Once()

    def interpreter(self, python: Python) -> Interpreter | None:
        """An interpreter for this Python, which is looked for only once."""
        cache = self._cache / "interpreters"
        return self._once(python, lambda: find_interpreter(python, cache, self.host))

    def engine_for(self, target: Target, *, lowest: bool = False) -> Engine:
        """The engine that the user chose, or else pip-tools wherever it can do the job."""
        if self._choice == Uv.name:
            return self._uv
        obstacle = self._against_pip_tools(target, lowest=lowest)
        if obstacle is None:
            return self._pip_tools
        if self._choice == PipTools.name:
            raise obstacle
        return self._uv

    def _against_pip_tools(self, target: Target, *, lowest: bool) -> Exception | None:
        advice = "use --engine auto or uv"
        if lowest:
            return UsageError(f"pip-tools cannot resolve for --lowest: {advice}")
        if not self.host.can_run(target.platform):
            return UsageError(f"pip-tools cannot resolve for {target.platform} on this machine: {advice}")
        too_old = Unavailable(f"pip-tools does not run under Python {target.python}: {advice}")
        if target.python < OLDEST_PYTHON:
            return too_old
        found = self.interpreter(target.python)
        if found is None:
            return Unavailable(f"pip-tools needs Python {target.python}, which was not found: {advice}")
        if found.python < OLDEST_PYTHON:
            return too_old
        return None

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
            if self._choice == PipTools.name:
                reason = last_lines(str(failure), 1)
                message = f"pip-tools failed where uv finds a solution, so use --engine auto: {reason}"
                raise Unavailable(message) from None
            return pins, self._uv.name

    def install(self, view: IndexView, python: Path, files: Mapping[str, Path]) -> str:
        """Install these archives, by package name, into the environment of `python`. Returns the engine's name."""
        engine = self.engine_for(view.target)
        listing = self._runner.folder("install") / "files.txt"
        _write(listing, (_hashed_line(name, path) for name, path in files.items()))
        index: contextlib.AbstractContextManager[str | None] = contextlib.nullcontext()
        if any(path.suffix != ".whl" for path in files.values()):
            index = Gateway(view).serving()  # for the build tools of sdists
        with self._slots, index as url:
            engine.install(python, listing, url)
        return engine.name

    def build(self, view: IndexView, project: Path) -> Path:
        """Build the project's sdist, and from that its wheel, so that what the sdist leaves out shows."""
        folder = self._runner.folder("dist")
        command: list[str | Path] = [sys.executable, "-m", "build", "-o", folder, project, "--installer"]
        output = self._run_frontend(view, command)
        wheels = list(folder.glob("*.whl"))
        if not wheels:
            raise EngineFailed(last_lines(output, 6))
        return wheels[0]

    def project_metadata(self, view: IndexView, folder: Path) -> Metadata:
        """Ask the project's build backend for its metadata, in isolation. Raises EngineFailed if it gives none."""
        output = self._runner.folder("metadata") / "METADATA"
        self._run_frontend(view, [sys.executable, "-P", _ASK_BACKEND, folder.resolve(), output])
        metadata = parse_metadata(output.read_bytes())
        if metadata.fault:
            raise EngineFailed(metadata.fault)
        return replace(metadata, is_dynamic=False)  # what a backend prepares is what the wheel will have

    def _run_frontend(self, view: IndexView, command: Sequence[str | Path]) -> str:
        """Run a build frontend behind the gateway, and return its output. Its last argument is the installer's name."""
        with Gateway(view).serving() as url:
            installer, env = self.engine_for(view.target).build_options(url)
            finished = self._runner.run([*command, installer], timeout=DEADLINE, env=env)
            require_finished("the build", finished)
            if finished.status:
                raise EngineFailed(last_lines(finished.output, 6))
        return finished.output

    def _resolve(self, engine: Engine, view: IndexView, request: ResolveRequest) -> list[Pin]:
        folder = self._runner.folder("resolve")
        executable = sys.executable
        python = self.host.python
        if found := self.interpreter(view.target.python):
            executable = found.executable
            python = found.python
        gateway = Gateway(view, self._build_target(view.target, python))
        with self._slots, gateway.serving() as url:
            gateway.expect(requirement.name for requirement in request.requirements if not requirement.archive)
            job = Resolution(
                folder=folder,
                target=view.target,
                interpreter=executable,
                index_url=url,
                pre=request.pre,
                lowest=request.lowest,
            )
            _write_request(job, request, view)
            engine.resolve(job)
        lock = read_lock(job.pins, Reader(folder))
        return [pin for pin in lock.pins if pin.name not in view.local_packages]

    def _build_target(self, target: Target, python: Python) -> Target | None:
        """Where sdists would be built under this Python, if that is not on the target itself."""
        if target.python.covers(python) and self.host.can_run(target.platform):
            return None
        return self.host.target(python)


def _write_request(job: Resolution, request: ResolveRequest, view: IndexView) -> None:
    requirements = [_line(requirement, view) for requirement in request.requirements]
    _write(job.requirements, requirements)
    constraints = [replace(constraint, extras=frozenset()) for constraint in request.constraints]
    _write(job.constraints, (_line(constraint, view) for constraint in constraints))
    preferred = [f"{name}=={version}" for name, version in request.preferred.items()]
    _write(job.pins, preferred)


def _line(requirement: Requirement, view: IndexView) -> str:
    """A requirement as the engine gets it.

    Markers are already settled. A direct URL is fetched by us, so that its login stays with us.
    """
    if requirement.name in view.local_packages:
        return requirement.bare
    archive = requirement.archive
    if not archive:
        return str(requirement)
    file = view.index.direct_file(requirement.name, archive.url, archive.written)
    url = view.index.store.path(file).as_uri()
    for subdirectory in re.findall(r"subdirectory=[^&]+", archive.url):
        url += f"#{subdirectory}"
    return f"{requirement.bare} @ {url}"


def _hashed_line(name: str, path: Path) -> str:
    return f"{name} @ {path.as_uri()} --hash=sha256:{file_digest(path)}"


def _write(path: Path, lines: Iterable[str]) -> None:
    path.write_text(as_text(lines), encoding="utf-8")
