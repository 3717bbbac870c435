"""Finds the few strings of a sample that could hold an indicator, without reading the others."""

import re
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import hyperscan

from luduan_tools.scan.shapes import UNIX_ROOTS

# Every indicator holds one of these, and ends no sooner. `~` stands where UTF-16 has a NUL.
_CLUES = (
    r"[a-zA-Z45]~:~/~/~",
    r"[a-zA-Z0-9]~\.~[a-z]~[a-z]~",
    r"[A-Z0-9]~\.~(?:C~O~M~|N~E~T~|O~R~G~)",
    r"\d~\.~(?:\d~){1,3}\.~(?:\d~){1,3}\.~\d~",
    r"[A-Za-z]~[:%]~\\~[\w$%.{\\]~",
    r"\\~\\~[\w.?]~[\w.\\-]~[\w.\\?-]~[\w.\\:-]~",
    r"(?:H~K~[ELCU]~[A-Z\\]~|(?i:w~a~r~e~\\~|s~t~e~m~\\~|s~t~r~y~\\~))",
    "/~(?:" + re.sub(r"\w", r"\g<0>~", UNIX_ROOTS) + ")/~",
    r"[23f]~[0-9a-f]~[0-9a-f]~[0-9a-f]~:~(?:[0-9a-f]~){0,4}:~",
    r"(?:[a-zA-Z0-9]~){26}",
)
_UNTERMINATED_MARKS = (rb"\xff Go buildinf:", rb"Go build ID: ", rb"/rustc/[0-9a-f]{8}")

_WIDE, _MARK = 1, 2  # a narrow clue has id 0
_DATABASE = hyperscan.Database()
_DATABASE.compile(
    [
        *(c.replace("~", gap).encode() for gap in ("", r"\x00") for c in _CLUES),
        *_UNTERMINATED_MARKS,
    ],
    ids=[0] * len(_CLUES) + [_WIDE] * len(_CLUES) + [_MARK] * len(_UNTERMINATED_MARKS),
)

_REACH = 600  # characters before a clue in which its indicator may start
_PIECE = 1 << 16  # long text is read in pieces of about this many characters
_UTF8 = rb"[\xc3-\xdf][\x80-\xbf]|[\xe1-\xec\xef][\x80-\xbf]{2}"
_UTF8_BACKWARDS = rb"[\x80-\xbf][\xc3-\xdf]|[\x80-\xbf]{2}[\xe1-\xec\xef]"
# Between two .NET strings stand a flag, 0 or 1, and a length, which would read as a CJK character.
_WIDE_LETTER = rb"[\xc0-\xff]\0|[\x02-\xff][\x04\x30\x4e-\x9f]|\0\x4e(?![ -~]\0)"
_FORWARDS = (
    re.compile(rb"(?:[\t\r\n -~]{1,256}+|%b){0,256}+[!#-&(-~]{0,8192}+" % _UTF8),
    re.compile(rb"(?:[\t\r\n -~]\0){0,%d}+(?:[!#-&(-~]\0){0,8192}+" % _PIECE),
)
_WIDE_TAIL = re.compile(rb"(?:[ -~]\0|%b){1,300}+(?=[\0\1]|\Z)" % _WIDE_LETTER)
_BACKWARDS = (
    re.compile(rb"(?:[\t\r\n -~]++|%b)*+" % _UTF8_BACKWARDS),
    re.compile(rb"(?:\0[\t\r\n -~])*+"),
)
_DER_STRING_TAGS = b"\x0c\x13\x16\x81\x82\x86"  # UTF8, Printable, IA5; e-mail, DNS name and URI


class Candidate(NamedTuple):
    offset: int
    text: str
    encoding: str
    framed: bool  # a terminator or a length shows that it is a string


class Survey:
    """One pass over the data, which notes where each string with a clue starts and ends."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.unterminated = False  # built by Go or Rust, whose strings run into each other
        self._spans = array("q")  # start, end and width of each
        self._read = [0, 0]  # how far narrow and wide text has been taken
        _DATABASE.scan(data, self._on_clue)

    def _on_clue(self, wide: int, _start: int, end: int, _flags: int, _context: object) -> None:
        if wide == _MARK:
            self.unterminated = True
        elif end > self._read[wide]:
            data = self.data
            earliest = max(self._read[wide], end - (_REACH << wide))
            start = end - _length(_BACKWARDS[wide], data[earliest:end][::-1], 0)
            end += _length(_FORWARDS[wide], data, end)
            if wide:
                end += _length(_WIDE_TAIL, data, end)
            self._read[wide] = end
            self._spans.extend((start, end, wide))

    def candidates(self) -> Iterator[Candidate]:
        data, numbers = self.data, iter(self._spans)
        for start, end, wide in zip(numbers, numbers, numbers, strict=True):
            yield from (
                _wide_strings(data, start, end) if wide else _narrow_strings(data, start, end)
            )


def _length(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    return found.end() - at if (found := pattern.match(data, at)) else 0


def _narrow_strings(data: bytes, start: int, end: int) -> Iterator[Candidate]:
    """Take off what a format puts around a string, where that happens to be printable."""
    framed = data[start - 1 : start] in b"\0" and data[end : end + 1] in b"\0"
    for head in (start, start + 1, start + 2):  # where the text starts, if a length precedes it
        if not 2 <= head < end:
            continue
        tag, length = data[head - 2 : head]
        if tag in _DER_STRING_TAGS and end - head - 4 <= length <= end - head and length > 3:
            start, end, framed = head, head + length, True
            break
        if length == end - head:
            start, framed = head, True
    yield Candidate(start, data[start:end].decode("utf-8", "surrogateescape"), "utf-8", framed)


def _wide_strings(data: bytes, start: int, end: int) -> Iterator[Candidate]:
    """Part a run at the lengths that a resource's string table puts before each string."""
    text = data[start:end].decode("utf-16le")
    before = int.from_bytes(data[max(0, start - 2) : start], "little")
    for at, length in ((0, before), (1, ord(text[:1] or "\0"))):
        pieces = []
        while length and at + length <= len(text):
            pieces.append(Candidate(start + 2 * at, text[at : at + length], "utf-16le", True))
            if at + length == len(text):
                yield from pieces
                return
            at, length = at + length + 1, ord(text[at + length])
    yield Candidate(start, text, "utf-16le", True)
