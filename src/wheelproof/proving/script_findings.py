"""Wording what a script lacks, unless another check has reported it."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches

from wheelproof.artifacts import names
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.targets import Target
from wheelproof.proving.environments import TrialResult
from wheelproof.proving.results import as_warning
from wheelproof.system.secrets import one_line
from wheelproof.trials.failures import without_folder
from wheelproof.trials.installed import InstalledPackages
from wheelproof.trials.programs import InstalledWheel, Program, ProgramRun, Raised
from wheelproof.trials.stages import with_extra
from wheelproof.trials.suppliers import is_installable, platform_dependency, supplier_of

_UNDEFINED_NAME = re.compile(r"NameError: name '(\w+)'")
_DEFINITION = re.compile(r"(?m)^(?:def|class) (\w+)")
_LIBRARY_SUFFIXES = (".so", ".pyd")


@dataclass(frozen=True)
class Attempt:
    """One run of a program, in the environment of one trial."""

    program: Program
    extra: str
    trial: TrialResult
    wheel: InstalledWheel
    run: ProgramRun
    lack: Raised | None

    @property
    def is_uncaught(self) -> bool:
        return bool(self.run.chain) and self.lack is self.run.chain[0]


def needed_from_machine(attempt: Attempt, target: Target) -> str | None:
    """Name what the script lacks, if the evidence is that another platform or another build of Python has it."""
    lack = attempt.lack
    modules = attempt.wheel.modules
    if not lack:
        return None
    owner, _, name = lack.attribute.rpartition(".")
    if names.is_platform_attribute(owner, name):
        return lack.attribute
    if not lack.missing or modules.owns(lack.missing):
        return None
    if lack.missing.partition(".")[0] in names.PLATFORM_STDLIB | names.OPTIONAL_STDLIB:
        return lack.missing
    if platform_dependency(modules, target, lack.missing):
        return lack.missing
    return None


def already_reported(attempt: Attempt) -> Finding | None:
    """Find what importing the wheel has said about the cause of this failure, as the report words it."""
    if not attempt.run.chain:
        return None
    raised = attempt.lack or attempt.run.chain[0]
    for cause, finding in attempt.trial.imports.findings.items():
        is_same_module = bool(raised.missing) and cause[1:] == (raised.missing,)
        if is_same_module or _is_about(finding, raised, attempt):
            reported = [each for stage in attempt.trial.stages for each in stage.findings]
            return next((each for each in reported if each.message.endswith(finding.message)), finding)
    return None


def _is_about(finding: Finding, raised: Raised, attempt: Attempt) -> bool:
    program = attempt.program
    place = attempt.wheel.place_of(raised)
    if finding.code == Rule.ENTRY_POINT_BROKEN.code:
        return place is None and program.kind == "entry point" and finding.module == program.module
    if finding.code == Rule.IMPORT_SIDE_EFFECT.code:
        return False
    return place == (finding.file, finding.line)


def finding_for(attempt: Attempt, lack: Raised) -> Finding:
    assert attempt.trial.installation
    modules = attempt.wheel.modules
    program = attempt.program
    finding = _worded(attempt, lack, attempt.trial.installation.packages(modules))
    finding = with_extra(replace(finding, module=program.module or None), attempt.extra)
    is_inner_tool = program.kind == "module" and program.module not in modules.main
    if is_inner_tool and finding.code == Rule.UNDECLARED_DEPENDENCY.code:
        return as_warning(finding)  # it may be for the project's developers
    is_foreign_library = lack.path.endswith(_LIBRARY_SUFFIXES) and lack.path not in attempt.wheel.files
    if is_foreign_library and "ImportError" in lack.types and "cannot import name" not in lack.text:
        return as_warning(finding)  # this machine may lack a system library
    return finding


def _worded(attempt: Attempt, lack: Raised, installed: InstalledPackages) -> Finding:
    modules = attempt.wheel.modules
    wheel = modules.archive.wheel
    place = attempt.wheel.place_of(lack) or wheel.place
    command = f"`{attempt.program.name} --help`"
    missing = lack.missing
    if missing and modules.owns(missing):
        message = f"{command} needs {missing}, which is not in the wheel"
        return Rule.MODULE_MISSING.at(place, message, package=wheel.name)
    if missing and is_installable(missing) and not installed.of(missing):
        supplier = supplier_of(missing, modules, installed)
        message = f"{command} needs {missing}, which is not installed with {wheel.name}"
        hint = f"add {supplier.wording} to dependencies"
        if attempt.extra:
            hint = f"add {supplier.wording} to the extra {attempt.extra}"
        return Rule.UNDECLARED_DEPENDENCY.at(place, message, hint, package=supplier.package or wheel.name)
    environment = attempt.wheel.environment
    text = without_folder(lack.text, environment.site)
    text = without_folder(text, environment.folder)
    message = f"{command} fails: {one_line(text, 300)}"
    if similar := _similar_definition(attempt, lack):
        message += f"; the file defines {similar}"
    return Rule.SCRIPT_FAILED.at(place, message, package=wheel.name)


def _similar_definition(attempt: Attempt, lack: Raised) -> str | None:
    """The function or class that an undefined name probably means, as after a renaming."""
    undefined = _UNDEFINED_NAME.match(lack.text)
    place = attempt.wheel.place_of(lack)
    archive = attempt.wheel.modules.archive
    if not undefined or not place or place.file not in archive.sources:
        return None
    defined = set(_DEFINITION.findall(archive.read(place.file).decode("utf-8", "replace"))) - {undefined[1]}
    return next(iter(get_close_matches(undefined[1], defined, n=1, cutoff=0.8)), None)
