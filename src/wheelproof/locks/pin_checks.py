"""Checks of one pin: against its release, and on one target. A new one goes into `RELEASE_CHECKS` or `FILE_CHECKS`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from wheelproof.locks.closure import Evidence
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Fix, relock
from wheelproof.model.pins import Pin
from wheelproof.model.releases import (
    OTHER,
    Advisory,
    BinaryPolicy,
    FilePolicy,
    IndexFile,
    Metadata,
    Release,
    best_file,
    fitting,
    forbidden_sdist,
    locked_files,
)
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.system.secrets import one_line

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
        yield Rule.MULTIPLE_INDEXES.at(pin, message)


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
    hint = Rule.HASH_UNKNOWN.fix.naming(pin.name)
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


@dataclass(frozen=True)
class ChosenFile:
    """The file that pip would install for a pin on a target, with all that the checks may ask about it."""

    pin: Pin
    release: Release
    file: IndexFile
    metadata: Metadata | None
    advisories: tuple[Advisory, ...]
    target: Target
    policy: FilePolicy
    uploaded_before: datetime | None
    is_pruned: bool = False  # the lock's tool leaves out wheels by rules of its own, so any that fits will do


def check_text(pins: Iterable[Pin], *, needs_hashes: bool = True) -> Iterator[Finding]:
    """What is wrong with one target's pins before the index is asked."""
    first_by_name: dict[str, Pin] = {}
    for pin in pins:
        if pin.is_faulty:
            continue
        if not pin.is_exact:
            yield Rule.UNPINNED.at(pin, f"{pin.name} is not pinned to one exact version")
            continue
        is_local = pin.listed and all(listed.url.startswith("file:") for listed in pin.listed)
        if not pin.hashes and (needs_hashes or not is_local):
            yield Rule.HASH_MISSING.at(pin, f"{pin} has no hash", severity="error" if needs_hashes else "warning")
        first = first_by_name.setdefault(pin.name, pin)
        yield from _duplicate(pin, first)


def _duplicate(pin: Pin, first: Pin) -> Iterator[Finding]:
    archives_differ = first.archive and pin.archive and first.archive != pin.archive
    if first.version != pin.version or archives_differ:
        message = f"{pin} is pinned beside {first} ({first.place})"
        yield Rule.DUPLICATE_PIN.at(pin, message)
    elif first.hashes and pin.hashes and first.hashes.isdisjoint(pin.hashes):
        message = f"{pin} is pinned twice with no hash in common ({first.place})"
        yield Rule.DUPLICATE_PIN.at(pin, message)


def check_pin(evidence: Evidence, target: Target, policy: FilePolicy) -> Iterator[Finding]:
    """What is wrong with a pin on a target, as far as the evidence goes."""
    if evidence.release:
        yield from check_release(evidence.pin, evidence.release)
    yield from check_file(evidence, target, policy)


def check_file(
    evidence: Evidence,
    target: Target,
    policy: FilePolicy,
    uploaded_before: datetime | None = None,
    *,
    is_pruned: bool = False,
) -> Iterator[Finding]:
    """The part of `check_pin` that depends on the target."""
    pin = evidence.pin
    release = evidence.release
    if evidence.mismatch:
        yield Rule.HASH_MISMATCH.at(pin, f"{pin}: {evidence.mismatch}")
    if release is None or not release.files:
        return
    if evidence.file is None:
        yield _nothing_fits(pin, release, target, policy)
        return
    candidate = ChosenFile(
        pin=pin,
        release=release,
        file=evidence.file,
        metadata=evidence.metadata,
        advisories=evidence.advisories,
        target=target,
        policy=policy,
        uploaded_before=uploaded_before,
        is_pruned=is_pruned,
    )
    for check in FILE_CHECKS:
        yield from check(candidate)


def _nothing_fits(pin: Pin, release: Release, target: Target, policy: FilePolicy) -> Finding:
    """Why pip would find no file to install."""
    files = [file for file in release.files if file.kind != OTHER]
    if pin.archive and any(map(policy.forbids_direct, files)):
        return forbidden_sdist(pin)
    if best_file(policy.old_enough(files), target, policy.binary):
        message = f"{pin} has a file that fits, but its hash is not in the lock"
        return Rule.NO_INSTALLABLE_FILE.at(pin, message, relock("run {}", "--refresh-hashes"))

    locked = locked_files(files, pin) or files
    relevant = fitting(locked, target, policy.binary) or locked
    suits_python = any(target.python.satisfies(file.requires_python) for file in relevant)
    if relevant and not suits_python:
        return _python_excluded(pin, relevant[0].requires_python, target)

    if ruled_out := fitting(locked, target, BinaryPolicy()):
        return _wrong_format(pin, ruled_out[0])
    tags = sorted({file.kind for file in locked})
    message = f"{pin} has no sdist and no wheel that fits (its wheels: {some(tags) or 'none'})"
    return Rule.NO_INSTALLABLE_FILE.at(pin, message)


def _wrong_format(pin: Pin, ruled_out: IndexFile) -> Finding:
    message = f"{pin} has no file that fits and that --only-binary or --no-binary allows"
    exception = f"allow the build with `--no-binary {pin.name}`"
    if ruled_out.is_wheel:
        exception = f"allow the wheel with `--only-binary {pin.name}`"
    hint = f"lock again under the same rule to look for another release, or {exception}"
    return Rule.NO_INSTALLABLE_FILE.at(pin, message, hint)


