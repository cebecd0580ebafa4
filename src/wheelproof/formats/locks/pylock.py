"""Reading and writing pylock.toml (PEP 751)."""

from __future__ import annotations

import posixpath
import re
import tomllib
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

from wheelproof.formats.lines import DIGEST_LENGTHS, credentials_in
from wheelproof.formats.metadata import version_of
from wheelproof.formats.requirements import Reader
from wheelproof.formats.toml import heading_lines, line_of
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect, Finding, Place
from wheelproof.model.locks import Header, Lock
from wheelproof.model.markers import NEVER, NOWHERE, Condition, parse_condition
from wheelproof.model.origins import (
    ArchiveOrigin,
    FolderOrigin,
    GitOrigin,
    IndexOrigin,
    ListedFile,
    digests_of,
    is_commit,
    subdirectory_fragment,
    subdirectory_in,
)
from wheelproof.model.pins import Pin
from wheelproof.model.releases import SDIST, IndexFile
from wheelproof.model.targets import Python
from wheelproof.model.text import without_login
from wheelproof.system.files import absolute, decode_text, relative, shown, url_path
from wheelproof.system.secrets import VARIABLE, holds_secret, one_line, secrets_in

_MEMBERSHIP = re.compile(r'"(?P<name>[^"]*)" (?P<operator>not in|in) (?P<variable>extras|dependency_groups)')
_VERSION_KEY = re.compile(rb"""(?m)^(\xef\xbb\xbf)?[ \t]*["']?lock-version["']?[ \t]*=""")
_ALWAYS = 'python_version >= "0"'


def matches(path: Path, data: bytes) -> bool:
    if path.suffix.lower() == ".toml" and path.name.lower().startswith("pylock"):
        return True
    opening, _, _ = (b"\n" + data).partition(b"\n[")
    return bool(_VERSION_KEY.search(opening))


def read(path: Path, data: bytes, reader: Reader) -> Lock:
    file = shown(path)
    try:
        text = decode_text(data)
        document = Pylock.from_dict(tomllib.loads(text))
    except (ValueError, RecursionError, PylockValidationError) as error:
        message = f"{file} is not a valid pylock.toml: {one_line(str(error))}"
        return Lock(file, problems=(Rule.LOCK_INVALID.at(Place(file, line_of(error)), message),))
    problems = credentials_in(text, file)
    pins = _pins(document, path, text)
    problems += [_unverifiable(pin) for pin in pins if pin.is_faulty]
    requires_python = str(document.requires_python or "")
    lock = Lock(
        path=file,
        pins=tuple(pins),
        header=_header(requires_python),
        problems=tuple(problems),
        requires_python=requires_python or None,
        environments=tuple(map(str, document.environments or ())),
        extras=tuple(document.extras or ()),
        groups=tuple(document.dependency_groups or ()),
        default_groups=tuple(document.default_groups or ()),
    )
    default, *others = [_chosen(lock, names) for names in _selections(lock)]
    return replace(default, alternatives=tuple(others))


def _unverifiable(pin: Pin) -> Finding:
    """Unlike a hashed requirements file, a pylock may hold a source tree. It only cannot be checked."""
    message = f"{pin.name} comes from a folder or a repository, so it has no hash or metadata to check"
    return Rule.UNVERIFIED.at(pin, message)


def _header(requires_python: str) -> Header:
    if series := re.fullmatch(r"==(3\.(?:[89]|\d\d))\.\*", requires_python):
        return Header(Python.parse(series[1]))
    return Header()


def _pins(document: Pylock, path: Path, text: str) -> list[Pin]:
    file = shown(path)
    lines = heading_lines(text, "packages")
    pins = []
    for package in document.packages:
        pin = replace(
            _pin(package, path.parent),
            stated_marker=str(package.marker or "") or None,
            requires_python=str(package.requires_python or "") or None,
            place=Place(file, next(lines, None)),
        )
        pins.append(pin)
    return pins


def _pin(package: Package, folder: Path) -> Pin:
    if package.vcs:
        return Pin(package.name, package.version, origin=_repository(package.vcs, folder), is_faulty=True)
    if directory := package.directory:
        path = posixpath.join(directory.path, directory.subdirectory or "")
        origin = FolderOrigin(str(absolute(path, folder)), path.rstrip("/"), is_editable=bool(directory.editable))
        return Pin(package.name, package.version, origin=origin, is_faulty=True)
    if package.archive:
        return _archive_pin(package, package.archive, folder)
    return _index_pin(package, folder)


