"""BSD sockets and Winsock: names, addresses and ports."""

import ipaddress
import re
from socket import inet_aton

from luduan_tools.emulation.apis.clock import pause
from luduan_tools.emulation.apis.files import Stream, stream_of
from luduan_tools.emulation.apis.models import Models, Result
from luduan_tools.emulation.apis.streams import writev
from luduan_tools.emulation.apis.unmodelled import unmodelled
from luduan_tools.emulation.call import I32, U32, Call
from luduan_tools.emulation.process import Routine
from luduan_tools.emulation.record import CONVERTED
from luduan_tools.emulation.world import HARDWARE, NETWORK

MODELS = Models()

_UNIX, _INET = 1, 2
_INET6 = (10, 23)  # on Linux and on Windows
_IN_USE, _REFUSED = 98, 111
_EXTENSION, _CONNECT_EX = 0xC800_0006, 0x25A2_07B9  # a request, and how the function's GUID starts
_PASSIVE, _OWN_ENDS = 1, ("0.0.0.0", "::", "127.0.0.1", "::1", "localhost")
_FIONREAD = (0x541B, 0x4004_667F)
_INTERFACE_QUERIES = range(0x8913, 0x8934)  # SIOCGIFFLAGS to SIOCGIFINDEX
_DNS_PORT, _TEXT = 53, 16
_SERVICES = {"ftp": 21, "ssh": 22, "telnet": 23, "smtp": 25, "http": 80, "https": 443}
_QUESTION = re.compile(rb"(?s).{4}\0\x01\0\0\0\0\0.([^\0]+)\0\0[\x01\x1c\x10]\0\x01")


class Resolved(dict[bytes, str]):
    """The name that each made-up address stands for."""


class Resolver(Stream):
    """A name server on this machine, for a program that carries its own resolver."""

    def write(self, c: Call, content: bytes) -> int:
        if not (query := _QUESTION.match(content)):
            return len(content)
        labels, rest = [], query[1]
        while rest:
            labels.append(rest[1 : 1 + rest[0]].decode("latin-1"))
            rest = rest[1 + rest[0] :]
        c.use("host", name := ".".join(labels))
        # RFC 1035, 4.1: the question again, then an address if it asks for one.
        record = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4" + _address_of(c, name)
        answers = query[0][-3] == 1
        reply = content[:2] + b"\x81\x80\0\1\0" + bytes([answers, 0, 0, 0, 0]) + query[0][12:]
        self.replies.append(reply + record * answers)
        return len(content)

    def read(self, c: Call, size: int) -> bytes:
        return self.replies.pop(0)[:size] if self.replies else b""

    def __init__(self, peer: bytes) -> None:
        super().__init__()
        self.peer = peer
        self.replies: list[bytes] = []


def _parsed(text: str) -> bytes | None:
    """The parts of an IPv4 address may be in octal or hex, and fewer than four."""
    try:
        return ipaddress.IPv6Address(text).packed if ":" in text else inet_aton(text)
    except (OSError, ValueError):
        return None


def _address_of(c: Call, name: str) -> bytes:
    source = c.world.source_in(name) or "what DNS answers"
    address = _parsed(name) or b"\xc6" + c.world.noise(source, 3, name)
    c.process.state(Resolved)[address] = name
    return address


@MODELS.add("htons")
def network_port(c: Call, value: int) -> int:
    c.use("port", str(value & 0xFFFF), role=CONVERTED)
    return swap_short(c, value)


@MODELS.add("ntohs")
def swap_short(c: Call, value: int) -> int:
    return int.from_bytes((value & 0xFFFF).to_bytes(2, "little"), "big")


@MODELS.add("htonl ntohl")
def swap_long(c: Call, value: U32) -> int:
    return int.from_bytes(value.to_bytes(4, "little"), "big")


def _numeric(c: Call, text: int) -> bytes | None:
    name = c.use_text("host", text, role=CONVERTED)
    if c.world.source_in(name):
        return _address_of(c, name)
    if address := _parsed(name):
        c.made("parsed", c.encode(name), address)
    return address


