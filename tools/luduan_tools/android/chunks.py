"""The chunks, string pools and typed values that binary XML and resource tables share.

Reference: libs/androidfw/include/androidfw/ResourceTypes.h in Android's frameworks/base.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from luduan_tools.android.damage import Damaged
from luduan_tools.android.dex.encoding import paired

STRING_POOL = 0x0001
NO_ENTRY = 0xFFFFFFFF

_UTF8 = 0x100
_REFERENCES, _STRING, _FLOAT, _BOOLEAN = (0x01, 0x07), 0x03, 0x04, 0x12


class Chunk(NamedTuple):
    type: int
    start: int
    body: int
    end: int


class ResourceId(NamedTuple):
    number: int


Typed = str | int | float | bool | ResourceId | None


def chunk_at(data: bytes, start: int, limit: int) -> Chunk:
    kind, header, size = struct.unpack_from("<HHI", data, start)
    if not 8 <= header <= size <= limit - start:
        raise Damaged(f"the chunk at offset {start:#x} is cut short or has an impossible size")
    return Chunk(kind, start, start + header, start + size)


def children(data: bytes, parent: Chunk) -> Iterator[Chunk]:
    start = parent.body
    while start + 8 <= parent.end:
        yield (chunk := chunk_at(data, start, parent.end))
        start = chunk.end


class StringPool:
    """Like Android, it looks at a string only when asked, so a false count does no harm."""

    def __init__(self, data: bytes, chunk: Chunk) -> None:
        self._data, self._chunk = data, chunk
        self._count, _, flags, start = struct.unpack_from("<4I", data, chunk.start + 8)
        self._utf8 = bool(flags & _UTF8)
        self._start = chunk.start + start
        self._seen: dict[int, str] = {}
        self._allowance = 4 * (chunk.end - chunk.start)  # bounds the cost of strings that overlap

    def get(self, index: int) -> str | None:
        entry = self._chunk.body + 4 * index
        if index >= self._count or entry + 4 > self._chunk.end:
            return None
        at = self._start + struct.unpack_from("<I", self._data, entry)[0]
        if at not in self._seen:
            start, size = self._span(at) if at + 4 <= self._chunk.end else (at, 4)
            if start + size > self._chunk.end:
                return None
            self._allowance -= size
            if self._allowance < 0:
                raise Damaged("its strings overlap")
            raw = self._data[start : start + size]
            self._seen[at] = _decode(raw) if self._utf8 else raw.decode("utf-16-le", "replace")
        return self._seen[at]

    def __getitem__(self, index: int) -> str:
        if (text := self.get(index)) is None:
            raise Damaged("a string is missing from its pool")
        return text

    def _span(self, at: int) -> tuple[int, int]:
        if not self._utf8:
            first, second = struct.unpack_from("<HH", self._data, at)
            if first & 0x8000:
                return at + 4, 2 * ((first & 0x7FFF) << 16 | second)
            return at + 2, 2 * first
        at += 2 if self._data[at] & 0x80 else 1  # the length in UTF-16 units comes first
        if not self._data[at] & 0x80:
            return at + 1, self._data[at]
        size = (self._data[at] & 0x7F) << 8 | self._data[at + 1]
        while at + 2 + size < self._chunk.end and self._data[at + 2 + size]:
            size += 0x8000  # aapt drops the high bits of a longer length
        return at + 2, size


def _decode(raw: bytes) -> str:
    """aapt2 writes an emoji as a surrogate pair, and aapt as UTF-8."""
    try:
        return paired(raw.decode("utf-8", "surrogatepass"))
    except UnicodeDecodeError:
        return raw.decode("utf-8", "replace")


def typed(kind: int, data: int, pool: StringPool) -> Typed:
    if kind == _STRING:
        return pool[data]
    if kind in _REFERENCES:
        return ResourceId(data) if data else None
    if kind == _BOOLEAN:
        return data != 0
    if kind == _FLOAT:
        return float(f"{struct.unpack('<f', struct.pack('<I', data))[0]:.7g}")
    return data - (data >> 31 << 32) if kind else None
