"""Link layers and tunnels. Each finds the next layer: its EtherType, start and the sender's MAC.

Link types are those of the tcpdump registry. A reader may look past its packet's end; the caller
checks the start that it returns.
"""

import struct
from collections.abc import Callable

Next = tuple[int, int, bytes]
Reader = Callable[[bytes, int], Next]

IPV4, ARP, IPV6, ETHERNET = 0x0800, 0x0806, 0x86DD, 0x6558
CONTROL = -1  # housekeeping of the link, which carries no traffic

_SHORT = struct.Struct(">H").unpack_from
_LONGEST_FRAME = 1500  # up to here, an EtherType is the length of an 802.3 frame
_PPP = {0x21: IPV4, 0x57: IPV6}
_FAMILIES = {2: IPV4, 10: IPV6, 23: IPV6, 24: IPV6, 28: IPV6, 30: IPV6}  # they vary by system
_NFLOG_PAYLOAD = 9


class Undecoded(Exception):
    """Names, in the plural, the packets that cannot be followed further."""


def ethernet(data: bytes, at: int) -> Next:
    kind = data[at + 12] << 8 | data[at + 13]
    if kind <= _LONGEST_FRAME:
        kind, start, _ = _llc(data, at + 14)
        return kind, start, data[at + 6 : at + 12]
    return kind, at + 14, data[at + 6 : at + 12]


def _llc(data: bytes, at: int) -> Next:
    if data.startswith((b"\xaa\xaa\3\0\0\0", b"\xaa\xaa\3\0\0\xf8"), at):
        return _SHORT(data, at + 6)[0], at + 8, b""
    if data.startswith((b"\x42\x42", b"\xaa\xaa\3\0\0\x0c"), at):  # spanning tree; Cisco's own
        return CONTROL, at, b""
    raise Undecoded("undecoded LLC frames")


def _vlan(data: bytes, at: int) -> Next:
    kind = _SHORT(data, at + 2)[0]
    return _llc(data, at + 4) if kind <= _LONGEST_FRAME else (kind, at + 4, b"")


def raw_ip(data: bytes, at: int) -> Next:
    return IPV6 if data[at] >> 4 == 6 else IPV4, at, b""


def _mpls(data: bytes, at: int) -> Next:
    if not data[at + 2] & 1:
        return 0x8847, at + 4, b""
    return raw_ip(data, at + 4) if data[at + 4] >> 4 else (ETHERNET, at + 8, b"")


def _ppp(data: bytes, at: int) -> Next:
    at += 2 * data.startswith(b"\xff\3", at)
    protocol, start = (data[at], at + 1) if data[at] & 1 else (_SHORT(data, at)[0], at + 2)
    if protocol < 0x8000 and protocol not in _PPP:
        raise Undecoded("compressed, encrypted or unknown PPP frames")
    return _PPP.get(protocol, CONTROL), start, b""


def _loopback(data: bytes, at: int) -> Next:
    if data.startswith(b"\xff\3", at):  # some systems label PPP and Cisco HDLC as this link
        return _ppp(data, at)
    if (kind := _SHORT(data, at + 2)[0]) in (IPV4, IPV6):
        return kind, at + 4, b""
    family = data[at] or data[at + 3]  # in the byte order of the machine that captured it
    if family not in _FAMILIES:
        raise Undecoded("loopback packets of an unknown family")
    return _FAMILIES[family], at + 4, b""


def _cooked(data: bytes, kind: int, start: int, address: bytes) -> Next:
    if kind == 4:
        return _llc(data, start)
    return kind, start, address if len(address) == 6 else b""


def _sll(data: bytes, at: int) -> Next:
    address = data[at + 6 : at + 6 + min(data[at + 5], 8)]
    return _cooked(data, _SHORT(data, at + 14)[0], at + 16, address)


def _sll2(data: bytes, at: int) -> Next:
    address = data[at + 12 : at + 12 + min(data[at + 11], 8)]
    return _cooked(data, _SHORT(data, at)[0], at + 20, address)


def _nflog(data: bytes, at: int) -> Next:
    at += 4
    order = "<HH" if data[at + 2] else ">HH"  # the first attribute's type is small
    for _ in range(32):
        length, kind = struct.unpack_from(order, data, at)
        if kind == _NFLOG_PAYLOAD:
            return raw_ip(data, at + 4)
        at += length + -length % 4
    raise Undecoded("NFLOG records with no packet")


