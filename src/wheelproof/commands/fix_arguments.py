"""Making a fix that says to lock again name the command that does so for this run's locks."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding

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
_COMMAND = re.compile(r"`wheelproof lock(?! --python)")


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


def with_arguments(finding: Finding, arguments: list[str]) -> Finding:
    """Add the arguments to the `wheelproof lock` in a fix. Without them it would make some other lock, or none."""
    if not arguments or not finding.hint:
        return finding
    command = f"`wheelproof lock {shlex.join(arguments)}"
    return replace(finding, hint=_COMMAND.sub(lambda _: command, finding.hint))


def with_pytest_input(finding: Finding, wheel_input: str) -> Finding:
    """Mend the fix for a lock that lacks pytest, since `lock` is not given the arguments that call for it."""
    if finding.code != Rule.STALE.code or finding.package != "pytest":
        return finding
    return replace(finding, hint=f"list pytest in {wheel_input}, then {Rule.STALE.fix}")
