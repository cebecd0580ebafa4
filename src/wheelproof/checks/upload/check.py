"""Holding each file against the rules, unless the index shows that it took that very file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from wheelproof.checks.plan import Plan, ReleaseFiles, claim_result
from wheelproof.checks.upload.rules import Refusal, Upload, local_version, refusals, sdist_upload, wheel_upload
from wheelproof.index.pool import Index
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.releases import IndexFile
from wheelproof.model.report import ClaimKind
from wheelproof.model.results import Result
from wheelproof.project.context import Context
from wheelproof.system.files import file_digest


def check_upload(plan: Plan, context: Context) -> Iterator[Result]:
    for files in plan.releases:
        with claim_result(ClaimKind.UPLOAD, files.name, files.name) as result:
            _check(context, files, result, is_rehearsal=plan.is_rehearsal)
        if result.how == "read" and not result.findings and files.has_invalid_metadata:
            result.skip("its metadata is invalid")  # reported already, but the claim has not passed
        yield result


def _check(context: Context, files: ReleaseFiles, result: Result, *, is_rehearsal: bool) -> None:
    if not context.settings.publish:
        result.skip("publish = false")
        return
    uploads = _uploads(files)
    if reason := _reason_not_to_check(uploads):
        result.skip(reason)
        return
    refused: dict[Refusal, list[Path]] = {}
    for file in uploads:
        waived = list(local_version(file)) if is_rehearsal else []
        faults = [refusal for refusal in _new_refusals(file, files) if refusal not in waived]
        origin = _origin(file, files)
        if faults and _is_published(origin, context, files, result):
            result.notes.append(_accepted_note(origin, faults))
            continue
        for refusal in faults:
            refused.setdefault(refusal, []).append(file.path)
    result.findings += [_finding(refusal, paths, files) for refusal, paths in refused.items()]


def _uploads(files: ReleaseFiles) -> list[Upload]:
    uploads = [wheel_upload(wheel.archive, is_built=files.is_built) for wheel in files.wheels]
    if files.sdist:
        uploads.append(sdist_upload(files.sdist))
    return uploads


def _reason_not_to_check(uploads: Sequence[Upload]) -> str | None:
    if not uploads:
        return "no file is sound enough to check"
    for file in uploads:
        if file.private_classifier:
            return f"it has the classifier {file.private_classifier}"
    return None


def _new_refusals(file: Upload, files: ReleaseFiles) -> list[Refusal]:
    """The file's faults, less those that inspecting the wheels has reported."""
    if not files.has_invalid_metadata:
        return refusals(file)
    return [refusal for refusal in refusals(file) if not refusal.concerns_installers]


def _is_published(path: Path, context: Context, files: ReleaseFiles, result: Result) -> bool:
    """Whether this very file is on the index. The rules tighten, but a file that is there was accepted."""
    version = files.version
    if version is None:
        return False
    index = context.indexes.pool()
    try:
        for file in _uploaded_files(index, files.name, version):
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


def _origin(file: Upload, files: ReleaseFiles) -> Path:
    """The file to look for on the index. A wheel that was built here stands or falls with its sdist."""
    if file.is_built and files.sdist and not files.is_from_project:
        return files.sdist.path
    return file.path


def _accepted_note(path: Path, faults: Sequence[Refusal]) -> str:
    reasons = "; ".join(refusal.reason for refusal in faults)
    return f"{path.name} is already on the index, though a new upload could be refused: {reasons}"


def _finding(refusal: Refusal, paths: Sequence[Path], files: ReleaseFiles) -> Finding:
    verb = "would refuse"
    if refusal.severity == "warning":
        verb = "may refuse"
    return Rule.UPLOAD_REFUSED.at(
        files.place_of(paths[0]),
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
