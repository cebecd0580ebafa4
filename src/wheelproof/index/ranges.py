"""A remote file that zipfile can read a piece at a time."""

import io
from collections.abc import Callable

_SMALLEST_PIECE = 2**16


class RangeFile(io.RawIOBase):
    """`fetch(start, stop)` returns those bytes. `tail` is the end of the file, which is already at hand."""

    def __init__(self, size: int, tail: bytes, fetch: Callable[[int, int], bytes]) -> None:
        self._size, self._fetch, self._position = size, fetch, 0
        self._pieces = [(size - len(tail), tail)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        stop = self._size if size < 0 else min(self._size, self._position + size)
        parts = []
        while self._position < stop:
            start, data = self._piece_at(self._position, stop)
            parts.append(data[self._position - start : stop - start])
            self._position += len(parts[-1])
        return b"".join(parts)

    def _piece_at(self, position: int, stop: int) -> tuple[int, bytes]:
        for start, data in self._pieces:
            if start <= position < start + len(data):
                return start, data
        following = min((start for start, _ in self._pieces if start > position), default=self._size)
        # .dist-info is usually written last, so reading a little before the directory often saves a request.
        start = max(0, position - _SMALLEST_PIECE) if len(self._pieces) == 1 and stop > following else position
        piece = start, self._fetch(start, min(following, max(stop, position + _SMALLEST_PIECE)))
        self._pieces.append(piece)
        return piece
