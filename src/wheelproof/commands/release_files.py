"""Gathering the files of each release for `prove`, and recording their `inspect` steps."""

from collections.abc import Sequence

from wheelproof.artifacts.arguments import wheel_paths
from wheelproof.commands.arguments import StrPath
from wheelproof.commands.inspecting import inspect_wheel
from wheelproof.commands.session import Session
from wheelproof.commands.wheels import build_wheel, read_wheels
from wheelproof.formats.filenames import project_of
from wheelproof.proving.release import ReleaseFiles
from wheelproof.trials.pairing import without_dependents


def gather_releases(session: Session, named: Sequence[StrPath]) -> list[ReleaseFiles]:
    """Inspect each wheel, and group the sound ones by project and version."""
    paths = wheel_paths(named)
    wheels = read_wheels(session, paths) if named else build_wheel(session)
    inspected = [inspect_wheel(session, wheel) for wheel in wheels]
    projects = [*(wheel.name for wheel in wheels), *(project_of(path.name) for path in paths)]
    sound = without_dependents([modules for modules in inspected if modules], projects)
    inspection = tuple(session.collector.findings)
    releases = []
    for name, version in dict.fromkeys((wheel.name, wheel.version) for wheel in wheels):
        own = [each for each in sound if (each.archive.wheel.name, each.archive.wheel.version) == (name, version)]
        releases.append(ReleaseFiles(name, version, own, is_built=not named, inspection=inspection))
    return releases
