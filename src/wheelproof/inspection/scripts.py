"""What reading a wheel's script files shows."""

from collections.abc import Callable, Iterator

from wheelproof.artifacts.archive import Archive
from wheelproof.artifacts.grammar import Parsed, Problem, parse
from wheelproof.artifacts.source import MAX_SOURCE_BYTES
from wheelproof.artifacts.startup import ScriptFile, python_scripts
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.system.secrets import one_line

_SYSTEM_FOLDERS = ("/usr/bin/", "/usr/local/bin/", "/bin/")


def parse_script(archive: Archive, script: ScriptFile) -> Parsed:
    if archive.members[script.member] > MAX_SOURCE_BYTES:
        return Parsed(None)
    return parse(archive.read(script.member), archive.oldest_minor)


def script_faults(archive: Archive, is_skipped: Callable[[str], object]) -> Iterator[Finding]:
    for script in python_scripts(archive):
        if not is_skipped(script.name):
            yield from _syntax(archive, script)
            yield from _private_interpreter(archive, script)


def _syntax(archive: Archive, script: ScriptFile) -> Iterator[Finding]:
    problem = parse_script(archive, script).problem
    if not problem:
        return
    message = f"the script {script.name} {does_not_parse(archive, problem)}"
    yield Rule.SYNTAX_ERROR.at(Place(script.member, problem.line), message, package=archive.wheel.name)


def does_not_parse(archive: Archive, problem: Problem) -> str:
    """Describe a syntax error, as the end of a sentence about its file."""
    return (
        f"does not parse on Python 3.{archive.oldest_minor}, which Requires-Python "
        f"{archive.wheel.requires_python} allows: {one_line(problem.message, 200)}"
    )


def _private_interpreter(archive: Archive, script: ScriptFile) -> Iterator[Finding]:
    """Installers rewrite only `#!python`, so any other path reaches users as it is."""
    if not script.interpreter.startswith("/") or script.interpreter.startswith(_SYSTEM_FOLDERS):
        return
    yield Rule.ENTRY_POINT_BROKEN.at(
        Place(script.member, 1),
        f"the script {script.name} runs with {one_line(script.interpreter, 200)}, which users are unlikely to have",
        "start the script with #!python, which installers replace with the environment's interpreter",
        package=archive.wheel.name,
        severity="warning",
    )
