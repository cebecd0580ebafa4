"""Making a fix that says to lock again name the command that does so for this run's locks."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace

from wheelproof.project.context import Context
from wheelproof.project.layout import WHEEL
from wheelproof.report.collector import Relocking
from wheelproof.system.files import shown

# The keywords that decide what a lock must hold, with their flags. Those for indexes may hold secrets.
_FLAGS = {
    "output": "--output",
    "groups": "--group",
    "wheels": "--wheel",
    "project": "--project",
    "python": "--python",
    "platforms": "--platform",
    "extras": "--extra",
    "all_extras": "--all-extras",
    "constraints": "--constraint",
    "exclude_newer": "--exclude-newer",
    "only_binary": "--only-binary",
    "no_binary": "--no-binary",
}
_SUITE_KEYWORDS = ("tests", "test_groups", "test_extras")


def fit_fixes(context: Context, given: Mapping[str, object]) -> None:
    """Have each such fix repeat the `given` keywords which bear on the lock. `lock` has no flags for the tests."""
    relocking = Relocking(lock_arguments(given))
    if names := [key.replace("_", "-") for key in _SUITE_KEYWORDS if given.get(key)]:
        relocking = replace(relocking, preparation=f"set {' and '.join(names)} in [tool.wheelproof]")
    elif given.get("pytest_args") and not context.layout.tests() and not context.settings.tests:
        inputs = context.layout.spec(WHEEL).inputs or (context.layout.inputs_folder / f"{WHEEL}.in",)
        relocking = replace(relocking, preparation=f"list pytest in {shown(inputs[0])}", package="pytest")
    context.collector.relocking = relocking


def lock_arguments(given: Mapping[str, object]) -> list[str]:
    """The arguments of `lock` that stand for these keywords of a command."""
    arguments = _words(given.get("inputs"))
    for keyword, flag in _FLAGS.items():
        value = given.get(keyword)
        if value is True:
            arguments.append(flag)
            continue
        for word in _words(value):
            arguments.extend([flag, word])
    return arguments


def _words(value: object) -> list[str]:
    if not value:
        return []
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [word for item in value for word in _words(item)]
    return [str(value)]
