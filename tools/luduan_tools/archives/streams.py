"""Bounded decompression of one stream."""

import io
import zlib
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import Literal, NamedTuple, Protocol

_FEED = 1 << 14
_STEP = 1 << 20
_WINDOW_BITS = {"gzip": 31, "zlib": 15, "deflate": -15}


class Fault(StrEnum):
    TOO_LARGE = "too large"
    CUT = "cut short"
    DAMAGED = "damaged"
    MEMORY = "expanding it needs more memory than the sandbox allows"
    UNSUPPORTED = "packed or encrypted by a method that Luduan does not know"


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
    return expand(partial(zlib.decompressobj, _WINDOW_BITS[wrapper]), zlib.error, data, limit)


def expand(
    start: Callable[[], Decompressor], error: type[Exception], data: bytes | memoryview, limit: int
) -> Expanded:
    """The same for any decompressor, which `start` makes and which raises `error` on bad input."""
    out = io.BytesIO()
    used, fault = pour(start, error, memoryview(data), limit, out)
    return Expanded(out.getvalue(), used, fault)


def pour(
    start: Callable[[], Decompressor],
    error: type[Exception],
    data: memoryview,
    limit: int,
    out: io.BytesIO,
) -> tuple[int, Fault | None]:
    """Add one stream to `out`, up to `limit` in all. Gives the input used, and any fault."""
    before = out.tell()
    used, fault = _drain(start(), error, data, limit, out, len(data))
    if fault is not Fault.DAMAGED:
        return used, fault
    # A failing call drops its output, so go again, and near the damage give a byte at a time.
    out.seek(before)
    return _drain(start(), error, data, limit, out, (used - 1) // _FEED * _FEED)


def _drain(
    decompressor: Decompressor,
    error: type[Exception],
    data: memoryview,
    limit: int,
    out: io.BytesIO,
    sound: int,
) -> tuple[int, Fault | None]:
    used = 0
    while used < len(data):
        pending: bytes | memoryview = data[used : used + (_FEED if used < sound else 1)]
        used += len(pending)
        while True:
            room = min(_STEP, limit + 1 - out.tell())
            try:
                written = out.write(decompressor.decompress(pending, room))
            except error:
                return used, Fault.DAMAGED
            if out.tell() > limit:
                out.truncate(limit)
                return used, Fault.TOO_LARGE
            if decompressor.eof:
                return used - len(decompressor.unused_data), None
            if written < room:
                break
            pending = getattr(decompressor, "unconsumed_tail", b"")  # only zlib hands it back
    return used, Fault.CUT
