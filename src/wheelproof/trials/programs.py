"""The programs that a wheel installs, and running one under observation."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules, is_private, parent_of
from wheelproof.artifacts.startup import python_scripts
from wheelproof.model.findings import Place
from wheelproof.trials.environment import Environment

_GUEST = Path(__file__).parent / "guest" / "program.py"
_MAIN_GUARD = re.compile(rb"(?m)^if\b.*__name__.*__main__")


@dataclass(frozen=True)
class Program:
    kind: Literal["entry point", "file", "module"]
    name: str  # as a user types it
    module: str = ""
    attribute: str = ""
    extras: frozenset[str] = frozenset()


class Position(NamedTuple):
    file: str  # absolute
    line: int
    function: str


@dataclass(frozen=True)
class Raised:
    """An exception that a program met."""

    types: Sequence[str]  # its classes, most specific first
    text: str
    frames: Sequence[Position]  # outermost first
    missing: str = ""  # the module that was not found
    attribute: str = ""  # the dotted name that a module did not have
    path: str = ""  # the file that it is about


@dataclass(frozen=True)
class ProgramRun:
    """How a program ended. The first three fields are empty unless it failed."""

    chain: Sequence[Raised] = ()  # what ended it, then what was being handled at the time
    met: Sequence[Raised] = ()  # in the wheel's own code, caught or not, oldest first
    origin: Position | None = None  # the line that chose to fail
    was_write_refused: bool = False
    version: str | None = None
    output: str = ""
    interruption: str | None = None  # why there is no answer


def programs_of(modules: Modules) -> Iterator[Program]:
    for point in modules.archive.entry_points:
        if point.is_script:
            yield Program("entry point", point.name, point.module, point.attribute, point.extras)
    for script in python_scripts(modules.archive):
        yield Program("file", script.name)
    for name in sorted(modules.all):
        package = parent_of(name)
        if name.endswith(".__main__") and _is_public(modules, package):
            yield Program("module", f"python -m {package}", package)
    for name in modules.main:
        if _runs_as_main(modules, name):
            yield Program("module", f"python -m {name}", name)


def _runs_as_main(modules: Modules, name: str) -> bool:
    """Whether a single-file module is a program. With no script that names it, its main block may be a self-test."""
    module = modules.all[name]
    if module.is_package or not module.path or module.path not in modules.archive.sources:
        return False
    is_script = any(point.is_script and point.module == name for point in modules.archive.entry_points)
    return is_script and bool(_MAIN_GUARD.search(modules.archive.read(module.path)))


def _is_public(modules: Modules, package: str) -> bool:
    if package in modules.main:
        return True
    if is_private(package) or names.VENDOR_FOLDERS.search(f"{package}.__main__") or modules.is_loose(package):
        return False
    return modules.is_product(package)


@dataclass(frozen=True)
class InstalledWheel:
    environment: Environment
    modules: Modules

    @cached_property
    def files(self) -> dict[str, str]:
        """The name in a finding of each of the wheel's files, by where it is installed."""
        site = self.environment.site
        recorded = self.environment.records().get(self.modules.archive.wheel.name, {})
        files = {os.path.normpath(site / path): path for path in recorded}
        for script in python_scripts(self.modules.archive):
            files[str(self.environment.scripts / script.name)] = script.member
        return files

    def has_folder_of(self, path: str) -> bool:
        """Whether a path lies in a folder that the wheel installed, rather than one that every project shares."""
        shared = {self.environment.site, self.environment.scripts, self.environment.folder}
        folders = {Path(file).parent for file in self.files} - shared
        return not folders.isdisjoint(Path(path).parents)

    def place_of(self, raised: Raised) -> Place | None:
        """The innermost line of the wheel's own that was running."""
        for frame in reversed(raised.frames):
            if frame.file in self.files:
                return Place(self.files[frame.file], frame.line)
        return None

    def run(self, program: Program, timeout: float) -> ProgramRun:
        """Run a program with --help."""
        target = program.module
        if program.attribute:
            target += f":{program.attribute}"
        launcher = str(self.environment.scripts / program.name)
        return self._ask({"kind": program.kind, "target": target, "launcher": launcher}, timeout)

    def read_version(self, package: str, timeout: float) -> ProgramRun:
        return self._ask({"kind": "version", "target": package}, timeout)

    def _ask(self, request: dict[str, object], timeout: float) -> ProgramRun:
        runner = self.environment.runner
        folder = runner.folder("program")
        question = folder / "request"
        answer = folder / "answer"
        question.write_text(json.dumps({**request, "own_files": list(self.files)}), encoding="utf-8")
        command: list[str | Path] = [self.environment.python, "-I", "-B", "-u", _GUEST, question, answer]
        finished = self.environment.run_confined(command, timeout, {"PYTHONDONTWRITEBYTECODE": "1"})
        try:
            return _parse_answer(json.loads(answer.read_text("utf-8")), finished.output)
        except (OSError, ValueError):
            if finished.timed_out:
                return ProgramRun(interruption=f"was still running after {timeout:g} s")
            return ProgramRun(interruption=f"ended with status {finished.status}, out of Python's sight")


def _parse_answer(answer: dict[str, Any], output: str) -> ProgramRun:
    origin = None
    if "origin" in answer:
        origin = Position(*answer["origin"])
    return ProgramRun(
        chain=[_parse_raised(row) for row in answer.get("chain", ())],
        met=[_parse_raised(row) for row in answer.get("met", ())],
        origin=origin,
        was_write_refused=answer["was_write_refused"],
        version=answer.get("version"),
        output=output,
    )


def _parse_raised(row: dict[str, Any]) -> Raised:
    frames = [Position(*frame) for frame in row.pop("frames")]
    return Raised(**row, frames=frames)