@MODELS.add("inet_addr")
def inet_addr(c: Call, text: int) -> int:
    return int.from_bytes((_numeric(c, text) or b"\xff" * 4)[:4], "little")


@MODELS.add("inet_pton ^InetPtonW", "_ text out")
@MODELS.add("inet_aton")
def inet_pton(c: Call, text: int, out: int) -> int:
    if address := _numeric(c, text):
        c.write(out, address)
    return bool(address)


@MODELS.add("RtlIpv4StringToAddress* RtlIpv6StringToAddress*")
def parse_native(c: Call, text: int, second: int, third: int, fourth: int) -> int:
    end, out = (third, fourth) if "v4" in c.name else (second, third)
    c.memory.put(end, text + len(c.raw(text)))
    return 0 if inet_pton(c, text, out) else 0xC000_000D  # STATUS_INVALID_PARAMETER


@MODELS.add("RtlEthernetStringToAddress*")
def parse_ethernet(c: Call, text: int, end: int, out: int) -> Result:
    if not (found := re.match(r"(?:[0-9A-Fa-f]{2}[-:]){5}[0-9A-Fa-f]{2}", c.text(text))):
        return unmodelled(c, 3)
    c.write(out, address := bytes.fromhex(re.sub("[-:]", "", found[0])))
    c.made("parsed", c.raw(text), address)
    c.memory.put(end, text + found.end() * c.width)
    return 0


@MODELS.add("DnsQuery_* DnsQuery_UTF8", "name kind _ _ out")
def dns_query(c: Call, name: int, kind: U32, out: int) -> int:
    host = c.use_text("host", name)
    c.check_progress()
    if c.choose():
        return 9003  # DNS_ERROR_RCODE_NAME_ERROR
    pack, text = c.memory.pack, c.new_text(c.world.text(NETWORK, "record", 4))
    kind &= 0xFFFF
    data = _address_of(c, host) if kind == 1 else pack([1, text] if kind == _TEXT else [text])
    head = pack([0, c.new_text(host)]) + pack([kind, 1, 60, 0], 4)
    c.memory.put(out, c.process.store(head + data + bytes(64)))
    return 0


@MODELS.add("inet_ntoa")
def inet_ntoa(c: Call, address: U32) -> int:
    return c.new_text(str(ipaddress.ip_address(address.to_bytes(4, "little"))))


@MODELS.add("inet_ntop ^InetNtopW")
def inet_ntop(c: Call, family: I32, address: int, out: int) -> int:
    c.put_text(out, str(ipaddress.ip_address(c.read(address, 4 if family == _INET else 16))))
    return out


@MODELS.add("gethostbyname gethostbyname2")
def gethostbyname(c: Call, name: int) -> int:
    host = c.use_text("host", name)
    c.check_progress()
    if c.choose():
        return 0
    store, pack = c.process.store, c.memory.pack
    addresses = store(pack([store(_address_of(c, host)), 0]))
    sizes = pack([_INET, 4], 2).ljust(c.word, b"\0") if c.windows else pack([_INET, 4], 4)
    return store(pack([c.new_text(host), addresses + c.word]) + sizes + pack([addresses]))


@MODELS.add("getaddrinfo ^GetAddrInfoW")
def getaddrinfo(c: Call, name: int, service: int, hints: int, out: int) -> int:
    host, label = c.text(name), c.text(service)
    port = int(label) if label.isdecimal() and len(label) < 6 else _SERVICES.get(label, 0)
    # Its own end is for `bind`, which gives the port.
    if host and not (hints and c.memory.number(hints, 4) & _PASSIVE and host in _OWN_ENDS):
        c.use("host", host, name)
        c.use("port", str(port or label), service)
    c.check_progress()
    if c.choose():
        return -2
    address = _address_of(c, host)[:4] if host else bytes(4)
    place = c.process.store(b"\2\0" + (port & 0xFFFF).to_bytes(2, "big") + address + bytes(8))
    # Windows and Android have the name before the address, and glibc has it after.
    names_first = c.windows or c.process.program.android
    links = [16, 0, place, 0] if names_first else [16, place, 0, 0]
    c.memory.put(out, c.process.store(c.memory.pack([0, _INET, 1, 6], 4) + c.memory.pack(links)))
    return 0


