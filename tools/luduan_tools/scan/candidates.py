"""Turns stretches of printable bytes into the strings that a format stored there."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from luduan_tools.scan.clues import Survey

_DER_STRING_TAGS = (
    b"\x0c\x13\x16\x80\x81\x82\x86"  # UTF8, Printable, IA5; link, e-mail, DNS and URI
)
_COUNTED_STRINGS = (
    b"dex\n",
    b"\2\0\x0c\0",
    b"\3\0\x08\0",
    b"\xca\xfe\xba\xbe",
    b"PK",
)  # Android, Java
_GLUED_DER = 6  # printable bytes that the next element's tag and length can add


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
    if spans:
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
        # Elsewhere, a first character that equals the length of the rest is chance.
        counted = data.startswith(_COUNTED_STRINGS) and not data.startswith(b"http", start)
        if length == end - head and (head == start or counted):
            start, framed = head, True
    end += glued and data.startswith(b"\n", end)  # it shows where the last value ends
    return Candidate(start, _text(data[start:end]), "utf-8", framed, glued)


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def _wide(data: bytes, start: int, end: int) -> list[Candidate]:
    """Big-endian text is found as little-endian text that starts a byte later."""
    if start % 2 and not data[start - 1]:
        dangling = end + 1 == len(data) and data[end] > 0x20
        if dangling or data.startswith(b"\xfe\xff"):
            text = data[start - 1 : end + (1 if dangling else -1)].decode("utf-16be", "replace")
            return [Candidate(start - 1, text, "utf-16be", True)]
    whole = Candidate(start, data[start:end].decode("utf-16le", "replace"), "utf-16le", True)
    if data.startswith(b"MZ"):
        before = int.from_bytes(data[start - 2 : start], "little")
        if parts := _table_entries(whole, 0, before):
            return parts
        # The first character may be a length too, but one lucky guess must not cut a plain string.
        parts = _table_entries(whole, 1, ord(whole.text[0]))
        unterminated = not data.startswith(b"\0\0", end)
        if parts and (len(parts) > 3 or unterminated) and not whole.text.startswith("http"):
            return parts
    return [whole]


def _table_entries(whole: Candidate, at: int, length: int) -> list[Candidate]:
    """The strings of a resource table, each after its length, if they fill the stretch exactly."""
    entries, text = [], whole.text
    while length and at + length <= len(text):
        entries.append(whole._replace(offset=whole.offset + 2 * at, text=text[at : at + length]))
        if at + length == len(text):
            return entries
        at, length = at + length + 1, ord(text[at + length])
    return []


def _referenced(data: bytes) -> list[tuple[int, int]]:
    """The offset and length of each string that Go or Rust code delimits, in order."""
    from luduan_tools.programs.unterminated import string_spans

    return string_spans(data)


def _delimited(data: bytes, spans: list[tuple[int, int]]) -> Iterator[Candidate]:
    """Survey the strings again with terminators between them, which shows clues that were glued."""
    joined = b"\0\0".join([data[offset : offset + length] for offset, length in spans])
    starts = list(accumulate([length + 2 for _, length in spans], initial=0))
    for start, end, wide in Survey(joined).stretches():
        if not wide:
            index = bisect_right(starts, start) - 1
            offset = spans[index][0] + start - starts[index]
            yield Candidate(offset, _text(joined[start:end]), "utf-8", True)


def _between(spans: list[tuple[int, int]], start: int, end: int) -> Iterator[tuple[int, int]]:
    """The parts of a stretch that no span covers."""
    first = max(0, bisect_left(spans, (start, 0)) - 1)
    for offset, length in spans[first : bisect_left(spans, (end, 0))]:
        if offset > start:
            yield start, offset
        start = max(start, offset + length)
    if start < end:
        yield start, end
