"""The samples and assets that a worker has fetched, in nameless files, within a bound."""

import threading
from collections.abc import Iterable

from luduan_workers.blobs import Blob, Spool
from luduan_workers.fleet.pipes import Reader, TransferError

MAX_BLOBS = 256  # each holds a descriptor


class Cache:
    def __init__(self, capacity: int) -> None:
        self.size = 0
        self._capacity = capacity
        self._blobs: dict[str, Blob] = {}  # the least recently used first
        self._lock = threading.Lock()

    def get(self, sha256: str) -> Blob | None:
        with self._lock:
            if blob := self._blobs.pop(sha256, None):
                self._blobs[sha256] = blob
            return blob

    def add(self, sha256: str, size: int, chunks: Iterable[bytes]) -> Blob:
        """Raises TransferError unless these are the bytes named. The newest blob always stays."""
        reader = Reader(chunks)
        blob = Spool().add(reader.take(size), size)
        reader.finish()
        if blob.sha256 != sha256:
            raise TransferError("the bytes do not have the stated hash")
        with self._lock:
            if self._blobs.setdefault(sha256, blob) is blob:
                self.size += size
            while len(self._blobs) > (MAX_BLOBS if self.size <= self._capacity else 1):
                self.size -= self._blobs.pop(next(iter(self._blobs))).size
        return blob

    def clear(self) -> None:
        with self._lock:
            self._blobs, self.size = {}, 0