@MODELS.add("socket WSASocket*")
def socket(c: Call) -> int:
    return c.process.descriptor(Stream(source=NETWORK, remote=True))


@MODELS.add("accept accept4 WSAAccept")
def accept(c: Call, _: int, peer: int) -> int:
    c.check_progress()
    if peer:
        c.write(peer, b"\2\0" + c.world.binary(NETWORK, 6, "peer"))
    return socket(c)


def _name_of(c: Call, address: bytes) -> str:
    return c.process.state(Resolved).get(address) or str(ipaddress.ip_address(address))


def _endpoint(c: Call, place: int) -> tuple[str, int] | None:
    family, port = c.memory.number(place, 2), swap_short(c, c.memory.number(place + 2, 2))
    if family == _UNIX and not c.windows and "nscd" not in c.text(place + 2):
        c.use_text("file", place + 2, access="read")
    if family != _INET and family not in _INET6:
        return None
    address = c.read(place + 4, 4) if family == _INET else c.read(place + 8, 16)
    return _name_of(c, address), port


def _contact(c: Call, handle: int, place: int) -> None:
    endpoint = _endpoint(c, place)
    if endpoint == ("127.0.0.1", _DNS_PORT):
        if not c.process.find(handle, Resolver):
            c.process.objects[handle & 0xFFFF_FFFF] = Resolver(c.read(place, 16))
    elif endpoint and endpoint[1] and endpoint[0] != "0.0.0.0":
        c.use("host", endpoint[0])
        c.use("port", str(endpoint[1]))


@MODELS.add("connect WSAConnect")
def connect(c: Call, handle: int, place: int) -> int:
    _contact(c, handle, place)
    c.check_progress()
    if c.process.find(handle, Resolver):
        return 0
    return c.fail(_REFUSED, -1) if c.memory.number(place, 2) == _UNIX or c.choose() else 0


@MODELS.add("ConnectEx")
def connect_ex(c: Call, handle: int, place: int) -> int:
    return not connect(c, handle, place)


@MODELS.add("WSAIoctl", "_ request asked _ out")
def find_extension(c: Call, request: U32, asked: int, out: int) -> Result:
    if request != _EXTENSION or c.memory.number(asked, 4) != _CONNECT_EX:
        return unmodelled(c, 9)
    c.memory.put(out, c.process.program.stub("ConnectEx"))
    return 0


@MODELS.add("sendto", "handle buffer size _ place")
def sendto(c: Call, handle: int, buffer: int, size: U32, place: int) -> int:
    if place:
        _contact(c, handle, place)
    return stream_of(c, handle).write(c, c.read(buffer, size))


@MODELS.add("sendmsg")
def sendmsg(c: Call, handle: int, header: int) -> int:
    place, _, vectors, count = (c.memory.number(header + n * c.word) for n in range(4))
    if place:
        _contact(c, handle, place)
    return writev(c, handle, vectors, count)


@MODELS.add("sendmmsg")
def sendmmsg(c: Call, handle: int, messages: int, count: U32) -> int:
    for header in range(messages, messages + min(count, 8) * 8 * c.word, 8 * c.word):
        c.memory.put(header + 7 * c.word, sendmsg(c, handle, header), 4)
    return count


@MODELS.add("WSASendTo", "handle buffers count done _ place")
@MODELS.add("WSASend", "handle buffers count done")
def send_buffers(c: Call, handle: int, buffers: int, count: U32, done: int, place: int) -> int:
    number, entries = c.memory.number, range(buffers, buffers + min(count, 64) * 2 * c.word)
    sent = (
        sendto(c, handle, number(at + c.word), number(at, 4), place)
        for at in entries[:: 2 * c.word]
    )
    c.memory.put(done, sum(sent), 4)
    return 0


