"""What the opener's members mean for a whole hunt."""

import base64
import gzip
import io
import json
import zipfile
from urllib.parse import quote

import pytest

from tests.support.capture import CLIENT, SERVER, Capture, chunked, client_hello, request, response


def traffic():
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("inner.txt", "in-an-archive " * 9)
    page = chunked(gzip.compress(b"in-a-page " * 9), 20)
    return (
        Capture()
        .resolve("in.a.name.test", "203.0.113.77")
        .talk(4444, b"across-segments\n", size=4)
        .http(
            request("GET", "h.test", "/?q=in%20a%20field"),
            response(page, Transfer_Encoding="chunked", Content_Encoding="gzip"),
            request("GET", "h.test", "/a.zip"),
            response(archive.getvalue()),
            size=30,
        )
    )


@pytest.fixture
def hunt(luduan, tmp_path):
    def run(capture, *terms):
        (path := tmp_path / "traffic.pcap").write_bytes(capture.pcap())
        done = luduan("hunt", path, "--json", *(f"--term={term}" for term in terms))
        return json.loads(done.stdout)

    return run


def test_a_hunt_finds_what_a_raw_search_misses(hunt):
    terms = {
        "in.a.name",
        "203.0.113.77",
        "across-segments",
        "in a field",
        "in-a-page",
        "in-an-arch",
    }
    assert {hit["term"] for hit in hunt(traffic(), *terms)["hits"]} == terms


def test_a_hunt_of_clear_traffic_says_no_match(hunt):
    assert hunt(traffic(), "absent")["outcome"] == "no_match"


def test_a_hunt_of_encrypted_traffic_is_incomplete(hunt):
    assert hunt(traffic().talk(443, client_hello("s.test")), "absent")["outcome"] == "incomplete"


URL = b"http://hidden.example.org/x"
PACKED = gzip.compress(URL + b" " + bytes(range(64)).hex().encode())
CODED = base64.b64encode(PACKED)


def ping():
    (capture := Capture()).send(CLIENT, SERVER, 1, b"\x08" + bytes(7) + PACKED)
    return capture


@pytest.mark.parametrize(
    "capture",
    [
        Capture().http(request("GET", "h", "/", Cookie=f"d={CODED.decode()}"), response()),
        Capture().talk(4444, b"echo %b\n" % CODED),
        Capture().datagrams(9999, CODED),
        Capture().datagrams(514, PACKED),
        ping(),
    ],
    ids=["header", "tcp", "udp", "syslog", "ping"],
)
def test_a_file_within_one_packet_is_opened(run_tool, capture):
    assert [member.type for member in run_tool("unpack", capture.pcap()).members] == ["carrier"]


def test_triage_gets_the_text_of_bodies_that_are_no_files(run_tool):
    packed = request(
        "POST", "h", "/", gzip.compress(b'{"u": "%b1"}' % URL), Content_Encoding="gzip"
    )
    form = request("POST", "h", "/", b"u=%b2" % quote(URL, "").encode())
    read = dict(run_tool("unpack", Capture().http(packed, response(), form).pcap()).contents)
    assert URL + b"1" in read["decoded-bodies"] and URL + b"2" in read["decoded-bodies"]
