"""Follows each packet from its link, through tunnels and IP, to its conversation."""

import struct

from luduan_tools.capture import dns, links
from luduan_tools.capture.datagrams import Datagrams
from luduan_tools.capture.flows import Connections
from luduan_tools.capture.fragments import Fragments
from luduan_tools.capture.frames import NO_INTERFACE, NOT_A_PACKET, frames
from luduan_tools.capture.hosts import Hosts, address_text, dotted
from luduan_tools.capture.links import Undecoded
from luduan_tools.capture.record import Record

MAX_LAYERS = 24

_TCP, _UDP, _GRE, _FRAGMENT, _AUTHENTICATION = 6, 17, 47, 44, 51
_EXTENSIONS = (0, 43, 60, _FRAGMENT, _AUTHENTICATION)
_TUNNELS: dict[int, links.Reader] = {4: links.raw_ip, 41: links.raw_ip, _GRE: links.gre}
_PLAIN = {1: "icmp", 2: "igmp", 58: "icmpv6", 59: "empty", 89: "ospf", 103: "pim", 112: "vrrp"}
_ICMP_ERRORS = {1: (3, 4, 5, 11, 12), 58: (1, 2, 3, 4)}
_ROUTER_ADVERTISEMENT, _NEIGHBOUR_MESSAGES = 134, (135, 136)
_IPV4 = struct.Struct(">BxH2sHBBxx8s").unpack_from
_IPV6 = struct.Struct(">BxxxHBB32s").unpack_from
_UDP_HEADER = struct.Struct(">HHH").unpack_from
_MALFORMED = "malformed packets"


