"""Fitting the fixes of a run's findings to the arguments that it was given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from wheelproof.commands.fix_arguments import lock_arguments, with_arguments, with_pytest_input
from wheelproof.commands.session import Session
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.project.layout import WHEEL
from wheelproof.system.files import shown

_SUITE_KEYWORDS = ("tests", "test_groups", "test_extras")


def fit_fixes(session: Session, given: Mapping[str, object]) -> None:
    """Make each fix that says to lock again repeat the `given` keywords which bear on the lock."""
    findings = session.collector.findings
    if names := [key.replace("_", "-") for key in _SUITE_KEYWORDS if given.get(key)]:
        findings = [_with_settings(finding, names) for finding in findings]
    elif given.get("pytest_args") and not session.layout.tests() and not session.settings.tests:
        default = session.layout.inputs_folder / f"{WHEEL}.in"
        inputs = session.layout.spec(WHEEL).inputs or (default,)
        findings = [with_pytest_input(finding, shown(inputs[0])) for finding in findings]
    arguments = lock_arguments(given)
    session.collector.findings = [with_arguments(finding, arguments) for finding in findings]


def _with_settings(finding: Finding, names: Sequence[str]) -> Finding:
    """`lock` has no flags for the suite, so it learns of the suite's tools only from the settings."""
    if finding.code != Rule.STALE.code or not finding.hint:
        return finding
    return replace(finding, hint=f"set {' and '.join(names)} in [tool.wheelproof], then {finding.hint}")
