"""Calling the hooks of a build backend in an environment of its own, and explaining a build that failed."""

import contextlib
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from wheelproof.model.errors import WheelproofError
from wheelproof.model.pins import Requirement
from wheelproof.resolver.protocol import (
    BUILD_ENVIRONMENT,
    DEADLINE,
    BuildFailed,
    ResolverFailed,
    require_allowed,
    require_finished,
    write_lines,
)
from wheelproof.resolver.proxy import IndexProxy
from wheelproof.resolver.uv import Uv
from wheelproof.resolver.view import IndexView
from wheelproof.system.process import Runner
from wheelproof.system.secrets import last_lines

_CAUSE_LINES = 6
_MOST_QUOTED_FILES = 2
_FRONTEND_NOISE = re.compile(
    r"(?m)^[\s\u00d7\u2500-\u25ff]*(error: |cause: |Caused by: )?"
    r"(hint: |Failed to build `|The build backend returned an error|Call to `|ERROR Backend subprocess|[~^]+$).*"
)
# How Python, compilers and backends name a file that is not there.
_ABSENT_FILE = re.compile(
    r"""No\ such\ file\ or\ directory:\ ['"](?P<python>[^'"\n]+)['"]
    | (?P<compiler>[^\s:'"`]+):\ No\ such\ file\ or\ directory
    | Cannot\ open\ (?:include|source)\ file:\ '(?P<msvc>[^'\n]+)'
    | ['"`](?P<quoted>[^'"`\s]+)['"`]\ (?:file\ not\ found|does\ not\ exist|doesn't\ match\ any\ files)
    | (?:file\ does\ not\ exist|Forced\ include\ not\ found):\ (?P<hatchling>\S+)
    | failed\ to\ read\ `(?P<cargo>[^`\n]+)`
    """,
    re.VERBOSE,
)
_WARNING = re.compile(r"(?i)warning\b")


def from_source_folder(output: str, source: Path) -> str:
    """Make the paths in the output relative to the folder that was built."""
    for spelling in (source.resolve(), source):
        output = output.replace(f"{spelling}{os.sep}", "").replace(str(spelling), ".")
    return output


def without_paths_in(scratch: Path, text: str) -> str:
    """Shorten the paths of temporary files. They differ between targets, and would make several findings of one."""
    folders = re.escape(str(scratch)) + r"[^\s\"'`]*[/\\]"
    return re.sub(folders, ".../", text)


def absent_files(output: str) -> list[str]:
    """The files, programs included, that the build asked for and did not find."""
    lines = [line for line in output.splitlines() if not _WARNING.search(line)]
    names = []
    for match in _ABSENT_FILE.finditer("\n".join(lines)):
        name = match[match.lastgroup or 0]
        names.append(name.replace("\\", "/"))
    return list(dict.fromkeys(names))


def cause_of_failure(output: str, scratch: Path) -> str:
    """The end of the backend's output, after any earlier line that names an absent file."""
    plain = without_paths_in(scratch, _FRONTEND_NOISE.sub("", output))
    lines = [line for line in plain.splitlines() if line.strip()]
    ending = lines[-_CAUSE_LINES:]
    naming = [line for line in lines if line not in ending and absent_files(line)]
    quoted = [*naming[-_MOST_QUOTED_FILES:], *ending]
    return last_lines("\n".join(quoted), len(quoted))


_MOST_REASONS = 3


def blame_sdist(
    view: IndexView, sdists: Mapping[str, Path], build: Callable[[IndexView, str, Path], object], scratch: Path
) -> None:
    """Raise BuildFailed for the first of these sdists, by package name, that does not build."""
    for name, sdist in sdists.items():
        alone = replace(view, asked=set())
        try:
            build(alone, name, sdist)
        except ResolverFailed as failure:
            cause = without_paths_in(scratch, str(failure))
            raise BuildFailed(name, sdist.name, with_hidden_tools(cause, alone)) from None


def with_hidden_tools(failure: str, view: IndexView) -> str:
    """A build's failure, and why a build requirement had no file. The resolver cannot say: it never saw them."""
    reasons = list(_reasons(view))
    return "\n".join([failure, *reasons[:_MOST_REASONS]])


def _reasons(view: IndexView) -> Iterator[str]:
    for name in sorted(view.asked):
        if not view.offered(name):
            yield from view.explain(Requirement(name))


Distribution = Literal["sdist", "wheel"]


class Backend:
    """The backend of one source tree, which it may write in. Each method raises ResolverFailed if the backend fails."""

    def __init__(
        self, runner: Runner, uv: Uv, view: IndexView, vet: Callable[[Path], None], source: Path, interpreter: str
    ) -> None:
        from build import ProjectBuilder

        self._vet = vet
        self._runner = runner
        self._uv = uv
        self._view = view
        self._source = source
        self._folder = runner.folder("backend")
        self._python = uv.create_environment(self._folder / "venv", interpreter)
        with self._failing_plainly():
            self._builder = ProjectBuilder(source, str(self._python), self._run_hook)
        self._install(self._builder.build_system_requires)

    def added_requirements(self, distributions: Sequence[Distribution]) -> set[str]:
        """What the backend needs for these builds, besides `build-system.requires`."""
        added: set[str] = set()
        with self._failing_plainly():
            for distribution in distributions:
                added.update(map(str, self._builder.get_requires_for_build(distribution)))
        return added

    def metadata(self) -> Path:
        """The METADATA file that the wheel would have."""
        self._install(self.added_requirements(["wheel"]))
        with self._failing_plainly():
            return Path(self._builder.metadata_path(self._folder / "metadata")) / "METADATA"

    def _install(self, requirements: Collection[str]) -> None:
        if not requirements:
            return
        require_allowed(requirements, self._view)
        listing = self._folder / "requirements.txt"
        write_lines(listing, sorted(requirements))
        try:
            with IndexProxy(self._view, self._vet).serving() as url:
                self._uv.install_requirements(self._python, listing, url)
        except ResolverFailed as failure:
            raise ResolverFailed(with_hidden_tools(str(failure), self._view)) from None

    def _run_hook(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        programs = os.pathsep.join([str(self._python.parent), os.environ.get("PATH", os.defpath)])
        env = {**BUILD_ENVIRONMENT, "PATH": programs, **(extra_environ or {})}
        finished = self._runner.run(cmd, timeout=DEADLINE, env=env, cwd=Path(cwd or self._source))
        require_finished("the build backend", finished)
        if finished.status:
            output = from_source_folder(finished.output, self._source)
            raise ResolverFailed(cause_of_failure(output, self._runner.scratch()))

    @contextlib.contextmanager
    def _failing_plainly(self) -> Iterator[None]:
        """Unwrap the exceptions of `build`, and keep the backend's warnings off our own streams."""
        import pyproject_hooks
        from build import BuildBackendException, BuildException

        warnings.filterwarnings("ignore", module="pyproject_hooks")
        warnings.filterwarnings("ignore", module=r"build\.")
        if relayed := getattr(pyproject_hooks, "BuildBackendWarning", None):  # these bear the backend's file names
            warnings.filterwarnings("ignore", category=relayed)
        try:
            yield
        except BuildBackendException as error:
            if isinstance(error.exception, WheelproofError):
                raise error.exception from None
            raise ResolverFailed(str(error)) from None
        except BuildException as error:
            raise ResolverFailed(from_source_folder(str(error), self._source)) from None
