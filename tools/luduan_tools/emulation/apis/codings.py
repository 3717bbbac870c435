"""Calls that decompress, and that code bytes as base64 or hex."""

import base64
import binascii
import re
import zlib
from dataclasses import dataclass
from typing import Any

from luduan_tools.archives.streams import inflate
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call
from luduan_tools.emulation.cpu.memory import Fault

MODELS = Models()

_MAX_EXPANDED = 32 << 20
_Z_STREAM_END, _Z_DATA_ERROR, _Z_BUF_ERROR = 1, -3, -5
_LZNT1, _XPRESS = 2, 3
_BAD_BUFFER = 0xC000_0242
_BASE64, _RAW_HEX, _NO_LINE_ENDS = 1, 12, 0x4000_0000
_MAY_BE_BASE64 = (0, 1, 6, 7)


def _long(c: Call) -> int:
    return 4 if c.windows else c.word


def _expanded(c: Call, how: str, packed: bytes, content: bytes, out: int) -> None:
    c.process.machine.steps += len(content) >> 7
    c.made(f"decompressed ({how})", packed, content)
    c.write(out, content)


@MODELS.add("uncompress")
def uncompress(c: Call, out: int, room: int, source: int, size: U32) -> int:
    packed = c.read(source, size)
    result = inflate(packed, min(c.memory.number(room, 4), _MAX_EXPANDED), "zlib")
    _expanded(c, "zlib", packed, result.content, out)
    c.memory.put(room, len(result.content), _long(c))
    return _Z_DATA_ERROR if result.fault else 0


@dataclass
class _Inflater:
    engine: Any


@MODELS.add("inflateInit2_")
@MODELS.add("inflateInit_", "stream")
def inflate_start(c: Call, stream: int, bits: I32) -> int:
    try:
        c.process.objects[stream] = _Inflater(zlib.decompressobj(bits or zlib.MAX_WBITS))
    except (ValueError, zlib.error):
        return _Z_DATA_ERROR
    for total in _layout(c, stream)[2::3]:
        c.memory.put(total, 0, _long(c))
    return 0


def _layout(c: Call, stream: int) -> list[int]:
    """Where a `z_stream` has the pointer, count and total of its input, and then of its output."""
    half = [0, c.word, c.word + _long(c)]
    return [stream + start + at for start in (0, c.word + 2 * _long(c)) for at in half]


@MODELS.add("inflate")
def inflate_more(c: Call, stream: int) -> int:
    if not (inflater := c.process.find(stream, _Inflater)):
        return _Z_DATA_ERROR
    engine, number, places = inflater.engine, c.memory.number, _layout(c, stream)
    packed, room = c.read(number(places[0]), number(places[1], 4)), number(places[4], 4)
    try:
        content = engine.decompress(packed, min(room, _MAX_EXPANDED)) if room else b""
    except zlib.error:
        return _Z_DATA_ERROR
    _expanded(c, "zlib", packed, content, number(places[3]))
    used = len(packed) - len(engine.unconsumed_tail or engine.unused_data) if room else 0
    for (pointer, count, total), moved in ((places[:3], used), (places[3:], len(content))):
        c.memory.put(pointer, number(pointer) + moved)
        c.memory.put(count, number(count, 4) - moved, 4)
        c.memory.put(total, number(total, _long(c)) + moved, _long(c))
    return _Z_STREAM_END if engine.eof else 0 if used or content else _Z_BUF_ERROR


@MODELS.add("crc32 adler32")
@MODELS.add("RtlComputeCrc32")
def checksum(c: Call, value: U32, source: int, size: U32) -> int:
    function = zlib.adler32 if c.name == "adler32" else zlib.crc32
    return function(c.read(source, size), value) if source else function(b"")