def _wifi(data: bytes, at: int) -> Next:
    """IEEE 802.11, clause 9.2."""
    control, flags = data[at], data[at + 1]
    if flags & 0x40:
        raise Undecoded("encrypted 802.11 frames")
    if control & 0x0C != 0x08 or control & 0x40:  # not data, or data with no body
        return CONTROL, at, b""
    quality = bool(control & 0x80)
    start = at + 24 + 6 * (flags & 3 == 3) + 2 * quality + 4 * (quality and flags >= 0x80)
    if data[start] != 0xAA:  # some drivers pad the header to four bytes
        start += -(start - at) % 4
    sender = at + (10, 10, 16, 24)[flags & 3]
    kind, start, _ = _llc(data, start)
    return kind, start, data[sender : sender + 6]


def _radiotap(data: bytes, at: int) -> Next:
    return _wifi(data, at + (data[at + 2] | data[at + 3] << 8))


def _ppi(data: bytes, at: int) -> Next:
    length, link = struct.unpack_from("<HI", data, at + 2)
    if link not in LINKS or LINKS[link][1] is _ppi:
        raise Undecoded(f"packets of link type {link}, which has no reader")
    return LINKS[link][1](data, at + length)


def gre(data: bytes, at: int) -> Next:
    """RFC 2784 and 2890, with the acknowledgement field of RFC 2637."""
    flags, kind = struct.unpack_from(">HH", data, at)
    start = at + 4 + 4 * (flags & 0xB080).bit_count()
    if kind == 0x88BE:  # ERSPAN: type I has no sequence number and no header
        return ETHERNET, start + 8 * bool(flags & 0x1000), b""
    if kind == 0x22EB:
        return ETHERNET, start + 12 + 8 * (data[start + 11] & 1), b""
    return kind, start, b""


def _vxlan(data: bytes, at: int) -> Next | None:
    return (ETHERNET, at + 8, b"") if data[at] & 0x08 and not data[at + 7] else None


def _geneve(data: bytes, at: int) -> Next | None:
    kind = _SHORT(data, at + 2)[0]
    is_sound = not data[at] >> 6 and kind in (ETHERNET, IPV4, IPV6)
    return (kind, at + 8 + 4 * data[at], b"") if is_sound else None


def _gtp(data: bytes, at: int) -> Next | None:
    """3GPP TS 29.281: user data only."""
    if data[at] >> 4 != 3 or data[at + 1] != 0xFF:
        return None
    start = at + (12 if data[at] & 7 else 8)
    for _ in range(8):
        if not (data[at] & 4 and data[start - 1]):
            return raw_ip(data, start)
        start += 4 * data[start]
    return None


LINKS: dict[int, tuple[str, Reader]] = {
    0: ("null", _loopback),
    1: ("ethernet", ethernet),
    9: ("ppp", _ppp),
    12: ("raw", raw_ip),
    14: ("raw", raw_ip),
    50: ("ppp", _ppp),
    51: ("pppoe", lambda data, at: _ppp(data, at + 6)),
    101: ("raw", raw_ip),
    104: ("cisco_hdlc", lambda data, at: (_SHORT(data, at + 2)[0], at + 4, b"")),
    105: ("802.11", _wifi),
    108: ("loopback", _loopback),
    113: ("sll", _sll),
    127: ("radiotap", _radiotap),
    192: ("ppi", _ppi),
    228: ("raw", raw_ip),
    229: ("raw", raw_ip),
    239: ("nflog", _nflog),
    276: ("sll2", _sll2),
}

# Headers that lie between a link and the network layer, by EtherType.
SHIMS: dict[int, Reader] = {
    ETHERNET: ethernet,
    0x8100: _vlan,
    0x88A8: _vlan,
    0x9100: _vlan,
    0x8847: _mpls,
    0x8848: _mpls,
    0x8864: lambda data, at: _ppp(data, at + 6),
    0x880B: _ppp,
}

# By port. Each gives None for a datagram that only shares its port.
UDP_TUNNELS: dict[int, Callable[[bytes, int], Next | None]] = {
    2152: _gtp,
    4789: _vxlan,
    6081: _geneve,
    8472: _vxlan,
}

# EtherTypes whose frames stand alone and hide nothing from a raw search.
PLAIN = {
    CONTROL: "link_control",
    0x0842: "wake_on_lan",
    0x8035: "rarp",
    0x8808: "link_control",
    0x8809: "link_control",
    0x8863: "pppoe_discovery",
    0x888E: "eapol",
    0x88CC: "lldp",
    0x88F7: "ptp",
    0x9000: "link_control",
}
