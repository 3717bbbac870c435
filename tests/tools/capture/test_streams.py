import hashlib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from luduan_tools.capture.reading import read as parse
from tests.support.capture import ACK, CLIENT, SERVER, SYN, Capture, request, response

BODY = b"".join(b"line %d\n" % number for number in range(40))
GET = request("GET", "example.org", "/file.txt")


@given(st.integers(0, 2**32), st.integers(0, 600), st.integers(1, 200))
def test_reordered_resent_and_overlapping_segments_give_the_same_file(seed, before_wrap, size):
    capture, rng, sent = Capture(), random.Random(seed), response(BODY)
    connection = capture.connect(80, first=2**32 - 5000 - before_wrap)
    connection.send(0, GET, size)
    start = connection.next[1]
    for cut in (size, rng.randint(1, 200)):
        connection.next[1] = start
        connection.send(1, sent, cut)
    rng.shuffle(capture.frames)
    record = parse(capture.pcap()).record
    assert list(record.files) == [hashlib.sha256(BODY).hexdigest()]
    assert not record.causes()


def test_a_term_across_segments_of_any_protocol_is_searchable(read):
    seen = read(Capture().talk(4444, b"id\n", b"the-secret-word\n", size=5))
    assert seen.reveals("the-secret-word")
    assert not seen.causes


def test_every_one_of_many_streams_is_searchable(read):
    capture = Capture()
    for number in range(130):
        capture.talk(4444, b"marker-%03d\n" % number, size=5)
    seen = read(capture)
    assert all(seen.reveals(f"marker-{number:03}") for number in range(130))
    assert len(seen.opened.contents) < 110


def test_a_connection_without_its_handshake_is_read(read):
    capture = Capture().talk(61000, GET, response(BODY), client_port=1025)
    seen = read(Capture(capture.frames[3:]))
    about = seen.about("http_request", status=200)
    assert (about["client"], about["server"]) == (CLIENT, SERVER)
    assert seen.member("file.txt") == BODY
    assert not seen.causes


@pytest.mark.parametrize("first", [1000, 900_000])
def test_ports_used_again_are_a_new_connection(read, first):
    capture = Capture().http(GET, response(b"one"), client_port=50000)
    again = request("GET", "example.org", "/other")
    seen = read(capture.http(again, response(b"two"), client_port=50000, first=first))
    assert (seen.member("file.txt"), seen.member("other")) == (b"one", b"two")
    assert seen.about("connection")["count"] == seen.facts["conversation_count"] == 2
    assert not seen.causes


def test_an_ip_length_of_zero_means_the_whole_frame(read):
    capture = Capture()
    capture.connect(80).segment(0, ACK, GET, size=0)
    seen = read(capture)
    assert seen.values("http_request") == ["http://example.org/file.txt"]
    assert not seen.causes


@pytest.mark.parametrize("lost", [5, 7, -3])
def test_a_lost_segment_is_counted_and_the_file_gets_no_hash(read, lost):
    capture = Capture().http(GET, response(BODY), size=60)
    del capture.frames[lost]
    seen = read(capture)
    about = seen.about("http_request")
    assert about["incomplete"]
    assert "sha256" not in about
    assert "gaps in TCP streams: 1" in seen.causes


def test_bytes_on_either_side_of_a_gap_are_not_joined(read):
    capture = Capture().talk(4444, b"aaaabbbbccccddddeeee", size=4)
    del capture.frames[5]
    seen = read(capture)
    assert seen.reveals("aaaabbbb")
    assert not seen.reveals("bbbbdddd")


def test_overlaps_that_disagree_are_counted(read):
    capture = Capture()
    connection = capture.connect(4444)
    connection.send(0, b"harmless")
    connection.next[0] -= 4
    connection.send(0, b"ful!")
    assert "disagree: 1" in read(capture).causes


def test_a_keep_alive_probe_is_no_part_of_the_stream(read):
    capture = Capture()
    connection = capture.connect(80)
    for content in (GET, GET):
        connection.next[0] -= 1
        connection.send(0, b"\0")
        connection.send(0, content)
    seen = read(capture)
    assert seen.about("http_request")["count"] == 2
    assert not seen.causes


def test_a_scan_shows_which_ports_answered(read):
    capture = Capture()
    capture.connect(22)
    capture.connect(23)
    del capture.frames[-2:]
    assert capture.frames[-1][47] == SYN
    seen = read(capture)
    assert seen.values("connection", accepted=True) == [f"{SERVER}:22"]
    assert seen.values("connection", accepted=False) == [f"{SERVER}:23"]
