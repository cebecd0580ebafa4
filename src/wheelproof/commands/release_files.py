"""Gathering the files of each release for `prove`, and recording their `inspect` steps."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.artifacts.arguments import distribution_paths
from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.sdist import Sdist, open_sdist
from wheelproof.commands.arguments import StrPath
from wheelproof.commands.inspecting import inspect_wheel
from wheelproof.commands.release_builds import project_sdists, wheels_of
from wheelproof.commands.session import Session
from wheelproof.commands.wheels import read_wheels
from wheelproof.formats.metadata import parse_version, project_of, version_of
from wheelproof.model.findings import Defect, Place
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import StepKind
from wheelproof.model.text import counted
from wheelproof.proving.release import ReleaseFiles
from wheelproof.system.files import file_digest, shown
from wheelproof.trials.pairing import without_dependents


class Gathered(NamedTuple):
    releases: list[ReleaseFiles]
    digests: dict[Path, str]  # of every file, taken before it was checked


@dataclass
class _Group:
    """The files of one release, before its wheels are inspected."""

    name: str
    version: Version | None
    wheels: list[LocalPackage] = field(default_factory=list)
    sdist: Sdist | None = None
    is_built: bool = False


def gather_releases(session: Session, named: Sequence[StrPath]) -> Gathered:
    """Group the files by project and version, build what is not given, and inspect each wheel."""
    paths = distribution_paths(named)
    if not named:
        paths = project_sdists(session)
    digests = _digests(paths)
    wheel_paths = [path for path in paths if path.suffix == ".whl"]
    groups: list[_Group] = []
    for wheel in read_wheels(session, wheel_paths):
        _group_for(groups, wheel.name, wheel.version).wheels.append(wheel)
    for path in paths:
        if path not in wheel_paths:
            _add_sdist(session, groups, path, wheel_paths, is_from_project=not named)
    for group in groups:
        if group.is_built:
            digests |= _digests(wheel.path for wheel in group.wheels if wheel.path)
    projects: list[str | None] = [group.name for group in groups]
    projects += [project_of(path.name) for path in wheel_paths]
    return Gathered(_inspected(session, groups, projects, is_from_project=not named), digests)


def _digests(paths: Iterable[Path]) -> dict[Path, str]:
    digests = {}
    for path in paths:
        with contextlib.suppress(OSError):  # opening it as a wheel or an sdist gives the error
            digests[path] = file_digest(path)
    return digests


def _group_for(groups: list[_Group], name: str, version: Version | None) -> _Group:
    """The release's group, which is added if it is new. A second sdist of one release is proved on its own."""
    for group in groups:
        if group.name == name and group.version == version and not group.sdist:
            return group
    groups.append(_Group(name, version))
    return groups[-1]


def _add_sdist(
    session: Session, groups: list[_Group], path: Path, wheel_paths: Sequence[Path], *, is_from_project: bool
) -> None:
    place = Place(path.name if is_from_project else shown(path))
    sdist = _read_sdist(session, path, place)
    name, version = _identity(path, sdist, [group.name for group in groups])
    group = _group_for(groups, name, version)
    # A wheel that cannot be read was still given, so a built one must not stand in for it.
    has_wheel = any(version and version_of(wheel.name, name) == version for wheel in wheel_paths)
    is_second = any(other.sdist and (other.name, other.version) == (name, version) for other in groups)
    group.sdist = sdist
    if sdist and (is_second or not has_wheel):
        group.wheels = wheels_of(session, sdist, place, name, is_from_project=is_from_project)
        group.is_built = True


def _read_sdist(session: Session, path: Path, place: Place) -> Sdist | None:
    sdist = None
    with session.step(StepKind.INSPECT, path.name) as step:
        try:
            sdist = open_sdist(path)
        except Defect as defect:
            raise defect.in_file(place.file) from None
        step.reason = counted(len(sdist.paths), "file")
    return sdist


def _identity(path: Path, sdist: Sdist | None, projects: Sequence[str]) -> tuple[str, Version | None]:
    """An sdist's project and version. Installers go by the file name, where an old name may have dashes of its own."""
    stated = ""
    stated_version = None
    if sdist:
        stated = canonicalize_name(str(sdist.headers.get("Name", "")).strip())
        stated_version = parse_version(str(sdist.headers.get("Version", "")))
    guessed = project_of(path.name) or canonicalize_name(path.name.partition(".")[0])
    for name in (stated, *sorted(projects, key=len, reverse=True), guessed):
        if name and (version := version_of(path.name, name)):
            return name, version
    return stated or guessed, stated_version


def _inspected(
    session: Session, groups: Sequence[_Group], projects: Sequence[str | None], *, is_from_project: bool
) -> list[ReleaseFiles]:
    inspected = [inspect_wheel(session, wheel) for group in groups for wheel in group.wheels]
    sound: list[Modules] = without_dependents([modules for modules in inspected if modules], projects)
    return [
        ReleaseFiles(
            name=group.name,
            version=group.version,
            wheels=[modules for modules in sound if modules.archive.wheel in group.wheels],
            sdist=group.sdist,
            is_built=group.is_built,
            is_from_project=is_from_project,
            inspection=tuple(session.collector.findings),
        )
        for group in groups
    ]
