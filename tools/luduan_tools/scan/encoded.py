"""Finds encoded text without being told where: base64 and hex runs, and one-byte XOR by a crib."""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from luduan_tools.formats import FORMATS
from luduan_tools.scan.decoders import as_text, decompress, from_base64, from_hex, xor
from luduan_tools.scan.sieve import Sieve
from luduan_tools.scan.sniff import sniff

_DIGIT = rb"[A-Za-z0-9+/_-]"
_RUNS = (
    # Lines of a wrapped run have one of the usual widths.
    re.compile(rb"(?>%b{64}(?>%b{12})?+\r?\n(?=%b))++%b++={0,2}|%b{10,}+={0,2}" % ((_DIGIT,) * 5)),
    re.compile(rb"(?>%b\0){10,}+(?:=\0){0,2}" % _DIGIT),
)
_HEX = re.compile(rb"(?>[0-9a-f]{2})++|(?>[0-9A-F]{2})++")
_WORDLIKE = re.compile(r"[\w ./:\\\r\n\"=,-]+")
_STANDARD = bytes.maketrans(b"-_=", b"+/A")
_GOOD_START = re.compile(  # text, gzip or zlib
    rb"(?:[\0\t\r\n -~]|[\xc2-\xf0][\x80-\xbf]{1,3}){5}|[ -~]{0,3}[\xc2-\xf0][\x80-\xbf]"
    rb"|\xff\xfe|\x1f\x8b|x[\x01\x9c\xda]"
)
_SHORTEST_FILE = 136  # digits
_MAX_LAYERS = 4
_SHORTEST = 7  # bytes of text
_AROUND_CRIB = 4096
_PRINTABLE = {1: re.compile(rb"[\t\r\n -~]*"), 2: re.compile(rb"(?:[\t\r\n -~]\0)*")}
_PRINTABLE_BACKWARDS = {1: _PRINTABLE[1], 2: re.compile(rb"(?:\0[\t\r\n -~])*")}


class Decoded(NamedTuple):
    start: int
    length: int  # of the encoded bytes
    content: bytes
    chain: tuple[str, ...]


def encoded_runs(data: bytes) -> Iterator[Decoded]:
    """Base64 and hex that decode, through any further layers, to text or a known kind of file."""
    for width, pattern in enumerate(_RUNS, 1):
        for found in pattern.finditer(data):
            digits = found[0][::width]
            if len(digits) < _SHORTEST_FILE and not _starts_well(digits):
                continue
            # A length byte or a slash can stand before a run, and put it out of step.
            for skip in dict.fromkeys((0, len(digits) % 4, len(digits) % 2)):
                if peeled := _peel(digits[skip:], ()):
                    yield Decoded(
                        found.start() + skip * width, len(found[0]) - skip * width, *peeled
                    )
                    break


def _starts_well(digits: bytes) -> bool:
    """A quick test that rules out most identifiers."""
    for skip in (0, len(digits) % 4):
        head = binascii.a2b_base64(digits[skip : skip + 8].translate(_STANDARD).ljust(8, b"A"))
        if _GOOD_START.match(head):
            return True
    return bool(_HEX.fullmatch(digits, len(digits) % 2))


def _peel(data: bytes, chain: tuple[str, ...]) -> tuple[bytes, tuple[str, ...]] | None:
    for step, content in _layers(data) if len(chain) < _MAX_LAYERS else ():
        if deeper := _peel(content, (*chain, step)):
            return deeper
        if _reads_as_text(content) or (
            len(data) >= _SHORTEST_FILE and not FORMATS[sniff(content)].plain
        ):
            return content, (*chain, step)
    return None


def _layers(data: bytes) -> Iterator[tuple[str, bytes]]:
    with suppress(ValueError):
        if data.startswith(b"\x1f\x8b"):
            yield "gzip", decompress(data, "gzip")
        elif data.startswith((b"x\x01", b"x\x9c", b"x\xda")):
            yield "zlib", decompress(data, "zlib")
        else:
            if _HEX.fullmatch(data):
                yield "hex", from_hex(data)
            if len(data) > _SHORTEST and data.isascii() and b" " not in data:
                yield "base64", from_base64(data)


def _reads_as_text(data: bytes) -> bool:
    text = as_text(data) if len(data) >= _SHORTEST else None
    if not text or len(set(text[:1000])) < 5:
        return False
    if not text.isascii() and len(data) < 40 and any("\x7f" < c < "\u3000" for c in text):
        return False  # two-byte sequences arise by chance
    return len(_WORDLIKE.sub("", text)) <= len(text) * (0.15 if len(text) < 20 else 0.4)


def xor_keys(data: bytes, crib: str) -> list[tuple[int, bytes, int]]:
    """Each one-byte key under which the crib occurs, with its bytes and its characters' width."""
    hidden, sieve = _disguises(crib)
    return sorted((hidden[raw][0], raw, hidden[raw][1]) for raw in sieve.present(data))


@lru_cache(maxsize=1)  # a scope may have many regions
def _disguises(crib: str) -> tuple[dict[bytes, tuple[int, int]], Sieve]:
    forms = {crib.encode(): 1, crib.encode("utf-16le"): 2}
    hidden = {xor(raw, bytes([key])): (key, w) for key in range(1, 256) for raw, w in forms.items()}
    return hidden, Sieve(list(hidden))


def xored_strings(data: bytes, crib: str) -> Iterator[Decoded]:
    """The string around each place where the crib stands under a one-byte key."""
    for key, raw, width in xor_keys(data, crib):
        end = 0
        while (at := data.find(raw, end)) >= 0:
            # Padding outside the string was not encoded, and would decode to the key.
            before = data[max(end, at - _AROUND_CRIB) : at].rpartition(b"\0\0")[2]
            after = data[at + len(raw) : at + _AROUND_CRIB].partition(b"\0\0")[0]
            head = _PRINTABLE_BACKWARDS[width].match(xor(before[::-1], bytes([key])))
            tail = _PRINTABLE[width].match(xor(after, bytes([key])))
            assert head and tail
            start, end = at - head.end(), at + len(raw) + tail.end()
            yield Decoded(start, end - start, xor(data[start:end], bytes([key])), (xor_step(key),))


def xor_step(key: int) -> str:
    return f"xor with 0x{key:02x}"
