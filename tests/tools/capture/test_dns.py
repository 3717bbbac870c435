import pytest

from tests.support.capture import CLIENT, RESOLVER, Capture, dns, labels


def asked(name, answers, port=53, **options):
    return Capture().datagrams(port, dns(name), dns(name, answers, **options), server=RESOLVER)


def test_an_answer_is_tied_to_the_name_first_asked(read):
    answers = [
        ("edge.cdn.test", 1, bytes([203, 0, 113, 7])),
        ("www.example.org", 5, b"\3cdn\xc0\x10"),
        ("cdn.example.org", 5, labels("edge.cdn.test")),
    ]
    seen = read(asked("www.example.org", answers))
    assert seen.values("dns_answer", name="www.example.org", type="A") == ["203.0.113.7"]
    assert seen.about("dns_query", client=CLIENT, server=RESOLVER)["count"] == 1
    assert seen.about("dns_answer", type="A")["client"] == CLIENT
    assert set(seen.values("domain")) == {"www.example.org", "cdn.example.org", "edge.cdn.test"}
    assert seen.reveals("cdn.example.org")
    assert seen.reveals("203.0.113.7")


@pytest.mark.parametrize(("port", "protocol"), [(5353, "mdns"), (5355, "llmnr"), (8053, "dns")])
def test_a_name_is_a_domain_whatever_its_port_or_suffix(read, port, protocol):
    seen = read(asked("printer", [], port))
    assert seen.values("dns_query", protocol=protocol) == seen.values("domain") == ["printer"]


def test_messages_over_tcp_are_read(read):
    messages = b"".join(len(m).to_bytes(2) + m for m in (dns("one.test"), dns("two.test")))
    seen = read(Capture().talk(53, messages, size=7))
    assert seen.values("dns_query") == ["one.test", "two.test"]
    assert not seen.causes


def test_case_and_text_survive(read):
    seen = read(asked("aGVsbG8.example.org", [("aGVsbG8.example.org", 16, b"\4run \4calc")]))
    assert seen.about("dns_query")["as_sent"] == "aGVsbG8.example.org"
    assert seen.values("dns_answer", name="agvsbg8.example.org") == ["run calc"]
    assert seen.reveals("aGVsbG8.example")
    assert seen.reveals("run calc")


def test_punycode_is_searchable_in_its_own_script(read):
    assert read(asked("xn--fsqu00a.test", [])).reveals("例子.test")


def test_a_netbios_name_is_searchable(read):
    name = "".join(chr(65 + half) for byte in b"FILESERVER".ljust(16) for half in divmod(byte, 16))
    assert read(Capture().datagrams(137, dns(name, kind=32))).reveals("FILESERVER")


def test_an_error_names_the_name_even_without_its_query(read):
    seen = read(Capture(asked("gone.test", [], error=3).frames[1:]))
    assert seen.values("dns_error", error="NXDOMAIN", client=CLIENT) == ["gone.test"]
    assert seen.values("dns_query") == ["gone.test"]


def test_a_pointer_loop_costs_only_its_record(read):
    seen = read(asked("a.test", [("a.test", 5, b"\xc0\x24")]))
    assert seen.values("dns_query") == ["a.test"]
    assert "malformed DNS messages: 1" in seen.causes


def test_repeats_are_folded_and_counted(read):
    capture = Capture()
    for port in range(40000, 40050):
        capture.datagrams(53, dns("beacon.test"), client_port=port)
    about = read(capture).about("dns_query")
    assert (about["count"], about["client_port"], about["last_packet"]) == (50, 40000, 50)


def test_the_strings_of_a_text_record_are_joined_for_triage(run_tool):
    capture = asked("a.test", [("a.test", 16, b"\x08http://b\x07.test/x")], kind=16)
    ((_, content),) = run_tool("unpack", capture.pcap()).contents
    assert b"http://b.test/x" in content
