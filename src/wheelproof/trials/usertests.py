"""The user's own tests, run with pytest against the installed wheel."""

import json
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding, Place
from wheelproof.model.report import PytestResult
from wheelproof.model.text import some
from wheelproof.system.excerpts import last_lines, one_line
from wheelproof.system.files import shown
from wheelproof.trials.environment import Environment
from wheelproof.trials.guest import plugin

_PLUGIN = "_wheelproof_plugin"
_NOTHING_COLLECTED = 5


def run_pytest(
    environment: Environment,
    folder: Path,
    files: Sequence[Path],
    arguments: Sequence[str],
    top_levels: Iterable[str],
    timeout: float,
) -> tuple[list[PytestResult], list[Finding]]:
    """The project's pytest settings and its conftest files above `folder` are left out: they serve the checkout."""
    shutil.copyfile(plugin.__file__, environment.site / f"{_PLUGIN}.py")
    hook = f"import {_PLUGIN}; {_PLUGIN}.pin({sorted(top_levels)!a})\n"
    (environment.site / f"{_PLUGIN}.pth").write_text(hook, encoding="ascii")
    scratch = environment.runner.folder("pytest")
    settings, results = folder / "pytest.ini", scratch / "results"
    if not settings.is_file():
        (settings := scratch / "pytest.ini").write_text("[pytest]\n")
    root = folder if folder.is_dir() else scratch
    arguments, names_tests = _anchored(arguments)
    finished = environment.run(
        [
            *(environment.python, "-I", "-B", "-m", "pytest", "-p", _PLUGIN, "-p", "no:cacheprovider", "-q"),
            *("-W", "ignore:Module already imported so cannot be rewritten", "-c", str(settings)),
            *(f"--rootdir={root}", f"--confcutdir={root}", *([] if names_tests else map(str, files)), *arguments),
        ],
        timeout,
        {plugin.RESULTS_VARIABLE: str(results), "PYTHONDONTWRITEBYTECODE": "1"},
    )
    rows = [json.loads(line) for line in results.read_text("utf-8").split("\n")[:-1]] if results.exists() else []
    findings = _failures([row for row in rows if row["outcome"] == "failed"], root)
    if finished.timed_out:
        findings.append(Rule.TEST_FAILED.at(None, f"pytest did not finish within {timeout:g} s", "raise test-timeout"))
    elif finished.status == _NOTHING_COLLECTED and not rows:
        raise Unavailable("pytest found no test to run")
    elif not findings and (finished.status not in (0, _NOTHING_COLLECTED) or not (rows or finished.stdout)):
        message = f"pytest ended with status {finished.status}\n{last_lines(finished.output, 5)}"
        findings.append(Rule.TEST_FAILED.at(None, message.rstrip()))
    known = (row for row in rows if row["outcome"] in ("passed", "failed", "skipped"))
    tests = [PytestResult(r["name"], r["outcome"], round(r["duration"], 3), r["message"][:4000] or None) for r in known]
    return tests, findings


def _anchored(arguments: Sequence[str]) -> tuple[list[str], bool]:
    """pytest runs in an empty folder, so paths must be absolute. Also returns whether any of them names tests."""
    anchored, names_tests = [], False
    for previous, word in zip(["", *arguments], arguments, strict=False):
        option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        path, colons, rest = value.partition("::")
        if ("/" in path or path.endswith(".py")) and os.path.exists(path) and (option or previous) != "--deselect":
            names_tests = names_tests or not (option or previous in ("--ignore", "-c"))
            word = f"{option}{equals}{os.path.abspath(path)}{colons}{rest}"
        anchored.append(word)
    return anchored, names_tests


def _failures(rows: list[dict[str, Any]], root: Path) -> list[Finding]:
    """Tests that fail at one line with one message share a finding."""
    groups: dict[tuple[Place, str], list[str]] = {}
    for row in rows:
        path = Path(os.path.abspath(root / row["file"]))
        file = path.as_posix().partition("/site-packages/")[2] or shown(path)
        summary = one_line(row["message"].strip().partition("\n")[0], 300)
        groups.setdefault((Place(file, row["line"]), summary), []).append(row["name"] or file)
    return [Rule.TEST_FAILED.at(place, f"{some(names)} failed: {why}") for (place, why), names in groups.items()]
