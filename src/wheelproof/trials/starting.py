"""Starting the environment's Python under observation, and explaining what failed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelproof.artifacts.modules import Modules
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.targets import Target
from wheelproof.system.secrets import one_line
from wheelproof.trials.environment import Environment
from wheelproof.trials.failures import without_folder
from wheelproof.trials.installed import InstalledPackages
from wheelproof.trials.suppliers import is_installable, supplier_of

_STARTER = Path(__file__).parent / "guest" / "starter.py"
START = "start"  # the step of a failure that ended the process
COMPILE = "compile"


@dataclass(frozen=True)
class FailedStep:
    step: str  # START, COMPILE, or the text of a hook or an import
    text: str
    missing: str = ""  # the module that was not found
    is_import_error: bool = False
    line: int | None = None  # of a syntax error
    place: Place | None = None  # the innermost line of the wheel's own modules that was running


@dataclass(frozen=True)
class Starter:
    environment: Environment
    modules: Modules
    target: Target
    installed: InstalledPackages
    timeout: float

    def run(self, script: bytes | None = None, statements: Sequence[str] = ()) -> list[FailedStep]:
        """Start Python. If there is a script, compile it and run these statements in place of its body."""
        folder = self.environment.runner.folder("start")
        request: dict[str, object] = {"script": None, "statements": statements}
        if script is not None:
            (folder / "script").write_bytes(script)
            request["script"] = str(folder / "script")
        (folder / "request").write_text(json.dumps(request), encoding="utf-8")
        answer = folder / "answer"
        command: list[str | Path] = [self.environment.python, "-I", "-S", _STARTER, folder / "request", answer]
        finished = self.environment.run_confined(command, self.timeout)
        if finished.timed_out:
            return [FailedStep(START, f"it did not finish in {self.timeout:g} s")]
        if finished.status or not answer.exists():
            return [FailedStep(START, f"Python ended with status {finished.status}")]
        return [self._failed_step(row) for row in json.loads(answer.read_text("utf-8"))]

    def _failed_step(self, row: dict[str, Any]) -> FailedStep:
        place = None
        for file, line in row.pop("frames"):
            if Path(file).is_relative_to(self.environment.site):
                path = Path(file).relative_to(self.environment.site).as_posix()
                if path in self.modules.archive.sources:
                    place = Place(path, line)
        return FailedStep(**row, place=place)

    def finding(self, subject: str, place: Place, failure: FailedStep) -> Finding:
        """Word a failure. `subject` names the hook or the script, and `place` is its line."""
        wheel = self.modules.archive.wheel.name
        place = failure.place or place
        missing = failure.missing
        if missing and self.modules.owns(missing):
            message = f"{subject} needs {missing}, which is not in the wheel"
            return Rule.MODULE_MISSING.at(place, message, package=wheel)
        if missing and is_installable(missing) and not self.installed.of(missing):
            supplier = supplier_of(missing, self.modules, self.installed)
            message = f"{subject} needs {missing}, which {wheel} does not depend on"
            hint = f"add {supplier.wording} to dependencies"
            return Rule.UNDECLARED_DEPENDENCY.at(place, message, hint, package=supplier.package or wheel)
        text = one_line(without_folder(failure.text, self.environment.site), 300)
        return Rule.IMPORT_FAILED.at(place, f"{subject} fails: {text}", package=wheel)
