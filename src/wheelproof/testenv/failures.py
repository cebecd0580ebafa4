"""How something that ran in an environment went wrong, and the finding that says so."""

import functools
import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from wheelproof.analysis.guards import Guard
from wheelproof.analysis.import_names import OPTIONAL_STDLIB, PLATFORM_STDLIB, is_platform_attribute
from wheelproof.analysis.module_names import is_within, lineage, module_of
from wheelproof.analysis.source import Import
from wheelproof.analysis.wheel import Wheel
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place, Severity
from wheelproof.system.secrets import one_line
from wheelproof.testenv.providers import Installed, Provider, extras_providing, is_installable, platform_dependency

CANNOT_IMPORT = re.compile(
    r"cannot import name '(?P<name>\w+)' from (?:partially init\w+ module )?'(?P<module>[\w.]+)'"
)


class Frame(NamedTuple):
    path: str  # in site-packages, or a script's in the wheel; empty for any other file
    line: int
    function: str
    file: str = ""  # as the interpreter has it


class FailureKind(Enum):
    RAISED = auto()
    REFUSED_CONNECTION = auto()  # raised an exception that reports the guest's refusal
    REFUSED_WRITE = auto()
    CRASHED = auto()  # ended by a signal, or by a Windows exception
    EXITED = auto()  # ended the process with no exception, as os._exit does
    TIMED_OUT = auto()


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    frames: Sequence[Frame] = ()  # outermost first
    types: Sequence[str] = ()  # the exception's classes, most specific first
    missing: str = ""  # the name of a ModuleNotFoundError
    has_parent: bool = False  # the missing module's package is there, and is no namespace
    attribute: str = ""  # the dotted name that a module did not have
    path: str = ""  # the file that it is about, from site-packages if it is in there
    chain: Sequence["Failure"] = ()  # what was being handled when it was raised, latest first
    caught: Sequence["Failure"] = ()  # what a program's own code had met before, oldest first
    origin: Frame | None = None  # the line at which a program chose to fail

    def __str__(self) -> str:
        if not self.types:
            return self.message
        return f"{self.types[0]}: {one_line(self.message, 300)}".removesuffix(": ")

    @property
    def is_exception(self) -> bool:
        return bool(self.types)

    @property
    def is_import_error(self) -> bool:
        return "ImportError" in self.types

    @property
    def is_exit(self) -> bool:
        return "SystemExit" in self.types

    @property
    def behind(self) -> str:
        """A module that was not found, and that led to this exception."""
        return next((earlier.missing for earlier in self.chain if earlier.missing), "")

    @property
    def absent_module(self) -> str:
        """The module that was not found, whether that was the exception or only led to it."""
        return self.missing or self.behind

    @property
    def innermost_path(self) -> str:
        return self.frames[-1].path if self.frames else ""


def own_frame(wheel: Wheel, frames: Sequence[Frame]) -> Frame | None:
    """Find the innermost frame that is the wheel's own."""
    own = (
        each for each in reversed(frames) if module_of(each.path) in wheel.modules or each.path in wheel.archive.members
    )
    return next(own, None)


def own_module(wheel: Wheel, frames: Sequence[Frame]) -> str | None:
    """Name the innermost of the wheel's modules whose top level was running."""
    frame = own_frame(wheel, [frame for frame in frames if frame.function == "<module>"])
    return module_of(frame.path) if frame else None


def refusal_guards(wheel: Wheel, failure: Failure) -> tuple[Guard, ...] | None:
    """Return the guards around the wheel's own `raise` or `assert`. None if something else failed."""
    if not failure.is_exception or not failure.frames:
        return None
    frame = failure.frames[-1]
    source = wheel.sources.get(frame.path)
    if source is None:
        return None
    return source.refusals.get(frame.line)


@dataclass(frozen=True)
class Fault:
    """What is wrong with the wheel, supposing that the failure is not an expected one."""

    rule: Rule
    failure: Failure
    missing: str = ""  # the module that is missing, if one is
    place: Place | None = None  # the innermost line of the wheel's own
    severity: Severity = "error"
    is_optional: bool = False  # only modules outside the core are hit, so an extra may supply what they lack

    def cause(self, wheel: Wheel) -> Hashable:
        """The same for an import, a script and a reading of the source that meet the same fault."""
        failure = self.failure
        if self.rule is Rule.MODULE_MISSING:
            return wheel.absence(self.missing.replace(".", "/"))
        if self.missing:
            return wheel.name, "imports", self.missing
        if "FileNotFoundError" in failure.types and failure.path and not os.path.isabs(failure.path):
            return wheel.absence(failure.path)
        if self.place and "SyntaxError" in failure.types:
            return wheel.name, Rule.SYNTAX_ERROR.code, self.place.file
        return (wheel.name, self.place) if self.place else None


