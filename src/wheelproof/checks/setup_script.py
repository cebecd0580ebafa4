"""An sdist's setup.py is read for each target, since a user with no wheel runs it there."""

import tomllib
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from wheelproof.analysis.grammar import parse
from wheelproof.analysis.importing.reading import read_program_for
from wheelproof.analysis.stdlib import NEWEST_MINOR
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import Plan, ReleaseFiles, claim_result
from wheelproof.checks.sdist import fails_to_build
from wheelproof.dist.archive import open_archive
from wheelproof.dist.sdist import Sdist
from wheelproof.formats.lock_header import stated_requirements
from wheelproof.formats.toml import table_at
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.report import ClaimKind
from wheelproof.model.results import Result
from wheelproof.model.targets import Target
from wheelproof.project.context import Context

_PROGRAM = "__main__.py"


def check_setup_script(plan: Plan, context: Context) -> Iterator[Result]:
    for release in plan.releases:
        sdist = release.sdist
        supported = [plan.targets[wheel] for wheel in release.wheels if wheel in plan.targets]
        if not sdist or not supported or "setup.py" not in sdist.paths:
            continue
        targets = {target for each in supported for target in each.targets if target.python.minor <= NEWEST_MINOR}
        with claim_result(ClaimKind.SDIST, release.name, release.name) as result:
            result.unclaimed = {target for each in supported for target in each.unclaimed}
            if (requires := _setuptools_requirements(sdist)) is not None:
                program = _as_wheel(context, sdist, requires)
                result.skipped_modules = dict.fromkeys(["setup.py"] * bool(program.too_large), "it is over 1 MB")
                found = [*read_program_for(program, sorted(targets)), *_syntax(program, targets)]
                result.add(_as_of_setup(release, finding) for finding in found)
        if result.findings and not fails_to_build(context, release):  # which is reported with its real output
            yield result


def _setuptools_requirements(sdist: Sdist) -> tuple[str, ...] | None:
    """What the build installs first. None if another backend builds it, which leaves setup.py alone."""
    pyproject = sdist.read("pyproject.toml") if "pyproject.toml" in sdist.paths else b""
    try:
        requires = stated_requirements(pyproject)
    except ValueError:  # the build reports it
        return None
    backend = table_at(tomllib.loads(pyproject.decode()), "build-system").get("build-backend", "setuptools")
    return requires if str(backend).startswith("setuptools") else None


def _as_wheel(context: Context, sdist: Sdist, requires: Sequence[str]) -> Wheel:
    """A wheel with the script alone, which depends on the build's requirements."""
    path = context.runner.folder("setup") / "setup-0-py3-none-any.whl"
    fields = ["Metadata-Version: 2.1", "Name: setup", "Version: 0", *(f"Requires-Dist: {each}" for each in requires)]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_PROGRAM, sdist.read("setup.py"))
        archive.writestr("setup-0.dist-info/METADATA", "\n".join(fields))
        archive.writestr("setup-0.dist-info/WHEEL", "Wheel-Version: 1.0")
        archive.writestr("setup-0.dist-info/RECORD", "")
    return Wheel(open_archive(read_wheel(path), scan=False))


def _syntax(program: Wheel, targets: Collection[Target]) -> Iterator[Finding]:
    data = program.archive.read(_PROGRAM)
    for minor in {target.python.minor for target in targets} if not program.too_large else ():
        if problem := parse(data, minor).problem:
            finding = Rule.SYNTAX_ERROR.at(
                Place(_PROGRAM, problem.line), f"setup.py does not compile: {problem.message}"
            )
            yield finding.on(*(target for target in targets if target.python.minor == minor))


def _as_of_setup(release: ReleaseFiles, finding: Finding) -> Finding:
    message = finding.message.replace("__main__", "the sdist's setup.py", 1)
    return replace(finding, message=message, file="setup.py", package=release.name, module=None)
