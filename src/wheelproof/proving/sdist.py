"""The claim `sdist`: the sdist builds the same wheel."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from wheelproof.artifacts.archive import open_archive
from wheelproof.artifacts.sdist import Sdist
from wheelproof.artifacts.source_tree import open_source_tree
from wheelproof.formats.metadata import SDIST_SUFFIXES, version_of
from wheelproof.inspection.targets import tagged_minors
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding, Place
from wheelproof.model.report import ClaimKind
from wheelproof.model.targets import Python
from wheelproof.project.building import Builder, WheelBuild, build_from_sdist
from wheelproof.proving.build_failures import build_failure, doubt_about
from wheelproof.proving.rebuilt import Difference, differences
from wheelproof.proving.release import ReleaseFiles, ReleaseUnderProof
from wheelproof.proving.results import ClaimResult, checking
from wheelproof.system.files import shown


def check_sdist(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    """Build the sdist and compare its wheel. One that came with no wheel has been built already."""
    files = release.files
    earlier = _found_while_gathering(files)
    if not files.sdist:
        if earlier:
            yield ClaimResult(ClaimKind.SDIST, files.name, "read", earlier)
        return
    with checking(ClaimKind.SDIST, files.name, "ran") as result:
        if not files.is_built:
            _rebuild(release, files.sdist, result)
        elif files.wheels or earlier:
            result.findings += earlier
            result.findings += _other_version(files, files.sdist)
        else:
            result.leave_unchecked("it gave no sound wheel here")
    yield result


def _found_while_gathering(files: ReleaseFiles) -> list[Finding]:
    """That this release's sdist is damaged, or gave no wheel."""
    findings = []
    for finding in files.inspection:
        filename = PurePosixPath(finding.file or "").name
        if filename.lower().endswith(SDIST_SUFFIXES) and version_of(filename, files.name) == files.version:
            findings.append(finding)
    return findings


def _other_version(files: ReleaseFiles, sdist: Sdist) -> Iterator[Finding]:
    """pip discards an sdist that builds another project or version than its name says."""
    for modules in files.wheels[:1]:
        wheel = modules.archive.wheel
        if files.version and (wheel.name != files.name or wheel.version != files.version):
            yield _differs(files, sdist, Difference(f"is {wheel.name} {wheel.version}, unlike the sdist", "error"))


def _rebuild(release: ReleaseUnderProof, sdist: Sdist, result: ClaimResult) -> None:
    context = release.context
    files = release.files
    builder = Builder(context.project, context.indexes, context.resolvers, context.runner)
    released = [modules.archive for modules in files.wheels]
    tagged = {Python(minor) for archive in released for minor in tagged_minors(archive.wheel)}
    if any("py3-none-" in (archive.wheel.tags or "") or "-abi3-" in archive.path.name for archive in released):
        tagged.clear()
    try:
        interpreter = builder.interpreter(sdist.headers["Requires-Python"], sorted(tagged))
    except Unavailable as lack:
        result.leave_unchecked(str(lack))
        return
    build = build_from_sdist(builder, sdist, interpreter)
    if not build.wheel:
        result.findings.append(_failure(release, sdist, build))
    elif released:
        target = context.project.host.target(interpreter.python)
        found = differences(open_archive(build.wheel, scan=False), released, sdist, target)
        result.findings += [_differs(files, sdist, difference) for difference in found]
    else:
        result.reason = "it builds, but there is no sound wheel to compare with"


def _failure(release: ReleaseUnderProof, sdist: Sdist, build: WheelBuild) -> Finding:
    assert build.failure
    files = release.files
    root = release.settings.root
    known = {path for modules in files.wheels for path in modules.archive.paths}
    if any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        tree = open_source_tree(root, release.context.runner)
        sources = {path for path in sdist.paths if "/" in path}
        if sources & tree.paths:  # so the folder is this project's
            known |= tree.paths
    wheels = [modules.archive.wheel for modules in files.wheels]
    doubt = doubt_about(sdist, build.failure.output, release.host, wheels, known)
    return build_failure(sdist, _place(files, sdist), files.name, build, doubt)


def _differs(files: ReleaseFiles, sdist: Sdist, difference: Difference) -> Finding:
    message = f"the wheel that {sdist.path.name} builds {difference.text}"
    place = _place(files, sdist)
    return Rule.SDIST_DIFFERS.at(place, message, difference.hint, package=files.name, severity=difference.severity)


def _place(files: ReleaseFiles, sdist: Sdist) -> Place:
    if files.is_from_project:
        return Place(sdist.path.name)
    return Place(shown(sdist.path))
