"""What can be said of a wheel's file without installing it: its RECORD, metadata, layout, syntax, binaries and size."""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from wheelproof.analysis.grammar import Problem
from wheelproof.analysis.guards import GuardKind
from wheelproof.analysis.import_names import STABLE_STDLIB, STRAY_FOLDERS, could_provide
from wheelproof.analysis.native.findings import native_findings
from wheelproof.analysis.payload import missing_code
from wheelproof.analysis.script_imports import parse_script
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import Plan
from wheelproof.dist.archive import Archive
from wheelproof.dist.startup import ScriptFile, python_scripts
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding, Place
from wheelproof.model.report import ClaimKind, StepKind
from wheelproof.model.results import CONTENTS, Result, Topic
from wheelproof.model.targets import Platform, expand_tags
from wheelproof.model.text import counted, some
from wheelproof.project.context import Context
from wheelproof.system.process import Runner
from wheelproof.system.secrets import last_lines, one_line

_ABOUT_TAGS = (Rule.TAG_MISMATCH.code, Rule.LIBRARY_MISSING.code)
_UNHASHED = ("RECORD", "RECORD.jws", "RECORD.p7s")
_SYSTEM_FOLDERS = ("/usr/bin/", "/usr/local/bin/", "/bin/")
_TIMEOUT_SECONDS = 1800
_VERDICT = re.compile(r'platform\s+tag:\s+"(\w+)"')


def check_archive(plan: Plan, context: Context) -> Iterator[Result]:
    settings = context.settings
    for wheel in plan.wheels:
        with Result(StepKind.INSPECT, wheel.filename, how="read") as result:
            result.reason = counted(len(wheel.archive.members), "file")
            result.add(inspect(wheel, settings.max_size, settings.why_skipped))
            if settings.auditwheel:
                result.add(_audit_tags(context.runner, wheel.archive))
        yield result
        for finding in result.findings:
            yield Result(claims=_claims(plan, wheel, finding), package=wheel.name, how="read", findings=[finding])


def _claims(plan: Plan, wheel: Wheel, finding: Finding) -> list[Topic]:
    supported = plan.targets.get(wheel)
    topics = supported.claims(supported.targets) if supported else []
    if finding.code in _ABOUT_TAGS and topics:
        return [topic for topic in topics if topic.kind is ClaimKind.PLATFORM]
    if finding.code == Rule.SYNTAX_ERROR.code:
        return [Topic(ClaimKind.PYTHON, f"3.{wheel.archive.oldest_minor}")]
    return [CONTENTS]


def inspect(wheel: Wheel, max_size: int | None, is_skipped: Callable[[str], object]) -> Iterator[Finding]:
    yield from _record(wheel)
    if faults := wheel.archive.metadata_faults:
        message = f"{wheel.filename} has {', and '.join(faults)}"
        yield Rule.METADATA_INVALID.at(wheel.package, message, cause=(wheel.name, Rule.METADATA_INVALID.code))
    yield from missing_code(wheel)
    yield from _strays(wheel)
    yield from _shadows(wheel)
    yield from (finding for finding in _syntax(wheel) if not is_skipped(finding.module or ""))
    yield from _script_faults(wheel.archive, is_skipped)
    yield from native_findings(wheel.archive)
    yield from _size(wheel, max_size)


def _record(wheel: Wheel) -> Iterator[Finding]:
    archive = wheel.archive
    unhashed = {f"{archive.info}/{name}" for name in _UNHASHED}
    files = [name for name in archive.members if name not in unhashed]
    listed = [name for name in archive.record if not name.endswith("/")]
    faults = {
        "does not list": [name for name in files if name not in archive.record],
        "lists the absent": [name for name in listed if name not in archive.members],
        "has the wrong hash or size for": [name for name in files if _is_misrecorded(archive, name)],
    }
    clauses = [f"{fault} {some(found)}" for fault, found in faults.items() if found]
    if clauses:
        yield Rule.RECORD_MISMATCH.at(archive.package, f"the RECORD of {archive.path.name} {'; and '.join(clauses)}")


def _is_misrecorded(archive: Archive, name: str) -> bool:
    entry = archive.record.get(name)
    if entry is None:
        return False
    digest = archive.longer_digests.get(name) or archive.digests[name]
    if entry.digest.rstrip("=") != digest:
        return True
    return entry.size not in ("", str(archive.members[name]))


def _strays(wheel: Wheel) -> Iterator[Finding]:
    package = wheel.archive.package
    installed = wheel.archive.installed
    folders = {path.partition("/")[0] for path in installed if "/" in path}
    tops = {name for name in wheel.modules if "." not in name}
    tops |= folders & STRAY_FOLDERS
    if "__init__.py" in installed:
        tops.add("__init__")
    for top in sorted(filter(wheel.is_stray, tops)):
        message = f"{package.name} installs {top} at the top level of site-packages"
        yield Rule.STRAY_TOP_LEVEL.at(package, message, module=top)


