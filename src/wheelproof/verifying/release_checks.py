"""Checks of a pin against its release, which hold whatever the target. A new one goes into `RELEASE_CHECKS`."""

from collections.abc import Callable, Iterable, Iterator

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Pin
from wheelproof.model.releases import IndexFile, Release
from wheelproof.model.text import some
from wheelproof.system.excerpts import one_line

_QUARANTINED = "quarantined"
_SHOWN_DIGEST_LENGTH = len("sha256:") + 12


def check_release(pin: Pin, release: Release) -> Iterator[Finding]:
    """What is wrong with a pin on every target."""
    for check in RELEASE_CHECKS:
        yield from check(pin, release)


def filenames_by_digest(files: Iterable[IndexFile]) -> dict[str, str]:
    return {digest: file.filename for file in files for digest in file.hashes}


def _multiple_indexes(pin: Pin, release: Release) -> Iterator[Finding]:
    if release.rivals:
        indexes = " and ".join(release.rivals)
        message = f"{pin.name} has different files on {indexes}, and pip takes from both"
        yield Rule.MULTIPLE_INDEXES.at(pin, message, Rule.MULTIPLE_INDEXES.fix.replace("NAME", pin.name))


def _from_another_source(pin: Pin, release: Release) -> Iterator[Finding]:
    if release.stray_hashes:
        yield Rule.STALE.at(pin, f"{pin} is locked from {release.strays[0].source.label}, which is not its source")


def _project_status(pin: Pin, release: Release) -> Iterator[Finding]:
    if release.status not in ("archived", "deprecated", _QUARANTINED):
        return
    message = f"{pin.name} is {release.status}"
    if release.status_reason:
        message += f": {one_line(release.status_reason)}"
    if release.status == _QUARANTINED:
        hint = "remove it: the index holds it to be unsafe"
        yield Rule.PROJECT_STATUS.at(pin, message, hint, severity="error")
    else:
        yield Rule.PROJECT_STATUS.at(pin, message)


def _not_found(pin: Pin, release: Release) -> Iterator[Finding]:
    # Quarantine hides the files, and is the better explanation.
    if release.files or release.strays or release.status == _QUARANTINED:
        return
    if pin.archive:
        message = f"{pin.name} is not at {pin.archive.written}"
        yield Rule.NOT_FOUND.at(pin, message, "correct the path or URL")
    elif release.project_exists:
        yield Rule.NOT_FOUND.at(pin, f"{pin} is not on the index, though other releases are or were")
    else:
        yield Rule.NOT_FOUND.at(pin, f"{pin} is not on the index: there is no project of that name")


def _swapped_hashes(pin: Pin, release: Release) -> Iterator[Finding]:
    """A lock that names its files can give one the hash of another."""
    if not pin.listed:
        return
    owners = filenames_by_digest(release.files)
    for listed in pin.listed:
        owner = owners.get(listed.digest, listed.filename)
        if owner != listed.filename:
            message = f"{pin} lists {listed.filename} with the hash of {owner}"
            yield Rule.HASH_MISMATCH.at(pin, message)


def _unknown_hashes(pin: Pin, release: Release) -> Iterator[Finding]:
    unknown = unknown_digests(pin, release)
    if not unknown or not release.files:
        return
    if pin.archive and unknown == pin.hashes:
        actual = release.files[0].sha256
        message = f"{pin.name} at {pin.archive.written} has sha256:{actual}, not the locked hash"
        yield Rule.HASH_MISMATCH.at(pin, message)
        return
    count = f"{len(unknown)} hashes that match"
    if len(unknown) == 1:
        count = "a hash that matches"
    described = [_describe_digest(digest, release) for digest in sorted(unknown)]
    message = f"{pin} has {count} no file of that release: {some(described, limit=2)}"
    hint = Rule.HASH_UNKNOWN.fix.replace("NAME", pin.name)
    if unknown <= release.spare_hashes:
        absent = some(sorted(listed.filename for listed in pin.listed if listed.digest in unknown), limit=2)
        message = f"{pin} lists {absent}, which the index lacks and no target needs"
        yield Rule.HASH_UNKNOWN.at(pin, message, hint, severity="warning")
    else:
        yield Rule.HASH_UNKNOWN.at(pin, message, hint)


def unknown_digests(pin: Pin, release: Release) -> frozenset[str]:
    """The pin's hashes that no file of its release has."""
    return pin.hashes.difference(*(file.hashes for file in (*release.files, *release.strays)))


def _describe_digest(digest: str, release: Release) -> str:
    short = f"{digest[:_SHOWN_DIGEST_LENGTH]}..."
    if digest in release.owners:
        return f"{short} belongs to {release.owners[digest]}"
    return short


# Findings come in this order.
RELEASE_CHECKS: tuple[Callable[[Pin, Release], Iterator[Finding]], ...] = (
    _multiple_indexes,
    _from_another_source,
    _project_status,
    _not_found,
    _swapped_hashes,
    _unknown_hashes,
)
