"""The cheap decoders. On input that is not its own, each raises a ValueError that says why."""

import binascii
import re
import string
from typing import Literal

from luduan_tools.archives.streams import Fault, inflate

MAX_DECODED = 64 << 20

_BASE64 = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_BLANKS = b" \t\r\n\0"  # without its NULs, UTF-16 text is ASCII
_HEX_DECORATION = re.compile(rb"\\x|0x|[,:-]")
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class Incomplete(ValueError):
    """A stream that gave only `content`."""

    def __init__(self, cause: str, content: bytes) -> None:
        super().__init__(cause)
        self.content = content


def from_base64(data: bytes, alphabet: str = "") -> bytes:
    """Padding is optional. The 65th character of an alphabet, if it has one, is its padding."""
    digits = alphabet.encode()
    body = data.translate(None, bytes(set(_BLANKS) - set(digits)))
    body = body.rstrip(digits[64:] or (b"" if b"=" in digits else b"="))
    if digits and body.translate(None, digits[:64]):
        raise ValueError("it has characters outside the alphabet")
    body = body.translate(bytes.maketrans(digits[:64], _BASE64) if digits else _URL_SAFE)
    try:
        return binascii.a2b_base64(body + b"=" * (-len(body) % 4), strict_mode=True)
    except binascii.Error:
        raise ValueError("it is not base64") from None


def from_hex(data: bytes) -> bytes:
    try:
        return binascii.a2b_hex(_HEX_DECORATION.sub(b"", data.translate(None, _BLANKS)))
    except binascii.Error:
        raise ValueError("it is not hex") from None


def xor(data: bytes, key: bytes) -> bytes:
    if len(key) == 1:
        return data.translate(bytes(byte ^ key[0] for byte in range(256)))
    stream = (key * (len(data) // len(key) + 1))[: len(data)]
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))


def decompress(data: bytes, wrapper: Literal["zlib", "gzip", "deflate"]) -> bytes:
    content, _, fault = inflate(data, MAX_DECODED, wrapper)
    if fault is Fault.TOO_LARGE:
        raise Incomplete(f"it expands past the limit of {MAX_DECODED >> 20} MB", content)
    if fault:
        raise Incomplete(f"the stream is {fault}", content)
    return content


def as_text(data: bytes) -> str | None:
    """The text that these bytes are, in UTF-8 or UTF-16, less its terminator."""
    wide = data.startswith(b"\xff\xfe") or data[1:4:2] == b"\0\0"
    try:
        text = data.decode("utf-16le" if wide else "utf-8").rstrip("\0").removeprefix("\ufeff")
    except UnicodeDecodeError:
        return None
    return text if text and not _CONTROL.search(text) else None
