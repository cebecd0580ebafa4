"""Each target has a wheel."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from wheelproof.checks.plan import Plan, ReleaseFiles, claim_result
from wheelproof.dist.targets import is_pure, serves, tagged_minors, tagged_platforms
from wheelproof.formats.metadata import classify, parse_version
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import ClaimKind
from wheelproof.model.results import Result
from wheelproof.model.targets import ALIASES, OLDEST_MINOR, Platform, Python, Target
from wheelproof.model.text import some
from wheelproof.project.context import Context


def check_wheels(plan: Plan, context: Context) -> Iterator[Result]:
    """Look among the given wheels for one for each configured target, and each that the release before served."""
    for files in plan.releases:
        if files.is_built or not files.wheels:
            continue
        wheels = _given_wheels(files)
        configured = _configured_targets(context, files, wheels)
        if configured or _is_wheelhouse(files, wheels):
            with claim_result(ClaimKind.WHEELS, files.name, files.name) as result:
                missing = _unserved(context, configured, wheels)
                result.add(_missing_configured(files, missing))
                if _is_wheelhouse(files, wheels):
                    result.add(_dropped(context, files, wheels, missing))
            yield result


def _given_wheels(files: ReleaseFiles) -> list[LocalPackage]:
    """The sound wheels, and the damaged ones by their names, since those have their finding already."""
    wheels = [wheel.package for wheel in files.wheels]
    for filename in files.damaged:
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


def _configured_targets(context: Context, files: ReleaseFiles, wheels: Sequence[LocalPackage]) -> list[Target]:
    """The targets of the flags or the settings. If those name only Pythons or platforms, the wheels give the rest."""
    settings = context.settings
    pythons = settings.chosen_pythons or settings.python
    platforms = settings.chosen_platforms or settings.platforms
    if pythons and platforms:
        return sorted({Target(python, platform) for python in pythons for platform in platforms})
    # One wheel is enough for a Python or a platform that is named alone.
    all_platforms = _platforms(wheels) or [context.host.platform.at_floor]
    all_pythons = _pythons(context, files, wheels)[::-1]
    choices = [[Target(python, platform) for platform in all_platforms] for python in pythons]
    choices += [[Target(python, platform) for python in all_pythons] for platform in platforms]
    targets = []
    for choice in choices:
        unserved = _unserved(context, choice, wheels)
        targets += [target for target in choice if target not in unserved] or unserved
    return sorted(targets)


def _platforms(wheels: Sequence[LocalPackage]) -> list[Platform]:
    return sorted({platform for wheel in wheels for platform in tagged_platforms(wheel)})


def _pythons(context: Context, files: ReleaseFiles, wheels: Sequence[LocalPackage]) -> list[Python]:
    """The Pythons that the tags name and the release allows. If there are none, the nearest to the running one."""
    requires_python = files.wheels[0].package.requires_python
    tagged = {Python(minor) for wheel in wheels for minor in tagged_minors(wheel)}
    for python in list(tagged):
        if any(f"cp3{python.minor}t" in (wheel.tags or "") for wheel in wheels):
            tagged.add(Python(python.minor, free_threaded=True))
    if allowed := sorted(python for python in tagged if python.satisfies(requires_python)):
        return allowed
    running = context.host.python.minor
    nearest_first = sorted(range(OLDEST_MINOR, 2 * running), key=lambda minor: abs(minor - running))
    return [Python(minor) for minor in nearest_first if Python(minor).satisfies(requires_python)][:1]


def _unserved(context: Context, targets: Sequence[Target], wheels: Sequence[LocalPackage]) -> list[Target]:
    host = context.host
    return [target for target in targets if not any(serves(wheel, target, host) for wheel in wheels)]


def _missing_configured(files: ReleaseFiles, missing: Sequence[Target]) -> Iterator[Finding]:
    covered = []
    if files.sdist:
        covered = [target for target in missing if target.python.satisfies(files.sdist.requires_python)]
    if uncovered := [target for target in missing if target not in covered]:
        yield Rule.WHEEL_MISSING.at(None, _no_wheel(files, uncovered), package=files.name).on(*uncovered)
    if covered:
        message = f"{_no_wheel(files, covered)}, so users there must build the sdist"
        yield Rule.WHEEL_MISSING.at(None, message, package=files.name, severity="warning").on(*covered)


def _dropped(
    context: Context, files: ReleaseFiles, wheels: Sequence[LocalPackage], known: Sequence[Target]
) -> Iterator[Finding]:
    """Warn of targets that the release before had a wheel for, and that this one allows."""
    earlier = _earlier_wheels(context, files)
    platforms = set(_platforms(earlier))
    if any(map(is_pure, earlier)):
        platforms.update(map(Platform.parse, ALIASES))
    pythons = _pythons(context, files, [*earlier, *wheels])
    targets = [Target(python, platform) for python in pythons for platform in sorted(platforms)]
    served = [target for target in targets if any(wheel.fits(target) for wheel in earlier)]
    released = [*wheels, *_listed_wheels(context, files, files.version)]  # the given files may be only a part
    dropped = [target for target in _unserved(context, served, released) if target not in known]
    if dropped:
        message = f"{_no_wheel(files, dropped)}, though {earlier[0].version} had one"
        hint = "build the missing wheels, or say in the release notes that they are dropped"
        yield Rule.WHEEL_MISSING.at(None, message, hint, package=files.name, severity="warning").on(*dropped)


def _earlier_wheels(context: Context, files: ReleaseFiles) -> list[LocalPackage]:
    """The wheels of the release before, as far as the index's page describes them. A final release comes first."""
    project = context.indexes.pool().project(files.name)
    versions = [version for version in project.versions if files.version and version < files.version]
    for version in sorted(versions, key=lambda version: (not version.is_prerelease, version), reverse=True):
        if any(file.yanked is None for file in project.files(version)):
            return _listed_wheels(context, files, version)
    return []


def _listed_wheels(context: Context, files: ReleaseFiles, version: Version | None) -> list[LocalPackage]:
    """The wheels that the index has of one version."""
    if version is None:
        return []
    name = files.name
    return [
        LocalPackage(name, version, requires=(), requires_python=file.requires_python, tags=file.kind)
        for file in context.indexes.pool().project(name).files(version)
        if file.is_wheel and file.yanked is None
    ]


def _no_wheel(files: ReleaseFiles, targets: Sequence[Target]) -> str:
    return f"{files.name} {files.version} has no wheel for {some(map(str, targets))}"
