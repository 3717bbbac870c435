"""Base64, hex and URL coding."""

import base64
import re
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote_to_bytes

from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.models import charsets
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, model, pure, table
from luduan_tools.android.dalvik.values import MAX_LENGTH, Text, Value

_NO_PADDING, _NO_WRAP, _CRLF, _URL_SAFE = 1, 2, 4, 8


class Coder(NamedTuple):
    flags: int  # those of android.util.Base64
    strict: bool = True


def _decode(data: str | bytes, flags: int, strict: bool = False) -> bytes:
    raw = data.encode("latin-1", "replace") if isinstance(data, str) else data
    extra = b"-_" if flags & _URL_SAFE else b"+/"
    clean = re.sub(b"[^A-Za-z0-9=%s]" % re.escape(extra), b"", raw)
    digits = clean.rstrip(b"=")
    padded = digits + b"=" * (-len(digits) % 4)
    if (
        (strict and clean != raw)
        or b"=" in digits
        or len(digits) % 4 == 1
        or clean not in (digits, padded)
    ):
        raise Thrown("java.lang.IllegalArgumentException")
    return base64.b64decode(padded, extra)


def _encode(raw: bytes, flags: int) -> bytes:
    coded = base64.b64encode(raw, b"-_" if flags & _URL_SAFE else None)
    coded = coded.rstrip(b"=") if flags & _NO_PADDING else coded
    if flags & _NO_WRAP:
        return coded
    ending = b"\r\n" if flags & _CRLF else b"\n"
    return b"".join(coded[at : at + 76] + ending for at in range(0, len(coded), 76))


def _decoded(c: Call, source: Value, raw: bytes) -> Value:
    if type(source) is Text and source.known:
        c.m.sightings.superseded.add(source.known)
    return c.wrap(raw, "[B", c.trace(source))


@model("android.util.Base64", "decode", pure=True, fallible=True)
def _android_decode(c: Call, source: Value, *rest: int) -> Value:
    start, count, flags = (0, MAX_LENGTH, *rest)[-3:]
    return _decoded(c, source, _decode(c.plain(source)[start : start + count], flags))


@model("android.util.Base64", "encode encodeToString", pure=True)
def _android_encode(c: Call, source: Value, *rest: int) -> Value:
    start, count, flags = (0, MAX_LENGTH, *rest)[-3:]
    coded = _encode(c.plain(source)[start : start + count], flags)
    return c.wrap(coded if c.result == "[B" else coded.decode(), c.result, c.trace(source))


@model("java.util.Base64$Decoder", "decode", pure=True, fallible=True)
def _java_decode(c: Call, coder: Value, source: Value) -> Value:
    return _decoded(c, source, _decode(c.plain(source), *c.plain(coder)))


table(
    "java.util.Base64",
    {
        "getDecoder getEncoder": lambda: Coder(_NO_WRAP),
        "getUrlDecoder getUrlEncoder": lambda: Coder(_NO_WRAP | _URL_SAFE),
        "getMimeDecoder": lambda: Coder(0, strict=False),
    },
)
table(
    "java.util.Base64$Encoder",
    {
        "encode": lambda coder, raw: _encode(raw, coder.flags),
        "encodeToString": lambda coder, raw: _encode(raw, coder.flags).decode(),
        "withoutPadding": lambda coder: Coder(coder.flags | _NO_PADDING),
    },
)
table(
    "java.util.HexFormat",
    {
        "of": tuple,
        "parseHex": lambda _, digits: bytes.fromhex(digits),
        "formatHex": lambda _, raw: raw.hex(),
    },
)


@pure("java.net.URLEncoder", "encode")
def _form_encode(string: str, charset: str = "UTF-8") -> str:
    return quote_plus(charsets.encode(string, charset), "*").replace("~", "%7E")


@pure("java.net.URLDecoder", "decode")
def _form_decode(string: str, charset: str = "UTF-8") -> str:
    return _percent_decode(string.replace("+", " "), charset)


@pure("android.net.Uri", "encode")
def percent_encode(string: str, allowed: str | None = None) -> str:
    return quote(charsets.encode(string), "!'()*" + (allowed or ""))


@pure("android.net.Uri", "decode")
def _percent_decode(string: str, charset: str = "UTF-8") -> str:
    if re.search(r"%(?![0-9a-fA-F]{2})", string):
        raise NotKnown
    return re.sub(
        r"(?:%..)+", lambda run: charsets.decode(unquote_to_bytes(run[0]), charset), string
    )