class Network:
    def __init__(self, data: bytes, record: Record) -> None:
        self._data = data
        self._record = record
        self._fragments = Fragments(record)
        self._packet = 0
        self._layers = 0
        self._cut = False
        self.hosts = Hosts(record)
        self.tcp = Connections(record, data)
        self.udp = Datagrams(record, self.hosts)

    def read(self) -> None:
        data, record = self._data, self._record
        current, reader = None, None
        for link, start, end, sent, time in frames(data, record):
            record.times.append(time)
            self._packet += 1
            self._layers = 0
            if link == NOT_A_PACKET:
                continue
            if link != current:
                current = link
                name, reader = links.LINKS.get(link, (str(link), None))
                if link != NO_INTERFACE:
                    record.link_types[name] = None
            self._cut = end - start < sent
            if self._cut:
                record.skip("packets cut short by the snap length", self._packet)
            try:
                if not reader:
                    raise Undecoded(_unknown_link(link))
                self._follow(data, reader(data, start), end)
            except Undecoded as error:
                record.skip(str(error), self._packet)
            except (struct.error, IndexError):  # a header runs past the end of the file
                record.skip(_MALFORMED, self._packet)
        self._fragments.close()

    def _follow(self, data: bytes, layer: links.Next, end: int) -> None:
        kind, at, mac = layer
        self._layers += 1
        if at > end or self._layers > MAX_LAYERS:
            raise Undecoded(_MALFORMED)
        if kind == links.IPV4:
            self._ipv4(data, at, end, mac)
        elif kind == links.IPV6:
            self._ipv6(data, at, end, mac)
        elif kind in links.SHIMS:
            kind, at, inner_mac = links.SHIMS[kind](data, at)
            self._follow(data, (kind, at, inner_mac or mac), end)
        elif kind == links.ARP:
            self._record.protocols["arp"] += 1
            self.hosts.arp(data[at:end], self._packet)
        elif kind in links.PLAIN:
            self._record.protocols[links.PLAIN[kind]] += 1
        else:
            raise Undecoded(f"undecoded frames of EtherType {kind:#06x}")

    def _bound(self, at: int, size: int, end: int) -> int:
        """The end of a datagram. Its size is 0 when the network card was left to cut it up."""
        if at + size > end and not self._cut:
            self._record.skip("packets shorter than their IP header says", self._packet)
        return at + size if size and at + size < end else end

    def _ipv4(self, data: bytes, at: int, end: int, mac: bytes) -> None:
        first, size, identifier, fragment, hops, protocol, pair = _IPV4(data, at)
        start = at + (first & 15) * 4
        if at + size != end:
            end = self._bound(at, size, end)
        if not 0x45 <= first <= 0x4F or start > end:
            raise Undecoded(_MALFORMED)
        self._record.protocols["ipv4"] += 1
        addresses = self.hosts.pairs.get(pair) or self.hosts.meet(pair, mac, hops, self._packet)
        if fragment & 0x3FFF:
            key = pair + identifier + bytes([protocol])
            offset, more = (fragment & 0x1FFF) * 8, bool(fragment & 0x2000)
            whole = self._fragments.add(key, offset, data[start:end], more, self._packet)
            if whole is None:
                return
            data, start, end = whole, 0, len(whole)
        self._transport(data, protocol, start, end, pair, addresses)

    def _ipv6(self, data: bytes, at: int, end: int, mac: bytes) -> None:
        first, size, protocol, hops, pair = _IPV6(data, at)
        if first >> 4 != 6 or at + 40 > end:
            raise Undecoded(_MALFORMED)
        self._record.protocols["ipv6"] += 1
        addresses = self.hosts.pairs.get(pair) or self.hosts.meet(pair, mac, hops, self._packet)
        self._transport(data, protocol, at + 40, self._bound(at + 40, size, end), pair, addresses)

    def _transport(
        self, data: bytes, protocol: int, at: int, end: int, pair: bytes, addresses: tuple[str, str]
    ) -> None:
        if protocol == _TCP:
            if not self.tcp.add(data, at, end, pair, addresses, self._packet):
                raise Undecoded(_MALFORMED)
        elif protocol == _UDP:
            self._udp(data, at, end, pair, addresses)
        elif protocol in _PLAIN:
            self._record.protocols[_PLAIN[protocol]] += 1
            if protocol in _ICMP_ERRORS:
                self._icmp(protocol, data[at:end])
        elif protocol in _TUNNELS:
            self._record.protocols["tunnel"] += 1
            self._follow(data, _TUNNELS[protocol](data, at), end)
        elif protocol in _EXTENSIONS:
            self._extension(data, protocol, at, end, pair, addresses)
        elif protocol == 50:
            raise Undecoded("encrypted ESP packets")
        else:
            raise Undecoded(f"undecoded packets of IP protocol {protocol}")

    def _icmp(self, protocol: int, message: bytes) -> None:
        """An error quotes the packet that caused it, which may not have been captured itself."""
        record, inner = self._record, message[8:]
        if len(inner) >= 16 and protocol == 58 and message[0] in _NEIGHBOUR_MESSAGES:
            record.note(address_text(inner[:16]).encode())
        elif inner and protocol == 58 and message[0] == _ROUTER_ADVERTISEMENT:
            record.note(dotted(inner))
        elif len(inner) >= (48 if protocol == 58 else 28) and message[0] in _ICMP_ERRORS[protocol]:
            carried, start, target = (
                (inner[6], 40, inner[24:40])
                if protocol == 58
                else (inner[9], (inner[0] & 15) * 4, inner[16:20])
            )
            record.note(address_text(target).encode())
            if carried == _UDP and b"\0\x35" in (inner[start:][:2], inner[start:][2:4]):
                dns.quoted(record, inner[start + 8 :], self._packet)
        else:
            record.sift(inner, self._packet)

    def _extension(
        self, data: bytes, protocol: int, at: int, end: int, pair: bytes, addresses: tuple[str, str]
    ) -> None:
        following, length = data[at], data[at + 1]
        size = {_FRAGMENT: 8, _AUTHENTICATION: 4 * length + 8}.get(protocol, 8 * length + 8)
        start = at + size
        self._layers += 1
        if start > end or self._layers > MAX_LAYERS:
            raise Undecoded(_MALFORMED)
        if protocol == _FRAGMENT:
            place, key = data[at + 2] << 8 | data[at + 3], pair + data[at + 4 : start]
            piece = data[start:end]
            whole = self._fragments.add(key, place & 0xFFF8, piece, bool(place & 1), self._packet)
            if whole is None:
                return
            data, start, end = whole, 0, len(whole)
        self._transport(data, following, start, end, pair, addresses)

    def _udp(self, data: bytes, at: int, end: int, pair: bytes, addresses: tuple[str, str]) -> None:
        source, port, size = _UDP_HEADER(data, at)
        if at + 8 > end:
            raise Undecoded(_MALFORMED)
        tunnel = links.UDP_TUNNELS.get(port) or links.UDP_TUNNELS.get(source)
        # A client of DNS or the like may happen to use a tunnel's port.
        if (
            tunnel
            and not (0 < source < 1024 or port < 1024)
            and end - at > 36
            and (inner := tunnel(data, at + 8))
        ):
            self._record.protocols["tunnel"] += 1
            self._follow(data, inner, end)
        else:
            payload = data[at + 8 : at + size if 8 <= size < end - at else end]
            self.udp.add(payload, pair, data[at : at + 4], addresses, self._packet)


def _unknown_link(link: int) -> str:
    if link == NO_INTERFACE:
        return "packets of an interface that the capture does not describe"
    return f"packets of link type {link}, which has no reader"
