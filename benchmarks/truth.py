"""Compare what reading predicts with real imports, on Pythons 3.8 and 3.13 and on Windows Python under Wine.

This asks the real index, and runs the code of the wheels in truth_wheels.txt. It exits with 1 if reading names a module
that imports, or finds less than 90% of the failures that come from the standard library.
"""

import argparse
import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import truth_gathering as gathering
from truth_gathering import Failure, Interpreter, Outcomes, Wheel

from wheelproof.analysis import stdlib
from wheelproof.analysis.importing.reading import read_wheel_for
from wheelproof.model.targets import Target
from wheelproof.system.interpreters import detect_host, find_interpreter

WHEELS = Path(__file__).with_name("truth_wheels.txt")
TARGETS = [Target.parse(text) for text in ("3.8 linux", "3.13 linux", "3.11 windows")]
GOAL = 0.9
MISSING_ATTRIBUTE = re.compile(r"module '([\w.]+)' has no attribute")
MISSING_IN_WINE = re.compile(r"function '\w+' not found")  # ctypes, on a Windows function that Wine lacks
TOO_NEW = re.compile(
    r"not subscriptable|unsupported operand type\(s\) for \||unexpected keyword argument|takes no keyword arguments"
    r"|^type object '\w+' has no attribute"
)


def is_from_standard_library(failure: Failure) -> bool:
    """Whether the wheel's own code asked the standard library for what it lacks there."""
    if failure.in_dependency or not failure.place:
        return False
    if failure.kind in ("ImportError", "ModuleNotFoundError"):
        return stdlib.is_standard((failure.module or "").partition(".")[0])
    if missing := MISSING_ATTRIBUTE.match(failure.message):
        return stdlib.is_standard(missing[1].partition(".")[0])
    if MISSING_IN_WINE.match(failure.message):
        return False
    if failure.kind in ("AttributeError", "TypeError"):
        return failure.in_standard_library or bool(TOO_NEW.search(failure.message))
    return failure.kind == "NameError"


@dataclass
class Score:
    """One target's modules. The lists are by cause, and hold the modules that it fails."""

    modules: int = 0
    found: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    missed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    false: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unconfirmed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    other: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, wheel: Wheel, outcomes: Outcomes, predicted: Mapping[str, str]) -> None:
        self.modules += len(outcomes)
        for module, failure in outcomes.items():
            if failure is None:
                if module in predicted:
                    self.false[f"{wheel.pin}: said to lack {predicted[module]}"].append(module)
                continue
            cause = f"{wheel.pin} {failure.place}: {failure.kind}: {failure.message[:100]!r}"
            if is_from_standard_library(failure):
                group = self.found if module in predicted else self.missed
            else:
                group = self.unconfirmed if module in predicted else self.other
            group[cause].append(module)


def count(by_cause: Mapping[str, list[str]]) -> int:
    return sum(map(len, by_cause.values()))


def interpreter_for(target: Target, folder: Path) -> Interpreter:
    if target.platform.sys_platform == "win32":
        return gathering.under_wine(target, folder)
    found = find_interpreter(target.python, folder / "interpreters", detect_host())
    if not found:
        sys.exit(f"this benchmark needs Python {target.python}")
    return Interpreter(target, [found.executable], dict(os.environ))


def gather(wheels: list[Wheel], folder: Path) -> None:
    for target in TARGETS:
        waiting = [wheel for wheel in wheels if gathering.not_imported_yet(wheel, target, folder)]
        if not waiting:
            continue
        print(f"importing {len(waiting)} wheels on {target}", file=sys.stderr)
        interpreter = interpreter_for(target, folder)
        gathering.install_dependencies(wheels, interpreter, folder)
        for wheel in waiting:
            gathering.import_wheel(wheel, interpreter, folder)


def compare(wheels: list[Wheel], folder: Path) -> dict[Target, Score]:
    scores = {target: Score() for target in TARGETS}
    for wheel in wheels:
        failing = read_wheel_for(wheel.modules, TARGETS, is_skipped=wheel.is_skipped).failing
        for target, score in scores.items():
            score.add(wheel, gathering.outcomes(wheel, target, folder), failing.get(target, {}))
    return scores


def print_causes(title: str, by_cause: Mapping[str, list[str]]) -> None:
    for cause, modules in by_cause.items():
        print(f"{title}: {cause} ({len(modules)} modules, such as {modules[0]})")


def print_scores(scores: Mapping[Target, Score]) -> None:
    print("\n| Target | Modules | Failed through the standard library | Found | False | Unconfirmed |")
    print("|---|---|---|---|---|---|")
    for target, score in scores.items():
        failed = count(score.found) + count(score.missed)
        causes = len(score.found.keys() | score.missed.keys())
        causes_found = len(score.found.keys() - score.missed.keys())
        print(
            f"| {target} | {score.modules} | {failed} ({causes} causes) | {count(score.found)} ({causes_found} causes) "
            f"| {count(score.false)} | {count(score.unconfirmed)} |"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the wheels, Wine and the outcomes are kept for the next run")
    parser.add_argument("--wheels", type=Path, default=WHEELS, help="a file with one name==version to a line")
    parser.add_argument("--verbose", action="store_true", help="also list the failures that have other causes")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    lines = arguments.wheels.read_text(encoding="utf-8").splitlines()
    wheels = gathering.fetch([line for line in lines if line and not line.startswith("#")], folder)
    gather(wheels, folder)
    scores = compare(wheels, folder)
    for target, score in scores.items():
        print_causes(f"FALSE on {target}", score.false)
        print_causes(f"missed on {target}", score.missed)
        if arguments.verbose:
            print_causes(f"unconfirmed on {target}", score.unconfirmed)
            print_causes(f"other on {target}", score.other)
    print_scores(scores)
    found = sum(count(score.found) for score in scores.values())
    failed = found + sum(count(score.missed) for score in scores.values())
    false = sum(count(score.false) for score in scores.values())
    print(f"\n{len(wheels)} wheels: found {found} of {failed} failures, with {false} false")
    return int(bool(false) or found < GOAL * failed)


if __name__ == "__main__":
    sys.exit(main())
