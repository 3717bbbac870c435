"""Finds runs of text in bytes, one encoding at a time.

Most pairs of bytes are a character in UTF-16, and many in GBK. So in those two, text beyond ASCII
counts only if it is in everyday characters and is framed as a program stores a string.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from luduan_tools.scan.views import View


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
_WIDE = re.compile(f"[\t -~{_SIGNS}{''.join(sorted(set(_EVERYDAY)))}]{{2,}}")
_FOREIGN_START = re.compile("[^\t -~]*")
_FOREIGN_END = re.compile("(?s:.*)[\t -~]|")
_NARROW_TEXT = re.compile(rb"[\0\t\n\r -~]*")

_UTF8 = (
    rb"[\xc2-\xc5\xce-\xd1\xd7-\xd9][\x80-\xbf]|(?:\xe0[\xa4-\xb9]|[\xe1-\xec\xef][\x80-\xbf]"
    rb"|\xed[\x80-\x9f]|\xf0[\x9f-\xaa][\x80-\xbf])[\x80-\xbf]"
)
_GBK_RUN = re.compile(rb"(?<![^\0-\x1f])(?:[\t -~]++|[\x81-\xfe][@-~\x80-\xfe])++(?![^\0\r\n])")
_GBK_COMMON = re.compile(rb"(?:[\xb0-\xd7\xa1\xa3][\xa1-\xfe]){2}")
_GBK_USUAL = re.compile(f"[{_SIGNS}{''.join(sorted(set(_EVERYDAY)))}]+")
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
    for found in re.finditer(rb"%b(?:[\t -~]++|%b)++" % (ahead, _UTF8), data):
        if width(text := found[0].decode()) >= shortest:
            yield Run(found.start(), len(found[0]), "ascii" if text.isascii() else "utf-8", text)


def gbk(data: bytes, shortest: int) -> Iterator[Run]:
    for found in _GBK_RUN.finditer(data):
        raw = found[0]
        if len(raw) < shortest or raw.isascii() or not _GBK_COMMON.search(raw):
            continue
        text = raw.decode("gbk", "replace")
        foreign = [c for c in text if not c.isascii()]
        rare = sum(not c.isascii() for c in _GBK_USUAL.sub("", text))
        is_utf8 = len(raw) > 4 and "\ufffd" not in raw.decode("utf-8", "replace")
        # One character repeated is padding: 0xCC, which compilers fill with, reads as 烫.
        if rare * 4 <= len(foreign) and len(set(foreign)) > 1 and not is_utf8:
            yield Run(found.start(), len(raw), "gbk", text)


def wide(data: bytes, shortest: int, codec: str, shift: int) -> Iterator[Run]:
    for start, _, text in View(data, codec, shift).matches(_WIDE):
        if 2 * len(text) < shortest:
            continue
        if not text.isascii():
            start, text = _vouched_for(data, start, text)
        if len(text) > 1 and codec == "utf-16le" and _ends_narrow_string(data, start):
            start, text = start + 2, text[1:]
        if width(text) >= shortest:
            yield Run(start, 2 * len(text), codec, text)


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
