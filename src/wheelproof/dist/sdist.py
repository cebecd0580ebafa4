"""A source distribution, tar or zip. It is streamed under a wheel's limits, and none of it runs."""

import os
import posixpath
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from packaging.metadata import RawMetadata

from wheelproof.dist.paths import escapes
from wheelproof.formats.metadata import ZIP_ERRORS, parse_fields
from wheelproof.formats.wheelfile import MAX_MEMBERS, MAX_UNPACKED_BYTES
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.findings import Defect, Place
from wheelproof.system.files import shown
from wheelproof.system.secrets import one_line

_MAX_LINK_HOPS = 40
_CHUNK_BYTES = 2**20
_READ_ERRORS: tuple[type[Exception], ...] = (OSError, tarfile.TarError, *ZIP_ERRORS)
with suppress(ImportError):  # a Python can be built without it
    from lzma import LZMAError

    _READ_ERRORS += (LZMAError,)


class _ArchivedFile(NamedTuple):
    name: str
    size: int
    mode: int
    open: Callable[[], IO[bytes]] | None  # None for all but a regular file
    link: str | None = None  # what it leads to, from the archive's root
    modified: float | None = None  # builds compare these times to decide what to generate again


class _StoredFile(NamedTuple):
    position: int  # among the archive's members
    size: int


@dataclass(frozen=True)
class Sdist:
    """Its paths leave out the top folder. A link counts as a copy of the files that it leads to."""

    path: Path
    top: str
    _files: dict[str, _StoredFile]

    @property
    def paths(self) -> Collection[str]:
        return self._files.keys()

    @cached_property
    def metadata(self) -> tuple[RawMetadata, list[str]]:
        """The fields of PKG-INFO, and the names of those that do not parse. There are none if the file is absent."""
        return parse_fields(self.read("PKG-INFO")) if "PKG-INFO" in self._files else ({}, [])

    @property
    def fields(self) -> RawMetadata:
        return self.metadata[0]

    @property
    def requires_python(self) -> str | None:
        return self.fields.get("requires_python")

    def read(self, path: str) -> bytes:
        """One file. A tar is decompressed up to it, so use `unpack` to read many."""
        wanted = self._files[path].position
        with _opened(self.path) as members:
            for position, member in enumerate(members):
                if position == wanted and member.open:
                    with member.open() as stream:
                        return stream.read()
            raise ValueError("it changed while it was being read")

    def unpack(self, folder: Path) -> None:
        """Write `paths` into an empty or new folder, as regular files only, so that nothing can land outside it."""
        destinations: dict[int, list[Path]] = {}
        for path, file in self._files.items():
            destinations.setdefault(file.position, []).append(folder / path)
        if folder.is_dir() and any(folder.iterdir()):
            raise UsageError(f"cannot unpack {self.path.name}: {shown(folder)} is not empty")
        with _opened(self.path) as members:
            for position, member in enumerate(members):
                for destination in destinations.get(position, ()):
                    _write(member, destination)


def open_sdist(path: Path) -> Sdist:
    """Raises Defect for an sdist that must not be unpacked, and UsageError for a file that cannot be opened."""
    files: dict[str, _StoredFile] = {}
    links: dict[str, str] = {}
    with _opened(path) as members:
        for position, member in enumerate(members):
            name = posixpath.normpath(member.name)
            if member.link:
                links[name] = posixpath.normpath(member.link)
            elif member.open:
                _read_through(member.open)
                files[name] = _StoredFile(position, member.size)
        top = _top_folder([*files, *links])
        files |= _linked_files(files, links, top)
        return Sdist(path, top, _below_top(files))


def _read_through(open_member: Callable[[], IO[bytes]]) -> None:
    """Read a member to its end, which raises if it is damaged."""
    with open_member() as stream:
        while stream.read(_CHUNK_BYTES):
            pass


def _top_folder(names: list[str]) -> str:
    tops = {name.partition("/")[0] for name in names}
    if len(tops) != 1 or any("/" not in name for name in names):
        raise ValueError("its files are not in exactly one top folder")
    return tops.pop()


