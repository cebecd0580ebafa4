"""A remote file that zipfile can read a piece at a time."""

import io
from collections.abc import Callable
from typing import NamedTuple

_SMALLEST_PIECE = 2**16


class _Piece(NamedTuple):
    start: int
    data: bytes


class RangeFile(io.RawIOBase):
    """A seekable file of which only `tail`, its end, is at hand. `fetch(start, stop)` returns any other bytes."""

    def __init__(self, size: int, tail: bytes, fetch: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._fetch = fetch
        self._position = 0
        self._pieces = [_Piece(size - len(tail), tail)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset
        if whence == io.SEEK_CUR:
            position += self._position
        elif whence == io.SEEK_END:
            position += self._size
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        stop = self._size
        if size >= 0:
            stop = min(stop, self._position + size)
        parts = []
        while self._position < stop:
            piece = self._piece_at(self._position, stop)
            part = piece.data[self._position - piece.start : stop - piece.start]
            parts.append(part)
            self._position += len(part)
        return b"".join(parts)

    def _piece_at(self, position: int, stop: int) -> _Piece:
        for piece in self._pieces:
            if piece.start <= position < piece.start + len(piece.data):
                return piece
        later_starts = [piece.start for piece in self._pieces if piece.start > position]
        gap_end = min(later_starts, default=self._size)
        start = position
        if len(self._pieces) == 1 and stop > gap_end:
            # .dist-info is usually written last, so reading a little before the directory often saves a request.
            start = max(0, position - _SMALLEST_PIECE)
        wanted_end = max(stop, position + _SMALLEST_PIECE)
        piece = _Piece(start, self._fetch(start, min(gap_end, wanted_end)))
        self._pieces.append(piece)
        return piece
