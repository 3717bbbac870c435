"""Sorts TCP segments and UDP datagrams into conversations."""

import struct
from array import array
from dataclasses import dataclass

from luduan_tools.capture.record import Ends, Record

MAX_FLOWS = 500_000  # of each transport

_FIN, _SYN, _RESET, _ACK = 1, 2, 4, 16
_TCP = struct.Struct(">IIBB").unpack_from
_PORTS = struct.Struct(">HH").unpack
_WINDOW = 1 << 24  # how far ahead of a late SYN its own data can be


def distance(origin: int, sequence: int) -> int:
    """How far one sequence number is past another, allowing for wrapping."""
    return (sequence - origin + (1 << 31) & 0xFFFFFFFF) - (1 << 31)


@dataclass(slots=True)
class Side:
    """What one end of a TCP connection sent."""

    first: int | None = None  # the sequence number of its first byte, if its SYN was seen
    last: int | None = None  # the one past its last byte, if its FIN was seen
    acknowledged: int | None = None  # by the other end, most recently
    segments: "array[int] | None" = None  # sequence number, offset, size and packet of each


@dataclass(slots=True)
class Flow:
    """A conversation. Side 0 sent its first packet."""

    addresses: tuple[str, str]
    ports: tuple[int, int]
    packet: int
    sides: tuple[Side, ...] = ()  # none for UDP
    client: int | None = None  # the side that asked, once that is known
    protocol: str = ""
    packets: int = 0
    size: int = 0
    reset: bool = False

    def ends(self, client: int, protocol: str) -> Ends:
        addresses, ports = self.addresses, self.ports
        server = 1 - client
        return Ends(addresses[client], ports[client], addresses[server], ports[server], protocol)

    def likely_client(self) -> int:
        if self.client is not None:
            return self.client
        return int(self.ports[0] < self.ports[1] and (self.ports[0] < 1024 or bool(self.sides)))


class Table:
    """The conversations of one transport, in the order in which they began."""

    def __init__(self, record: Record, transport: str) -> None:
        self.flows: list[Flow] = []
        self.transport = transport
        self.overflowed = False
        self._record = record
        self._open: dict[bytes, Flow] = {}

    def find(self, pair: bytes, ports: bytes) -> tuple[Flow | None, int]:
        """The conversation of a packet, and the side that sent it."""
        if flow := self._open.get(pair + ports):
            return flow, 0
        half = len(pair) >> 1
        return self._open.get(pair[half:] + pair[:half] + ports[2:] + ports[:2]), 1

    def begin(self, pair: bytes, ports: bytes, addresses: tuple[str, str], packet: int) -> Flow:
        flow = Flow(addresses, _PORTS(ports), packet)
        if len(self.flows) < MAX_FLOWS:
            self.flows.append(flow)
            self._open[pair + ports] = flow
        else:
            self.overflowed = True
            limit = f"the limit of {MAX_FLOWS:,} {self.transport.upper()} conversations"
            self._record.skip(f"packets past {limit}", packet)
        return flow


class Connections(Table):
    """Segments are kept as offsets into the capture, or past its end into `spill`."""

    def __init__(self, record: Record, data: bytes) -> None:
        super().__init__(record, "tcp")
        self._data = data
        self.spill = bytearray()  # payloads that came in IP fragments

    def add(
        self, data: bytes, at: int, end: int, pair: bytes, addresses: tuple[str, str], packet: int
    ) -> bool:
        """Take a segment, and say whether its header is sound."""
        sequence, acknowledged, words, flags = _TCP(data, at + 4)
        start = at + (words >> 4 << 2)
        if words < 0x50 or start > end:
            return False
        ports = data[at : at + 4]
        flow, sender = self.find(pair, ports)
        if flags & _SYN:
            sequence = sequence + 1 & 0xFFFFFFFF
            if flow and _is_another(flow, flow.sides[sender], sequence):
                if sender:
                    half = len(pair) >> 1
                    del self._open[pair[half:] + pair[:half] + ports[2:] + ports[:2]]
                flow = None
        if not flow:
            flow, sender = self.begin(pair, ports, addresses, packet), 0
            flow.sides = (Side(), Side())
        flow.packets += 1
        side = flow.sides[sender]
        if flags & _RESET:  # its payload is at most a reason, and no part of the stream
            flow.reset = True
            return True
        if flags & _ACK:
            flow.sides[1 - sender].acknowledged = acknowledged
        if flags & _SYN:
            side.first = sequence
            flow.client = 1 - sender if flags & _ACK else sender
        size = end - start
        if flags & _FIN:
            side.last = sequence + size
        if size:
            flow.size += size
            if data is not self._data:
                self.spill += data[start:end]
                start = len(self._data) + len(self.spill) - size
            if side.segments is None:
                side.segments = array("I")
            side.segments.extend((sequence, start, size, packet))
        return True


def _is_another(flow: Flow, side: Side, first: int) -> bool:
    """Whether a SYN opens a new connection between the same ports."""
    if flow.size and (flow.reset or any(each.last is not None for each in flow.sides)):
        return True
    if side.first is not None:
        return side.first != first
    return bool(side.segments and not 0 <= distance(first, side.segments[0]) < _WINDOW)
