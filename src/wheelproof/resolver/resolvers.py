"""Choosing the resolver for a job, and running it behind the index proxy."""

import contextlib
import copy
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, Protocol

from wheelproof.formats.locks import read_lock
from wheelproof.formats.metadata import parse_metadata
from wheelproof.formats.requirements import Reader
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.locks import Option
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.releases import Metadata
from wheelproof.model.targets import Host, Python, Target
from wheelproof.resolver.backend import Backend, blame_sdist, cause_of_failure, from_source_folder, with_hidden_tools
from wheelproof.resolver.piptools import OLDEST_PYTHON, PipTools
from wheelproof.resolver.protocol import (
    BUILD_ENVIRONMENT,
    DEADLINE,
    BackendFailed,
    BuildFailed,
    ResolveJob,
    Resolver,
    ResolveRequest,
    ResolverFailed,
    direct_path,
    direct_sdists,
    file_line,
    hashed_line,
    require_allowed,
    require_finished,
    write_lines,
    write_request,
)
from wheelproof.resolver.proxy import IndexProxy
from wheelproof.resolver.uv import Uv
from wheelproof.resolver.view import IndexView
from wheelproof.system.interpreters import Interpreter, find_interpreter
from wheelproof.system.process import Runner
from wheelproof.system.secrets import last_lines
from wheelproof.system.threads import Once


