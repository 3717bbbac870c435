"""Tells the protocol of each UDP conversation, and reads those that can hide something."""

from dataclasses import dataclass, field

from luduan_tools.capture import dns
from luduan_tools.capture.flows import Flow, Table
from luduan_tools.capture.hosts import Hosts, dotted
from luduan_tools.capture.record import Ends, Record, is_text, typed

# fmt: off
_PORTS = {
    53: "dns", 67: "dhcp", 68: "dhcp", 69: "tftp", 123: "ntp", 137: "nbns", 138: "netbios",
    161: "snmp", 162: "snmp", 443: "quic", 500: "ike", 514: "syslog", 546: "dhcpv6", 547: "dhcpv6",
    1194: "openvpn", 1900: "ssdp", 3702: "ws_discovery", 4500: "ike", 5353: "mdns", 5355: "llmnr",
    51820: "wireguard",
}
# fmt: on
_NAMING = ("dns", "mdns", "llmnr", "nbns")
_PLAIN = ("ntp", "netbios", "snmp", "syslog", "ssdp", "ws_discovery")
_ENCRYPTED = {
    "quic": "QUIC",
    "dtls": "DTLS",
    "ike": "IPsec",
    "openvpn": "OpenVPN",
    "wireguard": "WireGuard",
}
_QUIC_VERSIONS = (b"\0\0\0\1", b"\x6b\x33\x43\xcf")
_READ, _WRITE, _DATA, _OPTIONS = b"\0\1", b"\0\2", b"\0\3", b"\0\6"


@dataclass(slots=True)
class _Tftp:
    """RFC 1350, with the block size of RFC 2348."""

    name: str
    direction: str
    packet: int
    ends: Ends
    block_size: int = 512
    latest: int = 0
    blocks: dict[int, bytes] = field(default_factory=dict)

    def add(self, payload: bytes) -> None:
        if payload.startswith(_DATA):
            step = (int.from_bytes(payload[2:4]) - self.latest + 0x8000 & 0xFFFF) - 0x8000
            self.latest += step  # block numbers wrap
            self.blocks.setdefault(self.latest, payload[4:])
        elif payload.startswith(_OPTIONS):
            size = payload.lower().partition(b"blksize\0")[2].partition(b"\0")[0][:5]
            self.block_size = int(size) if size.isdigit() else self.block_size

    def close(self, record: Record) -> None:
        if not (numbers := sorted(self.blocks)):
            return
        ended = len(self.blocks[numbers[-1]]) < self.block_size
        whole = ended and numbers == list(range(1, len(numbers) + 1))
        content = record.expand(b"".join(self.blocks[n] for n in numbers), (), self.packet)
        record.transfer(content, self.name, self.direction, self.packet, self.ends, whole)


class Datagrams(Table):
    def __init__(self, record: Record, hosts: Hosts) -> None:
        super().__init__(record, "udp")
        self._hosts = hosts
        self._transfers: dict[tuple[str, int], _Tftp] = {}  # by the client's address and port
        self._texts: dict[tuple[int, int], list[bytes]] = {}  # by first packet and side

    def add(
        self, payload: bytes, pair: bytes, ports: bytes, addresses: tuple[str, str], packet: int
    ) -> None:
        flow, sender = self.find(pair, ports)
        if not flow:
            flow, sender = self.begin(pair, ports, addresses, packet), 0
            flow.protocol = self._protocol(flow, payload)
            if self.overflowed and flow.protocol not in _NAMING:
                return
        flow.packets += 1
        flow.size += len(payload)
        protocol = flow.protocol
        if not payload or protocol in _PLAIN:
            self._record.sift(payload, packet)
        elif protocol in _NAMING:
            dns.read(self._record, payload, packet, flow.ends(sender, protocol))
        elif protocol in _ENCRYPTED:
            self._record.skip(f"encrypted {_ENCRYPTED[protocol]} packets", packet)
        elif protocol == "tftp" and self._tftp(flow, sender, payload, packet):
            return
        elif protocol == "dhcpv6":
            self._record.note(dotted(payload))
        elif not (protocol == "dhcp" and self._hosts.dhcp(payload, packet)):
            self._unknown(flow, sender, payload, packet)

    def _protocol(self, flow: Flow, payload: bytes) -> str:
        for side in (0, 1):
            if payload[:1] == b"\0" and (flow.addresses[side], flow.ports[side]) in self._transfers:
                flow.client = side
                return "tftp"
        if named := _PORTS.get(min(flow.ports)) or _PORTS.get(flow.ports[1]):
            return named
        if flow.ports[0] in (5353, 5355):
            return _PORTS[flow.ports[0]]
        if payload[1:5] in _QUIC_VERSIONS and payload[0] >= 0xC0:
            return "quic"
        if payload[1:3] in (b"\xfe\xff", b"\xfe\xfd") and 20 <= payload[0] <= 23:
            return "dtls"
        return "dns" if dns.looks_like_query(payload) else ""

    def _tftp(self, flow: Flow, sender: int, payload: bytes, packet: int) -> bool:
        """Say whether the datagram belongs to a transfer."""
        if payload[:2] not in (_READ, _WRITE):
            client = flow.likely_client()
            transfer = self._transfers.get((flow.addresses[client], flow.ports[client]))
            if transfer:
                transfer.add(payload)
            return bool(transfer)
        flow.client = sender
        ends = flow.ends(sender, "tftp")
        if earlier := self._transfers.get(ends[:2]):
            earlier.close(self._record)
        name = typed(payload[2:].partition(b"\0")[0])
        direction = "download" if payload.startswith(_READ) else "upload"
        self._transfers[ends[:2]] = _Tftp(name, direction, packet, ends)
        return True

    def _unknown(self, flow: Flow, sender: int, payload: bytes, packet: int) -> None:
        if is_text(payload):  # text may run on from one datagram to the next
            self._texts.setdefault((flow.packet, sender), []).append(payload)
        else:
            self._record.skip("UDP packets of an unknown binary protocol, searched raw", packet)

    def close(self) -> None:
        for transfer in self._transfers.values():
            transfer.close(self._record)
        for (packet, _), payloads in self._texts.items():
            if len(payloads) > 1:
                self._record.streams.append((packet, b"".join(payloads)))
            else:
                self._record.sift(payloads[0], packet)
