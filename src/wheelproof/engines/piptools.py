"""pip-compile to resolve, and pip to install."""

import importlib.util
import os
import re
import sys
from pathlib import Path

from wheelproof.engines.engine import DEADLINE, EngineFailed, Resolution, loopback_environment, require_finished
from wheelproof.model.targets import Python
from wheelproof.system.excerpts import last_lines
from wheelproof.system.process import Finished, Runner

OLDEST_PYTHON = Python(10, 2)
_BORROWED = "piptools pip build click packaging pyproject_hooks setuptools tomli typing_extensions".split()
# pip-tools is pure Python, so our own copy serves every interpreter. It goes last on the path, not in PYTHONPATH,
# where it would come before the standard library and leak into sdist builds.
_BOOTSTRAP = (
    "import gc, os, runpy, sys; gc.set_threshold(50000); sys.path += sys.argv.pop(1).split(os.pathsep); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


class PipTools:
    name = "pip-tools"

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def resolve(self, job: Resolution) -> None:
        specs = filter(None, map(importlib.util.find_spec, _BORROWED))
        folders = [Path(spec.origin or "").parents[1 if spec.submodule_search_locations else 0] for spec in specs]
        command: list[str | Path] = [
            job.interpreter, "-I", "-S", "-X", "utf8", "-c", _BOOTSTRAP,
            os.pathsep.join(map(str, dict.fromkeys(folders))), "piptools", "compile",
            "--quiet", "--no-config", "--no-header", "--no-emit-options", "--allow-unsafe", "--strip-extras",
            "--max-rounds=1000", f"--cache-dir={job.folder}", *(["--pre"] if job.pre else []),
            "--constraint", job.constraints.name, "--output-file", job.pins.name, job.requirements.name,
        ]  # fmt: skip
        _check(self._runner.run(command, timeout=DEADLINE, env=_environment(job.index_url), cwd=job.folder))

    def install(self, python: Path, requirements: Path, index_url: str | None) -> None:
        command: list[str | Path] = [
            sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", "--no-compile",
            "--require-hashes", "--no-warn-script-location", "--requirement", requirements,
        ]  # fmt: skip
        _check(self._runner.run(command, timeout=DEADLINE, env=_environment(index_url)))

    def build_options(self, index_url: str) -> tuple[str, dict[str, str]]:
        return "pip", _environment(index_url)


def _environment(index_url: str | None) -> dict[str, str]:
    return {
        **loopback_environment(),
        **({"PIP_INDEX_URL": index_url} if index_url else {"PIP_NO_INDEX": "1"}),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_NO_INPUT": "1",
        "PIP_RETRIES": "0",
        "PIP_ROOT_USER_ACTION": "ignore",
        "PIP_TIMEOUT": str(DEADLINE),  # the gateway keeps the real deadlines
    }


def _check(finished: Finished) -> None:
    require_finished("pip", finished)
    if finished.status:
        # pip-compile ends every failure in a traceback. What explains it stands before, or else on its last line.
        before, _, traceback = finished.output.partition("Traceback (most recent call last):")
        said = re.sub(r"(?m)^\s*(ERROR: |Discarding .*|\[.*lines of output\]|note: .*|hint: .*)", "", before)
        raise EngineFailed(last_lines(f"{said}\n{last_lines(traceback, 1)}", 6))