class Resolvers:
    """Runs the right resolver for each job, at most `jobs` at once. `choice` is auto, pip-tools or uv."""

    def __init__(
        self, runner: Runner, host: Host, choice: str, cache: Path, jobs: int, unpack: Callable[[Path], Path]
    ) -> None:
        self._unpack = unpack  # makes a fresh folder of an sdist
        self._runner = runner
        self._choice = choice
        self._cache = cache
        self._pip_tools = PipTools(runner)
        self._uv = Uv(runner, host)
        self.host = host
        self.build_lock: BuildLock | None = None  # set by the commands whose builds must keep to it
        self._slots = threading.Semaphore(jobs)
        self._once = Once()

    @property
    def runner(self) -> Runner:
        return self._runner

    def interpreter(self, python: Python) -> Interpreter | None:
        """An interpreter for this Python, which is looked for only once."""
        cache = self._cache / "interpreters"
        return self._once(python, lambda: find_interpreter(python, cache, self.host))

    def with_fallback(self) -> "Resolvers":
        """These resolvers, with uv standing in where pip-tools was chosen and cannot do the job."""
        resolvers = copy.copy(self)
        if self._choice == PipTools.name:
            resolvers._choice = "auto"
        return resolvers

    def resolver_for(self, target: Target, *, lowest: bool = False) -> Resolver:
        """The resolver that the user chose, or else pip-tools wherever it can do the job."""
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
        """The chosen pins, with no hashes yet, and the resolver's name. Raises ResolverFailed if there are none."""
        if self.build_lock:
            view = replace(view, build_constraints=self.build_lock.bounds(view.target))
            if kept := self.build_lock.kept_pins(view.target):
                with contextlib.suppress(BuildFailed):  # a new sdist may need a locked tool to move
                    return self._choose(replace(view, build_constraints=(*view.build_constraints, *kept)), request)
        return self._choose(view, request)

    def _choose(self, view: IndexView, request: ResolveRequest) -> tuple[list[Pin], str]:
        resolver = self.resolver_for(view.target, lowest=request.lowest)
        if resolver is self._uv:
            return self._resolve_or_blame(resolver, view, request), resolver.name
        if self._choice == PipTools.name:
            return self._resolve_with_pip_tools(view, request), resolver.name
        try:
            return self._resolve(resolver, self._proxy(view), request), resolver.name
        except ResolverFailed:
            # pip names little more than the packages, where uv gives the reasoning, or shows that pip was at fault.
            return self._resolve_or_blame(self._uv, view, request), self._uv.name

    def _resolve_with_pip_tools(self, view: IndexView, request: ResolveRequest) -> list[Pin]:
        """Accept only pip-tools' answer. If it has none, uv explains why."""
        try:
            return self._resolve_or_blame(self._pip_tools, view, request)
        except BuildFailed:
            raise
        except ResolverFailed as failure:
            self._resolve_or_blame(self._uv, view, request)
            reason = last_lines(str(failure), 1)
            message = f"pip-tools failed where uv finds a solution, so use --engine auto: {reason}"
            raise Unavailable(message) from None

    def _resolve_or_blame(self, resolver: Resolver, view: IndexView, request: ResolveRequest) -> list[Pin]:
        """Resolve. A failure is BuildFailed if an sdist that the resolver was given also fails alone."""
        proxy = self._proxy(view)
        try:
            return self._resolve(resolver, proxy, request)
        except ResolverFailed:
            direct = direct_sdists(request, view)
            latest_first = dict(reversed(proxy.sdists.items()))

            def prepare(alone: IndexView, name: str, path: Path) -> None:
                self._prepare(resolver, alone, direct.get(name) or Requirement(name), path)

            paths = {name: direct_path(requirement, view) for name, requirement in direct.items()}
            blame_sdist(view, latest_first | paths, prepare, self._runner.scratch())
            raise

    def install(self, view: IndexView, python: Path, files: Mapping[str, Path]) -> None:
        """Install these archives, by package name, into the environment of `python`.

        Raises BuildFailed if one of them is an sdist that does not build, and ResolverFailed for any other refusal.
        """
        sdists = [path for path in files.values() if path.suffix != ".whl"]
        if not self.build_lock or not sdists:
            self._install_or_blame(view, python, files)
            return
        with self.build_lock.for_sdists(view.target, sdists) as locked:
            self._install_or_blame(locked, python, files)

    def _install_or_blame(self, view: IndexView, python: Path, files: Mapping[str, Path]) -> None:
        resolver = self.resolver_for(view.target)

        def install_alone(alone: IndexView, name: str, path: Path) -> None:
            self._install(resolver, alone, python, {name: path})

        try:
            self._install(resolver, view, python, files)
        except ResolverFailed:
            sdists = {name: path for name, path in files.items() if path.suffix != ".whl"}
            blame_sdist(view, sdists, install_alone, self._runner.scratch())
            raise

    def _install(self, resolver: Resolver, view: IndexView, python: Path, files: Mapping[str, Path]) -> None:
        listing = self._runner.folder("install") / "files.txt"
        write_lines(listing, (hashed_line(name, path) for name, path in files.items()))
        index: contextlib.AbstractContextManager[str | None] = contextlib.nullcontext()
        if sdists := [path for path in files.values() if path.suffix != ".whl"]:
            for sdist in sdists:
                self._vet(view, sdist)
            index = IndexProxy(view, partial(self._vet, view)).serving()  # for the build tools of sdists
        with self._slots, index as url:
            resolver.install(python, listing, url)

    def build_one(self, view: IndexView, source: Path, kind: Literal["sdist", "wheel"], python: str) -> Path:
        """Build one file from a folder, which the backend may write in. Raises BackendFailed if that fails."""
        self._vet(view, source)
        folder = self._runner.folder("dist")
        output = ""
        try:
            with self._slots, IndexProxy(view, partial(self._vet, view)).serving() as url:
                command, env = self._frontend(view.target, python, url)
                command += [f"--{kind}", "-o", folder, source]
                finished = self._runner.run(command, timeout=DEADLINE, env=env | BUILD_ENVIRONMENT)
                require_finished("the build", finished)
                output = from_source_folder(f"{finished.stdout}\n{finished.stderr}", source)
                built = [path for path in folder.iterdir() if not path.name.startswith(".")]
                if finished.status or not built:
                    raise ResolverFailed(with_hidden_tools(cause_of_failure(output, self._runner.scratch()), view))
        except ResolverFailed as failure:  # as the index proxy words it
            raise BackendFailed(str(failure), output) from None
        return built[0]

    def _frontend(self, target: Target, python: str, index_url: str) -> tuple[list[str | Path], dict[str, str]]:
        """The command that builds, and its environment. `build` can use only the Python that runs it."""
        if python == sys.executable and self.resolver_for(target) is self._pip_tools:
            return [python, "-m", "build", "--installer", "pip"], self._pip_tools.build_environment(index_url)
        return self._uv.build_command(python), self._uv.build_environment(index_url)

    def project_metadata(self, view: IndexView, folder: Path, options: Sequence[Option] = ()) -> Metadata:
        """Ask the project's build backend for its metadata, in isolation. Raises ResolverFailed if it gives none."""
        if self.build_lock:
            with self.build_lock.for_project(folder=folder, options=options) as locked:
                output = self.backend(locked, folder, self.build_lock.interpreter(folder).executable).metadata()
        else:
            output = self.backend(view, folder, sys.executable).metadata()
        metadata = parse_metadata(output.read_bytes())
        if metadata.fault:
            raise ResolverFailed(metadata.fault)
        return replace(metadata, is_dynamic=False)  # what a backend prepares is what the wheel will have

    def backend(self, view: IndexView, source: Path, interpreter: str, above: tuple[Path, ...] = ()) -> Backend:
        """The build backend of a source tree, installed and ready to be asked."""
        return Backend(self._runner, self._uv, view, partial(self._vet, view, above=above), source, interpreter)

    def _vet(self, view: IndexView, source: Path, above: tuple[Path, ...] = ()) -> None:
        """Raise Defect if building this sdist or folder would build something that --only-binary rules out.

        A resolver fetches a URL without asking the proxy, so the backend is asked first. `above` has the sdists
        whose own vetting needs this one.
        """

        def ask() -> None:
            found = self.interpreter(view.target.python) or Interpreter(sys.executable, self.host.python)
            here = replace(view, target=self.host.target(found.python), rejected={}, asked=set())
            folder = source if source.is_dir() else self._unpack(source)
            with contextlib.suppress(ResolverFailed):  # the build itself will say more
                backend = self.backend(here, folder, found.executable, (*above, source))
                if source.is_dir():
                    require_allowed(backend.added_requirements(["sdist", "wheel"]), here)
                else:
                    require_allowed(parse_metadata(backend.metadata().read_bytes()).requires, view)

        if view.policy.binary.only and source not in above:
            self._once((source, view.target, view.policy), ask)

    def _resolve(self, resolver: Resolver, proxy: IndexProxy, request: ResolveRequest) -> list[Pin]:
        view = proxy.view
        for requirement in direct_sdists(request, view).values():
            self._vet(view, direct_path(requirement, view))
        with self._slots, proxy.serving() as url:
            proxy.expect(requirement.name for requirement in request.requirements if not requirement.archive)
            job = replace(self._job(view, url), pre=request.pre, lowest=request.lowest)
            write_request(job, request, view)
            resolver.resolve(job)
        lock = read_lock(job.pins, Reader(job.folder))
        return [pin for pin in lock.pins if pin.name not in view.local_packages]

    def _prepare(self, resolver: Resolver, view: IndexView, requirement: Requirement, sdist: Path) -> None:
        """Do to one sdist what resolving does, which is less than a whole build."""
        with self._slots, self._proxy(view).serving() as url:
            job = self._job(view, url)
            write_lines(job.requirements, [file_line(requirement, sdist)])
            write_lines(job.constraints, [])
            resolver.prepare(job)

    def _job(self, view: IndexView, index_url: str) -> ResolveJob:
        target = view.target
        executable = sys.executable
        if found := self.interpreter(target.python):
            executable = found.executable
        folder = self._runner.folder("resolve")
        job = ResolveJob(folder=folder, target=target, interpreter=executable, index_url=index_url)
        if view.build_constraints:
            write_lines(job.build_constraints, view.build_constraints)
        return job

    def _proxy(self, view: IndexView) -> IndexProxy:
        """An index proxy for resolving, which may be for a target that this machine cannot run."""
        python = self.host.python
        if found := self.interpreter(view.target.python):
            python = found.python
        return IndexProxy(view, partial(self._vet, view), self._build_target(view.target, python))

    def _build_target(self, target: Target, python: Python) -> Target | None:
        """Where sdists would be built under this Python, if that is not on the target itself."""
        if target.python.covers(python) and self.host.can_run(target.platform):
            return None
        return self.host.target(python)


class BuildLock(Protocol):
    def interpreter(self, folder: Path | None = None) -> Interpreter:
        """An interpreter that has a lock, and that the project allows. `folder` names a member of its workspace."""

    def for_project(
        self, python: Python | None = None, folder: Path | None = None, options: Sequence[Option] = ()
    ) -> AbstractContextManager[IndexView]:
        """The locked files, for a block that builds the project or another folder. Raises Defect if it needs others.

        `options` are the lines of the lock that requires the tree.
        """

    def for_sdists(self, target: Target, sdists: Iterable[Path]) -> AbstractContextManager[IndexView]:
        """The same, for a block that builds these sdists."""

    def bounds(self, target: Target) -> tuple[str, ...]:
        """What the user's own inputs allow of build tools."""

    def kept_pins(self, target: Target) -> tuple[str, ...]:
        """The pins that this run was not asked to move."""
