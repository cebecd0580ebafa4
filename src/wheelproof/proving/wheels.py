"""The claim `wheels`: each target has a wheel."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from packaging.version import Version

from wheelproof.formats.metadata import classify, parse_version
from wheelproof.inspection.targets import serves, tagged_minors, tagged_platforms
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import ClaimKind
from wheelproof.model.targets import ALIASES, OLDEST_MINOR, Platform, Python, Target
from wheelproof.model.text import some
from wheelproof.proving.promises import is_pure
from wheelproof.proving.release import ReleaseFiles, ReleaseUnderProof
from wheelproof.proving.results import ClaimResult, checking


def check_wheels(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    """Look among the given wheels for one for each configured target, and each that the release before served."""
    files = release.files
    if files.is_built or not files.wheels:
        return
    wheels = _given_wheels(files)
    configured = _configured_targets(release, wheels)
    if not configured and not _is_wheelhouse(files, wheels):
        return
    with checking(ClaimKind.WHEELS, files.name, "read") as result:
        missing = _unserved(release, configured, wheels)
        result.findings += _missing_configured(files, missing)
        if _is_wheelhouse(files, wheels):
            result.findings += _dropped(release, wheels, missing)
    yield result


def _given_wheels(files: ReleaseFiles) -> list[LocalPackage]:
    """The sound wheels, and the damaged ones by their names, since those have their finding already."""
    wheels = [modules.archive.wheel for modules in files.wheels]
    for filename in {PurePosixPath(finding.file or "").name for finding in files.inspection}:
        described = classify(filename, files.name)
        if not described or not filename.endswith(".whl"):
            continue
        version, tags = described
        if parse_version(version) == files.version and all(wheel.tags != tags for wheel in wheels):
            wheels.append(LocalPackage(files.name, files.version, requires=(), tags=tags))
    return wheels


def _is_wheelhouse(files: ReleaseFiles, wheels: Sequence[LocalPackage]) -> bool:
    """Whether these look like all the files of a native release, rather than one job's wheel."""
    return not any(map(is_pure, wheels)) and (len(wheels) > 1 or files.sdist is not None)


def _configured_targets(release: ReleaseUnderProof, wheels: Sequence[LocalPackage]) -> list[Target]:
    """The targets of the flags or the settings. If those name only Pythons or platforms, the wheels give the rest."""
    settings = release.settings
    pythons = settings.chosen_pythons or settings.python
    platforms = settings.chosen_platforms or settings.platforms
    if pythons and platforms:
        return sorted({Target(python, platform) for python in pythons for platform in platforms})
    # One wheel is enough for a Python or a platform that is named alone.
    all_platforms = _platforms(wheels) or [release.host.platform.at_floor]
    all_pythons = _pythons(release, wheels)[::-1]
    choices = [[Target(python, platform) for platform in all_platforms] for python in pythons]
    choices += [[Target(python, platform) for python in all_pythons] for platform in platforms]
    targets = []
    for choice in choices:
        unserved = _unserved(release, choice, wheels)
        targets += [target for target in choice if target not in unserved] or unserved
    return sorted(targets)


def _platforms(wheels: Sequence[LocalPackage]) -> list[Platform]:
    return sorted({platform for wheel in wheels for platform in tagged_platforms(wheel)})


def _pythons(release: ReleaseUnderProof, wheels: Sequence[LocalPackage]) -> list[Python]:
    """The Pythons that the tags name and the release allows. If there are none, the nearest to the running one."""
    requires_python = release.files.wheels[0].archive.wheel.requires_python
    tagged = {Python(minor) for wheel in wheels for minor in tagged_minors(wheel)}
    for python in list(tagged):
        if any(f"cp3{python.minor}t" in (wheel.tags or "") for wheel in wheels):
            tagged.add(Python(python.minor, free_threaded=True))
    if allowed := sorted(python for python in tagged if python.satisfies(requires_python)):
        return allowed
    running = release.host.python.minor
    nearest_first = sorted(range(OLDEST_MINOR, 2 * running), key=lambda minor: abs(minor - running))
    return [Python(minor) for minor in nearest_first if Python(minor).satisfies(requires_python)][:1]


def _unserved(release: ReleaseUnderProof, targets: Sequence[Target], wheels: Sequence[LocalPackage]) -> list[Target]:
    host = release.host
    return [target for target in targets if not any(serves(wheel, target, host) for wheel in wheels)]


def _missing_configured(files: ReleaseFiles, missing: Sequence[Target]) -> Iterator[Finding]:
    covered = []
    if files.sdist:
        covered = [target for target in missing if target.python.satisfies(files.sdist.headers["Requires-Python"])]
    if uncovered := [target for target in missing if target not in covered]:
        yield Rule.WHEEL_MISSING.at(None, _no_wheel(files, uncovered), package=files.name).on(*uncovered)
    if covered:
        message = f"{_no_wheel(files, covered)}, so users there must build the sdist"
        yield Rule.WHEEL_MISSING.at(None, message, package=files.name, severity="warning").on(*covered)


def _dropped(release: ReleaseUnderProof, wheels: Sequence[LocalPackage], known: Sequence[Target]) -> Iterator[Finding]:
    """Warn of targets that the release before had a wheel for, and that this one allows."""
    earlier = _earlier_wheels(release)
    platforms = set(_platforms(earlier))
    if any(map(is_pure, earlier)):
        platforms.update(map(Platform.parse, ALIASES))
    pythons = _pythons(release, [*earlier, *wheels])
    targets = [Target(python, platform) for python in pythons for platform in sorted(platforms)]
    served = [target for target in targets if any(wheel.fits(target) for wheel in earlier)]
    released = [*wheels, *_listed_wheels(release, release.files.version)]  # the given files may be only a part
    dropped = [target for target in _unserved(release, served, released) if target not in known]
    if dropped:
        files = release.files
        message = f"{_no_wheel(files, dropped)}, though {earlier[0].version} had one"
        hint = "build the missing wheels, or say in the release notes that they are dropped"
        yield Rule.WHEEL_MISSING.at(None, message, hint, package=files.name, severity="warning").on(*dropped)


def _earlier_wheels(release: ReleaseUnderProof) -> list[LocalPackage]:
    """The wheels of the release before, as far as the index's page describes them. A final release comes first."""
    files = release.files
    project = release.context.indexes.pool().project(files.name)
    versions = [version for version in project.versions if files.version and version < files.version]
    for version in sorted(versions, key=lambda version: (not version.is_prerelease, version), reverse=True):
        if any(file.yanked is None for file in project.files(version)):
            return _listed_wheels(release, version)
    return []


def _listed_wheels(release: ReleaseUnderProof, version: Version | None) -> list[LocalPackage]:
    """The wheels that the index has of one version."""
    if version is None:
        return []
    name = release.files.name
    return [
        LocalPackage(name, version, requires=(), requires_python=file.requires_python, tags=file.kind)
        for file in release.context.indexes.pool().project(name).files(version)
        if file.is_wheel and file.yanked is None
    ]


def _no_wheel(files: ReleaseFiles, targets: Sequence[Target]) -> str:
    return f"{files.name} {files.version} has no wheel for {some(map(str, targets))}"
