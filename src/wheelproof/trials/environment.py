"""An empty virtual environment, and what an install has put in it."""

import csv
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.host import Host
from wheelproof.model.pins import LocalPackage
from wheelproof.model.targets import Python
from wheelproof.model.text import some
from wheelproof.system.excerpts import last_lines
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.process import Finished, Runner

Records = Mapping[str, Mapping[str, str]]  # for each installed project, its paths and their hashes


@dataclass(frozen=True)
class Environment:
    runner: Runner
    folder: Path
    version: Python
    host: Host

    @classmethod
    def create(cls, runner: Runner, host: Host, interpreter: Interpreter, folder: Path) -> "Environment":
        """With no pip and no setuptools, which would hide an undeclared pkg_resources."""
        finished = runner.run([interpreter.executable, "-I", "-m", "venv", "--without-pip", folder], timeout=300)
        if finished.status:
            raise Unavailable(f"Python {interpreter.python} cannot make a venv: {last_lines(finished.output, 2)}")
        return cls(runner, folder, interpreter.python, host)

    @property
    def scripts(self) -> Path:
        return self.folder / ("Scripts" if self.host.is_windows else "bin")

    @property
    def python(self) -> Path:
        return self.scripts / ("python.exe" if self.host.is_windows else "python")

    @property
    def site(self) -> Path:
        return self.folder / ("Lib" if self.host.is_windows else f"lib/python{self.version.series}") / "site-packages"

    @property
    def activation(self) -> str:
        script = str(self.scripts / "activate")
        return f'"{script}"' if self.host.is_windows else f". {shlex.quote(script)}"

    def run(self, command: Sequence[str | Path], timeout: float, env: Mapping[str, str] | None = None) -> Finished:
        """As if activated, from an empty folder."""
        path = os.pathsep.join([str(self.scripts), os.environ.get("PATH", os.defpath)])
        return self.runner.run(
            command, timeout=timeout, env={"PATH": path, "VIRTUAL_ENV": str(self.folder), **(env or {})}
        )

    def records(self) -> Records:
        found = {}
        for record in self.site.glob("*.dist-info/RECORD"):
            with record.open(encoding="utf-8", errors="replace", newline="") as stream:
                rows = {row[0]: row[1] for row in csv.reader(stream) if len(row) > 1}
            found[str(canonicalize_name(record.parent.stem.rpartition("-")[0]))] = rows
        return found

    def file_conflicts(self, wheel: LocalPackage, records: Records) -> Iterator[Finding]:
        own = records.get(wheel.name, {})
        for other, paths in sorted(records.items()):
            # Two launchers of one name clash even so: their hashes are taken after the last one was written.
            shared = [path for path in own if path in paths and (paths[path] != own[path] or path.startswith("../"))]
            clashing = sorted(path for path in shared if not self._is_namespace_marker(path))
            if other != wheel.name and clashing:
                message = (
                    f"{wheel.name} and its dependency {other} both install {some(p.lstrip('./') for p in clashing)}"
                )
                yield Rule.FILE_CONFLICT.at(wheel, message)

    def _is_namespace_marker(self, path: str) -> bool:
        file = self.site / path
        if file.name != "__init__.py" or not file.is_file():  # pip keeps RECORD's rows for files that never came
            return False
        return bool(re.search(b"extend_path|declare_namespace", file.read_bytes()))

    def check_command(self, wheel: LocalPackage, command: Sequence[str], timeout: float) -> Iterator[Finding]:
        """The program must be the environment's own: one from elsewhere on PATH would prove nothing about the wheel."""
        spelled = shlex.join(command)
        if not (program := shutil.which(command[0], path=self.scripts)):
            message = f"`{spelled}` cannot run: the environment has no {command[0]}"
            yield Rule.COMMAND_FAILED.at(wheel, message, "add it to [project.scripts], or correct the commands setting")
            return
        finished = self.run([program, *command[1:]], timeout)
        if finished.status:
            outcome = f"did not finish in {timeout:g} s" if finished.timed_out else f"exited with {finished.status}"
            yield Rule.COMMAND_FAILED.at(wheel, f"`{spelled}` {outcome}\n{last_lines(finished.output, 3)}".rstrip())
