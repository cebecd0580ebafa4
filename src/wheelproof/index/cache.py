"""The cache on disk. It is disposable, so trouble with it is never an error.

Entries are renamed into place and carry a checksum: concurrent runs and kills need no lock, and a damaged entry reads
as absent.
"""

import contextlib
import hashlib
import os
import shutil
import time
import zlib
from pathlib import Path

from wheelproof.model.errors import UsageError
from wheelproof.system.files import file_digest

_LAYOUT = "wheelproof-1"  # all is below this, so `clear` is safe whatever folder the user names
_ABANDONED_AFTER = 24 * 3600
_CHECKSUM_BYTES = 4


class Cache:
    def __init__(self, folder: Path | None) -> None:
        if folder is None:
            import platformdirs

            folder = platformdirs.user_cache_path("wheelproof", appauthor=False)
        self.root = folder.absolute() / _LAYOUT

    def read(self, kind: str, key: str) -> bytes | None:
        try:
            with self._path(kind, key).open("rb", buffering=0) as stream:
                checksum = stream.read(_CHECKSUM_BYTES)
                data = stream.read()
        except OSError:
            return None
        if checksum != _checksum(key, data):
            return None
        return data

    def write(self, kind: str, key: str, data: bytes) -> None:
        partial = self._partial()
        with contextlib.suppress(OSError):
            try:
                partial.parent.mkdir(parents=True, exist_ok=True)
                with partial.open("wb") as stream:
                    stream.write(_checksum(key, data))
                    stream.write(data)
                self._place(partial, self._path(kind, key))
            except BaseException:
                partial.unlink(missing_ok=True)
                raise

    def update(self, kind: str, key: str, data: bytes) -> None:
        """Write an entry that has probably not changed. Reading it costs a fraction of replacing it."""
        if self.read(kind, key) != data:
            self.write(kind, key, data)

    def forget(self, kind: str, key: str) -> None:
        with contextlib.suppress(OSError):
            self._path(kind, key).unlink()

    def find_file(self, sha256: str, filename: str) -> Path | None:
        """The kept download, if it is there and undamaged."""
        path = self.root / "files" / sha256 / filename
        with contextlib.suppress(OSError):
            if file_digest(path) == sha256:
                return path
        return None

    def keep_file(self, download: Path, sha256: str) -> Path:
        """Move a download in. Returns where it now is, which is where it was if the cache cannot take it."""
        path = self.root / "files" / sha256 / download.name
        partial = self._partial()
        try:
            partial.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(download, partial)
            except OSError:
                shutil.copyfile(download, partial)
            self._place(partial, path)
            download.unlink()
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
            return download
        return path

    def sweep(self) -> None:
        """Remove what killed runs left half written."""
        with contextlib.suppress(OSError):
            for path in (self.root / "partial").iterdir():
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    path.unlink()

    def usage(self) -> tuple[int, int]:
        """How many files, and how many bytes."""
        sizes = []
        for path in self.root.rglob("*"):
            with contextlib.suppress(OSError):
                if path.is_file():
                    sizes.append(path.stat().st_size)
        return len(sizes), sum(sizes)

    def clear(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        if self.root.exists():
            raise UsageError(f"cannot remove all of {self.root}: it is in use, or is not yours")

    def _path(self, kind: str, key: str) -> Path:
        return self.root / kind / hashlib.sha256(key.encode("utf-8", "replace")).hexdigest()

    def _partial(self) -> Path:
        return self.root / "partial" / os.urandom(12).hex()

    @staticmethod
    def _place(partial: Path, path: Path) -> None:
        try:
            partial.replace(path)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(path)


def _checksum(key: str, data: bytes) -> bytes:
    of_key = zlib.crc32(key.encode("utf-8", "replace"))
    return zlib.crc32(data, of_key).to_bytes(_CHECKSUM_BYTES)
