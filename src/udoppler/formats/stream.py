"""Bytes from a file, a pipe, or a file that is still being written."""

import io
import os
import stat
import time
from pathlib import Path

from udoppler.formats.recording import shrank

READ_BYTES = 1 << 22
POLL_S = 0.05
GROWING_WITHIN_S = 2.0
HEADER_BYTES = 256  # recorders rewrite the sizes here as they go
WITNESS_BYTES = 256


class Restarted(Exception):
    """The followed file was rotated, truncated or rewritten. Its source now gives the new one from the start."""


class Source:
    """With `waits`, a file that has grown lately is not at its end yet. With `follow`, no file ever is."""

    def __init__(self, path: Path | None, waits: bool = False, follow: bool = False) -> None:
        """`path` is None for standard input."""
        self.path, self.waits = path, waits
        self._open()
        self.follow = follow and self.is_file

    def _open(self) -> None:
        self.file = io.FileIO(self.path or 0, closefd=self.path is not None)
        status = os.fstat(self.file.fileno())
        self.is_file, self.first_size = stat.S_ISREG(status.st_mode), status.st_size
        self.returned = self.witness = b""  # bytes that were put back, and the last ones that were read

    def __del__(self) -> None:
        if hasattr(self, "file"):
            self.file.close()

    def some(self, most: int = READ_BYTES) -> bytes:
        """As soon as there are any, and none at the end."""
        if self.returned:
            data, self.returned = self.returned[:most], self.returned[most:]
            return data
        while True:
            if self.follow and self._was_rewritten():
                self._restart()
            if data := self.file.read(most):
                self.witness = (self.witness + data[-WITNESS_BYTES:])[-WITNESS_BYTES:]
                return data
            if self.follow and self._was_rotated():
                self._restart()
            if not self.follow and self._is_over():
                return b""
            time.sleep(POLL_S)

    def take(self, count: int) -> bytes:
        """Fewer than `count` only at the end."""
        pieces = []
        while count and (data := self.some(count)):
            pieces.append(data)
            count -= len(data)
        return b"".join(pieces)

    def put_back(self, data: bytes) -> None:
        self.returned = data + self.returned

    def peek(self, count: int) -> bytes:
        self.put_back(data := self.take(count))
        return data

    def _is_over(self) -> bool:
        if not self.is_file:
            return True
        status = os.fstat(self.file.fileno())
        if status.st_size < max(self.first_size, self.file.tell()):
            raise shrank()
        return not self.waits or abs(time.time() - status.st_mtime) >= GROWING_WITHIN_S

    def _was_rewritten(self) -> bool:
        """Whether what was read last is no longer where it was."""
        position = self.file.tell()
        count = min(len(self.witness), max(position - HEADER_BYTES, 0))
        self.file.seek(position - count)
        is_changed = self.file.read(count) != self.witness[len(self.witness) - count :]
        self.file.seek(position)
        return is_changed or os.fstat(self.file.fileno()).st_size < position

    def _was_rotated(self) -> bool:
        try:
            return self.path is not None and not os.path.samestat(self.path.stat(), os.fstat(self.file.fileno()))
        except FileNotFoundError:  # its successor is not there yet
            return False

    def _restart(self) -> None:
        if self._was_rotated():
            self.file.close()
            self._open()
        self.file.seek(0)
        self.returned = self.witness = b""
        raise Restarted
