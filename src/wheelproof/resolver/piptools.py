"""pip-compile to resolve, and pip to install."""

import importlib.util
import os
import re
import sys
from pathlib import Path

from wheelproof.model.targets import Python
from wheelproof.resolver.protocol import DEADLINE, ResolveJob, ResolverFailed, loopback_environment, require_finished
from wheelproof.system.process import Finished, Runner
from wheelproof.system.secrets import last_lines

OLDEST_PYTHON = Python(10, 2)
_BORROWED = "piptools pip build click packaging pyproject_hooks setuptools tomli typing_extensions".split()
# pip-tools is pure Python, so our own copy serves every interpreter. It goes last on the path, not in PYTHONPATH,
# where it would come before the standard library and leak into sdist builds.
_BOOTSTRAP = (
    "import gc, os, runpy, sys; gc.set_threshold(50000); sys.path += sys.argv.pop(1).split(os.pathsep); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)
_TRACEBACK = "Traceback (most recent call last):"
_BUILD_OUTPUT = re.compile(r"(?s)\[\d+ lines of output\](?P<output>.+?)\[end of output\]")
_NOISE = r"(?m)^\s*(ERROR: |Discarding .*|\[.*lines of output\]|note: .*|hint: .*)"


class PipTools:
    name = "pip-tools"

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def resolve(self, job: ResolveJob) -> None:
        command: list[str | Path] = [job.interpreter, "-I", "-S", "-X", "utf8"]
        command += ["-c", _BOOTSTRAP, _borrowed_path(), "piptools"]
        command += _compile_arguments(job)
        env = _resolving_environment(job)
        finished = self._runner.run(command, timeout=DEADLINE, env=env, cwd=job.folder)
        _require_success(finished)

    def prepare(self, job: ResolveJob) -> None:
        command: list[str | Path] = [sys.executable, "-m", "pip", "--python", job.interpreter]
        command += ["download", "--quiet", "--no-deps", "--dest", job.folder, "--requirement", job.requirements]
        finished = self._runner.run(command, timeout=DEADLINE, env=_resolving_environment(job))
        _require_success(finished)

    def install(self, python: Path, requirements: Path, index_url: str | None) -> None:
        command: list[str | Path] = [sys.executable, "-m", "pip", "--python", python]
        command += [
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--require-hashes",
            "--no-warn-script-location",
            "--requirement",
            requirements,
        ]
        finished = self._runner.run(command, timeout=DEADLINE, env=_environment(index_url))
        _require_success(finished)

    def build_environment(self, index_url: str) -> dict[str, str]:
        """The variables with which `python -m build` gets its tools from this index."""
        return _environment(index_url)


def _borrowed_path() -> str:
    """The folders in which our own environment has pip-tools and its dependencies, as a search path."""
    folders = []
    for module in _BORROWED:
        spec = importlib.util.find_spec(module)
        if spec is None:
            continue
        folder = Path(spec.origin or "").parent
        if spec.submodule_search_locations:
            folder = folder.parent
        if str(folder) not in folders:
            folders.append(str(folder))
    return os.pathsep.join(folders)


def _compile_arguments(job: ResolveJob) -> list[str]:
    arguments = [
        "compile",
        "--quiet",
        "--no-config",
        "--no-header",
        "--no-emit-options",
        "--allow-unsafe",
        "--strip-extras",
        "--max-rounds=1000",
        f"--cache-dir={job.folder}",
    ]
    if job.pre:
        arguments.append("--pre")
    arguments += ["--constraint", job.constraints.name]
    arguments += ["--output-file", job.pins.name]
    arguments.append(job.requirements.name)
    return arguments


def _resolving_environment(job: ResolveJob) -> dict[str, str]:
    env = _environment(job.index_url)
    if job.build_constraints.exists():
        env["PIP_BUILD_CONSTRAINT"] = job.build_constraints.as_uri()  # a path would be split at its spaces
    return env


def _environment(index_url: str | None) -> dict[str, str]:
    env = {
        **loopback_environment(),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_NO_INPUT": "1",
        "PIP_RETRIES": "0",
        "PIP_ROOT_USER_ACTION": "ignore",
        "PIP_TIMEOUT": str(DEADLINE),  # the index proxy keeps the real deadlines
    }
    if index_url:
        env["PIP_INDEX_URL"] = index_url
    else:
        env["PIP_NO_INDEX"] = "1"
    return env


def _require_success(finished: Finished) -> None:
    require_finished("pip", finished)
    if not finished.status:
        return
    if build := _BUILD_OUTPUT.search(finished.output):
        raise ResolverFailed(last_lines(re.sub(_NOISE, "", build["output"]), 6))
    # pip-compile ends every failure in a traceback. What explains it stands before, or else on its last line.
    before, _, traceback = finished.output.partition(_TRACEBACK)
    explanation = re.sub(_NOISE, "", before)
    exception = last_lines(traceback, 1)
    raise ResolverFailed(last_lines(f"{explanation}\n{exception}", 6))
