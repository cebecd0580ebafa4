"""One run of pytest in an environment, and what failed."""

import json
import os
import re
import shutil
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from wheelproof.model.errors import NoTests
from wheelproof.model.findings import Finding, Place
from wheelproof.model.report import PytestResult
from wheelproof.system.files import absolute, relative, shown
from wheelproof.system.process import Finished
from wheelproof.system.secrets import one_line, redact
from wheelproof.testenv.environment import Environment
from wheelproof.testenv.guest import plugin
from wheelproof.testenv.unshipped import Unshipped

_PLUGIN = "_wheelproof_plugin"
_NOTHING_COLLECTED = 5  # pytest's exit status
_LONGEST_MESSAGE = 4000
_OPTIONS_WITH_A_PATH = ("--ignore", "-c", "--cov", "--rootdir", "--confcutdir", "--basetemp")
_TRACEBACK_LINES = 30
_CAPTURED_LINES = 10
_LONGEST_LINE = 200
_ENVIRONMENT_PATH = re.compile(r"[^\s'\"(]*[/\\](?=site-packages[/\\])")
_XDIST_BANNER = re.compile(r"\A\[gw\d+\] .*")
_IMPORTLIB_FRAME = re.compile(r"(?m)^.*importlib[/\\]__init__\.py:\d+: in import_module\n.*\n")
_FRAME = re.compile(r"(?m)^(\S.*\.py):(\d+): ")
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


@dataclass(frozen=True)
class SuiteScope:
    """What one run is about."""

    top_levels: Collection[str] = ()  # the modules of the wheels under test; none for an application
    only: frozenset[str] = frozenset()  # the tests to run, if not all


@dataclass(frozen=True)
class FailedTest:
    name: str  # a file's, if it could not be collected; empty if pytest itself broke down
    why: str
    cause: Hashable = None  # which other tests may share
    place: Place | None = None
    frames: Sequence[Place] = ()  # those in site-packages
    output: Sequence[str] = ()
    hint: str | None = None


@dataclass
class SuiteRun:
    tests: list[PytestResult] = field(default_factory=list)
    failures: list[FailedTest] = field(default_factory=list)
    passed: set[str] = field(default_factory=set)  # as pytest names them
    flaky: list[FailedTest] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    needs_all: bool = False  # a failure shows only after other tests
    seconds: float = 0.0

    def extend(self, other: "SuiteRun") -> None:
        self.tests += other.tests
        self.failures += other.failures
        self.passed |= other.passed

    @cached_property
    def failed(self) -> set[str]:
        return {failure.name for failure in self.failures}

    def has_passed(self, failure: FailedTest) -> bool:
        """Whether what failed elsewhere passed here. A file has, if it was collected and a test in it passed."""
        name = failure.name
        if name in self.passed or name in self.failed or "" in self.failed or "::" in name:
            return name in self.passed and name not in self.failed
        return any(not name or plugin.is_among(test, {name}) for test in self.passed)

    def has_failed(self, failure: FailedTest) -> bool:
        """Whether what failed elsewhere failed here too, or could not even start."""
        return (
            "" in self.failed
            or plugin.is_among(failure.name, self.failed)
            or any((_function_of(own), own.why) == (_function_of(failure), failure.why) for own in self.failures)
        )


def _function_of(failure: FailedTest) -> str:
    """A test's name without its parameters, which may be spelled differently in each run."""
    return failure.name.partition("[")[0]


def run_pytest(
    environment: Environment,
    scope: SuiteScope,
    *,
    folder: Path,
    files: Sequence[Path],
    arguments: Sequence[str],
    timeout: float,
) -> SuiteRun:
    """Run the tests in `folder`. pytest settings and conftest files above it serve the checkout, and are left out."""
    install_plugin(environment, scope, borrowed={})
    scratch = environment.runner.folder("pytest")
    root = folder if folder.is_dir() else scratch
    arguments, named = anchor_paths(arguments)
    command = pytest_command(environment)
    command += ["-c", str(_settings_file(folder, scratch)), f"--rootdir={root}", f"--confcutdir={root}"]
    if not named:
        command += map(str, files)
    return run_and_read(environment, scope, [*command, *arguments], timeout=timeout)


