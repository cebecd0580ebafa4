"""The subject installs, and no dependency writes over its files."""

import re
from collections.abc import Iterator
from pathlib import Path

from wheelproof.checks.imports.check import imports_pass
from wheelproof.checks.plan import Plan
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.report import StepKind
from wheelproof.model.results import Result
from wheelproof.model.text import counted, some
from wheelproof.project.context import Context
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import environment_for
from wheelproof.testenv.providers import Installed, installed_in
from wheelproof.testenv.selection import select
from wheelproof.testenv.spec import EnvSpec


def check_install(plan: Plan, context: Context) -> list[Result]:
    ready = [spec for spec in plan.environments if not waits_for_member(plan, context, spec)]
    return parallel(lambda spec: install_result(plan, context, spec), ready, context.jobs)


def install_result(plan: Plan, context: Context, spec: EnvSpec) -> Result:
    with plan.result(StepKind.INSTALL, spec) as result:
        selection = select(context, spec)
        result.add(selection.findings)
        environment = environment_for(context, spec)
        pins = counted(len(selection.evidence_by_pin), "pin")
        result.reason = f"Python {spec.target.python}, {pins} from {selection.source}"
        if spec.subject.wheel:
            result.add(_file_conflicts(installed_in(context, spec), environment.site))
    return result


def waits_for_member(plan: Plan, context: Context, spec: EnvSpec) -> bool:
    """Whether this is the application at a workspace's root, and a member's wheel fails on its Python."""
    if spec.subject.wheel:
        return False
    members = [each for wheel in plan.wheels for each in plan.environments_of(wheel) if each.target == spec.target]
    return not all(imports_pass(context, member) for member in members)


def _file_conflicts(installed: Installed, site: Path) -> Iterator[Finding]:
    wheel = installed.wheel
    own = installed.records.get(wheel.name, {})
    for other, theirs in sorted(installed.records.items()):
        # Two launchers of one name clash even with one hash, since it is taken after the last of them was written.
        differing = [
            path for path in sorted(own.keys() & theirs.keys()) if own[path] != theirs[path] or path.startswith("../")
        ]
        clashing = [path.lstrip("./") for path in differing if not _is_namespace_marker(site / path)]
        if clashing and other != wheel.name:
            message = f"{wheel.name} and its dependency {other} both install {some(clashing)}"
            yield Rule.FILE_CONFLICT.at(wheel.package, message)


def _is_namespace_marker(file: Path) -> bool:
    if file.name != "__init__.py" or not file.is_file():  # pip keeps RECORD's rows for files that never came
        return False
    return bool(re.search(b"extend_path|declare_namespace", file.read_bytes()))
