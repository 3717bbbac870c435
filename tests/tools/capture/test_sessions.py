import gzip

import pytest

from tests.support.capture import SERVER, Capture, client_hello, request, response

HELLO = client_hello("Secure.Example.org")
GET = request("GET", "inner.test", "/")


@pytest.mark.parametrize(
    "turns",
    [
        [HELLO, b"\x16\3\3\0\1\2"],
        [b"\x16\3\1\0\x09" + HELLO[5:14] + b"\x16\3\1\0%c" % len(HELLO[14:]) + HELLO[14:]],
        [request("CONNECT", "a", "secure.example.org:443"), response(None), HELLO],
        [b"\4\1\1\xbb\1\2\3\4\0", b"\0\x5a" + bytes(6), HELLO],
        [b"", b"220 hi\r\n", b"EHLO a\r\n", b"250 ok\r\n", b"STARTTLS\r\n", b"220 go\r\n", HELLO],
    ],
    ids=["plain", "split over records", "CONNECT", "SOCKS 4", "STARTTLS"],
)
def test_tls_gives_its_server_name_and_counts_against_coverage(read, turns):
    seen = read(Capture().talk(9001, *turns, size=20))
    assert seen.values("tls_server_name", server=SERVER) == ["secure.example.org"]
    assert "secure.example.org" in seen.values("domain")
    assert seen.causes.startswith("encrypted TLS connections: 1")
    assert "|" not in seen.causes


def test_socks_gives_its_login_and_what_it_carries(read):
    turns = [b"\5\1\2", b"\5\2", b"\1\4anna\2pw", b"\1\0"]
    turns += [b"\5\1\0\3\x0ainner.test\0\x50", b"\5\0\0\1" + bytes(6), GET, response(b"hi")]
    seen = read(Capture().talk(1080, *turns))
    assert seen.values("login", protocol="socks", password="pw", succeeded=True) == ["anna"]
    assert seen.values("http_request", status=200) == ["http://inner.test/"]
    assert not seen.causes


@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        ([b"SSH-2.0-a\r\n", b"SSH-2.0-b\r\n"], "encrypted SSH"),
        ([b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"], "HTTP/2"),
        ([GET, response(None, 101, Upgrade="h2c"), b"PRI *"], "HTTP/2"),
        ([b"\0\0\0\4\xfeSMB", b"\0\0\0\4\xfeSMB"], "SMB"),
        ([bytes(range(200))], "unknown binary protocol"),
    ],
)
def test_a_protocol_that_is_not_opened_counts_against_coverage(read, turns, cause):
    assert cause in read(Capture().talk(9001, *turns)).causes


def test_a_file_sent_with_no_protocol_is_a_member(read):
    packed = gzip.compress(bytes(range(256)))
    seen = read(Capture().talk(4444, packed, size=100))
    assert seen.member("packet-4/sent") == packed
    assert not seen.causes


def test_telnet_is_searchable_without_its_negotiation(read):
    assert read(Capture().talk(23, b"\xff\xfd\1pass\xff\xfb\3word\r\0")).reveals("password")
