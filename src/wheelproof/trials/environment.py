"""An empty virtual environment, and what an install has put in it."""

import csv
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import Host, Python
from wheelproof.model.text import some
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.process import Finished, Runner
from wheelproof.system.secrets import last_lines

Records = Mapping[str, Mapping[str, str]]  # for each installed project, its paths and their hashes

_HOMES = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA")
_XDG_HOMES = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")


@dataclass(frozen=True)
class Environment:
    runner: Runner
    folder: Path
    version: Python
    host: Host
    application: Path | None = None  # the folder of an application, from which everything runs

    @classmethod
    def create(cls, runner: Runner, host: Host, interpreter: Interpreter, folder: Path) -> "Environment":
        """Make a venv with no pip and no setuptools, which would hide an undeclared pkg_resources."""
        command: list[str | Path] = [interpreter.executable, "-I", "-m", "venv", "--without-pip", folder]
        finished = runner.run(command, timeout=300)
        if finished.status:
            raise Unavailable(f"Python {interpreter.python} cannot make a venv: {last_lines(finished.output, 2)}")
        return cls(runner, folder, interpreter.python, host)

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
        script = str(self.scripts / "activate")
        if self.host.is_windows:
            return f'"{script}"'
        return f". {shlex.quote(script)}"

    def run(
        self,
        command: Sequence[str | Path],
        timeout: float,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> Finished:
        """Run a command as if the environment were activated, from `cwd`, the application's folder or an empty one."""
        activated = {
            "PATH": os.pathsep.join([str(self.scripts), os.environ.get("PATH", os.defpath)]),
            "VIRTUAL_ENV": str(self.folder),
        }
        if self.application:
            activated["PYTHONDONTWRITEBYTECODE"] = "1"
        return self.runner.run(command, timeout=timeout, env={**activated, **(env or {})}, cwd=cwd or self.application)

    def run_confined(self, command: Sequence[str | Path], timeout: float, env: Mapping[str, str] = {}) -> Finished:
        """Run the wheel's code unasked, with an empty home, and no variable that leads to the user's folder."""
        cwd = self.application or self.runner.folder("cwd")
        homes = dict.fromkeys((*_HOMES, *_XDG_HOMES), str(self.runner.folder("home")))
        return self.run(command, timeout, {**homes, "PWD": str(cwd), "OLDPWD": str(cwd), **env}, cwd)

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

    def file_conflicts(self, wheel: LocalPackage) -> Iterator[Finding]:
        """Find the paths at which the wheel and a dependency install different files."""
        records = dict(self.records())
        own = records.pop(wheel.name, {})
        for other, theirs in sorted(records.items()):
            shared = sorted(own.keys() & theirs.keys())
            clashing = [path.lstrip("./") for path in shared if self._clashes(path, own[path], theirs[path])]
            if clashing:
                message = f"{wheel.name} and its dependency {other} both install {some(clashing)}"
                yield Rule.FILE_CONFLICT.at(wheel, message)

    def _clashes(self, path: str, our_hash: str, their_hash: str) -> bool:
        # Two launchers of one name clash even with one hash, since it is taken after the last of them was written.
        is_outside_site = path.startswith("../")
        return (our_hash != their_hash or is_outside_site) and not self._is_namespace_marker(path)

    def _is_namespace_marker(self, path: str) -> bool:
        file = self.site / path
        if file.name != "__init__.py" or not file.is_file():  # pip keeps RECORD's rows for files that never came
            return False
        return bool(re.search(b"extend_path|declare_namespace", file.read_bytes()))
