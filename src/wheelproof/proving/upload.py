"""The claim `upload`: the public index would take each file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from wheelproof.index.pool import Index
from wheelproof.inspection.upload.candidate import Candidate, Refusal, sdist_candidate, wheel_candidate
from wheelproof.inspection.upload.rules import refusals
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding, Place
from wheelproof.model.releases import IndexFile
from wheelproof.model.report import ClaimKind
from wheelproof.proving.release import ReleaseFiles, ReleaseUnderProof
from wheelproof.proving.results import ClaimResult, checking
from wheelproof.system.files import file_digest, shown


def check_upload(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    with checking(ClaimKind.UPLOAD, release.files.name, "read") as result:
        _check(release, result)
    if result.how == "read" and not result.findings and _has_invalid_metadata(release.files):
        result.leave_unchecked("its metadata is invalid")  # reported already, but the claim has not passed
    yield result


def _check(release: ReleaseUnderProof, result: ClaimResult) -> None:
    if not release.settings.publish:
        result.leave_unchecked("publish = false")
        return
    candidates = _candidates(release.files)
    if reason := _reason_not_to_check(candidates):
        result.leave_unchecked(reason)
        return
    refused: dict[Refusal, list[Path]] = {}
    for file in candidates:
        faults = _new_refusals(file, release.files)
        origin = _origin(file, release.files)
        if faults and _is_published(origin, release, result):
            result.notes.append(_accepted_note(origin, faults))
            continue
        for refusal in faults:
            refused.setdefault(refusal, []).append(file.path)
    result.findings += [_finding(refusal, paths, release.files) for refusal, paths in refused.items()]


def _candidates(files: ReleaseFiles) -> list[Candidate]:
    candidates = [wheel_candidate(modules.archive, is_built=files.is_built) for modules in files.wheels]
    if files.sdist:
        candidates.append(sdist_candidate(files.sdist))
    return candidates


def _reason_not_to_check(candidates: Sequence[Candidate]) -> str | None:
    if not candidates:
        return "no file is sound enough to check"
    for file in candidates:
        if file.private_classifier:
            return f"it has the classifier {file.private_classifier}"
    return None


def _new_refusals(file: Candidate, files: ReleaseFiles) -> list[Refusal]:
    """The file's faults, less those that inspecting the wheels has reported."""
    if not _has_invalid_metadata(files):
        return refusals(file)
    return [refusal for refusal in refusals(file) if not refusal.concerns_installers]


def _has_invalid_metadata(files: ReleaseFiles) -> bool:
    codes = {finding.code for finding in files.inspection if finding.package == files.name}
    return Rule.METADATA_INVALID.code in codes


def _is_published(path: Path, release: ReleaseUnderProof, result: ClaimResult) -> bool:
    """Whether this very file is on the index. The rules tighten, but a file that is there was accepted."""
    version = release.files.version
    if version is None:
        return False
    index = release.context.indexes.pool()
    try:
        for file in _uploaded_files(index, release.files.name, version):
            if file.filename == path.name and index.store.hashed(file).sha256 == file_digest(path):
                return True
    except Unavailable as outage:
        result.notes.append(f"could not ask whether the index already has {path.name}: {outage}")
    return False


def _uploaded_files(index: Index, name: str, version: Version) -> Iterator[IndexFile]:
    """The version's files on each true index. A folder or a page of links takes any file, so it shows nothing."""
    for page in index.project(name).pages:
        if not page.source.is_flat and not page.source.is_local:
            yield from page.files(version)


def _origin(file: Candidate, files: ReleaseFiles) -> Path:
    """The file to look for on the index. A wheel that was built here stands or falls with its sdist."""
    if file.is_built and files.sdist and not files.is_from_project:
        return files.sdist.path
    return file.path


def _accepted_note(path: Path, faults: Sequence[Refusal]) -> str:
    reasons = "; ".join(refusal.reason for refusal in faults)
    return f"{path.name} is already on the index, though a new upload could be refused: {reasons}"


def _finding(refusal: Refusal, paths: Sequence[Path], files: ReleaseFiles) -> Finding:
    place = Place(shown(paths[0]))
    if files.is_from_project or (files.is_built and paths[0].suffix == ".whl"):
        place = Place(paths[0].name)  # its folder is a temporary one
    verb = "would refuse"
    if refusal.severity == "warning":
        verb = "may refuse"
    return Rule.UPLOAD_REFUSED.at(
        place,
        f"{refusal.refuser} {verb} {_named(paths)}: {refusal.reason}",
        refusal.hint,
        package=files.name,
        severity=refusal.severity,
    )


def _named(paths: Sequence[Path]) -> str:
    first, *others = paths
    if len(others) > 1:
        return f"{first.name} and {len(others)} other files"
    return " and ".join(path.name for path in paths)
