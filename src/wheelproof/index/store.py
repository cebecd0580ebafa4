"""A listed file's bytes, hashes and metadata, fetched by the cheapest route and cached by hash."""

import gzip
import re
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import msgspec
from packaging.utils import canonicalize_name

from wheelproof.formats.metadata import ZIP_ERRORS, parse_version
from wheelproof.formats.wheelfile import MAX_UNPACKED_BYTES
from wheelproof.index.client import NOT_FOUND, Client
from wheelproof.index.pages import algorithms_of
from wheelproof.index.ranges import from_disk, from_ranges, from_sidecar, local_fingerprint, remote_fingerprint
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.releases import OTHER, IndexFile, IndexSource, Metadata
from wheelproof.system.files import file_digest, url_path
from wheelproof.system.secrets import one_line
from wheelproof.system.threads import parallel

_Address = tuple[IndexSource, str]  # one URL can answer differently by a source's login and trusted hosts
_DIGESTS = "digests-2"  # renamed when an entry changes, since older versions may share the cache


class Gone(Unavailable):
    """There is no file at a direct URL."""


class Store:
    def __init__(self, client: Client, scratch: Callable[[], Path]) -> None:
        self._client = client
        self._cache = client.cache
        self._once = client.once
        self._scratch = scratch
        self._fetched: dict[_Address, Path] = {}  # what this run has downloaded and checked

    def path(self, file: IndexFile, *, fresh: bool = False) -> Path:
        """The file on disk, checked against the hash that the index lists. `fresh` ignores the cache."""
        url = file.url
        if url.startswith("file:"):
            return self._once(("local", url), lambda: self._local(file))
        may_use_cache = self._client.offline or not fresh
        address = _address(file)
        if may_use_cache and address not in self._fetched and (cached := self._cached_path(file)):
            return cached
        return self._once(("download", address), lambda: self._fetched.get(address) or self._download(file))

    def hashed(self, file: IndexFile, algorithms: Collection[str] = ()) -> IndexFile:
        """The file with its sha256 and any other hash asked for. It is downloaded only if the index lists none."""
        for algorithm in dict.fromkeys(("sha256", *algorithms)):
            prefix = f"{algorithm}:"
            if any(digest.startswith(prefix) for digest in file.hashes):
                continue
            digits = self._known_digest(file, algorithm) or self._digest(file, algorithm)
            file = file._replace(hashes=file.hashes | {prefix + digits})
        return file

    def remembered(self, file: IndexFile) -> IndexFile:
        """The file with the sha256 that it had in an earlier run, if any. The index is not asked."""
        if file.sha256:
            return file
        digits, _ = self._recorded_digest(file, "sha256")
        if not digits:
            return file
        return file._replace(hashes=file.hashes | {f"sha256:{digits}"})

    def metadata(self, file: IndexFile, *, deep: bool = False) -> Metadata:
        """The file's metadata, by the cheapest route. With `deep`, always from a download."""
        read = self._fresh_metadata if deep else self._cheapest_metadata
        found = self._once((file.sha256 or file.url, file.source, deep), lambda: read(file))
        if file.is_wheel and not found.fault and not _describes(found, file):
            return replace(found, fault=f"its metadata says {one_line(found.name, 80)} {found.version}")
        return found

    def cached_metadata(self, file: IndexFile) -> Metadata | None:
        record = file.sha256 and self._cache.read("metadata", file.sha256)
        return msgspec.json.decode(record, type=Metadata) if record else None

    def _fresh_metadata(self, file: IndexFile) -> Metadata:
        return from_disk(file, self.path(file, fresh=True))

    def _cheapest_metadata(self, file: IndexFile) -> Metadata:
        if cached := self.cached_metadata(file):
            return cached
        found = self._remote_metadata(file) or from_disk(file, self.path(file))
        if file.sha256:
            self._cache.write("metadata", file.sha256, msgspec.json.encode(found))
        return found

    def _remote_metadata(self, file: IndexFile) -> Metadata | None:
        """A wheel's metadata without a download, if the source allows that."""
        if not file.is_wheel or self._client.offline:
            return None
        if _address(file) in self._fetched or file.url.startswith("file:"):
            return None
        keep = partial(self._keep, file)
        return self._sidecar(file) or from_ranges(self._client, file, self._scratch, keep)

    def _sidecar(self, file: IndexFile) -> Metadata | None:
        """The wheels of one release often have the same metadata, which its listed hash shows."""
        read = partial(from_sidecar, self._client, file)
        if not file.metadata_hash:
            return read()
        return self._once(("sidecar", file.source, file.metadata_hash), read)

    def _keep(self, file: IndexFile, body: IO[bytes]) -> None:
        """Keep a whole file that came in answer to a request for a part of it."""
        self._save(file, lambda stream: shutil.copyfileobj(body, stream))

    def _cached_path(self, file: IndexFile) -> Path | None:
        sha256 = file.sha256 or self._known_digest(file, "sha256")
        if not sha256:
            return None
        return self._once(("kept", file.url), lambda: self._cache.find_file(sha256, _safe_filename(file)))

    def _local(self, file: IndexFile) -> Path:
        if not file.source.is_local:
            raise Unavailable(f"{file.source.label}: it links to a file on this machine")
        path = url_path(file.url)
        try:
            checked_sha256(file, path)
        except OSError as error:
            message = f"{file.source.label}: cannot read {file.filename}: {error.strerror}"
            if isinstance(error, FileNotFoundError):
                raise _not_found(file, message) from None
            raise Unavailable(message) from None
        return path

    def _download(self, file: IndexFile) -> Path:
        def fill(stream: IO[bytes]) -> None:
            reply = self._client.get(file.url, file.source, stream, MAX_UNPACKED_BYTES, expected=NOT_FOUND)
            if reply.status != 200:
                raise _not_found(file, f"{file.source.label}: HTTP {reply.status} for {file.filename}")

        return self._save(file, fill)

    def _save(self, file: IndexFile, fill: Callable[[IO[bytes]], None]) -> Path:
        """Check the bytes that `fill` writes, and keep them in the cache."""
        folder = tempfile.mkdtemp(dir=self._scratch())
        path = Path(folder, _safe_filename(file))
        try:
            with path.open("wb") as stream:
                fill(stream)
        except OSError as error:
            raise Unavailable(f"cannot save {file.filename}: {error.strerror}") from None
        require_archive(file, path)
        kept = self._cache.keep_file(path, checked_sha256(file, path))
        self._fetched[_address(file)] = kept
        return kept

    def _known_digest(self, file: IndexFile, algorithm: str) -> str | None:
        """A digest from an earlier run. If no listed hash vouches for it, the file must still look the same."""
        digits, fingerprint = self._recorded_digest(file, algorithm)
        if not digits:
            return None
        if file.hashes or self._client.offline or self._has_fingerprint(file, fingerprint):
            return digits
        return None

    def _recorded_digest(self, file: IndexFile, algorithm: str) -> tuple[str, str]:
        """The digits that an earlier run computed, and the file's fingerprint then. Both are empty if none did."""
        if file.url.startswith("file:"):
            return "", ""
        record = self._cache.read(_DIGESTS, _digest_key(file, algorithm)) or b""
        digits, _, fingerprint = record.decode().partition(" ")
        return digits, fingerprint

    def _has_fingerprint(self, file: IndexFile, fingerprint: str) -> bool:
        is_direct = not file.base  # such a URL is often one whose content moves on
        if is_direct or _address(file) in self._fetched:
            return False
        ask = partial(remote_fingerprint, self._client, file, self._scratch(), partial(self._keep, file))
        return self._once(("fingerprint", _address(file)), ask) == fingerprint

    def _digest(self, file: IndexFile, algorithm: str) -> str:
        path = self.path(file)
        digits = self._once((path, algorithm), lambda: file_digest(path, algorithm))
        if not file.url.startswith("file:"):
            record = f"{digits} {local_fingerprint(path)}"
            self._cache.write(_DIGESTS, _digest_key(file, algorithm), record.encode())
        return digits


