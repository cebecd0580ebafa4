"""Where the packages of a uv.lock come from, and their files."""

from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from wheelproof.formats.filenames import filename_in
from wheelproof.formats.locks.toml_fields import HEXADECIMAL, Table, digest_of
from wheelproof.model.origins import (
    ArchiveOrigin,
    FolderOrigin,
    GitOrigin,
    IndexOrigin,
    ListedFile,
    Origin,
    digests_of,
    subdirectory_fragment,
)
from wheelproof.system.files import absolute

_FOLDER_KINDS = ("editable", "directory", "virtual")
_KINDS = ("registry", "git", "url", "path", *_FOLDER_KINDS)


def origin_of(package: Table, folder: Path) -> Origin:
    """The package's source. Paths are relative to the lock's folder."""
    source = package.table("source")
    kind = next((kind for kind in _KINDS if kind in source), None)
    if not kind:
        raise ValueError(f"source has none of {', '.join(_KINDS)}")
    location = source.required(kind)
    if not location.isprintable():
        raise ValueError(f"{location!r} is not a URL or a path")
    if kind == "registry":
        return _registry(package, location, folder)
    if kind == "git":
        return _repository(location)
    if kind in _FOLDER_KINDS:
        return FolderOrigin(str(absolute(location, folder)), location, is_editable=kind == "editable")
    fragment = subdirectory_fragment(source.text("subdirectory"))
    if kind == "path":
        return ArchiveOrigin(absolute(location, folder).as_uri() + fragment, location + fragment)
    return ArchiveOrigin(_checked(location) + fragment, location + fragment)


def hashes_of(package: Table, origin: Origin) -> frozenset[str]:
    if isinstance(origin, IndexOrigin):
        return digests_of(origin.files)
    digests = map(digest_of, _files(package))
    return frozenset(filter(None, digests))


def _registry(package: Table, location: str, folder: Path) -> IndexOrigin:
    """An index, or a folder of files. The paths of a folder's files are relative to it."""
    if "://" in location:
        url = _checked(location)
    else:
        folder = folder / location
        url = absolute(folder).as_uri()
    return IndexOrigin(url, tuple(_listed(file, folder) for file in _files(package)))


def _files(package: Table) -> list[Table]:
    files = package.tables("wheels")
    if "sdist" in package:
        files.append(package.table("sdist"))
    return files


def _listed(file: Table, folder: Path) -> ListedFile:
    url = _listed_url(file, folder)
    return ListedFile(url, filename_in(url), digest_of(file), file.number("size"))


def _listed_url(file: Table, folder: Path) -> str:
    if "path" in file:
        return absolute(file.required("path"), folder).as_uri()
    return file.required("url")


def _repository(location: str) -> GitOrigin:
    """uv writes `URL?branch=NAME&subdirectory=FOLDER#COMMIT`."""
    address, _, commit = _checked(location).partition("#")
    if not HEXADECIMAL.fullmatch(commit):
        raise ValueError("its `git` source names no commit")
    address, _, query = address.partition("?")
    parameters = dict(parse_qsl(query))
    subdirectory, file = parameters.get("subdirectory"), parameters.get("path")
    written = f"git+{address}@{commit}{f'#path={file}' if file else subdirectory_fragment(subdirectory)}"
    return GitOrigin(f"git+{address}", written, revision=commit, subdirectory=subdirectory, file=file)


def _checked(url: str) -> str:
    if not urlsplit(url).scheme:
        raise ValueError("its `source` is not a URL")
    return url