def _repository(vcs: PackageVcs, folder: Path) -> GitOrigin:
    return GitOrigin(
        url=f"{vcs.type}+{_url(vcs, folder)}",
        written=vcs.path or vcs.url or "",
        revision=vcs.commit_id,
        subdirectory=vcs.subdirectory,
    )


def _archive_pin(package: Package, archive: PackageArchive, folder: Path) -> Pin:
    url = _url(archive, folder)
    fragment = subdirectory_fragment(archive.subdirectory)
    origin = ArchiveOrigin(url + fragment, (archive.path or url) + fragment, archive.size)
    hashes = frozenset(filter(None, [_digest(archive.hashes)]))
    return Pin(package.name, package.version, hashes, origin=origin)


def _index_pin(package: Package, folder: Path) -> Pin:
    files = [
        ListedFile(_url(file, folder), file.filename, _digest(file.hashes), file.size)
        for file in (*(package.wheels or ()), package.sdist)
        if file
    ]
    return Pin(
        name=package.name,
        version=package.version or _shared_version(files, package.name),
        hashes=digests_of(files),
        origin=IndexOrigin(package.index, tuple(files)),
    )


def _shared_version(files: list[ListedFile], name: str) -> Version | None:
    """The version of a package that states none. Files of 2.0 and of 2.0+cpu are all matched by 2.0."""
    first = version_of(files[0].filename, name)
    if first and any(version_of(file.filename, name) != first for file in files):
        return Version(first.public)
    return first


def _url(source: PackageArchive | PackageSdist | PackageVcs | PackageWheel, folder: Path) -> str:
    if source.path:
        return absolute(source.path, folder).as_uri()
    return source.url or ""


def _digest(hashes: Mapping[str, str]) -> str:
    """The first hash that pip would accept. Empty if there is none."""
    for algorithm in DIGEST_LENGTHS:
        if algorithm in hashes:
            return f"{algorithm}:{hashes[algorithm].lower()}"
    return ""


def _selections(lock: Lock) -> list[frozenset[str]]:
    """What a user can ask for, as groups and `[extras]`: the default, then enough others to install every package."""
    default: frozenset[str] = frozenset(map(canonicalize_name, lock.default_groups))
    by_marker = [frozenset(map(_label, _MEMBERSHIP.finditer(pin.stated_marker or ""))) for pin in lock.pins]
    selections = [default]

    def add(names: frozenset[str]) -> None:
        selections.append(names if _has_rivals(_chosen(lock, default | names)) else default | names)

    for name in sorted(frozenset().union(*by_marker) - default):
        add(frozenset([name]))
    for pin, names in zip(lock.pins, by_marker, strict=True):
        if names and not any(parse_condition(_settled(pin, selection), {}) for selection in selections):
            add(names)
    return list(dict.fromkeys(selections))


def _chosen(lock: Lock, names: frozenset[str]) -> Lock:
    return replace(lock, pins=tuple(replace(pin, marker=_settled(pin, names)) for pin in lock.pins))


def _has_rivals(lock: Lock) -> bool:
    """Whether two entries for one package apply together, as they do for groups that conflict."""
    taken: dict[str, Condition] = {}
    for pin in lock.pins:
        where = parse_condition(pin.marker, {})
        if where & taken.get(pin.name, NEVER):
            return True
        taken[pin.name] = where | taken.get(pin.name, NEVER)
    return False


def _label(test: re.Match[str]) -> str:
    name = canonicalize_name(test["name"])
    return f"[{name}]" if test["variable"] == "extras" else name


def _settled(pin: Pin, names: frozenset[str]) -> str | None:
    """The pin's marker when these groups and extras are asked for."""

    def answer(test: re.Match[str]) -> str:
        return _ALWAYS if (_label(test) in names) == (test["operator"] == "in") else NOWHERE

    return pin.stated_marker and _MEMBERSHIP.sub(answer, pin.stated_marker)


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
            return replace(package, vcs=_package_vcs(pin, pin.origin, folder))
        case FolderOrigin():
            return replace(package, directory=_directory(pin, pin.origin, folder))
        case ArchiveOrigin():
            archive = PackageArchive(subdirectory=pin.origin.subdirectory, **_file_fields(pin, files[0], folder))
            return replace(package, archive=archive)
        case _:
            return _with_files(package, pin, files, folder)


def _package_vcs(pin: Pin, origin: GitOrigin, folder: Path) -> PackageVcs:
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