def _python_excluded(pin: Pin, requires_python: str | None, target: Target) -> Finding:
    required = one_line(requires_python or "")
    message = f"{pin} requires Python {required}"
    python = target.python
    if pin.archive or not python.series.satisfies(requires_python):
        return Rule.PYTHON_EXCLUDED.at(pin, message)
    # The pin suits the series, so locking again would keep it.
    line = f"{pin.name}<{pin.version}; python_full_version <= '{python.full_version}'"
    hint = f"use a later release of Python {python.series}, or add `{line}` to the lock's input and lock again"
    return Rule.PYTHON_EXCLUDED.at(pin, message, hint)


def _yanked(candidate: ChosenFile) -> Iterator[Finding]:
    if candidate.file.yanked is None:
        return
    pin = candidate.pin
    reason = one_line(candidate.file.yanked) or "no reason given"
    yield Rule.YANKED.at(pin, f"{pin} was yanked: {reason}")


def _unusable_metadata(candidate: ChosenFile) -> Iterator[Finding]:
    pin = candidate.pin
    metadata = candidate.metadata
    if not metadata:
        return
    if metadata.fault:
        message = f"{pin} cannot be installed, because {metadata.fault}"
        hint = relock("pin another release: {} skips this one")
        yield Rule.NO_INSTALLABLE_FILE.at(pin, message, hint)
    elif not candidate.target.python.satisfies(metadata.requires_python):
        yield _python_excluded(pin, metadata.requires_python, candidate.target)
    elif metadata.is_dynamic:
        message = f"{pin} states its dependencies only when it is built, so they were not checked"
        yield Rule.UNVERIFIED.at(pin, message)


def _second_best_file(candidate: ChosenFile) -> Iterator[Finding]:
    """An sdist is a finding of its own only if locking a better file would not cure it."""
    pin = candidate.pin
    if pin.archive or (candidate.is_pruned and candidate.file.is_wheel):
        return
    if _has_better_file(candidate):
        message = f"{pin} has a file that suits better than any locked one"
        yield Rule.HASH_INCOMPLETE.at(pin, message)
    elif not candidate.file.is_wheel and candidate.policy.binary.allows(pin.name, wheel=True):
        message = f"{pin} has no wheel that fits, so it would be built from source"
        yield Rule.SDIST_ONLY.at(pin, message)


def _has_better_file(candidate: ChosenFile) -> bool:
    chosen = candidate.file
    if candidate.policy.is_too_new(chosen):
        return False
    same_version = [file for file in candidate.release.files if file.version == chosen.version]
    if candidate.release.rivals:  # the pin stays with its own index
        same_version = [file for file in same_version if file.source == chosen.source]
    best = best_file(candidate.policy.old_enough(same_version), candidate.target, candidate.policy.binary)
    if best is None or best.yanked is not None:
        return False
    return best.filename != chosen.filename


def check_spare_files(evidence: Evidence, policy: FilePolicy) -> Iterator[Finding]:
    """Locked files past the cut-off that the target does not take. Locking would drop their hashes."""
    if not evidence.release or not evidence.file or policy.is_too_new(evidence.file):
        return
    locked = locked_files(evidence.release.files, evidence.pin)
    if any(map(policy.is_too_new, locked)):
        yield _past_cutoff(evidence.pin, locked, policy)


def _past_cutoff(pin: Pin, locked: list[IndexFile], policy: FilePolicy) -> Finding:
    """Worded alike for every target, so that they share one finding."""
    late = [file for file in locked if policy.is_too_new(file)]
    first = min(file.uploaded for file in late if file.uploaded)
    when = f"uploaded on {first:%Y-%m-%d}, later than --exclude-newer allows"
    message = f"{pin} was {when}"
    if len(late) < len(locked):
        message = f"{pin} has the hash of a file that was {when}: {some(sorted(file.filename for file in late))}"
    return Rule.TOO_NEW.at(pin, message, "lock again with the same --exclude-newer, or choose a later cut-off")


def _too_new(candidate: ChosenFile) -> Iterator[Finding]:
    pin = candidate.pin
    if candidate.policy.is_too_new(candidate.file):
        locked = locked_files(candidate.release.files, pin) or [candidate.file]
        yield _past_cutoff(pin, locked, candidate.policy)
        return
    if not candidate.uploaded_before:
        return
    uploaded = candidate.file.uploaded
    if uploaded and uploaded > candidate.uploaded_before:
        message = f"{pin} was uploaded on {uploaded:%Y-%m-%d}, later than --min-age allows"
        yield Rule.TOO_NEW.at(pin, message)


def _vulnerabilities(candidate: ChosenFile) -> Iterator[Finding]:
    """One finding for each flaw, which PyPI lists once for each database that knows it."""
    seen: set[str] = set()
    for advisory in candidate.advisories:
        names = [advisory.id, *advisory.aliases]
        if seen.isdisjoint(names):
            yield _vulnerable(candidate.pin, advisory, names)
        seen.update(names)


def _vulnerable(pin: Pin, advisory: Advisory, names: list[str]) -> Finding:
    message = f"{pin} has the known vulnerability {some(names, limit=4)}"
    if advisory.summary:
        message += f": {one_line(advisory.summary, 200)}"
    if advisory.fixed_in:
        hint: Fix | str = relock(f"fixed in {some(advisory.fixed_in)}: run {{}}", "-P", pin.name)
    else:
        hint = "no fixed release is listed: replace the package, or ignore this"
    return Rule.VULNERABLE.at(pin, message, hint)


# Findings come in this order.
FILE_CHECKS: tuple[Callable[[ChosenFile], Iterator[Finding]], ...] = (
    _yanked,
    _unusable_metadata,
    _second_best_file,
    _too_new,
    _vulnerabilities,
)
