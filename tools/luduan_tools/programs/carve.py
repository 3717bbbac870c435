"""Finds the programs, archives and compressed streams in a resource, an overlay or a section."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from luduan_tools.archives import inside
from luduan_tools.archives.streams import Expanded, Fault, expand, inflate
from luduan_tools.archives.zip_layout import LOCAL_HEADER
from luduan_tools.contract.findings import Member, Unread
from luduan_tools.formats import FORMATS
from luduan_tools.programs.extents import DOS_HEADER, STREAMS, ZLIB, file_end, likely_marks, places
from luduan_tools.programs.mapped import Mapped, Section, Span
from luduan_tools.scan.sniff import sniff

# What `sniff` knows only at the start of a file.
_LOOSE = (
    ZLIB,
    DOS_HEADER,
    re.compile(rb"\x7fELF[\x01\x02]{2}\x01"),
    re.compile(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
    # Four bytes occur by chance in a large overlay. Padding or Nuitka's mark must come first.
    re.compile(rb"\x28\xb5\x2f\xfd(?<=(?:\0\0\0|KAY)....)", re.DOTALL),
)
_IN_PNG = re.compile(rb"(?:IDAT|iCCP[^\0]{1,79}\0\0)\Z")  # pixels and colours hide no text
_NEXT_PROGRAM = re.compile(rb"\0{0,4096}+MZ")
_CONVINCING = 1 << 14  # chance bytes do not stay a valid deflate stream for this long
_SMALLEST = 9  # a zlib stream of one byte
# Tables that the toolchain writes, and the resources, which are carved one by one.
_NOT_DATA = (".debug", ".zdebug", ".eh_fram", ".pdata", ".xdata", ".reloc", ".rsrc", ".gopclntab")

Found = Iterator[Member | Unread]
Marks = tuple[re.Pattern[bytes], ...]


class Carver:
    """Carves one program, and bounds the work of measuring its streams."""

    def __init__(self, program: Mapped, max_size: int) -> None:
        self._program = program
        self._data = program.data
        self._max_size = max_size
        self._left = max_size
        self._carved: set[int] = set()

    def carve(self, span: Span, deep: bool = True) -> Found:
        """The span itself if it needs a reader and, when `deep`, such files at any offset."""
        end = min(span.offset + span.size, len(self._data))
        self._program.spend(max(0, end - span.offset))
        return self._members(span, self._files(span.offset, end, deep))

    def among_sections(self, sections: list[Section]) -> Found:
        """The whole files in these sections, less those that are carved already."""
        for name, offset, size, _, _, flags in sections:
            if not name.startswith(_NOT_DATA):
                yield from self.among(Span(f"sections/{name}", offset, size), "x" not in flags)

    def among(self, span: Span, zlib: bool = False) -> Found:
        """The whole files in a span. In code, the two bytes of a zlib header are everywhere."""
        end = min(span.offset + span.size, len(self._data))
        self._program.spend(max(0, end - span.offset))
        marks = likely_marks(memoryview(self._data)[span.offset : end])
        marks = tuple(mark for mark in marks if zlib or mark is not ZLIB)
        return self._members(span, self._whole_files(marks, span.offset, end))

    def inflated(self, span: Span) -> Member | Unread:
        """Raw deflate has no mark by which a member could be typed, so it is expanded here."""
        stream = memoryview(self._data)[span.offset : span.offset + span.size]
        read = inflate(stream, self._max_size, "deflate")
        if read.fault is Fault.TOO_LARGE:
            return self._too_large(span.name)
        return Unread(span.name, str(read.fault)) if read.fault else Member(span.name, read.content)

    def _members(self, span: Span, files: Iterable[tuple[int, int]]) -> Found:
        for start, stop in files:
            name = span.name if start == span.offset else f"{span.name}@{start:#x}"
            self._carved.add(start)
            if stop - start > self._max_size:
                yield self._too_large(name)
            else:
                yield Member(name, self._data[start:stop])

    def _too_large(self, name: str) -> Unread:
        return Unread(name, f"larger than {self._max_size:,} bytes; raise --max-member-size")

    def _whole_files(self, marks: Marks, start: int, end: int) -> Iterator[tuple[int, int]]:
        for place in self._places(marks, start, end):
            if place < start:
                continue
            if LOCAL_HEADER.match(self._data, place) or self._data[place] == 0xFD:
                self._program.spend((end - place) // 16)  # its end is searched for
            if stop := self._stream_end(place, end, whole=True) or file_end(self._data, place, end):
                if place not in self._carved:
                    yield place, stop
                start = stop

    def _files(self, start: int, end: int, deep: bool) -> Iterator[tuple[int, int]]:
        while stop := self._next_end(start, end):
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
        for place in self._places(_LOOSE, start, limit) if deep else ():
            if place < start:
                continue
            if stop := self._next_end(place, end):
                yield place, stop
                start = stop
            elif _starts_file(self._data, place, end):
                yield place, end  # it is carved in its turn for whatever follows it
                return

    def _places(self, marks: Marks, start: int, end: int) -> Iterator[int]:
        for place in places(marks, self._data, start, end):
            if not _IN_PNG.search(self._data, place - 86, place):
                self._program.spend(64)
                yield place

    def _next_end(self, start: int, end: int) -> int | None:
        """The end of a stream, or of a program that another follows. The last keeps its overlay."""
        if not DOS_HEADER.match(self._data, start, end):
            return self._stream_end(start, end, whole=False)
        stop = file_end(self._data, start, end)
        return stop if stop and _NEXT_PROGRAM.match(self._data, stop, end) else None

    def _stream_end(self, start: int, end: int, whole: bool) -> int | None:
        """A zlib header has two bytes, so only inflating tells a stream from chance."""
        marks = {"zlib": ZLIB} | (STREAMS if whole else {})
        kind = next((k for k, mark in marks.items() if mark.match(self._data, start, end)), None)
        if not kind:
            return None
        read = _expand(kind, memoryview(self._data)[start:end], max(self._left, _CONVINCING))
        self._left -= len(read.content)
        if read.fault is None:
            return start + read.used if read.content else None
        if read.fault is Fault.TOO_LARGE or len(read.content) >= _CONVINCING:
            return end
        cut = read.fault is Fault.CUT and len(read.content) >= read.used > 256
        return end if cut and not whole else None


def _expand(kind: str, stream: memoryview, limit: int) -> Expanded:
    if kind in ("zlib", "gzip"):
        return inflate(stream, limit, "zlib" if kind == "zlib" else "gzip")
    from luduan_tools.archives.compressed import CODECS  # few programs need its libraries

    return expand(CODECS[kind].start, CODECS[kind].error, stream, limit)


def _needs_reader(blob: bytes) -> bool:
    return not FORMATS[sniff(blob)].plain


def _first_archive(blob: bytes) -> int:
    found = [place.at for place in islice(inside.places(blob), 1)]
    if header := LOCAL_HEADER.search(blob):
        found.append(header.start())
    return min(found, default=0)


def _starts_file(data: bytes, place: int, end: int) -> bool:
    if data.startswith(b"MZ", place):
        header = place + int.from_bytes(data[place + 60 : place + 64], "little")
        return data.startswith(b"PE\0\0", header, end)
    return not ZLIB.match(data, place)
