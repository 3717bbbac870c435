"""Builds packet captures.

capture = Capture()
capture.resolve("example.org", "203.0.113.9")
capture.http(request("GET", "example.org", "/"), response(b"hello"))
capture.talk(21, b"220 ready\\r\\n", b"USER anna\\r\\n", server_first=True)
data = capture.pcap()
"""

import struct
from ipaddress import ip_address

CLIENT, SERVER, RESOLVER = "192.168.1.10", "203.0.113.9", "192.168.1.1"
CLIENT_MAC, ROUTER_MAC = bytes.fromhex("020000000010"), bytes.fromhex("020000000001")
START = 1_709_294_400  # 2024-03-01T12:00:00Z; each packet comes a millisecond after the last
FIN, SYN, RESET, ACK = 1, 2, 4, 16


def ip(source, target, protocol, payload, *, size=None, fragment=0, identifier=1, hops=64):
    pair = ip_address(source).packed + ip_address(target).packed
    if len(pair) == 32:
        size = len(payload) if size is None else size
        return struct.pack(">IHBB", 6 << 28, size, protocol, hops) + pair + payload
    size = 20 + len(payload) if size is None else size
    head = struct.pack(">BxHHHBBxx", 0x45, size, identifier, fragment, hops, protocol)
    return head + pair + payload


def fragments(source, target, protocol, payload, size, identifier=7):
    for at in range(0, len(payload), size):
        piece, more = payload[at : at + size], at + size < len(payload)
        if ":" in source:
            yield ip(
                source, target, 44, struct.pack(">BxHI", protocol, at | more, identifier) + piece
            )
        else:
            place = at // 8 | more << 13
            yield ip(source, target, protocol, piece, fragment=place, identifier=identifier)


def udp(source_port, target_port, payload):
    return struct.pack(">HHHxx", source_port, target_port, 8 + len(payload)) + payload


def tcp(source_port, target_port, sequence, acknowledged, flags, payload=b""):
    numbers = (sequence % 2**32, acknowledged % 2**32)
    return struct.pack(">HHIIBBH4x", source_port, target_port, *numbers, 80, flags, 65535) + payload


def ethernet(packet, source=CLIENT_MAC, kind=None):
    kind = kind or (0x86DD if packet[0] >> 4 == 6 else 0x0800)
    target = ROUTER_MAC if source == CLIENT_MAC else CLIENT_MAC
    return target + source + kind.to_bytes(2) + packet


def labels(name):
    return b"".join(bytes([len(part)]) + part for part in name.encode().split(b".")) + b"\0"


def dns(name, answers=None, kind=1, error=0):
    """A query, or with `answers`, each an owner, a type and data, a reply."""
    flags = 0x0100 if answers is None else 0x8180 | error
    message = struct.pack(">6H", 1, flags, 1, len(answers or ()), 0, 0)
    message += labels(name) + struct.pack(">HH", kind, 1)
    for owner, record_type, data in answers or ():
        message += b"\xc0\x0c" if owner == name else labels(owner)
        message += struct.pack(">HHIH", record_type, 1, 60, len(data)) + data
    return message


