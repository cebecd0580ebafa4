"""One run of pytest in an environment, and the findings for what failed."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import NoTests
from wheelproof.model.findings import Finding, Place
from wheelproof.model.report import PytestResult
from wheelproof.model.text import some
from wheelproof.system.files import absolute, shown
from wheelproof.system.process import Finished
from wheelproof.system.secrets import one_line, redact
from wheelproof.testenv.environment import Environment
from wheelproof.testenv.guest import plugin
from wheelproof.testenv.unshipped import Unshipped

_PLUGIN = "_wheelproof_plugin"
_NOTHING_COLLECTED = 5  # pytest's exit status
_LONGEST_MESSAGE = 4000
_OPTIONS_WITH_A_PATH = ("--ignore", "-c", "--cov", "--rootdir", "--confcutdir", "--basetemp")
_FAILURES_WITH_OUTPUT = 10
_TRACEBACK_LINES = 30
_CAPTURED_LINES = 10
_LONGEST_LINE = 200
_ENVIRONMENT_PATH = re.compile(r"[^\s'\"(]*[/\\](?=site-packages[/\\])")
_XDIST_BANNER = re.compile(r"\A\[gw\d+\] .*")
_IMPORTLIB_FRAME = re.compile(r"(?m)^.*importlib[/\\]__init__\.py:\d+: in import_module\n.*\n")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+")


@dataclass(frozen=True)
class _Reported:
    """What the plugin recorded of one test."""

    name: str
    outcome: Any  # other plugins add their own, such as `rerun`
    duration: float
    message: str
    output: str
    captured: str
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
    install_plugin(environment, top_levels, borrowed={})
    scratch = environment.runner.folder("pytest")
    root = folder if folder.is_dir() else scratch
    arguments, named = anchor_paths(arguments)
    command = pytest_command(environment)
    command += ["-c", str(_settings_file(folder, scratch)), f"--rootdir={root}", f"--confcutdir={root}"]
    if not named:
        command += map(str, files)
    return run_and_judge(environment, [*command, *arguments], timeout=timeout)


def run_and_judge(
    environment: Environment,
    command: Sequence[str],
    *,
    timeout: float,
    variables: Mapping[str, str] | None = None,
    setup_hint: str | None = None,
) -> tuple[list[PytestResult], list[Finding]]:
    """Run a pytest command. `setup_hint` is the fix for a failure that comes before any test runs."""
    scratch = environment.runner.folder("pytest")
    results = scratch / "results"
    variables = {
        plugin.RESULTS_VARIABLE: str(results),
        plugin.CACHE_VARIABLE: str(scratch / "cache"),
        "PYTHONDONTWRITEBYTECODE": "1",
        **(variables or {}),
    }
    finished = environment.run(command, timeout, variables)
    rows = _read_rows(results)
    findings = _failures(rows, setup_hint)
    if finished.timed_out:
        findings.append(Rule.TEST_FAILED.at(None, f"pytest did not finish within {timeout:g} s", "raise test-timeout"))
    elif finished.status == _NOTHING_COLLECTED and not rows:
        raise NoTests("pytest found no test to run")
    elif not findings and _broke_down(finished, rows):
        lines = [f"pytest ended with status {finished.status}", *_excerpt(finished.output, _TRACEBACK_LINES)]
        hint = None if rows else setup_hint
        findings.append(Rule.TEST_FAILED.at(None, "\n".join(lines), hint))
    return _results(rows), findings


def install_plugin(environment: Environment, top_levels: Iterable[str], borrowed: Mapping[str, str]) -> None:
    """Put the guest plugin in the environment, with the arguments for its `pin`."""
    shutil.copyfile(plugin.__file__, environment.site / f"{_PLUGIN}.py")
    environment.add_hook(_PLUGIN, f"import {_PLUGIN}; {_PLUGIN}.pin({sorted(top_levels)!a}, {dict(borrowed)!a})")


def guard_checkout(environment: Environment, unshipped: Unshipped, log: Path) -> None:
    """Have the plugin hide the project's unshipped code, and write to `log` the doubtful modules that get imported."""
    arguments = f"{_folders_by_name(unshipped.hidden)!a}, {_folders_by_name(unshipped.doubtful)!a}, {str(log)!a}"
    environment.add_hook(f"{_PLUGIN}_guard", f"import {_PLUGIN}; {_PLUGIN}.guard({arguments})")