def _linked_files(files: dict[str, _StoredFile], links: dict[str, str], top: str) -> dict[str, _StoredFile]:
    """The files that links stand for. A link that leads to nothing stands for none."""
    copies = {}
    for name, target in links.items():
        for _ in range(_MAX_LINK_HOPS):
            target = links.get(target, target)
        if not f"{target}/".startswith(f"{top}/"):
            raise ValueError(f"the link {name} escapes the top folder")
        if target in files:
            copies[name] = files[target]
            continue
        for path, file in files.items():
            if path.startswith(f"{target}/"):
                copies[name + path.removeprefix(target)] = file
        _require_within_limits(len(files) + len(copies), size=0)
    return copies


def _below_top(files: dict[str, _StoredFile]) -> dict[str, _StoredFile]:
    _require_within_limits(len(files), sum(file.size for file in files.values()))
    below = {name.partition("/")[2]: file for name, file in files.items()}
    for path in below:
        if any(map(escapes, path.split("/"))):  # Windows starts afresh at a drive letter
            raise ValueError(f"the path {path} escapes the top folder")
        if any(str(parent) in below for parent in PurePosixPath(path).parents):
            raise ValueError(f"the folder of {path} is also a file")
    return below


def _write(member: _ArchivedFile, destination: Path) -> None:
    assert member.open
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with member.open() as stream, destination.open("wb") as output:
            shutil.copyfileobj(stream, output)
        if member.mode & stat.S_IXUSR:
            destination.chmod(0o755)
        if member.modified:
            with suppress(OverflowError, ValueError):
                os.utime(destination, (member.modified, member.modified))
    except OSError as error:
        raise Unavailable(f"cannot write {shown(destination)}: {error.strerror}") from None


@contextmanager
def _opened(path: Path) -> Iterator[Iterator[_ArchivedFile]]:
    """The archive's members. Damage that is found while they are used becomes a Defect."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise UsageError(f"cannot read {shown(path)}: {error.strerror}") from None
    try:
        with stream:
            # A tar that holds a zip can pass for one, so the name decides, as it does for installers.
            if path.suffix.lower() == ".zip":
                yield _checked(_zip_members(stream))
            else:
                yield _checked(_tar_members(stream))
    except _READ_ERRORS as error:
        message = f"{path.name} is not a sound sdist: {one_line(str(error))}"
        raise Defect(Rule.WHEEL_MALFORMED.at(Place(shown(path)), message)) from None


def _checked(members: Iterator[_ArchivedFile]) -> Iterator[_ArchivedFile]:
    size = 0
    for count, member in enumerate(members, start=1):
        size += member.size
        _require_within_limits(count, size)
        if escapes(member.name):
            raise ValueError(f"the path {member.name} escapes the top folder")
        yield member


def _require_within_limits(count: int, size: int) -> None:
    if count > MAX_MEMBERS:
        raise ValueError(f"it has more members than the limit of {MAX_MEMBERS:,}")
    if size > MAX_UNPACKED_BYTES:
        raise ValueError("it unpacks to more than the limit of 64 GB")


def _zip_members(stream: IO[bytes]) -> Iterator[_ArchivedFile]:
    with zipfile.ZipFile(stream) as archive:
        for entry in archive.infolist():
            member = _ArchivedFile(entry.filename, entry.file_size, mode=entry.external_attr >> 16, open=None)
            if not entry.filename.endswith("/"):
                member = member._replace(open=partial(archive.open, entry))
            yield member


def _tar_members(stream: IO[bytes]) -> Iterator[_ArchivedFile]:
    with tarfile.open(fileobj=stream) as archive:
        extract = cast(Callable[[tarfile.TarInfo], IO[bytes]], archive.extractfile)
        for entry in archive:
            member = _ArchivedFile(entry.name, entry.size, entry.mode, open=None, modified=entry.mtime)
            if entry.isfile():
                member = member._replace(open=partial(extract, entry))
            elif entry.issym():
                member = member._replace(link=posixpath.join(posixpath.dirname(entry.name), entry.linkname))
            elif entry.islnk():
                member = member._replace(link=entry.linkname)
            elif not entry.isdir():
                raise ValueError(f"{entry.name} is a device or a pipe")
            yield member