def run_and_read(
    environment: Environment,
    scope: SuiteScope,
    command: Sequence[str],
    *,
    timeout: float,
    variables: Mapping[str, str] | None = None,
    setup_hint: str | None = None,
) -> SuiteRun:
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
    failures = [_failure(environment, scope, row, setup_hint) for row in rows if row.outcome == "failed"]
    if finished.timed_out:
        failures.append(FailedTest("", f"pytest did not finish within {timeout:g} s", hint="raise test-timeout"))
    elif not failures and _broke_down(finished, rows):
        output = _excerpt(finished.output, _TRACEBACK_LINES)
        hint = None if rows else setup_hint
        failures.append(FailedTest("", f"pytest ended with status {finished.status}", output=output, hint=hint))
    elif not rows and not scope.only:
        raise NoTests("pytest found no test to run" if finished.status else "pytest ran no test")
    return SuiteRun(_results(rows), failures, {row.name for row in rows if row.outcome == "passed"})


def install_plugin(environment: Environment, scope: SuiteScope, borrowed: Mapping[str, str]) -> None:
    """Put the guest plugin in the environment, with the arguments for its `pin`."""
    shutil.copyfile(plugin.__file__, environment.site / f"{_PLUGIN}.py")
    selection = environment.site / plugin.SELECTION_FILE
    selection.unlink(missing_ok=True)
    if scope.only:
        selection.write_text("\n".join(scope.only), "utf-8", "replace")
    pinning = f"{_PLUGIN}.pin({sorted(scope.top_levels)!a}, {dict(borrowed)!a})"
    environment.add_hook(_PLUGIN, f"import {_PLUGIN}; {pinning}")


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
    """One failure is not to hide the others, whatever the project's `addopts` say."""
    options = ["-q", "--tb=short", "--color=no", "--maxfail=0", "--continue-on-collection-errors"]
    return [str(environment.python), "-I", "-B", "-m", "pytest", *options, "-p", _PLUGIN]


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


def _failure(environment: Environment, scope: SuiteScope, row: _Reported, setup_hint: str | None) -> FailedTest:
    """Tests share a cause if they fail at one line of the wheel's, or else with one exception, or at one assertion."""
    place = _place(environment, row)
    why = _without_noise(one_line(row.message.strip().partition("\n")[0], 300))
    installed = [
        (path.replace("\\", "/").partition("site-packages/")[2], line) for path, line in _FRAME.findall(row.output)
    ]
    frames = [Place(path, int(line)) for path, line in installed if path]
    own = [frame for frame in frames if frame.file.partition("/")[0].removesuffix(".py") in scope.top_levels]
    cause: Hashable = why
    if why.startswith(("assert", "AssertionError", "Failed")):
        cause = place
    elif own:
        cause = own[-1], why.partition(":")[0]
    output = [*_excerpt(_XDIST_BANNER.sub("", row.output), _TRACEBACK_LINES), *_excerpt(row.captured, _CAPTURED_LINES)]
    return FailedTest(row.name, why, cause, place, frames, output, setup_hint if place.line is None else None)


def _place(environment: Environment, row: _Reported) -> Place:
    path = absolute(row.file)
    _, _, installed = path.as_posix().partition("/site-packages/")
    root = environment.application
    if not installed and root and root.is_relative_to(environment.runner.scratch()):  # an sdist's
        return Place(relative(path, root), row.line)
    return Place(installed or shown(path), row.line)


def _excerpt(output: str, count: int) -> list[str]:
    """The last lines of pytest's output, with their indentation. Only some Pythons underline, so that is left out."""
    output = _IMPORTLIB_FRAME.sub("", output)  # its path differs from one Python to the next
    lines = [line.rstrip() for line in redact(output).splitlines() if line.strip(" ^~")]
    return [_without_noise(redact(line)[: 2 * _LONGEST_LINE])[:_LONGEST_LINE] for line in lines[-count:]]


def _without_noise(line: str) -> str:
    """Drop what differs from run to run, so that one failure on several Pythons reads the same."""
    return _ADDRESS.sub("0x...", _ENVIRONMENT_PATH.sub("", line))
