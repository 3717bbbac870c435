"""Turns stretches of printable bytes into the strings that a format stored there."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from luduan_tools.contract.findings import Location, Region
from luduan_tools.scan.clues import Survey
from luduan_tools.scan.scopes import Joined

_DER_STRING_TAGS = b"\x0c\x13\x16\x81\x82\x86"  # UTF8, Printable, IA5; e-mail, DNS name and URI
_GLUED_DER = 4  # printable bytes that the next element's tag and length can add


class Candidate(NamedTuple):
    offset: int
    text: str
    encoding: str
    framed: bool  # a terminator or a length shows that it is a string, and not chance
    glued: bool = False  # it may be several strings with nothing between them


def candidates(data: bytes) -> Iterator[Candidate]:
    """The strings that could hold an indicator."""
    survey = Survey(data)
    glued = survey.go_or_rust and data.startswith((b"MZ", b"\x7fELF", b"\xcf\xfa\xed\xfe"))
    spans = _referenced(data) if glued else []
    yield from _delimited(data, spans)
    for start, end, wide in survey.stretches():
        if wide:
            yield from _wide(data, start, end)
        elif glued:
            for bounds in _between(spans, start, end):
                yield _narrow(data, *bounds, glued=True)
        else:
            yield _narrow(data, start, end)


def _narrow(data: bytes, start: int, end: int, glued: bool = False) -> Candidate:
    """Take off what a format puts around a string, where that happens to be printable."""
    framed = data[start - 1 : start] in b"\0\n" and data[end : end + 1] in b"\0\r\n"
    for head in range(max(start, 2), min(start + 3, end - 3)):  # where it starts after a length
        tag, length = data[head - 2 : head]
        if tag in _DER_STRING_TAGS and 0 <= end - head - length <= _GLUED_DER and length > 6:
            start, end, framed, glued = head, head + length, True, False
            break
        # In a text file, the byte before a line is a line break, and the length is chance.
        if length == end - head and (head == start or data[end : end + 1] in (b"\0", b"\1")):
            start, framed = head, True
    return Candidate(start, _text(data[start:end]), "utf-8", framed, glued)


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def _wide(data: bytes, start: int, end: int) -> Iterator[Candidate]:
    """Part a stretch at the lengths that a string table puts before each of its strings."""
    last = data[end : end + 1]
    if start and not data[start - 1] and start % 2 and b" " < last < b"\x7f" and end + 1 == len(data):
        yield Candidate(start - 1, data[start - 1 :].decode("utf-16be", "replace"), "utf-16be", True)
        return
    text = data[start:end].decode("utf-16le", "replace")
    if data.startswith(b"\xfe\xff") and start % 2:
        yield Candidate(start - 1, text, "utf-16be", True)
        return
    before = int.from_bytes(data[max(0, start - 2) : start], "little")
    for at, length in ((0, before), (1, ord(text[0]))) if data.startswith(b"MZ") else ():
        pieces = []
        while length and at + length <= len(text):
            pieces.append(Candidate(start + 2 * at, text[at : at + length], "utf-16le", True))
            if at + length == len(text):
                if not at or data[end : end + 2] != b"\0\0" or data[start - 4 : start] == bytes(4):
                    yield from pieces
                    return
                break
            at, length = at + length + 1, ord(text[at + length])
    yield Candidate(start, text, "utf-16le", True)


def _referenced(data: bytes) -> list[tuple[int, int]]:
    """The offset and length of each string that Go or Rust code delimits, in order."""
    try:
        from luduan_tools.programs.unterminated import string_spans
    except ImportError:
        return []
    return string_spans(data)


def _delimited(data: bytes, spans: list[tuple[int, int]]) -> Iterator[Candidate]:
    if not spans:
        return
    nowhere = Location()
    joined = Joined([Region(data[offset : offset + length], nowhere) for offset, length in spans])
    for start, end, wide in Survey(joined.content).stretches():
        if not wide:
            index, inside = joined.index_at(start)
            yield Candidate(spans[index][0] + inside, _text(joined.content[start:end]), "utf-8", True)


def _between(spans: list[tuple[int, int]], start: int, end: int) -> Iterator[tuple[int, int]]:
    """The parts of a stretch that no span covers."""
    first = max(0, bisect_left(spans, (start, 0)) - 4)  # spans may nest
    for offset, length in spans[first : bisect_left(spans, (end, 0))]:
        if offset > start:
            yield start, offset
        start = max(start, offset + length)
    if start < end:
        yield start, end