def _folders_by_name(modules: Mapping[str, Sequence[Path]]) -> dict[str, list[str]]:
    return {name: [str(path.parent) for path in paths] for name, paths in modules.items()}


def _settings_file(folder: Path, scratch: Path) -> Path:
    """The folder's own pytest.ini, or else an empty one, which stops pytest from looking further up."""
    if (folder / "pytest.ini").is_file():
        return folder / "pytest.ini"
    empty = scratch / "pytest.ini"
    empty.write_text("[pytest]\n")
    return empty


def pytest_command(environment: Environment) -> list[str]:
    return [str(environment.python), "-I", "-B", "-m", "pytest", "-q", "--tb=short", "--color=no", "-p", _PLUGIN]


def anchor_paths(arguments: Sequence[str]) -> tuple[list[str], list[Path]]:
    """Make paths absolute, since pytest runs in another folder. Also returns those that name tests."""
    anchored = []
    named = []
    for previous, word in zip(["", *arguments], arguments, strict=False):
        option, equals, value = _split_option(word)
        path, colons, test = value.partition("::")
        is_test_id = (option or previous) == "--deselect"
        if is_test_id or not _is_path(path):
            anchored.append(word)
            continue
        full_path = absolute(path)
        if not option and previous not in _OPTIONS_WITH_A_PATH:
            named.append(full_path)
        anchored.append(f"{option}{equals}{full_path}{colons}{test}")
    return anchored, named


def _split_option(word: str) -> tuple[str, str, str]:
    """Partition `--option=value`. Any other word is all value."""
    if word.startswith("--"):
        return word.partition("=")
    return "", "", word


def _is_path(text: str) -> bool:
    return bool(os.path.dirname(text) or text.endswith(".py")) and os.path.exists(text)


def _read_rows(results: Path) -> list[_Reported]:
    if not results.exists():
        return []
    *whole_lines, _ = results.read_text("utf-8").split("\n")  # a kill can cut the last one short
    return [_Reported(**json.loads(line)) for line in whole_lines]


def _broke_down(finished: Finished, rows: Sequence[_Reported]) -> bool:
    is_silent = not rows and not finished.stdout
    return is_silent or finished.status not in (0, _NOTHING_COLLECTED)


def _results(rows: Iterable[_Reported]) -> list[PytestResult]:
    return [
        PytestResult(row.name, row.outcome, round(row.duration, 3), redact(row.message)[:_LONGEST_MESSAGE] or None)
        for row in rows
        if row.outcome in ("passed", "failed", "skipped")
    ]


def _failures(rows: Iterable[_Reported], setup_hint: str | None) -> list[Finding]:
    """A finding for each failure. Tests that fail at one line with one message share it."""
    groups: dict[tuple[Place, str], list[_Reported]] = {}
    for row in rows:
        if row.outcome == "failed":
            first_line, _, _ = row.message.strip().partition("\n")
            why = _without_noise(one_line(first_line, 300))
            groups.setdefault((_place(row), why), []).append(row)
    findings: list[Finding] = []
    for (place, why), failed in groups.items():
        names = [row.name or place.file for row in failed]
        lines = [f"{some(names)} failed: {why}"]
        if len(findings) < _FAILURES_WITH_OUTPUT:
            lines += _excerpt(_XDIST_BANNER.sub("", failed[0].output), _TRACEBACK_LINES)
            lines += _excerpt(failed[0].captured, _CAPTURED_LINES)
        hint = setup_hint if place.line is None else None
        findings.append(Rule.TEST_FAILED.at(place, "\n".join(lines), hint))
    return findings


def _place(row: _Reported) -> Place:
    path = absolute(row.file)
    _, _, installed = path.as_posix().partition("/site-packages/")
    return Place(installed or shown(path), row.line)


def _excerpt(output: str, count: int) -> list[str]:
    """The last lines of pytest's output, with their indentation. Only some Pythons underline, so that is left out."""
    output = _IMPORTLIB_FRAME.sub("", output)  # its path differs from one Python to the next
    lines = [line.rstrip() for line in redact(output).splitlines() if line.strip(" ^~")]
    return [_without_noise(redact(line)[: 2 * _LONGEST_LINE])[:_LONGEST_LINE] for line in lines[-count:]]


def _without_noise(line: str) -> str:
    """Drop what differs from run to run, so that one failure on several Pythons reads the same."""
    return _ADDRESS.sub("0x...", _ENVIRONMENT_PATH.sub("", line))
