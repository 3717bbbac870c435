"""Text in the character sets that MIME headers name (RFC 2047, RFC 2231)."""

import codecs
import re
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from encodings import normalize_encoding
from encodings.aliases import aliases

# A message may name any codec, so only these are loaded. Any other is read as UTF-8.
_CODECS = {
    name: codecs.lookup(name).name
    for name in (
        *("ascii", "utf_8", "utf_7", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "latin_1"),
        *("gb18030", "hz", "big5hkscs", "cp932", "euc_jp", "iso2022_jp_ext", "cp949"),
        *("koi8_r", "koi8_u", "cp437", "cp850", "cp866", "cp874", "mac_roman"),
        *(f"cp{number}" for number in range(1250, 1259)),
        *(f"iso8859_{number}" for number in (*range(2, 12), *range(13, 17))),
    )
}
# Mail programs give the old name and write its superset.
_CODECS |= {"gb2312": "gb18030", "gbk": "gb18030", "big5": "big5hkscs", "shift_jis": "cp932"}
_CODECS |= {"iso2022_jp": "iso2022_jp_ext", "euc_kr": "cp949", "tis_620": "cp874"}

_WORDS = re.compile(r"(?:=\?[\w*-]{1,40}\?[bBqQ]\?[^?]*+\?=(?:\s+(?==\?))?){1,256}", re.ASCII)


def decoded(content: bytes, charset: str | None) -> str:
    label = normalize_encoding(charset or "").lower()
    return content.decode(_CODECS.get(aliases.get(label, label), "utf-8"), "backslashreplace")


def words(header: str) -> str:
    """Undo a header's encoded words. A broken one stays as it is."""

    def plain(run: re.Match[str]) -> str:
        return "".join(decoded(*piece) for piece in _pieces(run[0])) or run[0]

    return _WORDS.sub(plain, header).encode(errors="replace").decode()


def word_bytes(header: str) -> bytes:
    """What the encoded words hold, whatever character set they claim."""
    return b"".join(raw for run in _WORDS.findall(header) for raw, _ in _pieces(run))


def _pieces(run: str) -> list[tuple[bytes, str | None]]:
    with suppress(HeaderParseError):
        return [(raw, charset) for raw, charset in decode_header(run) if isinstance(raw, bytes)]
    return []


def parameter_text(value: str | tuple[str | None, str | None, str]) -> str:
    """A parameter as the `email` package gives it. That would look up any codec that it names."""
    if isinstance(value, tuple):
        value = decoded(value[2].encode("latin-1", "replace"), value[0])
    return words(value)
