"""The claim `version`: `__version__` agrees with the metadata."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelproof.artifacts.stated_version import StatedVersion, stated_version
from wheelproof.model.catalogue import Rule
from wheelproof.model.report import ClaimKind
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import ClaimResult, checking
from wheelproof.trials.programs import InstalledWheel

_PYTHON_AFFIX = re.compile(r"^(python-|py-?)|(-python|-?py)$")


def check_version(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    for wheel in release.wheels:
        for package in wheel.modules.main:
            stated = stated_version(wheel.modules, package)
            if stated and _is_projects_own(release.files.name, package, stated):
                yield _check(release, wheel, package, stated)


def _is_projects_own(project: str, package: str, stated: StatedVersion) -> bool:
    """Whether a package's version is the project's. Under another name, it may be that of a wrapped library."""
    project = canonicalize_name(project)
    if canonicalize_name(package) == project:
        return True
    return stated.text is not None and canonicalize_name(package) == _PYTHON_AFFIX.sub("", project)


def _check(release: ReleaseUnderProof, wheel: WheelClaims, package: str, stated: StatedVersion) -> ClaimResult:
    with checking(ClaimKind.VERSION, package, "read") as result:
        text = stated.text
        if text is None:
            text = _ask_package(release, wheel, package, result)
        if text is not None:
            _compare(release, package, StatedVersion(stated.place, text), result)
    return result


def _ask_package(release: ReleaseUnderProof, wheel: WheelClaims, package: str, result: ClaimResult) -> str | None:
    """Import the package for its version. If that gives none, the result says why."""
    if reason := release.settings.why_skipped(package):
        result.leave_unchecked(reason)
        return None
    if not wheel.newest:
        result.leave_unchecked("__version__ is computed, and no Python on this machine can install the wheel")
        return None
    trial = release.environments.newest(wheel.modules, wheel.newest)
    if not trial.installation:
        result.outage = trial.outage
        result.leave_unchecked("the wheel did not install")
        return None
    installed = InstalledWheel(trial.installation.environment, wheel.modules)
    run = installed.read_version(package, release.settings.import_timeout)
    result.how = "ran"
    if run.chain or run.interruption:
        result.leave_unchecked(f"{package} did not import")
    elif run.version is None:
        result.leave_unchecked("it has no __version__ that is a string")
    return run.version


def _compare(release: ReleaseUnderProof, package: str, stated: StatedVersion, result: ClaimResult) -> None:
    expected = release.files.version
    try:
        found = Version(stated.text or "")
    except InvalidVersion:
        result.leave_unchecked("__version__ is not a version number")
        return
    result.reason = f"__version__ is {found}"
    if expected and Version(found.public) != Version(expected.public):
        message = f"{package}.__version__ is {stated.text!r}, but the release is {expected}"
        finding = Rule.VERSION_MISMATCH.at(stated.place, message, package=release.files.name, module=package)
        result.findings.append(finding)
