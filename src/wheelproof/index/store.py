"""A listed file's bytes, hashes and metadata, fetched by the cheapest route and cached by hash."""

import hashlib
import io
import json
import re
import tempfile
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, cast

from packaging.utils import canonicalize_name

from wheelproof.formats.filenames import parse_version
from wheelproof.formats.metadata import (
    MAX_METADATA_BYTES,
    TOO_LARGE,
    ZIP_ERRORS,
    MetadataTooLarge,
    parse_metadata,
    sdist_metadata,
    wheel_metadata_text,
)
from wheelproof.formats.wheelfile import MAX_UNPACKED_BYTES
from wheelproof.index.client import Client
from wheelproof.index.ranges import RangeFile
from wheelproof.model.errors import Unavailable, WheelproofError
from wheelproof.model.releases import IndexFile, Metadata
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import file_digest, url_path

_TAIL_BYTES = 2**17


class Mismatch(WheelproofError):
    """The bytes that were served are not the ones that the index lists."""


class Gone(Unavailable):
    """There is no file at a direct URL."""


class _NoRanges(Exception):
    pass


class Store:
    def __init__(self, client: Client, scratch: Callable[[], Path]) -> None:
        self._client, self._cache, self._once, self._scratch = client, client.cache, client.once, scratch
        self._fetched: dict[str, Path] = {}  # by URL: what this run has downloaded and checked

    def path(self, file: IndexFile, *, fresh: bool = False) -> Path:
        """The file on disk, checked against the hash that the index lists. `fresh` passes the cache over."""
        url = file.url
        if url.startswith("file:"):
            return self._once(("local", url), lambda: self._local(file))
        if url not in self._fetched and (self._client.offline or not fresh):
            sha256 = file.sha256 or self._known_digest(file, "sha256")
            if sha256 and (kept := self._once(("kept", url), lambda: self._cache.find_file(sha256, _safe(file)))):
                return kept
        return self._once(("download", url), lambda: self._fetched.get(url) or self._download(file))

    def hashed(self, file: IndexFile, algorithms: Collection[str] = ()) -> IndexFile:
        """The file with its sha256 and any other hash asked for. It is downloaded only if the index lists none."""
        for algorithm in dict.fromkeys(("sha256", *algorithms)):
            if not any(digest.startswith(f"{algorithm}:") for digest in file.hashes):
                digits = self._known_digest(file, algorithm) or self._digest(file, algorithm)
                file = file._replace(hashes=file.hashes | {f"{algorithm}:{digits}"})
        return file

    def metadata(self, file: IndexFile, *, deep: bool = False) -> Metadata:
        """From the PEP 658 file, else by ranges, else from a download. With `deep`, always from a download."""
        key = file.sha256 or file.url
        found = self._once((key, deep), lambda: self._from_bytes(file, fresh=True) if deep else self._metadata(file))
        stated = canonicalize_name(found.name), parse_version(found.version)
        if file.is_wheel and not found.fault and stated != (file.name, file.version):
            return replace(found, fault=f"its metadata says {one_line(found.name, 80)} {found.version}")
        return found

    def cached_metadata(self, file: IndexFile) -> Metadata | None:
        if not (file.sha256 and (kept := self._cache.read("metadata", file.sha256))):
            return None
        fields = json.loads(kept)
        return Metadata(**{**fields, "requires": tuple(fields["requires"]), "extras": tuple(fields["extras"])})

    def _metadata(self, file: IndexFile) -> Metadata:
        if kept := self.cached_metadata(file):
            return kept
        found = None
        if (
            file.is_wheel
            and file.url not in self._fetched
            and not (file.url.startswith("file:") or self._client.offline)
        ):
            found = self._from_sidecar(file) or self._from_ranges(file)
        found = found or self._from_bytes(file)
        if file.sha256:
            self._cache.write("metadata", file.sha256, json.dumps(asdict(found)).encode())
        return found

    def _from_sidecar(self, file: IndexFile) -> Metadata | None:
        if file.metadata_hash is None:
            return None
        body, (address, mark, query) = io.BytesIO(), file.url.partition("#")[0].partition("?")
        url, headers = f"{address}.metadata{mark}{query}", {"Accept-Encoding": "gzip"}
        if self._client.get(url, file.source, body, MAX_METADATA_BYTES, headers, (403, 404, 410)).status != 200:
            return None
        if file.metadata_hash and hashlib.sha256(body.getvalue()).hexdigest() != file.metadata_hash.lower():
            return None
        found = replace(parse_metadata(body.getvalue()), is_dynamic=False)
        return found if found.name else None

    def _from_ranges(self, file: IndexFile) -> Metadata | None:
        def fetch(start: int, stop: int) -> bytes:
            body, span = io.BytesIO(), f"{start}-{stop - 1}"
            reply = self._client.get(file.url, file.source, body, 2**28, {"Range": f"bytes={span}"}, (416,))
            if body.tell() != stop - start or span not in reply.headers.get("Content-Range", ""):
                raise _NoRanges
            return body.getvalue()

        if file.size is not None and file.size <= _TAIL_BYTES:
            return None  # a download costs the same one request, and can be checked and kept
        span = f"{file.size - _TAIL_BYTES}-{file.size - 1}" if file.size else f"-{_TAIL_BYTES}"
        with tempfile.SpooledTemporaryFile(_TAIL_BYTES + 1, dir=str(self._scratch())) as body:
            headers, refusals = {"Range": f"bytes={span}"}, (400, 405, 416, 501)
            reply = self._client.get(file.url, file.source, body, MAX_UNPACKED_BYTES, headers, refusals)
            covered = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", reply.headers.get("Content-Range", ""))
            is_tail = covered and reply.status == 206 and int(covered[1]) + body.tell() == int(covered[3])
            body.seek(0)
            if reply.status == 200 or (covered and is_tail and covered[1] == "0"):  # the whole file came
                self._adopt(file, lambda stream: stream.writelines(iter(lambda: body.read(2**20), b"")))
                return None
            if not (covered and is_tail):
                return None
            remote = RangeFile(int(covered[3]), body.read(), fetch)
        try:
            return _wheel_metadata(cast(IO[bytes], remote))
        except (_NoRanges, OSError, *ZIP_ERRORS):
            return None  # only a checked download can tell a broken wheel from a broken server

    def _from_bytes(self, file: IndexFile, *, fresh: bool = False) -> Metadata:
        path = self.path(file, fresh=fresh)
        try:
            return _wheel_metadata(path) if file.is_wheel else sdist_metadata(path)
        except MetadataTooLarge:
            return Metadata(fault=TOO_LARGE)
        except (OSError, *ZIP_ERRORS) as error:
            return Metadata(fault=f"it is not a sound wheel ({one_line(str(error), 120)})")

    def _local(self, file: IndexFile) -> Path:
        if not file.source.is_local:
            raise Unavailable(f"{file.source.label}: it links to a file on this machine")
        path = url_path(file.url)
        try:
            _check(file, path)
        except OSError as error:
            failure = Gone if isinstance(error, FileNotFoundError) and not file.base else Unavailable
            raise failure(f"{file.source.label}: cannot read {file.filename}: {error.strerror}") from None
        return path

    def _download(self, file: IndexFile) -> Path:
        def fill(stream: IO[bytes]) -> None:
            status = self._client.get(file.url, file.source, stream, MAX_UNPACKED_BYTES, expected=(404, 410)).status
            if status != 200:
                raise (Unavailable if file.base else Gone)(f"{file.source.label}: HTTP {status} for {file.filename}")

        return self._adopt(file, fill)

    def _adopt(self, file: IndexFile, fill: Callable[[IO[bytes]], None]) -> Path:
        path = Path(tempfile.mkdtemp(dir=self._scratch()), _safe(file))
        try:
            with path.open("wb") as stream:
                fill(stream)
        except OSError as error:
            raise Unavailable(f"cannot save {file.filename}: {error.strerror}") from None
        with path.open("rb") as stream:
            start = stream.read(512).lstrip()
        if start[:1] in (b"", b"<", b"{"):
            raise Unavailable(f"{file.source.label}: it sent a login or error page in place of {file.filename}")
        if file.size is not None and path.stat().st_size < file.size and _is_cut_off(path):
            raise Unavailable(f"{file.source.label}: the download of {file.filename} was cut off")
        if not file.hashes and _is_cut_off(path):
            raise Unavailable(f"{file.source.label}: what it sent for {file.filename} is not a whole archive")
        self._fetched[file.url] = self._cache.keep_file(path, _check(file, path))
        return self._fetched[file.url]

    def _known_digest(self, file: IndexFile, algorithm: str) -> str | None:
        """What a listed hash vouches for holds for good. What only a URL vouches for is trusted only offline."""
        if file.url.startswith("file:") or not (file.hashes or self._client.offline):
            return None
        kept = self._cache.read("digests", _digest_key(file, algorithm))
        return kept.decode() if kept else None

    def _digest(self, file: IndexFile, algorithm: str) -> str:
        digits = self._once((file.url, algorithm), lambda: file_digest(self.path(file), algorithm))
        if not file.url.startswith("file:"):
            self._cache.write("digests", _digest_key(file, algorithm), digits.encode())
        return digits


