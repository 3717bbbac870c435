"""Puts the segments of one direction of a TCP connection in order (RFC 9293)."""

import io
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from luduan_tools.capture.flows import Side, distance
from luduan_tools.capture.record import Record
from luduan_tools.formats import FORMATS
from luduan_tools.scan.sniff import sniff

_MARGIN = 4096  # of carved content, kept so that a term across its edge is still found
_GAPS = "gaps in TCP streams"
_DOT = re.compile(rb"\n\.\r?\n")
_PLAUSIBLE = 1 << 30  # no acknowledgement runs further ahead than the largest window


@dataclass(slots=True)
class Stream:
    """The bytes that were captured, end to end. `gaps` says where others are missing."""

    content: bytes = b""
    starts: Sequence[int] = ()  # where each segment begins
    packets: Sequence[int] = ()
    gaps: Sequence[int] = ()
    opened: bool = False  # its first byte was captured
    closed: bool = False  # and its last
    cut: bool = False  # more was sent than was captured
    carved: list[tuple[int, int]] = field(default_factory=list)  # ranges that are members

    @property
    def unbroken(self) -> bool:
        return self.opened and not self.gaps

    def packet(self, at: int) -> int:
        return self.packets[bisect_right(self.starts, at) - 1]

    def run_end(self, at: int) -> int:
        """Where the first gap past this place is, or else the end."""
        index = bisect_right(self.gaps, at)
        return self.gaps[index] if index < len(self.gaps) else len(self.content)

    def before(self, at: int) -> "Stream":
        gaps = [gap for gap in self.gaps if gap < at]
        return Stream(self.content[:at], self.starts, self.packets, gaps, self.opened)

    def after(self, at: int) -> "Stream":
        """The rest, for the protocol that takes the connection over."""
        index = max(0, bisect_right(self.starts, at) - 1)
        starts = [start - at for start in self.starts[index:]]
        gaps = [gap - at for gap in self.gaps if gap > at]
        opened = at not in self.gaps
        return Stream(self.content[at:], starts, self.packets[index:], gaps, opened, self.closed)

    def rest(self) -> Iterator[tuple[int, bytes | memoryview, bool]]:
        """The stretches that are in no member: the first packet, and whether there are others."""
        if not self.content or self.carved == [(0, len(self.content))]:
            return
        if not (self.carved or self.gaps):
            yield self.packets[0], self.content, len(self.starts) > 1
            return
        # With any more of a container left in, the stream would be opened as a broken copy of it.
        spans = len(self.starts) > 1
        margin = _MARGIN if spans and (not self.carved or FORMATS[sniff(self.content)].plain) else 3
        holes = [(a + margin, b - margin) for a, b in self.carved if b - a > 2 * margin]
        at = 0
        for start, end in sorted([*holes, *((g, g) for g in (*self.gaps, len(self.content)))]):
            if at < start:
                is_most = start - at > len(self.content) // 2  # a view holds on to all of it
                source = memoryview(self.content) if is_most else self.content
                yield self.packet(at), source[at:start], self.packet(at) != self.packet(start - 1)
            at = max(at, end)


def assemble(side: Side, data: bytes, spill: bytearray, record: Record) -> Stream:
    """Where segments overlap, the one that starts first wins; a disagreement is counted."""
    if not (table := side.segments):
        if side.first is not None and _goes_on(side, side.first):
            record.skip(_GAPS)
        return Stream(opened=side.first is not None)
    origin = table[0] if side.first is None else side.first
    places = [distance(origin, sequence) for sequence in table[::4]]
    order = sorted(range(len(places)), key=places.__getitem__)
    content = io.BytesIO()  # which gives its bytes up without a copy
    starts, packets, gaps = array("I"), array("I"), []
    view, reach, opened = memoryview(data), None, False
    for index in order:
        place = places[index]
        _, offset, size, packet = table[4 * index : 4 * index + 4]
        if size == 1 and place == -1 and side.first is not None:
            continue  # a keep-alive probe
        spilled = offset - len(data)
        piece = view[offset : offset + size] if spilled < 0 else spill[spilled : spilled + size]
        if reach is None:
            reach, opened = place, side.first is not None and place == 0
            if side.first is not None and place:
                record.skip(_GAPS, packet)
        if place > reach:
            record.skip(_GAPS, packet)
            gaps.append(content.tell())
        elif place < reach:
            at = content.tell() - (reach - place)
            if size > 1 and content.getbuffer()[at : at + size] != piece[: reach - place]:
                record.skip("overlapping TCP segments that disagree", packet)
            if place + size <= reach:
                continue
            piece = piece[reach - place :]
        starts.append(content.tell())
        packets.append(packet)
        content.write(piece)
        reach = place + size
    if cut := _goes_on(side, origin + (reach or 0)):
        record.skip(_GAPS, table[-1])
    closed = side.last is not None and not cut
    return Stream(content.getvalue(), starts, packets, gaps, opened, closed, cut)


def _goes_on(side: Side, reach: int) -> bool:
    """Whether a FIN or an acknowledgement lies past the last captured byte."""
    if side.last is not None:
        return distance(reach, side.last) > 0
    # A FIN that was not captured takes one number.
    return side.acknowledged is not None and 1 < distance(reach, side.acknowledged) < _PLAUSIBLE


class Cursor:
    """Reads a stream of a protocol that talks in lines."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.at = 0

    def __bool__(self) -> bool:
        return self.at < len(self.stream.content)

    @property
    def packet(self) -> int:
        return self.stream.packet(self.at)

    def line(self) -> bytes:
        """The next line. One that a gap cuts is given as empty, since it could mislead."""
        content, start = self.stream.content, self.at
        limit = self.stream.run_end(start)
        end = content.find(b"\n", start, limit)
        self.at = limit if end < 0 else end + 1
        return b"" if end < 0 else content[start:end].removesuffix(b"\r")

    def take(self, size: int) -> tuple[bytes, bool]:
        """So many bytes, and whether all were captured."""
        start = self.at
        self.at = min(start + size, self.stream.run_end(start))
        return self.stream.content[start : self.at], self.at == start + size

    def dotted(self) -> tuple[bytes, bool]:
        """Lines up to one that holds only a dot (RFC 5321, 4.5.2), and whether they are whole."""
        content, start = self.stream.content, self.at
        stop = _DOT.search(content, max(0, start - 1))
        end, self.at = (stop.start() + 1, stop.end()) if stop else (len(content), len(content))
        lines = content[start:end].removeprefix(b".").replace(b"\n.", b"\n")
        return lines, bool(stop) and self.stream.run_end(start) >= self.at
