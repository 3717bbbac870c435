"""Finds the whole files that lie among a program's own data.

Programs also hold the bare signatures of the formats that they read, so a signature counts only
when a checksum or a length bears it out.
"""

import heapq
import re
import zlib
from collections.abc import Callable, Iterator

from luduan_tools.archives.zip_layout import END, LOCAL_HEADER
from luduan_tools.programs.mapped import Damaged, unpack
from luduan_tools.programs.pe.layout import Pe
from luduan_tools.scan.sieve import Sieve

ZLIB = re.compile(rb"x[\x01\x5e\x9c\xda]")
STREAMS = {
    "gzip": re.compile(rb"\x1f\x8b\x08[\0-\x1f]"),
    "bzip2": re.compile(rb"BZh[1-9]1AY&SY"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
}
DOS_HEADER = re.compile(rb"MZ(?=.{58}.[\0-\x03]\0\0)", re.DOTALL)
_HEADERS = 4096

Measure = Callable[[bytes, int, int], int | None]


def places(
    marks: tuple[re.Pattern[bytes], ...], data: bytes, start: int, end: int
) -> Iterator[int]:
    """Where any of these match, in order.

    Each starts with a literal, which `re` skips to quickly. One pattern of alternatives would be
    several times slower.
    """
    return heapq.merge(*(map(re.Match.start, mark.finditer(data, start, end)) for mark in marks))


def _pe_end(data: bytes, start: int, end: int) -> int:
    return start + Pe(data[start : min(end, start + _HEADERS)]).extent


def _seven_zip_end(data: bytes, start: int, end: int) -> int | None:
    crc, offset, size = unpack("<8xIQQ", data, start)
    return start + 32 + offset + size if crc == zlib.crc32(data[start + 12 : start + 32]) else None


def _cabinet_end(data: bytes, start: int, end: int) -> int | None:
    size, files = unpack("<8xI4xI", data, start)
    return start + size if 36 < files < size else None


def _xz_end(data: bytes, start: int, end: int) -> int | None:
    flags, crc = unpack("<6x2sI", data, start)
    footer = data.find(flags + b"YZ", start + 12, end) if crc == zlib.crc32(flags) else -1
    return footer + 4 if footer >= 0 else None


def _zip_end(data: bytes, start: int, end: int) -> int | None:
    at = start
    while (at := data.find(b"PK\5\6", at + 1, end)) >= 0:
        *_, size, offset, comment = unpack(END.format, data, at)
        if start + offset + size == at:
            return int(at + END.size + comment)
    return None


_SEVEN_ZIP = re.compile(rb"7z\xbc\xaf\x27\x1c")
_CABINET = re.compile(rb"MSCF\0\0\0\0.{16}\x03\x01", re.DOTALL)
_XZ = re.compile(rb"\xfd7zXZ\0")
_MEASURES: dict[re.Pattern[bytes], Measure] = {
    DOS_HEADER: _pe_end,
    LOCAL_HEADER: _zip_end,
    _SEVEN_ZIP: _seven_zip_end,
    _CABINET: _cabinet_end,
    _XZ: _xz_end,
}
_BY_LITERAL = dict.fromkeys((b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"), ZLIB) | {
    b"\x1f\x8b\x08": STREAMS["gzip"],
    b"1AY&SY": STREAMS["bzip2"],
    b"\x28\xb5\x2f\xfd": STREAMS["zstd"],
    b"PE\0\0": DOS_HEADER,
    b"PK\5\6": LOCAL_HEADER,
    b"7z\xbc\xaf": _SEVEN_ZIP,
    b"MSCF": _CABINET,
    b"\xfd7zXZ": _XZ,
}
_SIEVE = Sieve(list(_BY_LITERAL))


def likely_marks(content: memoryview) -> tuple[re.Pattern[bytes], ...]:
    """The marks worth a search each. One pass for all their literals usually leaves none."""
    return tuple(dict.fromkeys(_BY_LITERAL[literal] for literal in _SIEVE.present(content)))


def file_end(data: bytes, start: int, end: int) -> int | None:
    """Where the program or archive that starts here ends, if all of it is there."""
    for mark, measure in _MEASURES.items():
        if mark.match(data, start, end):
            try:
                stop = measure(data, start, end)
            except Damaged:
                return None
            return stop if stop and start < stop <= end else None
    return None
