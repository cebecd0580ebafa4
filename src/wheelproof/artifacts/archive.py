"""Streaming through a wheel, to leave a snapshot for the checks. None of the wheel's code runs."""

import base64
import configparser
import csv
import hashlib
import itertools
import marshal
import posixpath
import re
import stat
import sys
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.artifacts.binaries import Binary, sniff
from wheelproof.artifacts.source import MAX_SOURCE_BYTES, ParsedModule, from_worker, read_sources
from wheelproof.formats.metadata import TOO_LARGE, ZIP_ERRORS, MetadataTooLarge, dist_info_folders, read_member
from wheelproof.formats.wheelfile import MAX_MEMBERS, MAX_UNPACKED_BYTES, malformed
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.pins import LocalPackage
from wheelproof.model.targets import LATE_PATCH, OLDEST_MINOR, Python
from wheelproof.system.excerpts import one_line
from wheelproof.system.process import Runner
from wheelproof.system.threads import parallel

_CHUNK = 2**20
_SOURCE_BYTES_PER_WORKER = 2**20
_MOST_WORKERS = 4
_WORKER = "import sys; sys.path.append(sys.argv[1]); from wheelproof.artifacts.source import work; work(sys.argv[2])"
_SCHEMES = ("purelib", "platlib", "scripts", "headers", "data")
_ENTRY_POINT = re.compile(r"([\w.-]+)\s*(?::\s*([\w.]+))?\s*(?:\[([\w\s,.-]*)\])?\s*")


class EntryPoint(NamedTuple):
    group: str
    name: str
    module: str  # empty if the value names no Python object, which some plugin groups allow
    attribute: str
    extras: frozenset[str]

    @property
    def is_script(self) -> bool:
        return self.group in ("console_scripts", "gui_scripts")

    def __str__(self) -> str:
        return f"the script {self.name}" if self.is_script else f"the {self.group} entry point {self.name}"


@dataclass
class Archive:
    wheel: LocalPackage
    path: Path
    info: str  # the .dist-info folder
    members: dict[str, int]  # each file, with its size
    record: dict[str, tuple[str, str]]  # hash and size, as RECORD has them
    tags: list[str]
    entry_points: list[EntryPoint]
    metadata_version: str
    oldest_minor: int | None  # that Requires-Python allows
    digests: dict[str, str] = field(default_factory=dict)  # in RECORD's form
    binaries: dict[str, Binary] = field(default_factory=dict)
    sources: dict[str, ParsedModule] = field(default_factory=dict)  # by path in site-packages
    extensions: set[str] = field(default_factory=set)  # plain .so files that have a module's init function

    @property
    def installed(self) -> list[str]:
        """The paths that end up in site-packages, less the .dist-info folder."""
        return [path for name in self.members if (path := site_path(name)) and not path.startswith(f"{self.info}/")]


def site_path(member: str) -> str | None:
    top, _, rest = member.partition("/")
    if not top.endswith(".data") or not rest:
        return member
    scheme, _, path = rest.partition("/")
    return path if scheme in ("purelib", "platlib") else None


def open_archive(wheel: LocalPackage, runner: Runner | None = None, jobs: int = 1, *, scan: bool = True) -> Archive:
    """Raises Defect for a wheel that must not be installed. Without `scan`, only its listing and metadata are read."""
    assert wheel.path
    try:
        with zipfile.ZipFile(wheel.path) as opened:
            archive = _outline(wheel, wheel.path, opened)
            for name in archive.members if scan else ():
                _scan(archive, opened, name)
        if scan:
            _read_all_sources(archive, runner, min(jobs, _MOST_WORKERS))
    except MetadataTooLarge:
        raise malformed(wheel.path, TOO_LARGE) from None
    except (OSError, csv.Error, *ZIP_ERRORS) as error:
        raise malformed(wheel.path, str(error)) from None
    return archive


def _outline(wheel: LocalPackage, path: Path, opened: zipfile.ZipFile) -> Archive:
    _refuse_unsafe(opened.infolist())
    members = {entry.filename: entry.file_size for entry in opened.infolist() if not entry.is_dir()}
    info = dist_info_folders(list(members))[0]
    if canonicalize_name(info.removesuffix(".dist-info").rpartition("-")[0]) != wheel.name:
        raise ValueError(f"its folder {info} is named for another project")
    if absent := [name for name in ("WHEEL", "RECORD") if f"{info}/{name}" not in members]:
        raise ValueError(f"it has no {info}/{absent[0]}")
    stated = read_member(opened, f"{info}/WHEEL").decode("utf-8", "replace")
    if not re.search(r"(?im)^Wheel-Version:\s*1\.", stated):
        raise ValueError("its WHEEL file does not say Wheel-Version: 1.x")
    with opened.open(f"{info}/RECORD") as stream:
        lines = (line.decode() for line in iter(lambda: stream.readline(2**16), b""))
        rows = itertools.islice(filter(None, csv.reader(lines)), 2 * MAX_MEMBERS)
        record = {row[0]: ((*row, "")[1], (*row, "", "")[2]) for row in rows}
    version = re.search(rb"(?im)^Metadata-Version:[ \t]*(\S*)", read_member(opened, f"{info}/METADATA"))
    has_entry_points = f"{info}/entry_points.txt" in members
    return Archive(
        wheel,
        path,
        info,
        members,
        record,
        re.findall(r"(?im)^Tag:\s*(\S+)", stated),
        _entry_points(wheel, read_member(opened, f"{info}/entry_points.txt")) if has_entry_points else [],
        version[1].decode("ascii", "replace") if version else "",
        _oldest_minor(wheel.requires_python),
    )


