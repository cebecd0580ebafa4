"""Fitting the fixes of a run's findings to the arguments that it was given."""

from collections.abc import Mapping

from wheelproof.commands.session import Session
from wheelproof.locking.fixes import lock_arguments, with_arguments, with_pytest_input
from wheelproof.project.layout import WHEEL
from wheelproof.system.files import shown


def fit_fixes(session: Session, given: Mapping[str, object]) -> None:
    """Make each fix that says to lock again repeat the `given` keywords which bear on the lock."""
    findings = session.collector.findings
    if given.get("pytest_args") and not session.layout.tests():
        default = session.layout.inputs_folder / f"{WHEEL}.in"
        inputs = session.layout.spec(WHEEL).inputs or (default,)
        findings = [with_pytest_input(finding, shown(inputs[0])) for finding in findings]
    arguments = lock_arguments(given)
    session.collector.findings = [with_arguments(finding, arguments) for finding in findings]
