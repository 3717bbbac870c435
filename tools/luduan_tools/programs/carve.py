"""Finds the programs, archives and compressed streams in a resource or an overlay."""

import heapq
import re
from collections.abc import Iterator

from luduan_tools.archives.signatures import INSIDE
from luduan_tools.archives.streams import Fault, inflate
from luduan_tools.archives.zip_layout import LOCAL_HEADER
from luduan_tools.contract.findings import Member, Skipped, Unread
from luduan_tools.formats import FORMATS
from luduan_tools.programs.mapped import Span
from luduan_tools.scan.sniff import inside, sniff

_ZLIB = re.compile(rb"x[\x01\x5e\x9c\xda]")
# What `sniff` knows only at the start of a file. Each pattern begins with a literal, which `re`
# skips to quickly; one pattern of alternatives is several times slower.
_LOOSE = (
    _ZLIB,
    re.compile(rb"MZ(?=.{58}.[\0-\x03]\0\0)", re.DOTALL),
    re.compile(rb"\x7fELF[\x01\x02]{2}\x01"),
    re.compile(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
    re.compile(rb"\x28\xb5\x2f\xfd(?:[\0\x04\x80\x84][\0-\x98]|[\x20\x24\x60\x64\xa0\xa4])"),
)
_IN_PNG = re.compile(rb"(?:IDAT|iCCP[^\0]{1,79}\0\0)\Z")  # pixels and colours hide no text
_CONVINCING = 1 << 14  # chance bytes do not stay a valid deflate stream for this long
_SMALLEST = 9  # a zlib stream of one byte


class Carver:
    """Carves the spans of one file, and bounds the work of measuring their streams."""

    def __init__(self, data: bytes, max_size: int) -> None:
        self._data = data
        self._max_size = max_size
        self._left = max_size

    def carve(self, span: Span, deep: bool = True) -> Iterator[Member | Unread | Skipped]:
        """The span itself if it needs a reader and, when `deep`, such files at any offset."""
        end = min(span.offset + span.size, len(self._data))
        for start, stop in self._files(span.offset, end, deep):
            name = span.name if start == span.offset else f"{span.name}@{start:#x}"
            if stop - start > self._max_size:
                yield self._too_large(name)
            else:
                yield Member(name, self._data[start:stop])

    def inflated(self, span: Span) -> Member | Unread:
        """Raw deflate has no mark by which a member could be typed, so it is expanded here."""
        stream = memoryview(self._data)[span.offset : span.offset + span.size]
        read = inflate(stream, self._max_size, "deflate")
        if read.fault is Fault.TOO_LARGE:
            return self._too_large(span.name)
        return Unread(span.name, str(read.fault)) if read.fault else Member(span.name, read.content)

    def _too_large(self, name: str) -> Unread:
        return Unread(name, f"larger than {self._max_size:,} bytes; raise --max-member-size")

    def _files(self, start: int, end: int, deep: bool) -> Iterator[tuple[int, int]]:
        while stop := self._stream_end(start, end):
            yield start, stop
            start = stop
        if end - start < _SMALLEST:
            return
        blob, limit = self._data[start:end], end
        if _needs_reader(blob):
            yield start, end
            # An archive's opener finds it behind other bytes, but does not search those bytes.
            before = _first_archive(blob)
            if not before or _needs_reader(blob[:before]):
                return
            limit = start + before
        if deep:
            yield from self._loose(start, limit, end)

    def _loose(self, start: int, limit: int, end: int) -> Iterator[tuple[int, int]]:
        data = self._data
        searches = (map(re.Match.start, mark.finditer(data, start, limit)) for mark in _LOOSE)
        for place in heapq.merge(*searches):
            if place < start or _IN_PNG.search(data, place - 86, place):
                continue
            if stop := self._stream_end(place, end):
                yield place, stop
                start = stop
            elif _starts_file(data, place, end):
                yield place, end  # it is carved in its turn for whatever follows it
                return

    def _stream_end(self, start: int, end: int) -> int | None:
        """A zlib header has two bytes, so only inflating tells a stream from chance."""
        if not _ZLIB.match(self._data, start, end):
            return None
        read = inflate(memoryview(self._data)[start:end], max(self._left, _CONVINCING), "zlib")
        self._left -= len(read.content)
        if read.fault is None:
            return start + read.used if read.content else None
        if read.fault is Fault.TOO_LARGE or len(read.content) >= _CONVINCING:
            return end
        return end if read.fault is Fault.CUT and len(read.content) >= read.used > 256 else None


def _needs_reader(blob: bytes) -> bool:
    return not FORMATS[sniff(blob)].plain


def _first_archive(blob: bytes) -> int:
    places = [place for kind, _, _ in INSIDE if (place := next(inside(blob, kind), 0))]
    if header := LOCAL_HEADER.search(blob):
        places.append(header.start())
    return min(places, default=0)


def _starts_file(data: bytes, place: int, end: int) -> bool:
    if data.startswith(b"MZ", place):
        header = place + int.from_bytes(data[place + 60 : place + 64], "little")
        return data.startswith(b"PE\0\0", header, end)
    if data.startswith(b"\x28", place):  # four bytes occur by chance in a large random overlay
        return data[place - 3 : place] == b"KAY" or not any(data[place - 4 : place])
    return not data.startswith(b"x", place)
