"""Calling the hooks of a build backend, under any interpreter, in an environment of its own."""

import contextlib
import os
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from wheelproof.engines.blame import with_hidden_tools
from wheelproof.engines.build_output import cause_of_failure, from_source_folder
from wheelproof.engines.engine import BUILD_ENVIRONMENT, DEADLINE, EngineFailed, require_finished
from wheelproof.engines.gateway import Gateway
from wheelproof.engines.request import require_allowed, write_lines
from wheelproof.engines.uv import Uv
from wheelproof.engines.view import IndexView
from wheelproof.model.errors import WheelproofError
from wheelproof.system.process import Runner

Distribution = Literal["sdist", "wheel"]


class Backend:
    """The backend of one source tree, which it may write in. Each method raises EngineFailed if the backend fails."""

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
            with Gateway(self._view, self._vet).serving() as url:
                self._uv.install_requirements(self._python, listing, url)
        except EngineFailed as failure:
            raise EngineFailed(with_hidden_tools(str(failure), self._view)) from None

    def _run_hook(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        programs = os.pathsep.join([str(self._python.parent), os.environ.get("PATH", os.defpath)])
        env = {**BUILD_ENVIRONMENT, "PATH": programs, **(extra_environ or {})}
        finished = self._runner.run(cmd, timeout=DEADLINE, env=env, cwd=Path(cwd or self._source))
        require_finished("the build backend", finished)
        if finished.status:
            output = from_source_folder(finished.output, self._source)
            raise EngineFailed(cause_of_failure(output, self._runner.scratch()))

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
            raise EngineFailed(str(error)) from None
        except BuildException as error:
            raise EngineFailed(from_source_folder(str(error), self._source)) from None