def _address(file: IndexFile) -> _Address:
    return file.source, file.url


def _digest_key(file: IndexFile, algorithm: str) -> str:
    return f"{algorithm} {file.source.url} {file.filename} {min(file.hashes, default='')}"


def _safe_filename(file: IndexFile) -> str:
    plain = re.sub(r"[^\w.+!-]", "_", file.filename)
    return plain[-200:].lstrip(".") or "download"


def _describes(metadata: Metadata, file: IndexFile) -> bool:
    return canonicalize_name(metadata.name) == file.name and parse_version(metadata.version) == file.version


def _not_found(file: IndexFile, message: str) -> Unavailable:
    """A missing file that a page lists is the index's failure. One at a direct URL is gone."""
    if file.base:
        return Unavailable(message)
    return Gone(message)


# sha256 is computed anyway. The blake and shake families are left out, since their names do not fix a length.
_ALGORITHMS = ("sha256", "sha512", "sha384", "sha3_512", "sha3_384", "sha3_256", "sha3_224", "sha224", "sha1", "md5")


def require_archive(file: IndexFile, path: Path) -> None:
    """Raise Unavailable if a download is an error page or was cut off, since that is no fault of the release."""
    label = file.source.label
    with path.open("rb") as stream:
        start = stream.read(512).lstrip()
    if not start or start.startswith((b"<", b"{")):
        raise Unavailable(f"{label}: it sent a login or error page in place of {file.filename}")
    is_short = file.size is not None and path.stat().st_size < file.size
    if is_short and _is_cut_off(path):
        raise Unavailable(f"{label}: the download of {file.filename} was cut off")
    if not file.hashes and _is_cut_off(path):
        raise Unavailable(f"{label}: what it sent for {file.filename} is not a whole archive")


