"""Content-addressed bytes, held by reference so that no process keeps a sample in memory."""

import hashlib
import os
import stat
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

CHUNK = 1 << 18
HEAD = 4


class UnavailableError(OSError):
    """The bytes behind a blob are gone, have changed, or have no room."""


class Spool:
    """A nameless temporary file of blobs, which lasts as long as any of them."""

    def __init__(self, capacity: int | None = None) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()
        self._descriptor: int | None = None
        self._end = 0

    def add(self, chunks: Iterable[bytes], size: int) -> "Blob":
        with self._lock:
            if self._capacity is not None and self._end + size > self._capacity:
                raise UnavailableError("the input expands past its limit; raise --max-expanded")
            if self._descriptor is None:
                with tempfile.TemporaryFile(prefix="luduan-") as file:
                    self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor)
            start = offset = self._end
            self._end += size
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk)
            rest = memoryview(chunk)
            while rest:
                written = os.pwrite(self._descriptor, rest, offset)
                offset, rest = offset + written, rest[written:]
        return Blob(digest.hexdigest(), size, self, start)

    def add_bytes(self, content: bytes) -> "Blob":
        return self.add([content], len(content))

    @contextmanager
    def open(self) -> Iterator[int]:
        assert self._descriptor is not None, "only a blob opens its spool"
        yield self._descriptor


@dataclass(frozen=True, slots=True)
class InputFile:
    """A file on disk as it stood when it was hashed."""

    path: str
    signature: tuple[int, ...]

    @contextmanager
    def open(self) -> Iterator[int]:
        """Lend a descriptor, and fail afterwards unless it gave the bytes that were hashed."""
        try:
            descriptor = _open(self.path)
        except OSError as error:
            raise UnavailableError(f"the file went away in mid-run: {error.strerror}") from None
        try:
            yield descriptor
            if _signature(os.fstat(descriptor)) != self.signature:
                raise UnavailableError("the file changed while it was being read")
        finally:
            os.close(descriptor)


@dataclass(frozen=True, slots=True)
class Blob:
    sha256: str
    size: int
    source: Spool | InputFile
    offset: int = 0
    head: bytes = b""  # the first few bytes, of a file

    @classmethod
    def of_file(cls, path: str) -> "Blob":
        descriptor = _open(path)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise UnavailableError("not a regular file")
            digest, head = hashlib.sha256(), b""
            for chunk in _read(descriptor, 0, status.st_size):
                digest.update(chunk)
                head = head or chunk[:HEAD]
            if os.pread(descriptor, 1, status.st_size):
                raise UnavailableError("the file is longer than its stated size, or still growing")
        finally:
            os.close(descriptor)
        return cls(digest.hexdigest(), status.st_size, InputFile(path, _signature(status)), 0, head)

    def chunks(self) -> Iterator[bytes]:
        with self.source.open() as descriptor:
            yield from _read(descriptor, self.offset, self.size)

    def read(self) -> bytes:
        return b"".join(self.chunks())


def _open(path: str) -> int:
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)  # a FIFO must not block


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _read(descriptor: int, offset: int, size: int) -> Iterator[bytes]:
    end = offset + size
    while offset < end:
        chunk = os.pread(descriptor, min(CHUNK, end - offset), offset)
        if not chunk:
            raise UnavailableError("the file shrank while it was being read")
        offset += len(chunk)
        yield chunk
