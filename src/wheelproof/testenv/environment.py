"""A virtual environment that holds one EnvSpec and nothing else."""

import csv
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Defect
from wheelproof.model.targets import Host, Python
from wheelproof.model.text import command_line
from wheelproof.project.context import Context, shared
from wheelproof.resolver.protocol import BuildFailed, ResolverFailed
from wheelproof.system.process import Finished, Runner
from wheelproof.system.secrets import last_lines
from wheelproof.system.threads import parallel
from wheelproof.testenv.selection import Selection, select, select_tools
from wheelproof.testenv.spec import EnvSpec

Records = Mapping[str, Mapping[str, str]]  # for each installed project, its paths and their hashes


@dataclass
class Environment:
    runner: Runner
    host: Host
    folder: Path
    version: Python
    application: Path | None = None  # the folder of an application, from which everything runs

    @property
    def scripts(self) -> Path:
        if self.host.is_windows:
            return self.folder / "Scripts"
        return self.folder / "bin"

    @property
    def python(self) -> Path:
        if self.host.is_windows:
            return self.scripts / "python.exe"
        return self.scripts / "python"

    @property
    def site(self) -> Path:
        if self.host.is_windows:
            return self.folder / "Lib/site-packages"
        return self.folder / f"lib/python{self.version.series}/site-packages"

    @property
    def activation(self) -> str:
        """The shell command that enters the environment."""
        if self.host.is_windows:  # PowerShell would only print a quoted path, and by default runs no script
            return command_line(["cmd", "/k", str(self.scripts / "activate.bat")], is_windows=True)
        return command_line([".", str(self.scripts / "activate")], is_windows=False)

    def add_hook(self, name: str, code: str) -> Path:
        """Have Python run a line of ASCII code each time that it starts, and return the .pth file that does so."""
        hook = self.site / f"{name}.pth"
        hook.write_text(f"{code}\n", encoding="ascii")
        return hook

    def put_on_path(self, name: str, folder: Path) -> Path:
        """Add a hook that lets tests import from a folder, as `python -m pytest` there would."""
        return self.add_hook(name, f"import sys; sys.path.insert(0, {str(folder)!a})")

    def records(self) -> Records:
        found: dict[str, dict[str, str]] = {}
        for record in self.site.glob("*.dist-info/RECORD"):
            project, _, _ = record.parent.stem.rpartition("-")
            with record.open(encoding="utf-8", errors="replace", newline="") as stream:
                found[canonicalize_name(project)] = {row[0]: row[1] for row in csv.reader(stream) if len(row) > 1}
        return found

    def run(self, command: Sequence[str | Path], timeout: float, env: Mapping[str, str] = {}) -> Finished:
        """Run one of the user's own commands as they would, with the environment activated."""
        bytecode = {"PYTHONDONTWRITEBYTECODE": "1"} if self.application else {}
        variables = {**self.variables, **bytecode, **env}
        return self.runner.run(command, timeout=timeout, env=variables, cwd=self.application, is_users=True)

    @property
    def variables(self) -> dict[str, str]:
        """What activating it sets."""
        path = os.pathsep.join([str(self.scripts), os.environ.get("PATH", os.defpath)])
        return {"PATH": path, "VIRTUAL_ENV": str(self.folder)}


@shared
def environment_for(context: Context, spec: EnvSpec) -> Environment:
    """Resolve and install. Raises Defect if either fails."""
    assert spec.interpreter
    selection = select(context, spec)
    files = _fetched(context, selection)
    folder = Path(tempfile.mkdtemp(prefix="wheelproof-kept-")) if spec.keep else context.runner.folder("venv")

    # pip and setuptools would hide an undeclared pkg_resources.
    command: list[str | Path] = [spec.interpreter.executable, "-I", "-m", "venv", "--without-pip", folder]
    finished = context.runner.run(command, timeout=300)
    if finished.status:
        raise Unavailable(f"Python {spec.target.python} cannot make a venv: {last_lines(finished.output, 2)}")
    application = None if spec.subject.wheel else context.settings.root
    environment = Environment(context.runner, context.host, folder.resolve(), spec.target.python, application)
    if spec.keep:
        label = f"{spec.label} on Python {spec.target.python}"
        context.note(f"kept the environment of {label}; to enter it: {environment.activation}")
    _install(context, spec, environment, selection, files)
    return environment


def is_installed(context: Context, spec: EnvSpec) -> bool:
    """Whether the environment could be made. The `install` check says why not."""
    try:
        environment_for(context, spec)
    except (Defect, Mismatch, Unavailable):
        return False
    return True


@shared
def add_tools(context: Context, spec: EnvSpec) -> Selection:
    """Install the tests' tools too. They could stand in for what the subject lacks, so other checks come first."""
    installed = select(context, spec)
    selection = select_tools(context, spec)
    _install(context, spec, environment_for(context, spec), selection, _fetched(context, selection, installed))
    return selection


def _fetched(context: Context, selection: Selection, installed: Selection | None = None) -> dict[str, Path]:
    """The file of each package that is not yet installed, checked against its hash."""
    present = {(file.name, file.version) for file in installed.files} if installed else set()
    files = [file for file in selection.files if (file.name, file.version) not in present]
    paths = parallel(context.indexes.store.path, files, context.indexes.client.connections)
    local = {
        name: path for name, path in selection.local_files.items() if not installed or name not in installed.local_files
    }
    return {**{file.name: path for file, path in zip(files, paths, strict=True)}, **local}


def _install(
    context: Context, spec: EnvSpec, environment: Environment, selection: Selection, files: Mapping[str, Path]
) -> None:
    if not files:
        return
    package = spec.package
    try:
        context.resolvers.install(selection.view, environment.python, files)
    except BuildFailed as failure:
        cause = package.name, Rule.BUILD_FAILED.code, failure.package
        raise Defect(replace(failure.finding(package.place), cause=cause)) from None
    except ResolverFailed as failure:
        said = str(failure).replace(context.runner.scratch().as_posix(), "...")
        message = f"{package.name} or a dependency cannot be installed:\n{said}"
        is_invalid = spec.subject.wheel and spec.wheel.archive.metadata_faults
        rule = Rule.METADATA_INVALID if is_invalid else Rule.INSTALL_FAILED
        raise Defect(Rule.INSTALL_FAILED.at(package, message, cause=(package.name, rule.code))) from None
