"""Gathering the files of each release, named or built, and keeping those that pass."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.analysis.stdlib import NEWEST_MINOR
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import ReleaseFiles
from wheelproof.dist.archive import open_archive
from wheelproof.dist.folders import keep_files
from wheelproof.dist.sdist import Sdist, open_sdist
from wheelproof.dist.source_tree import open_source_tree
from wheelproof.dist.targets import classified_minors
from wheelproof.formats.metadata import parse_version, project_of, version_of
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import ClaimKind, StepKind, WheelDigest
from wheelproof.model.results import Result, Topic
from wheelproof.model.targets import OLDEST_MINOR, Python
from wheelproof.model.text import counted, some
from wheelproof.project.build_failures import build_failure, doubt_about
from wheelproof.project.building import WheelBuild, build_sdist, build_wheels, first_interpreter
from wheelproof.project.context import Context
from wheelproof.project.identity import declared_name
from wheelproof.project.workspace import folders_to_build
from wheelproof.system.files import file_digest, shown
from wheelproof.system.interpreters import Interpreter


def gather_files(context: Context, paths: Sequence[Path]) -> list[ReleaseFiles]:
    """Group wheels and sdists by project and version. An sdist that comes with no wheel is built."""
    releases: list[ReleaseFiles] = []
    for path in sorted(paths, key=lambda path: path.suffix != ".whl"):
        if path.suffix == ".whl":
            _add_wheel(context, releases, path)
        else:
            _add_sdist(context, releases, path)
    return releases


def gather_built(context: Context, pythons: Sequence[Python] | None = None) -> list[ReleaseFiles]:
    """Build the project's sdist, or that of each member of its workspace, and its wheels from that.

    A wheel that serves only one Python is built for each of `pythons`, or else for the oldest and the newest.
    """
    root = context.settings.root
    releases = []
    for folder in folders_to_build(root):
        release = ReleaseFiles(declared_name(folder) or "", None, is_from_project=True)
        releases.append(release)
        with context.step(StepKind.BUILD, None if folder == root else shown(folder)) as step:
            path = build_sdist(context, folder)
            release.sdist = _open_sdist(release, path)
            release.name, release.version = _identity(path, release.sdist, ())
            _build_wheels(context, release, step, pythons, folder)
    return [release for release in releases if release.name]


def wheel_packages(releases: Iterable[ReleaseFiles]) -> list[LocalPackage]:
    return [package for release in releases for package in release.packages]


def open_wheels(context: Context, releases: Iterable[ReleaseFiles]) -> None:
    """Read each wheel through. One that must not be installed fails its `inspect` step here."""
    for release in releases:
        for package in release.packages:
            assert package.path and package.place
            try:
                release.wheels.append(Wheel(open_archive(package)))
            except Defect as defect:
                _record_damage(context, release, package.path, defect.in_file(package.place.file))
        release.has_invalid_metadata |= any(wheel.archive.metadata_faults for wheel in release.wheels)


def _add_wheel(context: Context, releases: list[ReleaseFiles], path: Path) -> None:
    try:
        package = read_wheel(path)
    except Defect as defect:
        name = project_of(path.name) or canonicalize_name(path.name.partition("-")[0])
        _record_damage(context, _release_for(releases, name, version_of(path.name, name)), path, defect)
        return
    _take(context, _release_for(releases, package.name, package.version), package)


def _take(context: Context, release: ReleaseFiles, package: LocalPackage) -> None:
    assert package.path and package.place
    release.packages.append(package)
    release.digests[package.path] = file_digest(package.path)
    context.collector.wheels.append(WheelDigest(package.place.file, release.digests[package.path]))


def _record_damage(context: Context, release: ReleaseFiles, path: Path, defect: Defect) -> None:
    release.damaged.append(path.name)
    release.has_invalid_metadata |= any(finding.code == Rule.METADATA_INVALID.code for finding in defect.findings)
    with context.step(StepKind.INSPECT, path.name):
        raise defect


def _release_for(releases: list[ReleaseFiles], name: str, version: Version | None) -> ReleaseFiles:
    """The release, which is added if it is new. A second sdist of one release is proved on its own."""
    for release in releases:
        if (release.name, release.version) == (name, version) and not release.sdist:
            return release
    releases.append(ReleaseFiles(name, version))
    return releases[-1]


def _add_sdist(context: Context, releases: list[ReleaseFiles], path: Path) -> None:
    opened = ReleaseFiles("", None)
    with context.step(StepKind.INSPECT, path.name) as step:
        opened.sdist = _open_sdist(opened, path)
        step.reason = counted(len(opened.sdist.paths), "file")
    release = _release_for(releases, *_identity(path, opened.sdist, [each.name for each in releases]))
    release.sdist = opened.sdist
    release.digests |= opened.digests
    if not release.sdist:
        step.how, step.package, step.claims = "read", release.name, [Topic(ClaimKind.SDIST, release.name)]
    elif not release.packages and not release.damaged:  # a wheel that cannot be read was still given
        with context.step(StepKind.BUILD, path.name) as step:
            _build_wheels(context, release, step, None, None)


def _open_sdist(release: ReleaseFiles, path: Path) -> Sdist:
    try:
        sdist = open_sdist(path)
    except Defect as defect:
        raise defect.in_file(release.place_of(path).file) from None
    release.digests[path] = file_digest(path)
    return sdist


def _identity(path: Path, sdist: Sdist | None, projects: Sequence[str]) -> tuple[str, Version | None]:
    """An sdist's project and version. Installers go by the file name, where an old name may have dashes of its own."""
    stated = ""
    stated_version = None
    if sdist:
        stated = canonicalize_name(sdist.fields.get("name", "").strip())
        stated_version = parse_version(sdist.fields.get("version", ""))
    guessed = project_of(path.name) or canonicalize_name(path.name.partition(".")[0])
    for name in (stated, *sorted(projects, key=len, reverse=True), guessed):
        if name and (version := version_of(path.name, name)):
            return name, version
    return stated or guessed, stated_version


