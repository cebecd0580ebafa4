"""Finding the extra that a script needs, when its entry point names none."""

import re

from packaging.utils import canonicalize_name

from wheelproof.artifacts import names
from wheelproof.locks.closure import requirements_of
from wheelproof.model.findings import Defect
from wheelproof.model.targets import Target
from wheelproof.proving.release import ReleaseUnderProof
from wheelproof.proving.script_findings import Attempt

_PROJECT_WITH_EXTRA = re.compile(r"([\w.-]+)\[([\w.-]+)\]")


def advised_extra(attempt: Attempt) -> str | None:
    """The extra that a failing script tells its user to install. Only a run with it shows whether that is right."""
    wheel = attempt.wheel.modules.archive.wheel
    said = "\n".join([attempt.run.output, *(raised.text for raised in attempt.run.chain)])
    for project, extra in _PROJECT_WITH_EXTRA.findall(said):
        if canonicalize_name(project) == wheel.name and canonicalize_name(extra) in wheel.extras:
            return canonicalize_name(extra)
    return None


def supplying_extra(release: ReleaseUnderProof, attempt: Attempt, target: Target) -> str | None:
    """The smallest extra that declares the missing package. For a caught lack, one that brings it will do."""
    modules = attempt.wheel.modules
    wheel = modules.archive.wheel
    missing = attempt.lack.missing if attempt.lack else ""
    if not missing or modules.owns(missing):
        return None
    ranks = {}
    for extra in sorted(wheel.extras - {attempt.extra}):
        try:
            brought = release.environments.selection(modules, target, extra).closure.reached
        except Defect:
            continue  # the extra's own claim reports it
        declared = [requirement.name for requirement in requirements_of(wheel.requires, target, extra)]
        is_declared = any(names.could_supply(project, missing) for project in declared)
        is_brought = any(names.could_supply(project, missing) for project in brought)
        if is_declared or (is_brought and not attempt.is_uncaught):
            ranks[extra] = (not is_declared, len(brought))
    return min(ranks, key=lambda extra: ranks[extra], default=None)
