import struct
from ipaddress import ip_address

import pytest

from tests.support.capture import (
    CLIENT,
    CLIENT_MAC,
    RESOLVER,
    ROUTER_MAC,
    SERVER,
    Capture,
    dns,
    ethernet,
    fragments,
    ip,
    request,
    tcp,
    udp,
)

QUERY = udp(40000, 53, dns("inner.example.org"))
PACKET = ip(CLIENT, RESOLVER, 17, QUERY)
FRAME = ethernet(PACKET)
WIFI = b"\x88\1" + bytes(24) + b"\xaa\xaa\3\0\0\0\x08\0" + PACKET
V6 = "2001:db8::1", "2001:db8::2"


def outer(protocol, payload):
    return ethernet(ip("10.0.0.1", "10.0.0.2", protocol, payload))


WRAPPINGS = {
    "vlan in vlan": (1, ethernet(b"\0\5\x81\0\0\6\x08\0" + PACKET, kind=0x88A8)),
    "pppoe": (1, ethernet(b"\x11\0\0\1\0\0\0\x21" + PACKET, kind=0x8864)),
    "mpls": (1, ethernet(b"\0\0\0\x40\0\0\1\x40" + PACKET, kind=0x8847)),
    "padded": (1, FRAME + b"\xff" * 9),
    "sll": (113, b"\0\0\0\1\0\6" + CLIENT_MAC + b"\0\0\x08\0" + PACKET),
    "sll2": (276, b"\x08\0" + bytes(9) + b"\6" + CLIENT_MAC + b"\0\0" + PACKET),
    "null": (0, b"\2\0\0\0" + PACKET),
    "null with an EtherType": (0, b"\x0f\0\x08\0" + PACKET),
    "loopback": (108, b"\0\0\0\2" + PACKET),
    "raw": (101, PACKET),
    "ppp": (9, b"\xff\3\0\x21" + PACKET),
    "nflog": (239, b"\2\0\0\0\x08\0\1\0\0\0\0\0\0\1\x09\0" + PACKET),
    "radiotap": (127, b"\0\0\x08\0\0\0\0\0" + WIFI),
    "ppi": (192, b"\0\0\x08\0\x69\0\0\0" + WIFI),
    "ip in ip": (1, outer(4, PACKET)),
    "6in4": (1, outer(41, ip(*V6, 17, QUERY))),
    "ipv6 options": (1, ethernet(ip(*V6, 0, b"\x11\0" + bytes(6) + QUERY))),
    "gre with a key": (1, outer(47, b"\x20\0\x08\0\0\0\0\1" + PACKET)),
    "erspan": (1, outer(47, b"\x10\0\x88\xbe" + bytes(12) + FRAME)),
    "vxlan": (1, outer(17, udp(50000, 4789, b"\x08" + bytes(7) + FRAME))),
    "geneve": (1, outer(17, udp(50000, 6081, b"\0\0\x65\x58" + bytes(4) + FRAME))),
    "gtp": (1, outer(17, udp(50000, 2152, b"\x34\xff" + bytes(9) + b"\x85\1\0\0\0" + PACKET))),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_links_and_tunnels_are_followed(read, name):
    link, frame = WRAPPINGS[name]
    seen = read(Capture([frame]).pcap(link))
    assert seen.values("dns_query") == ["inner.example.org"]
    assert not seen.causes


@pytest.mark.parametrize(
    ("link", "frame", "cause"),
    [
        (147, FRAME, "link type 147"),
        (1, ethernet(bytes(40), kind=0x8137), "EtherType 0x8137"),
        (1, outer(132, bytes(40)), "IP protocol 132"),
        (1, outer(50, bytes(40)), "encrypted ESP"),
        (105, b"\x88\x41" + bytes(60), "encrypted 802.11"),
        (1, outer(17, udp(5000, 443, b"\xc0\0\0\0\1" + bytes(30))), "encrypted QUIC"),
        (1, outer(17, udp(5000, 6000, bytes(30))), "unknown binary protocol"),
        (1, FRAME[:20], "malformed"),
        (1, outer(17, udp(1, 2, b"text text"))[:-2], "shorter than their IP header"),
        (1, ethernet(b"\0\0\x81\0" * 99, kind=0x8100), "malformed"),
    ],
)
def test_what_is_not_decoded_is_counted(read, link, frame, cause):
    causes = read(Capture([frame, frame]).pcap(link)).causes
    assert cause in causes
    assert causes.endswith(": 2 (first at packet 1)")


@pytest.mark.parametrize("addresses", [(CLIENT, SERVER), V6])
def test_fragments_are_joined_in_any_order(read, addresses):
    segment = tcp(50000, 80, 1, 1, 16, request("GET", "split.example.org", "/a-long-path"))
    pieces = [ethernet(piece) for piece in fragments(*addresses, 6, segment, 16)]
    seen = read(Capture([pieces[1], *reversed(pieces)]))
    assert seen.values("http_request") == ["http://split.example.org/a-long-path"]
    assert not seen.causes


def test_a_term_across_fragments_of_any_protocol_is_searchable(read):
    pieces = fragments(CLIENT, SERVER, 1, bytes(8) + b"carried-in-a-long-ping", 16)
    assert read(Capture(map(ethernet, pieces))).reveals("carried-in-a-long-ping")


def test_a_missing_fragment_is_counted(read):
    first, _, last = fragments(CLIENT, RESOLVER, 17, QUERY, 16)
    assert "missing or conflicting fragments: 1" in read(Capture([first, last]).pcap(101)).causes


def test_addresses_are_searchable_as_text(read):
    seen = read(Capture().talk(4444, b"hello\n"))
    assert seen.reveals(f"{SERVER}:4444")
    assert seen.reveals(CLIENT)
    assert seen.reveals("02:00:00:00:00:10")
    assert sorted(seen.values("ip")) == [CLIENT, SERVER]


def test_a_name_quoted_by_an_icmp_error_is_seen(read):
    seen = read(Capture([outer(1, b"\3\3" + bytes(6) + PACKET)]))
    assert seen.values("domain") == ["inner.example.org"]


def test_a_routers_mac_is_not_given_to_the_hosts_behind_it(read):
    seen = read(Capture().talk(4444, b"hello\n"))
    assert seen.about("host", address=CLIENT)["mac"] == "02:00:00:00:00:10"
    assert "mac" not in seen.about("host", address=SERVER)


def test_each_mac_that_claims_an_address_is_shown(read):
    def arp(mac):
        body = b"\0\1\x08\0\6\4\0\2" + mac + ip_address(RESOLVER).packed + bytes(10)
        return ethernet(body, mac, 0x0806)

    hosts = read(Capture([arp(ROUTER_MAC), arp(CLIENT_MAC)])).find("host", address=RESOLVER)
    assert [host.about["mac"] for host in hosts] == ["02:00:00:00:00:01", "02:00:00:00:00:10"]


def test_dhcp_names_a_host(read):
    def dhcp(operation, given, options):
        head = struct.pack(">B15x4s8x6s202x", operation, ip_address(given).packed, CLIENT_MAC)
        return head + b"\x63\x82\x53\x63" + options + b"\xff"

    turns = dhcp(1, "0.0.0.0", b"\x35\1\3\0\x0c\7ANNA-PC"), dhcp(2, CLIENT, b"\x35\1\5")
    seen = read(Capture().datagrams(67, *turns, client="0.0.0.0", server=RESOLVER, client_port=68))
    assert seen.values("host", host_name="ANNA-PC", mac="02:00:00:00:00:10") == [CLIENT]
    assert not seen.causes