def _oldest_minor(requires_python: str | None) -> int | None:
    pythons = (Python(minor, patch) for minor in range(OLDEST_MINOR, 100) for patch in (0, LATE_PATCH))
    return next((python.minor for python in pythons if requires_python and python.satisfies(requires_python)), None)


def _refuse_unsafe(entries: list[zipfile.ZipInfo]) -> None:
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise ValueError("it unpacks to more than the limit of 64 GB")
    for entry in entries:
        name = entry.orig_filename
        parts = name.replace("\\", "/").split("/")
        if ".." in parts or not parts[0] or re.match(r"[A-Za-z]:", name) or "\0" in name:
            raise ValueError(f"the path {name} escapes the install folder")
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise ValueError(f"{name} is a symbolic link, which pip installs as a text file")
        is_data = parts[0].endswith(".data") and len(parts) > 1 and not entry.is_dir()
        if is_data and (len(parts) < 3 or parts[1] not in _SCHEMES):
            raise ValueError(f"{name} is in none of the .data folders {', '.join(_SCHEMES)}")
    names = (entry.filename for entry in entries if not entry.is_dir())
    destinations = Counter(posixpath.normpath(site_path(name) or name) for name in names)
    if repeated := [name for name, count in destinations.items() if count > 1]:
        raise ValueError(f"it has the duplicate member {repeated[0]}")


def _entry_points(wheel: LocalPackage, data: bytes) -> list[EntryPoint]:
    parser = configparser.RawConfigParser(delimiters="=", default_section="\0")
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    try:
        parser.read_string("\n".join(line.strip() for line in data.decode().splitlines()))
    except (configparser.Error, UnicodeDecodeError) as error:
        message = f"the entry_points.txt of {wheel.name} cannot be parsed: {one_line(str(error), 200)}"
        raise Defect(Rule.METADATA_INVALID.at(wheel, message)) from None
    found = []
    for group in parser.sections():
        for name, value in parser.items(group):
            module, attribute, extras = match.groups("") if (match := _ENTRY_POINT.fullmatch(value)) else ("", "", "")
            names = frozenset(map(canonicalize_name, extras.replace(",", " ").split()))
            found.append(EntryPoint(group, name, module, attribute, names))
            if found[-1].is_script and (".." in name.replace("\\", "/").split("/") or name.startswith("/")):
                raise ValueError(f"the script {name} escapes the install folder")
            if found[-1].is_script and not attribute:
                message = f"the script {name} = {one_line(value, 80)} names no function, so installers refuse the wheel"
                raise Defect(Rule.ENTRY_POINT_BROKEN.at(wheel, message, "write it as module:function"))
    return found


def _scan(archive: Archive, opened: zipfile.ZipFile, name: str) -> None:
    algorithm = archive.record.get(name, ("", ""))[0].partition("=")[0]
    algorithm = algorithm if algorithm in ("sha384", "sha512") else "sha256"
    digest, path = hashlib.new(algorithm), site_path(name) or ""
    plain = re.search(r"(?:^|/)(\w+)\.so$", path)
    with opened.open(name) as stream:
        head = chunk = stream.read(_CHUNK)
        overlap = b""
        while chunk:
            digest.update(chunk)
            if plain and f"PyInit_{plain[1]}\0".encode() in overlap + chunk:
                archive.extensions.add(path)
            overlap, chunk = chunk[-300:], stream.read(_CHUNK)
    archive.digests[name] = f"{algorithm}={base64.urlsafe_b64encode(digest.digest()).rstrip(b'=').decode()}"
    if (binary := sniff(head)) and not is_test_path(path or name):
        archive.binaries[name] = binary


def _read_all_sources(archive: Archive, runner: Runner | None, jobs: int) -> None:
    members = {
        path: name
        for name, size in sorted(archive.members.items(), key=lambda item: item[1])
        if (path := site_path(name) or "").endswith(".py") and size <= MAX_SOURCE_BYTES and not is_test_path(path)
    }
    count = min(jobs, 1 + sum(archive.members[name] for name in members.values()) // _SOURCE_BYTES_PER_WORKER)

    def share(number: int) -> dict[str, ParsedModule]:
        request = str(archive.path), dict(list(members.items())[number::count]), archive.oldest_minor
        if number and runner:
            exchange = runner.folder("parse") / "exchange"
            exchange.write_bytes(marshal.dumps(request))
            home = Path(__file__).parents[2]
            if runner.run([sys.executable, "-I", "-S", "-c", _WORKER, home, exchange], timeout=1800).status == 0:
                return from_worker(exchange.read_bytes())
        return read_sources(*request)

    for found in parallel(share, range(count), count):
        archive.sources |= found


def is_test_path(path: str) -> bool:
    """Tests, benchmarks and examples inside a package. They are neither imported nor held against the wheel."""
    *folders, file = path.split("/")
    is_test_file = bool(folders) and bool(re.match(r"(test_\w*|\w*_(test|benchmark)|tests|conftest|examples)\.", file))
    return is_test_file or any(
        re.fullmatch(r"_?(tests?|test_?data|examples?|benchmarks)", name) for name in folders[1:]
    )
