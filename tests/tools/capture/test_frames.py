import struct

import pytest

from tests.support.capture import (
    CLIENT,
    RESOLVER,
    START,
    Capture,
    block,
    dns,
    enhanced,
    ethernet,
    interface,
    ip,
    section,
    udp,
)


def query(name):
    return ip(CLIENT, RESOLVER, 17, udp(40000, 53, dns(name)))


def lookup():
    return Capture().resolve("example.org", "203.0.113.9")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", ["micro", "nano", "pcapng"])
def test_every_form_of_file_gives_the_same_facts(read, order, form):
    capture = lookup()
    nano = form == "nano"
    seen = read(capture.pcapng(1, order) if form == "pcapng" else capture.pcap(1, order, nano))
    assert seen.facts == {
        "packets": 2,
        "first_packet": "2024-03-01T12:00:00.000000Z",
        "last_packet": "2024-03-01T12:00:00.001000Z",
        "duration": 0.001,
        "link_types": ["ethernet"],
        "protocols": {"ipv4": 2, "udp": 2, "dns": 2},
        "conversation_count": 1,
        "conversations": [
            {"client": CLIENT, "client_port": 40000, "server": RESOLVER, "server_port": 53}
            | {"protocol": "dns", "transport": "udp", "packets": 2, "bytes": 74}
        ],
    }
    assert not seen.causes


def test_sections_interfaces_and_old_blocks_mix_in_one_file(read):
    simple, old = ethernet(query("simple.test")), query("obsolete.test")
    nanoseconds = struct.pack("<HHB3x", 9, 1, 9)
    seen = read(
        section()
        + interface(1)
        + interface(101, nanoseconds)
        + enhanced(query("raw.test"), 1, START * 10**9 + 7)
        + block(3, struct.pack("<I", len(simple)) + simple)
        + block(5, bytes(12))
        + section(">")
        + interface(101, order=">")
        + block(2, struct.pack(">HHQII", 0, 0, (START + 1) * 10**6, len(old), len(old)) + old, ">")
    )
    found = [(f.where.packet, f.value, f.about.get("time")) for f in seen.find("dns_query")]
    assert found == [
        (1, "raw.test", "2024-03-01T12:00:00.000000007Z"),
        (2, "simple.test", None),
        (3, "obsolete.test", "2024-03-01T12:00:01.000000Z"),
    ]
    assert seen.facts["link_types"] == ["raw", "ethernet"]
    assert not seen.causes


@pytest.mark.parametrize("form", ["pcap", "pcapng"])
def test_a_cut_last_packet_costs_only_itself(read, form):
    seen = read(getattr(lookup(), form)()[:-9])
    assert seen.values("dns_query") == ["example.org"]
    assert seen.facts["packets"] == 1
    assert "cut short or damaged" in seen.causes


def test_a_short_snap_length_counts_against_coverage(read):
    seen = read(lookup().pcap(snap=75))
    assert seen.values("dns_query") == ["example.org"]
    assert "snap length: 1 (first at packet 2)" in seen.causes


def test_an_empty_capture_is_covered(read):
    seen = read(Capture())
    assert (seen.facts["packets"], seen.causes, seen.opened.contents) == (0, "", [])


def test_a_packet_of_an_undescribed_interface_is_counted(read):
    seen = read(section() + enhanced(ethernet(query("lost.test")), index=3))
    assert seen.facts["packets"] == 1
    assert "does not describe: 1" in seen.causes


def test_another_kind_of_file_is_not_applicable(run_tool):
    assert run_tool("capture", b"plain text").coverage == "not_applicable"