@MODELS.add("IcmpSendEcho", "_ address")
@MODELS.add("IcmpSendEcho2", "_ _ _ _ address")
def ping(c: Call, address: U32) -> Result:
    c.use("host", _name_of(c, address.to_bytes(4, "little")))
    return unmodelled(c, None)


@MODELS.add("recvfrom", "handle buffer size _ peer")
def recvfrom(c: Call, handle: int, buffer: int, size: U32, peer: int) -> int:
    content = (stream := stream_of(c, handle)).read(c, size)
    c.write(buffer, content)
    if peer:
        unknown = b"\2\0" + c.world.binary(NETWORK, 6, "peer")
        c.write(peer, stream.peer if isinstance(stream, Resolver) else unknown)
    return len(content)


@MODELS.add("ioctl ioctlsocket")
def ioctl(c: Call, handle: int, request: U32, out: int) -> int:
    """Every stream passes for a terminal."""
    if request in _INTERFACE_QUERIES:  # the answer follows the interface's name
        c.write(out + 16, c.world.binary(HARDWARE, 16, f"interface {request:x}"))
    if request in _FIONREAD:
        resolver = c.process.find(handle, Resolver)
        waiting = b"".join(resolver.replies) if resolver else stream_of(c, handle).whole(c)
        c.memory.put(out, len(waiting), 4)
    return 0


@MODELS.add("select pselect", "_ reading writing _ span")
def select(c: Call, reading: int, writing: int, span: int) -> Routine:
    ready = bool(reading or writing) and not c.choose()
    size = 4 if c.windows else c.word
    seconds, rest = (
        c.memory.number(span + n * size, 4) if span and not ready else 0 for n in (0, 1)
    )
    yield from pause(c, 1000 * seconds + rest // (1_000_000 if "ps" in c.name else 1000))
    return ready


@MODELS.add("poll WSAPoll")
def poll(c: Call, entries: int, count: U32, timeout: I32) -> Result:
    """Everything that is asked for is ready."""
    if not count:
        return pause(c, max(timeout, 0))
    c.check_progress()
    at = c.word if c.windows else 4
    for entry in range(entries, entries + min(count, 64) * 2 * at, 2 * at):
        c.write(entry + at + 2, c.read(entry + at, 2))
    return count


@MODELS.add("bind")
def bind(c: Call, _: int, place: int) -> int:
    if (endpoint := _endpoint(c, place)) and endpoint[1]:
        c.use("port", str(endpoint[1]), role="listens")
        return c.fail(_IN_USE, -1) if c.choose() else 0
    return 0


@MODELS.add("getnameinfo ^GetNameInfoW", "place _ out _ service")
@MODELS.add("WSAAddressToString*", "place _ _ out")
def describe_address(c: Call, place: int, out: int, service: int) -> int:
    host, port = _endpoint(c, place) or ("", 0)
    c.use("host", host, role=CONVERTED)
    c.use("port", str(port or ""), role=CONVERTED)
    c.put_text(out, f"{host}:{port}" if port and c.name.startswith("WSA") else host)
    c.put_text(service, str(port))
    return 0


@MODELS.add("WSAStringToAddress*", "text _ _ out")
def parse_address(c: Call, text: int, out: int) -> int:
    host, _, port = c.text(text).partition(":")
    c.use("host", host, role=CONVERTED)
    c.use("port", port, role=CONVERTED)
    number = int(port) & 0xFFFF if port.isdecimal() and len(port) < 6 else 0
    c.write(out, b"\2\0" + number.to_bytes(2, "big") + _address_of(c, host)[:4] + bytes(8))
    return 0


@MODELS.add("SSL_new")
def ssl_new(c: Call) -> int:
    return c.process.handle(Stream(source=NETWORK, remote=True, scheme="https"))


@MODELS.add("SSL_ctrl", "_ command _ name")
def ssl_control(c: Call, command: I32, name: int) -> int:
    if command == 55:  # SSL_CTRL_SET_TLSEXT_HOSTNAME
        c.use_text("host", name)
    return 1
