"""Finds the programs, archives and compressed streams in a resource or an overlay."""

import re
import zlib
from collections.abc import Iterator

from luduan_tools.contract.findings import Member, Unread
from luduan_tools.formats import FORMATS
from luduan_tools.programs.mapped import Span
from luduan_tools.scan.sniff import sniff

# Signatures that are safe to look for at any offset. Each starts with a literal, which `re` can
# skip to quickly; one pattern of alternatives is several times slower.
_DEFLATED = re.compile(rb"\x1f\x8b\x08[\0-\x1f]"), re.compile(rb"x[\x01\x5e\x9c\xda]")
_SIGNATURES = (
    *_DEFLATED,
    re.compile(rb"MZ.{60}\0\0", re.DOTALL),
    re.compile(rb"\x7fELF[\x01\x02]{2}\x01"),
    re.compile(rb"PK\x03\x04[\x0a-\x3f][\0-\x14].[\0-\x2f][\0-\x63]\0", re.DOTALL),
    re.compile(rb"7z\xbc\xaf\x27\x1c"),
    re.compile(rb"Rar!\x1a\x07[\0\x01]"),
    re.compile(rb"MSCF\0\0\0\0"),
    re.compile(rb"\xfd7zXZ\0"),
    re.compile(rb"BZh[1-9]1AY&SY"),
    re.compile(rb"\x28\xb5\x2f\xfd"),
    re.compile(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
)
_HEAD = 1 << 16  # enough for `sniff` to tell any type
_STEP = 1 << 12
_CONVINCING = 1 << 16  # chance bytes do not stay a valid deflate stream for this long


def carve(data: bytes, span: Span, max_size: int, deep: bool = True) -> Iterator[Member | Unread]:
    """The span itself if it needs a reader; otherwise, when `deep`, such files inside it."""
    end = min(span.offset + span.size, len(data))
    for start, stop in _files(data, span.offset, end, max_size, deep):
        name = span.name if start == span.offset else f"{span.name}@{start:#x}"
        if stop - start > max_size:
            yield Unread(name, f"larger than {max_size:,} bytes; raise --max-member-size")
        else:
            yield Member(name, data[start:stop])


def _files(
    data: bytes, start: int, end: int, max_size: int, deep: bool
) -> Iterator[tuple[int, int]]:
    if start >= end:
        return
    if stop := _extent(data, start, end, max_size):
        yield start, stop
        start = stop
    elif not deep:
        return
    ahead = dict.fromkeys(_SIGNATURES, -1)
    while start < end:
        for signature, place in ahead.items():
            if place < start:
                found = signature.search(data, start, end)
                ahead[signature] = found.start() if found else end
        start = min(ahead.values())
        # The pixels of a PNG are a zlib stream too, and hide no text.
        picture = data[start - 4 : start] == b"IDAT"
        if start < end and not picture and (stop := _extent(data, start, end, max_size)):
            yield start, stop
            start = stop
        else:
            start += 1


def _extent(data: bytes, start: int, end: int, max_size: int) -> int | None:
    """Where a file that starts here ends, or None if nothing that needs a reader starts here."""
    if any(signature.match(data, start, end) for signature in _DEFLATED):
        return _deflated_end(data, start, end, max_size)
    head = data[start : min(end, start + _HEAD)]
    if FORMATS[sniff(head)].plain:
        return None
    size = 0
    if head.startswith(b"MSCF"):
        size = int.from_bytes(head[8:12], "little")
    elif head.startswith(b"7z"):
        size = 32 + int.from_bytes(head[12:20], "little") + int.from_bytes(head[20:28], "little")
    return start + size if 32 < size < end - start else end


def _deflated_end(data: bytes, start: int, end: int, max_size: int) -> int | None:
    """A zlib header has two bytes, so only inflating tells a stream from chance."""
    inflater = zlib.decompressobj(wbits=47)
    produced = 0
    for position in range(start, end, _STEP):
        stop = min(end, position + _STEP)
        try:
            produced += len(inflater.decompress(data[position:stop]))
        except zlib.error:
            return position if position - start > _CONVINCING else None
        if inflater.eof:
            return stop - len(inflater.unused_data) if produced else None
        if produced > max_size:
            return end
    return end if produced > end - start > 64 or end - start > _CONVINCING else None
