"""Choosing what a trial installs from a uv.lock, a poetry.lock or a pdm.lock."""

from collections.abc import Collection
from dataclasses import replace

from wheelproof.locks.other_tools import in_tool_terms
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.locks import Lock, TargetInputs
from wheelproof.model.pins import Pin, Requirement
from wheelproof.project.suite import TEST_NAMES
from wheelproof.trials.pins import LockedPins, Selection


class ToolLockPins(LockedPins):
    """Such a lock serves every group and extra at once, so a trial takes only the part that it needs."""

    def for_wheel(self, extra: str) -> Selection:
        inputs = self._asking_for(self._wheel_with(extra))
        return self._from(_choice_with(self.lock, f"[{extra}]"), inputs)

    def for_tests(self, installed: Collection[Pin], extras: Collection[str]) -> Selection:
        lock = _choice_with_pytest(self.lock)
        pins = lock.active(self.target)
        groups = _test_groups(pins)
        tools = [Requirement(pin.name) for pin in pins if pin.groups & groups]
        return self._from(lock, self._asking_for(*self._test_tools(), *tools))

    def _from(self, lock: Lock, inputs: TargetInputs) -> Selection:
        chosen = LockedPins(self.context, self.target, self.wheel, self.siblings, self.inputs, lock)
        try:
            selection = chosen._verified(inputs)
        except Defect as defect:
            raise Defect(*in_tool_terms(map(_with_pytest_fix, defect.findings), lock)) from None
        return replace(selection, findings=in_tool_terms(selection.findings, lock))


def _choice_with(lock: Lock, group: str) -> Lock:
    """The first of the lock's conflicting choices that has the group or `[extra]`."""
    for choice in lock.choices:
        if any(group in pin.groups for pin in choice.pins):
            return choice
    return lock


def _choice_with_pytest(lock: Lock) -> Lock:
    for choice in lock.choices:
        if any(pin.name == "pytest" for pin in choice.pins):
            return choice
    return lock


def _test_groups(pins: list[Pin]) -> frozenset[str]:
    """The groups that bring in pytest, and those that are named for tests."""
    groups = frozenset(TEST_NAMES)
    for pin in pins:
        if pin.name == "pytest":
            groups |= pin.groups
    return groups


def _with_pytest_fix(finding: Finding) -> Finding:
    if finding.code != Rule.STALE.code or finding.package != "pytest":
        return finding
    return replace(finding, hint=f"add pytest to a dependency group, then {Rule.STALE.fix}")
