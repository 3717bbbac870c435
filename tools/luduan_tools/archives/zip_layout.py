"""Finds a zip's entries, from its central directory or else from their own headers.

The reference is PKWARE's APPNOTE.TXT, sections 4.3 to 4.6.
"""

import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

STORED, DEFLATED = 0, 8
ENCRYPTED, DESCRIBED_AFTER = 1, 8

LOCAL = struct.Struct("<4sHHHIIIIHH")
CENTRAL = struct.Struct("<4sHHHHIIIIHHHHHII")
END = struct.Struct("<4sHHHHIIH")
_END64 = struct.Struct("<4s28xQQQ")
_WIDE = 0xFFFFFFFF
_ZIP64_FIELD, _UNICODE_NAME_FIELD = 0x0001, 0x7075
_MAX_FALSE_ENDS = 64

# A version and a method that exist, so that chance and mentions of the signature do not match.
LOCAL_HEADER = re.compile(rb"PK\x03\x04[\0-\x3f][\0-\x14]..[\0-\x0e\x5d-\x63]\0.{20}", re.DOTALL)
_AFTER_DATA = re.compile(rb"PK(?:\x07\x08|\x03\x04|\x01\x02)")


class Entry(NamedTuple):
    name: str
    offset: int  # of its local header
    flags: int
    method: int
    modified: int
    crc: int | None  # None, like `size`, where only a lost directory held it
    packed: int
    size: int | None
    extra: bytes


class Layout(NamedTuple):
    entries: list[Entry]
    directory: range  # where the central directory and its end record lie; empty if there is none
    fault: str | None = None


def read_layout(data: bytes, limit: int) -> Layout:
    """The first `limit` entries."""
    at = len(data)
    for _ in range(_MAX_FALSE_ENDS):
        if (at := data.rfind(b"PK\5\6", 0, at)) < 0:
            break
        if (layout := _from_directory(data, at, limit)) and not _is_stored(data, layout, limit):
            return layout
    entries = list(islice(walk(data, 0, len(data)), limit))
    return Layout(entries, range(0), "the zip has no central directory: it is cut short or split")


def content_start(data: bytes, entry: Entry) -> int | None:
    """Where an entry's packed bytes begin, if its local header is there."""
    if not 0 <= entry.offset <= len(data) - LOCAL.size:
        return None
    signature, *_, name_size, extra_size = LOCAL.unpack_from(data, entry.offset)
    start: int = entry.offset + LOCAL.size + name_size + extra_size
    return start if signature == b"PK\3\4" else None


def walk(data: bytes, at: int, stop: int) -> Iterator[Entry]:
    """The entries whose local headers lie in this range."""
    describable = True
    while found := LOCAL_HEADER.search(data, at, stop):
        offset = found.start()
        _, _, flags, method, modified, crc, packed, size, names, extras = LOCAL.unpack(found[0])
        at = found.end() + names + extras
        name, extra = data[found.end() : at - extras], data[at - extras : at]
        size, packed = _widen(extra, size, packed)
        if flags & DESCRIBED_AFTER and not packed:
            described = _descriptor(data, at, stop) if describable else None
            describable = described is not None  # one search to the end is enough
            crc, packed, size = described or (None, max(0, stop - at), None)
        yield Entry(_name(name, extra), offset, flags, method, modified, crc, packed, size, extra)
        if crc is not None:
            at = min(stop, at + packed)


def _from_directory(data: bytes, end: int, limit: int) -> Layout | None:
    if end + END.size > len(data):
        return None
    *_, count, length, stated, _ = END.unpack_from(data, end)
    stop, record = end, end - 20 - _END64.size
    if record >= 0 and data.startswith(b"PK\6\6", record):
        stop, (_, count, length, stated) = record, _END64.unpack_from(data, record)
    if not (count or length or end):
        return Layout([], range(END.size))
    # With a stub before it, every stated offset is short by the stub's length.
    places = (at for at in (stop - length, stated) if 0 <= at < stop)
    if (start := next((at for at in places if data.startswith(b"PK\1\2", at)), None)) is None:
        return None
    entries: list[Entry] = []
    at = start
    while len(entries) < limit and at + CENTRAL.size <= stop and data.startswith(b"PK\1\2", at):
        fields = CENTRAL.unpack_from(data, at)
        flags, method, modified, crc, packed, size, names, extras, comments = fields[3:12]
        at += CENTRAL.size + names
        name, extra, offset = data[at - names : at], data[at : at + extras], fields[15]
        at += extras + comments
        if _WIDE in (size, packed, offset):
            size, packed, offset = _widen(extra, size, packed, offset)
        offset += start - stated
        entries.append(
            Entry(_name(name, extra), offset, flags, method, modified, crc, packed, size, extra)
        )
    fault = "the zip's central directory is damaged" if len(entries) < min(count, limit) else None
    return Layout(entries, range(start, end + END.size if at == stop else at), fault)


def _is_stored(data: bytes, layout: Layout, limit: int) -> bool:
    """Whether this directory belongs to a zip that is a stored member of a truncated one."""
    first = min((entry.offset for entry in layout.entries), default=0)
    if first <= 0 or not data.startswith(b"PK\3\4") or layout.directory.stop == 0:
        return False
    return any(
        layout.directory.stop <= (content_start(data, entry) or 0) + entry.packed <= len(data)
        for entry in islice(walk(data, 0, len(data)), limit)
        if entry.offset < first and entry.method == STORED
    )


def _descriptor(data: bytes, start: int, stop: int) -> tuple[int, int, int] | None:
    """The checksum and sizes that follow an entry's data, known by the length that they state."""
    for found in _AFTER_DATA.finditer(data, start, stop):
        signed = found[0] == b"PK\7\x08"
        at, length = (found.end(), found.start() - start) if signed else (found.start() - 12, -1)
        if at >= start and at + 12 <= len(data):
            crc, packed, size = struct.unpack_from("<III", data, at)
            if packed == (length if signed else at - start):
                wide = int.from_bytes(data[at + 12 : at + 16], "little")  # zip64 sizes take 8 bytes
                return crc, packed, size if size or not crc else wide
    return None


def _field(extra: bytes, wanted: int) -> bytes:
    at = 0
    while at + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, at)
        at += 4 + size
        if kind == wanted:
            return extra[at - size : at]
    return b""


def _widen(extra: bytes, *values: int) -> list[int]:
    field = _field(extra, _ZIP64_FIELD)
    wide = iter(struct.unpack_from(f"<{len(field) // 8}Q", field))
    return [next(wide, value) if value == _WIDE else value for value in values]


def _name(raw: bytes, extra: bytes) -> str:
    """A name in a local code page keeps its bytes, as escapes: the zip does not say which page."""
    if not raw.isascii():
        raw = _field(extra, _UNICODE_NAME_FIELD)[5:] or raw
    return raw.decode("utf-8", "backslashreplace")