def diagnose(wheel: Wheel, failure: Failure, otherwise: Rule = Rule.IMPORT_FAILED) -> Fault:
    frame = own_frame(wheel, failure.frames)
    fault = functools.partial(Fault, failure=failure, place=Place(frame.path, frame.line) if frame else None)
    taken = CANNOT_IMPORT.match(failure.message)
    if taken and wheel.would_be_module(taken["module"], taken["name"]):
        return fault(Rule.MODULE_MISSING, missing=f"{taken['module']}.{taken['name']}")

    # A module that only led to the exception counts if the exception is there to report it.
    reports_it = failure.is_import_error or failure.is_exit or refusal_guards(wheel, failure) is not None
    missing = failure.absent_module if reports_it and not taken else failure.missing
    if missing and wheel.owns(missing):
        return fault(Rule.MODULE_MISSING, missing=missing)
    if missing and not failure.has_parent and is_installable(missing):
        return fault(Rule.UNDECLARED_DEPENDENCY, missing=missing)
    return fault(otherwise)


def provided_elsewhere(installed: Installed, failure: Failure) -> str | None:
    """Say what a program needs, if the evidence is that another platform or another build of Python has it."""
    owner, _, name = failure.attribute.rpartition(".")
    if is_platform_attribute(owner, name):
        return f"needs {failure.attribute}, which another platform has"
    top = failure.missing.partition(".")[0]
    if not top or installed.wheel.owns(failure.missing):
        return None
    if top in PLATFORM_STDLIB | OPTIONAL_STDLIB:
        return f"needs {top}, a part of the standard library that this interpreter lacks"
    if requirement := platform_dependency(installed.wheel, installed.target, failure.missing):
        return f"needs {requirement.name}, a dependency only where {requirement.marker}"
    return None


def finding_for(
    installed: Installed, fault: Fault, *, needs: str, fails: str, module: str | None = None, more: str = ""
) -> Finding:
    """Word a fault. Its message opens with `needs` if a module is missing, or else with `fails`, and ends in `more`."""
    wheel = installed.wheel
    package: str | None = wheel.name
    if fault.rule is Rule.MODULE_MISSING:
        message, fix = _module_missing(wheel, fault, needs)
    elif fault.rule is Rule.UNDECLARED_DEPENDENCY:
        provider = _provider(installed, fault)
        package = provider.package or package
        message, fix = f"{needs} {_undeclared(installed, fault)}", _how_to_declare(installed, fault, provider)
    else:
        message, fix = _with_blame(installed, fault.failure, f"{fails} {fault.failure}")
    place = fault.place or wheel.package.place
    cause = fault.cause(wheel)
    return fault.rule.at(
        place, message + more, fix, package=package, module=module, severity=fault.severity, cause=cause
    )


def imports_at(wheel: Wheel, place: Place | None) -> list[Import]:
    """The imports on one of the wheel's lines."""
    source = wheel.sources.get(place.file) if place else None
    return [statement for statement in source.imports if statement.line == place.line] if place and source else []


def _module_missing(wheel: Wheel, fault: Fault, needs: str) -> tuple[str, str | None]:
    package, _, name = fault.missing.rpartition(".")
    if any(statement.module == package and name in statement.names for statement in imports_at(wheel, fault.place)):
        return (
            f"{needs} {name} from {package}, but {fault.missing} is neither a module nor a name there",
            f"define {name} in {package} or correct the import; if it is a module, include it in the build",
        )
    return f"{needs} {fault.missing}, which is not in the wheel", None


def _undeclared(installed: Installed, fault: Fault) -> str:
    text = fault.missing
    if dependency := installed.of_file(fault.failure.innermost_path):
        text += f" (through {installed.release(dependency)})"
    if extras := extras_providing(installed.wheel, installed.target, fault.missing):
        return f"{text}, which only the extra {extras[0]} declares"
    return f"{text}, which {installed.wheel.name} does not depend on"


def _provider(installed: Installed, fault: Fault) -> Provider:
    """Find who provides what the line asks for. When a whole namespace is absent, Python names only its top."""
    for statement in imports_at(installed.wheel, fault.place):
        members = [f"{statement.module}.{name}" for name in statement.names]
        for module in (*members, *reversed(lineage(statement.module))):
            provider = installed.provider_of(module)
            if provider.project and is_within(module, fault.missing):
                return provider
    return installed.provider_of(fault.missing)


def _how_to_declare(installed: Installed, fault: Fault, provider: Provider) -> str:
    if fault.missing == "pkg_resources":
        return "use importlib.metadata or importlib.resources instead, or add setuptools<81 to dependencies"
    if installed.extra:
        return f"add {provider.wording} to the extra {installed.extra}"
    return f"add {provider.wording} to dependencies{', or to an extra' if fault.is_optional else ''}"


def _with_blame(installed: Installed, failure: Failure, message: str) -> tuple[str, str | None]:
    """Name the dependency in which it failed, or that it is about."""
    if blamed := installed.of_file(failure.innermost_path):
        message += f" (in {failure.innermost_path} of {installed.release(blamed)})"
    elif blamed := installed.named_in(failure.message):
        message += f" (with {installed.release(blamed)})"
    else:
        return message, None
    return message, f"if that version of {blamed} is too old or too new, tighten the requirement on it"
