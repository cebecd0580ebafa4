"""Finding the release before a wheel on the index."""

from collections.abc import Sequence
from pathlib import Path

from wheelproof.index.pool import Index
from wheelproof.model.locks import LocalPackage
from wheelproof.model.releases import IndexFile
from wheelproof.model.targets import expand_tags
from wheelproof.system.files import file_digest


def previous_wheel(index: Index, wheel: LocalPackage) -> Path | None:
    """Fetch the most similar wheel of the newest release that is not after this one, and lacks this very file."""
    files = wheels_before(index, [wheel])
    if not files:
        return None
    return index.store.path(closest_wheel(files, wheel))


def wheels_before(index: Index, wheels: Sequence[LocalPackage]) -> list[IndexFile]:
    """The wheels of the newest published release that is not after these wheels' own, and has none of them."""
    own = wheels[0]
    assert own.version
    project = index.project(own.name)
    candidates = [version for version in project.versions if version <= own.version]
    # The sort is stable, so final releases come first, and each kind stays newest first.
    for version in sorted(candidates, key=lambda version: version.is_prerelease):
        published = [file for file in index.policy.old_enough(project.files(version)) if file.is_wheel]
        if version == own.version and _has_any(index, published, wheels):
            continue
        if files := [file for file in published if file.yanked is None]:
            return files
    return []


def closest_wheel(files: Sequence[IndexFile], wheel: LocalPackage) -> IndexFile:
    return max(files, key=lambda file: _likeness(file, wheel))


def _has_any(index: Index, files: Sequence[IndexFile], wheels: Sequence[LocalPackage]) -> bool:
    """Whether one of the wheels is among the files. An index may list no hashes, so a namesake file is hashed."""
    digests = {wheel.path.name: file_digest(wheel.path) for wheel in wheels if wheel.path}
    hashed = [index.store.hashed(file) if file.filename in digests else file for file in files]
    return any(file.sha256 in digests.values() for file in hashed)


def _likeness(file: IndexFile, wheel: LocalPackage) -> tuple[bool, bool]:
    """Whether the two share a tag, and whether they share a family of platforms."""
    ours = expand_tags(wheel.tags or "")
    theirs = expand_tags(file.kind)
    families = {tag.platform[:3] for tag in ours}
    return bool(ours & theirs), any(tag.platform[:3] in families for tag in theirs)
