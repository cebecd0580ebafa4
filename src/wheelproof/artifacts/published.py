"""Finding the release before a wheel on the index."""

from pathlib import Path

from wheelproof.index.pool import Index
from wheelproof.model.pins import LocalPackage
from wheelproof.model.releases import IndexFile
from wheelproof.model.targets import expand_tags
from wheelproof.system.files import file_digest


def previous_wheel(index: Index, wheel: LocalPackage) -> Path | None:
    """Fetch the most similar wheel of the newest release that is not after this one, and lacks this very file."""
    assert wheel.path and wheel.version
    own_digest = file_digest(wheel.path)
    project = index.project(wheel.name)
    candidates = [version for version in project.versions if version <= wheel.version]
    # The sort is stable, so final releases come first, and each kind stays newest first.
    for version in sorted(candidates, key=lambda version: version.is_prerelease):
        files = [file for file in project.files(version) if file.is_wheel and file.yanked is None]
        if files and all(file.sha256 != own_digest for file in files):
            return index.store.path(max(files, key=lambda file: _likeness(file, wheel)))
    return None


def _likeness(file: IndexFile, wheel: LocalPackage) -> tuple[bool, bool]:
    """Whether the two share a tag, and whether they share a family of platforms."""
    ours = expand_tags(wheel.tags or "")
    theirs = expand_tags(file.kind)
    families = {tag.platform[:3] for tag in ours}
    return bool(ours & theirs), any(tag.platform[:3] in families for tag in theirs)