def checked_sha256(file: IndexFile, path: Path) -> str:
    """The sha256 of the bytes at `path`. Raises Mismatch if they do not have the hash that the index lists."""
    sha256 = file_digest(path)
    listed = _listed_hash(file)
    if not listed:
        return sha256
    algorithm, _, expected = listed.partition(":")
    actual = sha256
    if algorithm != "sha256":
        actual = file_digest(path, algorithm)
    if actual != expected:
        raise Mismatch(f"{file.filename} was served with {algorithm} {actual}, but the index lists {expected}")
    return sha256


def _listed_hash(file: IndexFile) -> str | None:
    """The best of the file's hashes that can be checked."""
    for algorithm in _ALGORITHMS:
        for digest in sorted(file.hashes):
            if digest.startswith(f"{algorithm}:"):
                return digest
    return None


def _is_cut_off(path: Path) -> bool:
    if path.suffix in (".whl", ".zip"):
        return not zipfile.is_zipfile(path)
    if path.suffix in (".gz", ".tgz"):
        try:
            with gzip.open(path) as stream:
                stream.seek(MAX_UNPACKED_BYTES)
        except (OSError, *ZIP_ERRORS):
            return True
    return False


def hashed_as_needed(
    store: Store, files: Sequence[IndexFile], locked: frozenset[str], first: Collection[IndexFile], threads: int
) -> tuple[IndexFile, ...]:
    """The files, hashed until each locked hash is accounted for. Those in `first` are the ones to be installed."""
    algorithms = algorithms_of(locked) - {"sha256"}
    known = {file: file for file in files}

    def hash_all(batch: list[IndexFile]) -> None:
        hashed = parallel(lambda file: store.hashed(file, algorithms), batch, threads)
        known.update(zip(batch, hashed, strict=True))

    if locked:
        hash_all([file for file in files if file in first])
    waiting = []
    for file in files:
        if file in first:
            continue
        remembered = store.remembered(file)
        if remembered.hashes & locked and not algorithms:
            known[file] = remembered
        else:
            waiting.append(file)

    waiting.sort(key=lambda file: _unlikeliness(store, file))
    while waiting and (count := _fewest_files_for(locked, known.values())):
        hash_all(waiting[:count])
        del waiting[:count]
    return tuple(known.values())


def _unlikeliness(store: Store, file: IndexFile) -> tuple[bool, bool]:
    """Eggs are seldom locked, and a file whose hash is known would have been matched already."""
    return bool(store.remembered(file).sha256), file.kind == OTHER


def _fewest_files_for(locked: frozenset[str], files: Collection[IndexFile]) -> int:
    """How many more files it takes, at least, to account for the locked hashes."""
    unmatched = locked.difference(*(file.hashes for file in files))
    counts = Counter(digest.partition(":")[0] for digest in unmatched)
    return max(counts.values(), default=0)
