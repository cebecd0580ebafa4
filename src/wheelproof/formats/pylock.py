"""Writing pylock.toml (PEP 751) from pins."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
from packaging.markers import Marker
from packaging.pylock import (
    Package,
    PackageArchive,
    PackageDirectory,
    PackageSdist,
    PackageVcs,
    PackageWheel,
    Pylock,
    PylockValidationError,
)
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.options import DIGEST_LENGTHS
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.locks import Lock
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin, GitOrigin, subdirectory_in
from wheelproof.model.pins import Pin
from wheelproof.model.releases import SDIST, IndexFile
from wheelproof.model.repositories import is_commit
from wheelproof.model.text import without_login
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import relative, url_path
from wheelproof.system.secrets import VARIABLE, holds_secret, secrets_in

_FORMAT_VERSION = Version("1.0")
_SSH_ACCOUNT = re.compile(r"ssh://[^/:@]+@")
_SDIST_SUFFIXES = (".tar.gz", ".zip")  # all that the format allows, the standard one first


def write_pylock(lock: Lock, files: Mapping[Pin, Sequence[IndexFile]], folder: Path) -> str:
    """The text of a pylock that will stand in `folder`. `files` has each pin to write, with its locked files.

    Raises Defect for a pin that the format cannot hold, or could hold only with a secret.
    """
    document = Pylock(
        lock_version=_FORMAT_VERSION,
        created_by="wheelproof",
        requires_python=_specifiers(lock.requires_python),
        environments=[Marker(marker) for marker in lock.environments] or None,
        extras=[canonicalize_name(extra) for extra in lock.extras] or None,
        dependency_groups=lock.groups or None,
        default_groups=lock.default_groups or None,
        packages=[_valid_package(pin, locked, folder) for pin, locked in files.items()],
    )
    return tomli_w.dumps(document.to_dict())


def _specifiers(text: str | None) -> SpecifierSet | None:
    if not text:
        return None
    return SpecifierSet(text)


def _refusal(pin: Pin, reason: str, hint: str) -> Defect:
    return Defect(Rule.LOCK_INVALID.at(pin, f"{pin} cannot be exported: {reason}", hint))


def _valid_package(pin: Pin, files: Sequence[IndexFile], folder: Path) -> Package:
    package = _package(pin, files, folder)
    try:
        Pylock(lock_version=_FORMAT_VERSION, created_by="wheelproof", packages=[package]).validate()
    except PylockValidationError as error:
        raise _refusal(pin, one_line(error.message), "remove that file's hash, or pin another release") from None
    return package


def _package(pin: Pin, files: Sequence[IndexFile], folder: Path) -> Package:
    package = Package(
        name=canonicalize_name(pin.name),
        version=pin.version,
        requires_python=_specifiers(pin.requires_python),
    )
    if marker := pin.stated_marker or pin.marker:
        package = replace(package, marker=Marker(marker))
    match pin.origin:
        case GitOrigin():
            return replace(package, vcs=_repository(pin, pin.origin, folder))
        case FolderOrigin():
            return replace(package, directory=_directory(pin, pin.origin, folder))
        case ArchiveOrigin():
            archive = PackageArchive(subdirectory=pin.origin.subdirectory, **_file_fields(pin, files[0], folder))
            return replace(package, archive=archive)
        case _:
            return _with_files(package, pin, files, folder)


def _repository(pin: Pin, origin: GitOrigin, folder: Path) -> PackageVcs:
    kind, plus, url = origin.url.partition("+")
    if not plus or ":" in kind:  # as in git://host/path
        kind, _, _ = origin.url.partition(":")
        url = origin.url
    if origin.is_editable:
        raise _refusal(pin, "a pylock.toml cannot install a repository as editable", "remove the -e")
    if origin.file:
        raise _refusal(pin, "a pylock.toml cannot name a file inside a repository", "give the file a URL or an index")
    revision = origin.revision or ""
    is_fixed = is_commit(revision) or (kind == "svn" and revision.isdigit())
    if not is_fixed:
        raise _refusal(pin, "its repository is not pinned to a commit", "end the URL with @ and the full commit ID")
    _require_public(pin, f"/{revision}")
    return PackageVcs(type=kind, commit_id=revision, subdirectory=origin.subdirectory, **_location(pin, url, folder))


def _directory(pin: Pin, origin: FolderOrigin, folder: Path) -> PackageDirectory:
    path = relative(Path(origin.path), folder)
    _require_public(pin, path)
    return PackageDirectory(
        path=path,
        editable=origin.is_editable or None,
        subdirectory=subdirectory_in(origin.written),
    )


def _with_files(package: Package, pin: Pin, files: Sequence[IndexFile], folder: Path) -> Package:
    wheels = []
    for file in sorted(files, key=lambda file: file.filename):
        if file.is_wheel:
            wheels.append(PackageWheel(name=file.filename, **_file_fields(pin, file, folder)))
    return replace(
        package,
        version=_version(pin, files),
        index=_index(files),
        sdist=_sdist(pin, files, folder),
        wheels=wheels or None,
    )


def _version(pin: Pin, files: Sequence[IndexFile]) -> Version | None:
    """The version to state. There is none for files of both 2.0 and 2.0+cpu, since each file must have it."""
    versions = sorted({file.version for file in files if file.version})
    if len(versions) == 1:
        return versions[0]
    # pip takes the highest version that fits, but an installer of a pylock goes by tags alone.
    kinds = [file.kind for file in files]
    for file in files:
        fits_anywhere = file.kind == SDIST or file.kind.endswith("-any")
        if file.version != versions[0] and (fits_anywhere or kinds.count(file.kind) > 1):
            listed = " and ".join(map(str, versions))
            reason = f"it has files of {listed} for the same platform, and installers would not choose as pip does"
            raise _refusal(pin, reason, "pin each local version on its own line, with a marker")
    return None


def _index(files: Sequence[IndexFile]) -> str | None:
    """The index that has all the files, if there is one and its address is no secret."""
    source = files[0].source
    if source.is_flat or source.is_local or holds_secret(source.url):
        return None
    if any(file.source.url != source.url for file in files):
        return None
    return source.url


def _sdist(pin: Pin, files: Sequence[IndexFile], folder: Path) -> PackageSdist | None:
    sdists = [file for file in files if file.kind == SDIST]
    if not sdists:
        return None
    for suffix in _SDIST_SUFFIXES:
        for file in sdists:
            if file.filename.endswith(suffix):
                return PackageSdist(name=file.filename, **_file_fields(pin, file, folder))
    reason = f"a pylock.toml takes only .tar.gz and .zip sdists, not {sdists[0].filename}"
    raise _refusal(pin, reason, "remove that file's hash, or name the file by its URL")


def _file_fields(pin: Pin, file: IndexFile, folder: Path) -> dict[str, Any]:
    hashes = {}
    for digest in sorted(file.hashes):
        algorithm, _, digits = digest.partition(":")
        if algorithm in DIGEST_LENGTHS:
            hashes[algorithm] = digits
    return {"size": file.size, "hashes": hashes, **_location(pin, file.url, folder)}


def _location(pin: Pin, url: str, folder: Path) -> dict[str, str]:
    """The `path` or the `url` field. A login is left out, for the installer's own settings to supply."""
    if url.startswith("file:"):
        path = relative(url_path(url), folder)
        _require_public(pin, path)
        return {"path": path}
    public = without_login(url)
    if (account := _SSH_ACCOUNT.match(url)) and not secrets_in(url):  # `git@` is part of the address, and no secret
        public = account[0] + public.partition("://")[2]
    _require_public(pin, public)
    return {"url": public}


def _require_public(pin: Pin, location: str) -> None:
    """Raise Defect unless the location can be written as it is. Installers expand no variables in a pylock."""
    if unset := VARIABLE.search(location):
        raise _refusal(pin, f"the variable {unset[0]} is not set", "set it")
    if holds_secret(location):
        message = f"{pin} cannot be exported: its address holds a token, or a variable's value that may be one"
        hint = "use an address that takes a login from netrc or keyring; if it is no secret, spell it out in an input"
        raise Defect(Rule.CREDENTIALS.at(pin, message, hint))