def _message(line, body, headers):
    if body is not None and "Transfer_Encoding" not in headers:
        headers = {"Content_Length": len(body)} | headers
    lines = [line, *(f"{name.replace('_', '-')}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + (body or b"")


def request(method, host, target, body=None, **headers):
    return _message(f"{method} {target} HTTP/1.1", body, {"Host": host} | headers)


def response(body=b"", status=200, **headers):
    return _message(f"HTTP/1.1 {status} Reason", body, headers)


def chunked(body, size):
    pieces = (body[at : at + size] for at in range(0, len(body), size))
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n\r\n"


def client_hello(name):
    entry = b"\0" + len(name).to_bytes(2) + name.encode()
    extensions = b"\0\x17\0\0" + struct.pack(">HHH", 0, len(entry) + 2, len(entry)) + entry
    body = b"\3\3" + bytes(33) + b"\0\2\x13\1\1\0" + len(extensions).to_bytes(2) + extensions
    return b"\x16\3\1" + (len(body) + 4).to_bytes(2) + b"\1" + len(body).to_bytes(3) + body


def block(kind, body, order="<"):
    """A pcapng block."""
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link=1, options=b"", order="<"):
    return block(1, struct.pack(order + "HxxI", link, 0) + options, order)


def enhanced(frame, index=0, ticks=START * 10**6, order="<"):
    head = struct.pack(order + "5I", index, *divmod(ticks, 2**32), len(frame), len(frame))
    return block(6, head + frame, order)


class Connection:
    """One TCP connection. Side 0 is the client."""

    def __init__(self, capture, port, client, server, client_port, first):
        self.capture, self.addresses, self.ports = capture, (client, server), (client_port, port)
        self.next = [first, first + 5000]

    def segment(self, side, flags, payload=b"", **options):
        other = 1 - side
        numbers = self.next[side], self.next[other] if flags & ACK else 0
        body = tcp(self.ports[side], self.ports[other], *numbers, flags, payload)
        self.next[side] += len(payload) + bool(flags & (SYN | FIN))
        self.capture.send(self.addresses[side], self.addresses[other], 6, body, **options)

    def send(self, side, content, size=1460):
        for at in range(0, len(content), size):
            self.segment(side, ACK, content[at : at + size])

    def close(self):
        self.segment(0, FIN | ACK)
        self.segment(1, FIN | ACK)


class Capture:
    """`frames` holds the packets; reorder, repeat or drop them before writing the file."""

    def __init__(self, frames=()):
        self.frames = list(frames)
        self._connections = 0

    def send(self, source, target, protocol, payload, **options):
        local = source == CLIENT
        packet = ip(source, target, protocol, payload, hops=64 if local else 52, **options)
        self.frames.append(ethernet(packet, CLIENT_MAC if local else ROUTER_MAC))

    def datagrams(self, port, *turns, client=CLIENT, server=SERVER, client_port=40000):
        for side, payload in enumerate(turns):
            if side % 2:
                self.send(server, client, 17, udp(port, client_port, payload))
            else:
                self.send(client, server, 17, udp(client_port, port, payload))
        return self

    def resolve(self, name, address):
        packed = ip_address(address).packed
        kind = 1 if len(packed) == 4 else 28
        reply = dns(name, [(name, kind, packed)], kind)
        return self.datagrams(53, dns(name, kind=kind), reply, server=RESOLVER)

    def connect(self, port, client=CLIENT, server=SERVER, client_port=None, first=1000):
        self._connections += 1
        client_port = client_port or 50000 + self._connections % 15000
        connection = Connection(self, port, client, server, client_port, first)
        connection.segment(0, SYN)
        connection.segment(1, SYN | ACK)
        connection.segment(0, ACK)
        return connection

    def talk(self, port, *turns, size=1460, server_first=False, **options):
        """A whole connection, whose sides take turns."""
        connection = self.connect(port, **options)
        for turn, content in enumerate(turns, server_first):
            connection.send(turn % 2, content, size)
        connection.close()
        return self

    def http(self, *turns, **options):
        return self.talk(80, *turns, **options)

    def pcap(self, link=1, order="<", nanoseconds=False, snap=1 << 18):
        magic, ticks = (0xA1B23C4D, 10**6) if nanoseconds else (0xA1B2C3D4, 1000)
        pieces = [struct.pack(order + "IHH8xII", magic, 2, 4, snap, link)]
        for index, frame in enumerate(self.frames):
            seconds, milliseconds = divmod(index, 1000)
            sizes = min(len(frame), snap), len(frame)
            pieces += (
                struct.pack(order + "4I", START + seconds, milliseconds * ticks, *sizes),
                frame[:snap],
            )
        return b"".join(pieces)

    def pcapng(self, link=1, order="<"):
        times = range(START * 10**6, (START + 10**6) * 10**6, 1000)
        packets = (enhanced(f, 0, time, order) for f, time in zip(self.frames, times, strict=False))
        return section(order) + interface(link, order=order) + b"".join(packets)