def _build_wheels(
    context: Context, release: ReleaseFiles, step: Result, pythons: Sequence[Python] | None, folder: Path | None
) -> None:
    sdist = release.sdist
    assert sdist
    release.is_built = True
    step.package, step.claims = release.name, [Topic(ClaimKind.SDIST, release.name)]
    builds: list[WheelBuild] = []
    for build in build_wheels(context, sdist, _interpreters(context, sdist, pythons, folder, builds), folder):
        builds.append(build)
    packages = [build.wheel for build in builds if build.wheel]

    # An abi3 wheel from an older Python makes the first one spare.
    targets = [context.host.target(build.interpreter.python) for build in builds if build.wheel]
    if all(any(package.fits(target) for package in packages[1:]) for target in targets):
        packages = packages[1:]
    for package in packages:
        _take(context, release, package)
    step.reason = ", ".join(str(package.place) for package in packages)

    for build in builds:
        if build.failure:
            is_unclaimed = (
                bool(packages) and pythons is None and not _is_claimed(context, sdist, build.interpreter.python)
            )
            step.add([_build_failure(context, release, build, is_unclaimed=is_unclaimed)])
            step.is_cut_short = not packages


def _interpreters(
    context: Context, sdist: Sdist, pythons: Sequence[Python] | None, folder: Path | None, builds: Sequence[WheelBuild]
) -> Iterator[Interpreter]:
    """The nearest first. The others are looked for only if what it has built is not for every Python."""
    chosen = context.settings.chosen_pythons
    preferred = pythons or chosen or context.settings.python
    yield first_interpreter(context, folder or context.settings.root, sdist.requires_python, preferred)
    if any(build.wheel and "py3-none-" in (build.wheel.tags or "") for build in builds):
        return
    if pythons is not None:
        yield from context.interpreters(pythons, sdist.requires_python)
        return
    oldest = OLDEST_MINOR if sdist.requires_python else min(_classified(sdist), default=context.host.python.minor)
    allowed = sorted(chosen or map(Python, range(oldest, NEWEST_MINOR + 1)))
    for order in (allowed, allowed[::-1]):
        yield from itertools.islice(context.interpreters(order, sdist.requires_python), 1)


def _classified(sdist: Sdist) -> set[int]:
    return classified_minors(sdist.fields.get("classifiers", []))


def _is_claimed(context: Context, sdist: Sdist, python: Python) -> bool:
    """With no cap, a release cannot have meant a Python that is newer than any that it names."""
    settings = context.settings
    named = {each.minor for each in (*settings.chosen_pythons, *settings.python, context.host.python)} | _classified(
        sdist
    )
    return python.minor <= max(named) or not Python(NEWEST_MINOR + 1).satisfies(sdist.requires_python)


def _build_failure(context: Context, release: ReleaseFiles, build: WheelBuild, *, is_unclaimed: bool) -> Finding:
    """The finding for a failed build. Raises Unavailable if this machine may be the cause."""
    sdist = release.sdist
    assert sdist and build.failure
    place = release.place_of(sdist.path)
    if is_unclaimed:
        return build_failure(sdist, place, release.name, build, "it does not name that Python")
    known: Collection[str] = ()
    if release.is_from_project:
        known = open_source_tree(context.project.folder_of(release.name), context.runner).paths
    doubt = doubt_about(sdist, build.failure.output, context.host, known=known)
    finding = build_failure(sdist, place, release.name, build, doubt)
    if doubt:
        raise Unavailable(finding.message)
    return finding


def keep_if_passed(context: Context, releases: Iterable[ReleaseFiles], folder: Path) -> None:
    """Copy the files into the folder, as they were checked, if the run has passed."""
    if not context.collector.report().ok:
        context.note(f"nothing was written to {shown(folder)}, since the run did not pass")
        return
    digests = {path: digest for release in releases for path, digest in release.digests.items()}
    others = keep_files(digests, folder)
    context.note(f"kept {counted(len({path.name for path in digests}), 'file')} in {shown(folder)}")
    if others:
        listed = some(path.name for path in others)
        context.note(f"{shown(folder)} also holds {listed}, which this run did not check: do not publish those")
