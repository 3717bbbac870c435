"""Opens gzip, bzip2, xz, LZMA, Zstandard and zlib streams."""

import bz2
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from luduan_tools.archives.allowance import Allowance, leftover
from luduan_tools.archives.streams import Decompressor, Expanded, Fault, pour
from luduan_tools.archives.unpack import Params
from luduan_tools.contract.findings import Item
from luduan_tools.scan.sniff import sniff

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Codec(NamedTuple):
    start: Callable[[], Decompressor]
    error: type[Exception]
    follows: re.Pattern[bytes] | None = None  # padding, then a stream that carries the content on


def _follows(mark: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\0*+(?=%b)" % mark)


_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}

CODECS = {
    "gzip": Codec(partial(zlib.decompressobj, 31), zlib.error, _follows(b"\x1f\x8b")),
    "zlib": Codec(zlib.decompressobj, zlib.error),
    "bzip2": Codec(bz2.BZ2Decompressor, OSError, _follows(b"BZh")),
    "xz": Codec(lzma.LZMADecompressor, lzma.LZMAError, _follows(b"\xfd7zXZ")),
    "lzma": Codec(partial(lzma.LZMADecompressor, lzma.FORMAT_ALONE), lzma.LZMAError),
    "zstd": Codec(
        partial(zstd.ZstdDecompressor, options=_LONG_WINDOW),
        zstd.ZstdError,
        _follows(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    ),
}

_LIKELY_SIZE, _LIKELY_RATIO = 32 << 20, 20
_GZIP_EXTRA, _GZIP_NAME = 4, 8  # RFC 1952, 2.3.1


def members(data: bytes, params: Params) -> Iterator[Item]:
    kind = sniff(data)
    allowance = Allowance(params)
    read = expand_all(CODECS[kind], memoryview(data), allowance.room)
    name = _gzip_name(data) if kind == "gzip" else ""
    yield from allowance.report(name or "(content)", read)
    if read.fault is None:
        yield from leftover(data, read.used, len(data))


class _Counter(io.BytesIO):
    def write(self, content: Any) -> int:
        self.seek(len(content), io.SEEK_CUR)
        return len(content)


def expand_all(codec: Codec, data: memoryview, limit: int) -> Expanded:
    """Streams that lie end to end make one content, as they do for `gzip -d`."""
    likely = max(_LIKELY_SIZE, _LIKELY_RATIO * len(data))
    if likely < limit:
        if (read := _join(codec, data, likely, io.BytesIO())).fault is not Fault.TOO_LARGE:
            return read
        # It may be a bomb, so measure it before giving it memory.
        if (read := _join(codec, data, limit, _Counter())).fault is Fault.TOO_LARGE:
            return read
    return _join(codec, data, limit, io.BytesIO())


def _join(codec: Codec, data: memoryview, limit: int, out: io.BytesIO) -> Expanded:
    at = 0
    while True:
        used, fault = pour(codec.start, codec.error, data[at:], limit, out)
        more = not fault and codec.follows and codec.follows.match(data, at + used)
        if not more:
            return Expanded(out.getvalue(), at + used, fault)
        at = more.end()


def _gzip_name(data: bytes) -> str:
    flags = int.from_bytes(data[3:4])
    at = 12 + int.from_bytes(data[10:12], "little") if flags & _GZIP_EXTRA else 10
    name = data[at : at + 1024].partition(b"\0")[0] if flags & _GZIP_NAME else b""
    return name.decode("utf-8", "backslashreplace")
