"""Streams and readers over known content, compression, and `ByteBuffer`."""

import re
import zlib
from typing import Any, NamedTuple

from luduan_tools.android.dalvik.arithmetic import narrow, signed
from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.models import charsets
from luduan_tools.android.dalvik.models.registry import (
    CONSTANTS,
    Call,
    NotKnown,
    harmless,
    model,
    table,
)
from luduan_tools.android.dalvik.models.strings import built, cut, store
from luduan_tools.android.dalvik.values import (
    MAX_LENGTH,
    Const,
    Obj,
    Text,
    Trace,
    Value,
    text,
    to_units,
)
from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.dex.encoding import mutf8
from luduan_tools.archives.streams import inflate
from luduan_tools.archives.zip import Zip

_INPUT = "java.io.InputStream java.io.Reader"
_BUFFER = "java.io.ByteArrayOutputStream"
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|$)")
_SIZES = {"B": 1, "Z": 1, "S": 2, "C": 2, "I": 4, "J": 8}


class Source(NamedTuple):
    content: Any  # bytes for a stream, str for a reader
    at: int = 0


def opened(c: Call, content: bytes | str, trace: Trace, under: Value = None) -> Obj:
    c.pay(len(content) // 16)
    c.m.decoders.read(content)
    kind = "Ljava/io/InputStream;" if isinstance(content, bytes) else "Ljava/io/Reader;"
    stream = c.m.heap.new(kind, Source(content), trace)
    stream.copied = getattr(under, "copied", None)
    return stream


def drain(c: Call, stream: Obj, most: int = MAX_LENGTH * 16) -> Any:
    content, at = c.state(stream, Source)
    taken = content[at : at + max(most, 0)]
    c.m.heap.assign(stream, Source(content, at + len(taken)))
    return taken


def _exactly(c: Call, stream: Obj, count: int) -> bytes:
    if len(taken := drain(c, stream, count)) < count:
        raise Thrown("java.io.EOFException")
    return bytes(taken)


def _numbers(content: bytes | str) -> list[int]:
    return (
        list(map(ord, content))
        if isinstance(content, str)
        else memoryview(content).cast("b").tolist()
    )


@model(
    "java.io.ByteArrayInputStream java.io.StringReader java.io.CharArrayReader", "<init>", pure=True
)
def _over(c: Call, this: Obj, source: Value, start: int = 0, count: int = MAX_LENGTH) -> Obj:
    stream = opened(c, c.plain(source)[start : start + count], c.trace(source))
    return c.view(stream, source) if type(source) is Obj else stream


@model("java.io.BufferedInputStream java.io.DataInputStream java.io.BufferedReader", "<init>")
def _buffered(c: Call, this: Obj, stream: Value, *size: Value) -> Value:
    return stream


@model("java.io.InputStreamReader java.util.Scanner", "<init>")
def _reader(c: Call, this: Obj, stream: Value, *charset: Value) -> Obj:
    content = c.plain(stream) if type(stream) is Text else drain(c, stream)
    if isinstance(content, bytes):
        content = charsets.decode(content, *map(c.plain, charset))
    return opened(c, content, Trace("", (stream.trace,)), stream)


@model(_INPUT, "read readFully")
def _read(
    c: Call, this: Obj, array: Obj | None = None, at: int = 0, count: int | None = None
) -> int:
    if array is None:
        taken = drain(c, this, 1)
        return ord(taken) if taken else -1
    count = len(c.state(array, list)) if count is None else count
    taken = _exactly(c, this, count) if c.name == "readFully" else drain(c, this, count)
    store(c, array, at, _numbers(taken), this)
    return len(taken) if taken or not count else -1


@model(f"{_INPUT} java.util.Scanner", "available ready hasNextLine", pure=True)
def _available(c: Call, this: Obj) -> int:
    content, at = c.state(this, Source)
    return len(content) - int(at) if c.result == "I" else int(at < len(content))


model(_INPUT, "skip skipBytes")(lambda c, this, count: len(drain(c, this, count)))
harmless(f"{_INPUT} java.util.Scanner {_BUFFER} java.util.zip.Inflater", "close flush end")


@model("java.io.InputStream", "readAllBytes readNBytes")
def _read_all(c: Call, this: Obj, *most: int) -> Value:
    return c.wrap(drain(c, this, *most), "[B", this.trace)


@model("kotlin.io.TextStreamsKt kotlin.io.ByteStreamsKt", "readText readBytes")
def _read_everything(c: Call, stream: Obj, *size: Value) -> Value:
    return c.wrap(drain(c, stream), c.result, stream.trace)


@model("java.io.BufferedReader java.util.Scanner", "readLine nextLine")
def _read_line(c: Call, this: Obj) -> Value:
    content, at = c.state(this, Source)
    if at >= len(content) or not (line := _LINE.match(content, at)):
        return 0
    drain(c, this, len(line[0]))
    return text(line[1], this.trace)


@model("java.util.Scanner", "useDelimiter")
def _delimit(c: Call, this: Obj, pattern: Value) -> Obj:
    """Only the idiom that reads everything as one token."""
    if c.plain(pattern) not in ("\\A", "\\z"):
        raise NotKnown
    return c.m.heap.new(
        "Ljava/util/Iterator;", [text(all_)] if (all_ := drain(c, this)) else [], this.trace
    )


@model(
    "java.io.DataInputStream",
    "readByte readBoolean readShort readChar readInt readLong"
    " readUnsignedByte readUnsignedShort readUTF",
)
def _read_typed(c: Call, this: Obj) -> Value:
    if c.name == "readUTF":
        raw = _exactly(c, this, int.from_bytes(_exactly(c, this, 2)))
        return text(to_units(mutf8(raw)), this.trace)
    size = {"readUnsignedByte": 1, "readUnsignedShort": 2}.get(c.name) or _SIZES[c.result]
    return narrow(int.from_bytes(_exactly(c, this, size)), c.result)


@model(_BUFFER, "<init> reset")
def _new_buffer(c: Call, this: Obj, *size: Value) -> None:
    c.reset(this, [])


@model(_BUFFER, "write writeBytes")
def _write(c: Call, this: Obj, source: Value, *span: int) -> None:
    if c.parameters[0] == "I":
        c.edit(this, list).append(signed(source, 8))
        return
    data = c.state(source, list)
    c.pay(len(data) + len(this.state) // 64)
    c.edit(this, list).extend(cut(data, span[0], span[0] + span[1]) if span else data)
    this.trace = Trace("", (this.trace, source.trace))


@model(_BUFFER, "toByteArray toString size", pure=True)
def _written(c: Call, this: Obj, *charset: Value) -> Value:
    if c.name == "size":
        return len(c.state(this, list))
    c.pay(len(c.state(this, list)))
    array = c.m.heap.new("[B", this.state.copy(), this.trace)
    if c.name == "toByteArray":
        return array
    return built(c, charsets.decode(c.plain(array), *map(c.plain, charset)), array)


def _inflated(raw: bytes, wrapper: Any) -> bytes:
    expanded = inflate(raw, MAX_LENGTH, wrapper)
    if expanded.fault:
        raise NotKnown
    return expanded.content


@model("java.util.zip.GZIPInputStream java.util.zip.InflaterInputStream", "<init>", fallible=True)
def _decompress(c: Call, this: Obj, stream: Obj, inflater: Value = 0, *size: Value) -> Obj:
    wrapper = (
        "gzip" if "GZIP" in c.reference.owner else c.state(inflater, str) if inflater else "zlib"
    )
    return opened(c, _inflated(drain(c, stream), wrapper), c.trace(stream), stream)


class _Entry(bytes):
    """The content of an archive's member, which knows the members after it."""

    following: tuple[tuple[str, bytes], ...] = ()


def _before(members: tuple[tuple[str, bytes], ...], content: bytes = b"") -> Source:
    entry = _Entry(content)
    entry.following = members
    return Source(entry)


@model("java.util.zip.ZipInputStream", "<init>", fallible=True)
def _unzip(c: Call, this: Obj, stream: Obj) -> Obj:
    members = []
    try:
        archive = Zip(raw := drain(c, stream))
        for entry in archive.entries:
            read = archive.read(entry, MAX_LENGTH)
            c.pay(64 + len(read.content))
            if read.fault or c.m.fuel < c.m.floor or not raw.startswith(b"PK\3\4"):
                raise NotKnown
            members.append((entry.name, read.content))
    except DAMAGE:
        raise NotKnown from None
    if archive.fault:
        raise NotKnown
    return c.m.heap.new(c.result, _before(tuple(members)), c.trace(stream))


@model("java.util.zip.ZipInputStream", "getNextEntry")
def _next_entry(c: Call, this: Obj) -> Value:
    if not (members := c.state(this, Source).content.following):
        return 0
    c.m.heap.assign(this, _before(members[1:], members[0][1]))
    return Const(c.result, members[0][0])


harmless("java.util.zip.ZipInputStream", "closeEntry")
table("java.util.zip.ZipEntry", {"getName": str, "isDirectory": lambda name: name.endswith("/")})


@model("java.util.zip.Inflater", "<init>")
def _inflater(c: Call, this: Obj, bare: int = 0) -> None:
    c.m.heap.assign(this, ("zlib", "deflate")[bare])


@model("java.util.zip.Inflater", "setInput")
def _set_input(c: Call, this: Obj, array: Obj, start: int = 0, count: int = MAX_LENGTH) -> None:
    content = _inflated(c.plain(array)[start : start + count], c.state(this, str))
    c.pay(len(content))
    c.m.heap.assign(this, Source(content))
    this.trace = c.trace(array)


model("java.util.zip.Inflater", "inflate")(lambda c, *given: max(0, _read(c, *given)))
model("java.util.zip.Inflater", "finished needsInput")(lambda c, this: 1 - _available(c, this))


@model("java.util.zip.CRC32", "<init> reset update")
def _checksum(
    c: Call, this: Obj, source: Value = None, start: int = 0, count: int = MAX_LENGTH
) -> None:
    raw = (
        b"" if source is None else bytes([source & 255]) if type(source) is int else c.plain(source)
    )
    c.m.heap.assign(
        this, zlib.crc32(raw[start : start + count], c.state(this, int) if c.parameters else 0)
    )


model("java.util.zip.CRC32", "getValue")(lambda c, this: c.state(this, int))


class Buffer(NamedTuple):
    array: Obj
    at: int
    limit: int
    order: Any = "big"


_BYTE_BUFFER = "java.nio.ByteBuffer"
for _name, _order in (("BIG_ENDIAN", "big"), ("LITTLE_ENDIAN", "little")):
    CONSTANTS[f"java.nio.ByteOrder.{_name}"] = Const("Ljava/nio/ByteOrder;", _order)


@model(_BYTE_BUFFER, "wrap allocate allocateDirect", pure=True)
def _buffer(c: Call, array: Value, start: int = 0, count: int | None = None) -> Obj:
    if c.name != "wrap":
        c.pay(array)
        array = c.m.heap.new("[B", [0] * array)
    end = len(c.state(array, list)) if count is None else start + count
    return c.m.heap.new(c.result, Buffer(array, start, end), array.trace, array)


@model(_BYTE_BUFFER, "order flip rewind position remaining hasRemaining array")
def _buffer_state(c: Call, this: Obj, *given: Value) -> Value:
    old = c.state(this, Buffer)
    if not given and c.name not in ("flip", "rewind"):
        left = old.limit - old.at
        return {
            "array": old.array,
            "position": old.at,
            "remaining": left,
            "hasRemaining": int(left > 0),
        }[c.name]
    if c.name == "order":
        new = old._replace(order=c.plain(given[0]))
    else:
        new = old._replace(
            at=given[0] + 0 if given else 0, limit=old.at if c.name == "flip" else old.limit
        )
    c.m.heap.assign(this, new)
    return this


@model("java.nio.charset.Charset", "decode")
def _decode(c: Call, charset: Value, this: Obj) -> Value:
    """The result stands for a `CharBuffer`, of which only the text is ever wanted."""
    return built(c, charsets.decode(remaining(c, this), c.plain(charset)), this.base)


def remaining(c: Call, this: Obj) -> bytes:
    array, at, limit, _ = c.state(this, Buffer)
    return bytes(c.plain(array)[_span(c, this, limit - at)])


def _span(c: Call, this: Obj, size: int, at: int | None = None) -> slice:
    buffer = c.state(this, Buffer)
    start = buffer.at if at is None else at
    cut(range(buffer.limit), start, start + size)
    if at is None:
        c.m.heap.assign(this, buffer._replace(at=start + size))
    return slice(start, start + size)


@model(_BYTE_BUFFER, "get getShort getChar getInt getLong")
def _buffer_get(
    c: Call, this: Obj, first: Value = None, at: int = 0, count: int | None = None
) -> Value:
    buffer = c.state(this, Buffer)
    if c.result in _SIZES:
        raw = bytes(
            b & 255 for b in c.state(buffer.array, list)[_span(c, this, _SIZES[c.result], first)]
        )
        return narrow(int.from_bytes(raw, buffer.order), c.result)
    span = _span(c, this, len(c.state(first, list)) if count is None else count)
    store(c, first, at, c.state(buffer.array, list)[span], this)
    return this


@model(_BYTE_BUFFER, "put putShort putChar putInt putLong")
def _buffer_put(c: Call, this: Obj, value: Value) -> Obj:
    buffer, size = c.state(this, Buffer), _SIZES.get(c.parameters[0])
    data = (
        _numbers((value % 256**size).to_bytes(size, buffer.order)) if size else c.state(value, list)
    )
    store(c, buffer.array, _span(c, this, len(data)).start, data, value)
    return this
