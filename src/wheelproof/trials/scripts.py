"""Checking a wheel's Python script files in the installed environment. Their imports run; their bodies do not."""

import contextlib
from dataclasses import dataclass, field, replace

from wheelproof.artifacts import names
from wheelproof.artifacts.script_imports import SureImport, sure_imports
from wheelproof.artifacts.startup import ScriptFile, script_members
from wheelproof.inspection.scripts import parse_script
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.system.secrets import one_line
from wheelproof.trials.starting import COMPILE, START, FailedStep, Starter
from wheelproof.trials.suppliers import extras_supplying, platform_dependency


@dataclass
class ScriptResult:
    findings: list[Finding] = field(default_factory=list)
    skipped: str | None = None  # why some of it was not checked


def check_script(starter: Starter, script: ScriptFile) -> ScriptResult:
    archive = starter.modules.archive
    tree, problem = parse_script(archive, script)
    if problem:
        return ScriptResult(skipped="it does not parse")  # which the inspection reports
    imports = None
    if tree:
        with contextlib.suppress(RecursionError):
            imports = sure_imports(tree, starter.target)
    result = _try_imports(starter, script, imports or [])
    if imports is None and not result.findings:
        result.skipped = "it compiles, but is too large or too new for its imports to be read"
    return result


def _try_imports(starter: Starter, script: ScriptFile, imports: list[SureImport]) -> ScriptResult:
    archive = starter.modules.archive
    # A script's own folder is first on sys.path. Importing from there would run another script's body.
    neighbours = {member.rpartition("/")[2] for member in script_members(archive)}
    by_statement: dict[str, SureImport] = {}
    for sure in imports:
        file = f"{sure.module.partition('.')[0]}.py"
        if file == script.name and sure.module in starter.modules.all and not sure.is_redirected:
            return ScriptResult([_imports_itself(starter, script, sure)])
        if file not in neighbours:
            by_statement.setdefault(_statement(sure), sure)
    result = ScriptResult()
    for failure in starter.run(archive.read(script.member), list(by_statement)):
        if failure.step in (COMPILE, START):
            return ScriptResult([_cannot_run(starter, script, failure)])
        _weigh(starter, script, by_statement[failure.step], failure, result)
    return result


def _statement(sure: SureImport) -> str:
    if sure.name:
        return f"from {sure.module} import {sure.name}"
    return f"import {sure.module}"


def _weigh(starter: Starter, script: ScriptFile, sure: SureImport, failure: FailedStep, result: ScriptResult) -> None:
    """Add a failed import to the result, as an error only if the script's body could not have prevented it."""
    if reason := _supplied_elsewhere(starter, failure.missing):
        result.skipped = reason
        return
    if not failure.is_import_error and not sure.is_leading:
        result.skipped = f"{sure.module} fails to import without the lines that come before it"
        return
    finding = starter.finding(f"the script {script.name}", Place(script.member, sure.line), failure)
    if sure.is_redirected and finding.code != Rule.MODULE_MISSING.code:
        finding = replace(finding, severity="warning")
    if all(finding.message != earlier.message for earlier in result.findings):
        result.findings.append(finding)


def _supplied_elsewhere(starter: Starter, missing: str) -> str | None:
    """Give the evidence that a missing module is there on another platform, or with an extra."""
    if not missing or starter.modules.owns(missing):
        return None
    top = missing.partition(".")[0]
    if top in names.PLATFORM_STDLIB | names.OPTIONAL_STDLIB:
        return f"needs {top}, a part of the standard library that this interpreter lacks"
    if requirement := platform_dependency(starter.modules, starter.target, missing):
        return f"needs {requirement.name}, a dependency only where {requirement.marker}"
    if extras := extras_supplying(starter.modules, starter.target, missing):
        return f"needs {missing}, which comes with the extra {extras[0]}"
    return None


def _cannot_run(starter: Starter, script: ScriptFile, failure: FailedStep) -> Finding:
    wheel = starter.modules.archive.wheel.name
    place = Place(script.member, failure.line)
    text = one_line(failure.text, 200)
    if failure.step == COMPILE:
        message = f"the script {script.name} does not compile: {text}"
        return Rule.SYNTAX_ERROR.at(place, message, "rewrite the line", package=wheel)
    return Rule.IMPORT_FAILED.at(place, f"the imports of the script {script.name} fail: {text}", package=wheel)


def _imports_itself(starter: Starter, script: ScriptFile, sure: SureImport) -> Finding:
    return Rule.MODULE_SHADOWED.at(
        Place(script.member, sure.line),
        f"the script {script.name} imports {sure.module}, but finds itself first, since its folder leads sys.path",
        "rename the script, or replace it with an entry in [project.scripts]",
        package=starter.modules.archive.wheel.name,
    )
