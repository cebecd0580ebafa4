"""What a wheel runs without being imported: its start-up hooks, and the imports of its script files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wheelproof.analysis.script_imports import parse_script, sure_imports
from wheelproof.analysis.source import Import, Source
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.startup import CUSTOMIZERS, ScriptFile, editable_lines, pth_lines, script_members
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect, Finding, Place
from wheelproof.model.text import some
from wheelproof.system.secrets import one_line
from wheelproof.testenv.failures import Failure, diagnose, finding_for, provided_elsewhere
from wheelproof.testenv.providers import Installed, extras_providing
from wheelproof.testenv.tasks import Guest, Task, TaskKind


def hook_findings(guest: Guest, installed: Installed) -> Iterator[Finding]:
    """Find the .pth lines that fail. Raises Defect if Python no longer starts, since nothing else can then be tried."""
    wheel = installed.wheel
    reported = editable_lines(wheel.archive)
    lines = [line for line in pth_lines(wheel.archive) if line not in reported]
    files = sorted({line.place.file for line in lines}) + [name for name in CUSTOMIZERS if name in wheel.modules]
    if not files:
        return
    start = Task(TaskKind.START)
    outcomes = guest.run_alone(start)
    if fatal := outcomes.failed.get(start):
        message = f"Python does not start once {some(files)} is installed: {fatal}"
        raise Defect(Rule.IMPORT_FAILED.at(wheel.package, message, "correct or remove the start-up hook"))

    for line in lines:
        if described := outcomes.passed[start].get(line.text):
            yield _finding(installed, f"the start-up hook {line.place.file}", line.place, guest.failure(described))
        elif not line.is_code and not os.path.exists(os.path.normpath(guest.environment.site / line.text)):
            # Python drops such a line in silence, and with it whatever was to be imported from there.
            message = f"{line.place.file} adds {one_line(line.text, 200)} to sys.path, which is not in the wheel"
            fix = "include the folder in the build, or remove the line"
            yield Rule.MODULE_MISSING.at(line.place, message, fix, package=wheel.name)


def check_script_file(guest: Guest, installed: Installed, script: ScriptFile) -> tuple[list[Finding], str | None]:
    """Compile a script, and make the imports that every useful run does. Also returns why some of it was left out."""
    wheel = installed.wheel
    source = parse_script(wheel.archive, script)
    if source.syntax_error:
        return [], "it does not parse"  # which the archive's check reports

    # A script's own folder is first on sys.path. Importing from there would run another script's body.
    neighbours = {member.rpartition("/")[2] for member in script_members(wheel.archive)}
    tasks: dict[Task, Import] = {}
    for statement in sure_imports(source, installed.target):
        file = f"{statement.module.partition('.')[0]}.py"
        if file == script.name and statement.module in wheel.modules and not _is_redirected(source, statement):
            return [_imports_itself(wheel, script, statement)], None
        for name in () if file in neighbours else statement.names or [""]:
            tasks[Task(TaskKind.STATEMENT, statement.module, name, before=[each.module for each in tasks])] = statement

    copy = guest.environment.runner.folder("script") / script.name  # an installer may add lines to its own
    copy.write_bytes(wheel.archive.read(script.member))
    compiling = Task(TaskKind.COMPILE, name=str(copy), children=list(tasks))
    outcomes = guest.run([compiling])
    if failure := outcomes.failed.get(compiling):
        place = Place(script.member, failure.frames[-1].line if failure.frames else None)
        message = f"the script {script.name} does not compile: {failure}"
        cause = wheel.name, Rule.SYNTAX_ERROR.code, script.member
        return [Rule.SYNTAX_ERROR.at(place, message, "rewrite the line", package=wheel.name, cause=cause)], None
    if not source.is_read:
        return [], "it compiles, but is too large or too new for its imports to be read"
    return _weighed(
        installed, script, source, [(tasks[task], outcomes.failed[task]) for task in tasks if task in outcomes.failed]
    )


def _weighed(
    installed: Installed, script: ScriptFile, source: Source, failed: Sequence[tuple[Import, Failure]]
) -> tuple[list[Finding], str | None]:
    """A failed import is an error only if the script's body could not have prevented it."""
    findings = []
    skipped = None
    for statement, failure in failed:
        missing = "" if installed.wheel.owns(failure.missing) else failure.missing
        if missing and (extras := extras_providing(installed.wheel, installed.target, missing)):
            skipped = f"needs {missing}, which comes with the extra {extras[0]}"
        elif reason := provided_elsewhere(installed, failure):
            skipped = reason
        elif not failure.is_import_error and statement not in source.imports[: source.leading]:
            skipped = f"{statement.module} fails to import without the lines that come before it"
        else:
            finding = _finding(installed, f"the script {script.name}", Place(script.member, statement.line), failure)
            may_be_found = _is_redirected(source, statement) and finding.code != Rule.MODULE_MISSING.code
            findings.append(finding.as_warning() if may_be_found else finding)
    return findings, skipped


def _is_redirected(source: Source, statement: Import) -> bool:
    """Whether the script may have changed where modules are looked for."""
    return source.path_line is not None and (source.path_line <= statement.line or bool(statement.function))


def _finding(installed: Installed, subject: str, place: Place, failure: Failure) -> Finding:
    fault = diagnose(installed.wheel, failure)
    return finding_for(
        installed, replace(fault, place=fault.place or place), needs=f"{subject} needs", fails=f"{subject} fails:"
    )


def _imports_itself(wheel: Wheel, script: ScriptFile, statement: Import) -> Finding:
    return Rule.MODULE_SHADOWED.at(
        Place(script.member, statement.line),
        f"the script {script.name} imports {statement.module}, but finds itself first, since its folder leads sys.path",
        "rename the script, or replace it with an entry in [project.scripts]",
        package=wheel.name,
    )
