"""Wheels that require a workspace member with `package = false`, which no release has a file for."""

from collections.abc import Iterator

from wheelproof.index.pool import Index
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import ClaimKind
from wheelproof.proving.release import ReleaseFiles
from wheelproof.proving.results import ClaimResult, checking
from wheelproof.trials.context import TrialContext


def check_virtual_members(files: ReleaseFiles, context: TrialContext) -> Iterator[ClaimResult]:
    """The trials let such a member stand for its dependencies, as uv does. A user's installer asks the index for it."""
    workspace = context.project.workspace
    if not workspace:
        return
    askers: dict[str, LocalPackage] = {}
    for modules in files.wheels:
        wheel = modules.archive.wheel
        for name in wheel.dependency_names:
            askers.setdefault(name, wheel)
    for name, wheel in sorted(askers.items()):
        if name != wheel.name and workspace.is_virtual(name):
            with checking(ClaimKind.NEWEST, "dependencies", "read") as result:
                result.findings.append(_unreleased(name, wheel, context.indexes.pool()))
            yield result


def _unreleased(name: str, wheel: LocalPackage, index: Index) -> Finding:
    cause = f"{wheel.name} requires {name}, a member with `package = false`"
    hint = f"make {name} a package and publish it, or list its dependencies in {wheel.name}"
    if index.project(name).versions:
        message = f"{cause}, so users get the index's {name}, which was not checked"
        return Rule.UNRESOLVABLE.at(wheel, message, hint, package=name, severity="warning")
    return Rule.UNRESOLVABLE.at(wheel, f"{cause}, and no index has it", hint, package=name)
