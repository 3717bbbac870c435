"""Undoes the transfer and content codings of HTTP (RFC 9112, 7; RFC 9110, 8.4.1)."""

import binascii
import io
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial

import brotli

from luduan_tools.archives.streams import Expanded, Fault, expand, inflate

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Wire = bytes | memoryview

MAX_CODINGS = 5

_MAX_SERIES = 100_000
_PADDING = re.compile(rb"[\0\r\n]*+")
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]{0,4096}|\r)?\n")
_TRAILER = re.compile(rb"(?>[\w-]+:[^\n]*\n)*+(?:\r?\n)?")


def chunks(content: Wire, at: int, limit: int) -> Iterator[tuple[int, int]]:
    """The start and end of each chunk. The last of a whole body is empty, and past the trailer."""
    while heading := _CHUNK.match(content, at, limit):
        start, size = heading.end(), int(heading[1], 16)
        if not size:
            trailer = _TRAILER.match(content, start, limit)
            yield (trailer.end(), trailer.end()) if trailer else (start, start)
            return
        at = min(start + size, limit)
        if start < at:
            yield start, at


def decode(wire: Wire, codings: tuple[str, ...], limit: int) -> tuple[bytes, str]:
    """Undo the codings in turn. Give as much as could be had, and the fault if there was one."""
    content, fault = wire, ""
    for index, coding in enumerate(codings):
        if coding not in _DECODERS or index == MAX_CODINGS:
            return bytes(content), "an unknown coding"
        plain, _, flaw = _DECODERS[coding](content, limit)
        if flaw is Fault.TOO_LARGE:
            return plain, flaw
        if flaw:
            fault = f"{coding} data is {flaw}"
        content = plain if plain or not flaw else content
    return bytes(content), fault


def _unchunk(wire: Wire, limit: int) -> Expanded:
    view, plain = memoryview(wire), io.BytesIO()
    for start, end in chunks(wire, 0, len(wire)):
        plain.write(view[start:end])
    return Expanded(plain.getvalue(), len(wire))


def _series(one: Callable[[Wire, int], Expanded], wire: Wire, limit: int) -> Expanded:
    """Streams on end, as gzip and Zstandard allow. Some servers add a line end."""
    view, pieces, at = memoryview(wire), [], 0
    while not _PADDING.fullmatch(view, at):
        piece, used, fault = one(view[at:], limit)
        pieces.append(piece)
        at, limit = at + used, limit - len(piece)
        if fault or len(pieces) == _MAX_SERIES:
            return Expanded(b"".join(pieces), at, fault or Fault.DAMAGED)
    return Expanded(b"".join(pieces), at)


def _inflate(wire: Wire, limit: int) -> Expanded:
    """Servers send gzip, zlib or bare deflate under either name."""
    if wire[:2] == b"\x1f\x8b":
        return inflate(wire, limit, "gzip")
    has_header = wire[0] & 15 == 8 and int.from_bytes(wire[:2]) % 31 == 0
    return inflate(wire, limit, "zlib" if has_header else "deflate")


def _unzstd(wire: Wire, limit: int) -> Expanded:
    return expand(zstd.ZstdDecompressor, zstd.ZstdError, wire, limit)


class _Brotli:
    """Brotli's decoder, in the shape of the others."""

    unused_data = b""

    def __init__(self) -> None:
        self._decoder = brotli.Decompressor()

    @property
    def eof(self) -> bool:
        return bool(self._decoder.is_finished())

    def decompress(self, data: Wire, max_length: int, /) -> bytes:
        plain: bytes = self._decoder.process(data, output_buffer_limit=max_length)
        while len(plain) < max_length and not self.eof:  # it may hold back what it has
            if not (more := self._decoder.process(b"", output_buffer_limit=max_length)):
                break
            plain += more
        return plain


def _unbase64(wire: Wire, limit: int) -> Expanded:
    try:
        return Expanded(binascii.a2b_base64(wire), len(wire))
    except binascii.Error:
        return Expanded(b"", 0, Fault.DAMAGED)


_DECODERS: dict[str, Callable[[Wire, int], Expanded]] = {
    "chunked": _unchunk,
    "gzip": partial(_series, _inflate),
    "x-gzip": partial(_series, _inflate),
    "deflate": partial(_series, _inflate),
    "br": lambda wire, limit: expand(_Brotli, brotli.error, wire, limit),
    "zstd": partial(_series, _unzstd),
    "base64": _unbase64,
    "quoted-printable": lambda wire, _: Expanded(binascii.a2b_qp(wire), len(wire)),
}
