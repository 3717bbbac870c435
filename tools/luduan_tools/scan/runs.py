"""Finds runs of text in bytes, one encoding at a time.

Most pairs of bytes are a character in UTF-16, and many in GBK. So in those two, text beyond ASCII
counts only if it is in everyday characters and is framed as a program stores a string.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Run(NamedTuple):
    start: int
    length: int  # in bytes
    encoding: str
    text: str


def _repertoire(codec: str, leads: range) -> str:
    pairs = (bytes((lead, trail, 10)) for lead in leads for trail in range(0x40, 0xFF))
    return "".join(c for c in b"".join(pairs).decode(codec, "ignore") if c >= "\u4e00")


# The first levels of the national standards, which hold the characters in common use.
_EVERYDAY = (
    _repertoire("gb2312", range(0xB0, 0xD8))
    + _repertoire("big5", range(0xA4, 0xC6))
    + _repertoire("euc_jp", range(0xB0, 0xD0))
    + _repertoire("euc_kr", range(0xB0, 0xC9))
)
_SIGNS = (
    "\xa9\xae\xc0-\u017f\u0391-\u03ce\u0401-\u0457\u2013-\u2026"  # Latin, Greek, Cyrillic, dashes
    "\u3001-\u3011\u3041-\u30fc\uff01-\uff5e"  # East Asian punctuation, kana, full-width forms
)
_USUAL = re.compile(f"[{_SIGNS}{''.join(sorted(set(_EVERYDAY)))}]+")
_IS_WIDE_TEXT = np.zeros(1 << 16, bool)
_IS_WIDE_TEXT[[9, *range(32, 127)]] = True
_IS_WIDE_TEXT[[*map(ord, "".join(_USUAL.findall("".join(map(chr, range(1 << 16))))))]] = True
_CHUNK = 1 << 20
_ASCII_RUN = re.compile("[\t -~]+")
_SCRIPTS = [
    re.compile(f"[{r}]") for r in ("\xc0-\u017f", "\u0391-\u0457", "\u3041-\u9fff", "\uac00-\ud7a3")
]
_FOREIGN_START = re.compile("[^\t -~]*")
_FOREIGN_END = re.compile("(?s:.*)[\t -~]|")
_NARROW_TEXT = re.compile(rb"[\0\t\n\r -~]*")

_UTF8 = (
    rb"[\xc2-\xc5\xce-\xd1\xd7-\xd9][\x80-\xbf]|(?:\xe0[\xa4-\xb9]|[\xe1-\xec\xef][\x80-\xbf]"
    rb"|\xed[\x80-\x9f]|\xf0[\x9f-\xaa][\x80-\xbf])[\x80-\xbf]"
)
_GBK_RUN = re.compile(rb"(?>[\t -~]++|[\x81-\xfe][@-~\x80-\xfe])++(?![^\0\r\n])")
# For each byte: C starts a common character, T can end one, and NUL is no part of a string.
_GBK_CLASSES = bytes(
    ord("C" if 0xB0 <= b <= 0xD7 or b in (0xA1, 0xA3) else "T" if b > 0xA0 else "x")
    * (b >= 32 or b == 9)
    for b in range(256)
)
_GBK_CLUE = re.compile(rb"C[CT]C[CT][^\0]*+")
_LONG_UNFRAMED = 12  # everyday characters in a row that chance does not give


def width(text: str) -> int:
    """The length of a string, in which an East Asian character counts as two."""
    return len(text) if text.isascii() else len(text) + sum(c >= "\u3000" for c in text)


def narrow(data: bytes, shortest: int, utf8: bool) -> Iterator[Run]:
    if not utf8:
        for found in re.finditer(rb"[\t -~]{%d,}" % shortest, data):
            yield Run(found.start(), len(found[0]), "ascii", found[0].decode())
        return
    ahead = rb"(?=[\t -~\x80-\xf0]{%d})" % shortest
    for found in re.finditer(rb"%b(?>[\t -~]++|%b)++" % (ahead, _UTF8), data):
        if width(text := found[0].decode()) >= shortest:
            yield Run(found.start(), len(found[0]), "ascii" if text.isascii() else "utf-8", text)


def gbk(data: bytes, shortest: int) -> Iterator[Run]:
    classes = data.translate(_GBK_CLASSES)
    for clue in _GBK_CLUE.finditer(classes):
        found = _GBK_RUN.match(data, classes.rfind(b"\0", 0, clue.start()) + 1)
        if not found or len(raw := found[0]) < shortest:
            continue
        text = raw.decode("gbk", "replace")
        foreign = [c for c in text if not c.isascii()]
        rare = sum(not c.isascii() for c in _USUAL.sub("", text))
        is_utf8 = len(raw) > 4 and "\ufffd" not in raw.decode("utf-8", "replace")
        # One character repeated is padding: 0xCC, which compilers fill with, reads as 烫.
        if (
            rare * 4 <= len(foreign)
            and len(set(foreign)) > 1
            and "烫烫" not in text
            and not is_utf8
        ):
            yield Run(found.start(), len(raw), "gbk", text)


def wide(data: bytes, shortest: int, codec: str, shift: int) -> Iterator[Run]:
    for whole in _wide_spans(data, (shortest + 1) // 2, codec, shift):
        for start, text in _believable(data, whole.start, data[whole].decode(codec)):
            if len(text) > 1 and codec == "utf-16le" and _ends_narrow_string(data, start):
                start, text = start + 2, text[1:]
            if width(text) >= shortest:
                yield Run(start, 2 * len(text), codec, text)


def _wide_spans(data: bytes, shortest: int, codec: str, shift: int) -> Iterator[slice]:
    count = max(0, len(data) - shift) // 2
    order = "<u2" if codec == "utf-16le" else ">u2"
    units = np.frombuffer(memoryview(data)[shift : shift + 2 * count], order)
    chunks = (_IS_WIDE_TEXT.take(units[at : at + _CHUNK]) for at in range(0, count, _CHUNK))
    mask = b"".join([*(chunk.tobytes() for chunk in chunks), b"\0"])
    end = 0
    while (start := mask.find(b"\1" * shortest, end)) >= 0:
        end = mask.find(b"\0", start)
        yield slice(shift + 2 * start, shift + 2 * end)


def _believable(data: bytes, start: int, text: str) -> list[tuple[int, str]]:
    """A run as it stands if it reads as language, or else the ASCII parts of it."""
    if text.isascii():
        return [(start, text)]
    start, text = _vouched_for(data, start, text)
    foreign = _ASCII_RUN.sub("", text)
    # A table of small numbers, read a byte out of step, gives characters such as U+6000.
    tabular = 3 * foreign.encode("utf-16le")[::2].count(0) > len(foreign)
    if foreign and (tabular or sum(bool(script.search(foreign)) for script in _SCRIPTS) > 1):
        return [(start + 2 * found.start(), found[0]) for found in _ASCII_RUN.finditer(text)]
    return [(start, text)]


def _vouched_for(data: bytes, start: int, text: str) -> tuple[int, str]:
    """Drop the non-ASCII characters at an end of a run that nothing marks as a string's end."""
    end = start + 2 * len(text)
    before = data[max(0, start - 2) : start]
    opened = before in (b"", b"\xff\xfe", b"\xfe\xff") or before[-1] in (0, 2 * len(text) + 1)
    closed = data[end : end + 1] in b"\0\1\r\n"
    head, tail = _FOREIGN_START.match(text), _FOREIGN_END.match(text)
    assert head and tail
    if head.end() == len(text):
        framed = (opened and closed) or len(set(text)) >= _LONG_UNFRAMED
        misread = _NARROW_TEXT.fullmatch(data, start, end) and text[0] >= "\u3100"
        return start, text if framed and not misread and len(set(text)) > 1 else ""
    # ASCII text, read two bytes at a time, also gives everyday characters.
    first = head.end()
    if opened and not (first > 1 and _NARROW_TEXT.fullmatch(data, start, start + 2 * first)):
        first = 0
    return start + 2 * first, text[first : len(text) if closed else tail.end()]


def _ends_narrow_string(data: bytes, start: int) -> bool:
    """Whether the first character is really the last of an ASCII string, with its terminator."""
    return (
        start >= 3 and not data[start + 1] and all(32 <= b < 127 for b in data[start - 3 : start])
    )
