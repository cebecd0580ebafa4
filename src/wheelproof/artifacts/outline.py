"""A wheel's listing and .dist-info files, and whether they are safe to install. Each fault is a ValueError."""

import csv
import itertools
import posixpath
import re
import stat
import zipfile
from collections import Counter
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.artifacts.paths import escapes, site_path
from wheelproof.formats.metadata import dist_info_folders, read_member
from wheelproof.formats.wheelfile import MAX_MEMBERS, MAX_UNPACKED_BYTES

KNOWN_METADATA_VERSION = re.compile(r"1\.[012]|2\.\d+")
_SCHEMES = ("purelib", "platlib", "scripts", "headers", "data")
_MAX_RECORD_LINE = 2**16
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_KNOWN_WHEEL_VERSION = re.compile(r"(?im)^Wheel-Version:\s*1\.")
_TAG = re.compile(r"(?im)^Tag:\s*(\S+)")


class RecordEntry(NamedTuple):
    digest: str = ""
    size: str = ""


def refuse_unsafe(entries: list[zipfile.ZipInfo]) -> None:
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise ValueError("it unpacks to more than the limit of 64 GB")
    for entry in entries:
        _refuse_unsafe_entry(entry)
    files = (entry.filename for entry in entries if not entry.is_dir())
    destinations = Counter(posixpath.normpath(site_path(name) or name) for name in files)
    for name, count in destinations.items():
        if count > 1:
            raise ValueError(f"it has the duplicate member {name}")


def _refuse_unsafe_entry(entry: zipfile.ZipInfo) -> None:
    name = entry.orig_filename
    if escapes(name):
        raise ValueError(f"the path {name} escapes the install folder")
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise ValueError(f"{name} is a symbolic link, which pip installs as a text file")
    top, *below = name.replace("\\", "/").split("/")
    is_data = top.endswith(".data") and below and not entry.is_dir()
    if is_data and (len(below) < 2 or below[0] not in _SCHEMES):
        raise ValueError(f"{name} is in none of the .data folders {', '.join(_SCHEMES)}")


def find_dist_info(project: str, members: list[str]) -> str:
    info = dist_info_folders(members)[0]
    named = info.removesuffix(".dist-info").rpartition("-")[0]
    if canonicalize_name(named) != project:
        raise ValueError(f"its folder {info} is named for another project")
    for name in ("WHEEL", "RECORD"):
        if f"{info}/{name}" not in members:
            raise ValueError(f"it has no {info}/{name}")
    return info


def read_tags(opened: zipfile.ZipFile, info: str) -> list[str]:
    """The Tag lines of the WHEEL file, which must be of a version that installers know."""
    text = read_member(opened, f"{info}/WHEEL").decode("utf-8", "replace")
    if not _KNOWN_WHEEL_VERSION.search(text):
        raise ValueError("its WHEEL file does not say Wheel-Version: 1.x")
    return _TAG.findall(text)


def read_record(opened: zipfile.ZipFile, info: str) -> dict[str, RecordEntry]:
    with opened.open(f"{info}/RECORD") as stream:
        lines = iter(lambda: stream.readline(_MAX_RECORD_LINE), b"")
        rows = filter(None, csv.reader(map(bytes.decode, lines)))
        record = {}
        for path, *fields in itertools.islice(rows, 2 * MAX_MEMBERS):
            record[path] = RecordEntry(*fields[:2])
    return record


def read_headers(opened: zipfile.ZipFile, info: str) -> str:
    """METADATA, less the description that follows its fields."""
    metadata = read_member(opened, f"{info}/METADATA")
    return _BLANK_LINE.split(metadata, maxsplit=1)[0].decode("utf-8", "replace")


def field_values(text: str, name: str) -> list[str]:
    """Each value of a one-line field of METADATA."""
    return [value.strip() for value in re.findall(rf"(?im)^{name}:(.*)", text)]
