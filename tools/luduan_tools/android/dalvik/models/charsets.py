"""Java's character sets."""

import codecs
from typing import NamedTuple

from luduan_tools.android.dalvik.models.registry import CONSTANTS, NotKnown, pure
from luduan_tools.android.dalvik.values import Const, to_units
from luduan_tools.android.dex.encoding import paired

_CODECS = {
    name: codecs.lookup(codec)
    for codec, names in {
        "utf-8": "UTF8",
        "latin-1": "ISO88591 LATIN1 88591",
        "ascii": "USASCII ASCII",
        "utf-16-le": "UTF16LE",
        "utf-16-be": "UTF16BE",
        "gbk": "GBK GB2312",
        "gb18030": "GB18030",
        "cp1251": "WINDOWS1251 CP1251",
        "cp1252": "WINDOWS1252 CP1252",
    }.items()
    for name in names.split()
}


class Charset(NamedTuple):
    name: str


def _codec(charset: str | Charset) -> codecs.CodecInfo:
    name = charset if isinstance(charset, str) else charset.name
    return _CODECS[name.upper().replace("-", "").replace("_", "")]


def encode(string: str, charset: str | Charset = "UTF-8") -> bytes:
    return _codec(charset).encode(paired(string), "replace")[0]


def decode(raw: bytes, charset: str | Charset = "UTF-8") -> str:
    if charset in ("UTF-16", Charset("UTF-16")):
        if raw[:2] not in (b"\xff\xfe", b"\xfe\xff"):
            raise NotKnown  # Android and the JDK differ on the order without a mark
        raw, charset = raw[2:], "UTF-16LE" if raw[0] == 0xFF else "UTF-16BE"
    return to_units(_codec(charset).decode(raw, "replace")[0])


@pure("java.nio.charset.Charset", "forName defaultCharset")
def _charset(name: str = "UTF-8") -> Charset:
    return Charset(name)


pure("java.nio.charset.Charset", "name toString displayName")(lambda charset: charset.name)

for _owner in ("java.nio.charset.StandardCharsets", "kotlin.text.Charsets"):
    for _name in ("UTF-8", "ISO-8859-1", "US-ASCII", "UTF-16", "UTF-16LE", "UTF-16BE"):
        CONSTANTS[f"{_owner}.{_name.replace('-', '_')}"] = Const(
            "Ljava/nio/charset/Charset;", Charset(_name)
        )
