"""The user's own tests, run with pytest against the installed wheel."""

import json
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding, Place
from wheelproof.model.report import PytestResult
from wheelproof.model.text import some
from wheelproof.system.excerpts import last_lines, one_line
from wheelproof.system.files import shown
from wheelproof.system.process import Finished
from wheelproof.trials.environment import Environment
from wheelproof.trials.guest import plugin

_PLUGIN = "_wheelproof_plugin"
_NOTHING_COLLECTED = 5  # pytest's exit status
_LONGEST_MESSAGE = 4000
_OPTIONS_WITH_A_PATH = ("--ignore", "-c")


@dataclass(frozen=True)
class _Row:
    """What the plugin recorded of one test."""

    name: str
    outcome: Any  # other plugins add their own, such as `rerun`
    duration: float
    message: str
    file: str
    line: int | None


def run_pytest(
    environment: Environment,
    *,
    folder: Path,
    files: Sequence[Path],
    arguments: Sequence[str],
    top_levels: Iterable[str],
    timeout: float,
) -> tuple[list[PytestResult], list[Finding]]:
    """Run the tests in `folder`. pytest settings and conftest files above it serve the checkout, and are left out."""
    _install_plugin(environment, top_levels)
    scratch = environment.runner.folder("pytest")
    root = folder if folder.is_dir() else scratch
    results = scratch / "results"
    arguments, names_tests = _anchored(arguments)
    command = _pytest_command(environment, root, _settings_file(folder, scratch))
    if not names_tests:
        command += map(str, files)
    variables = {plugin.RESULTS_VARIABLE: str(results), "PYTHONDONTWRITEBYTECODE": "1"}
    finished = environment.run([*command, *arguments], timeout, variables)
    rows = _read_rows(results)
    findings = _failures(rows, root)
    if finished.timed_out:
        findings.append(Rule.TEST_FAILED.at(None, f"pytest did not finish within {timeout:g} s", "raise test-timeout"))
    elif finished.status == _NOTHING_COLLECTED and not rows:
        raise Unavailable("pytest found no test to run")
    elif not findings and _broke_down(finished, rows):
        message = f"pytest ended with status {finished.status}\n{last_lines(finished.output, 5)}"
        findings.append(Rule.TEST_FAILED.at(None, message.rstrip()))
    return _results(rows), findings


def _install_plugin(environment: Environment, top_levels: Iterable[str]) -> None:
    shutil.copyfile(plugin.__file__, environment.site / f"{_PLUGIN}.py")
    hook = f"import {_PLUGIN}; {_PLUGIN}.pin({sorted(top_levels)!a})\n"
    (environment.site / f"{_PLUGIN}.pth").write_text(hook, encoding="ascii")


def _settings_file(folder: Path, scratch: Path) -> Path:
    """The folder's own pytest.ini, or else an empty one, which stops pytest from looking further up."""
    if (folder / "pytest.ini").is_file():
        return folder / "pytest.ini"
    empty = scratch / "pytest.ini"
    empty.write_text("[pytest]\n")
    return empty


def _pytest_command(environment: Environment, root: Path, settings: Path) -> list[str]:
    command = [str(environment.python), "-I", "-B", "-m", "pytest", "-q"]
    command += ["-p", _PLUGIN, "-p", "no:cacheprovider"]
    command += ["-W", "ignore:Module already imported so cannot be rewritten"]
    command += ["-c", str(settings), f"--rootdir={root}", f"--confcutdir={root}"]
    return command


def _anchored(arguments: Sequence[str]) -> tuple[list[str], bool]:
    """Make paths absolute, since pytest runs in an empty folder. Also returns whether any of them names tests."""
    anchored = []
    names_tests = False
    for previous, word in zip(["", *arguments], arguments, strict=False):
        option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        path, colons, test = value.partition("::")
        is_test_id = (option or previous) == "--deselect"
        if is_test_id or not _is_path(path):
            anchored.append(word)
            continue
        if not option and previous not in _OPTIONS_WITH_A_PATH:
            names_tests = True
        anchored.append(f"{option}{equals}{os.path.abspath(path)}{colons}{test}")
    return anchored, names_tests


def _is_path(text: str) -> bool:
    return ("/" in text or text.endswith(".py")) and os.path.exists(text)


def _read_rows(results: Path) -> list[_Row]:
    if not results.exists():
        return []
    *whole_lines, _ = results.read_text("utf-8").split("\n")  # a kill can cut the last one short
    return [_Row(**json.loads(line)) for line in whole_lines]


def _broke_down(finished: Finished, rows: Sequence[_Row]) -> bool:
    is_silent = not rows and not finished.stdout
    return is_silent or finished.status not in (0, _NOTHING_COLLECTED)


def _results(rows: Iterable[_Row]) -> list[PytestResult]:
    return [
        PytestResult(row.name, row.outcome, round(row.duration, 3), row.message[:_LONGEST_MESSAGE] or None)
        for row in rows
        if row.outcome in ("passed", "failed", "skipped")
    ]


def _failures(rows: Iterable[_Row], root: Path) -> list[Finding]:
    """A finding for each failure. Tests that fail at one line with one message share it."""
    groups: dict[tuple[Place, str], list[str]] = {}
    for row in rows:
        if row.outcome != "failed":
            continue
        path = Path(os.path.abspath(root / row.file))
        _, _, installed = path.as_posix().partition("/site-packages/")
        place = Place(installed or shown(path), row.line)
        first_line, _, _ = row.message.strip().partition("\n")
        groups.setdefault((place, one_line(first_line, 300)), []).append(row.name or place.file)
    return [Rule.TEST_FAILED.at(place, f"{some(names)} failed: {why}") for (place, why), names in groups.items()]