def _digest_key(file: IndexFile, algorithm: str) -> str:
    return f"{algorithm} {file.source.url} {file.filename} {min(file.hashes, default='')}"


def _safe(file: IndexFile) -> str:
    return re.sub(r"[^\w.+!-]", "_", file.filename)[-200:].lstrip(".") or "download"


def _wheel_metadata(wheel: IO[bytes] | Path) -> Metadata:
    try:
        return replace(parse_metadata(wheel_metadata_text(wheel)), is_dynamic=False)
    except MetadataTooLarge:
        return Metadata(fault=TOO_LARGE)


def _check(file: IndexFile, path: Path) -> str:
    """Returns the sha256."""
    sha256 = file_digest(path)
    listed = f"sha256:{file.sha256}" if file.sha256 else max(file.hashes, default="")
    algorithm, _, expected = listed.partition(":")
    if algorithm in hashlib.algorithms_guaranteed and not algorithm.startswith(("blake", "shake")):
        actual = sha256 if algorithm == "sha256" else file_digest(path, algorithm)
        if actual != expected:
            raise Mismatch(f"{file.filename} was served with {algorithm} {actual}, but the index lists {expected}")
    return sha256


def _is_cut_off(path: Path) -> bool:
    import gzip
    import zipfile

    if path.suffix in (".whl", ".zip"):
        return not zipfile.is_zipfile(path)
    if path.suffix in (".gz", ".tgz"):
        try:
            with gzip.open(path) as stream:
                stream.seek(MAX_UNPACKED_BYTES)
        except (OSError, *ZIP_ERRORS):
            return True
    return False
