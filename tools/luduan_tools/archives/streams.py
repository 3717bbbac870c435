"""Bounded decompression of one stream."""

import io
import zlib
from enum import StrEnum
from typing import Literal, NamedTuple, Protocol

_FEED = 1 << 14  # a decompressor drops the output of the call that fails, so each is given little
_STEP = 1 << 20
_WINDOW_BITS = {"gzip": 31, "zlib": 15, "deflate": -15}


class Fault(StrEnum):
    TOO_LARGE = "too large"
    CUT = "cut short"
    DAMAGED = "damaged"


class Expanded(NamedTuple):
    """What a stream gave. With a fault, `content` is the part that came before it."""

    content: bytes
    used: int  # bytes of input; exact only when there is no fault
    fault: Fault | None = None


class Decompressor(Protocol):
    """What zlib, bz2, lzma and zstd have in common."""

    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes: ...


def inflate(
    data: bytes | memoryview, limit: int, wrapper: Literal["gzip", "zlib", "deflate"]
) -> Expanded:
    """Expand the stream at the start of `data` to at most `limit` bytes."""
    return expand(zlib.decompressobj(_WINDOW_BITS[wrapper]), zlib.error, data, limit)


def expand(
    decompressor: Decompressor, error: type[Exception], data: bytes | memoryview, limit: int
) -> Expanded:
    """The same for any decompressor, which raises `error` on bad input."""
    view, out, used = memoryview(data), io.BytesIO(), 0
    while used < len(view):
        pending: bytes | memoryview = view[used : used + _FEED]
        used += len(pending)
        while True:
            room = min(_STEP, limit + 1 - out.tell())
            try:
                written = out.write(decompressor.decompress(pending, room))
            except error:
                return Expanded(out.getvalue(), used, Fault.DAMAGED)
            if out.tell() > limit:
                out.truncate(limit)
                return Expanded(out.getvalue(), used, Fault.TOO_LARGE)
            if decompressor.eof:
                return Expanded(out.getvalue(), used - len(decompressor.unused_data))
            if written < room:
                break
            pending = getattr(decompressor, "unconsumed_tail", b"")  # only zlib hands it back
    return Expanded(out.getvalue(), used, Fault.CUT)
