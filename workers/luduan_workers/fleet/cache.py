"""The samples and assets that a worker has fetched, in nameless files, within a bound."""

import threading
import time
from collections.abc import Iterable

from luduan_workers.blobs import Blob, Spool
from luduan_workers.fleet.pipes import Reader, TransferError

MAX_BLOBS = 256  # each holds a descriptor
IN_USE = 1.0  # seconds after an action in which its sample stays for the next, whatever its size


class Cache:
    def __init__(self, capacity: int, in_use: float = IN_USE) -> None:
        self.size = 0
        self._capacity, self._in_use = capacity, in_use
        self._blobs: dict[str, tuple[Blob, float]] = {}  # the least recently used first
        self._lock = threading.Lock()

    def get(self, sha256: str) -> Blob | None:
        held = self._blobs.get(sha256)
        return held[0] if held else None

    def add(self, sha256: str, size: int, chunks: Iterable[bytes]) -> Blob:
        """Raises TransferError unless these are the bytes named."""
        reader = Reader(chunks)
        blob = Spool().add(reader.take(size), size)
        reader.finish()
        if blob.sha256 != sha256:
            raise TransferError("the bytes do not have the stated hash")
        self.used(blob)
        self.trim()
        return blob

    def used(self, blob: Blob) -> None:
        with self._lock:
            if not self._blobs.pop(blob.sha256, None):
                self.size += blob.size
            self._blobs[blob.sha256] = blob, time.monotonic()

    def trim(self) -> None:
        with self._lock:
            while self.size > self._capacity or len(self._blobs) > MAX_BLOBS:
                blob, used = next(iter(self._blobs.values()))
                if len(self._blobs) <= MAX_BLOBS and time.monotonic() - used < self._in_use:
                    break
                del self._blobs[blob.sha256]
                self.size -= blob.size

    def clear(self) -> None:
        with self._lock:
            self._blobs, self.size = {}, 0
