"""Wording the findings about another tool's lock, which only that tool can change."""

import re
from collections.abc import Iterable
from dataclasses import replace

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Lock, LockTool
from wheelproof.model.pins import Pin
from wheelproof.model.text import some

_FIXES = {
    Rule.HASH_MISSING.code: "lock it from an index that publishes hashes: `{upgrade}`",
    Rule.HASH_UNKNOWN.code: "find out where the hash came from; `{upgrade}` accepts what the index has now",
    Rule.HASH_INCOMPLETE.code: "run `{upgrade}` to lock the files that the index has now",
    Rule.NOT_FOUND.code: "check the index settings, or replace the pin with `{upgrade}`",
    Rule.YANKED.code: "run `{upgrade}`; if pyproject.toml demands this version, change it there",
    Rule.PYTHON_EXCLUDED.code: "correct the project's range of Pythons or the requirement, then run `{relock}`",
    Rule.NO_INSTALLABLE_FILE.code: (
        "try another release with `{upgrade}`, or keep the package off this target with a marker and run `{relock}`"
    ),
    Rule.DEPENDENCY_MISSING.code: "run `{relock}`; if it is still left out, add it to the project's dependencies",
    Rule.SDIST_ONLY.code: "look for a release that has a wheel for the target with `{upgrade}`, or accept the build",
    Rule.UNUSED_PIN.code: "run `{relock}` to drop it",
    Rule.TOO_NEW.code: "wait, or require an earlier release and run `{relock}`",
}
_OTHER_TARGET = "check a target that the lock is for, or widen its range in pyproject.toml and run `{relock}`"
_UNBUILT = "look for a release that has a wheel or static metadata with `{upgrade}`"
_OUR_UPGRADE = re.compile(r"`wheelproof lock -P [^`]*`")
_OUR_RELOCK = re.compile(r"`wheelproof lock[^`]*`")


def in_tool_terms(findings: Iterable[Finding], lock: Lock) -> list[Finding]:
    """Name the tool's commands in each fix, and the groups that alone need a package which will not install."""
    if not lock.tool:
        return list(findings)
    pins: dict[Place | None, Pin] = {}
    for choice in reversed(lock.choices):  # so that the default choice has the last word
        pins.update({pin.place: pin for pin in choice.pins})
    worded = []
    for finding in findings:
        pin = pins.get(Place(finding.file or "", finding.line))
        message = finding.message
        if pin and finding.code == Rule.NO_INSTALLABLE_FILE.code:
            message += _who_needs(pin)
        worded.append(replace(finding, message=message, hint=_fix(finding, lock.tool)))
    return worded


def _who_needs(pin: Pin) -> str:
    if not pin.groups:
        return ""
    return f"; it is needed only for {some(sorted(map(_describe_group, pin.groups)))}"


def _describe_group(group: str) -> str:
    if group.startswith("["):
        return f"the extra {group.strip('[]')}"
    return f"the group {group}"


def _fix(finding: Finding, tool: LockTool) -> str | None:
    upgrade = tool.upgrade.replace("NAME", finding.package or "NAME")
    if template := _template(finding):
        return template.format(upgrade=upgrade, relock=tool.relock)
    if not finding.hint:
        return None
    hint = _OUR_UPGRADE.sub(f"`{upgrade}`", finding.hint)
    return _OUR_RELOCK.sub(f"`{tool.relock}`", hint)


def _template(finding: Finding) -> str | None:
    is_about_target = finding.code in (Rule.PYTHON_EXCLUDED.code, Rule.NO_INSTALLABLE_FILE.code)
    if is_about_target and not finding.package:
        return _OTHER_TARGET
    if finding.hint == Rule.UNVERIFIED.fix:
        return _UNBUILT
    if finding.hint == Rule.LOCK_INVALID.fix:
        return "restore the file, or write it again with `{relock}`"
    return _FIXES.get(finding.code)