def _repeat(out: bytearray, distance: int, length: int) -> None:
    if distance > len(out):
        raise IndexError
    out += (out[-distance:] * (length // distance + 1))[:length]


def _lznt1(packed: bytes, room: int) -> bytes:
    """[MS-XCA] 2.5."""
    out, at = bytearray(), 0
    while len(out) < room and (header := int.from_bytes(packed[at : at + 2], "little")):
        chunk, start = packed[at + 2 : at + 3 + (header & 0xFFF)], len(out)
        at, index = at + 2 + len(chunk), 0
        if not header & 0x8000:
            out += chunk
            continue
        while index < len(chunk):
            flags, index = chunk[index], index + 1
            for bit in range(8):
                if flags >> bit & 1 and index + 1 < len(chunk):
                    word = int.from_bytes(chunk[index : index + 2], "little")
                    bits = max(16 - max((len(out) - start - 1).bit_length(), 4), 0)
                    _repeat(out, (word >> bits) + 1, (word & (1 << bits) - 1) + 3)
                    index += 2
                else:
                    out += chunk[index : index + 1]
                    index += 1
    return bytes(out[:room])


def _xpress(packed: bytes, room: int) -> bytes:
    """[MS-XCA] 2.4."""
    out, at, flags, left, shared = bytearray(), 0, 0, 0, 0

    def take(size: int) -> int:
        nonlocal at
        at += size
        return int.from_bytes(packed[at - size : at], "little")

    while len(out) < room:
        if not left:
            flags, left = take(4), 32
        left -= 1
        if at >= len(packed):
            break
        if not flags >> left & 1:
            out.append(take(1))
            continue
        distance, length = divmod(take(2), 8)
        if length == 7:
            more, shared = (packed[shared] >> 4, 0) if shared else (take(1) & 15, at - 1)
            length += more
            if more == 15 and (length := length + take(1)) == 22 + 255:
                length = take(2) or take(4)
        _repeat(out, distance + 1, min(length + 3, room))
    return bytes(out[:room])


@MODELS.add("RtlDecompressBuffer RtlDecompressBufferEx")
def decompress(c: Call, form: U32, out: int, room: U32, source: int, size: U32, done: int) -> int:
    methods = {_LZNT1: ("LZNT1", _lznt1), _XPRESS: ("XPRESS", _xpress)}
    if form & 0xFF not in methods:
        raise Fault(f"it uses compression format {form & 0xFF}, which is not modelled")
    name, method = methods[form & 0xFF]
    c.process.machine.steps += size
    try:
        content = method(packed := c.read(source, size), min(room, _MAX_EXPANDED))
    except IndexError:
        return _BAD_BUFFER
    _expanded(c, name, packed, content, out)
    c.memory.put(done, len(content), 4)
    return 0


def from_base64(c: Call, text: str) -> bytes:
    digits = re.sub(r"[^A-Za-z0-9+/]", "", text.replace("-", "+").replace("_", "/"))
    content = base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==")
    c.made("decoded from base64", c.encode(text), content)
    return content


@MODELS.add("CryptStringToBinary*")
def string_to_binary(c: Call, source: int, length: I32, form: U32, out: int, size: int) -> int:
    text = re.sub("-----[^-]+-----", "", c.counted(source, length or -1))
    if form in _MAY_BE_BASE64:
        content = from_base64(c, text)
    else:
        digits = re.sub("[^0-9A-Fa-f]", "", text)
        content = binascii.unhexlify(digits[: len(digits) & ~1])
        c.made("decoded from hex", c.encode(text), content)
    if out:
        c.write(out, content)
    c.memory.put(size, len(content), 4)
    return 1


@MODELS.add("CryptBinaryToString*")
def binary_to_string(c: Call, source: int, size: U32, form: U32, out: int, length: int) -> int:
    content = c.read(source, size)
    if form & 0xFF == _BASE64:
        text = base64.b64encode(content).decode()
        text = text if form & _NO_LINE_ENDS else "\r\n".join(re.findall(".{1,64}", text))
    elif form & 0xFF == _RAW_HEX:
        text = content.hex()
    else:
        text = c.world.text(f"how {c.name} lays out text, which is not modelled")
    text += "" if form & _NO_LINE_ENDS else "\r\n"
    c.memory.put(length, c.put_text(out, text) + (not out), 4)
    return 1


@MODELS.add("EVP_DecodeBlock")
def decode_block(c: Call, out: int, source: int, size: I32) -> int:
    content = from_base64(c, c.counted(source, size))
    c.write(out, content := content + bytes(-len(content) % 3))
    return len(content)


@MODELS.add("b64_pton")
def b64_pton(c: Call, source: int, out: int) -> int:
    c.write(out, content := from_base64(c, c.text(source)))
    return len(content)


@MODELS.add("EVP_EncodeBlock")
def encode_block(c: Call, out: int, source: int, size: I32) -> int:
    return c.put_text(out, base64.b64encode(c.read(source, size)).decode())


@MODELS.add("memfrob")
def memfrob(c: Call, buffer: int, size: int) -> int:
    content = c.read(buffer, size)
    c.write(buffer, result := content.translate(bytes(byte ^ 42 for byte in range(256))))
    c.made("decoded", content, result)
    return buffer
