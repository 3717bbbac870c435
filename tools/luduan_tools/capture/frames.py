"""Walks the packet records of a pcap or pcapng file.

Formats: draft-ietf-opsawg-pcap and draft-ietf-opsawg-pcapng.
"""

import struct
from collections.abc import Generator, Iterator
from typing import NamedTuple

from luduan_tools.capture.record import NO_TIME, Record

# Link type, start and end of the captured bytes, length on the wire, nanoseconds since 1970.
Frame = tuple[int, int, int, int, int]

NOT_A_PACKET = -1  # the link type of a record that Wireshark numbers, but that holds no traffic
NO_INTERFACE = -2

_SECOND = 10**9
_PCAP = {  # byte order, and nanoseconds in a tick
    b"\xd4\xc3\xb2\xa1": ("<", 1000),
    b"\xa1\xb2\xc3\xd4": (">", 1000),
    b"\x4d\x3c\xb2\xa1": ("<", 1),
    b"\xa1\xb2\x3c\x4d": (">", 1),
}
_SECTION = b"\x0a\x0d\x0d\x0a"
_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_INTERFACE, _OBSOLETE, _SIMPLE, _ENHANCED = 1, 2, 3, 6
_NUMBERED = {9, 0x00000BAD, 0x40000BAD}  # journal entries and custom blocks
_SHORTEST = {_INTERFACE: 20, _OBSOLETE: 32, _SIMPLE: 16, _ENHANCED: 32}
_RESOLUTION, _TIME_OFFSET = 9, 14
_CUT = "bytes left unread because the capture is cut short or damaged"


class _Interface(NamedTuple):
    link: int
    snap: int = 0
    ticks: int = 10**6  # in a second
    offset: int = 0


def is_capture(data: bytes) -> bool:
    return data[:4] in _PCAP or data.startswith(_SECTION)


def frames(data: bytes, record: Record) -> Iterator[Frame]:
    end = yield from (_pcapng if data.startswith(_SECTION) else _pcap)(data)
    if end < len(data):
        record.skip(_CUT, len(record.times) + 1, len(data) - end)


def _pcap(data: bytes) -> Generator[Frame, None, int]:
    size = len(data)
    if size < 24:
        return 0
    order, tick = _PCAP[data[:4]]
    link = struct.unpack_from(order + "I", data, 20)[0] & 0xFFFF  # the rest describes the FCS
    header = struct.Struct(order + "IIII").unpack_from
    at = 24
    while at + 16 <= size:
        seconds, fraction, captured, sent = header(data, at)
        end = at + 16 + captured
        if end > size or not (captured or sent or seconds):  # zeros are space never written
            break
        yield link, at + 16, end, sent, seconds * _SECOND + fraction * tick
        at = end
    return at


def _pcapng(data: bytes) -> Generator[Frame, None, int]:
    at = 0
    while data.startswith(_SECTION, at) and (order := _ORDERS.get(data[at + 8 : at + 12])):
        end = yield from _section(data, at, order)
        if end == at:
            break
        at = end
    return at


def _section(data: bytes, start: int, order: str) -> Generator[Frame, None, int]:
    block = struct.Struct(order + "II").unpack_from
    timed = {
        _ENHANCED: struct.Struct(order + "IIIII").unpack_from,
        _OBSOLETE: struct.Struct(order + "HxxIIII").unpack_from,
    }
    interfaces: dict[int, _Interface] = {}
    missing = _Interface(NO_INTERFACE)
    at, size = start, len(data)
    while at + 12 <= size:
        kind, length = block(data, at)
        end = at + length
        if length < _SHORTEST.get(kind, 12) or end > size or (kind == 0x0A0D0D0A and at > start):
            break
        if kind in timed:
            index, high, low, captured, sent = timed[kind](data, at + 8)
            if captured > length - 32:
                break
            link, _, ticks, offset = interfaces.get(index, missing)
            time = (high << 32 | low) * _SECOND // ticks + offset
            yield link, at + 28, at + 28 + captured, sent, time if 0 <= time < 1 << 63 else NO_TIME
        elif kind == _SIMPLE:
            sent = block(data, at + 4)[1]
            link, snap, *_ = interfaces.get(0, missing)
            yield link, at + 12, at + 12 + min(sent, snap or sent, length - 16), sent, NO_TIME
        elif kind == _INTERFACE:
            interfaces[len(interfaces)] = _interface(data[at + 8 : end - 4], order)
        elif kind in _NUMBERED:
            yield NOT_A_PACKET, at, at, 0, NO_TIME
        at = end
    return at


def _interface(body: bytes, order: str) -> _Interface:
    interface = _Interface(*struct.unpack_from(order + "HxxI", body))
    at = 8
    while at + 4 <= len(body):
        code, length = struct.unpack_from(order + "HH", body, at)
        value = body[at + 4 : at + 4 + length]
        if code == _RESOLUTION and value:
            base = 2 if value[0] & 0x80 else 10
            interface = interface._replace(ticks=base ** (value[0] & 0x7F))
        elif code == _TIME_OFFSET and len(value) == 8:
            interface = interface._replace(offset=struct.unpack(order + "q", value)[0] * _SECOND)
        at += 4 + length + -length % 4
    return interface