def _shadows(wheel: Wheel) -> Iterator[Finding]:
    package = wheel.archive.package
    for name, path in wheel.shadowed:
        message = f"{name} is both {path} and a package, and only the package is ever imported"
        yield Rule.MODULE_SHADOWED.at(Place(path), message, package=package.name, module=name)
    for name in wheel.roots:
        if name not in STABLE_STDLIB or wheel.is_stray(name):
            continue
        # A backport is named after what it stands in for, and means to give way.
        if not could_provide(package.name, name):
            message = f"{name} can never be imported, because the standard library has a module of that name"
            yield Rule.MODULE_SHADOWED.at(package, message, module=name)


def _syntax(wheel: Wheel) -> Iterator[Finding]:
    """Modules that the oldest allowed Python would import, and cannot parse."""
    archive = wheel.archive
    for name, module in sorted(wheel.modules.items()):
        problem = wheel.source(name).syntax_error
        if not problem or name in wheel.only_under(frozenset([GuardKind.VERSION])):
            continue
        if not wheel.is_product(name):
            continue
        message = f"{module.path} {_does_not_parse(archive, problem)}"
        place = Place(module.path or "", problem.line)
        cause = wheel.name, Rule.SYNTAX_ERROR.code, module.path
        yield Rule.SYNTAX_ERROR.at(place, message, package=wheel.name, module=name, cause=cause)


def _size(wheel: Wheel, budget: int | None) -> Iterator[Finding]:
    archive = wheel.archive
    if budget is None:
        return
    actual = archive.path.stat().st_size
    if actual > budget:
        largest = sorted(archive.members, key=lambda name: -archive.members[name])[:3]
        excess = f"{archive.path.name} is {actual:,} bytes, over the budget of {budget:,}"
        yield Rule.TOO_LARGE.at(archive.package, f"{excess}; its largest files: {some(largest)}")


def _script_faults(archive: Archive, is_skipped: Callable[[str], object]) -> Iterator[Finding]:
    for script in python_scripts(archive):
        if not is_skipped(script.name):
            yield from _script_syntax(archive, script)
            yield from _private_interpreter(archive, script)


def _script_syntax(archive: Archive, script: ScriptFile) -> Iterator[Finding]:
    problem = parse_script(archive, script).syntax_error
    if not problem:
        return
    message = f"the script {script.name} {_does_not_parse(archive, problem)}"
    yield Rule.SYNTAX_ERROR.at(
        Place(script.member, problem.line),
        message,
        package=archive.package.name,
        cause=(archive.package.name, Rule.SYNTAX_ERROR.code, script.member),
    )


def _does_not_parse(archive: Archive, problem: Problem) -> str:
    """Describe a syntax error, as the end of a sentence about its file."""
    return (
        f"does not parse on Python 3.{archive.oldest_minor}, which Requires-Python "
        f"{archive.package.requires_python} allows: {one_line(problem.message, 200)}"
    )


def _private_interpreter(archive: Archive, script: ScriptFile) -> Iterator[Finding]:
    """Installers rewrite only `#!python`, so any other path reaches users as it is."""
    if not script.interpreter.startswith("/") or script.interpreter.startswith(_SYSTEM_FOLDERS):
        return
    yield Rule.ENTRY_POINT_BROKEN.at(
        Place(script.member, 1),
        f"the script {script.name} runs with {one_line(script.interpreter, 200)}, which users are unlikely to have",
        "start the script with #!python, which installers replace with the environment's interpreter",
        package=archive.package.name,
        severity="warning",
    )


def _audit_tags(runner: Runner, archive: Archive) -> Iterator[Finding]:
    tags = {tag.platform for tag in expand_tags(archive.package.tags or "")}
    claimed = [Platform.parse(tag) for tag in tags if tag.startswith(("manylinux", "musllinux"))]
    if not claimed or not archive.binaries:
        return
    fit = _audited_tag(runner, archive.path)
    oldest = min(claimed, key=lambda platform: platform.version)
    is_unfit = fit.startswith("linux_") or Platform.parse(fit).version > oldest.version
    if is_unfit and not _is_reported(archive):
        message = f"{archive.path.name} is tagged {oldest}, but auditwheel finds it fit only for {fit}"
        yield Rule.TAG_MISMATCH.at(archive.package, message, "run `auditwheel repair`, or build on an older image")


def _is_reported(archive: Archive) -> bool:
    """Whether our own checks fail the wheel. They name the file, which auditwheel's verdict does not."""
    return any(finding.severity == "error" for finding in native_findings(archive))


def _audited_tag(runner: Runner, path: Path) -> str:
    program = shutil.which("auditwheel") or shutil.which("auditwheel", path=Path(sys.executable).parent)
    if not program:
        raise Unavailable("the auditwheel setting is on, but auditwheel is not installed")
    finished = runner.run([program, "show", path], timeout=_TIMEOUT_SECONDS)
    match = _VERDICT.search(finished.stdout)
    if not match:
        raise Unavailable(f"auditwheel gave no verdict: {last_lines(finished.output, 1)}")
    return match[1]
