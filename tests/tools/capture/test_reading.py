"""Limits, and input that was made to hurt."""

import gzip
import random

import pytest

from luduan_tools.archives.unpack import Params
from luduan_tools.capture import fields, files, flows, hosts, reading, record, traffic
from luduan_tools.contract import limits
from luduan_tools.contract.findings import Finding, Member, Skipped
from tests.support.capture import Capture, chunked, client_hello, dns, request, response

FORM = "application/x-www-form-urlencoded"
TALKS = [
    (
        request("POST", "h.test", "/a?b=%7B%22c%22:1%7D", b"user=a&pass=b", Cookie="d=e"),
        response(
            chunked(gzip.compress(rb'{"a": ["\u4f60"]}'), 9),
            Transfer_Encoding="chunked",
            Content_Encoding="gzip",
            Content_Disposition="inline; filename*=utf-8''a",
        ),
    ),
    (
        request(
            "POST",
            "h.test",
            "/",
            b'--X\r\nContent-Disposition: a; name="f"; filename="g"\r\n\r\n\0\r\n--X--',
            Content_Type="multipart/form-data; boundary=X",
        ),
        response(None, 101, Upgrade="websocket"),
        b"\x81\x82\1\2\3\4hi",
    ),
    (b"\5\1\0", b"\5\0", b"\5\1\0\1" + bytes(6), b"\5\0\0\1" + bytes(6), client_hello("s.test")),
    (
        b"",
        b"220 a\r\n",
        b"USER a\r\nPASS b\r\nEPSV\r\nRETR c\r\n",
        b"331\r\n230\r\n229 (|||9|)\r\n",
    ),
    (b"", b"220 a\r\n", b"EHLO a\r\nAUTH PLAIN AGEAYg==\r\nDATA\r\nSubject: =?a?q?b?=\r\n.\r\n"),
    (b"", b"+OK\r\n", b"USER a\r\nPASS b\r\nRETR 1\r\n", b"+OK\r\n+OK\r\n+OK\r\nTo: a@b\r\n.\r\n"),
    (b"", b"* OK a\r\n", b"a LOGIN {1}\r\nb c\r\n", b"* 1 FETCH (BODY[] {4}\r\nA: b)\r\na OK\r\n"),
]


def everything(data):
    return list(traffic.run(data, traffic.Params())), list(files.members(data, Params(names=True)))


def causes(items):
    return " | ".join(item.cause for item in items if isinstance(item, Skipped))


def shown(items, term):
    return any(term in item.content for item in items if isinstance(item, Member))


@pytest.mark.parametrize("form", ["pcap", "pcapng"])
@pytest.mark.parametrize("turns", TALKS, ids=range(len(TALKS)))
def test_damage_anywhere_raises_nothing(form, turns):
    sound = getattr(Capture().resolve("h.test", "2001:db8::1").talk(7000, *turns), form)()
    rng, partial = random.Random(1), 0
    for _ in range(150):
        data = bytearray(sound)
        for _ in range(rng.randint(1, 6)):
            data[rng.randrange(4, len(data))] = rng.choice([0, 10, 255, rng.randrange(256)])
        listed, opened = everything(bytes(data))
        assert causes(listed) == causes(opened)
        partial += bool(causes(listed))
    assert partial


@pytest.mark.parametrize(
    "sent",
    [
        b"GET" + b" " * 60_000 + b"x\r\n",
        b"POST x HTTP/1.1\r\n\r\n" * 5000 + request("GET", "h", "/"),
        request("POST", "h", "/", b"[" * 100_000),
        request("POST", "h", "/", b'{"a": 1%b}' % (b"0" * 9000), Content_Length="9" * 9000),
        request("POST", "h", "/", rb'{"a": "\ud800"}', Content_Type=FORM),
        request("POST", "h", "/", b"a", Content_Disposition="a; filename*=a; filename*0=b"),
        request("POST", "h", "/", b"a", Content_Disposition="a; filename*=undefined''b"),
        request("POST", "h", "/", b"a", Content_Disposition="a; filename*=utf-7''+2AA-"),
        request("GET", "[", "/") + request("GET", "xn--999999999", "http://"),
    ],
    ids=range(9),
)
def test_a_hostile_request_costs_only_itself(read, sent):
    seen = read(Capture().http(sent).http(request("GET", "after.test", "/")))
    assert "http://after.test/" in seen.values("http_request")


def many_lookups():
    capture = Capture()
    for number in range(60):
        capture.datagrams(53, dns(f"host{number}.test"), server=f"10.0.0.{number}")
    return capture


@pytest.mark.parametrize(("module", "limit"), [(record, "MAX_OF_A_KIND"), (reading, "MAX_IN_ALL")])
def test_too_many_findings_spare_the_rare_kinds_and_the_members(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 40)
    capture = many_lookups().http(request("POST", "h", "/", b"user=a&pass=b"))
    listed, opened = everything(capture.pcap())
    assert "dns_query findings are listed" in causes(listed)
    assert any(isinstance(item, Finding) and item.kind == "login" for item in listed)
    assert shown(opened, b"host59.test")
    assert not causes(opened)


def test_a_login_is_found_after_fields_are_no_longer_listed(monkeypatch):
    monkeypatch.setattr(record, "MAX_OF_A_KIND", 2)
    login = request("POST", "h", "/", b'{"user": "a", "pwd": "b"}')
    listed, _ = everything(Capture().http(request("GET", "h", "/?a&b&c&d") + login).pcap())
    assert [i.value for i in listed if isinstance(i, Finding) and i.kind == "login"] == ["a"]


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (flows, "MAX_FLOWS", "limit of 50 UDP conversations"),
        (hosts, "MAX_PAIRS", "limit of 50 address pairs"),
        (record, "MAX_DECODED_TEXT", "names and fields past the limit of 50"),
        (fields, "MAX_TEXT", "escapes are past the limit of 50"),
        (limits, "MAX_MEMBER_SIZE", "expand past the limits of 50"),
    ],
)
def test_a_limit_that_hides_content_is_named_by_tool_and_opener(monkeypatch, module, limit, cause):
    monkeypatch.setattr(module, limit, 50)
    reply = response(gzip.compress(b'["%b"]' % (b"a" * 99)), Content_Encoding="gzip")
    listed, opened = everything(many_lookups().http(request("GET", "h", "/"), reply).pcap())
    assert cause in causes(listed)
    assert cause in causes(opened)
