"""`__version__` agrees with the metadata."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelproof.analysis.source import dotted
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import Plan, claim_result
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Place
from wheelproof.model.report import ClaimKind
from wheelproof.model.results import Result
from wheelproof.project.context import Context
from wheelproof.testenv.environment import is_installed
from wheelproof.testenv.spec import EnvSpec
from wheelproof.testenv.tasks import Task, TaskKind, guest_in

_PYTHON_AFFIX = re.compile(r"^(python-|py-?)|(-python|-?py)$")


_NAME = "__version__"
_MOST_HOPS = 4  # from one module to the next that it imports the name from


class StatedVersion(NamedTuple):
    place: Place
    text: str | None = None  # None if only running the code can tell


def stated_version(wheel: Wheel, package: str) -> StatedVersion | None:
    """What the source shows of a package's `__version__`. None if it has no such name."""
    path = wheel.path_of(package)
    starred = [statement.module for statement in wheel.source(package).imports if "*" in statement.names]
    sources = list(map(wheel.source, [package, *starred]))
    if not path or (
        path in wheel.sources and not any(_NAME in each.bindings or _NAME in each.strings for each in sources)
    ):
        return None
    module, name = package, _NAME
    for _hop in range(_MOST_HOPS):
        source = wheel.source(module)
        if name not in source.lines:
            break
        if isinstance(value := source.bindings[name], str):
            return StatedVersion(Place(wheel.path_of(module), source.lines[name]), value)
        module, _, name = dotted(value).rpartition(".")
    return StatedVersion(Place(path))


def check_version(plan: Plan, context: Context) -> Iterator[Result]:
    for wheel in plan.targets:
        for package in wheel.main:
            stated = stated_version(wheel, package)
            if stated and _is_projects_own(wheel.name, package, stated):
                with claim_result(ClaimKind.VERSION, package, wheel.name) as result:
                    text = (
                        stated.text if stated.text is not None else _ask(context, plan.newest(wheel), package, result)
                    )
                    if text is not None:
                        _compare(wheel, package, StatedVersion(stated.place, text), result)
                yield result


def _is_projects_own(project: str, package: str, stated: StatedVersion) -> bool:
    """Whether a package's version is the project's. Under another name, it may be that of a wrapped library."""
    project = canonicalize_name(project)
    if canonicalize_name(package) == project:
        return True
    return stated.text is not None and canonicalize_name(package) == _PYTHON_AFFIX.sub("", project)


def _ask(context: Context, spec: EnvSpec | None, package: str, result: Result) -> str | None:
    """Import the package for its version. If that gives none, the result says why."""
    if reason := context.settings.why_skipped(package):
        result.skip(reason)
    elif not spec:
        result.skip("__version__ is computed, and no Python on this machine can install the wheel")
    elif not is_installed(context, spec):
        result.skip("the wheel did not install")
    else:
        task = Task(TaskKind.VERSION, package, "__version__")
        outcomes = guest_in(context, spec).run_alone(task)
        if (version := outcomes.passed.get(task)) is not None:
            result.how = "ran"
            return str(version)
        result.skip(
            f"{package} did not import" if task in outcomes.failed else "it has no __version__ that is a string"
        )
    return None


def _compare(wheel: Wheel, package: str, stated: StatedVersion, result: Result) -> None:
    expected = wheel.package.version
    try:
        found = Version(stated.text or "")
    except InvalidVersion:
        result.skip("__version__ is not a version number")
        return
    result.reason = f"__version__ is {found}"
    if expected and Version(found.public) != Version(expected.public):
        message = f"{package}.__version__ is {stated.text!r}, but the release is {expected}"
        finding = Rule.VERSION_MISMATCH.at(stated.place, message, package=wheel.name, module=package)
        result.findings.append(finding)
